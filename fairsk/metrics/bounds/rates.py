"""Limits on each group's rate, from limits on the weights that make it up.

A rate is H / (H + M), for hits H and misses M. Each of H, M and the total T = H + M is known
to lie between a low and a high end. Rows of unknown group could add U to H, or V to M.

    lowest  = H_low / (H_low + min(M_high, T_high - H_low) + V)
    highest = (H_high + U) / (H_high + U + max(M_low, T_low - H_high))
"""

import numpy as np

from fairsk.metrics.bounds.arrays import Limits
from fairsk.metrics.definitions import divide
from fairsk.typing import Array


def rate_limits(
    *,
    hits: Limits,
    misses: Limits,
    total: Limits,
    unknown_hits: Array | float,
    unknown_misses: Array | float,
) -> Limits:
    """Return the limits[group] of a rate; NaN for a group that can have no hit and no miss."""
    most_misses = np.minimum(misses.high, total.high - hits.low) + unknown_misses
    lowest = divide(hits.low, hits.low + most_misses)

    most_hits = hits.high + unknown_hits
    fewest_misses = np.maximum(misses.low, total.low - hits.high)
    highest = divide(most_hits, most_hits + fewest_misses)

    # If one end leaves a group without rows, it can have only hits, or only misses.
    return Limits(
        low=np.where(np.isnan(lowest), highest, lowest),
        high=np.where(np.isnan(highest), lowest, highest),
    )
