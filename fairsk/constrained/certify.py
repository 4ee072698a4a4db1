"""Choosing a mixture whose limits hold in the population, with a stated probability.

The models and rules were fitted without the rows of the frontier's record. Mixtures are tested on
those rows in a fixed order, from the strictest budget to the user's own, and the last one before
the first failure is kept. A wrong result needs the first mixture that truly breaks a limit to pass
its test, so the risk is that of one test, however many are made. A mixture passes if the one-sided
bound of every metric is within its limit; that too needs no allowance for their number.
"""

import numpy as np
from scipy.special import ndtri

from fairsk.constrained.limits import Limits, describe, scaled
from fairsk.constrained.tradeoff import Frontier
from fairsk.inputs.values import read_share
from fairsk.metrics.definitions import METRICS
from fairsk.typing import Array

# The rows that certify. Fewer widen the margin below the limit, and more starve the models.
HELD_OUT_SHARE = 0.4
_STEPS = 21  # a step is a twentieth of the limit, well under the margin that a bound needs
# Beyond its own margin, a limit needs room for the strictest mixture's held-out gap, which is the
# error of both parts of the rows (1.3 standard errors), nine times in ten (1.64 of those).
_ROOM_IN_ERRORS = 1.3 * 1.64
_MOST_LOST_SKILL = 0.9  # a model that keeps less is a guess, whatever it guarantees


def read_confidence(confidence_level: object) -> float | None:
    """Check the argument."""
    if confidence_level is None:
        return None
    if not 0.5 < (level := read_share(confidence_level, "confidence_level")) < 1:
        raise ValueError(f"confidence_level must lie between 0.5 and 1, such as 0.95, not {level}.")
    return level


def certified_shares(
    frontier: Frontier, limits: Limits, *, level: float, n_rows: int
) -> list[Array]:
    """Return the loosest mixture that passes, as do all the stricter ones before it."""
    path = frontier.shares([scaled(limits, factor) for factor in np.linspace(0, 1, _STEPS)])
    passed = None
    for shares in path:
        if passed is not None and np.array_equal(shares[0], passed[0]):
            continue
        if not all(_is_within(frontier, shares, limits, level).values()):
            break
        passed = shares
    if passed is None or frontier.lost_skill(passed[0]) > _MOST_LOST_SKILL:
        raise ValueError(_refusal(frontier, limits, path[-1], level=level, n_rows=n_rows))
    return passed


def _bounds(
    frontier: Frontier, shares: list[Array], level: float
) -> dict[str, tuple[float, float]]:
    """Return each metric's estimate, and its one-sided bound on the unfair side."""
    gaps, intervals = frontier.measure(shares, confidence_level=2 * level - 1)
    return {name: (gaps[name], METRICS[name].least_fair(intervals[name])) for name in gaps}


def _is_within(
    frontier: Frontier, shares: list[Array], limits: Limits, level: float
) -> dict[str, bool]:
    return {
        name: METRICS[name].least_fair([bound, limits[name]]) == limits[name]
        for name, (_, bound) in _bounds(frontier, shares, level).items()
    }


def _refusal(
    frontier: Frontier, limits: Limits, loosest: list[Array], *, level: float, n_rows: int
) -> str:
    """Say how many rows would do: a bound's margin shrinks with the square root of the rows."""
    start = f"These {n_rows:,} rows cannot certify {describe(limits)} with confidence {level:g}"
    if frontier.lost_skill(loosest[0]) > _MOST_LOST_SKILL:
        return f"{start}: only decisions that ignore the features meet it. Loosen the limit."
    growth = []
    for name, (estimate, bound) in _bounds(frontier, loosest, level).items():
        room = limits[name] if METRICS[name].is_gap else 1 - limits[name]
        if room == 0:
            return f"{start}, and no sample can certify exact equality. Loosen the limit."
        margin = np.nan_to_num(abs(bound - estimate), nan=METRICS[name].ceiling)
        growth.append((margin * (1 + _ROOM_IN_ERRORS / ndtri(level)) / room) ** 2)
    # If the margin says that these rows should have done, they were unlucky: ask for more anyway.
    needed = float(f"{n_rows * max([*growth, 2]):.2g}")
    return (
        f"{start}. About {needed:,.0f} rows would, with groups known or checked on the same share "
        "of them. Or loosen the limit, merge small groups, or set confidence_level=None."
    )
