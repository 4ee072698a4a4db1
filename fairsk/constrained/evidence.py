"""Row weights that measure a rule's effect on each group.

A row's record is unbiased but noisy, and the group model's prediction is steady but may be off.
Their difference is divided by the chance that the group is known, which keeps it unbiased with
groups missing at random (the doubly robust form). For choosing a rule it is then shrunk by the
share of it that stands out from its own noise.
"""

from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairsk.membership.rows import RowMembership
from fairsk.typing import Array

_SMALLEST_CHANCE = 0.1  # of being known, as a multiple of the average
_PROBES = (0.2, 0.35, 0.5, 0.65, 0.8)
_PRIOR_BIAS = 0.005


class Evidence(NamedTuple):
    """Each row's weight in each group of each view[row, view and group], in two forms."""

    unbiased: Array
    shrunk: Array
    shrinkage: Array


def weigh_rows(sample: RowMembership, label_chances: Array, group_chances: Array) -> Evidence:
    """Combine the records with out-of-fold chances, as `Calibration.apply` gives them."""
    own = np.where(sample.labels == 1, group_chances[1], group_chances[0]).T
    predicted = np.hstack([own @ matrix for _, matrix in sample.estimators.values()])
    residual = np.hstack([rows for rows, _ in sample.estimators.values()]) - predicted
    if not sample.known.all():
        residual *= (sample.known / _chance_known(sample, label_chances[1], own))[:, None]
    kept = _signal_share(sample, label_chances[1], own, residual[:, : own.shape[1]])
    kept = np.tile(kept, len(sample.estimators))
    return Evidence(predicted + residual, predicted + kept[sample.labels] * residual, kept)


def _chance_known(sample: RowMembership, positive: Array, own: Array) -> Array:
    """Model P(known | x, label) on the out-of-fold scores, of which every rule is a function."""
    features = np.column_stack([sample.labels, positive, sample.labels * positive, own[:, 1:]])
    model = LogisticRegression(C=0.3).fit(features, sample.known, sample.weights)
    return model.predict_proba(features)[:, 1].clip(_SMALLEST_CHANCE * sample.known.mean())


def _signal_share(sample: RowMembership, positive: Array, own: Array, residual: Array) -> Array:
    """Return bias / (bias + noise)[label, group] of the rates that the group model implies.

    Threshold rules on the label's and the group's scores probe it.
    """
    shares = np.ones((2, own.shape[1]))
    for label, group in np.ndindex(shares.shape):
        rows = np.flatnonzero(sample.labels == label)
        weights, chance = sample.weights[rows], own[rows, group]
        errors = weights * residual[rows, group]
        scores = np.array([positive[rows], chance])
        probes = (scores > np.quantile(scores, _PROBES, axis=1)[..., None]).reshape(-1, len(rows))
        mass = max(float(weights @ chance), 1e-12)
        centred = probes - (probes @ (weights * chance) / mass)[:, None]
        noise = ((centred**2) @ errors**2).mean() / mass**2
        bias = max(((centred @ errors / mass) ** 2).mean() - noise, 0) + _PRIOR_BIAS**2
        shares[label, group] = bias / (bias + noise)
    return shares
