"""The scores that a student is taught for a rule.

The fair score has a floor, and pushes some rows just across the threshold, which no student can
follow. So a student of two classes is taught the smooth part alone, made as strong as it must be::

    logit(lesson) = logit(eta) + strength * (the rule's shift)

The strength is the least at which the lesson's own decisions, plus the student's drift, meet the
limits. Far from the cut-off the shift fades out, so that those rows keep their true risk. With more
classes, the lesson is the rule's score as it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from fairsk.constrained.decisions import Mixture
from fairsk.constrained.drift import excess
from fairsk.constrained.fair_score import FairScore, calibrating_level
from fairsk.constrained.posing import Posing
from fairsk.solver.problem import Constraint, Problem
from fairsk.typing import Array

_STRENGTHS = np.geomspace(0.5, 4, 70)  # steps of 3%, which move a gap by under half a point
# Under a capacity the level is free, so the shift can mostly lift one group and spare the rest.
_CAPACITY_FLOOR = 0.6
# A row this many logits from the cut-off keeps a third of its shift. It is decided alike anyway.
_FADE = 3.0
_QUANTILE_ROWS = 10_000  # which place a capacity to within half a point
# Changes of all logits to consider. The largest moves even odds by twelve points.
_LEVELS = np.linspace(-0.5, 0.5, 41)


class Lesson(NamedTuple):
    """Scores[row, class] to learn, and the table of their own decisions."""

    scores: Array
    table: Array


@dataclass(frozen=True)
class Lessons:
    """A teacher's score, and the rows to teach: their cells[cell, row] and their strata.

    `posing` holds those of them that are `labelled`. `second_share` is the share that any capacity
    gives to the second of two classes.
    """

    score: FairScore
    cells: Array
    strata: Array
    labelled: Array
    posing: Posing
    second_share: float | None

    def scores_of(self, rule: Array) -> Lesson:
        """Return a rule's own fair score."""
        alone = Mixture(rule[None], np.ones((len(rule), 1)), seed=0)
        decisions = alone.decide(self.cells, self.strata, X=None)
        scores = replace(self.score, rule=rule).probabilities(self.cells, self.strata, decisions)
        return Lesson(scores, self.table(decisions))

    def for_rule(
        self, rule: Array, limits: Sequence[Constraint], *, drift: Array, allowed: Array
    ) -> Lesson:
        """Return the lesson for a student with this drift, within the fairness `limits`."""
        if self.score.threshold is None:
            return self.scores_of(rule)
        floor = self.score.floor if self.second_share is None else _CAPACITY_FLOOR
        plain = replace(self.score, rule=self.score.plain).logits(self.cells, self.strata)
        shift = replace(self.score, rule=rule, floor=floor).logits(self.cells, self.strata) - plain

        cut_offs = np.full(len(_STRENGTHS), logit(self.score.threshold))
        if self.second_share is not None:
            some = self.labelled[self.posing.choosing]
            step = 1 + len(some) // _QUANTILE_ROWS
            logits = plain[some[::step]] + _STRENGTHS[:, None] * shift[some[::step]]
            weights = self.posing.outlook.label_weights.sum(axis=0)[::step].clip(0)
            options = {"weights": weights, "method": "inverted_cdf"}
            cut_offs = np.quantile(logits, 1 - self.second_share, axis=1, **options)
        prices = np.column_stack([np.ones(len(_STRENGTHS)), _STRENGTHS, -cut_offs])
        tables = self._tables(prices, features=np.array([plain, shift, np.ones_like(plain)]))
        weakest = excess(limits, tables + drift, allowed=allowed, tolerant=False).clip(0).argmin()

        shift *= _STRENGTHS[weakest]
        logits = plain + shift * np.exp(-(((plain + shift - cut_offs[weakest]) / _FADE) ** 2))
        if self.second_share is not None:
            logits += calibrating_level(logits, mean=expit(plain).mean())
        return Lesson(expit(np.column_stack([-logits, logits])), tables[weakest])

    def best_level(
        self, margins: Array | None, problem: Problem, *, allowed: Array
    ) -> tuple[tuple[float, float], float]:
        """Return what best to add to a student's logits, after its excess and negated utility."""
        assert margins is not None
        second = expit(margins)
        prices = np.column_stack([-np.ones(len(_LEVELS)), np.exp(_LEVELS)])
        tables = self._tables(prices, features=np.array([1 - second, second]))
        excesses = excess(problem.constraints, tables, allowed=allowed).clip(0)
        ranks = list(zip(excesses.tolist(), (-problem.utilities(tables).sum(axis=1)).tolist()))
        # Of the levels that decide alike, the middle one leaves most room for the refit's error.
        return min(ranks), float(np.median(_LEVELS[[rank == min(ranks) for rank in ranks]]))

    def table(self, decisions: Array) -> Array:
        """Return the table[stratum, decision, column] of all rows' decisions."""
        rule, as_cells = self.as_rule(decisions)
        return self.posing.solver_rows(as_cells).tabulate(rule)[0]

    def as_rule(self, decisions: Array) -> tuple[Array, Array]:
        """Return one rule, and probabilities[cell, labelled row], that give these decisions."""
        n_strata, n_decisions, _ = self.score.rule.shape
        identity = np.eye(n_decisions)
        rule = np.tile(identity - identity[0], (1, n_strata, 1, 1))
        return rule, identity[:, decisions[self.labelled]]

    def _tables(self, prices: Array, *, features: Array) -> Array:
        """Return the tables of deciding the second class where prices[n, :] @ features > 0."""
        rules = np.zeros((len(prices), len(self.score.rule), 2, len(features)))
        rules[:, :, 1] = prices[:, None]
        return self.posing.solver_rows(features[:, self.labelled]).tabulate(rules)
