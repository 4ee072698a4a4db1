"""The width that an audit's interval is expected to have, before the checks are made.

Row i has the weight w, the chance p of a check, and the chances M of each true (label, group)
cell. As in `fairsk.membership.two_phase`, checking only some rows gives the table the covariance

    sum of w^2 (1 / p - 1) (diag(M) - M M')

and each recorded cell adds that of one more checked row, which could be anything. Tables are
drawn around the expected one, and each gets the interval that an audit would give it. A formula
would miss that an interval stops at zero, and that it widens where a group's size is uncertain.
"""

import functools
import math

import numpy as np
from scipy.optimize import brentq

from fairsk.checking.effects import Effects
from fairsk.checking.sampling import inclusion_probabilities
from fairsk.membership.reading import read_membership
from fairsk.membership.tables import Table
from fairsk.metrics.estimates import Estimates
from fairsk.metrics.intervals import Intervals
from fairsk.typing import Array

# Pairs of mirrored tables, which leave the mean width uncertain by about 1%.
_MOST_PAIRS = 16
# Cells in all the pairs. Large tables are slow, and the widest of many contrasts varies little.
_MOST_CELLS = 400
_PRECISION = 0.01  # of a number of checks: far finer than the guess behind it


class Widths:
    """The mean width of the metric's interval, for each number of well-chosen checks."""

    def __init__(self, effects: Effects, *, checked: Array, confidence_level: float) -> None:
        self.effects, self.checked, self.confidence_level = effects, checked, confidence_level
        guess = effects.guess
        self._deviations = effects.deviations()
        sums = guess.expected_table()[None]
        squares = guess._replace(weights=guess.weights**2).expected_table()[None]
        self._table = Table(sums, squares)
        self._row_weights = squares / np.where(sums > 0, sums, 1)
        self._kinds = [np.flatnonzero(guess.decisions == d) for d in range(guess.n_classes)]
        self._likely = [guess.cell_chances(kinds) for kinds in self._kinds]
        self._possible = [guess.without_trust().cell_chances(kinds) for kinds in self._kinds]
        self.expected = functools.cache(self._expected)

    def fewest_checks(self, width: float, *, at_least: int) -> int:
        """Return the smallest n that gives `width`, which checking every row must reach."""
        if self.expected(at_least) <= width:
            return at_least

        def excess(log_n: float) -> float:
            return 1 - width / self.expected(round(math.exp(log_n)))

        ends = math.log(at_least), math.log(len(self._deviations))
        return round(math.exp(brentq(excess, *ends, xtol=_PRECISION)))

    def _expected(self, n: int) -> float:
        """Return the mean width with `n` rows checked."""
        strata = self.effects.guess.strata
        chances = inclusion_probabilities(self._deviations, n, strata=strata, checked=self.checked)
        table = self._table._replace(checking=self._covariances(chances)[None])
        n_pairs = int(np.clip(_MOST_CELLS // table.sums.size, 1, _MOST_PAIRS))
        # The same seeds for every n, so that widths fall smoothly and an answer repeats.
        errors = (table.draw(np.random.default_rng(0), n_pairs) - table.sums) * (table.sums > 0)
        tables = [
            table._replace(sums=sums, squares=sums.clip(0) * self._row_weights)
            for sums in (*(table.sums + errors), *(table.sums - errors))
        ]
        return float(np.mean([self._width(table, seed) for seed, table in enumerate(tables)]))

    def _width(self, table: Table, seed: int) -> float:
        """Return the width of a table's interval, or the whole range if it has none."""
        effects, guess = self.effects, self.effects.guess
        estimates = Estimates.from_sums(
            {"checked": table},
            read_membership(),
            classes=tuple(range(guess.n_classes)),
            positive=effects.classes[0] if len(effects.classes) == 1 else None,
            groups=guess.groups,
        )
        between = (
            [guess.groups[group] for group in effects.groups] if len(guess.groups) > 1 else None
        )
        low, high = Intervals(estimates, self.confidence_level, seed).metric(
            effects.metric, between
        )
        return effects.metric.ceiling if math.isnan(low) else high - low

    def _covariances(self, chances: Array) -> Array:
        """Return the covariances[decision, cell, cell] that checking only some rows adds."""
        guess = self.effects.guess
        row_variances = guess.weights**2 * (1 / chances - 1)
        # A recorded cell that expects less than one check is doubted as much as one with a check.
        n_checks = np.bincount(guess.strata, chances * (chances < 1))
        one_row = (n_checks / n_checks.clip(1) ** 2).take(guess.strata)
        of_checks, of_doubt = guess.by_kind(row_variances), guess.by_kind(row_variances * one_row)
        return np.array(
            [
                _scatter(likely, centres=likely, weights=of_checks[kinds])
                + _scatter(possible, centres=likely, weights=of_doubt[kinds])
                for kinds, likely, possible in zip(self._kinds, self._likely, self._possible)
            ]
        )


def _scatter(chances: Array, *, centres: Array, weights: Array) -> Array:
    """Sum weights[k] E (A - centres[k]) (A - centres[k])', for one-hot A with chances[k]."""
    weighted = centres.T * weights
    cross = weighted @ chances
    return np.diag(weights @ chances) - cross - cross.T + weighted @ centres
