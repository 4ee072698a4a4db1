"""The width that an audit's interval is expected to have, before the checks are made.

With X[i] the vector of row i's effects on the groups, w its weight and p its chance of a check,
the groups' estimates have the covariance

    sum of w^2 * (E[X X'] + (1 / p - 1) * Cov(X))

The first term is the error of the rows as a sample, which no number of checks removes. As in
`fairsk.membership.two_phase`, each recorded cell also gets the variance of one more checked row
that could be anything. Estimates are drawn from that covariance, and each gets its interval as
`fairsk.metrics.intervals` would give it, since an interval is cut off at a gap of zero.
"""

import numpy as np
from scipy.special import ndtri

from fairsk.checking.effects import Effects
from fairsk.checking.sampling import inclusion_probabilities
from fairsk.typing import Array

_MOST_DRAWS = 2000  # leave the mean width uncertain by under 1%
_MOST_NUMBERS = 500_000  # of drawn contrasts. With many pairs the widths vary less, so few will do.
_PRECISION = 0.005  # of a number of checks: far finer than the guess behind it


class Widths:
    """The mean width of the metric's interval, for each number of well-chosen checks."""

    def __init__(self, effects: Effects, *, checked: Array, confidence_level: float) -> None:
        self.effects, self.checked = effects, checked
        self._deviations = effects.deviations()
        n_axes, n_groups = effects.values.shape
        self._pairs = np.triu_indices(n_groups, 1)
        n_tests = n_groups if effects.metric.kind == "minimum" else n_axes * len(self._pairs[0])
        self._z = ndtri(1 - (1 - confidence_level) / (2 * n_tests))
        # The same draws for every n, so that widths fall smoothly and an answer repeats.
        n_draws = int(np.clip(_MOST_NUMBERS // n_tests, 1, _MOST_DRAWS))
        self._normal = np.random.default_rng(0).standard_normal((n_axes, n_draws, n_groups))
        self._moments = list(effects.moments(effects.guess))
        self._doubts = list(effects.moments(effects.guess.without_trust()))

    def expected(self, n: int) -> float:
        """Return the mean width with `n` rows checked."""
        chances = inclusion_probabilities(self._deviations, n, checked=self.checked)
        covariances = self._covariances(chances)
        drawn = self.effects.values[:, None] + self._normal @ _square_root(covariances)
        variances = np.diagonal(covariances, axis1=1, axis2=2)
        metric = self.effects.metric
        if metric.kind == "minimum":
            margins = self._z * np.sqrt(variances)[:, None]
            low, high = (drawn - margins).min(axis=(0, 2)), (drawn + margins).min(axis=(0, 2))
        else:
            first, second = self._pairs
            sizes = np.abs(drawn[..., first] - drawn[..., second])
            of_pairs = variances[:, first] + variances[:, second]
            of_pairs -= 2 * covariances[:, first, second]
            margins = self._z * np.sqrt(of_pairs.clip(0))[:, None]
            low, high = (sizes - margins).max(axis=(0, 2)), (sizes + margins).max(axis=(0, 2))
            if metric.kind == "ratio":
                low, high = np.exp(-high), np.exp(-low)
        return float(np.mean(high.clip(0, metric.ceiling) - low.clip(0, metric.ceiling)))

    def fewest_checks(self, width: float, *, at_least: int) -> int:
        """Return the smallest n that gives `width`, which checking every row must reach."""
        too_few, enough = at_least - 1, len(self._deviations)
        while enough - too_few > max(1, _PRECISION * enough):
            n = max(too_few + 1, int(np.sqrt(too_few * enough)))
            if self.expected(n) <= width:
                enough = n
            else:
                too_few = n
        return enough

    def _covariances(self, chances: Array) -> Array:
        """Return the estimates' covariances[axis, group, group]."""
        guess = self.effects.guess
        of_rows = guess.by_kind(guess.weights**2)
        row_variances = guess.weights**2 * (1 / chances - 1)
        of_checks = guess.by_kind(row_variances)
        # A cell that expects less than one check is doubted as much as one that has a check.
        n_checks = np.bincount(guess.strata, chances * (chances < 1))
        one_row = (n_checks / n_checks.clip(1) ** 2).take(guess.strata)
        of_doubt = guess.by_kind(row_variances * one_row)
        covariances = []
        for (means, squares), doubt in zip(self._moments, self._doubts):
            # E (X - means)(X - means)' for the added row, whose X is drawn without trust.
            cross = (doubt.means.T * of_doubt) @ means
            covariance = np.diag((of_rows + of_checks) @ squares + of_doubt @ doubt.squares)
            covariance += (means.T * (of_doubt - of_checks)) @ means - cross - cross.T
            covariances.append(covariance)
        return np.array(covariances)


def _square_root(covariances: Array) -> Array:
    """Return the symmetric root, which unlike Cholesky's exists for a group with no variance."""
    sizes, directions = np.linalg.eigh(covariances)
    return (directions * np.sqrt(sizes.clip(0))[:, None]) @ np.swapaxes(directions, 1, 2)
