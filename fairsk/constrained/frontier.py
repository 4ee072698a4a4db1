"""The rules for every budget, and their record on rows that did not choose them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag

from fairsk.constrained.evidence import Evidence
from fairsk.constrained.problem import mix, pose
from fairsk.constrained.sample import Sample
from fairsk.constrained.search import Pool, Rows, find_rules
from fairsk.inputs.columns import Array
from fairsk.metrics.definitions import METRICS
from fairsk.metrics.estimates import Estimates
from fairsk.metrics.tally import Tally
from fairsk.noise.spec import NoiseSpec

_SAMPLED_ROWS = 8192
_MOST_COVARIANCE_COLUMNS = 24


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

    def estimates(self, shares: list[Array], spec: NoiseSpec) -> Estimates:
        """Pool the folds' held-out decisions, each under its own mixture."""
        table: Any = 0
        spread: Any = 0
        for fold, own in zip(self.held_out, shares[1:]):
            n_slices = fold.selected.shape[2]
            ends = np.append(0, own.cumsum())[:, None] * n_slices - np.arange(n_slices)
            chosen = np.einsum("rs,rysc->yc", np.diff(ends.clip(0, 1), axis=0), fold.selected)
            table = table + self._by_decision(chosen, fold.selected[1].sum(axis=1))
            spread = spread + self._by_decision(np.tensordot(own, fold.spread, 1), fold.spread[1])
        basics, size = (self.classes, self.positive, self.groups), len(self.groups)
        table = np.where(np.abs(table) < 1e-6 * table.sum(), 0, table)  # float32's rounding
        if not self.soft:
            return Estimates(Tally(*basics, table, np.zeros((2, 2)), squares=spread.clip(0)), spec)
        if spread.shape[-1] == table.shape[-1]:
            # Without covariances, twice the variances still bound that of any difference.
            spread = 2 * spread[..., None] * np.eye(table.shape[-1])
        spread = spread.reshape(2, 2, table.shape[-1], -1)
        parts = {view: slice(i * size, (i + 1) * size) for i, view in enumerate(self.views)}
        tables = {view: table[..., part] for view, part in parts.items()}
        covariances = {view: spread[..., part, part] for view, part in parts.items()}
        tally = Tally(*basics, table[..., :size], np.zeros((2, 2)), tables, covariances=covariances)
        return Estimates(tally, spec)

    def _by_decision(self, chosen: Array, everyone: Array) -> Array:
        pair = [everyone - chosen, chosen]
        return np.stack(pair if self.positive else pair[::-1], axis=1)


def trace_frontier(
    constraint: str,
    positive: int,
    sample: Sample,
    chances: Array,
    evidence: Evidence,
    tests: list[Array],
    draws: Array | None,
) -> Frontier:
    """Find the rules. `chances` is [cell, row]; `draws` holds the rows' hashes, if they may mix."""
    metric, n_groups = METRICS[constraint], len(sample.groups.values)
    rows = Rows(chances, evidence.shrunk * sample.weights[:, None], sample.labels, tests)
    seen, everyone = sample.masses(sample.members), np.ones((1, len(chances)))
    present = seen.sum(axis=0) > 0
    # The records must show that each rate exists; the group model alone would make one up.
    records = np.stack([sample.masses(view) for view, _ in sample.views.values()], axis=1)
    unbiased = evidence.unbiased * sample.weights[:, None]
    products = block_diag(*(u.T @ u for u in (unbiased[sample.labels == y] for y in (0, 1))))
    pose(metric, positive, sample.plans, records, products, present, sample.groups.values)
    problems = {}
    for left_out in (None, *range(len(tests))):
        masses = rows.selected(everyone, left_out).reshape(2, -1, n_groups)
        share = 1 if left_out is None else 1 - len(tests[left_out]) / len(sample.labels)
        problems[left_out] = pose(metric, positive, sample.plans, masses, share * products, present)
    pricing = block_diag(*[np.hstack([matrix for _, matrix in sample.views.values()]).T] * 2)
    pools = find_rules(rows, problems, pricing * len(sample.labels), draws is not None)
    soft = not sample.known.all() or "" not in sample.views
    weighted = unbiased if soft else sample.members * sample.weights[:, None]
    weighted = weighted * np.tile(present, len(sample.views))
    held_out = [
        _record(rows, pool.rules, fold, weighted, draws, soft)
        for fold, pool in enumerate(pools[1:])
    ]
    cumulative = sample.weights.cumsum()
    spaced = np.searchsorted(
        cumulative, (np.arange(_SAMPLED_ROWS) + 0.5) / _SAMPLED_ROWS * cumulative[-1]
    )
    spaced = np.random.default_rng(0).permutation(spaced)  # so that a bit points to no row
    patterns = np.packbits(pools[0].rules @ chances[:, spaced] > 0, axis=1)
    names = sample.classes, positive, sample.groups.values, tuple(sample.views)
    return Frontier(pools, held_out, patterns, *names, soft, draws is not None)


def _record(
    rows: Rows, rules: Array, fold: int, weighted: Array, draws: Array | None, soft: bool
) -> HeldOut:
    width = weighted.shape[1]
    n_slices = 1 if draws is None else max(1, 64 // width)
    in_full = soft and width <= _MOST_COVARIANCE_COLUMNS
    selected = np.zeros((len(rules), 2, n_slices * width))
    spread = np.zeros((len(rules), 2, width**2 if in_full else width))
    for label, chunk, decisions in rows.decisions(rules, fold):
        part, decisions = weighted[chunk].astype(np.float32), decisions.astype(np.float32)
        sliced = np.zeros((len(chunk), n_slices, width), dtype=np.float32)
        sliced[
            np.arange(len(chunk)), 0 if draws is None else (draws[chunk] * n_slices).astype(int)
        ] = part
        selected[:, label] += decisions @ sliced.reshape(len(chunk), -1)
        products = part[:, :, None] * part[:, None] if in_full else part**2
        spread[:, label] += decisions @ products.reshape(len(chunk), -1)
    return HeldOut(selected.reshape(len(rules), 2, n_slices, width), spread)
