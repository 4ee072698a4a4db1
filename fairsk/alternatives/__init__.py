"""The search for less discriminatory alternatives to a model."""
