"""Decision rules, and the table that each makes of the rows.

Row i lies in stratum s(i), and in cell c with probability ``P[c, i]``. A rule is a price for each
stratum, decision and cell, and gives a row the decision with the highest expected price::

    decision(i) = argmax over d of  sum_c  rule[s(i), d, c] * P[c, i]

Only differences between decisions matter, so decision 0 always has the price zero, and wins ties.
A rule's table adds up the weights of the rows that get each decision::

    table[s, d, m] = sum of weights[i, m] over the rows i of stratum s with decision(i) = d
"""

from typing import NamedTuple, Protocol

import numpy as np

from fairsk.typing import Array

_CHUNK_ROWS = 4096  # times a few dozen rules, this stays in the processor's cache


class Tabulating(Protocol):
    """All that a search needs of the rows."""

    @property
    def n_strata(self) -> int: ...

    def tabulate(self, rules: Array) -> Array: ...


class _Chunk(NamedTuple):
    stratum: int
    probabilities: Array
    weights: Array
    total: Array


class Rows:
    """The rows to decide, in cache-sized chunks of one stratum each.

    Parameters
    ----------
    cell_probabilities : ndarray of shape (n_cells, n_rows)
        What a rule may know of each row.
    weights : ndarray of shape (n_rows, n_columns)
        What each row adds to the table.
    strata : ndarray of shape (n_rows,)
        Each row's stratum, from 0 to below `n_strata`.
    n_strata : int
        The length of the tables' stratum axis.
    subset : ndarray, default=None
        The rows to use; by default all.
    """

    def __init__(
        self,
        cell_probabilities: Array,
        weights: Array,
        *,
        strata: Array,
        n_strata: int,
        subset: Array | None = None,
    ) -> None:
        self.n_strata, self.n_columns = n_strata, weights.shape[1]
        subset = np.arange(len(weights)) if subset is None else subset
        self._chunks = []
        by_stratum = subset[np.argsort(strata[subset], kind="stable")]
        ends = np.bincount(strata[subset], minlength=n_strata).cumsum()
        for stratum, members in enumerate(np.split(by_stratum, ends[:-1])):
            for start in range(0, len(members), _CHUNK_ROWS):
                rows = members[start : start + _CHUNK_ROWS]
                # Single precision doubles the speed, and a chunk's sums lose nothing that matters.
                probabilities = cell_probabilities.take(rows, axis=1).astype(np.float32)
                own_weights = weights.take(rows, axis=0).astype(np.float32)
                total = own_weights.sum(axis=0, dtype=float)
                self._chunks.append(_Chunk(stratum, probabilities, own_weights, total))

    def totals(self) -> Array:
        """Return the weights[stratum, column] of all rows, whatever their decisions."""
        totals = np.zeros((self.n_strata, self.n_columns))
        for chunk in self._chunks:
            totals[chunk.stratum] += chunk.total
        return totals

    def tabulate(self, rules: Array) -> Array:
        """Turn rules[rule, stratum, decision, cell] into tables[the same three, column]."""
        n_rules, n_strata, n_decisions, _ = rules.shape
        tables = np.zeros((n_rules, n_strata, n_decisions, self.n_columns))
        narrow = rules.astype(np.float32)
        for chunk in self._chunks:
            prices = narrow[:, chunk.stratum]
            if n_decisions == 2:  # the usual case, at a tenth of the cost of an argmax
                margins = prices[:, 1] @ chunk.probabilities
                tables[:, chunk.stratum, 1] += np.greater(margins, 0, out=margins) @ chunk.weights
                continue
            decisions = decide(prices, chunk.probabilities)
            for decision in range(1, n_decisions):
                given = (decisions == decision).astype(np.float32)
                tables[:, chunk.stratum, decision] += given @ chunk.weights
        tables[:, :, 0] = self.totals() - tables[:, :, 1:].sum(axis=2)
        # A decision that nobody gets must come out as zero, not as single precision's rounding.
        rounding = 1e-6 * np.abs(tables).sum(axis=2, keepdims=True)
        return np.where(np.abs(tables) < rounding, 0, tables)


def decide(prices: Array, cell_probabilities: Array) -> Array:
    """Return decisions[rule, row], given one stratum's prices[rule, decision, cell]."""
    decisions = np.zeros((len(prices), cell_probabilities.shape[1]), dtype=np.uint8)
    best = np.zeros(decisions.shape, dtype=cell_probabilities.dtype)
    for decision in range(1, prices.shape[1]):
        expected = prices[:, decision] @ cell_probabilities
        # Decisions are tried in rising order, so the last one to win has the highest number.
        np.maximum(decisions, (expected > best) * np.uint8(decision), out=decisions)
        np.maximum(best, expected, out=best)
    return decisions


def priced_rule(prices: Array, cell_weights: Array) -> Array:
    """Return the rule[stratum, decision, cell] whose table is worth most at these prices.

    `prices` is [stratum, decision, column], and `cell_weights[cell, column]` is what a row of each
    cell adds to the table on average.
    """
    rule = prices @ cell_weights.T
    return rule - rule[:, :1]


def constant_rules(*, n_strata: int, n_decisions: int, n_cells: int) -> Array:
    """Return for each decision the rule that gives it to every row."""
    preferences = np.eye(n_decisions)
    preferences = preferences - preferences[:, :1]
    shape = n_decisions, n_strata, n_decisions, n_cells
    return np.broadcast_to(preferences[:, None, :, None], shape).copy()
