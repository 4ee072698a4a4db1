"""The frontier as a table: each budget's gap, objective and selection rate."""

import numpy as np

from fairsk.constrained.limits import Limits, scaled, unfairness
from fairsk.constrained.tradeoff import Frontier
from fairsk.typing import Array

_POINTS = 20


def frontier_columns(frontier: Frontier, limits: Limits) -> dict[str, Array]:
    """Return a row for these limits, and for others from the strictest to none.

    For several limits, the budget is a factor on the unfairness that each allows, and each metric
    has its own column in place of ``gap``.
    """
    comparing = frontier.comparing
    plain = frontier.estimates([each.alone(each.plain) for each in frontier.candidates])
    loosest = {name: np.nan_to_num(comparing.gap(plain, name), nan=0.5) for name in limits}
    if len(limits) == 1:
        ((name, limit),) = limits.items()
        budgets = np.union1d(np.linspace(scaled(limits, 0)[name], loosest[name], _POINTS), limit)
        limit_sets, columns = [{name: budget} for budget in budgets.tolist()], {"gap": name}
    else:
        factors = [
            unfairness(name, loosest[name]) / unfairness(name, limit)
            for name, limit in limits.items()
            if unfairness(name, limit) > 0
        ]
        budgets = np.union1d(np.linspace(0, max([1, *factors]), _POINTS), 1)
        limit_sets = [scaled(limits, factor) for factor in budgets.tolist()]
        columns = {name: name for name in limits}

    rows = []
    for budget, shares in zip(budgets, frontier.shares(limit_sets)):
        estimates = frontier.estimates(shares)
        confusion = np.mean(estimates.corrected(True), axis=0).sum(axis=(0, 3))
        decided, positive = confusion.sum(axis=0) / confusion.sum(), comparing.positive
        rows.append(
            {
                "budget": budget,
                **{column: comparing.gap(estimates, name) for column, name in columns.items()},
                "accuracy": estimates.accuracy(),
                "selection_rate": np.nan if positive is None else decided[positive],
                "mixed_share": frontier.mixed_share(shares[0]),
                "objective": frontier.point.score(confusion, positive or 0),
            }
        )
    return {column: np.array([row[column] for row in rows]) for column in rows[0]}
