"""The rules for every budget, and their record on rows that did not choose them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairsk.constrained.problem import mix
from fairsk.constrained.search import Pool
from fairsk.membership.base import Membership
from fairsk.membership.tables import Table
from fairsk.metrics.definitions import Metric
from fairsk.metrics.estimates import Estimates
from fairsk.typing import Array

CURVE_COLUMNS = ["budget", "gap", "accuracy", "selection_rate", "mixed_share"]
_CURVE_POINTS = 20


class HeldOut(NamedTuple):
    """One fold's record under the rules that were chosen without it.

    `selected[rule, label, slice, view and group]` sums weights by slice of the rows' hashes, so
    that it shows what a mixture really decides. `spread[rule, label, :]` sums their products.
    """

    selected: Array
    spread: Array


@dataclass(frozen=True)
class Frontier:
    """All that is needed to meet any budget: sums over the rows, and no rows.

    The first pool was chosen on all rows, and each other one without the fold in `held_out`.
    `patterns` packs the first pool's decisions on a sample, for `mixed_share`.
    """

    pools: list[Pool]
    held_out: list[HeldOut]
    patterns: Array
    classes: tuple[Any, ...]
    positive: int
    groups: tuple[Any, ...]
    views: tuple[str, ...]
    soft: bool
    allow_mixing: bool

    def shares(self, budgets: list[float]) -> list[list[Array]]:
        """Return each rule's share, for each budget and pool."""
        tasks = [(pool, budget) for budget in budgets for pool in self.pools]
        if self.allow_mixing:
            found = [s.shares for s in mix([(p.problem, p.selected, b) for p, b in tasks])]
        else:
            found = [1.0 * (np.arange(len(p.rules)) == p.best_single(b)) for p, b in tasks]
        return [
            found[start : start + len(self.pools)]
            for start in range(0, len(found), len(self.pools))
        ]

    def mixed_share(self, shares: Array) -> float:
        """Return the share of rows on which the rules in use disagree."""
        used = self.patterns[shares > 0]
        split = np.bitwise_or.reduce(used) & ~np.bitwise_and.reduce(used)
        return float(np.unpackbits(split).mean())

    def estimates(self, shares: list[Array], membership: Membership) -> Estimates:
        """Pool the folds' held-out decisions, each under its own mixture."""
        table: Any = 0
        spread: Any = 0
        for fold, own in zip(self.held_out, shares[1:]):
            n_slices = fold.selected.shape[2]
            ends = np.append(0, own.cumsum())[:, None] * n_slices - np.arange(n_slices)
            chosen = np.einsum("rs,rysc->yc", np.diff(ends.clip(0, 1), axis=0), fold.selected)
            table = table + self._by_decision(chosen, fold.selected[1].sum(axis=1))
            spread = spread + self._by_decision(np.tensordot(own, fold.spread, 1), fold.spread[1])
        names: Any = {"classes": self.classes, "positive": self.positive, "groups": self.groups}
        size = len(self.groups)
        table = np.where(np.abs(table) < 1e-6 * table.sum(), 0, table)  # float32's rounding
        if not self.soft:
            counted = Table(table[None], squares=spread.clip(0)[None])
            return Estimates.from_sums({"recorded": counted}, membership, **names)
        if spread.shape[-1] == table.shape[-1]:
            # Without covariances, twice the variances still bound that of any difference.
            spread = 2 * spread[..., None] * np.eye(table.shape[-1])
        spread = spread.reshape(2, 2, table.shape[-1], -1)
        parts = {view: slice(i * size, (i + 1) * size) for i, view in enumerate(self.views)}
        tables = {
            view: Table(table[None, ..., part], covariances=spread[None, ..., part, part])
            for view, part in parts.items()
        }
        return Estimates.from_sums(tables, membership, **names)

    def curve(self, metric: Metric, membership: Membership, budget: float) -> Array:
        """Return `CURVE_COLUMNS` for this budget, and others from the strictest to none."""
        plain = [1.0 * (np.arange(len(pool.rules)) == 2) for pool in self.pools]
        loosest = np.nan_to_num(self.estimates(plain, membership).value(metric), nan=0.5)
        spaced = np.linspace(0 if metric.is_gap else 1, loosest, _CURVE_POINTS)
        budgets, rows = np.union1d(spaced, budget).tolist(), []
        for limit, shares in zip(budgets, self.shares(budgets)):
            held_out, mixed = self.estimates(shares, membership), self.mixed_share(shares[0])
            decisions = held_out.tally.recorded.sum(axis=(0, 1, 3))
            selected = decisions[self.positive] / decisions.sum()
            rows.append([limit, held_out.value(metric), held_out.accuracy(), selected, mixed])
        return np.array(rows)

    def _by_decision(self, chosen: Array, everyone: Array) -> Array:
        pair = [everyone - chosen, chosen]
        return np.stack(pair if self.positive else pair[::-1], axis=1)
