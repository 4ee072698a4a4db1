from itertools import combinations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairsk.metrics.bounds.weights import from_flows, from_probabilities, from_records, overlap

SELECTED = np.array([[False, True], [False, True]])
TRUE_POSITIVE = np.array([[False, False], [False, True]])


@pytest.mark.parametrize("seed", range(5))
def test_overlaps_are_those_of_marking_rows_in_every_possible_way(seed):
    rng = np.random.default_rng(seed)
    blocks, marked = [rng.integers(0, 3, size) for size in (4, 6)], rng.integers(0, 5, 2)
    markings = product(*(combinations(rows, n) for rows, n in zip(blocks, marked)))
    found = [np.bincount([*first, *second, 3])[:3] for first, second in markings]
    members = np.array([np.bincount(rows, minlength=3) for rows in blocks])
    limits = overlap(members=members, marked=marked, sizes=np.array([4, 6]))
    assert_allclose(limits, [np.min(found, axis=0), np.max(found, axis=0)])


@pytest.mark.parametrize("scale", [2.0**-40, 1, 2.0**40])
def test_a_rounding_error_is_no_overlap_but_a_small_weight_is(scale):
    members = scale * np.array([[0.1 + 0.2, 0.3 + 1e-9]])
    low, _ = overlap(members=members, marked=scale * np.array([0.3]), sizes=scale * np.array([0.6]))
    assert_allclose(low / scale, [0, 1e-9], rtol=1e-6)


def test_true_records_leave_no_doubt():
    counts = np.arange(12).reshape(2, 2, 3)
    assert_allclose(from_records(SELECTED, counts=counts), [[12, 14, 16]] * 2)


@pytest.mark.parametrize(
    ("mask", "low", "high"),
    [
        (SELECTED, [5, 0], [7, 2]),  # 8 and 2 members, with 3 rows not selected
        (TRUE_POSITIVE, [2, 0], [5, 2]),
        (~TRUE_POSITIVE, [3, 0], [6, 2]),  # all of label 0, and the rejected of label 1
    ],
)
def test_flows_into_one_cell(mask, low, high):
    flows, counts = np.array([[[3.0, 0], [5, 2]]]), np.array([[3.0, 7]])
    assert_allclose(from_flows(mask, flows=flows, counts=counts), [low, high])


@pytest.mark.parametrize(
    ("mask", "label_noise", "low", "high"),
    [
        (TRUE_POSITIVE, False, [4, 0], [5 + 1, 1 + 1]),
        (TRUE_POSITIVE, True, [0, 0], [7 + 2, 1 + 4]),  # any selected row, or none
        (SELECTED, True, [6, 2], [7 + 2, 1 + 4]),  # the labels do not matter
    ],
)
def test_probabilities_in_two_blocks(mask, label_noise, low, high):
    counts = np.array([[[1, 3], [2, 3]], [[2, 3], [5, 1]]])
    mixing = np.array([[9.0, 1], [2, 8]])
    limits = from_probabilities(mask, mixing=mixing, counts=counts, label_noise=label_noise)
    assert_allclose(limits, [low, high])
