"""Choosing among models by their true fairness gap."""
