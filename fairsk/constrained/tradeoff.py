"""The rules for every budget, and their record on rows that did not choose them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsk.constrained.record import Record
from fairsk.membership.base import Membership
from fairsk.membership.tables import Table
from fairsk.metrics.definitions import Metric
from fairsk.metrics.estimates import Estimates
from fairsk.solver.search import Candidates, best_shares
from fairsk.typing import Array

CURVE_COLUMNS = ["budget", "gap", "accuracy", "selection_rate", "mixed_share"]
_CURVE_POINTS = 20
# Skill below half a point is chance, and losing it is no loss.
_LEAST_SKILL = 0.005


@dataclass(frozen=True)
class Frontier:
    """All that is needed to meet any budget: sums over the rows, and no rows.

    The first `candidates` were chosen on all rows, and each of the others without the rows of one
    of the `records`. `patterns[rule, :]` holds the first ones' decisions on a shuffled sample.
    """

    candidates: list[Candidates]
    records: list[Record]
    patterns: Array
    classes: tuple[Any, ...]
    positive: int
    groups: tuple[Any, ...]
    estimators: tuple[str, ...]
    soft: bool
    allow_mixing: bool

    def shares(self, budgets: list[float]) -> list[list[Array]]:
        """Return shares[stratum, rule], for each budget and each set of candidates."""
        limit_sets = [[budget] for budget in budgets]
        return best_shares(self.candidates, limit_sets, allow_mixing=self.allow_mixing)

    def mixed_share(self, shares: Array) -> float:
        """Return the share of rows on which the rules in use disagree."""
        used = self.patterns[shares[0] > 0]
        split = np.bitwise_or.reduce(used) & ~np.bitwise_and.reduce(used)
        return float(np.unpackbits(split).mean())

    def lost_skill(self, shares: Array) -> float:
        """Return the share of the objective above a constant guess that a mixture gives up."""
        found = self.candidates[0]
        utilities = found.problem.utilities(found.tables)
        best = utilities.sum(axis=1).max()
        skill = best - utilities[: found.plain].sum(axis=1).max()
        lost = best - (shares.T * utilities).sum()
        return float(min(lost / skill, 1)) if skill > _LEAST_SKILL else 0.0

    def estimates(self, shares: list[Array], membership: Membership) -> Estimates:
        """Pool the folds' held-out decisions, each under its own mixture."""
        folds = list(zip(self.records, shares[1:]))
        sums = self._by_label(sum(record.table(own) for record, own in folds))
        products = self._by_label(sum(record.spread(own) for record, own in folds))
        return Estimates.from_sums(
            self._tables(sums, products),
            membership,
            classes=self.classes,
            positive=self.positive,
            groups=self.groups,
        )

    def curve(self, metric: Metric, membership: Membership, budget: float) -> Array:
        """Return `CURVE_COLUMNS` for this budget, and others from the strictest to none."""
        plain = [each.alone(each.plain) for each in self.candidates]
        loosest = np.nan_to_num(self.estimates(plain, membership).value(metric), nan=0.5)
        spaced = np.linspace(0 if metric.is_gap else 1, loosest, _CURVE_POINTS)
        budgets, rows = np.union1d(spaced, budget).tolist(), []
        for limit, shares in zip(budgets, self.shares(budgets)):
            held_out, mixed = self.estimates(shares, membership), self.mixed_share(shares[0])
            decisions = held_out.tally.recorded.sum(axis=(0, 1, 3))
            selected = decisions[self.positive] / decisions.sum()
            rows.append([limit, held_out.value(metric), held_out.accuracy(), selected, mixed])
        return np.array(rows)

    def _by_label(self, sums: Any) -> Array:
        """Turn sums[stratum, decision, label and rest] into [stratum, label, decision, rest]."""
        return np.swapaxes(sums.reshape(*sums.shape[:2], len(self.classes), -1), 1, 2)

    def _tables(self, sums: Array, products: Array) -> dict[str, Table]:
        """Give each estimator its own columns of the sums, with their uncertainty."""
        if not self.soft:
            return {"recorded": Table(sums, squares=products.clip(0))}
        if products.shape == sums.shape:
            # Without covariances, twice the variances still bound that of any difference.
            products = 2 * products[..., None] * np.eye(sums.shape[-1])
        covariances, tables = products.reshape(*sums.shape, -1), {}
        for position, name in enumerate(self.estimators):
            own = slice(position * len(self.groups), (position + 1) * len(self.groups))
            tables[name] = Table(sums[..., own], covariances=covariances[..., own, own])
        return tables
