"""The cross-fitted models of the recorded label, and of the recorded group under each label."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from fairsk.fitting.folds import Splits
from fairsk.fitting.inner import aligned, fit_with
from fairsk.inputs.columns import Coded
from fairsk.inputs.frames import take_rows
from fairsk.typing import Array

_FEWEST_ROWS = 3  # of a class, for a model's own stratified splits

# For each fold: the label model, and the group models for labels 0 and 1. A group model is
# None where there was too little to learn from.
FoldModels = list[list[Any]]


def cross_fit(
    estimator: Any,
    group_estimator: Any,
    X: Any,
    classes: Array,
    labels: Array,
    groups: Coded,
    weights: Array | None,
    splits: Splits,
    n_jobs: int | None,
    verbose: int,
) -> tuple[FoldModels, list[Array]]:
    """Return the models, and the three kinds of probabilities[class or group, row], out of fold."""
    codes, jobs = np.arange(len(groups.values)), []
    counted = np.ones(len(labels), dtype=bool) if weights is None else weights > 0
    for train, test in splits:
        train = train[counted[train]]
        jobs.append((estimator, classes[labels], classes, train, test))
        for label in (0, 1):
            rows = train[labels[train] == label]
            sizes = np.bincount(groups.codes[rows], minlength=len(codes) + 1)
            enough = np.append(sizes[:-1] >= _FEWEST_ROWS, False)
            jobs.append(
                (group_estimator, groups.codes, codes, rows[enough[groups.codes[rows]]], test)
            )
    running = Parallel(n_jobs, return_as="generator")(
        delayed(_fit)(X, weights, *job) for job in jobs
    )
    scores = [np.empty((len(found), len(labels))) for found in (classes, codes, codes)]
    models = []
    for job, (model, chances) in enumerate(
        tqdm(running, "Fitting", len(jobs), disable=not verbose)
    ):
        scores[job % 3][:, jobs[job][-1]] = chances
        models.append(model)
    return [models[start : start + 3] for start in range(0, len(models), 3)], scores


def fold_scores(models: list[Any], X: Any, classes: Array, n_groups: int) -> list[Array]:
    """Return one fold's three kinds of probabilities[class or group, row]."""
    found = classes, np.arange(n_groups), np.arange(n_groups)
    return [_chances(model, X, names) for model, names in zip(models, found)]


def _fit(
    X: Any, weights: Array | None, model: Any, y: Array, found: Array, train: Array, test: Array
) -> tuple[Any, Array]:
    if len(train) and (y[train] != y[train[0]]).any():
        model = fit_with(clone(model), take_rows(X, train), y[train], take_rows(weights, train))
    else:
        model = None
    return model, _chances(model, take_rows(X, test), found)


def _chances(model: Any, X: Any, found: Array) -> Array:
    if model is None:
        return np.full((len(found), X.shape[0] if hasattr(X, "shape") else len(X)), 1 / len(found))
    return aligned(np.asarray(model.predict_proba(X), dtype=float), model.classes_, found).T
