"""The best decisions under linear constraints, on plain arrays.

It knows nothing of estimators, noise or fairness. `rules` says how a rule decides rows and sums
them into a table, `problem` what is asked of that table, `program` which mixture of given rules
is best, and `search` how the rules are found. Start at `search.solve`.
"""
