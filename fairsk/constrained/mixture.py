"""Deciding rows with a mixture of rules."""

from typing import Any, NamedTuple

import numpy as np

from fairsk.constrained.hashing import row_draws
from fairsk.inputs.frames import take_rows
from fairsk.typing import Array

# A student fits the average score of similar rows. Unless scores are close to the decisions,
# rows far on one side outweigh rows just on the other, and the student's boundary drifts.
_SHARPNESS = 25


class Mixture(NamedTuple):
    """The rules in use and their shares, the rule that ignores fairness, and the hash's seed."""

    rules: Array
    shares: Array
    plain: Array
    seed: int

    def logits(self, chances: Array, X: Any) -> Array:
        """Return a score for each row that is positive if it is selected, and never zero."""
        margins, plain = self.rules @ chances, self.plain @ chances
        selects = margins > 0
        decision = selects[0].copy()
        if len(split := np.flatnonzero(selects.any(axis=0) != selects.all(axis=0))):
            draws = row_draws(take_rows(X, split), self.seed)
            drawn = np.searchsorted(self.shares.cumsum()[:-1], draws, side="right")
            decision[split] = selects[drawn, split]
        # A margin is the plain one plus a price, so this scale keeps it within [-1, 1].
        sizes = np.abs(margins) / (np.maximum(1, np.abs(plain)) + np.abs(margins - plain))
        agreeing = self.shares[:, None] * (selects == decision)
        size = (agreeing * sizes).sum(axis=0) / agreeing.sum(axis=0)
        return _SHARPNESS * np.where(decision, 1, -1) * size.clip(1e-9)
