"""What the data still imply when the noise may depend on the prediction.

Only the noise's rates are trusted, not which rows it struck, and rows of unknown group
may belong to any group. Sampling error is left out.
"""

import functools
from typing import Any

import numpy as np

from fairsk.metrics.definitions import Metric, Rate, divide
from fairsk.metrics.estimates import Estimates
from fairsk.metrics.programs import RangeProgram, smallest_gap
from fairsk.noise.spec import MAX_RANGE_CELLS
from fairsk.typing import Array


class Bounds:
    """Identification bounds of a tally's rates and metrics."""

    def __init__(self, estimates: Estimates) -> None:
        self.estimates, self.tally, self.spec = estimates, estimates.tally, estimates.spec
        self.rate = functools.cache(self._rate)
        self._by_rates = self.spec.proxy is None and not self.spec.is_range
        self._noisy = self.spec.has_group_noise or self.spec.has_label_noise

    def metric(self, metric: Metric, between: Any = None) -> tuple[float, float]:
        """Return the lowest and highest value that the metric can have."""
        compared, groups = self.estimates.compared(metric), self.estimates.select(between)
        if len(groups) < (1 if metric.kind == "minimum" else 2):
            return np.nan, np.nan
        ranges = np.array([self.rate(rate, compared) for rate in metric.rates])[..., groups]
        if np.isnan(ranges).any():
            return np.nan, np.nan
        if metric.kind == "minimum":
            return float(ranges[0, 0].min()), float(ranges[0, 1].min())
        terms = np.array(metric.axes)[:, :, None, None, None] * ranges
        low, high = (
            end(terms, axis=2).sum(axis=1).reshape(-1, len(groups)) for end in (np.min, np.max)
        )
        linear = self._by_rates and self._noisy and not self.tally.unknown.any()
        linear = linear and metric.is_gap and metric.is_linear
        coupled = linear and len(metric.rates) > 1 and self.spec.has_label_noise
        if coupled:
            low, high = (self._fill(metric, compared, groups, sign) for sign in (-1, 1))
        others = ~np.eye(len(groups), dtype=bool)
        if metric.kind == "ratio":
            smallest = np.fmin.reduce(divide(low[:, :, None], high[:, None, :])[:, others], None)
            largest = np.fmin.reduce(divide(high.min(axis=1), low.max(axis=1)), initial=1.0)
            return float(smallest), np.nan if np.isnan(smallest) else float(largest)
        smallest = max(0.0, (low.max(axis=1) - high.min(axis=1)).max())
        if (coupled or (linear and len(groups) > 2)) and self._counts.shape[0] <= MAX_RANGE_CELLS:
            for chosen in compared:
                weights = self._axis_weights(metric, chosen, groups)
                program = smallest_gap(self._flows[:, :, groups], self._counts, chosen, weights)
                smallest = max(smallest, program)
        largest = (high[:, :, None] - low[:, None, :])[:, others].max()
        return float(min(smallest, largest)), float(largest)

    def _rate(self, rate: Rate, compared: tuple[int, ...]) -> Array:
        """Return a rate's [low or high, class, group]."""
        ends = []
        for hit, among in zip(*rate.forms(len(self.tally.classes), compared)):
            miss = among & ~hit
            # To push a rate up, its group is handed every unknown row that would be a hit.
            extra_hits, extra_misses = (
                self.tally.unknown[self._reach(m)].sum() for m in (hit, miss)
            )
            if self.spec.is_range and self.spec.proxy is None:
                low = 1 - self._program.highest(miss, among, extra_misses)
                ends.append([low, self._program.highest(hit, among, extra_hits)])
                continue
            hits, misses, total = (self._extremes(mask) for mask in (hit, miss, among))
            fewest = np.maximum(misses[0], total[0] - hits[1])
            most = np.minimum(misses[1], total[1] - hits[0]) + extra_misses
            low, high = divide(hits[0], hits[0] + most), hits[1] + extra_hits
            high = divide(high, high + fewest)
            ends.append([np.where(np.isnan(low), high, low), np.where(np.isnan(high), low, high)])
        return np.swapaxes(ends, 0, 1).clip(0, 1)

    def _reach(self, mask: Array) -> Array:
        """Return the observed cells whose rows could truly lie in the mask."""
        return np.broadcast_to(mask.any(axis=0), mask.shape) if self.spec.has_label_noise else mask

    def _extremes(self, mask: Array) -> Array:
        """Return the least and most weight[2, group] that each true group has in these cells."""
        counts = self.tally.counts
        if self.tally.mixing is not None:
            reach = self._reach(mask)
            limits = _overlap(self.tally.mixing, counts[reach].sum(axis=0), counts.sum(axis=(0, 1)))
            return limits * np.array([(reach == mask).all(), 1])[:, None]
        if not self._noisy:
            return np.tile(counts[mask].sum(axis=0), (2, 1))
        sizes, limits = self._counts.sum(axis=1), np.zeros((2, counts.shape[-1]))
        for predictions in np.unique(mask, axis=0):
            members = self._flows[:, (mask == predictions).all(axis=1)].sum(axis=1)
            limits += _overlap(members, self._counts[:, predictions].sum(axis=1), sizes)
        return limits

    def _axis_weights(self, metric: Metric, chosen: int, groups: Array) -> Array:
        """Return what one selected row adds to its group's value: [axis, label, group]."""
        masses = self._flows.sum(axis=0)[:, groups]
        rows = [rate.forms(len(masses), (chosen,))[1, 0, :, chosen] for rate in metric.rates]
        weights = np.array([among[:, None] / masses[among].sum(axis=0) for among in rows])
        return np.tensordot(metric.axes, weights, axes=1)

    def _fill(self, metric: Metric, compared: tuple[int, ...], groups: Array, sign: int) -> Array:
        """Push each group's values one way, by selecting the weightiest rows of each cell first."""
        flows, sizes = self._flows[:, :, groups], self._counts.sum(axis=1)[:, None, None]
        room = np.concatenate([flows, sizes - flows.sum(axis=1, keepdims=True)], axis=1)
        ends = []
        for chosen in compared:
            for weights in sign * self._axis_weights(metric, chosen, groups):
                weights = np.vstack([weights, np.zeros(len(groups))])
                order = np.argsort(-weights, axis=0)
                space = np.take_along_axis(room, order[None], axis=1)
                left = self._counts[:, chosen, None, None] - (space.cumsum(axis=1) - space)
                filled = left.clip(0, space).sum(axis=0)
                ends.append(sign * (filled * np.take_along_axis(weights, order, 0)).sum(axis=0))
        return np.array(ends)

    @functools.cached_property
    def _counts(self) -> Array:
        """Counts[observed (label, group) cell, prediction]."""
        return np.swapaxes(self.tally.counts, 1, 2).reshape(-1, len(self.tally.classes))

    @functools.cached_property
    def _flows(self) -> Array:
        """Weight[observed cell, true label, true group], which the rates alone identify."""
        observed = self.tally.counts.sum(axis=1)
        channel = self.estimates.readings[0].plan.channel(observed)
        masses = np.maximum(channel.invert(self.tally.counts).sum(axis=1), 0)
        flows = (masses.reshape(-1, 1) * channel.matrix(*observed.shape)).T
        # Clipped masses no longer add up to the observed ones.
        flows *= np.nan_to_num(divide(observed.ravel(), flows.sum(axis=1)))[:, None]
        return flows.reshape(-1, *observed.shape)

    @functools.cached_property
    def _program(self) -> RangeProgram:
        *group, label = self.spec.ends(self.tally.classes, self.tally.groups)
        return RangeProgram(self.tally.counts, group, label, self.estimates.readings[0].plan)


def _overlap(members: Array, marked: Array, sizes: Array) -> Array:
    """Sum over cells the least and most overlap of members[cell, group] and marked[cell]."""
    least = np.maximum(members + (marked - sizes)[:, None], 0)
    least[least < 1e-13 * sizes.sum()] = 0  # rounding
    return np.array([least.sum(axis=0), np.minimum(members, marked[:, None]).sum(axis=0)])
