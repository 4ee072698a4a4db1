from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairsk.metrics.bounds.arrays import Limits
from fairsk.metrics.bounds.rates import rate_limits


@pytest.mark.parametrize("unknown", [(0, 0), (2, 0), (0, 1), (1, 3)])
@pytest.mark.parametrize(
    "ends",
    [
        {"hits": (2, 5), "misses": (1, 4), "total": (3, 9)},
        {"hits": (2, 5), "misses": (1, 6), "total": (7, 7)},
        {"hits": (0, 3), "misses": (0, 0), "total": (0, 3)},
        {"hits": (0, 0), "misses": (0, 3), "total": (0, 3)},
        {"hits": (0, 0), "misses": (0, 0), "total": (0, 0)},
    ],
)
def test_limits_are_the_extremes_over_all_whole_numbers_that_fit(ends, unknown):
    spans = [ends["hits"], ends["misses"], (0, unknown[0]), (0, unknown[1])]
    rates = [
        (hits + u) / (hits + u + misses + v)
        for hits, misses, u, v in product(*(range(low, high + 1) for low, high in spans))
        if ends["total"][0] <= hits + misses <= ends["total"][1] and hits + u + misses + v
    ] or [np.nan]
    weights = {name: Limits(*np.array(pair)[:, None]) for name, pair in ends.items()}
    limits = rate_limits(**weights, unknown_hits=unknown[0], unknown_misses=unknown[1])
    assert_allclose(limits, [[min(rates)], [max(rates)]])
