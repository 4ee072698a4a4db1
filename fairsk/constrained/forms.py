"""Objectives and fairness metrics, as the solver's linear forms.

The solver's columns are recorded cells, by (label, estimator, group). Taking the noise out is
linear, so for each estimator and noise scenario there is a matrix with::

    true[y, a] = sum_m unmix[y, a, m] * recorded[m]

for each decision. A rate whose denominator ignores the decisions is then the form::

    form[a, d, m] = sum_y numerator[y, d] * unmix[y, a, m] / (group a's denominator)
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairsk.metrics.definitions import Metric, Rate
from fairsk.noise.channel import NoiseScenario
from fairsk.solver.problem import Constraint
from fairsk.typing import Array

# That of a yes-or-no decision is p (1 - p): between 0.16 and 0.25 for the rates that matter.
_DECISION_VARIANCE = 0.2
# A mass below this share of all rows is zero, but for rounding.
_EMPTY = 1e-9


@dataclass(frozen=True)
class Population:
    """The rows of one stratum, or of all, as the forms need them.

    `masses[label, estimator, group]` sums the rows' weights, and `products[column, column]` their
    products. `unmixing` has a matrix[label, group, column] for each estimator and scenario.
    """

    masses: Array
    products: Array
    unmixing: list[Array]

    def to_labels(self) -> Array:
        """Return what each column adds to each true label, as [label, column].

        It is the mean over scenarios, by the first estimator alone, whose weights are steadiest.
        """
        n_scenarios = len(self.unmixing) // self.masses.shape[1]
        return np.mean([unmix.sum(axis=1) for unmix in self.unmixing[:n_scenarios]], axis=0)


class _Axis(NamedTuple):
    """The forms[group, decision, column] of values to compare, and the groups that have one."""

    forms: Array
    groups: Array


def unmixing_matrices(scenarios: list[NoiseScenario], masses: Array) -> list[Array]:
    """Return unmix[label, group, column] for each estimator, and within it each scenario."""
    # One unit of weight in each column, laid out as tables are: [label, column, estimator, group].
    units = np.swapaxes(np.eye(masses.size).reshape(masses.size, *masses.shape), 0, 1)
    return [
        np.swapaxes(scenario.channel(masses[:, estimator]).invert(units[:, :, estimator]), 1, 2)
        for estimator in range(masses.shape[1])
        for scenario in scenarios
    ]


def objective_form(utility: Array, population: Population) -> Array:
    """Return the form[decision, column] of the mean utility[true label, decision] of a row."""
    return utility.T @ population.to_labels() / population.masses[:, 0].sum()


def groups_without(rate: Rate, compared: tuple[int, ...], population: Population) -> Array:
    """Mark the groups in which a rate has no denominator, in any scenario."""
    empty = [
        _denominators(rate, compared, unmix, population.masses) <= _EMPTY * population.masses.sum()
        for unmix in population.unmixing
    ]
    return np.any(empty, axis=(0, 1))


def fairness_constraint(
    metric: Metric,
    population: Population,
    *,
    compared: tuple[int, ...],
    groups: Array,
    reference: int | None = None,
    stratum: int | None = None,
) -> Constraint:
    """Return the constraint that keeps a metric within a limit, in every scenario.

    `groups` marks those to compare; any that lack one of the rates are left out. The limit is
    zero, for the caller to replace.
    """
    forms, axes, is_higher, is_lower = [], [], [], []
    standard_errors: list[float] = []
    for axis in _axes(metric, population, compared=compared, groups=groups):
        for higher, lower in _sides(axis.groups, reference, is_ratio=metric.kind == "ratio"):
            forms.append(axis.forms)
            axes.append(np.full(len(axis.forms), len(standard_errors)))
            is_higher.append(higher)
            is_lower.append(lower)
            standard_errors.append(_standard_error(axis.forms, population.products))
    if not forms:
        nothing = np.zeros((len(population.masses), population.masses.size))
        return _equal_values(nothing, nothing)
    return Constraint(
        forms=np.concatenate(forms),
        axis=np.concatenate(axes),
        is_higher=np.concatenate(is_higher),
        is_lower=np.concatenate(is_lower),
        standard_errors=np.array(standard_errors),
        limit=0.0,
        is_ratio=metric.kind == "ratio",
        stratum=stratum,
    )


def capacity_constraint(population: Population, *, positive: int, share: float) -> Constraint:
    """Return the constraint that this share of all rows gets the positive decision."""
    n_classes = len(population.masses)
    selected = np.tile(np.arange(n_classes) == positive, (n_classes, 1))
    wanted = np.full((n_classes, n_classes), share)
    return _equal_values(objective_form(selected, population), objective_form(wanted, population))


def _equal_values(first: Array, second: Array) -> Constraint:
    """Return the constraint that two forms[decision, column] have one value over all rows."""
    both = np.ones(2, dtype=bool)
    return Constraint(
        forms=np.array([first, second]),
        axis=np.zeros(2, dtype=int),
        is_higher=both,
        is_lower=both,
        standard_errors=np.zeros(1),
        limit=0.0,
    )


def _axes(
    metric: Metric, population: Population, *, compared: tuple[int, ...], groups: Array
) -> Iterator[_Axis]:
    """Yield the groups' forms for each scenario, and each of the metric's axes and classes."""
    n_classes, smallest = len(population.masses), _EMPTY * population.masses.sum()
    for unmix in population.unmixing:
        denominators = [
            _denominators(rate, compared, unmix, population.masses) for rate in metric.rates
        ]
        for position in range(len(compared)):
            masses = np.array([each[position] for each in denominators])  # [rate, group]
            usable = np.flatnonzero(groups & (masses > smallest).all(axis=0))
            if len(usable) < 2:
                continue
            rates = []
            for rate, mass in zip(metric.rates, masses):
                numerator = rate.forms(n_classes, compared)[0, position].astype(float)
                sums = np.tensordot(numerator, unmix[:, usable], axes=(0, 0))
                rates.append(np.swapaxes(sums, 0, 1) / mass[usable, None, None])
            for coefficients in metric.axes:
                yield _Axis(np.tensordot(coefficients, rates, axes=1), usable)


def _denominators(rate: Rate, compared: tuple[int, ...], unmix: Array, masses: Array) -> Array:
    """Return a linear rate's denominators[compared class, group]."""
    counted_labels = rate.forms(len(masses), compared)[1, :, :, 0]
    return counted_labels @ (unmix @ masses.ravel())


def _sides(groups: Array, reference: int | None, *, is_ratio: bool) -> list[tuple[Array, Array]]:
    """Return masks of the higher and the lower side, for each direction that is limited."""
    if reference is None:
        everyone = np.ones(len(groups), dtype=bool)
        return [(everyone, everyone)]
    is_reference = groups == reference
    if not is_reference.any():
        return []
    # A ratio has a floor only: a group may be selected more often than the reference.
    above = [] if is_ratio else [(~is_reference, is_reference)]
    return [(is_reference, ~is_reference), *above]


def _standard_error(forms: Array, products: Array) -> float:
    """Return the sampling error of the difference between the two least certain values."""
    swings = np.diff(forms, axis=1)  # what changing a row's decision does to each value
    variances = _DECISION_VARIANCE * ((swings @ products) * swings).sum(axis=-1).max(axis=1)
    return float(np.sqrt(np.sort(variances)[-2:].sum()))
