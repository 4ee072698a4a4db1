"""Confidence intervals, from random tables and a simultaneous bound on every signed contrast.

Percentiles of an absolute gap never cover a true gap of zero. Each signed difference is
symmetric about its estimate, so those are bounded, all at once, and the gap read off them.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import ndtri

from fairsk.metrics.definitions import RATES, Metric, Rate
from fairsk.metrics.estimates import Estimates, Reading
from fairsk.typing import Array

N_DRAWS = 1000
MAX_TABLE_CELLS = 20_000
_MOST_CONTRASTS = 128
_CHUNK_NUMBERS = 4_000_000


class Intervals:
    """Sampling uncertainty of a tally's estimates, an audit sample's included."""

    def __init__(self, estimates: Estimates, confidence_level: float, seed: int) -> None:
        if estimates.tally.counts.size > MAX_TABLE_CELLS:
            raise ValueError(
                f"Intervals have a limit of {MAX_TABLE_CELLS:,} for groups x classes squared. "
                "Merge small groups or classes."
            )
        self.estimates, self.risk, self.seed = estimates, 1 - confidence_level, seed
        self.draws = functools.cache(self._draws)

    def metric(self, metric: Metric, between: Any = None) -> tuple[float, float]:
        """Return an interval for the metric that spans every reading of the data."""
        value = self.estimates.value(metric, between)
        if np.isnan(value):
            return np.nan, np.nan
        compared, groups = self.estimates.compared(metric), self.estimates.select(between)
        readings = [
            [
                metric.along_axes([_raw_rate(r, t[..., groups], compared) for r in metric.rates])
                for t in tables
            ]
            for tables in self._tables(metric.by_label)
        ]
        if metric.kind == "minimum":
            lows, highs = self._span(readings, len(groups))
            low, high = lows.min(), highs.min()
        else:
            contrast = np.subtract if metric.is_gap else _relative_difference
            low, high = self._largest_contrast(readings, contrast)
            if metric.kind == "ratio":
                low, high = (1 - high) / (1 + high), (1 - low) / (1 + low)
        low, high = np.clip([min(low, value), max(high, value)], 0, metric.ceiling)
        return float(low), float(high)

    def rate(self, rate: Rate, compared: tuple[int, ...]) -> tuple[Array, Array]:
        """Return separate intervals[class, group] for a rate."""
        tables = self._tables(rate.by_label)
        low, high = self._span([[_raw_rate(rate, t, compared) for t in pair] for pair in tables], 1)
        return low.clip(0, 1), high.clip(0, 1)

    def impact_ratio(self, compared: tuple[int, ...], reference: Array) -> tuple[Array, Array]:
        """Return intervals[class, group] for selection rates over that of reference[class]."""
        readings = []
        for tables in self._tables(False):
            rates = [_raw_rate(RATES["selection_rate"], table, compared) for table in tables]
            base = [r[..., np.arange(len(compared)), reference, None] for r in rates]
            readings.append(list(map(_relative_difference, rates, base)))
        low, high = (end.clip(-1, 1) for end in self._span(readings, 1))
        with np.errstate(divide="ignore"):
            return (1 + low) / (1 - low), (1 + high) / (1 - high)

    def contradicted_groups(self) -> Array:
        """Return the groups with a count that is negative beyond sampling error in all readings."""
        tables = self._tables(True)
        if all(table.min() >= 0 for table, _ in tables):
            return np.array([], dtype=int)
        ends = [self._span([pair], pair[0].size)[1] for pair in tables]
        negative = np.array([(high < 0).any(axis=(0, 1)) for high in ends])
        return np.flatnonzero(negative.any(axis=0) & negative.any(axis=1).all())

    def unstable_groups(self) -> Array:
        """Return the groups that have no mass under some label in over 2.5% of draws."""
        seen = self.estimates.readings[0].table.sum(axis=1) > 0
        shares = [(draws.sum(axis=-2) <= 0).mean(axis=0) for draws in self.draws(True)]
        return np.flatnonzero(((np.max(shares, axis=0) > 0.025) & seen).any(axis=0))

    def _tables(self, by_label: bool) -> list[Any]:
        return list(zip(self.estimates.corrected(by_label), self.draws(by_label)))

    def _span(self, readings: list[Any], n_tests: int) -> tuple[Array, Array]:
        """Return limits that hold at once for `n_tests` values, across (value, draws) pairs."""
        z = ndtri(1 - self.risk / (2 * n_tests))
        margins = np.array([z * _spread(value, draws) for value, draws in readings])
        values = np.array([value for value, _ in readings])
        return (values - margins).min(axis=0), (values + margins).max(axis=0)

    def _largest_contrast(
        self, readings: list[Any], contrast: Callable[[Array, Array], Array]
    ) -> tuple[float, float]:
        n_axes, n_groups = readings[0][0].shape
        first, second = np.triu_indices(n_groups, 1)
        n_tests = n_axes * len(first)
        chosen = np.arange(n_tests)
        if n_tests > _MOST_CONTRASTS:
            z = ndtri(1 - self.risk / (2 * n_tests))
            picks = [_screen(value, draws, first, second, contrast, z) for value, draws in readings]
            chosen = np.unique(picks)
        axis, pair = np.divmod(chosen, len(first))
        contrasts = [
            [contrast(v[..., axis, first[pair]], v[..., axis, second[pair]]) for v in reading]
            for reading in readings
        ]
        low, high = self._span(contrasts, n_tests)
        return max(0.0, low.max(), -high.min()), max(high.max(), -low.min())

    def _draws(self, by_label: bool) -> list[Array]:
        """Return true tables[draw, label, prediction, group] for each reading."""
        rng = np.random.default_rng(self.seed)
        return [self._correct(reading, rng, by_label) for reading in self.estimates.readings]

    def _correct(self, reading: Reading, rng: np.random.Generator, by_label: bool) -> Array:
        tables, plan = self._observed_draws(reading, rng), reading.plan
        step = N_DRAWS
        if any(rates.posterior or rates.evidence is not None for rates in plan.parts):
            step = max(1, _CHUNK_NUMBERS // tables[0, 0].size ** 2)  # a matrix for each draw
        chunks = [tables[start : start + step] for start in range(0, N_DRAWS, step)]
        return np.concatenate(
            [plan.draw(rng, len(chunk)).correct(chunk, by_label=by_label) for chunk in chunks]
        )

    def _observed_draws(self, reading: Reading, rng: np.random.Generator) -> Array:
        table, squares = reading.table, self.estimates.tally.squares
        size = (N_DRAWS, *table.shape)
        if reading.covariance is not None:
            # Half a row of variance keeps an empty cell from looking certain.
            row = reading.covariance.sum() / table.sum()
            root = np.linalg.cholesky(reading.covariance + 0.5 * row**2 * np.eye(table.shape[-1]))
            return table + np.einsum("ypab,dypb->dypa", root, rng.normal(size=size), optimize=True)
        # Gamma draws are Dirichlet ones up to scale. A survey cell counts as its effective size.
        seen = table.sum(axis=(0, 1))
        scale: Any = 1.0
        if squares is not None:
            typical = np.where(seen > 0, squares.sum(axis=(0, 1)) / np.where(seen > 0, seen, 1), 1)
            scale = np.where(table > 0, squares / np.where(table > 0, table, 1), typical)
        return rng.standard_gamma(table / scale + 0.5, size) * (scale * (seen > 0))


def _raw_rate(rate: Rate, table: Array, compared: tuple[int, ...]) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.divide(*rate.parts(table, compared, table.shape[-2]))


def _relative_difference(first: Array, second: Array) -> Array:
    """Return a contrast in [-1, 1] that, unlike the ratio it stands for, has light tails."""
    return (first - second) / np.maximum(np.abs(first) + np.abs(second), np.finfo(float).tiny)


def _spread(value: Array, draws: Array) -> Array:
    """Return the standard error that the longer of the draws' two 2.5% tails implies."""
    ordered = np.sort(np.moveaxis(draws, 0, -1), axis=-1)
    tail = round(0.025 * len(draws))
    return np.maximum(ordered[..., -tail] - value, value - ordered[..., tail - 1]) / ndtri(0.975)


def _screen(
    value: Array,
    draws: Array,
    first: Array,
    second: Array,
    contrast: Callable[[Array, Array], Array],
    z: float,
) -> Array:
    """Pick the contrasts that can set either end, so that many groups cost no draws per pair."""
    moved = value + _spread(value, draws)
    estimate = contrast(value[:, first], value[:, second])
    margin = z * np.hypot(
        contrast(moved[:, first], value[:, second]) - estimate,
        contrast(value[:, first], moved[:, second]) - estimate,
    )
    ends = np.abs(estimate) + np.array([margin, -margin])
    return np.argpartition(ends.reshape(2, -1), -_MOST_CONTRASTS)[:, -_MOST_CONTRASTS:]
