"""The training rows' labels and groups, in the one form that the solver needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsk.inputs.columns import Coded, show
from fairsk.inputs.groups import cell_index
from fairsk.inputs.labels import Labels
from fairsk.inputs.probabilities import read_memberships
from fairsk.inputs.sampling import draw_rows, random_stream
from fairsk.membership.moments import row_moments
from fairsk.noise.channel import NoiseScenario
from fairsk.noise.proxy import GroupProbabilities, unmixing
from fairsk.noise.spec import NoiseSpec
from fairsk.typing import Array

MAX_CONSTRAINED_GROUPS = 200


@dataclass(frozen=True)
class RowMembership:
    """Labels and groups as recorded.

    `groups` has one code for each row, drawn from its probabilities if there are any, for the
    group models to learn. `members[row, group]` is the record itself, one-hot or soft, and zero
    where `known` is not. Each of the `estimators` counts a row towards groups in its own way: it
    has the rows' weights, and the matrix that gives them on average from `members`.
    """

    classes: tuple[Any, ...]
    labels: Array
    groups: Coded
    members: Array
    known: Array
    weights: Array
    estimators: dict[str, tuple[Array, Array]]
    scenarios: list[NoiseScenario]
    from_probabilities: bool

    @property
    def cells(self) -> Array:
        """Each row's (group, label) cell."""
        return cell_index((self.groups.codes, self.labels), (len(self.groups.values) + 1, 2))

    def masses(self, values: Array) -> Array:
        """Return the weighted sums[label, group] of values[row, group]."""
        return np.array([(self.weights * (self.labels == label)) @ values for label in (0, 1)])

    def flows(self) -> Array:
        """Return the weight[recorded label, true group, recorded group], never quite zero."""
        observed = self.masses(self.members)
        channel = self._only_scenario().channel(observed)
        true = channel.invert(observed[:, None])[:, 0].clip(1e-9 * observed.sum())
        matrix = channel.matrix(*observed.shape).reshape(observed.shape * 2)
        return np.einsum("ya,yazb->zab", true, matrix)

    def flips(self) -> Array | None:
        """Return P(recorded group | true group)[recorded label], if the noise model fixes it."""
        if len(self.scenarios) > 1 or not self.scenarios[0].group:
            return None
        flows = self.flows()
        return flows / flows.sum(axis=-1, keepdims=True)

    def mean_weights(self, *, by_label: bool) -> Array:
        """Return weights[row, (label and) true group] that average values over each true group.

        They multiply `weights`. Of two estimators, the stricter, linear one is used.
        """
        rows, _ = list(self.estimators.values())[-1]
        observed = self.masses(rows)
        cells = (self.labels == np.arange(2)[:, None])[:, :, None] * rows
        true = np.swapaxes(self._only_scenario().channel(observed).invert(cells), 0, 1)
        true = (true if by_label else true.sum(axis=1, keepdims=True))[..., observed.any(axis=0)]
        masses = np.tensordot(self.weights, true, 1)
        if (empty := (masses <= 0).any(axis=0)).any():
            names = [self.groups.values[k] for k in np.flatnonzero(observed.any(axis=0))[empty]]
            raise ValueError(f"The groups {show(names)} have no rows with one of the labels.")
        return (true / masses).reshape(len(true), -1)

    def _only_scenario(self) -> NoiseScenario:
        if len(self.scenarios) > 1:
            raise ValueError(
                "This method needs known rates. NoiseAwareFairClassifier takes a range."
            )
        return self.scenarios[0]


def recorded_rows(
    noise: NoiseSpec, labels: Coded, columns: list[Any], weights: Array | None
) -> RowMembership:
    """Code recorded groups as one-hot rows."""
    weights = _checked_weights(noise, labels, weights)
    groups = noise.encode_groups(columns)
    identity = np.eye(_checked_count(groups.values), dtype=np.float32)
    members = np.vstack([identity, np.zeros_like(identity[:1])]).take(groups.codes, axis=0)
    _check_two_groups(weights @ members, groups.values)
    return RowMembership(
        classes=labels.values,
        labels=labels.codes,
        groups=groups,
        members=members,
        known=groups.codes < len(identity),
        weights=weights,
        estimators={"recorded": (members, identity)},
        scenarios=noise.scenarios(labels.values, groups.values),
        from_probabilities=False,
    )


def probability_rows(
    noise: NoiseSpec,
    proxy: GroupProbabilities,
    labels: Coded,
    columns: list[Any],
    weights: Array | None,
    seed: int,
) -> RowMembership:
    """Read group probabilities, and apply each of the proxy's estimators to every row."""
    weights = _checked_weights(noise, labels, weights)
    read = read_memberships(columns, proxy.groups, proxy.strata)
    members, known, size = read.probabilities, read.known, _checked_count(read.values)
    chances = np.column_stack([members, ~known])
    drawn = draw_rows(chances, np.arange(len(known)), random_stream(seed, "proxy"))
    both = Labels(labels.codes, labels.codes, labels.values, None)
    moments, estimators = row_moments(both, read, weights, None, detail=False), {}
    gram = moments.products.sum(axis=(1, 2))
    for method in proxy._methods:
        (overall,) = unmixing(method, gram.sum(axis=0)[None], np.array([known.sum()]))
        rows = members @ overall
        if read.strata is not None and method == "linear":
            within = unmixing(method, gram, moments.stratum_sizes)
            rows = np.column_stack(
                [
                    np.einsum("ib,ib->i", members, within[read.strata.codes, :, a])
                    for a in range(size)
                ]
            )
        estimators[method] = rows, overall
    _check_two_groups(weights @ members, read.values)
    return RowMembership(
        classes=labels.values,
        labels=labels.codes,
        groups=Coded(drawn.astype(np.min_scalar_type(size)), read.values),
        members=members,
        known=known,
        weights=weights,
        estimators=estimators,
        scenarios=noise.scenarios(labels.values, read.values),
        from_probabilities=True,
    )


def _checked_weights(noise: NoiseSpec, labels: Coded, weights: Array | None) -> Array:
    if noise.widen_classes(labels.values) != labels.values:
        raise ValueError(f"Binary only: the noise names more labels than {show(labels.values)}.")
    return np.ones(len(labels.codes)) if weights is None else weights / weights.mean()


def _check_two_groups(masses: Array, groups: tuple[Any, ...]) -> None:
    if np.count_nonzero(masses) < 2:
        raise ValueError(f"A constraint needs two groups, but only one of {show(groups)} has rows.")


def _checked_count(groups: tuple[Any, ...]) -> int:
    if len(groups) > MAX_CONSTRAINED_GROUPS:
        raise ValueError(
            f"A constraint has a limit of {MAX_CONSTRAINED_GROUPS} groups, and there are "
            f"{len(groups)}. Use binning, or merge small groups."
        )
    return len(groups)
