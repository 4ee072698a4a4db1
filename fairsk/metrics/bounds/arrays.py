"""The two kinds of array that the bounds' modules share."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from fairsk.typing import Array


class Limits(NamedTuple):
    """The least and the most that each entry of an array can be."""

    low: Array
    high: Array


def summing_matrix(bins: Array, n_bins: int) -> sparse.csr_array:
    """Return S[bin, variable], such that S @ x sums the variables x by their `bins`."""
    variables = np.arange(len(bins))
    return sparse.csr_array((np.ones(len(bins)), (bins, variables)), shape=(n_bins, len(bins)))
