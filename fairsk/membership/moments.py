"""Sums of products of group probabilities: the additive summary that replaces group counts."""

import math
from typing import NamedTuple

import numpy as np

from fairsk.inputs.columns import Coded
from fairsk.inputs.groups import cell_index
from fairsk.inputs.labels import Labels
from fairsk.inputs.probabilities import Memberships
from fairsk.typing import Array

_MOST_MOMENTS = 50_000_000


class Moments(NamedTuple):
    """Weighted sums products[stratum, label, prediction, group, group] of probabilities.

    `squares` is the same with squared survey weights. See `Tally` for the other fields.
    """

    products: Array
    stratum_sizes: Array
    unknown: Array
    squares: Array | None = None
    n_rows: Array | None = None
    n_unknown: int = 0
    likeliest: Array | None = None
    mixing: Array | None = None


def moment_cells(
    labels: Labels, strata: Coded | None, n_groups: int
) -> tuple[Array, tuple[int, ...]]:
    """Return each row's (stratum, label, prediction) cell, and the shape of the moments."""
    strata = strata or Coded(np.zeros_like(labels.true), ())
    shape = len(strata.values) + 1, len(labels.classes), len(labels.classes)
    if math.prod(shape) * n_groups**2 > _MOST_MOMENTS:
        raise ValueError(
            f"strata x (classes x groups) squared is past the limit of {_MOST_MOMENTS:,} for "
            "group probabilities. Merge strata or small groups."
        )
    cells = cell_index((strata.codes, labels.true, labels.predicted), shape)
    return cells, (*shape, n_groups, n_groups)


def row_moments(
    labels: Labels,
    members: Memberships,
    weights: Array | None,
    squares: Array | None,
    *,
    detail: bool,
) -> Moments:
    """Sum the moments over rows in memory."""
    chances, known = members.probabilities, members.known
    n_groups = len(members.values)
    cells, shape = moment_cells(labels, members.strata, n_groups)
    order = np.argsort(cells, kind="stable")
    sizes = np.bincount(cells, minlength=math.prod(shape[:3]))
    ends = sizes.cumsum()
    by_cell = chances.T.take(order, axis=1)

    def products(row_weights: Array | None) -> Array:
        scaled = by_cell if row_weights is None else by_cell * np.sqrt(row_weights)[order]
        sums = np.zeros((len(sizes), n_groups, n_groups))
        for cell in np.flatnonzero(sizes):
            block = scaled[:, ends[cell] - sizes[cell] : ends[cell]]
            sums[cell] = block @ block.T
        return sums.reshape(shape)

    def lost(row_weights: Array | None) -> Array:
        kept = None if row_weights is None else row_weights[~known]
        return np.bincount(cells[~known], kept, minlength=len(sizes)).reshape(shape[:3])

    stratum_sizes = (sizes.reshape(shape[:3]) - lost(None)).sum(axis=(1, 2))
    moments = Moments(products(weights), stratum_sizes, lost(weights).sum(axis=0).astype(float))
    if not detail:
        return moments
    weighted = chances if weights is None else chances * weights[:, None]
    likeliest, mixing = by_likeliest(labels, chances.argmax(axis=1), weighted)
    return moments._replace(
        squares=None if squares is None else products(squares),
        n_rows=chances.sum(axis=0),
        n_unknown=int((~known).sum()),
        likeliest=likeliest,
        mixing=mixing,
    )


def by_likeliest(labels: Labels, likeliest: Array, weighted: Array) -> tuple[Array, Array]:
    """Sum weighted probabilities by the likeliest group, as `Tally`'s counts and mixing."""
    shape = len(labels.classes), len(labels.classes), weighted.shape[1]
    cells = cell_index((labels.true, labels.predicted, likeliest), shape).astype(np.intp)
    sums = np.array([np.bincount(cells, column, math.prod(shape)) for column in weighted.T])
    sums = sums.reshape(-1, *shape)
    return sums.sum(axis=0), sums.sum(axis=(1, 2)).T
