"""From the training rows to a frontier."""

import numpy as np
from scipy.linalg import block_diag

from fairsk.constrained.evidence import Evidence
from fairsk.constrained.frontier import Frontier, HeldOut
from fairsk.constrained.problem import pose
from fairsk.constrained.search import Rows, find_rules
from fairsk.membership.rows import RowMembership
from fairsk.metrics.definitions import METRICS
from fairsk.typing import Array

_SAMPLED_ROWS = 8192
_MOST_COVARIANCE_COLUMNS = 24


def trace_frontier(
    constraint: str,
    positive: int,
    sample: RowMembership,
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
    records = np.stack([sample.masses(view) for view, _ in sample.estimators.values()], axis=1)
    unbiased = evidence.unbiased * sample.weights[:, None]
    products = block_diag(*(u.T @ u for u in (unbiased[sample.labels == y] for y in (0, 1))))
    pose(metric, positive, sample.scenarios, records, products, present, sample.groups.values)
    problems = {}
    for left_out in (None, *range(len(tests))):
        masses = rows.selected(everyone, left_out).reshape(2, -1, n_groups)
        share = 1 if left_out is None else 1 - len(tests[left_out]) / len(sample.labels)
        problems[left_out] = pose(
            metric, positive, sample.scenarios, masses, share * products, present
        )
    pricing = block_diag(*[np.hstack([matrix for _, matrix in sample.estimators.values()]).T] * 2)
    pools = find_rules(rows, problems, pricing * len(sample.labels), draws is not None)
    soft = not sample.known.all() or sample.from_probabilities
    weighted = unbiased if soft else sample.members * sample.weights[:, None]
    weighted = weighted * np.tile(present, len(sample.estimators))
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
    names = sample.classes, positive, sample.groups.values, tuple(sample.estimators)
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
