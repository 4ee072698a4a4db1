"""A multinomial regression with few parameters, for recalibrating other models' outputs.

For class c and row i, with log-probabilities L from other models and covariates x::

    P(c | i) = softmax over c of ( sum_f weights[f] L[f, c, i] + intercepts[c] + slopes[c] . x[i] )

If the classes are seen only through flips T, the likelihood is that of ``T' P``.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from fairsk.typing import Array

# Precisions of the normal prior, which is centred on the mean of the models as they are.
_WEIGHT_PRECISION = 4.0  # a model may well be twice too sure, or carry nothing
_INTERCEPT_PRECISION = 0.01  # next to free: a rare class may be far off
_SLOPE_PRECISION = 100.0  # a covariate that the models saw should have little left to say
# A logit's spread is about 2, so a slope moves the likelihood 4 times as much as an intercept.
_COVARIATE_VARIANCE = 4.0
# The optimiser works in units of about one standard error, so this is a hundredth of one.
_GRADIENT_TOLERANCE = 0.01
# Plenty for a handful of parameters: more rows, or more rows x classes, only cost time.
_MOST_ROWS, _MOST_VALUES = 50_000, 2_000_000
# Trees give probabilities of exactly 0, whose logarithm would outweigh all other rows.
FLOOR = 1e-4


@dataclass(frozen=True)
class Softmax:
    """The weights[model], intercepts[class] and slopes[class, covariate]."""

    weights: Array
    intercepts: Array
    slopes: Array

    def probabilities(self, logs: list[Array], covariates: Array) -> Array:
        """Return P[class, row], given each model's logs[class, row] and covariates[:, row].

        Covariates past the last slope are ignored.
        """
        scores = self.intercepts[:, None] + self.weights[0] * logs[0]
        for weight, log in zip(self.weights[1:], logs[1:]):
            scores += weight * log
        for slopes, covariate in zip(self.slopes.T, covariates):
            scores += slopes[:, None] * covariate
        scores -= scores.max(axis=0)
        np.exp(scores, out=scores)
        scores /= scores.sum(axis=0)
        return scores


def fit_scaling(
    probabilities: Array,
    labels: Array,
    weights: Array | None,
    *,
    floor: float = FLOOR,
    fit_weight: bool = True,
    fit_intercepts: bool = True,
) -> Softmax:
    """Fit one model's probabilities[class, row] to the labels: Platt's scaling."""
    weights = np.ones(len(labels)) if weights is None else weights / weights.mean()
    rows = some_rows(weights > 0, n_classes=len(probabilities))
    return fit_softmax(
        logs=[np.log(probabilities.take(rows, axis=1).clip(floor))],
        covariates=np.empty((0, len(rows))),
        targets=(labels[rows] == np.arange(len(probabilities))[:, None]) * weights[rows],
        is_free=(fit_weight, fit_intercepts, True),
    )


def some_rows(wanted: Array, *, n_classes: int) -> Array:
    """Return the rows that `wanted` marks, or as many of them as a fit needs."""
    rows, most = np.flatnonzero(wanted), min(_MOST_ROWS, _MOST_VALUES // n_classes)
    return rows if len(rows) <= most else np.random.default_rng(0).choice(rows, most, replace=False)


def fit_softmax(
    logs: list[Array],
    covariates: Array,
    targets: Array,
    *,
    flips: Array | None = None,
    is_free: tuple[bool, bool, bool] = (True, True, True),
) -> Softmax:
    """Maximise the posterior, given the weight targets[class, row] of each class as seen.

    `flips[true, seen]` is the chance that a class is seen as another. `is_free` says which of the
    weights, intercepts and slopes may leave the prior's centre.
    """
    n_models, n_classes, n_covariates = len(logs), len(targets), len(covariates)
    sizes = [n_models, n_classes, n_classes * n_covariates]
    centre = np.repeat([1 / n_models, 0, 0], sizes)
    precision = np.repeat([_WEIGHT_PRECISION, _INTERCEPT_PRECISION, _SLOPE_PRECISION], sizes)
    # Steps are scaled by each parameter's rough standard error, so rare classes converge as fast.
    masses = targets.sum(axis=1) + 1
    information = np.concatenate(
        [
            np.full(n_models, masses.sum()),
            masses,
            np.repeat(_COVARIATE_VARIANCE * masses, n_covariates),
        ]
    )
    scale = np.repeat(is_free, sizes) / np.sqrt(information + precision)
    row_weights = targets.sum(axis=0)

    def unpack(steps: Array) -> Softmax:
        weights, intercepts, slopes = np.split(centre + steps * scale, np.cumsum(sizes)[:-1])
        return Softmax(weights, intercepts, slopes.reshape(n_classes, n_covariates))

    def loss(steps: Array) -> tuple[float, Array]:
        true = unpack(steps).probabilities(logs, covariates)
        seen = (true if flips is None else flips.T @ true) + 1e-12  # keeps the logarithm finite
        # The gradient in the scores is the model's weight in each true class less the posterior's.
        posterior = targets if flips is None else true * (flips @ (targets / seen))
        error = true * row_weights - posterior
        # Not dot products: NumPy's BLAS threads would fight those of SciPy's optimiser.
        by_model = [np.einsum("ci,ci", error, log) for log in logs]
        by_slope = np.einsum("ci,xi->cx", error, covariates)
        gradient = np.concatenate([by_model, error.sum(axis=1), by_slope.ravel()])
        offset = steps * scale
        value = precision @ offset**2 / 2 - np.einsum("ci,ci", targets, np.log(seen))
        return value, (gradient + precision * offset) * scale

    options = {"gtol": _GRADIENT_TOLERANCE, "maxiter": 100}
    start = np.zeros(len(centre))
    return unpack(minimize(loss, start, jac=True, method="L-BFGS-B", options=options).x)
