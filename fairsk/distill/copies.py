"""Soft labels as one weighted copy of each row for each class.

That is exact for the loss, but not for a model's own validation split, leaf sizes and class
weights, which would count copies. Those are settled here on the original rows.
"""

import copy
import numbers
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.utils import compute_class_weight

from fairsk.fitting.early_stopping import (
    Validation,
    fit_until_stopped,
    needs_eval_set,
    validation_rows,
)
from fairsk.fitting.inner import fit_with
from fairsk.fitting.pipelines import comes_from
from fairsk.inputs.frames import take_rows
from fairsk.inputs.sampling import random_stream
from fairsk.typing import Array

_NEGLIGIBLE = 2e-6  # just above the floor under a teacher's probabilities
_ROW_COUNTS = ("min_samples_leaf", "min_samples_split", "min_child_samples")
_UNBALANCE_PARAMS = ("is_unbalance", "unbalance", "unbalanced_sets")  # LightGBM's, with aliases
_AUTO_STOPPING_ROWS = 10_000  # from which HistGradientBoosting stops early by default


class Copies(NamedTuple):
    """Arguments for `fit`."""

    X: Any
    y: Array
    sample_weight: Array


# The copies mean nothing without their weights, whatever the model has requested.
@config_context(enable_metadata_routing=False)
def fit_on_copies(
    model: Any, X: Any, labels: Array, classes: Array, targets: Array, weights: Array | None
) -> Any:
    """Fit a classifier that takes weights to targets[row, class]. Its parameters stay as given."""
    given = model.get_params(deep=False)
    mass = targets if weights is None else targets * weights[:, None]
    kept = targets > _NEGLIGIBLE
    kept[mass.argmax(axis=0), np.arange(len(classes))] = True  # no class may vanish
    kept &= mass > 0
    changes: dict[str, Any] = {"oob_score": False} if given.get("oob_score") else {}
    if str(given.get("class_weight")).startswith("balanced"):
        codes = np.arange(len(classes))
        mass = mass * compute_class_weight(
            "balanced", classes=codes, y=labels, sample_weight=weights
        )
        changes["class_weight"] = None
    if len(classes) == 2 and (unbalanced := list(filter(given.get, _UNBALANCE_PARAMS))):
        counts = np.bincount(labels, minlength=2).clip(1)  # LightGBM counts rows, not weights
        mass = mass * counts.max() / counts
        changes |= dict.fromkeys(unbalanced, False)
    per_row = kept.sum() / kept.any(axis=1).sum()
    is_catboost = comes_from(model, "catboost")  # whose parameters are fixed once it is fitted
    for name in () if is_catboost else _ROW_COUNTS:
        if isinstance(given.get(name), numbers.Integral) and given[name] > 1:
            changes[name] = round(given[name] * per_row)

    def copies(chosen: Array) -> Copies:
        by_class = [np.flatnonzero(column & chosen) for column in kept.T]
        masses = np.concatenate([column[rows] for column, rows in zip(mass.T, by_class)])
        y = np.repeat(classes, [len(rows) for rows in by_class])
        return Copies(take_rows(X, np.concatenate(by_class)), y, masses)

    if needs_eval_set(model):
        held = validation_rows(model, strata=labels)
        held[kept.argmax(axis=0)] = False  # no class may vanish
    else:
        held = _held_out_rows(model, given, kept)
    model.set_params(**changes)
    if not held.any():
        stopping = {"early_stopping": False} if given.get("early_stopping") == "auto" else {}
        fit_with(model.set_params(**stopping), *copies(~held))
    elif needs_eval_set(model):
        train = copies(~held)
        held_copies = Validation(*copies(held))
        fit_until_stopped(model, train.X, train.y, held_copies, sample_weight=train.sample_weight)
    elif isinstance(model, HistGradientBoostingClassifier):
        validation = dict(zip(("X_val", "y_val", "sample_weight_val"), copies(held)))
        fit_with(model.set_params(early_stopping=True), *copies(~held), **validation)
    elif isinstance(model, GradientBoostingClassifier):
        _boost(model, copies(~held), copies(held))
    else:
        model = _descend(model, copies(~held), copies(held), classes)
    restored = {*changes, "early_stopping", "n_iter_no_change"} & given.keys()
    return model.set_params(**{name: given[name] for name in restored}) if restored else model


def _held_out_rows(model: Any, given: dict[str, Any], kept: Array) -> Array:
    """Mark the original rows on which the model would decide when to stop."""
    n_rows, stops = len(kept), given.get("early_stopping")
    if isinstance(model, HistGradientBoostingClassifier):
        stops = n_rows > _AUTO_STOPPING_ROWS if stops == "auto" else stops
    elif isinstance(model, GradientBoostingClassifier):
        stops = model.n_iter_no_change is not None
    else:
        stops = stops is True and hasattr(model, "partial_fit")
    held = np.zeros(n_rows, dtype=bool)
    if stops and (size := given.get("validation_fraction")):
        count = size if isinstance(size, numbers.Integral) else np.ceil(size * n_rows)
        rng = random_stream(given.get("random_state"), "validation")
        held[rng.choice(n_rows, int(count), replace=False)] = True
        held[kept.argmax(axis=0)] = False
    return held


class _Patience:
    """Follows the loss on held-out copies, by the model's own `tol` and `n_iter_no_change`."""

    def __init__(self, model: Any, held: Copies) -> None:
        self.tol, self.limit, self.held = model.tol or 0, model.n_iter_no_change, held
        self.best, self.waited = np.inf, 0

    def is_spent(self, chances: Array, classes: Array) -> bool:
        own = chances[np.arange(len(chances)), np.searchsorted(classes, self.held.y)]
        loss = -np.average(np.log(own.clip(1e-15)), weights=self.held.sample_weight)
        self.waited = 0 if loss < self.best - self.tol else self.waited + 1
        self.best = min(self.best, loss)
        return self.waited >= self.limit


def _boost(model: GradientBoostingClassifier, train: Copies, held: Copies) -> None:
    patience = _Patience(model, held)
    stages = model.staged_predict_proba(held.X)  # lazy: each step reads one more tree
    model.set_params(n_iter_no_change=None).fit(
        *train, monitor=lambda *_: patience.is_spent(next(stages), model.classes_)
    )


def _descend(model: Any, train: Copies, held: Copies, classes: Array) -> Any:
    patience, best = _Patience(model, held), model
    model.set_params(early_stopping=False)
    seed = model.random_state
    if isinstance(model, MLPClassifier) and isinstance(seed, numbers.Integral):
        # An integer seed would shuffle alike in every epoch.
        model.set_params(random_state=np.random.RandomState(int(seed)))
    for _ in range(model.max_iter):
        model.partial_fit(train.X, train.y, classes=classes, sample_weight=train.sample_weight)
        if patience.is_spent(model.predict_proba(held.X), classes):
            break
        if not patience.waited:
            best = copy.deepcopy(model)
    return best.set_params(random_state=seed)
