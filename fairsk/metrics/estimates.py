"""From the count table to corrected rates and metrics."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import UndefinedMetricWarning

from fairsk.exceptions import NoiseModelWarning
from fairsk.inputs.columns import plain, show
from fairsk.inputs.labels import classes_to_compare
from fairsk.metrics.definitions import Metric, Rate, divide
from fairsk.metrics.tally import Tally
from fairsk.noise.channel import Channel, NoiseScenario
from fairsk.noise.spec import NoiseSpec
from fairsk.typing import Array


class Reading(NamedTuple):
    """One way to read the data: a table, and the noise to take out of it."""

    table: Array
    plan: NoiseScenario
    covariance: Array | None = None


class Estimates:
    """Point estimates from a tally. Where there are several readings, the least fair counts."""

    def __init__(
        self, tally: Tally, spec: NoiseSpec, plans: list[NoiseScenario] | None = None
    ) -> None:
        self.tally, self.spec = tally, spec
        plans = plans or spec.scenarios(tally.classes, tally.groups)
        self.can_be_negative = bool(plans[0].parts or tally.estimates)
        tables = tally.estimates or {"": tally.counts}
        self.readings = [
            Reading(table, plan, tally.covariances.get(method))
            for method, table in tables.items()
            for plan in plans
        ]
        # A group that only the noise model names shapes the matrix, but is not compared.
        self.present = self.readings[0].table.sum(axis=(0, 1)).nonzero()[0]
        self._corrected: dict[bool, list[Array]] = {}

    def corrected(self, by_label: bool) -> list[Array]:
        """Return each reading's true table, unclipped."""
        if by_label not in self._corrected:
            tables = []
            for table, plan, _ in self.readings:
                true = plan.correct(table, by_label=by_label)
                if self.can_be_negative:
                    true = np.where(np.abs(true) < 1e-13 * table.sum(), 0, true)  # rounding
                tables.append(true)
            self._corrected[by_label] = tables
        return self._corrected[by_label]

    def compared(self, metric: Metric) -> tuple[int, ...]:
        """Return the classes that the metric sets against the rest."""
        needed_by = f"The {metric.title.lower()}" if metric.needs_positive else None
        return classes_to_compare(self.tally.classes, self.tally.positive, needed_by=needed_by)

    def select(self, between: Any = None) -> Array:
        """Return the positions of the groups to compare: those named, or all that have rows."""
        if between is None:
            return self.present
        names = {self.tally.groups[position]: position for position in self.present}
        wanted = [plain(name) for name in between]
        if len(set(wanted)) < max(len(wanted), 2) or not set(wanted) <= names.keys():
            raise ValueError(f"between must list two or more of {show(names)}, not {between!r}.")
        return np.array([names[name] for name in wanted])

    def value(self, metric: Metric, between: Any = None, *, warn: bool = False) -> float:
        """Return the metric. With `warn`, say why it is NaN or rests on clipped cells."""
        compared, groups = self.compared(metric), self.select(between)
        if len(groups) < (1 if metric.kind == "minimum" else 2):
            if warn:
                _undefined(metric, f"the only groups with rows are {self._names(groups)}")
            return np.nan
        values = []
        for table in self.corrected(metric.by_label):
            if len(groups) < table.shape[-1]:
                table = table[..., groups]
            rates = [shown_rate(rate, table, compared) for rate in metric.rates]
            values.append(metric.value(rates))
            if warn and (math.isnan(values[-1]) or (self.can_be_negative and table.min() < 0)):
                self._explain(metric, rates, table, groups, values[-1])
        return values[0] if len(values) == 1 else metric.least_fair(values)

    def accuracy(self) -> float:
        """Return the accuracy over all rows, known group or not, corrected for label noise."""
        values = []
        for table, plan, _ in self.readings:
            unknown = self.tally.unknown
            if plan.label is not None:
                channel = plan.channel(table.sum(axis=1))
                table = channel.invert(table)
                average = Channel(label=channel.average_label_rates(table.sum(axis=1))[None])
                unknown = average.invert(unknown[..., None])[..., 0]
            total = table.sum(axis=-1) + unknown
            values.append(np.trace(total) / total.sum())
        return float(np.clip(min(values), 0, 1))

    def _names(self, groups: Array) -> str:
        return show(self.tally.groups[position] for position in groups)

    def _explain(
        self, metric: Metric, rates: list[Array], table: Array, groups: Array, value: float
    ) -> None:
        if not np.isnan(value):
            warnings.warn(
                "Correcting for the noise gave negative counts in the groups "
                f"{self._names(groups[(table < 0).any(axis=(0, 1))])}, which were set to zero. "
                "The sample may be small, the noise rates wrong, or the predictions may depend "
                "on the noisy column.",
                NoiseModelWarning,
                stacklevel=5,
            )
            return
        for rate, values in zip(metric.rates, rates):
            if (empty := np.isnan(values).any(axis=0)).any():
                after = " once the noise is taken out" if self.readings[0].plan.parts else ""
                names = self._names(groups[empty])
                return _undefined(metric, f"{names} have no rows for a {rate.title}{after}")
        _undefined(metric, "nobody was selected")


def shown_rate(rate: Rate, table: Array, compared: tuple[int, ...]) -> Array:
    """Return a rate[class, group] with negative cells set to zero; NaN for an empty group."""
    hits, total = rate.parts(table, compared, table.shape[-2])
    if table.item(table.argmin()) < 0:
        hits, clipped = rate.parts(np.maximum(table, 0), compared, table.shape[-2])
        total = np.where(total > 0, clipped, 0)
    return divide(hits, total)


def _undefined(metric: Metric, reason: str) -> None:
    warnings.warn(
        f"The {metric.title.lower()} is undefined, and set to NaN: {reason}.",
        UndefinedMetricWarning,
        stacklevel=5,
    )
