"""Deciding rows with a mixture of rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsk.constrained.hashing import row_draws
from fairsk.inputs.frames import take_rows
from fairsk.solver.rules import decide
from fairsk.typing import Array


@dataclass(frozen=True)
class Mixture:
    """The rules[rule, stratum, decision, cell] in use, their shares[stratum, rule], and a hash."""

    rules: Array
    shares: Array
    seed: int
    reads_dates: bool = True

    def decide(self, cell_probabilities: Array, strata: Array, X: Any) -> Array:
        """Return each row's decision. Where the rules disagree, the row's hash picks one."""
        decisions = np.zeros(len(strata), dtype=np.uint8)
        for stratum, rows in by_stratum(strata, len(self.shares)):
            used = np.flatnonzero(self.shares[stratum])
            votes = decide(self.rules[used, stratum], cell_probabilities[:, rows])
            chosen = votes[0].copy()
            if len(split := np.flatnonzero((votes != chosen).any(axis=0))):
                undecided = take_rows(X, np.arange(len(strata))[rows][split])
                draws = row_draws(undecided, self.seed, reads_dates=self.reads_dates)
                ends = self.shares[stratum, used].cumsum()
                chosen[split] = votes[np.searchsorted(ends[:-1], draws, side="right"), split]
            decisions[rows] = chosen
        return decisions


def by_stratum(strata: Array, n_strata: int) -> list[tuple[int, Array | slice]]:
    """Return each stratum that has rows, with an index of those."""
    if n_strata == 1:
        return [(0, slice(None))]
    return [(int(stratum), np.flatnonzero(strata == stratum)) for stratum in np.unique(strata)]
