"""Cut-offs on weighted scores."""

import numpy as np

from fairsk.typing import Array

# A row exactly on a cut-off is put this far to one side: ten times single precision's rounding.
TIE = 1e-6


def ranked(scores: Array, *columns: Array) -> tuple[Array, list[Array]]:
    """Return cut-offs midway between distinct scores, falling, and each column's sum above each."""
    order = np.argsort(-scores)
    falling = scores[order]
    last_above = np.flatnonzero(falling[:-1] - falling[1:] > 4 * TIE * falling[:-1])
    cut_offs = (falling[last_above] + falling[last_above + 1]) / 2
    return cut_offs.clip(TIE, 1 - TIE), [column[order].cumsum()[last_above] for column in columns]


def filling_threshold(scores: Array, weights: Array, share: float) -> float:
    """Return the cut-off above which the share of the weight is nearest to `share`."""
    cut_offs, (selected,) = ranked(scores, weights)
    if not len(cut_offs):
        raise ValueError("The model gives every row one score, so it cannot rank them.")
    return float(cut_offs[np.abs(selected - share * weights.sum()).argmin()])
