"""The cross-fitted models of the recorded label, and of the recorded group under each label."""

from typing import Any, NamedTuple

import numpy as np

from fairsk.fitting.crossfit import Job, ProbabilityLearner, cross_fit, read_probabilities
from fairsk.fitting.folds import Splits
from fairsk.inputs.columns import Coded
from fairsk.typing import Array

_FEWEST_ROWS = 3  # of a group, for a model's own stratified splits


class Scores(NamedTuple):
    """The label model's probabilities[class, row], and each group model's [group, row]."""

    label: Array
    groups: list[Array]


def fit_models(
    estimator: Any,
    group_estimator: Any,
    *,
    X: Any,
    classes: Array,
    labels: Array,
    groups: Coded,
    weights: Array | None,
    splits: Splits,
    n_jobs: int | None,
    verbose: int,
) -> tuple[list[list[Any]], Scores]:
    """Return for each fold the label model and the group models, and their out-of-fold scores."""
    group_codes = np.arange(len(groups.values))
    learners = [ProbabilityLearner(estimator, X, classes[labels], classes, weights)]
    learners += [
        ProbabilityLearner(
            group_estimator,
            X,
            y=groups.codes,
            classes=group_codes,
            weights=weights,
            usable=(labels == label) & (groups.codes < len(group_codes)),
            fewest_rows=_FEWEST_ROWS,
        )
        for label in range(len(classes))
    ]
    fitted = cross_fit([Job(each, splits) for each in learners], n_jobs=n_jobs, verbose=verbose)
    by_fold = [list(models) for models in zip(*(each.models for each in fitted))]
    return by_fold, Scores(fitted[0].output.T, [each.output.T for each in fitted[1:]])


def read_scores(models: list[Any], X: Any, *, classes: Array, n_groups: int) -> Scores:
    """Return the scores of one fold's models."""
    label_model, *group_models = models
    return Scores(
        label=read_probabilities(label_model, X, classes).T,
        groups=[read_probabilities(model, X, np.arange(n_groups)).T for model in group_models],
    )
