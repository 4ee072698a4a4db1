"""Limits that allow for groups and labels competing for the same selected rows.

Known rates fix the flows[o, y, a] from each true label y and group a into each recorded cell o.
The unknowns are x[o, y, a], the weight of each flow that was selected:

    0 <= x[o, y, a] <= flows[o, y, a]
    sum_{y, a} x[o, y, a] = selected[o]

The share selected among some true labels has a denominator that the flows fix. So a group's
value on an axis, which is a sum of such shares, is linear in x:

    value[axis, a] = sum_{o, y} effects[axis, y, a] * x[o, y, a]
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from fairsk.metrics.bounds.arrays import Limits, summing_matrix
from fairsk.typing import Array


class Selection(NamedTuple):
    """The known terms of those equations.

    `flows` is [cell, label, group] and `effects` is [axis, label, group], for the groups compared.
    `sizes` and `selected` are [cell], and count the rows of every group.
    """

    flows: Array
    effects: Array
    sizes: Array
    selected: Array


def selection_effects(flows: Array, *, among: Array, axes: Array) -> Array:
    """Return effects[axis, label, group]: what a selected row adds to its group's value.

    among[rate, label] marks the true labels that each rate counts, and axes[axis, rate] weighs
    the rates.
    """
    denominators = among @ flows.sum(axis=0)  # [rate, group]
    on_rates = among[:, :, None] / denominators[:, None, :]
    return np.tensordot(axes, on_rates, axes=1)


def value_limits(selection: Selection) -> Limits:
    """Return the sharp limits of values[axis, group], each taken alone.

    If groups and labels both flip, two groups may be unable to reach their ends together.
    """
    low = [-_highest_values(selection, -effects) for effects in selection.effects]
    high = [_highest_values(selection, effects) for effects in selection.effects]
    return Limits(np.array(low), np.array(high))


def _highest_values(selection: Selection, effects: Array) -> Array:
    """Return each group's highest value on one axis, whose effects are [label, group].

    Each cell is a fractional knapsack: its selected rows go to the greatest effects first.
    """
    # To one group, the rest of a cell is one more label, and selecting it has no effect.
    rest = selection.sizes[:, None] - selection.flows.sum(axis=1)
    room = np.concatenate([selection.flows, rest[:, None]], axis=1)  # [cell, label, group]
    effects = np.vstack([effects, np.zeros_like(effects[0])])

    order = np.argsort(-effects, axis=0)
    effects = np.take_along_axis(effects, order, axis=0)
    room = np.take_along_axis(room, order[None], axis=1)

    room_ahead = room.cumsum(axis=1) - room
    taken = np.clip(selection.selected[:, None, None] - room_ahead, 0, room)
    return (taken.sum(axis=0) * effects).sum(axis=0)


def smallest_gap(selection: Selection) -> float:
    """Return the least that the widest difference between groups, on any axis, can be.

    With rest[o] the selected weight of the groups that are not compared, the linear program is::

        minimise    gap
        subject to  sum_{y, a} x[o, y, a] + rest[o] = selected[o]           for each cell
                    floor[axis] <= value[axis, a] <= floor[axis] + gap      for each axis and group
                    0 <= x <= flows,  0 <= rest <= sizes - sum_{y, a} flows

    Floors need two rows for each group, where differences would need two for each pair.
    """
    n_cells, _, n_groups = selection.flows.shape
    n_axes = len(selection.effects)
    total = selection.sizes.sum()  # x and rest are shares of it, to suit the solver's tolerances

    # The variables are x for each flow that has any weight, then rest, floor and gap.
    cell, label, group = np.nonzero(selection.flows)
    most_x = selection.flows[cell, label, group]
    most_rest = np.maximum(selection.sizes - selection.flows.sum(axis=(1, 2)), 0)
    bounds = [(0, most / total) for most in (*most_x, *most_rest)] + [(None, None)] * (n_axes + 1)
    only_gap = np.append(np.zeros(len(bounds) - 1), 1)

    # These three have a row for each (axis, group).
    by_group = summing_matrix(group, n_groups)
    value = sparse.vstack([by_group * (total * e[label, group]) for e in selection.effects])
    floor = sparse.kron(sparse.eye_array(n_axes), np.ones((n_groups, 1)))
    gap = np.ones((n_axes * n_groups, 1))

    rows = sparse.block_array(
        [
            [summing_matrix(cell, n_cells), sparse.eye_array(n_cells), None, None],
            [-value, None, floor, None],
            [value, None, -floor, -gap],
        ],
        format="csr",
    )
    equalities, inequalities = rows[:n_cells], rows[n_cells:]
    result = linprog(
        only_gap,
        A_ub=inequalities,
        b_ub=np.zeros(inequalities.shape[0]),
        A_eq=equalities,
        b_eq=selection.selected / total,
        bounds=bounds,
    )
    return float(result.fun) if result.success else 0.0  # no gap is below 0
