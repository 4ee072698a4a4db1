from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairsk.metrics.bounds import comparisons
from fairsk.metrics.bounds.arrays import Limits


@pytest.mark.parametrize("seed", range(8))
def test_limits_are_the_extremes_over_a_grid_of_values(seed):
    rng = np.random.default_rng(seed)
    low = rng.integers(1, 6, (2, 3))
    high = low + rng.integers(0, 4, (2, 3))
    grid = np.reshape(list(product(*map(range, low.flat, high.ravel() + 1))), (-1, 2, 3)) / 10
    on_grid = {
        comparisons.minimum: grid.min(axis=(1, 2)),
        comparisons.difference: np.ptp(grid, axis=2).max(axis=1),
        comparisons.ratio: (grid.min(axis=2) / grid.max(axis=2)).min(axis=1),
    }
    for compare, found in on_grid.items():
        assert compare(Limits(low / 10, high / 10)) == pytest.approx((found.min(), found.max()))


def test_axes_take_each_rate_at_the_end_that_its_sign_calls_for():
    low = np.random.default_rng(0).random((2, 3, 4))
    high, axes = 2 * low, np.array([[1, 0.5], [2, -1], [0, 1]])
    corners = [
        np.einsum("xr,rcg->cxg", axes, [a[0], b[1]]) for a, b in product([low, high], repeat=2)
    ]
    expected = np.reshape([np.min(corners, axis=0), np.max(corners, axis=0)], (2, 9, 4))
    assert_allclose(comparisons.along_axes(Limits(low, high), axes), expected)


@pytest.mark.parametrize(("at_least", "smallest"), [(0.05, 0.1), (0.3, 0.3), (0.5 + 1e-7, 0.5)])
def test_outside_knowledge_raises_the_smallest_difference_up_to_the_largest(at_least, smallest):
    values = Limits(np.array([[0.1, 0.4]]), np.array([[0.3, 0.6]]))
    assert comparisons.difference(values, at_least=at_least) == pytest.approx((smallest, 0.5), 1e-9)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [
        ([0, 0], [0, 0], (np.nan, np.nan)),
        ([0, 0], [0.5, 0.5], (0, 1)),
        ([0, 0.2], [0, 0.5], (0, 0)),
    ],
)
def test_ratios_of_rates_that_may_be_zero(low, high, expected):
    assert_allclose(comparisons.ratio(Limits(np.array([low]), np.array([high]))), expected)


def test_a_ratio_never_sets_one_axis_against_another():
    values = np.array([[0.1, 0.2], [0.6, 0.8]])
    assert comparisons.ratio(Limits(values, values)) == pytest.approx((0.5, 0.5))
