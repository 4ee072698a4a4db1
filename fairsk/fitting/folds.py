"""Folds that share out every (label, group) cell evenly."""

import inspect
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from fairsk.fitting.inner import fold_count
from fairsk.inputs.sampling import random_stream, read_seed
from fairsk.typing import Array

Splits = list[tuple[Array, Array]]


def deal(cells: Array, n_splits: int, rng: np.random.Generator | None) -> Splits:
    """Deal the rows out in turn, cell after cell, which works for cells of any size."""
    if len(cells) < n_splits:
        raise ValueError(f"Cannot make {n_splits} folds from n_samples={len(cells)}.")
    order = np.arange(len(cells)) if rng is None else rng.permutation(len(cells))
    order = order[np.argsort(cells[order], kind="stable")]
    folds = np.empty(len(cells), dtype=np.min_scalar_type(n_splits))
    for fold in range(n_splits):
        folds[order[fold::n_splits]] = fold
    return [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(n_splits)]


def cross_fitting_splits(
    cv: Any,
    X: Any,
    y: Array,
    cells: Array,
    random_state: Any,
    ids: Any = None,
    *,
    sensitive_features: Any = None,
) -> Splits:
    """Return splits in which each row is held out exactly once, with all others of its ID.

    Without a seed they are still always the same, so that cached fits are found again. A
    splitter that takes `sensitive_features` gets them, unless it reads a column of X itself.
    """
    if (n_splits := fold_count(cv)) is not None:
        if ids is None:
            return deal(cells, n_splits, random_stream(random_state or 0, "folds"))
        cv = GroupKFold(n_splits, shuffle=True, random_state=read_seed(random_state or 0))
    splitter = check_cv(cv, y, classifier=True)
    wants_groups = (
        "sensitive_features" in inspect.signature(splitter.split).parameters
        and getattr(splitter, "sensitive_column", None) is None
    )
    groups = {"sensitive_features": sensitive_features} if wants_groups else {}
    splits = list(splitter.split(X, y, ids, **groups))
    held_out = np.concatenate([test for _, test in splits])
    if not np.array_equal(np.sort(held_out), np.arange(len(y))):
        raise ValueError("cv must hold out each row exactly once, as KFold does.")
    return splits
