"""The table: all that any metric needs to know about the rows.

Every table has the axes [stratum, label, outcome, group]. A stratum is a set of rows that are
compared with each other, and an outcome is a predicted class or a bin of scores. By default
there is one stratum, and the outcomes are the classes.

    rows --(membership)--> Tally of Tables --(noise scenario)--> TrueTable --> rates
"""

from typing import NamedTuple

import numpy as np

from fairsk.noise.channel import NoiseScenario
from fairsk.typing import Array, Name

# Jeffreys' prior, in rows for each cell. It keeps an empty cell from looking certain.
_PRIOR_ROWS = 0.5
# Uncertain rates need a matrix for each draw. This many numbers of them are 32 MB.
_CHUNK_NUMBERS = 4_000_000


class Outcomes(NamedTuple):
    """What each position on a table's outcome axis stands for: a predicted class and a score."""

    predictions: tuple[int, ...]
    scores: tuple[float, ...]


class Table(NamedTuple):
    """Summed weights[stratum, label, outcome, group], and what shows their sampling error.

    If each row counts in one group, `squares` sums the squared survey weights; without it, the
    sums are numbers of rows. If rows count in several, `covariances[..., group, group]` sums
    the products of each row's weights.
    """

    sums: Array
    squares: Array | None = None
    covariances: Array | None = None

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Return `size` tables that other samples might have given, along a new first axis."""
        if self.covariances is not None:
            return self._normal_draws(self.covariances, rng, size)
        return self._gamma_draws(rng, size)

    def _normal_draws(self, covariances: Array, rng: np.random.Generator, size: int) -> Array:
        row_weight = covariances.sum() / self.sums.sum()
        prior = _PRIOR_ROWS * row_weight**2 * np.eye(self.sums.shape[-1])
        root = np.linalg.cholesky(covariances + prior)
        noise = rng.normal(size=(size, *self.sums.shape))
        return self.sums + np.einsum("syoab,dsyob->dsyoa", root, noise, optimize=True)

    def _gamma_draws(self, rng: np.random.Generator, size: int) -> Array:
        """Gamma draws are Dirichlet ones up to scale, and rates do not depend on the scale."""
        group_sums = self.sums.sum(axis=(1, 2), keepdims=True)
        row_weight: Array | float = 1.0
        if self.squares is not None:
            # A survey cell counts as sum^2 / squares rows, each of weight squares / sum.
            group_squares = self.squares.sum(axis=(1, 2), keepdims=True)
            in_group = _ratio(group_squares, group_sums, otherwise=1.0)
            row_weight = _ratio(self.squares, self.sums, otherwise=in_group)
        rows = rng.standard_gamma(self.sums / row_weight + _PRIOR_ROWS, (size, *self.sums.shape))
        return rows * (row_weight * (group_sums > 0))


class Tally(NamedTuple):
    """A membership's summary of the rows: each estimator's `Table`, and what the axes mean.

    `recorded` takes the columns at face value, with probabilities by the likeliest group, and
    `unknown[stratum, label, outcome]` is the weight of the rows without a group. The last three
    fields serve audits: the numbers of rows in each group and in none, and, with probabilities,
    `mixing[b, a]`, the expected weight of true group a among the rows whose likeliest is b.
    """

    classes: tuple[Name, ...]
    positive: int | None
    groups: tuple[Name, ...]
    tables: dict[str, Table]
    recorded: Array
    unknown: Array
    outcomes: Outcomes | None = None
    n_rows: Array | None = None
    n_unknown: int = 0
    mixing: Array | None = None


class TrueTable(NamedTuple):
    """One reading of the data: an estimator's table, and the noise to take out of it.

    Unless `by_label`, results are summed over labels, to an axis of length one. Cells may be
    negative, and must stay so until rates are formed, or the rates would be biased.
    """

    estimator: str
    table: Table
    scenario: NoiseScenario

    def estimate(self, *, by_label: bool) -> Array:
        """Return the estimate of the true table."""
        return _correct(self.table.sums, self.scenario, by_label)

    def draws(self, rng: np.random.Generator, size: int, *, by_label: bool) -> Array:
        """Return `size` estimates, from other samples of the rows and of any audited rates."""
        observed = self.table.draw(rng, size)
        step = size
        if any(rates.posterior or rates.evidence is not None for rates in self.scenario.parts):
            step = max(1, _CHUNK_NUMBERS // self.table.sums[0, 0].size ** 2)
        chunks = [observed[start : start + step] for start in range(0, size, step)]
        return np.concatenate(
            [_correct(chunk, self.scenario.draw(rng, len(chunk)), by_label) for chunk in chunks]
        )


def _correct(sums: Array, scenario: NoiseScenario, by_label: bool) -> Array:
    """Take the noise out of sums[..., stratum, label, outcome, group]."""
    if scenario.is_clean:
        return sums if by_label else np.add.reduce(sums, axis=-3, keepdims=True)
    *draws, n_strata, n_labels, n_outcomes, n_groups = sums.shape
    # Flips depend on neither the stratum nor the outcome, so the two can share an axis.
    flat = sums.swapaxes(-4, -3).reshape(*draws, n_labels, n_strata * n_outcomes, n_groups)
    true = scenario.correct(flat, by_label=by_label)
    return true.reshape(*draws, -1, n_strata, n_outcomes, n_groups).swapaxes(-4, -3)


def _ratio(numerator: Array, denominator: Array, *, otherwise: Array | float) -> Array:
    positive = denominator > 0
    return np.where(positive, numerator / np.where(positive, denominator, 1), otherwise)
