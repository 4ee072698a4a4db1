"""Opening the estimators of release 0.1.

The pickles of its `NoiseAwareFairClassifier` name six private classes, in modules that are
gone. This module stands in for those, with classes that merely hold the fields.

Release 0.1 had two labels and one stratum, and kept sums for the positive decision alone.
"""

import sys
from typing import Any, NamedTuple

import numpy as np

from fairsk.typing import Array

for _module in ("calibration", "frontier", "mixture", "problem", "search"):
    sys.modules[f"fairsk.constrained.{_module}"] = sys.modules[__name__]


class Calibration(NamedTuple):
    label: Array
    group: Array
    flips: Array | None


class HeldOut(NamedTuple):
    selected: Array
    spread: Array


class Mixture(NamedTuple):
    rules: Array
    shares: Array
    plain: Array
    seed: int


class Problem(NamedTuple):
    gain: Array
    values: Array
    axis: Array
    doubt: Array
    is_ratio: bool


class Pool:
    problem: Problem
    rules: Array
    selected: Array


class Frontier:
    pools: list[Pool]
    held_out: list[HeldOut]
    patterns: Array
    classes: tuple[Any, ...]
    positive: int
    groups: tuple[Any, ...]
    views: tuple[str, ...]
    soft: bool
    allow_mixing: bool


_EVERYBODY = 1  # the position of the rule that selects all rows


def upgrade_fair_classifier(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `NoiseAwareFairClassifier` in format 2."""
    if "gap_" not in state:  # not fitted, or last fitted without a constraint
        stale = "_calibration", "_frontier", "_mixture"
        return {name: value for name, value in state.items() if name not in stale}
    frontier: Frontier = state["_frontier"]
    mixture: Mixture = state["_mixture"]
    positive = frontier.positive
    return {
        **state,
        "_calibration": _calibration(state["_calibration"]),
        "_frontier": {
            "candidates": [_candidates(pool, positive) for pool in frontier.pools],
            "records": [_record(fold, positive) for fold in frontier.held_out],
            "patterns": frontier.patterns,
            "classes": frontier.classes,
            "positive": positive,
            "groups": frontier.groups,
            "estimators": tuple(view or "recorded" for view in frontier.views),
            "soft": frontier.soft,
            "allow_mixing": frontier.allow_mixing,
        },
        "_mixture": {
            "rules": _rules(mixture.rules, positive),
            "shares": mixture.shares[None],
            "plain": _rules(mixture.plain[None], positive)[0],
            "seed": mixture.seed,
        },
    }


def _calibration(old: Calibration) -> dict[str, Any]:
    def regression(parameters: Array, weights: Array, *, n_covariates: int) -> dict[str, Array]:
        intercepts, slopes = parameters[len(weights) :].reshape(2, -1)
        slopes = slopes[:, None][:, :n_covariates]
        return {"weights": weights, "intercepts": intercepts, "slopes": slopes}

    # Each label listed its own group model's weight first.
    first, second = old.group
    return {
        "label": regression(old.label, old.label[:1], n_covariates=0),
        "groups": [
            regression(first, first[[0, 1]], n_covariates=1),
            regression(second, second[[1, 0]], n_covariates=1),
        ],
        "flips": old.flips,
        "model_flips": old.flips,
    }


def _candidates(pool: Pool, positive: int) -> dict[str, Any]:
    problem = pool.problem
    everyone = np.ones(len(problem.axis), dtype=bool)
    constraint = {
        "forms": _by_decision(problem.values, 0 * problem.values, positive),
        "axis": problem.axis,
        "is_higher": everyone,
        "is_lower": everyone,
        "standard_errors": problem.doubt,
        "limit": 0.0,
        "is_ratio": problem.is_ratio,
        "stratum": None,
    }
    objective = _by_decision(problem.gain, 0 * problem.gain, positive)
    return {
        "problem": {"objective": objective, "constraints": [constraint]},
        "rules": _rules(pool.rules, positive),
        "tables": _tables(pool.selected, positive),
    }


def _record(fold: HeldOut, positive: int) -> dict[str, Array]:
    n_rules, _, n_slices, _ = fold.selected.shape
    by_slice = np.swapaxes(fold.selected, 1, 2).reshape(n_rules, n_slices, -1)
    return {
        "tables": _tables(by_slice, positive),
        "products": _tables(fold.spread.reshape(n_rules, -1), positive),
    }


def _rules(prices: Array, positive: int) -> Array:
    """Turn the positive decision's prices[rule, cell] into [rule, stratum, decision, cell]."""
    return np.stack([0 * prices, prices if positive else -prices], axis=1)[:, None]


def _tables(selected: Array, positive: int) -> Array:
    """Turn sums[rule, ..., column] of the selected into [rule, stratum, ..., decision, column]."""
    rest = selected[_EVERYBODY] - selected
    rest[np.abs(rest) < 1e-6 * np.abs(selected[_EVERYBODY])] = 0  # single precision's rounding
    return _by_decision(selected, rest, positive)[:, None]


def _by_decision(selected: Array, rest: Array, positive: int) -> Array:
    return np.stack([rest, selected] if positive else [selected, rest], axis=-2)
