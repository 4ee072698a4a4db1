"""Looking into a fitted model of the label: its steps, its own cut-off, and whether it overfits."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline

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


def split_pipeline(model: Any) -> tuple[list[Any], Any]:
    """Return a fitted model's transformers and its last step, through any wrappers."""
    steps: list[Any] = []
    while True:
        if isinstance(model, Pipeline):
            steps += [step for _, step in model.steps[:-1] if _transforms(step)]
            model = model.steps[-1][1]
        elif (inner := _wrapped(model)) is not None:
            model = inner
        else:
            return steps, model


def transform(steps: list[Any], X: Any) -> Any:
    """Pass X through fitted transformers."""
    for step in steps:
        X = step.transform(X)
    return X


def own_cut_off(model: Any, X: Any, classes: Array) -> tuple[float, int] | None:
    """Return the second class's probability at which a fitted model changes its answer.

    With it comes the class that a row exactly there gets. None means the likeliest class.
    """
    outer = model
    while not isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        model = model.steps[-1][1] if isinstance(model, Pipeline) else _wrapped(model)
        if model is None:
            return None
    if isinstance(model, FixedThresholdClassifier) and model.response_method != "decision_function":
        threshold = 0.5 if model.threshold == "auto" else model.threshold
        is_second = model.pos_label is None or model.pos_label == classes[1]
        return (threshold, 1) if is_second else (1 - threshold, 0)
    # Other cut-offs are on a scale or a class that only the model knows, so ask it.
    second, scores = outer.predict(X) == classes[1], outer.predict_proba(X)[:, 1]
    return float(scores[second].min(initial=1) + scores[~second].max(initial=0)) / 2, 0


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


def _wrapped(model: Any) -> Any:
    """Return the model whose probabilities a wrapper passes on, or None."""
    if isinstance(model, FrozenEstimator):
        return model.estimator
    if isinstance(model, FixedThresholdClassifier | TunedThresholdClassifierCV):
        return getattr(model, "estimator_", model.estimator)
    return getattr(model, "best_estimator_", None)


def _transforms(step: Any) -> bool:
    """Whether a Pipeline's step acts at prediction; samplers do not."""
    return step not in (None, "passthrough") and not hasattr(step, "fit_resample")
