"""Whether a fitted model of the label may be read on its own training rows."""

from typing import Any

import numpy as np

from fairsk.constrained.small_models import ScoreClassifier
from fairsk.constrained.softmax import fit_scaling
from fairsk.typing import Array

_BOOSTERS = "GradientBoosting", "LGBM", "XGB", "CatBoost"
# A linear model flatters its error rates by about coefficients / rows of the rarer class.
_ROWS_PER_COEFFICIENT = 20
# Boosting's memory of its rows shows as too little confidence on them. This slope is 1.08 on
# 120,000 rows of ACS, about 1.2 on Adult and HMDA, 1.5 on a third as much of Adult, and 1.7 on
# readmissions.
_MOST_SLOPE = 1.3
# Error rates feel that memory sooner than selection rates: at 1.15 it hides 0.02 of an odds gap.
_MOST_SLOPE_BY_LABEL = 1.1
_FEWEST_BOOSTED_ROWS = 500  # of the rarer class, to measure that slope to within 0.05


def is_overfitted(
    last: Any, probabilities: Array, *, labels: Array, weights: Array | None, by_label: bool
) -> bool:
    """Whether a model's probabilities[row, class] of its own training rows may mislead.

    Only linear models and boosted trees show it without held-out rows, so all others may.
    `by_label` says whether a limit is on rates that read the labels.
    """
    if isinstance(last, ScoreClassifier):  # a rising curve with a few knots
        return False
    n_rarest = np.bincount(labels if weights is None else labels[weights > 0]).min()
    if any(kind in base.__name__ for base in type(last).__mro__ for kind in _BOOSTERS):
        if n_rarest < _FEWEST_BOOSTED_ROWS:
            return True
        slope = fit_scaling(probabilities.T, labels, weights).weights[0]
        return bool(slope > (_MOST_SLOPE_BY_LABEL if by_label else _MOST_SLOPE))
    if hasattr(last, "coef_"):
        return bool(n_rarest < _ROWS_PER_COEFFICIENT * last.coef_.shape[-1])
    return True
