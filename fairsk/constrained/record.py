"""Sums over some rows that show what any mixture of the rules does to them."""

from dataclasses import dataclass

import numpy as np

from fairsk.solver.program import mixed_table
from fairsk.solver.rules import Rows
from fairsk.typing import Array

# With this many slices, each is 3% of the rows. Many strata and groups get fewer, to save memory.
_MOST_SLICES, _MOST_SLICE_COLUMNS = 32, 256
# Covariances grow with the square of the groups; past this, only variances are kept.
_MOST_COVARIANCE_COLUMNS = 24
_BLOCK_VALUES = 4_000_000  # products held at once


@dataclass(frozen=True)
class Record:
    """Each rule's table of the rows, and what its uncertainty needs.

    A mixture gives a row the rule that the row's hash picks, and identical rows share a hash. So
    `tables[rule, stratum, slice, decision, column]` is kept by slices of the hash's range, which
    shows what a mixture really decides. `products[rule, stratum, decision, label and pair]` sums
    the products of the rows' weights within each label: for each pair of groups, or just squares.
    """

    tables: Array
    products: Array

    def table(self, shares: Array) -> Array:
        """Return the table[stratum, decision, column] of a mixture with shares[stratum, rule]."""
        n_slices = self.tables.shape[2]
        ends = shares.cumsum(axis=1).T[:, :, None] * n_slices  # of each rule's range, in slices
        covered = (ends - np.arange(n_slices)).clip(0, 1)  # by the rules up to each one
        own = np.diff(covered, axis=0, prepend=0)  # [rule, stratum, slice]
        return (own[..., None, None] * self.tables).sum(axis=(0, 2))

    def spread(self, shares: Array) -> Array:
        """Return the products[stratum, decision, label and pair] of that mixture."""
        return mixed_table(self.products, shares)


def record_rules(
    rules: Array,
    *,
    cell_probabilities: Array,
    weights: Array,
    strata: Array,
    subset: Array,
    draws: Array | None,
    with_covariances: bool,
    error_weights: Array | None = None,
) -> Record:
    """Sum the weights[row, label, group] of the rows in `subset`. `draws` holds their hashes.

    The products are those of `error_weights`, if the uncertainty needs other weights than the sums.
    """
    n_strata, width = rules.shape[1], weights.shape[2]
    affordable = max(1, _MOST_SLICE_COLUMNS // (width * n_strata))
    n_slices = 1 if draws is None else min(_MOST_SLICES, affordable)
    slices = 0 if draws is None else (draws * n_slices).astype(np.int16)
    sliced = Rows(
        cell_probabilities,
        weights.reshape(len(weights), -1),
        strata=strata.astype(np.int16) * n_slices + slices,
        n_strata=n_strata * n_slices,
        subset=subset,
    )
    tables = sliced.tabulate(np.repeat(rules, n_slices, axis=1))

    in_pairs = with_covariances and width <= _MOST_COVARIANCE_COLUMNS
    n_values = len(subset) * weights.shape[1] * (width**2 if in_pairs else width)
    products = []
    for block in np.array_split(subset, 1 + n_values // _BLOCK_VALUES):
        own = (weights if error_weights is None else error_weights)[block]
        pairs = own[..., :, None] * own[..., None, :] if in_pairs else own**2
        rows = Rows(
            cell_probabilities[:, block],
            pairs.reshape(len(block), -1),
            strata=strata[block],
            n_strata=n_strata,
        )
        products.append(rows.tabulate(rules))
    return Record(
        tables=tables.reshape(len(rules), n_strata, n_slices, *tables.shape[2:]),
        products=np.sum(products, axis=0),
    )
