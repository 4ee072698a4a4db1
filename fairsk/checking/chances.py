"""The chance of each true value, given a record. The values are groups or labels alike.

These chances only steer the checks. Wrong ones widen the interval, and never bias the estimate.
"""

from typing import NamedTuple

import numpy as np

from fairsk.typing import Array

# With no rates given, this share of records says nothing of the truth. It is about what real
# records of ethnicity show, and where errors are rare their rate scales every row's effect alike.
DEFAULT_ERROR_RATE = 0.1
_STEPS = 30  # towards the true shares that rates imply: enough for flips of 0.3
# Rough rates can explain a small group away, and it would then draw all the checks. So a true
# share is never taken to be below this part of the recorded one.
_LEAST_KEPT = 0.1
# What a guess is worth beside a pilot's rows of one record: three errors at 1 in 10.
_PRIOR_ROWS = 30
# What that result is worth beside the rows of one stratum, or cell. With less, a cell in which
# the pilot happens to find no error gets too few checks, and the planned width is missed.
_POOLED_ROWS = 100


class Proxy(NamedTuple):
    """`probabilities[row, column]`, and the position of each column among the true `groups`."""

    probabilities: Array
    groups: Array


def true_given_record(
    counts: Array, forward: Array | None, *, n_true: int, error_rate: float = DEFAULT_ERROR_RATE
) -> Array:
    """Return P[..., record, true value], whose last record is the missing one.

    `counts[..., record]` has the rows of each stratum, and `forward[..., true, record]` any rough
    rates; without them, `error_rate` of the records say nothing. The first `n_true` values may be
    true ones, and any without records start at an even share.

    Examples
    --------
    >>> true_given_record(np.array([80.0, 20]), None, n_true=2).round(2).tolist()
    [[0.98, 0.02], [0.08, 0.92], [0.8, 0.2]]
    """
    n_values = counts.shape[-1]
    overall = counts.reshape(-1, n_values).sum(axis=0)
    # One more row, like those of all strata, keeps a value possible in a stratum that lacks it.
    recorded = _normalized(counts + _normalized(overall if overall.any() else np.ones(n_values)))
    shares = _normalized(np.where(overall > 0, recorded, 1 / n_true)[..., None, :n_true])
    recorded = recorded[..., None, :]
    if forward is None:
        as_recorded = (1 - error_rate) * np.eye(n_values, n_true)
        chances = as_recorded + (1 - as_recorded.sum(axis=1, keepdims=True)) * shares
    else:
        least = _LEAST_KEPT * shares
        # Start from the most that the records allow, or a rarely recorded value grows too slowly.
        kept = np.diagonal(forward, axis1=-2, axis2=-1)[..., None, :]
        shares = shares / np.where((kept > 0) & (overall > 0), np.maximum(kept, shares), 1)
        for _ in range(_STEPS):  # expectation maximisation, which gives no negative shares
            joint = np.swapaxes(forward, -1, -2) * shares
            # A record that the rates rule out says nothing.
            chances = _normalized(np.where(joint.any(axis=-1, keepdims=True), joint, shares))
            shares = np.maximum(recorded @ chances, least)
    return np.concatenate([chances, recorded @ chances], axis=-2)


def pilot_error_rate(found: Array) -> float:
    """Return the share of records that say nothing, from a pilot's counts[record, true value].

    It is the wrong records over those that pure guessing would give, or 1 - Cohen's kappa.
    """
    found = found[: found.shape[1]]  # the other records name no true value
    wrong = found.sum() - np.trace(found)
    if_guessed = found.sum() - found.sum(axis=0) @ found.sum(axis=1) / max(found.sum(), 1)
    # One more error, among as many rows as the default rate implies, keeps it above zero.
    return float(min((wrong + 1) / (if_guessed + 1 / DEFAULT_ERROR_RATE), 1))


def learn_from_pilot(prior: Array, found: Array) -> Array:
    """Update prior[stratum, stratum, record, true value] with a pilot's counts of that shape.

    A pilot has few rows in each cell, so it is read from coarse to fine: the prior is tilted to
    fit its totals, each record's counts and then each stratum's, before a cell's own are added.
    """
    n_rows, chances = found.sum(axis=-1, keepdims=True), prior
    passes = ((0, 1, 2), _PRIOR_ROWS), ((0, 1), _PRIOR_ROWS), ((2,), _POOLED_ROWS)
    for pooled_axes, prior_rows in passes:
        observed, expected, typical = (
            part.sum(axis=pooled_axes, keepdims=True) for part in (found, n_rows * chances, chances)
        )
        unseen = prior_rows * _normalized(typical)
        chances = _normalized(chances * (observed + unseen) / (expected + unseen))
    return _normalized(found + _POOLED_ROWS * chances)


def blend(proxy: Proxy, of_cells: Array, *, trust: float) -> Array:
    """Return P[row, true group], from a proxy and the chances of each row's recorded cell.

    The proxy shares out `trust` of the chance that the cell gives the groups that it names. A row
    without probabilities keeps its cell's chances.
    """
    named = of_cells[:, proxy.groups]
    trusted = trust * np.einsum("ik->i", proxy.probabilities)[:, None]
    to_share = trust * np.einsum("ik->i", named)[:, None]
    chances = of_cells.copy(order="F")
    chances[:, proxy.groups] = (1 - trusted) * named + to_share * proxy.probabilities
    return chances


def _normalized(values: Array) -> Array:
    return values / values.sum(axis=-1, keepdims=True)
