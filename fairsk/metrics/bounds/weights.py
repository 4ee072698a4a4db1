"""Limits on each true group's weight in a set of (label, prediction) cells.

The set is a mask[true label, prediction]. Take a block of rows of weight n, in which q is known
to be from a group and s to be marked, but not which rows are both. Fréchet's inequalities give

    max(0, q + s - n) <= weight of the group's marked rows <= min(q, s)

Both ends can be reached in every block at once, so their sums over blocks are sharp.
"""

import numpy as np

from fairsk.metrics.bounds.arrays import Limits
from fairsk.typing import Array

# A share of the total weight, some hundreds of rounding errors wide. Left in, such a remainder
# of q + s - n would make an empty group look occupied, and give it a rate.
_ROUNDING = 1e-13


def overlap(*, members: Array, marked: Array, sizes: Array) -> Limits:
    """Return the limits[group], given members[block, group], marked[block] and sizes[block]."""
    unmarked = sizes - marked
    least = members - unmarked[:, None]
    least[least < _ROUNDING * sizes.sum()] = 0
    most = np.minimum(members, marked[:, None])
    return Limits(least.sum(axis=0), most.sum(axis=0))


def recorded_as(mask: Array, *, label_noise: bool) -> Array:
    """Return the mask[recorded label, prediction] of the rows that could truly be in `mask`."""
    return np.broadcast_to(mask.any(axis=0), mask.shape) if label_noise else mask


def from_records(mask: Array, *, counts: Array) -> Limits:
    """Return the limits[group] if counts[label, prediction, group] are true: they coincide."""
    weights = counts[mask].sum(axis=0)
    return Limits(weights, weights)


def from_flows(mask: Array, *, flows: Array, counts: Array) -> Limits:
    """Return the limits[group], given flows[cell, label, group] and counts[cell, prediction].

    A block is a recorded cell. True labels for which the mask holds the same predictions are
    taken together. If it holds other predictions for other labels, the limits are added, which
    is valid but need not be sharp.
    """
    sizes = counts.sum(axis=1)
    parts = []
    for predictions in np.unique(mask, axis=0):
        labels = (mask == predictions).all(axis=1)
        members = flows[:, labels].sum(axis=1)
        marked = counts[:, predictions].sum(axis=1)
        parts.append(overlap(members=members, marked=marked, sizes=sizes))
    return Limits(*np.sum(parts, axis=0))


def from_probabilities(mask: Array, *, mixing: Array, counts: Array, label_noise: bool) -> Limits:
    """Return the limits[group], if groups are known as calibrated probabilities.

    A block is the rows with one likeliest group. counts[label, prediction, block] holds them, and
    mixing[block, group] is the sum of their probabilities.
    """
    candidates = recorded_as(mask, label_noise=label_noise)
    marked = counts[candidates].sum(axis=0)
    low, high = overlap(members=mixing, marked=marked, sizes=counts.sum(axis=(0, 1)))
    if (candidates != mask).any():  # any candidate's true label may be outside the mask
        low = np.zeros_like(low)
    return Limits(low, high)
