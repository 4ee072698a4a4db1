"""Row weights from checked rows, with no assumption about how the records go wrong.

With A a row's true cell, pi its chance of being checked, and M any model of A::

    unbiased = M + checked / pi * (A - M)

The decision is not known yet, so M rests on what decisions will: the models' scores of the
features, and with them the recorded label and group.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairsk.constrained.cells import CellProbabilities
from fairsk.constrained.row_weights import RowWeights, chance_known, shares_to_keep
from fairsk.fitting.crossfit import Job, ProbabilityLearner, cross_fit
from fairsk.fitting.folds import deal
from fairsk.membership.rows import RowMembership
from fairsk.typing import Array

# M is read out of fold, since its memory of the checked rows would make intervals too narrow.
_FOLDS = 3
# Logarithms of probabilities are floored here, so that no single row steers the model.
_FLOOR = 1e-3
_MOST_INTERACTING_GROUPS = 10  # past this, a slope for each is more than checked rows can fit


def weigh_checked(
    membership: RowMembership,
    cells: CellProbabilities,
    *,
    truth: Array,
    n_values: int,
    strata: Array,
) -> tuple[RowWeights, Array]:
    """Return weights[row, true value], and the same from the checked rows alone.

    `truth` codes each checked row's true group, label, or pair of them.
    """
    assert membership.checks is not None
    checked, n_rows = membership.checks.rows, len(membership.labels)
    is_checked, codes = np.zeros(n_rows, dtype=bool), np.full(n_rows, n_values)
    is_checked[checked], codes[checked] = True, truth
    chance = membership.checks.probability
    if chance is None:
        scores = np.column_stack([~membership.known, membership.members])
        everyone = chance_known(
            membership, label_scores=cells.label[1:], group_scores=scores, known=is_checked
        )
        chance = everyone[checked]

    learner = ProbabilityLearner(
        LogisticRegression(max_iter=300, tol=1e-3),
        X=_features(membership, cells),
        y=codes,
        classes=np.arange(n_values),
        weights=membership.weights,
        usable=is_checked,
    )
    splits = deal(codes, _FOLDS, np.random.default_rng(0))
    predicted = cross_fit([Job(learner, splits)])[0].output

    alone, correction = np.zeros_like(predicted), np.zeros_like(predicted)
    alone[checked, truth] = 1 / chance
    correction[checked] = alone[checked] - predicted[checked] / chance[:, None]
    kept = shares_to_keep(
        blocks=strata,
        weights=membership.weights,
        predicted=predicted,
        correction=correction,
        label_score=cells.label[-1],
    )
    return RowWeights(predicted + correction, predicted + kept * correction), alone


def _features(membership: RowMembership, cells: CellProbabilities) -> Array:
    """Return what M may use, as [row, feature], on scales near 1."""
    labels, record = membership.labels, membership.members.T
    has_label = labels == np.arange(1, len(membership.classes))[:, None]
    expected_record = cells.group[labels, :, np.arange(len(labels))].T
    scores = [cells.label, expected_record]
    scores += [] if cells.checked is None else [cells.checked]
    scores += [record] if membership.from_probabilities else []
    logs = np.log(np.vstack(scores).clip(_FLOOR))
    features = [has_label, record, ~membership.known, logs - logs.mean(axis=1, keepdims=True)]
    if len(record) <= _MOST_INTERACTING_GROUPS:
        # A record's meaning may depend on the label, the risk, and how plausible the record is.
        plausibility = (expected_record * record).sum(axis=0)
        features += [record * each for each in (*has_label, *cells.label[1:], plausibility)]
    features.append(has_label * cells.label[1:])
    return np.vstack(features).T.astype(float)
