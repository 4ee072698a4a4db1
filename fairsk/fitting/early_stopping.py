"""Rows on which XGBoost, LightGBM and CatBoost can stop early.

They take the number of rounds in their constructor but the rows in `fit`, and only we know which
rows a fold may use.
"""

import warnings
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils import compute_sample_weight
from sklearn.utils.metadata_routing import get_routing_for_object

from fairsk.fitting.catboost_params import restore_plain_params
from fairsk.fitting.pipelines import comes_from, prefixed_steps
from fairsk.inputs.frames import as_table, take_rows
from fairsk.inputs.sampling import random_stream
from fairsk.typing import Array

_VALIDATION_SHARE = 0.1  # as in scikit-learn's own boosted trees
_STOPPING_PARAMS = {
    "xgboost": ["early_stopping_rounds"],
    "lightgbm": [
        "early_stopping_round",
        "early_stopping_rounds",
        "early_stopping",
        "n_iter_no_change",
    ],
    "catboost": ["early_stopping_rounds", "od_wait", "od_pval", "od_type", "use_best_model"],
}


class Validation(NamedTuple):
    """The rows on which a booster decides when to stop."""

    X: Any
    y: Array
    weights: Array | None


def needs_eval_set(model: Any) -> bool:
    """Whether this is one of the three boosters, set to stop early."""
    for package, names in _STOPPING_PARAMS.items():
        if comes_from(model, package):
            params = model.get_params()
            return any(params.get(name) for name in names) or any(
                hasattr(callback, "stopping_history") for callback in params.get("callbacks") or ()
            )
    return False


def validation_rows(booster: Any, strata: Array) -> Array:
    """Mark a tenth of each stratum's rows, by the booster's seed. No stratum is marked whole."""
    params = booster.get_params()
    rng = random_stream(params.get("random_state") or params.get("random_seed") or 0, "validation")
    held = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        count = min(int(np.ceil(_VALIDATION_SHARE * len(rows))), len(rows) - 1)
        held[rng.choice(rows, count, replace=False)] = True
    return held


def fit_holding_out(estimator: Any, X: Any, y: Any, arguments: dict[str, Any]) -> None:
    """Fit a booster, or a Pipeline that ends in one, on all but its validation rows."""
    (*_, (prefix, booster)), y = prefixed_steps(estimator), np.asarray(y)
    held = validation_rows(booster, y if is_classifier(booster) else np.zeros(len(y)))
    train, test = np.flatnonzero(~held), np.flatnonzero(held)
    weights = arguments.get(f"{prefix}sample_weight", arguments.get("sample_weight"))
    validation = Validation(take_rows(X, test), y[test], take_rows(weights, test))
    arguments = {
        name: take_rows(value, train) if _has_rows(value, len(y)) else value
        for name, value in arguments.items()
    }
    if booster is estimator:
        fit_until_stopped(booster, take_rows(X, train), y[train], validation, **arguments)
        return
    owner = estimator
    while isinstance(owner.steps[-1][1], Pipeline):
        owner = owner.steps[-1][1]
    name = owner.steps[-1][0]
    owner.steps[-1] = name, _StoppingStep(booster, pipeline=estimator, validation=validation)
    try:
        estimator.fit(take_rows(X, train), y[train], **arguments)
    finally:
        owner.steps[-1] = name, booster


def fit_until_stopped(
    booster: Any, X: Any, y: Array, validation: Validation, **arguments: Any
) -> None:
    """Fit a booster, handing it the validation rows in its own library's way."""
    params = booster.get_params()
    if comes_from(booster, "catboost"):
        from catboost import Pool

        kinds = ("cat_features", "text_features", "embedding_features")
        columns = {kind: arguments.get(kind, params.get(kind)) for kind in kinds}
        pool = Pool(validation.X, validation.y, weight=validation.weights, **columns)
        restore_plain_params(booster)
        booster.fit(X, y, eval_set=pool, **arguments)
        return
    weights = _with_class_weights(validation, params, labels=y)
    arguments["eval_set"] = [(validation.X, validation.y)]
    if comes_from(booster, "xgboost"):
        booster.fit(X, y, sample_weight_eval_set=[weights], **{"verbose": False, **arguments})
        return
    with warnings.catch_warnings():
        # LightGBM 4.7 prefers eval_y, which it does not encode as it does y.
        warnings.filterwarnings("ignore", ".*'eval_set' is deprecated")
        booster.fit(X, y, eval_sample_weight=[weights], **arguments)


class _StoppingStep(BaseEstimator):
    """Stands in for a Pipeline's booster, to transform the validation rows in its turn."""

    def __init__(self, booster: Any, *, pipeline: Pipeline, validation: Validation) -> None:
        self.booster = booster
        self.pipeline = pipeline
        self.validation = validation

    def fit(self, X: Any, y: Array, **arguments: Any) -> Self:
        held = self.validation.X
        for _, step in prefixed_steps(self.pipeline)[:-1]:
            if not hasattr(step, "fit_resample"):  # a sampler is for training rows alone
                held = step.transform(held)
        fit_until_stopped(self.booster, X, y, self.validation._replace(X=held), **arguments)
        return self

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.booster)


def _with_class_weights(validation: Validation, params: dict[str, Any], labels: Array) -> Array:
    """Weigh the classes as training does. Unweighted, the loss would rise from the first round."""
    weights = np.ones(len(validation.y)) if validation.weights is None else validation.weights
    if class_weight := "balanced" if params.get("is_unbalance") else params.get("class_weight"):
        # "balanced" goes by the training rows' counts.
        with_training = compute_sample_weight(class_weight, np.concatenate([validation.y, labels]))
        weights = weights * with_training[: len(weights)]
    if (scale := params.get("scale_pos_weight")) and len(classes := np.unique(labels)) == 2:
        weights = weights * np.where(validation.y == classes[1], scale, 1)
    return weights


def _has_rows(value: Any, n_rows: int) -> bool:
    return getattr(as_table(value), "shape", ())[:1] == (n_rows,)
