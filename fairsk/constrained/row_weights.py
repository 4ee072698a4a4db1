"""Row weights that measure a rule's effect on each group.

A row's record R is unbiased but noisy, and the group model's prediction M is steady but may be
off. With pi the chance that the row's group is known::

    unbiased = M + known / pi * (R - M)
    shrunk   = M + kept * known / pi * (R - M),     kept = bias / (bias + noise)

The first is the doubly robust form: right if either M or pi is. It measures the result. The second
chooses the rules, since a tight budget would chase the first one's noise. `bias` is the squared
error in rates that M alone would give, and `noise` the variance that the correction adds.
"""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairsk.constrained.cells import CellProbabilities
from fairsk.membership.rows import RowMembership
from fairsk.typing import Array

# No row's chance of being known counts as below this share of the mean, which caps its weight.
_SMALLEST_CHANCE = 0.1
# A firm penalty: with few known rows, a wild model of pi adds more noise than it removes bias.
_MISSINGNESS_C = 0.3
# The shares of rows that the probing rules leave out: the middle range, where real rules cut.
_PROBE_QUANTILES = (0.2, 0.35, 0.5, 0.65, 0.8)
# The error in a rate that even a good group model is presumed to have: half a point.
_PRIOR_BIAS = 0.005


class RowWeights(NamedTuple):
    """Each row's weight in each group of each estimator, as [row, estimator and group]."""

    unbiased: Array
    shrunk: Array


def weigh_rows(
    membership: RowMembership, cells: CellProbabilities, *, strata: Array | int = 0
) -> RowWeights:
    """Combine records and out-of-fold probabilities. Each label and stratum shrinks by itself."""
    labels, estimators = membership.labels, membership.estimators.values()
    own_label = cells.group[labels, :, np.arange(len(labels))]  # [row, group]
    predicted = np.hstack([own_label @ mean for _, mean in estimators])
    correction = np.hstack([records for records, _ in estimators]) - predicted
    if not membership.known.all():
        chance = chance_known(membership, label_scores=cells.label[1:], group_scores=own_label)
        correction *= (membership.known / chance)[:, None]
    kept = shares_to_keep(
        blocks=labels + len(membership.classes) * np.asarray(strata, dtype=np.intp),
        weights=membership.weights,
        predicted=own_label,
        correction=correction[:, : own_label.shape[1]],
        label_score=cells.label[np.maximum(labels, 1), np.arange(len(labels))],
    )
    if membership.from_probabilities:
        # The linear estimator's errors cancel between groups, but only if all shrink alike.
        kept = (kept * own_label.mean(axis=0)).sum(axis=1, keepdims=True)
    return RowWeights(predicted + correction, predicted + kept * correction)


def shares_to_keep(
    *, blocks: Array, weights: Array, predicted: Array, correction: Array, label_score: Array
) -> Array:
    """Return kept[row, group], which is the same for all the rows of one block."""
    kept = np.ones((blocks.max() + 1, predicted.shape[1]))
    for block in np.flatnonzero(np.bincount(blocks)):
        rows = np.flatnonzero(blocks == block)
        for group in range(predicted.shape[1]):
            kept[block, group] = share_to_keep(
                weights=weights[rows],
                predicted=predicted[rows, group],
                correction=correction[rows, group],
                label_score=label_score[rows],
            )
    return kept[blocks]


def chance_known(
    membership: RowMembership,
    *,
    label_scores: Array,
    group_scores: Array,
    known: Array | None = None,
) -> Array:
    """Model pi on the label and on the scores, of which every rule is a function.

    `label_scores` is [class but the first, row], and `group_scores` is [row, group], whose first
    column the others imply. `known` marks the rows to model, if not those with a record.
    """
    known = membership.known if known is None else known
    if known.all():
        return np.ones(len(known))
    has_label = membership.labels == np.arange(1, len(membership.classes))[:, None]
    features = np.vstack([has_label, label_scores, has_label * label_scores, group_scores.T[1:]]).T
    model = LogisticRegression(C=_MISSINGNESS_C)
    model.fit(features, known, sample_weight=membership.weights)
    return model.predict_proba(features)[:, 1].clip(_SMALLEST_CHANCE * known.mean())


def share_to_keep(
    *, weights: Array, predicted: Array, correction: Array, label_score: Array
) -> float:
    """Return bias / (bias + noise) for one group, from the rows of one label.

    Threshold rules on the two scores stand in for the rules to come. The correction moves a
    rule's rate r by ``sum(w * correction * (decision - r)) / mass``. The mean square of those
    moves is bias + noise, and the sum of their terms' squares is the noise.
    """
    scores = np.array([label_score, predicted])
    thresholds = np.quantile(scores, _PROBE_QUANTILES, axis=1)
    decisions = (scores > thresholds[..., None]).reshape(-1, len(weights))  # [rule, row]
    mass = max(float(weights @ predicted), np.finfo(float).eps)
    rates = decisions @ (weights * predicted) / mass
    centred = decisions - rates[:, None]
    terms = weights * correction / mass
    noise = (centred**2 @ terms**2).mean()
    bias = max(((centred @ terms) ** 2).mean() - noise, 0) + _PRIOR_BIAS**2
    return bias / (bias + noise)
