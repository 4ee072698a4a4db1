"""Choosing a mixture whose limits hold in the population, with a stated probability.

The models and rules were fitted without the rows of the frontier's record. Mixtures are tested on
those rows in a fixed order, from the strictest budget to the user's own, and the last one before
the first failure is kept. A wrong result needs the first mixture that truly breaks a limit to pass
its test, so the risk is that of one test, however many are made. A mixture passes if the one-sided
bound of every metric is within its limit; that too needs no allowance for their number.
"""

import numpy as np
from scipy.special import ndtri

from fairsk.constrained.limits import Limits, describe, scaled, unfairness
from fairsk.constrained.request import Data
from fairsk.constrained.tradeoff import Frontier, Measured
from fairsk.fitting.folds import cross_fitting_splits
from fairsk.metrics.definitions import METRICS
from fairsk.typing import Array

# Two rows in five certify. Fewer widen the margin below the limit, and more starve the models.
HELD_OUT = 2, 5
_STEPS = 21  # a step is a twentieth of the limit, well under the margin that a bound needs
# Beyond its own margin, a limit needs room for the strictest mixture's held-out gap, which is the
# error of both parts of the rows (1.3 standard errors), nine times in ten (1.64 of those).
_ROOM_IN_ERRORS = 1.3 * 1.64
_MOST_LOST_SKILL = 0.9  # a model that keeps less is a guess, whatever it guarantees


def held_out_rows(data: Data, seed: int, share: tuple[int, int]) -> Array:
    """Mark so many rows in so many of each cell, with all the rows of an ID together."""
    (taken, n_parts), labels = share, data.membership.labels
    parts = cross_fitting_splits(n_parts, labels, labels, data.membership.cells, seed + 1, data.ids)
    held_out = np.zeros(len(labels), dtype=bool)
    for _, rows in parts[:taken]:
        held_out[rows] = True
    return held_out


def certified_shares(
    frontier: Frontier, limits: Limits, *, level: float, n_rows: int
) -> list[Array]:
    """Return the loosest mixture that passes, as do all the stricter ones before it."""
    path = frontier.shares([scaled(limits, factor) for factor in np.linspace(0, 1, _STEPS)])
    passed = None
    for shares in path:
        if passed is not None and np.array_equal(shares[0], passed[0]):
            continue
        if not is_within(bounds(frontier.measure(shares, confidence_level=2 * level - 1)), limits):
            break
        passed = shares
    if passed is None or frontier.lost_skill(passed[0]) > _MOST_LOST_SKILL:
        raise ValueError(_refusal(frontier, limits, path[-1], level=level, n_rows=n_rows))
    return passed


def bounds(measured: Measured) -> dict[str, tuple[float, float]]:
    """Return each metric's estimate, and its interval's unfair end: a one-sided bound."""
    return {
        name: (gap, METRICS[name].least_fair(measured.intervals[name]))
        for name, gap in measured.gaps.items()
    }


def is_within(found: dict[str, tuple[float, float]], limits: Limits) -> bool:
    """Whether every bound is within its limit."""
    return all(
        unfairness(name, found[name][1]) <= unfairness(name, limits[name]) for name in limits
    )


def room_needed(estimate: float, bound: float, level: float) -> float:
    """Return how far inside its limit a rule must aim, to pass its test nine times in ten."""
    margin = np.nan_to_num(abs(bound - estimate), nan=1.0)
    return float(margin * (1 + _ROOM_IN_ERRORS / ndtri(level)))


def _refusal(
    frontier: Frontier, limits: Limits, loosest: list[Array], *, level: float, n_rows: int
) -> str:
    """Say how many rows would do: a bound's margin shrinks with the square root of the rows."""
    start = f"These {n_rows:,} rows cannot certify {describe(limits)} with confidence {level:g}"
    if frontier.lost_skill(loosest[0]) > _MOST_LOST_SKILL:
        return f"{start}: only decisions that ignore the features meet it. Loosen the limit."
    growth = []
    for name, found in bounds(frontier.measure(loosest, confidence_level=2 * level - 1)).items():
        if (room := unfairness(name, limits[name])) == 0:
            return f"{start}, and no sample can certify exact equality. Loosen the limit."
        growth.append((room_needed(*found, level) / room) ** 2)
    # If the margin says that these rows should have done, they were unlucky: ask for more anyway.
    needed = float(f"{n_rows * max([*growth, 2]):.2g}")
    return (
        f"{start}. About {needed:,.0f} rows would, with groups known or checked on the same share "
        "of them. Or loosen the limit, merge small groups, or set confidence_level=None."
    )
