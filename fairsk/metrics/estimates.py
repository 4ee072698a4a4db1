"""From a tally to corrected rates and metrics."""

import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Self

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fairsk.exceptions import NoiseModelWarning
from fairsk.inputs.columns import plain, show
from fairsk.inputs.labels import classes_to_compare
from fairsk.membership.base import Membership
from fairsk.membership.tables import Outcomes, Table, Tally
from fairsk.metrics.comparisons import Comparison
from fairsk.metrics.definitions import RATES, Metric, Rate, divide
from fairsk.noise.channel import Channel, NoiseScenario
from fairsk.typing import Array, Name

# Inverting flips leaves errors of this share of the total in cells that are truly empty.
_ROUNDING = 1e-13


class Estimates:
    """Point estimates from a tally. Where it has several true tables, the least fair counts.

    Methods that take `between` compare only the groups it names. With a `reference`, each
    group is compared with that one; without, the worst pair counts.
    """

    def __init__(
        self, tally: Tally, membership: Membership, scenarios: list[NoiseScenario] | None = None
    ) -> None:
        self.tally, self.membership = tally, membership
        self.true_tables = membership.true_tables(tally, scenarios)
        first = self.true_tables[0]
        self.is_corrected = first.estimator != "recorded" or not first.scenario.is_clean
        # A group that only the noise model names shapes the matrix, but is not compared.
        self.present = np.add.reduce(first.table.sums, axis=(0, 1, 2)).nonzero()[0]
        self._corrected: dict[bool, list[Array]] = {}

    @classmethod
    def from_sums(
        cls,
        tables: Mapping[str, Table],
        membership: Membership,
        *,
        classes: tuple[Name, ...],
        positive: int | None,
        groups: tuple[Name, ...],
        outcomes: Outcomes | None = None,
    ) -> Self:
        """Return the estimates of sums that were made elsewhere, such as in cross-fitting.

        `tables` has each estimator's sums[stratum, label, decision, group], from which the
        membership's flips are yet to be taken out. `Intervals` of the result need each table's
        `squares` or `covariances`, unless the sums are numbers of rows.

        Examples
        --------
        >>> from fairsk.membership.reading import read_membership
        >>> from fairsk.metrics.definitions import METRICS
        >>> sums = np.array([[[[30.0, 35], [20, 15]], [[10, 25], [40, 25]]]])
        >>> estimates = Estimates.from_sums({"recorded": Table(sums)}, read_membership(0.1),
        ...                                 classes=(0, 1), positive=1, groups=("a", "b"))
        >>> round(estimates.value(METRICS["demographic_parity"], reference="a"), 3)
        0.25
        """
        sums = next(iter(tables.values())).sums
        tally = Tally(
            classes=classes,
            positive=positive,
            groups=groups,
            tables=dict(tables),
            recorded=sums,
            unknown=np.zeros(sums.shape[:-1]),
            outcomes=outcomes,
        )
        return cls(tally, membership)

    def corrected(self, by_label: bool) -> list[Array]:
        """Return the estimate of each true table, unclipped."""
        if by_label not in self._corrected:
            tables = []
            for true_table in self.true_tables:
                true = true_table.estimate(by_label=by_label)
                if self.is_corrected:
                    rounding = _ROUNDING * true_table.table.sums.sum()
                    true = np.where(np.abs(true) < rounding, 0, true)
                tables.append(true)
            self._corrected[by_label] = tables
        return self._corrected[by_label]

    def compared(self, metric: Metric) -> tuple[int, ...]:
        """Return the classes that the metric sets against the rest."""
        needed_by = f"The {metric.title.lower()}" if metric.needs_positive else None
        return classes_to_compare(self.tally.classes, self.tally.positive, needed_by=needed_by)

    def comparison(
        self, between: Iterable[Name] | None = None, reference: Name | None = None
    ) -> Comparison:
        """Return the comparison of the groups named, or of all that have rows."""
        groups = self.present if between is None else self._positions(between)
        if reference is None:
            return Comparison(groups)
        names = [self.tally.groups[position] for position in groups]
        if plain(reference) not in names:
            raise ValueError(f"reference_group={reference!r} is not one of {show(names)}.")
        return Comparison(groups, names.index(plain(reference)))

    def rate(self, rate: Rate, table: Array, compared: tuple[int, ...]) -> Array:
        """Return a true table's rate[stratum, class, group], with negative cells set to zero.

        It is NaN for a group that has no rows to count.
        """
        n_classes, outcomes = len(self.tally.classes), self.tally.outcomes
        hits, total = rate.parts(table, compared, n_classes, outcomes)
        if self.is_corrected and table.min() < 0:
            hits, clipped = rate.parts(np.maximum(table, 0), compared, n_classes, outcomes)
            total = np.where(total > 0, clipped, 0)
        return divide(hits, total)

    def value(
        self,
        metric: Metric,
        between: Iterable[Name] | None = None,
        *,
        reference: Name | None = None,
        warn: bool = False,
    ) -> float:
        """Return the metric. With `warn`, say why it is NaN or rests on clipped cells."""
        compared, comparison = self.compared(metric), self.comparison(between, reference)
        groups = comparison.groups
        if not comparison.is_possible(metric):
            if warn:
                _warn_undefined(metric, f"the only groups with rows are {self.names(groups)}")
            return np.nan
        values = []
        for table in self.corrected(metric.by_label):
            if between is not None or len(groups) < table.shape[-1]:
                table = table[..., groups]
            rates = [self.rate(rate, table, compared) for rate in metric.rates]
            values.append(comparison.value(metric, rates))
            if warn and math.isnan(values[-1]):
                _warn_undefined(metric, self._why_undefined(metric, rates, groups))
            elif warn and self.is_corrected and table.min() < 0:
                _warn_clipped(self.names(groups[(table < 0).any(axis=(0, 1, 2))]))
        return values[0] if len(values) == 1 else metric.least_fair(values)

    def accuracy(self) -> float:
        """Return the accuracy over all rows, known group or not, corrected for label noise."""
        values = []
        for _, table, scenario in self.true_tables:
            known, unknown = table.sums.sum(axis=0), self.tally.unknown.sum(axis=0)[..., None]
            if scenario.label is not None:
                channel = scenario.channel(known.sum(axis=1))
                known = channel.invert(known)
                average = channel.average_label_rates(known.sum(axis=1))
                unknown = Channel(label=average[None]).invert(unknown)
            everyone = known.sum(axis=-1, keepdims=True) + unknown
            n_classes, outcomes = len(self.tally.classes), self.tally.outcomes
            right, total = RATES["accuracy"].parts(everyone, (0,), n_classes, outcomes)
            values.append(right.item() / total.item())
        return float(np.clip(min(values), 0, 1))

    def names(self, groups: Iterable[int]) -> str:
        """List the groups at these positions, for a message."""
        return show(self.tally.groups[position] for position in groups)

    def _positions(self, between: Iterable[Name]) -> Array:
        positions = {self.tally.groups[position]: position for position in self.present}
        wanted = [plain(name) for name in between]
        if len(set(wanted)) < max(len(wanted), 2) or not set(wanted) <= positions.keys():
            raise ValueError(
                f"between must list two or more of {show(positions)}, not {between!r}."
            )
        return np.array([positions[name] for name in wanted])

    def _why_undefined(self, metric: Metric, rates: list[Array], groups: Array) -> str:
        for rate, values in zip(metric.rates, rates):
            empty = np.isnan(values).all(axis=0).any(axis=0)
            if empty.any():
                is_clean = self.true_tables[0].scenario.is_clean
                after = "" if is_clean else " once the noise is taken out"
                return f"{self.names(groups[empty])} have no rows for a {rate.title}{after}"
        return "nobody was selected"


def _warn_undefined(metric: Metric, reason: str) -> None:
    message = f"The {metric.title.lower()} is undefined, and set to NaN: {reason}."
    warnings.warn(message, UndefinedMetricWarning, stacklevel=5)  # the caller of a metric function


def _warn_clipped(groups: str) -> None:
    message = (
        f"Correcting for the noise gave negative counts in the groups {groups}, which were set "
        "to zero. The sample may be small, the noise rates wrong, or the predictions may depend "
        "on the noisy column."
    )
    warnings.warn(message, NoiseModelWarning, stacklevel=5)
