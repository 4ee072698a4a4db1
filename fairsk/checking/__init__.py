"""Planning checks: which rows to find the truth of, and how many."""
