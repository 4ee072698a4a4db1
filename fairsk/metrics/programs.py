"""The linear programs behind bounds that have no closed form."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from fairsk.noise.channel import NoiseScenario
from fairsk.noise.flips import Rates
from fairsk.typing import Array


def smallest_gap(flows: Array, counts: Array, chosen: int, weights: Array) -> float:
    """Return the least gap over all ways to share each cell's selected rows among its members.

    `flows` is [cell, label, group] for the groups compared; `weights` is [axis, label, group].
    """
    n_cells, n_axes, n_groups = len(flows), len(weights), flows.shape[-1]
    scale = counts.sum()
    cell, label, group = np.nonzero(flows)
    others = np.maximum(counts.sum(axis=1) - flows.sum(axis=(1, 2)), 0)
    # Variables: selected rows of each flow and of other groups; each axis's floor; the gap.
    shares = _membership(cell, n_cells)
    values = sparse.vstack(
        [_membership(group, n_groups) * (scale * w[label, group]) for w in weights]
    )
    floors = sparse.kron(sparse.eye_array(n_axes), np.ones((n_groups, 1)))
    gap = np.ones((n_axes * n_groups, 1))
    rows = sparse.block_array(
        [
            [shares, sparse.eye_array(n_cells), None, None],
            [-values, None, floors, None],
            [values, None, -floors, -gap],
        ],
        format="csr",
    )
    caps = np.concatenate([flows[cell, label, group], others]) / scale
    result = linprog(
        np.arange(rows.shape[1]) == rows.shape[1] - 1,
        A_ub=rows[n_cells:],
        b_ub=np.zeros(2 * len(gap)),
        A_eq=rows[:n_cells],
        b_eq=counts[:, chosen] / scale,
        bounds=[*((0, cap) for cap in caps), *[(None, None)] * (n_axes + 1)],
    )
    return float(result.fun) if result.success else 0.0


class RangeProgram:
    """All the ways to explain a table with rates in their ranges, as a linear-fractional LP.

    The variables are weights[true label, true group, label, group, prediction], and last the
    Charnes-Cooper scale that sets a rate's denominator to 1.
    """

    def __init__(
        self,
        counts: Array,
        group: list[tuple[Rates, ...]],
        label: tuple[Rates, ...],
        plan: NoiseScenario,
    ) -> None:
        n_classes, _, self.n_groups = counts.shape
        self.total = counts.sum()
        if len(group) > 1:
            joint = NoiseScenario(plan.group).channel(counts.sum(axis=1)).group
            group = [(Rates(np.asarray(joint)),)]
        y, a, z, b, p = np.indices((n_classes, self.n_groups) * 2 + (n_classes,)).reshape(5, -1)
        possible = ((y == z) | bool(label)) & ((a == b) | bool(group))
        self.y, self.a, z, b, self.p = (index[possible] for index in (y, a, z, b, p))
        observed = _membership(np.ravel_multi_index((z, self.p, b), counts.shape), counts.size)
        self.equal = sparse.hstack([observed, -counts.reshape(-1, 1) / self.total])
        limits = [_rate_limits(ends, self.y, self.a, b) for ends in group]
        limits += [_rate_limits(label, self.a, self.y, z)] if label else []
        within = sparse.vstack(limits)
        self.within = sparse.hstack([within, sparse.csr_array((within.shape[0], 1))])

    def highest(self, hit: Array, among: Array, extra_hits: float) -> Array:
        """Return each group's highest share of `hit` cells in `among`; NaN if nothing fits."""
        rates = np.full(self.n_groups, np.nan)
        for group in range(self.n_groups):
            numerator, denominator = (
                np.append(mask[self.y, self.p] & (self.a == group), extra_hits / self.total)
                for mask in (hit, among)
            )
            result = linprog(
                -numerator,
                A_ub=self.within,
                b_ub=np.zeros(self.within.shape[0]),
                A_eq=sparse.vstack([self.equal, denominator[None]]),
                b_eq=np.append(np.zeros(self.equal.shape[0]), 1),
            )
            if result.success:
                rates[group] = -result.fun
        return rates


def _rate_limits(ends: tuple[Rates, ...], stratum: Array, true: Array, seen: Array) -> Array:
    """Return rows r with r . weights <= 0 for each rate's lower and upper limit."""
    low, high = ends[0], ends[-1]
    size = low.matrix.shape[-1]
    row, column = (seen, true) if high.posterior else (true, seen)
    if high.posterior and len(high.matrix) == 1:
        stratum = np.zeros_like(stratum)
    shape = stratum.max() + 1, size, size
    cells = _membership(np.ravel_multi_index((stratum, row, column), shape), int(np.prod(shape)))
    totals = _membership(stratum * size + row, shape[0] * size)[np.arange(cells.shape[0]) // size]
    # A range limits how often a value is kept, not where its flips go.
    limited = np.broadcast_to(np.eye(size, dtype=bool) | (len(ends) == 1), shape).ravel()
    least, most = (np.broadcast_to(r.matrix, shape).reshape(-1, 1) for r in (high, low))
    rows = [(totals * least - cells).tocsr()[limited], (cells - totals * most).tocsr()[limited]]
    return sparse.vstack(rows)


def _membership(index: Array, size: int) -> sparse.csr_array:
    """Return the matrix that sums variables by their index."""
    entries = np.ones(len(index)), (index, np.arange(len(index)))
    return sparse.csr_array(entries, shape=(size, len(index)))
