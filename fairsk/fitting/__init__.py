"""What the estimators share: handling X, and fitting the estimators that they hold."""
