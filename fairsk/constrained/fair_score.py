"""The label's probability, shifted so that a cut-off on it gives the fair decisions.

With two classes and eta the second's probability, a rule selects a row if ``eta A > (1 - eta) B``,
where A and B are the row's expected prices under each label. The plain rule has its own, A0 and
B0, and selects above the threshold. So the rule is that same threshold on::

    score = expit( logit(eta) + log(A / A0) - log(B / B0) )

Where no constraint binds, the score is eta. With more classes, each one's probability is multiplied
by ``exp(price shift / largest probability)``, which agrees with the rule to first order.

A mixture is scored by the mean of its rules. A row that is decided otherwise, by its hash or by the
floors on A and B, is moved just across the threshold.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from fairsk.constrained.decisions import by_stratum
from fairsk.typing import Array

# A price can reach zero, which would make a score certain. Under parity on Adult, this floor gives
# a log loss 0.006 below that of 0.2. At 0.4, a student drifts past the budget.
_FLOOR = 0.35
_MOST_LOG_SHIFT = 3.0
_SUREST = 1e-9  # keeps logits finite, where taking label noise out gives a probability past 0 or 1
_JUST_ACROSS = 1e-5  # in logits; it survives rounding to single precision
_NEWTON_STEPS = 5  # for a level: each one about doubles the digits that are right


@dataclass(frozen=True)
class FairScore:
    """A rule and the plain one as prices[stratum, decision, cell], and how to read them.

    `label_map[true class, cell]` turns cells' probabilities into true classes'. `threshold` is
    the plain rule's cut-off on the second of two classes, and `level` is added to all logits and
    to the threshold's. With more classes, `picks_likeliest` says that decisions are the argmax.
    `floor` is the least share of its plain value that A or B counts as.
    """

    rule: Array
    plain: Array
    label_map: Array
    threshold: float | None
    level: float
    picks_likeliest: bool
    floor: float = _FLOOR

    @property
    def cut_off(self) -> float:
        """The second class's score above which it is decided."""
        assert self.threshold is not None
        return float(expit(logit(self.threshold) + self.level)) if self.level else self.threshold

    def probabilities(self, cells: Array, strata: Array, decisions: Array) -> Array:
        """Return scores[row, class] that agree with the decisions."""
        if self.threshold is None:
            return self._of_many_classes(cells, strata, decisions)
        margins = self.logits(cells, strata) - logit(self.threshold)
        sides = np.where(decisions, 1.0, -1.0)
        # The further a row was on the wrong side, the nearer the threshold it stays.
        moved = sides * _JUST_ACROSS / (1 + np.abs(margins))
        margins = np.where(sides * margins > _JUST_ACROSS, margins, moved)
        second = expit(margins + logit(self.threshold) + self.level)
        return np.column_stack([1 - second, second])

    def logits(self, cells: Array, strata: Array) -> Array:
        """Return the shifted logit of the second of two classes, before the level."""
        first, second = slice(len(cells) // 2), slice(len(cells) // 2, None)
        weighted, true = [], []
        for label, sign in ((first, -1), (second, 1)):
            own = sign * _expected(self.rule[:, 1:, label], cells[label], strata)[0]
            plain = sign * (self.plain[0, 1, label] @ cells[label])
            ratio = np.divide(own, plain, out=np.ones_like(own), where=plain > 0).clip(self.floor)
            weighted.append(ratio * cells[label].sum(axis=0))
            true.append(ratio * (self.label_map[1, label] @ cells[label]))
        return logit(((true[0] + true[1]) / (weighted[0] + weighted[1])).clip(_SUREST, 1 - _SUREST))

    def _of_many_classes(self, cells: Array, strata: Array, decisions: Array) -> Array:
        scores = (self.label_map @ cells).clip(_SUREST)
        shifts = _expected(self.rule - self.plain, cells, strata) / scores.max(axis=0)
        scores *= np.exp((shifts - shifts.mean(axis=0)).clip(-_MOST_LOG_SHIFT, _MOST_LOG_SHIFT))
        if self.picks_likeliest:
            beaten = np.flatnonzero(scores.argmax(axis=0) != decisions)
            scores[decisions[beaten], beaten] = scores[:, beaten].max(axis=0) * (1 + _JUST_ACROSS)
        return (scores / scores.sum(axis=0)).T


def calibrating_level(logits: Array, mean: float) -> float:
    """Return what must be added to the logits for their probabilities to have this mean."""
    level = 0.0
    for _ in range(_NEWTON_STEPS):
        scores = expit(logits + level)
        slope = (scores * (1 - scores)).mean() + _SUREST
        level += float(np.clip((mean - scores.mean()) / slope, -1, 1))
    return level


def _expected(prices: Array, cells: Array, strata: Array) -> Array:
    """Return expected prices[decision, row], each row under its stratum's."""
    expected = np.empty((prices.shape[1], cells.shape[1]))
    for stratum, rows in by_stratum(strata, len(prices)):
        expected[:, rows] = prices[stratum] @ cells[:, rows]
    return expected
