"""The table: all that any metric needs to know about the rows.

Every table has the axes [stratum, label, outcome, group]. A stratum is a set of rows that are
compared with each other, and an outcome is a predicted class or a bin of scores. By default
there is one stratum, and the outcomes are the classes. If some rows have no label, they take one
more position on the label axis, after the classes.

    rows --(membership)--> Tally of Tables --(noise scenario)--> TrueTable --> rates
"""

import math
from typing import NamedTuple

import numpy as np

from fairsk.typing import Array, Name

# Jeffreys' prior, in rows for each cell. It keeps an empty cell from looking certain.
_PRIOR_ROWS = 0.5


class Outcomes(NamedTuple):
    """What each position on a table's outcome axis stands for: a predicted class and a score."""

    predictions: tuple[int, ...]
    scores: tuple[float, ...]


class Table(NamedTuple):
    """Summed weights[stratum, label, outcome, group], and what shows their sampling error.

    If each row counts in one group, `squares` sums the squared survey weights; without it, the
    sums are numbers of rows. If rows count in several, `covariances[..., group, group]` sums
    the products of each row's weights. Where only some rows were checked, `checking[stratum,
    outcome, cell, cell]` is the covariance that this adds to the (label, group) cells.
    """

    sums: Array
    squares: Array | None = None
    covariances: Array | None = None
    checking: Array | None = None

    def variances(self) -> Array:
        """Return the variance of each sum over samples of rows, leaving any checks aside."""
        if self.covariances is not None:
            return self.covariances.diagonal(axis1=-2, axis2=-1)
        return self.sums if self.squares is None else self.squares

    def row_weights(self) -> Array:
        """Return the weight[group] of a typical row: the sum of squares over the sum."""
        if self.covariances is not None:
            typical = _ratio(self.covariances.sum(), self.sums.sum(), otherwise=1.0)
            return np.full(self.sums.shape[-1], typical)
        squares, sums = self.variances().sum(axis=(0, 1, 2)), self.sums.sum(axis=(0, 1, 2))
        return _ratio(squares, sums, otherwise=1.0)

    def effective_rows(self) -> float:
        """Return the number of equally weighted rows that would tell as much."""
        return float(self.sums.sum(axis=(0, 1, 2)) @ (1 / self.row_weights()))

    def first_labels(self, n_labels: int) -> "Table":
        """Return the table of only the first positions on the label axis."""
        n_cells = n_labels * self.sums.shape[-1]
        return Table(
            sums=self.sums[:, :n_labels],
            squares=None if self.squares is None else self.squares[:, :n_labels],
            covariances=None if self.covariances is None else self.covariances[:, :n_labels],
            checking=None if self.checking is None else self.checking[..., :n_cells, :n_cells],
        )

    def draw(self, rng: np.random.Generator, size: int) -> Array:
        """Return `size` tables that other samples might have given, along a new first axis."""
        if self.covariances is not None:
            return self._normal_draws(self.covariances, rng, size)
        if self.checking is None:
            return self._gamma_draws(rng, size)
        # A regression on probabilities can leave a cell a little below zero.
        counted = self._replace(sums=self.sums.clip(0))._gamma_draws(rng, size)
        return counted + self.sums.clip(max=0) + self._checking_errors(self.checking, rng, size)

    def _checking_errors(self, checking: Array, rng: np.random.Generator, size: int) -> Array:
        n_strata, n_labels, n_outcomes, n_groups = self.sums.shape
        variances, directions = np.linalg.eigh(checking)  # singular, as checks only move weight
        root = (directions * np.sqrt(variances.clip(0))[..., None, :]) @ directions.swapaxes(-1, -2)
        errors = rng.normal(size=(n_strata, n_outcomes, size, n_labels * n_groups)) @ root
        errors = errors.reshape(n_strata, n_outcomes, size, n_labels, n_groups)
        return errors.transpose(2, 0, 3, 1, 4)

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


class Checks(NamedTuple):
    """The number of checked `rows` in each true group and, last, in none.

    `guessed` is the part of the table that comes from recorded cells without a checked row.
    `p_value` tests that recording errors ignore the decision.
    """

    rows: Array
    guessed: Array
    p_value: float = math.nan


class Tally(NamedTuple):
    """A membership's summary of the rows: each estimator's `Table`, and what the axes mean.

    `recorded` takes the columns at face value, with probabilities by the likeliest group, and
    `unknown[stratum, label, outcome]` is the weight of the rows without a group. The fields from
    `n_rows` on serve audits: the numbers of rows in each group, in none and without a label; and,
    with probabilities, `mixing[b, a]`, the expected weight of true group a among the rows whose
    likeliest is b.
    """

    classes: tuple[Name, ...]
    positive: int | None
    groups: tuple[Name, ...]
    tables: dict[str, Table]
    recorded: Array
    unknown: Array
    outcomes: Outcomes | None = None
    checks: Checks | None = None
    n_rows: Array | None = None
    n_unknown: int = 0
    n_unlabelled: int = 0
    mixing: Array | None = None


def _ratio(numerator: Array, denominator: Array, *, otherwise: Array | float) -> Array:
    positive = denominator > 0
    return np.where(positive, numerator / np.where(positive, denominator, 1), otherwise)
