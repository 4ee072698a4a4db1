"""From the training rows to a frontier."""

import numpy as np
from scipy.linalg import block_diag

from fairsk.constrained.forms import (
    Population,
    fairness_constraint,
    groups_without,
    objective_form,
    unmixing_matrices,
)
from fairsk.constrained.record import record_rules
from fairsk.constrained.row_weights import RowWeights
from fairsk.constrained.tradeoff import Frontier
from fairsk.inputs.columns import show
from fairsk.membership.rows import RowMembership
from fairsk.metrics.definitions import Metric
from fairsk.solver.problem import Problem
from fairsk.solver.rules import Rows, decide
from fairsk.solver.search import search_rules
from fairsk.typing import Array

# The budgets that the search aims at. Mixtures of their rules serve all those between.
GAP_BUDGETS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
RATIO_BUDGETS = (1.0, 0.95, 0.9, 0.8, 0.65, 0.5)
_SAMPLED_ROWS = 8192  # gives a share of rows to about half a point


def trace_frontier(
    metric: Metric,
    membership: RowMembership,
    *,
    positive: int,
    cell_probabilities: Array,
    row_weights: RowWeights,
    folds: list[Array],
    draws: Array | None,
) -> Frontier:
    """Find the rules. `draws` holds the rows' hashes, if rules may be mixed."""
    n_rows, n_classes = len(membership.labels), len(membership.classes)
    shape = n_classes, len(membership.estimators), len(membership.groups.values)
    strata = np.zeros(n_rows, dtype=np.uint8)
    present = membership.masses(membership.members).sum(axis=0) > 0
    unbiased, shrunk = (_by_label(membership, weights) for weights in row_weights)
    products = block_diag(*(own.T @ own for own in np.swapaxes(unbiased, 0, 1)))
    _check_rates_exist(metric, membership, compared=(positive,), groups=present)

    samples = []
    everyone = np.arange(n_rows)
    for subset in (everyone, *(np.delete(everyone, fold) for fold in folds)):
        columns = shrunk.reshape(n_rows, -1)
        rows = Rows(cell_probabilities, columns, strata=strata, n_strata=1, subset=subset)
        masses = rows.totals().reshape(shape)
        population = Population(
            masses=masses,
            products=products * len(subset) / n_rows,
            unmixing=unmixing_matrices(membership.scenarios, masses),
        )
        constraint = fairness_constraint(metric, population, compared=(positive,), groups=present)
        samples.append((rows, Problem(objective_form(np.eye(n_classes), population), [constraint])))
    mean_weights = np.hstack([mean for _, mean in membership.estimators.values()])
    candidates = search_rules(
        samples,
        limit_sets=[[budget] for budget in (GAP_BUDGETS if metric.is_gap else RATIO_BUDGETS)],
        cell_weights=block_diag(*[mean_weights] * n_classes) * n_rows,
        allow_mixing=draws is not None,
    )

    soft = membership.from_probabilities or not membership.known.all()
    measured = unbiased if soft else _by_label(membership, membership.members)
    measured = measured * np.tile(present, len(membership.estimators))
    records = [
        record_rules(
            without_fold.rules,
            cell_probabilities=cell_probabilities,
            weights=measured,
            strata=strata,
            subset=fold,
            draws=draws,
            with_covariances=soft,
        )
        for fold, without_fold in zip(folds, candidates[1:])
    ]
    sample = cell_probabilities[:, _sample_rows(membership.weights)]
    return Frontier(
        candidates=candidates,
        records=records,
        patterns=np.packbits(decide(candidates[0].rules[:, 0], sample), axis=1),
        classes=membership.classes,
        positive=positive,
        groups=membership.groups.values,
        estimators=tuple(membership.estimators),
        soft=soft,
        allow_mixing=draws is not None,
    )


def _by_label(membership: RowMembership, weights: Array) -> Array:
    """Turn weights[row, group] into [row, label, group], times the sample weights."""
    n_rows = len(weights)
    result = np.zeros((n_rows, len(membership.classes), weights.shape[1]), dtype=np.float32)
    result[np.arange(n_rows), membership.labels] = weights * membership.weights[:, None]
    return result


def _check_rates_exist(
    metric: Metric, membership: RowMembership, *, compared: tuple[int, ...], groups: Array
) -> None:
    """Refuse a rate that the records do not show to exist; the group model would make one up."""
    records = [membership.masses(rows) for rows, _ in membership.estimators.values()]
    masses = np.stack(records, axis=1)
    recorded = Population(masses, np.empty(0), unmixing_matrices(membership.scenarios, masses))
    for rate in metric.rates:
        if len(empty := np.flatnonzero(groups & groups_without(rate, compared, recorded))):
            raise ValueError(
                f"The groups {show(membership.groups.values[group] for group in empty)} have no "
                f"rows for a {rate.title} once any noise is taken out, so it cannot be "
                "constrained. Merge small groups, or check the noise rates."
            )


def _sample_rows(weights: Array) -> Array:
    """Return rows in proportion to their weights, shuffled so that a position points to no row."""
    cumulative = weights.cumsum()
    steps = (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS * cumulative[-1]
    return np.random.default_rng(0).permutation(np.searchsorted(cumulative, steps))
