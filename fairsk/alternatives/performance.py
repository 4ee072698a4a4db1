"""A model's AUC, log loss, objective and selection rate, and paired intervals for their changes.

Each figure is, to first order, its true value plus the weighted mean of its rows' *influences*.
With w the weights, summing to 1, and a and b two models' influences on the same rows,

    standard error of the change = sqrt(sum((w * (b - a)) ** 2))

For the AUC that is DeLong's method. The labels are taken as recorded.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairsk.typing import Array

# Of shares[is positive, is selected]. Higher is better.
Objective = Callable[[Array], float]

_STEP = 1e-7  # for a slope: near the square root of double precision's rounding
_SUREST = 1e-15  # keeps a log loss finite, as scikit-learn's own clipping does


class Figure(NamedTuple):
    """An estimate, and each row's influence on it times that row's weight."""

    value: float
    errors: Array

    def change_interval(self, before: "Figure", confidence_level: float) -> tuple[float, float]:
        """Return an interval for this figure less another model's, on the same rows."""
        margin = ndtri((1 + confidence_level) / 2) * np.linalg.norm(self.errors - before.errors)
        change = self.value - before.value
        return float(change - margin), float(change + margin)


def objective_of(name: str, costs: Array) -> Objective:
    """Return a classifier's ``objective_``; that of costs uses costs[is positive, is selected]."""
    objectives: dict[str, Objective] = {
        "accuracy": lambda shares: shares.trace(),
        "balanced_accuracy": lambda shares: (shares.diagonal() / shares.sum(axis=1)).mean(),
        "f1": lambda shares: 2 * shares[1, 1] / (shares[1].sum() + shares[:, 1].sum()),
        "precision": lambda shares: shares[1, 1] / shares[:, 1].sum(),
        "neg_mean_cost": lambda shares: -(shares * costs).sum(),
    }
    return objectives[name]


def performance(
    is_positive: Array,
    scores: Array,
    *,
    selected: Array,
    weights: Array | None,
    objective: Objective,
) -> dict[str, Figure]:
    """Return the figures of one model's probabilities and decisions, by name."""
    weights = np.full(len(scores), 1 / len(scores)) if weights is None else weights / weights.sum()
    scores = scores.astype(float)
    losses = -np.log(np.where(is_positive, scores, 1 - scores).clip(_SUREST))
    return {
        "auc": _auc(is_positive, scores, weights),
        "log_loss": _mean(losses, weights),
        "objective": _of_confusion(objective, 2 * is_positive + selected, weights),
        "selection_rate": _mean(selected, weights),
    }


def _mean(values: Array, weights: Array) -> Figure:
    mean = float(weights @ values)
    return Figure(mean, weights * (values - mean))


def _auc(is_positive: Array, scores: Array, weights: Array) -> Figure:
    """The AUC is either class's mean share of the other that it ranks rightly; ties count half."""
    _, ranks = np.unique(scores, return_inverse=True)
    in_class = weights / np.bincount(is_positive, weights)[is_positive.astype(int)]

    def share_below(of_class: Array) -> Array:
        at_rank = np.bincount(ranks, in_class * of_class)
        return (at_rank.cumsum() - at_rank / 2)[ranks]

    ranked_rightly = np.where(is_positive, share_below(~is_positive), 1 - share_below(is_positive))
    auc = float(in_class @ ranked_rightly / 2)
    return Figure(auc, in_class * (ranked_rightly - auc))


def _of_confusion(objective: Objective, cells: Array, weights: Array) -> Figure:
    """A row's influence is the objective's slope towards that row's cell."""
    shares = np.bincount(cells, weights, minlength=4)
    moved = shares + _STEP * (np.eye(4) - shares)
    with np.errstate(invalid="ignore"):  # nobody selected has no precision
        value, *nearby = (objective(each.reshape(2, 2)) for each in (shares, *moved))
    slopes = (np.array(nearby) - value) / _STEP
    return Figure(float(value), weights * slopes[cells])
