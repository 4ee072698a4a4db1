"""The small linear program that mixes rules: the most accurate mixture within a budget."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from fairsk.inputs.columns import show
from fairsk.metrics.definitions import Metric
from fairsk.noise.channel import Channel, NoiseScenario
from fairsk.typing import Array

# The accuracy that the last standard error of a gap is worth, per unit of gap. Ordinary rules
# cost less than this. Paying more would trade real skill for a gain that may be noise.
PRICE_OF_DOUBT = 1.0
_DECISION_VARIANCE = 0.2
_ENTRIES_PER_CALL = 20_000


class Problem(NamedTuple):
    """Linear maps from a rule's selected weight[label, view, group], flattened.

    `gain` gives its accuracy less that of selecting nobody. `values` gives each group's value on
    each axis in each reading of the data; rows of one `axis` must stay close to each other.
    `doubt` is each axis's standard error.
    """

    gain: Array
    values: Array
    axis: Array
    doubt: Array
    is_ratio: bool


class Solution(NamedTuple):
    """Each rule's share, the mixture's gain, and the prices whose rule might improve on it."""

    shares: Array
    gain: float
    prices: Array


def pose(
    metric: Metric,
    positive: int,
    plans: list[NoiseScenario],
    observed: Array,
    products: Array,
    present: Array,
    names: tuple[object, ...] | None = None,
) -> Problem:
    """Build the problem for the masses[label, view, group], whose second moments are given.

    A group with no mass for a rate is left out, or refused if the groups' `names` are given.
    """
    n_views = observed.shape[1]
    values: list[Array] = []
    gains, axes, doubts = [], [], []
    for view, plan in ((view, plan) for view in range(n_views) for plan in plans):
        # The true table of one unit of weight in each recorded cell.
        units = np.eye(observed.size).reshape(-1, *observed.shape)[:, :, view]
        channel: Channel = plan.channel(observed[:, view])
        true = np.swapaxes(channel.invert(np.swapaxes(units, 0, 1)), 0, 1)
        gains.append(
            (true[:, positive] - true[:, 1 - positive]).sum(axis=1) / observed[:, view].sum()
        )
        rates, usable = [], present.copy()
        for rate in metric.rates:
            counted = true[:, rate.forms(2, (positive,))[1, 0, :, positive]].sum(axis=1)
            masses = observed.ravel() @ counted
            empty = present & (masses <= 1e-9 * observed.sum())
            if names is not None and empty.any():
                raise ValueError(
                    f"The groups {show(names[k] for k in np.flatnonzero(empty))} have no rows for "
                    f"a {rate.title} once any noise is taken out, so it cannot be constrained. "
                    "Merge small groups, or check the noise rates."
                )
            usable &= ~empty
            rates.append((counted / np.where(usable, masses, 1))[:, None])
        for along in np.swapaxes(metric.along_axes(rates), 0, 1):
            axes.append(np.full(usable.sum(), len(values)))
            values.append(along[:, usable].T)
            variances = _DECISION_VARIANCE * ((values[-1] @ products) * values[-1]).sum(axis=1)
            doubts.append(np.sqrt(np.sort(variances)[-2:].sum()))
    gain, is_ratio = np.mean(gains, axis=0), metric.kind == "ratio"
    return Problem(gain, np.vstack(values), np.concatenate(axes), np.array(doubts), is_ratio)


def merit(problem: Problem, selected: Array, budget: float, penalty: float) -> Array:
    """Return each rule's gain, less the price of doubt and `penalty` per unit past that."""
    values, gain = problem.values @ selected.T, selected @ problem.gain
    axes, starts = np.unique(problem.axis, return_index=True)
    if not len(starts):
        return gain
    low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    excess = (budget * high - low if problem.is_ratio else high - low - budget).clip(0)
    certain = (excess - problem.doubt[axes, None] - 1e-6).clip(0)
    return gain - PRICE_OF_DOUBT * excess.max(axis=0) - penalty * certain.max(axis=0)


def mix(tasks: list[tuple[Problem, Array, float]]) -> list[Solution]:
    """Solve (problem, selected weight by rule, budget) tasks.

    Small ones share a call of the solver, which costs more than solving them does.
    """
    problem, selected, _ = tasks[0]
    step = max(1, _ENTRIES_PER_CALL // (1 + len(problem.values) * len(selected)))
    return [s for start in range(0, len(tasks), step) for s in _solve(tasks[start : start + step])]


def _solve(tasks: list[tuple[Problem, Array, float]]) -> list[Solution]:
    """Solve tasks as the blocks of one LP.

    Each block's variables are the rules' shares, each axis's top value, and how many standard
    errors of doubt are bought.
    """
    blocks, costs, limits, ranges = [], [], [], []
    for problem, selected, budget in tasks:
        values, top = problem.values @ selected.T, np.eye(len(problem.doubt))[problem.axis]
        ratio, gap = (budget, 0) if problem.is_ratio else (1, budget)
        doubt, sizes = problem.doubt[problem.axis, None], [len(selected), len(problem.doubt), 1]
        # Selecting nobody has no value and no gain, so it takes whatever share is left.
        rows = [[values, -top, 0 * doubt], [-values, ratio * top, -doubt]]
        blocks.append(np.vstack([*map(np.hstack, rows), np.repeat([1, 0, 0], sizes)]))
        limits.append(np.repeat([0, gap, 1], [len(top), len(top), 1]))
        price = PRICE_OF_DOUBT * problem.doubt.max()
        costs.append(np.concatenate([-(selected @ problem.gain), 0 * problem.doubt, [price]]))
        ranges.append(np.repeat([[0, np.inf], [-np.inf, np.inf], [0, 1]], sizes, axis=0))
    result = linprog(
        np.concatenate(costs),
        A_ub=_block_diagonal(blocks),
        b_ub=np.concatenate(limits),
        bounds=np.vstack(ranges),
        method="highs-ds",
        options={"presolve": False},
    )
    if not result.success:
        raise RuntimeError(f"The solver could not mix the rules: {result.message}")
    variables = np.split(result.x, np.cumsum([len(cost) for cost in costs]))
    duals = np.split(result.ineqlin.marginals, np.cumsum([len(limit) for limit in limits]))
    solutions = []
    for (problem, selected, _), x, dual, cost in zip(tasks, variables, duals, costs):
        shares = np.where(x[: len(selected)] > 1e-7, x[: len(selected)], 0)
        rest = 1 - shares.sum()
        shares[0] += rest if rest > 1e-6 else 0  # the first rule selects nobody
        upper, under = dual[:-1].reshape(2, -1)
        prices = problem.gain + (upper - under) @ problem.values
        solutions.append(Solution(shares / shares.sum(), -float(x @ cost), prices))
    return solutions


def _block_diagonal(blocks: list[Array]) -> sparse.csr_array:
    starts = np.cumsum([0, *(block.shape[1] for block in blocks)])
    columns = [
        np.tile(np.arange(a, b), len(block)) for a, b, block in zip(starts, starts[1:], blocks)
    ]
    widths = np.repeat(np.diff(starts), [len(block) for block in blocks])
    data = np.concatenate([block.ravel() for block in blocks])
    return sparse.csr_array((data, np.concatenate(columns), np.append(0, widths.cumsum())))
