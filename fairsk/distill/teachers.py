"""Fitting any teacher and reading its logits."""

import inspect
from typing import Any

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.parallel import Parallel, delayed

from fairsk.fitting.folds import Splits
from fairsk.fitting.inner import aligned, final_step, fit_with, is_skorch_net
from fairsk.inputs.frames import as_table, take_rows
from fairsk.typing import Array

_SMALLEST_PROBABILITY = 1e-6


def is_constrained(teacher: Any) -> bool:
    """Whether the teacher's decisions meet a fairness constraint, ours or fairlearn's."""
    return any(_setting(teacher, name) is not None for name in ("constraint", "constraints"))


def group_column(teacher: Any) -> Any:
    """Return the column of X from which the teacher takes its groups, or None."""
    return _setting(teacher, "sensitive_column")


def teach(
    teacher: Any,
    X: Any,
    y: Array,
    classes: Array,
    weights: Array | None,
    metadata: dict[str, Any],
    splits: Splits,
    n_jobs: int | None,
) -> tuple[Any, Array]:
    """Return the teacher fitted on all rows, and its logits: out of fold if there are splits."""
    data = teacher, X, y, classes, weights, metadata
    if not splits:
        return _fit_and_read(*data, None, slice(None))
    jobs = [(None, None), *splits]
    results = Parallel(min(effective_n_jobs(n_jobs), len(jobs)))(
        delayed(_fit_and_read)(*data, train, test) for train, test in jobs
    )
    logits = np.empty((len(y), len(classes)))
    for (_, test), (_, part) in zip(splits, results[1:]):
        logits[test] = part
    return results[0][0], logits


def read_logits(teacher: Any, X: Any, classes: Array, groups: Any = None) -> Array:
    """Return finite logits[row, class] from the best output that the teacher has."""
    teacher = teacher.estimator if isinstance(teacher, FrozenEstimator) else teacher
    last = final_step(teacher)
    if is_skorch_net(last):
        from fairsk.neural.adapter import net_logits  # loads torch

        return net_logits(last, X if last is teacher else teacher[:-1].transform(X))
    found = getattr(teacher, "classes_", classes)
    has_logits = getattr(last, "_decides_by_logits", False)
    if hasattr(teacher, "predict_proba") and not has_logits:
        chances = aligned(np.asarray(teacher.predict_proba(X), dtype=float), found, classes)
    elif hasattr(teacher, "decision_function"):
        scores = np.asarray(teacher.decision_function(X), dtype=float)
        if scores.ndim == 1:
            scores = np.column_stack([-scores, scores]) / 2
        if scores.shape[1] != len(found) or getattr(last, "decision_function_shape", "") == "ovo":
            raise ValueError("The teacher's decision_function must give one score for each class.")
        return aligned(scores, found, classes, scores.min() + np.log(_SMALLEST_PROBABILITY))
    else:
        wanted = inspect.signature(teacher.predict).parameters
        extra = {"sensitive_features": groups} if "sensitive_features" in wanted else {}
        if "random_state" in wanted:  # fairlearn's teachers draw their decisions
            extra["random_state"] = 0
        chances = (np.asarray(teacher.predict(X, **extra))[:, None] == classes).astype(float)
        if not chances.any(axis=1).all():
            raise ValueError("The teacher predicts labels that y lacks. It must be a classifier.")
    if not np.isfinite(chances).all():
        raise ValueError("The teacher's probabilities contain NaN or infinity.")
    if chances.min() <= 0:
        chances = chances.clip(chances.min(where=chances > 0, initial=_SMALLEST_PROBABILITY))
    return np.log(chances)


def _setting(teacher: Any, name: str) -> Any:
    """Look for a parameter inside any Pipeline, FrozenEstimator, search or label injector."""
    teacher = final_step(teacher)
    is_wrapper = any(hasattr(teacher, mark) for mark in ("refit", "_injects"))
    if isinstance(teacher, FrozenEstimator) or (
        is_wrapper and getattr(teacher, name, None) is None
    ):
        return _setting(teacher.estimator, name)
    return getattr(teacher, name, None)


def _fit_and_read(
    teacher: Any,
    X: Any,
    y: Array,
    classes: Array,
    weights: Array | None,
    metadata: dict[str, Any],
    train: Array | None,
    test: Any,
) -> tuple[Any, Any]:
    def rows_of(data: Any, rows: Any) -> Any:
        if rows is None or isinstance(rows, slice) or isinstance(data, str | dict):
            return data
        shape = getattr(as_table(data), "shape", None) or [len(data) if data is X else 0]
        return take_rows(data, rows) if shape[0] == len(y) else data

    if not isinstance(teacher, FrozenEstimator):
        sliced = {name: rows_of(value, train) for name, value in metadata.items()}
        teacher = clone(teacher)
        fit_with(teacher, rows_of(X, train), rows_of(y, train), rows_of(weights, train), **sliced)
    if test is None:
        return teacher, None
    groups = rows_of(metadata.get("sensitive_features"), test)
    logits = read_logits(teacher, rows_of(X, test), classes, groups)
    return (teacher if train is None else None), logits
