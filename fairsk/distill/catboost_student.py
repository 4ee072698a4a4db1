"""Soft labels for a CatBoost model with native categories.

CatBoost encodes a category by its rows' mean label, and that mean ignores weights. On weighted
copies every category would get one half. So two classes are learned by its CrossEntropy loss,
which takes probabilities, and more classes on copies with the categories one-hot coded.
"""

from typing import Any

import numpy as np

from fairsk.distill.copies import fit_on_copies
from fairsk.fitting.catboost_params import restore_plain_params
from fairsk.fitting.early_stopping import (
    Validation,
    fit_until_stopped,
    needs_eval_set,
    validation_rows,
)
from fairsk.fitting.inner import fit_with
from fairsk.inputs.frames import take_rows
from fairsk.typing import Array

_MOST_ONE_HOT = 255  # CatBoost's own limit
_LOSS_PARAMS = ("loss_function", "objective")
# CrossEntropy refuses these, so their effect goes into the targets and the rows' weights.
_CLASS_PARAMS = ("class_names", "class_weights", "scale_pos_weight", "auto_class_weights")
_BALANCING_POWERS = {"Balanced": 1.0, "SqrtBalanced": 0.5}


def fit_catboost(
    model: Any, X: Any, labels: Array, classes: Array, targets: Array, weights: Array | None
) -> Any:
    """Return a CatBoost classifier with these settings, fitted to targets[row, class]."""
    restore_plain_params(model)
    given = model.get_params()  # only those that were set
    losses = {given.get(name, "Logloss") for name in _LOSS_PARAMS}
    if given.get("cat_features") is None and "CrossEntropy" not in losses:
        return fit_on_copies(model, X, labels, classes, targets, weights)
    if given.get("monotone_constraints"):
        # A category that is combined with a split on a number escapes that number's constraint.
        model.set_params(max_ctr_complexity=given.setdefault("max_ctr_complexity", 1))
    if len(classes) > 2 or not losses <= {"Logloss", "CrossEntropy"}:
        model.set_params(one_hot_max_size=given.get("one_hot_max_size", _MOST_ONE_HOT))
        return fit_on_copies(model, X, labels, classes, targets, weights)

    mass = targets if weights is None else targets * weights[:, None]
    class_weights = _class_weights(given, classes, totals=mass.sum(axis=0))
    chances = targets[:, 1] * class_weights[1] / (targets @ class_weights)
    weights = mass @ class_weights
    kept = {name: given[name] for name in given.keys() - {*_LOSS_PARAMS, *_CLASS_PARAMS}}
    model = type(model)(**kept, loss_function="CrossEntropy")
    if not needs_eval_set(model):
        return fit_with(model, X, chances, weights)
    is_held = validation_rows(model, strata=labels)
    train, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
    validation = Validation(take_rows(X, held), chances[held], weights[held])
    fit_until_stopped(
        model, take_rows(X, train), chances[train], validation, sample_weight=weights[train]
    )
    return model


def _class_weights(given: dict[str, Any], classes: Array, totals: Array) -> Array:
    """Return the weights that CatBoost would give to two classes of these total weights."""
    if power := _BALANCING_POWERS.get(given.get("auto_class_weights", "")):
        return (totals.max() / totals) ** power
    weights = given.get("class_weights", [1, given.get("scale_pos_weight", 1)])
    if not isinstance(weights, dict):
        weights = dict(zip(given.get("class_names", classes.tolist()), weights))
    if set(weights) != set(classes.tolist()):
        raise ValueError(f"The student weighs the classes {list(weights)}, but y has {classes}.")
    return np.array([weights[label] for label in classes.tolist()], dtype=float)
