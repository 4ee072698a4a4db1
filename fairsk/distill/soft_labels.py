"""From a teacher's logits to the student's targets."""

import numpy as np
from scipy.special import softmax

from fairsk.typing import Array


def soften(logits: Array, kind: str, temperature: float, counted: Array | None = None) -> Array:
    """Return soft labels. Only the rows marked in `counted` set the scale of linear ones."""
    logits = np.asfortranarray(logits)  # sums across a few classes are slow row by row
    if kind == "softmax":
        return softmax(logits / temperature, axis=1)
    # For two classes this is 0.5 + d / (2 max|d|) on the margin d.
    centred = logits - logits.mean(axis=1, keepdims=True)
    lowest = centred.min() if counted is None else centred[counted].min()
    return (1 + centred / (-lowest or 1)).clip(0) / logits.shape[1]


def blend(soft: Array, labels: Array, alpha: float) -> Array:
    """Return ``alpha * soft + (1 - alpha) * y``."""
    return alpha * soft + (1 - alpha) * (labels == np.arange(soft.shape[1])[:, None]).T
