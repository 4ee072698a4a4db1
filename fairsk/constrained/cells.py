"""From the models' raw scores to calibrated probabilities of each recorded (label, group) cell.

    P(label, group | x) = P(label | x) * P(group | x, label)

The second factor is calibrated as a model of the *true* group and then passed through the flips,
so that it cannot be surer of a record than the noise allows. It draws on every group model and on
the label's logits, which matters where one label is rare.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fairsk.constrained.models import Scores
from fairsk.constrained.softmax import Softmax, fit_softmax
from fairsk.membership.rows import RowMembership
from fairsk.typing import Array

# Plenty for a handful of parameters: more rows, or more rows x groups, only cost time.
_MOST_ROWS, _MOST_VALUES = 50_000, 2_000_000
# Trees give probabilities of exactly 0, whose logarithm would outweigh all other rows.
_FLOOR = 1e-4
# With flips taken out, a probability's error is about this share of an even one, or more.
_UNFLIPPED_FLOOR = 0.02


class CellProbabilities(NamedTuple):
    """P(label)[label, row] and P(group | label)[label, group, row]."""

    label: Array
    group: Array

    def joint(self) -> Array:
        """Return P[(label, group) cell, row]."""
        return (self.label[:, None] * self.group).reshape(-1, self.label.shape[1])


@dataclass(frozen=True)
class CellCalibration:
    """A regression for the label, and one for the true group under each label.

    `flips[label, true, recorded]` is the groups' noise, and `model_flips[model, true, recorded]`
    that in what each group model learned. Both are None without known flips.
    """

    label: Softmax
    groups: list[Softmax]
    flips: Array | None
    model_flips: Array | None

    def apply(self, scores: Scores) -> CellProbabilities:
        """Return the calibrated probabilities."""
        label_logs, group_logs, logits = _features(scores, self.model_flips)
        groups = np.array([each.probabilities(group_logs, logits) for each in self.groups])
        if self.flips is not None:
            groups = np.swapaxes(self.flips, 1, 2) @ groups
        return CellProbabilities(self.label.probabilities([label_logs], logits[:0]), groups)


def calibrate(scores: Scores, membership: RowMembership) -> CellCalibration:
    """Fit the calibration to out-of-fold scores."""
    flips = membership.flips()
    label_logs, group_logs, logits = _features(scores, flips)
    labels, weights, n_classes = membership.labels, membership.weights, len(membership.classes)

    by_label = []
    for label in range(n_classes):
        rows = _some_rows(membership.known & (labels == label), len(membership.groups.values))
        by_label.append(
            fit_softmax(
                logs=[logs.take(rows, axis=1) for logs in group_logs],
                covariates=logits.take(rows, axis=1),
                targets=np.ascontiguousarray(membership.members[rows].T) * weights[rows],
                flips=None if flips is None else flips[label],
            )
        )
    rows = _some_rows(weights > 0, n_classes)
    of_label = fit_softmax(
        logs=[label_logs.take(rows, axis=1)],
        covariates=np.empty((0, len(rows))),
        targets=(labels[rows] == np.arange(n_classes)[:, None]) * weights[rows],
    )
    return CellCalibration(label=of_label, groups=by_label, flips=flips, model_flips=flips)


def _features(scores: Scores, model_flips: Array | None) -> tuple[Array, list[Array], Array]:
    """Return the label's logs, each model's logs of the true group, and the label's logits."""
    groups, floor = scores.groups, _FLOOR
    if model_flips is not None:
        groups = [np.linalg.pinv(flips).T @ seen for flips, seen in zip(model_flips, groups)]
        floor = _UNFLIPPED_FLOOR / len(model_flips[0])
    label_logs = np.log(scores.label.clip(_FLOOR, 1))
    group_logs = [np.log(probabilities.clip(floor, 1)) for probabilities in groups]
    return label_logs, group_logs, label_logs[1:] - label_logs[0]


def _some_rows(wanted: Array, n_classes: int) -> Array:
    rows, most = np.flatnonzero(wanted), min(_MOST_ROWS, _MOST_VALUES // n_classes)
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)
