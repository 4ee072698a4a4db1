"""Meeting a fairness budget: fit a few models once, then choose a rule on their scores."""
