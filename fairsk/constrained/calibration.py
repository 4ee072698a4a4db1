"""Turning the models' raw scores into calibrated chances of each recorded (label, group) cell."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from fairsk.membership.rows import RowMembership
from fairsk.typing import Array

_MOST_ROWS, _MOST_VALUES = 50_000, 2_000_000  # plenty for a handful of parameters
_WEIGHT_PRECISION, _SLOPE_PRECISION = 4.0, 100.0
_FLOOR, _NOISY_FLOOR = 1e-4, 0.02


class Calibration(NamedTuple):
    """Parameters for the label and for the group under each label, and the groups' flips.

    The group model of one label also draws on that of the other, which matters where positives
    are few. It is calibrated as a model of the *true* group and then passed through the flips,
    so that it cannot claim more certainty about a record than the noise allows.
    """

    label: Array
    group: Array
    flips: Array | None

    def apply(self, scores: list[Array]) -> tuple[Array, Array]:
        """Return P(label)[label, row] and P(group | label)[label, group, row]."""
        label, (first, second), logit = _features(scores, self.flips)
        groups = np.array(
            [
                _softmax(self.group[0], [first, second], logit),
                _softmax(self.group[1], [second, first], logit),
            ]
        )
        groups = groups if self.flips is None else np.swapaxes(self.flips, 1, 2) @ groups
        return _softmax(self.label, [label], np.zeros_like(logit)), groups


def calibrate(scores: list[Array], sample: RowMembership) -> Calibration:
    """Fit the calibration to out-of-fold scores."""
    flips = sample.flips()
    label, groups, logit = _features(scores, flips)

    def fit(
        mask: Array, features: list[Array], shift: Array, targets: Array, noise: Array | None
    ) -> Array:
        rows = np.flatnonzero(mask)
        if len(rows) > (most := min(_MOST_ROWS, _MOST_VALUES // targets.shape[1])):
            rows = np.random.default_rng(0).choice(rows, most, replace=False)
        weighted = np.ascontiguousarray(targets[rows].T) * sample.weights[rows]
        return _fit(
            [feature.take(rows, axis=1) for feature in features], shift[rows], weighted, noise
        )

    by_label = [
        fit(
            sample.known & (sample.labels == y),
            [groups[y], groups[1 - y]],
            logit,
            sample.members,
            None if flips is None else flips[y],
        )
        for y in (0, 1)
    ]
    outcomes = sample.labels[:, None] == np.arange(2)
    return Calibration(
        fit(sample.weights > 0, [label], np.zeros_like(logit), outcomes, None),
        np.array(by_label),
        flips,
    )


def _features(scores: list[Array], flips: Array | None) -> tuple[Array, list[Array], Array]:
    label, *groups = scores
    floor = _FLOOR
    if flips is not None:
        groups = [np.linalg.pinv(matrix).T @ chances for matrix, chances in zip(flips, groups)]
        floor = _NOISY_FLOOR / len(flips[0])
    label, *groups = (
        np.log(np.clip(p, low, 1)) for p, low in zip([label, *groups], [_FLOOR, floor, floor])
    )
    return label, groups, label[1] - label[0]


def _softmax(parameters: Array, features: list[Array], shift: Array) -> Array:
    """Weigh each of the features[class, row], and give each class an intercept and a slope."""
    intercepts, slopes = parameters[len(features) :].reshape(2, -1, 1)
    scores = intercepts + slopes * shift
    for weight, feature in zip(parameters, features):
        scores += weight * feature
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def _fit(features: list[Array], shift: Array, targets: Array, flips: Array | None) -> Array:
    """Maximise the likelihood of weighted targets[class, row], under a weak prior."""
    size, totals = len(targets), targets.sum(axis=0)
    prior = np.concatenate([np.full(len(features), 1 / len(features)), np.zeros(2 * size)])
    precision = np.repeat([_WEIGHT_PRECISION, 0.01, _SLOPE_PRECISION], [len(features), size, size])
    # Each class's parameters are scaled by its size, which lets rare ones converge as fast.
    masses = targets.sum(axis=1) + 1
    scale = (
        np.concatenate([np.full(len(features), masses.sum()), masses, 4 * masses]) + precision
    ) ** -0.5

    def loss(steps: Array) -> tuple[float, Array]:
        offset = steps * scale
        true = _softmax(prior + offset, features, shift)
        seen = (true if flips is None else flips.T @ true) + 1e-12
        expected = targets if flips is None else true * (flips @ (targets / seen))
        error = true * totals - expected
        # Not dot products: NumPy's BLAS threads would fight those of SciPy's optimiser.
        weights = [np.einsum("ci,ci", error, feature) for feature in features]
        gradient = np.concatenate([weights, error.sum(axis=1), np.einsum("ci,i", error, shift)])
        value = precision @ offset**2 / 2 - np.einsum("ci,ci", targets, np.log(seen))
        return value, (gradient + precision * offset) * scale

    result = minimize(
        loss,
        np.zeros_like(prior),
        jac=True,
        method="L-BFGS-B",
        options={"gtol": 0.01, "maxiter": 100},
    )
    return prior + result.x * scale
