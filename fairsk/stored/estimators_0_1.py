"""Opening the estimators of release 0.1.

The pickles of its `NoiseAwareFairClassifier` name six private classes, in modules that are
gone. This module stands in for those, with classes that merely hold the fields.

Release 0.1 had two labels and one stratum, and kept sums for the positive decision alone.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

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
_SHARPNESS = 25  # of its scores, which were its decisions, smoothed near the boundary
_FLOOR = 1e-4  # under its label model's probabilities
_NEW_PARAMETERS = {
    "objective": "auto",
    "threshold": None,
    "selection_rate": None,
    "reference_group": None,
    "strata_column": None,
    "use_groups": False,
    "confidence_level": None,
}
_OLD_ATTRIBUTES = (
    "_calibration",
    "_frontier",
    "_mixture",
    "_constraint",
    "_noise",
    "_seed",
    "_curve",
)


def upgrade_fair_classifier(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `NoiseAwareFairClassifier` in format 2."""
    upgraded = {name: value for name, value in state.items() if name not in _OLD_ATTRIBUTES}
    upgraded |= _NEW_PARAMETERS
    if "classes_" not in state:
        return upgraded
    upgraded |= {"threshold_": 0.5, "_model": None}
    if "gap_" not in state:  # fitted without a constraint
        return upgraded
    frontier: Frontier = state["_frontier"]
    mixture: Mixture = state["_mixture"]
    name = state["_constraint"]
    trained = {
        "models": {
            "by_fold": state["estimators_"],
            "classes": state["classes_"],
            "learned": [np.ones(len(frontier.groups), dtype=bool)] * 2,
            "shares_steps": False,
        },
        "calibration": _calibration(state["_calibration"]),
        "reader": None,
        "strata": {"position": None, "values": (None,)},
        "frontier": _frontier(frontier, metric=name, noise=state["_noise"]),
        "confidence_level": None,
        "n_rows": 0,  # not kept, and only a certificate needs it
        "seed": mixture.seed,
    }
    model = {
        "trained": trained,
        "limits": {name: state["min_ratio" if name == "disparate_impact_ratio" else "max_gap"]},
        "mixture": {
            "rules": _rules(mixture.rules, frontier.positive),
            "shares": mixture.shares[None],
            "seed": mixture.seed,
            "reads_dates": False,
        },
        "score": None,
    }
    columns = "budget", "gap", "accuracy", "selection_rate", "mixed_share"
    curve = dict(zip(columns, state["_curve"].T))
    return upgraded | {
        "_model": model,
        "_curve": {**curve, "objective": curve["accuracy"]},
        "objective_": "accuracy",
        "selection_rate_": None,
    }


def upgrade_student(state: dict[str, Any]) -> dict[str, Any]:
    """Return the state of a `FairDistillClassifier`, which always took the likeliest class."""
    if "classes_" not in state:
        return state
    point = {"positive": 1, "threshold": None, "selection_rate": None, "utility": None}
    return state | {"_point": point} | ({"threshold_": 0.5} if len(state["classes_"]) == 2 else {})


def scores(*, margins: Array, plain: Array, shares: Array, selected: Array) -> Array:
    """Return that release's ``predict_proba``, from the rules' margins[rule, row]."""
    # A margin is the plain one plus a price, so this scale keeps it within [-1, 1].
    sizes = np.abs(margins) / (np.maximum(1, np.abs(plain)) + np.abs(margins - plain))
    agreeing = shares[:, None] * ((margins > 0) == selected)
    size = (agreeing * sizes).sum(axis=0) / agreeing.sum(axis=0)
    logits = _SHARPNESS * np.where(selected, 1, -1) * size.clip(1e-9)
    return expit(np.column_stack([-logits, logits]))


def _frontier(old: Frontier, *, metric: str, noise: tuple[Any, Any]) -> dict[str, Any]:
    return {
        "candidates": [_candidates(pool, old.positive) for pool in old.pools],
        "records": [_record(fold, old.positive) for fold in old.held_out],
        "metrics": (metric,),
        "comparing": {
            "classes": old.classes,
            "positive": old.positive,
            "groups": old.groups,
            "estimators": tuple(view or "recorded" for view in old.views),
            "noise": noise,
            "is_counted": not old.soft,
            "between": None,
            "reference": None,
        },
        "point": {
            "objective": "accuracy",
            "utility": np.eye(2),
            "costs": None,
            "threshold": 0.5,
            "selection_rate": None,
        },
        "allow_mixing": old.allow_mixing,
        "patterns": old.patterns[:, None],
        "pattern_strata": np.zeros(8 * old.patterns.shape[1], dtype=np.uint8),
        "label_map": None,
        "levels": np.zeros(len(old.patterns)),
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
        "label_floor": _FLOOR,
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
