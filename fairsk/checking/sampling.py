"""A sample of a fixed size, with a stated chance for each row.

If checking row i has the standard deviation s[i] and the chance p[i], the checks add

    sum(s[i]^2 * (1 / p[i] - 1))

to the estimate's variance. For a given sum of p, that is least with p in proportion to s
(Neyman's allocation).
"""

import numpy as np

from fairsk.typing import Array

# The share of checks that is spread evenly. However wrong s is, no row's chance is then below a
# tenth of what a random sample gives it.
UNIFORM_SHARE = 0.1
# Expected in each stratum. An audit can only guess at one that has no check, however small.
_FEWEST_CHECKS = 2
# A chance this near to 1 is certain, or rounding could put two of a draw's points in one row.
_NEARLY_CERTAIN = 1 - 1e-7


def inclusion_probabilities(deviations: Array, n: int, *, strata: Array, checked: Array) -> Array:
    """Return chances that sum to `n`, given each row's standard deviation.

    The rows at the positions `checked` are known already, so theirs is 1.

    Examples
    --------
    >>> deviations, strata = np.array([100.0, 2, 1, 1, 0]), np.zeros(5, dtype=int)
    >>> chances = inclusion_probabilities(deviations, 2, strata=strata, checked=np.array([4]))
    >>> chances.round(2).tolist()
    [0.89, 0.04, 0.03, 0.03, 1.0]
    """
    is_open = np.ones(len(deviations), dtype=bool)
    is_open[checked] = False
    if n == len(deviations):
        return np.ones(n)
    shares = np.where(is_open, UNIFORM_SHARE / is_open.sum(), 0.0)
    if (total := deviations @ is_open) > 0:
        shares += (1 - UNIFORM_SHARE) / total * deviations * is_open
    shares = _reach_every_stratum(shares, strata, n - len(checked))
    while True:
        n_left = n - np.count_nonzero(~is_open)
        chances = shares * (n_left / shares.sum())
        capped = chances >= _NEARLY_CERTAIN
        if not capped.any():
            return np.where(is_open, chances, 1.0)
        is_open[capped], shares[capped] = False, 0


def _reach_every_stratum(shares: Array, strata: Array, n: int) -> Array:
    """Raise the shares of strata that expect too few of `n` checks, by half of all at most."""
    totals = np.bincount(strata, shares) / shares.sum()
    fewest = min(_FEWEST_CHECKS / n, 0.5 / np.count_nonzero(totals))
    factors = np.maximum(fewest / np.where(totals > 0, totals, 1), 1)
    return shares * factors.take(strata)


def systematic_sample(probabilities: Array, strata: Array, rng: np.random.Generator) -> Array:
    """Return a mask that holds each row with its probability, and exactly their sum of rows.

    The probabilities are laid end to end, and the rows under u, u + 1, u + 2, ... are taken, for
    one uniform u. The order is random within each stratum, so every stratum gets its expected
    number of checks to within one, and no pattern in the rows' order can bias the sample.
    """
    chosen = probabilities == 1
    n_left = round(probabilities.sum()) - np.count_nonzero(chosen)
    if n_left == 0:
        return chosen
    order = rng.permutation(np.flatnonzero(~chosen))
    order = order[np.argsort(strata[order], kind="stable")]
    ends = np.cumsum(probabilities[order])
    points = (rng.random() + np.arange(n_left)) * (ends[-1] / n_left)
    chosen[order[np.searchsorted(ends[:-1], points, side="right")]] = True
    return chosen
