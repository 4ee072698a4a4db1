"""From the weighted rows to a frontier: pose the problem, search for rules, and record them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from fairsk.constrained.fair_score import calibrating_level
from fairsk.constrained.forms import (
    Population,
    capacity_constraint,
    fairness_constraint,
    objective_form,
    unmixing_matrices,
)
from fairsk.constrained.groups_compared import Compared
from fairsk.constrained.limits import Limits, search_targets
from fairsk.constrained.operating_point import Goal, Outlook, OwnDecisions, settle
from fairsk.constrained.record import Record, record_rules
from fairsk.constrained.tradeoff import Comparing, Frontier
from fairsk.constrained.weighted_rows import WeightedRows
from fairsk.metrics.definitions import METRICS
from fairsk.solver.problem import Constraint, Problem
from fairsk.solver.rules import Rows, decide
from fairsk.solver.search import Candidates, search_rules
from fairsk.typing import Array

_SAMPLED_ROWS = 8192  # gives a share of rows to about half a point
_LEVEL_ROWS = 2048  # gives a mean score to about 3% of a base rate of a tenth
# A capacity is met within a tenth of a point, or as nearly as tied scores allow. Where no mixing
# makes that hard, it may be missed by half a point more.
_CAPACITY_TOLERANCE, _CAPACITY_SLACK = 0.001, 0.005


class Parts(NamedTuple):
    """Each training row's stratum and hash, and masks of the rows that choose and that measure.

    `draws` is None if rules may not be mixed.
    """

    strata: Array
    n_strata: int
    draws: Array | None
    choosing: Array
    measuring: Array


def trace_frontier(
    rows: WeightedRows,
    parts: Parts,
    *,
    limits: Limits,
    goal: Goal,
    own: OwnDecisions,
    comparing: Comparing,
    compared: Compared,
) -> Frontier:
    """Find and record the rules for every budget."""
    strata, choosing = parts.strata[rows.source], np.flatnonzero(parts.choosing[rows.source])
    solver_rows = Rows(
        rows.probabilities,
        rows.shrunk.reshape(len(strata), -1),
        strata=strata,
        n_strata=parts.n_strata,
        subset=choosing,
    )
    everyone, by_stratum = _populations(rows, solver_rows.totals(), strata=strata, subset=choosing)

    to_labels = everyone.to_labels()
    label_map = to_labels @ rows.cell_weights.T
    outlook = Outlook(
        probabilities=(label_map @ rows.probabilities)[:, choosing],
        label_weights=(to_labels @ rows.unbiased.reshape(len(strata), -1).T)[:, choosing],
    )
    positive = comparing.positive or 0
    point = settle(goal, outlook, own, positive=positive)

    constraints = [
        fairness_constraint(
            METRICS[name],
            population,
            compared=compared.classes,
            groups=compared.by_metric[name][stratum],
            reference=compared.reference,
            stratum=stratum,
        )
        for name in limits
        for stratum, population in enumerate(by_stratum)
    ]
    if point.selection_rate is not None:
        capacity = capacity_constraint(everyone, positive=positive, share=point.selection_rate)
        constraints.append(
            _within_reach(
                capacity, outlook, point.threshold, positive, goal_share=point.selection_rate
            )
        )
    n_fairness = len(limits) * parts.n_strata
    limit_sets = [
        [
            *np.repeat(list(target.values()), parts.n_strata),
            *(c.limit for c in constraints[n_fairness:]),
        ]
        for target in search_targets(limits)
    ]
    (found,) = search_rules(
        [(solver_rows, Problem(objective_form(point.utility, everyone), constraints))],
        limit_sets=limit_sets,
        # The objective is a mean over the rows, so this makes the plain rule's prices utilities.
        cell_weights=rows.cell_weights * everyone.masses[:, 0].sum(),
        allow_mixing=parts.draws is not None,
    )

    sample = choosing[_sample_rows(outlook.label_weights.sum(axis=0).clip(0))]
    frontier = Frontier(
        candidates=[found],
        records=[_record(found, rows, parts, limits=limits, present=compared.present)],
        metrics=tuple(limits),
        comparing=comparing,
        point=point,
        allow_mixing=parts.draws is not None,
        patterns=_patterns(found.rules, rows.probabilities[:, sample], strata[sample]),
        pattern_strata=strata[sample],
        label_map=label_map,
        levels=np.zeros(len(found.rules)),
    )
    if point.selection_rate is None or point.threshold is None:
        return frontier
    sample = sample[:_LEVEL_ROWS]
    return replace(
        frontier, levels=_levels(frontier, rows.probabilities[:, sample], strata[sample])
    )


def _populations(
    rows: WeightedRows, totals: Array, *, strata: Array, subset: Array
) -> tuple[Population, list[Population]]:
    """Return the population of all the rows in `subset`, and that of each stratum."""
    masses = totals.reshape(len(totals), rows.unbiased.shape[1], len(rows.estimators), -1)
    unmixing = unmixing_matrices(rows.scenarios, masses.sum(axis=0))
    weights = _inflated(rows, rows.unbiased).reshape(len(strata), -1)
    by_stratum = []
    for stratum, own in enumerate(masses):
        members = weights[subset[strata[subset] == stratum]]
        by_stratum.append(Population(own, (members.T @ members).astype(float), unmixing))
    products = np.sum([each.products for each in by_stratum], axis=0)
    return Population(masses.sum(axis=0), products, unmixing), by_stratum


def _within_reach(
    capacity: Constraint,
    outlook: Outlook,
    threshold: float | None,
    positive: int,
    *,
    goal_share: float,
) -> Constraint:
    """Give a capacity a tolerance that the plain rule meets, if that was cut to fill it."""
    missed = 0.0
    if threshold is not None:
        selected = outlook.probabilities[positive] > threshold
        missed = abs(np.average(selected, weights=outlook.label_weights.sum(axis=0)) - goal_share)
    limit = float(missed + _CAPACITY_TOLERANCE)
    return replace(capacity, limit=limit, standard_errors=np.array([_CAPACITY_SLACK]))


def _record(
    found: Candidates, rows: WeightedRows, parts: Parts, *, limits: Limits, present: Array
) -> Record:
    """Record the rules with unbiased weights, for the groups[stratum, group] that were seen."""
    strata = parts.strata[rows.source]
    weights = rows.unbiased * np.tile(present, len(rows.estimators))[strata, None]
    error_weights = _inflated(rows, weights)
    if not rows.is_counted and not any(METRICS[name].by_label for name in limits):
        # Doubt about a row's label cancels in its selection rate, so count it under one label.
        likeliest = np.abs(weights).sum(axis=2).argmax(axis=1)
        is_likeliest = likeliest[:, None] == np.arange(weights.shape[1])
        error_weights = is_likeliest[:, :, None] * error_weights.sum(axis=1, keepdims=True)
    return record_rules(
        found.rules,
        cell_probabilities=rows.probabilities,
        weights=weights,
        error_weights=error_weights,
        strata=strata,
        subset=np.flatnonzero(parts.measuring[rows.source]),
        draws=None if parts.draws is None else parts.draws[rows.source],
        with_covariances=not rows.is_counted,
    )


def _inflated(rows: WeightedRows, weights: Array) -> Array:
    return weights if rows.inflation is None else weights * np.sqrt(rows.inflation)[:, None, None]


def _patterns(rules: Array, cell_probabilities: Array, strata: Array) -> Array:
    """Pack whether each rule gives each row each decision but the first."""
    decisions = np.empty((len(rules), len(strata)), dtype=np.uint8)
    narrow = cell_probabilities.astype(np.float32)
    for stratum in np.unique(strata):
        prices = rules[:, stratum].astype(np.float32)
        decisions[:, strata == stratum] = decide(prices, narrow[:, strata == stratum])
    return np.packbits(decisions[:, None] == np.arange(1, rules.shape[2])[:, None], axis=-1)


def _levels(frontier: Frontier, cell_probabilities: Array, strata: Array) -> Array:
    """Return for each rule the level that gives its score the plain rule's mean."""
    found, levels, mean = frontier.candidates[0], frontier.levels.copy(), 0.0
    for rule in range(found.plain, len(found.rules)):
        score = frontier.score(found.alone(rule))
        assert score is not None
        logits = score.logits(cell_probabilities, strata)
        if rule == found.plain:
            mean = float(expit(logits).mean())
        else:
            levels[rule] = calibrating_level(logits, mean)
    return levels


def _sample_rows(weights: Array) -> Array:
    """Return rows in proportion to their weights, shuffled so that a position points to no row."""
    cumulative = weights.cumsum()
    steps = (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS * cumulative[-1]
    return np.random.default_rng(0).permutation(np.searchsorted(cumulative, steps))
