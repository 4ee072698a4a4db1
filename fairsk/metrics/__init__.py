"""Fairness metrics that correct for noise, and the papers' bounds."""

from fairsk.metrics.functions import (
    demographic_parity_gap,
    disparate_impact_ratio,
    equal_opportunity_gap,
    equalized_odds_gap,
    predictive_parity_gap,
    worst_group_accuracy,
)
from fairsk.metrics.theorems import distillation_bound, group_noise_bounds, label_noise_bound

__all__ = [
    "demographic_parity_gap",
    "disparate_impact_ratio",
    "distillation_bound",
    "equal_opportunity_gap",
    "equalized_odds_gap",
    "group_noise_bounds",
    "label_noise_bound",
    "predictive_parity_gap",
    "worst_group_accuracy",
]
