"""Rates set against each other.

With v[k] a group's value on one of a metric's axes, in one stratum, and r the reference group:

                  worst pair             against a reference
    difference    max v - min v          max |v[k] - v[r]|
    ratio         min v / max v          min v[k] / v[r]
    minimum       min v                  min v

The least fair axis and stratum count. A group is left out of a stratum in which it has no
value, but one that has no value in any stratum makes the metric undefined.
"""

from typing import NamedTuple

import numpy as np

from fairsk.metrics.definitions import Metric, divide
from fairsk.typing import Array


class Comparison(NamedTuple):
    """The positions in a table of the `groups` compared, and that of the `reference` in those."""

    groups: Array
    reference: int | None = None

    def is_possible(self, metric: Metric) -> bool:
        """Whether there are enough groups."""
        return len(self.groups) >= (1 if metric.kind == "minimum" else 2)

    def pairs(self) -> tuple[Array, Array]:
        """Return the first and the second of each pair that is compared; a reference is first."""
        if self.reference is None:
            first, second = np.triu_indices(len(self.groups), 1)
            return first, second
        others = np.delete(np.arange(len(self.groups)), self.reference)
        return np.full(len(others), self.reference), others

    def value(self, metric: Metric, rates: list[Array]) -> float:
        """Return the metric, given each of its rates[stratum, class, group compared]."""
        values = metric.along_axes(rates)
        if len(values) == 1:
            return metric.least_fair(self._spread(metric, values, np.minimum, np.maximum))
        defined = ~np.isnan(values)
        if not defined.any(axis=0).all():
            return np.nan
        spreads = self._spread(metric, values, np.fmin, np.fmax)
        counted = ~np.isnan(spreads) & ((defined.sum(axis=-1) > 1) | (metric.kind == "minimum"))
        return metric.least_fair(spreads[counted]) if counted.any() else np.nan

    def _spread(self, metric: Metric, values: Array, least: np.ufunc, most: np.ufunc) -> Array:
        """Return the metric[stratum, axis]."""
        low = least.reduce(values, axis=-1)
        if metric.kind == "minimum":
            return low
        high = most.reduce(values, axis=-1)
        if self.reference is None:
            return high - low if metric.is_gap else divide(low, high)
        base = values[..., self.reference]
        return np.maximum(high - base, base - low) if metric.is_gap else divide(low, base)


def worst_pair(metric: Metric, rates: list[Array]) -> float:
    """Return the metric over all groups of one stratum, given its rates[class, group]."""
    everyone = Comparison(np.arange(rates[0].shape[-1]))
    return everyone.value(metric, [rate[None] for rate in rates])
