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
# readmissions. On Adult, folds would narrow the odds gap by about 0.01, in twice the time.
_MOST_SLOPE = 1.3
_FEWEST_BOOSTED_ROWS = 500  # of the rarer class, to measure that slope to within 0.05


def is_overfitted(last: Any, probabilities: Array, *, labels: Array, weights: Array | None) -> bool:
    """Whether a model's probabilities[row, class] of its own training rows may mislead.

    Only linear models and boosted trees show it without held-out rows, so all others may.
    """
    if isinstance(last, ScoreClassifier):  # a rising curve with a few knots
        return False
    n_rarest = np.bincount(labels if weights is None else labels[weights > 0]).min()
    if any(kind in base.__name__ for base in type(last).__mro__ for kind in _BOOSTERS):
        if n_rarest < _FEWEST_BOOSTED_ROWS:
            return True
        return bool(fit_scaling(probabilities.T, labels, weights).weights[0] > _MOST_SLOPE)
    if hasattr(last, "coef_"):
        return bool(n_rarest < _ROWS_PER_COEFFICIENT * last.coef_.shape[-1])
    return True
