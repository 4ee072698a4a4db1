"""Adding known noise to training data, to study robustness."""
