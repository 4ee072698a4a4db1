"""What a check of each row is expected to find."""

import math
from typing import NamedTuple

import numpy as np

from fairsk.checking.chances import (
    Proxy,
    blend,
    learn_from_pilot,
    pilot_error_rate,
    true_given_record,
)
from fairsk.checking.rows import Pilot, Rows, Variable
from fairsk.inputs.groups import cell_index, count_cells
from fairsk.noise.spec import NoiseSpec
from fairsk.typing import Array, Name

# Real proxies are too sure of themselves. On BISG, this narrows intervals by 5% against full trust.
_DEFAULT_TRUST = 0.9
# Those that a pilot chooses from.
# Full trust is left out, since one check against a probability of zero would refute it.
_TRUSTS = (0.98, 0.95, 0.9, 0.8, 0.6, 0.4, 0.2, 0.0)


class Guess(NamedTuple):
    """The chances of each true group and label, which are taken to be independent given a row.

    Rows that look alike are of one kind: row i has ``group_chances[kinds[i]]``, and likewise for
    `label_chances` and `decisions`. If the metric ignores labels, there is only one label.
    `strata` has each row's cell of recorded label, decision and recorded (or likeliest) group.
    """

    groups: tuple[Name, ...]
    n_classes: int
    kinds: Array
    strata: Array
    weights: Array
    group_chances: Array
    label_chances: Array
    decisions: Array
    checks_groups: bool
    checks_labels: bool

    def by_kind(self, values: Array) -> Array:
        """Sum the rows' values within each kind."""
        return np.bincount(self.kinds, values, minlength=len(self.decisions))

    def without_trust(self) -> "Guess":
        """Return the guess by which a check is as likely to find one value as any other."""

        def even(chances: Array) -> Array:
            return np.broadcast_to(1 / chances.shape[1], chances.shape)

        groups, labels = self.group_chances, self.label_chances
        return self._replace(
            group_chances=even(groups) if self.checks_groups else groups,
            label_chances=even(labels) if self.checks_labels else labels,
        )

    def cell_chances(self, kinds: Array) -> Array:
        """Return P[kind, true (label, group) cell] for some kinds of row."""
        joint = self.label_chances[kinds, :, None] * self.group_chances[kinds, None, :]
        return joint.reshape(len(kinds), joint.shape[1] * joint.shape[2])

    def expected_table(self) -> Array:
        """Return the expected weight[true label, decision, true group]."""
        masses = self.by_kind(self.weights)
        by_decision = [
            (self.label_chances.T * (masses * (self.decisions == decision))) @ self.group_chances
            for decision in range(self.n_classes)
        ]
        return np.stack(by_decision, axis=1)


def make_guess(rows: Rows, *, by_label: bool) -> Guess:
    """Return the guess that the records, any rough rates and any pilot lead to."""
    groups, labels = rows.groups, rows.labels
    # The last label and the last group are the missing ones.
    shape = len(labels.values) + 1, len(labels.values), len(groups.values) + 1
    cells = cell_index((labels.codes, rows.decisions, groups.codes), shape)
    counts = count_cells(cells, math.prod(shape)).reshape(shape)
    group_rates, label_rates = _rough_rates(rows.noise, labels.values, groups, counts)

    group_chances = _chances(groups, group_rates, cells, counts, axes=(0, 1, 2))
    label_chances = np.ones((counts.size, 1))
    if by_label:
        if not labels.is_checked:  # as in an audit, a missing label is like those of similar rows
            labels, label_rates = labels._replace(is_checked=True), np.eye(labels.n_true)
        label_chances = _chances(labels, label_rates, cells, counts, axes=(2, 1, 0))
    kinds, decisions = cells, np.indices(shape)[1].ravel()
    if rows.proxy is not None:
        trust = _DEFAULT_TRUST
        if groups.pilot is not None:
            trust = _trust_in_proxy(rows.proxy, groups, cells, counts)
        group_chances = blend(rows.proxy, group_chances[cells], trust=trust)
        kinds, decisions = np.arange(len(cells)), rows.decisions
        label_chances = label_chances[cells]
    return Guess(
        groups=groups.values[: groups.n_true],
        n_classes=len(labels.values),
        kinds=kinds,
        strata=cells,
        weights=rows.weights,
        group_chances=group_chances,
        label_chances=label_chances,
        decisions=decisions,
        checks_groups=groups.is_checked,
        checks_labels=rows.labels.is_checked,
    )


def _chances(
    variable: Variable,
    forward: Array | None,
    cells: Array,
    counts: Array,
    *,
    axes: tuple[int, int, int],
) -> Array:
    """Return P[cell, true value]. `axes` swaps the variable's own record to the last place."""
    by_record = counts.transpose(axes)
    if not variable.is_checked:
        as_recorded = np.eye(by_record.shape[-1], variable.n_true)
        chances = np.broadcast_to(as_recorded, (*by_record.shape, variable.n_true))
    elif variable.pilot is None:
        chances = true_given_record(by_record[..., :-1], forward, n_true=variable.n_true)
    else:
        found = np.zeros((counts.size, variable.n_true))
        np.add.at(found, (cells[variable.pilot.rows], variable.pilot.codes), 1)
        found = found.reshape(*counts.shape, -1).transpose(*axes, 3)
        rate = pilot_error_rate(found.sum(axis=(0, 1)))
        prior = true_given_record(
            by_record[..., :-1], None, n_true=variable.n_true, error_rate=rate
        )
        chances = learn_from_pilot(prior, found)
    return chances.transpose(*axes, 3).reshape(counts.size, -1)


def _rough_rates(
    noise: NoiseSpec, classes: tuple[Name, ...], groups: Variable, counts: Array
) -> tuple[Array | None, Array | None]:
    """Return the forward rates[record of the other variable, 1, true value, record] of each.

    A range counts by its middle. Rates that depend on the other variable go by its record.
    """
    if not noise.group and not noise.label:
        return None, None
    # Posterior rates cannot be turned round for an empty cell, so each gets one more row.
    observed = counts.sum(axis=1)[:-1, : groups.n_true] + 1
    scenarios = noise.scenarios(classes, groups.values[: groups.n_true])
    channels = [scenario.channel(observed) for scenario in scenarios]

    def middle(matrices: list[Array | None], n_records: int) -> Array | None:
        given = [matrix for matrix in matrices if matrix is not None]
        if not given:
            return None
        rates = np.mean(given, axis=0)
        average = rates.mean(axis=0, keepdims=True)
        return np.concatenate([rates, average.repeat(n_records - len(rates), axis=0)])[:, None]

    return (
        middle([channel.group for channel in channels], counts.shape[0]),
        middle([channel.label for channel in channels], counts.shape[2]),
    )


def _trust_in_proxy(proxy: Proxy, groups: Variable, cells: Array, counts: Array) -> float:
    """Return the `blend` that best predicts each half of the pilot from the other half."""
    assert groups.pilot is not None
    halves = [Pilot(*(field[start::2] for field in groups.pilot)) for start in (0, 1)]
    log_likelihoods = np.zeros(len(_TRUSTS))
    for seen, (rows, found) in zip(halves, reversed(halves)):
        of_cells = _chances(groups._replace(pilot=seen), None, cells, counts, axes=(0, 1, 2))
        held_out = proxy._replace(probabilities=proxy.probabilities[rows])
        for position, trust in enumerate(_TRUSTS):
            chances = blend(held_out, of_cells[cells[rows]], trust=trust)
            log_likelihoods[position] += np.log(chances[np.arange(len(rows)), found]).sum()
    return float(_TRUSTS[log_likelihoods.argmax()])
