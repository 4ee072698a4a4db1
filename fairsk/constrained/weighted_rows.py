"""The training rows as the solver takes them, whatever is known of their groups and labels."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from fairsk.constrained.cells import CellProbabilities
from fairsk.constrained.checked_weights import weigh_checked
from fairsk.constrained.row_weights import RowWeights, weigh_rows
from fairsk.membership.rows import RowMembership
from fairsk.noise.channel import NoiseScenario
from fairsk.typing import Array

# Cells that are this close to repeating others add nothing to a regression but noise.
_COLLINEAR = 1e-6


@dataclass(frozen=True)
class WeightedRows:
    """Each row's probabilities[cell, row] for rules, and its weights[row, label, column].

    A column is one group of one of the `estimators`, and the weights include the sample weights.
    `unbiased` measures a rule, and `shrunk` chooses it. `cell_weights[cell, label and column]` is
    what a row in each cell weighs on average. The noise of the `scenarios` is still in the weights.

    A training row may stand here several times. `source` then has its number, and `inflation`
    the factor on each copy's variance that allows for their moving together.
    """

    probabilities: Array
    unbiased: Array
    shrunk: Array
    cell_weights: Array
    estimators: tuple[str, ...]
    scenarios: list[NoiseScenario]
    is_counted: bool  # each row is wholly in one cell, so that the sums are counts
    source: Array
    inflation: Array | None = None


def weigh_cells(
    membership: RowMembership, cells: CellProbabilities, *, probabilities: Array, strata: Array
) -> tuple[WeightedRows, Array]:
    """Return the weighted rows, and weights[row, label, column] from the records alone.

    The second show which groups and labels were really seen, where a model might make them up.
    """
    n_rows, n_classes = len(membership.labels), len(membership.classes)
    checks, n_groups = membership.checks, len(membership.true_groups)
    is_counted = checks is None and not membership.from_probabilities and membership.known.all()

    # Three forms of each factor: unbiased, shrunk, and from the records alone.
    labels = [np.eye(n_classes, dtype=np.float32)[membership.labels]] * 3
    groups = [np.hstack([rows for rows, _ in membership.estimators.values()])] * 3
    if checks is None or checks.true_groups is None:
        modelled = weigh_rows(membership, cells, strata=strata)
        groups[:2] = groups[0] if is_counted else modelled.unbiased, modelled.shrunk
    joint = None
    if checks is not None:
        truth, n_values = checks.truth(n_classes)
        found = _three_forms(
            *weigh_checked(membership, cells, truth=truth, n_values=n_values, strata=strata)
        )
        if checks.true_labels is None:
            groups = found
        elif checks.true_groups is None:
            labels = found
        else:
            joint = [each.reshape(n_rows, n_classes, n_groups) for each in found]
    joint = joint or [label[:, :, None] * group[:, None] for label, group in zip(labels, groups)]
    sample_weights = membership.weights.astype(np.float32)[:, None, None]
    unbiased, shrunk, seen = (each.astype(np.float32) * sample_weights for each in joint)

    estimators = membership.estimator_names
    if checks is None:
        mean = np.hstack([mean for _, mean in membership.estimators.values()])
        cell_weights = block_diag(*[mean] * n_classes)
    else:
        keeps_labels = checks.true_labels is None
        cell_weights = regress(probabilities, shrunk, len(estimators), keeps_labels=keeps_labels)
    rows = WeightedRows(
        probabilities=probabilities,
        unbiased=unbiased,
        shrunk=shrunk,
        cell_weights=cell_weights,
        estimators=estimators,
        scenarios=membership.scenarios,
        is_counted=bool(is_counted),
        source=np.arange(n_rows),
    )
    return rows, seen


def regress(
    probabilities: Array, weights: Array, n_estimators: int, *, keeps_labels: bool
) -> Array:
    """Return the cell weights C that make ``P' C`` the best guess at the rows' weights.

    With `keeps_labels`, a cell's weight is put wholly under its own label, as it is known to be.
    """
    n_rows, n_classes, _ = weights.shape
    by_estimator = weights.reshape(n_rows, n_classes, n_estimators, -1)
    cell_labels = np.repeat(np.eye(n_classes), len(probabilities) // n_classes, axis=0)
    fits = []
    for own in np.moveaxis(by_estimator, 2, 0):  # [row, label, group]
        gram = (probabilities * own.sum(axis=(1, 2))) @ probabilities.T
        sums = probabilities @ own.reshape(n_rows, -1)
        fit = (np.linalg.pinv(gram, _COLLINEAR) @ sums).reshape(len(gram), *own.shape[1:])
        if keeps_labels:
            masses = own.sum(axis=0, dtype=float)
            shares = masses / masses.sum(axis=1, keepdims=True)
            fit += (cell_labels - fit.sum(axis=2))[:, :, None] * shares
        fits.append(fit)
    return np.stack(fits, axis=2).reshape(len(probabilities), -1)


def _three_forms(weights: RowWeights, alone: Array) -> list[Array]:
    return [weights.unbiased, weights.shrunk, alone]
