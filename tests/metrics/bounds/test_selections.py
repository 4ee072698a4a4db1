from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog

from fairsk.metrics.bounds.selections import (
    Selection,
    selection_effects,
    smallest_gap,
    value_limits,
)


def random_selection(seed):
    """Four cells, two labels and three groups, with some rows of other groups."""
    rng = np.random.default_rng(seed)
    flows = 50 * rng.random((4, 2, 3)) ** 4 * (rng.random((4, 2, 3)) < 0.8)
    sizes = flows.sum(axis=(1, 2)) + rng.random(4) * rng.integers(0, 2, 4)
    effects = rng.normal(size=(2, 2, 3)) / 50
    return Selection(flows=flows, effects=effects, sizes=sizes, selected=sizes * rng.random(4))


def dense_program(selection):
    """Each value's coefficients on (x, gap), and the constraints as rows with their caps."""
    flows, effects, sizes, selected = selection
    cell, label, group = np.indices(flows.shape).reshape(3, -1)
    values = [[np.append(e[label, group] * (group == g), 0) for g in range(3)] for e in effects]
    in_cell = np.array([np.append(cell == o, 0) for o in range(4)], dtype=float)
    rest = sizes - flows.sum(axis=(1, 2))
    bounds = [(0, most) for most in flows.flat] + [(0, None)]
    return np.array(values), [*in_cell, *-in_cell], [*selected, *(rest - selected)], bounds


def test_a_selected_row_adds_one_over_its_rates_denominator():
    flows = np.array([[[1.0, 2], [3, 1], [0, 4]], [[3, 3], [2, 0], [1, 1]]])
    among = np.array([[True, False, False], [False, True, True]])
    effects = selection_effects(flows, among=among, axes=np.array([[1, -2]]))
    assert_allclose(effects, [[[1 / 4, 1 / 5], [-2 / 6, -2 / 6], [-2 / 6, -2 / 6]]])


@pytest.mark.parametrize("seed", range(3))
def test_filling_cells_greedily_reaches_the_optimum(seed):
    selection = random_selection(seed)
    values, rows, caps, bounds = dense_program(selection)
    low, high = value_limits(selection)
    for at, (end, sign) in product(np.ndindex(2, 3), [(low, 1), (high, -1)]):
        best = sign * linprog(sign * values[at], A_ub=rows, b_ub=caps, bounds=bounds).fun
        assert end[at] == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_the_smallest_gap_is_that_of_a_program_over_all_pairs(seed):
    selection = random_selection(seed)
    values, rows, caps, bounds = dense_program(selection)
    gap = np.eye(len(bounds))[-1]
    pairs = [first - second - gap for axis in values for first, second in permutations(axis, 2)]
    best = linprog(gap, A_ub=rows + pairs, b_ub=caps + [0] * len(pairs), bounds=bounds).fun
    assert best > 0
    assert smallest_gap(selection) == pytest.approx(best, abs=1e-9)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
@pytest.mark.parametrize(("selected", "gap"), [(1, 0.5), (2, 0), (3, 0)])
def test_two_groups_cannot_both_catch_up_with_a_third(selected, gap, scale):
    # The third is all selected. The others share one cell, which cannot hold 3 selected rows.
    flows = scale * np.array([[[1.0, 1, 0]], [[0, 0, 1]]])
    selection = Selection(
        flows=flows,
        effects=np.ones((1, 1, 3)) / scale,
        sizes=flows.sum(axis=(1, 2)),
        selected=scale * np.array([selected, 1]),
    )
    assert smallest_gap(selection) == pytest.approx(gap)


def test_a_last_cell_without_rows_changes_nothing():
    flows = np.array([[[2.0, 0]], [[0, 2]], [[0, 0]]])
    selection = Selection(
        flows=flows,
        effects=np.full((1, 1, 2), 0.5),
        sizes=np.array([2.0, 2, 0]),
        selected=np.array([2.0, 1, 0]),
    )
    assert_allclose(value_limits(selection), [[[1, 0.5]]] * 2)
    assert smallest_gap(selection) == pytest.approx(0.5)
