"""Where the rows of each recorded cell came from, which known flip rates identify.

A cell is a (label, group) pair, and o is a recorded one. With m[y, a] the weight of a true cell,

    flows[o, y, a] = m[y, a] * P(recorded in o | y, a)

Predictions play no part, so this holds even if the flips depend on them.
"""

import numpy as np

from fairsk.metrics.definitions import divide
from fairsk.typing import Array


def by_cell(counts: Array) -> Array:
    """Turn counts[label, prediction, group] into counts[cell, prediction]."""
    return np.swapaxes(counts, 1, 2).reshape(-1, counts.shape[1])


def identified_flows(*, recorded: Array, true: Array, transitions: Array) -> Array:
    """Return flows[recorded cell, true label, true group].

    `recorded` and `true` are weights[label, group]; `true` comes from inverting the
    transitions[true cell, recorded cell], so it may be negative.
    """
    flows = transitions.T * np.maximum(true, 0).ravel()
    # Once negative weights are clipped, a cell's flows no longer add up to what it holds.
    shrinkage = np.nan_to_num(divide(recorded.ravel(), flows.sum(axis=1)))
    flows *= shrinkage[:, None]
    return flows.reshape(-1, *recorded.shape)
