"""Deciding rows with a mixture of rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsk.constrained.hashing import row_draws
from fairsk.inputs.frames import take_rows
from fairsk.typing import Array

# A student fits the average score of similar rows. Unless scores are close to the decisions,
# rows far on one side outweigh rows just on the other, and the student's boundary drifts.
_SHARPNESS = 25


@dataclass(frozen=True)
class Mixture:
    """The rules in use and their shares[stratum, rule], the plain rule, and the hash's seed."""

    rules: Array
    shares: Array
    plain: Array
    seed: int

    def logits(self, cell_probabilities: Array, X: Any) -> Array:
        """Return a score for each row that is positive if it gets the second class, never zero."""
        margins = self.rules[:, 0, 1] @ cell_probabilities
        plain, shares = self.plain[0, 1] @ cell_probabilities, self.shares[0]
        selects = margins > 0
        decision = selects[0].copy()
        if len(split := np.flatnonzero(selects.any(axis=0) != selects.all(axis=0))):
            draws = row_draws(take_rows(X, split), self.seed)
            drawn = np.searchsorted(shares.cumsum()[:-1], draws, side="right")
            decision[split] = selects[drawn, split]
        # A margin is the plain one plus a price, so this scale keeps it within [-1, 1].
        sizes = np.abs(margins) / (np.maximum(1, np.abs(plain)) + np.abs(margins - plain))
        agreeing = shares[:, None] * (selects == decision)
        size = (agreeing * sizes).sum(axis=0) / agreeing.sum(axis=0)
        return _SHARPNESS * np.where(decision, 1, -1) * size.clip(1e-9)
