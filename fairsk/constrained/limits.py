"""The limits that a user set, and the paths of budgets that lead to them."""

from collections.abc import Mapping

import numpy as np

from fairsk.inputs.values import read_option, read_share
from fairsk.metrics.definitions import METRICS
from fairsk.solver.problem import Problem

# Each constrained metric's limit, by name.
Limits = dict[str, float]

DEFAULT_MAX_GAP, DEFAULT_MIN_RATIO = 0.05, 0.8
# The budgets that the search aims at. Mixtures of their rules serve all those between.
_GAP_LADDER = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
_RATIO_LADDER = (1.0, 0.95, 0.9, 0.8, 0.65, 0.5)


def read_limits(
    constraint: object, *, max_gap: float = DEFAULT_MAX_GAP, min_ratio: float = DEFAULT_MIN_RATIO
) -> Limits:
    """Check the three arguments against each other. No constraint gives no limits."""
    if constraint is None:
        return {}
    defaults = {"max_gap": DEFAULT_MAX_GAP, "min_ratio": DEFAULT_MIN_RATIO}
    given = {"max_gap": max_gap, "min_ratio": min_ratio}
    changed = [argument for argument in given if given[argument] != defaults[argument]]
    if isinstance(constraint, Mapping):
        if changed:
            raise ValueError(
                f"{changed[0]} has no effect when constraint is a dict. Put each limit in the dict."
            )
        if not constraint:
            raise ValueError("constraint is an empty dict. For no constraint, pass None.")
        return {_read_name(name): _read_limit(name, x, name) for name, x in constraint.items()}
    name = _read_name(constraint)
    argument = limit_argument(name)
    if changed and argument not in changed:
        raise ValueError(
            f"{changed[0]}={given[changed[0]]!r} has no effect on constraint={name!r}, whose "
            f"limit is {argument}. Set that instead."
        )
    return {name: _read_limit(name, given[argument], argument)}


def limit_argument(name: str) -> str:
    """Return the argument that holds a single constraint's limit."""
    return "max_gap" if METRICS[name].is_gap else "min_ratio"


def scaled(limits: Limits, factor: float) -> Limits:
    """Return limits that allow `factor` times as much unfairness; 0 allows none."""
    return {
        name: factor * limit if METRICS[name].is_gap else max(1 - factor * (1 - limit), 0)
        for name, limit in limits.items()
    }


def lifted(limits: Limits, name: str) -> Limits:
    """Return the limits with one of them made so loose that anything meets it."""
    return {**limits, name: METRICS[name].ceiling if METRICS[name].is_gap else 0.0}


def search_targets(limits: Limits) -> list[Limits]:
    """Return the sets of limits to find rules for.

    One constraint's do not depend on its limit, so a later change of budget equals a new fit.
    Several get their own limits too, and those without each one, which show any conflict.
    """
    ladder = [
        {name: gap if METRICS[name].is_gap else ratio for name in limits}
        for gap, ratio in zip(_GAP_LADDER, _RATIO_LADDER)
    ]
    if len(limits) < 2:
        return ladder
    return [*ladder, limits, *(lifted(limits, name) for name in limits)]


def limit_set(problem: Problem, limits: Limits, n_strata: int) -> list[float]:
    """Return a limit for each constraint: each metric's in every stratum, then any capacity's."""
    in_strata = np.repeat(list(limits.values()), n_strata).tolist()
    return [*in_strata, *(each.limit for each in problem.constraints[len(in_strata) :])]


def unfairness(name: str, value: float) -> float:
    """Return how far a metric's value is from equality."""
    return value if METRICS[name].is_gap else 1 - value


def describe(limits: Limits) -> str:
    """Return the limits for a message."""
    return " and ".join(
        f"{name} {'at most' if METRICS[name].is_gap else 'at least'} {limit:g}"
        for name, limit in limits.items()
    )


def _read_name(name: object) -> str:
    comparisons = {key: metric for key, metric in METRICS.items() if metric.kind != "minimum"}
    linear = [key for key, metric in comparisons.items() if metric.is_linear]
    if isinstance(name, str) and name in comparisons and name not in linear:
        raise ValueError(
            f"{name} cannot be a constraint, since its denominator depends on the decisions. "
            f"Constrain one of {linear}, and select on {name} with the scorer."
        )
    return str(read_option(name, "constraint", linear))


def _read_limit(name: str, value: object, argument: str) -> float:
    return read_share(value, argument, METRICS[name].ceiling)
