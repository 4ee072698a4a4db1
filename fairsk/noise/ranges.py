"""Noise rates that are known only to lie in a range."""

import itertools

import numpy as np

from fairsk.inputs.values import read_share
from fairsk.noise.base import NoiseValue
from fairsk.noise.flips import FlipModel, Rates

_MOST_FREE_RATES = 6  # whose 64 corners each need their own random tables


class NoiseRange(NoiseValue):
    """Flip rates that lie somewhere between two noise models.

    Pass it as ``group_noise`` or ``label_noise``. Each rate may lie anywhere in its range,
    for each label and group separately. A report's ``bounds`` hold for all those rates. The
    estimate is the least fair one among the range's corners, and the interval spans them.
    With more than six free rates, the corners tried are both ends, and each group (or label)
    at one end with the others at the other.

    Parameters
    ----------
    low, high : float, GroupNoise or LabelNoise
        The smallest and largest rates; both forward or both posterior.

    Examples
    --------
    >>> from fairsk import GroupNoise, NoiseRange
    >>> NoiseRange(0, GroupNoise({"a": 0.1, "b": 0.2}))
    NoiseRange(0.0, GroupNoise({'a': 0.1, 'b': 0.2}))
    """

    low: float | FlipModel
    high: float | FlipModel

    def __init__(self, low: float | FlipModel, high: float | FlipModel) -> None:
        low, high = (
            end if isinstance(end, FlipModel) else read_share(end, "An end of a NoiseRange")
            for end in (low, high)
        )
        if isinstance(low, float) and isinstance(high, float) and low > high:
            raise ValueError(f"NoiseRange needs low <= high, not {low} and {high}.")
        self._set(low=low, high=high)
        self._remember("", low, high)


def matching_ends(low: Rates, high: Rates) -> tuple[Rates, Rates]:
    """Return the two ends of a range as one kind of rate, checked for order."""
    if low.posterior != high.posterior and low.flip_rates.any():
        raise ValueError("The ends of a NoiseRange must be both forward or both posterior.")
    if high.posterior and len(low.matrix) > len(high.matrix):
        # A posterior rate over all rows says nothing of the rate in each label (or group).
        raise ValueError(
            "The low end of this NoiseRange has posterior rates for each label or group, and "
            "the high end has them for all rows together. Give both ends in the same way."
        )
    if (low.flip_rates > high.flip_rates + 1e-12).any():
        raise ValueError("NoiseRange needs low <= high for every rate.")
    return Rates(low.matrix, high.posterior), Rates(high.matrix, high.posterior)


def corners(low: Rates, high: Rates, n_strata: int) -> list[Rates]:
    """Return rates in which each row is that of one end or the other."""
    size = low.matrix.shape[-1]
    n_strata = max(n_strata, len(low.matrix), len(high.matrix))
    free = np.broadcast_to((low.matrix != high.matrix).any(axis=-1), (n_strata, size))
    if free.sum() <= _MOST_FREE_RATES:
        choices = np.zeros((2 ** free.sum(), n_strata, size), dtype=bool)
        choices[:, free] = list(itertools.product((False, True), repeat=free.sum()))
    else:
        alone = np.vstack([np.zeros(size), np.eye(size)]).astype(bool)
        choices = np.vstack([alone, ~alone])[:, None, :]
    return [
        Rates(np.where(choice[..., None], high.matrix, low.matrix), high.posterior)
        for choice in choices
    ]
