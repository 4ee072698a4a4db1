"""Whether checked rows reject the assumption that recording errors ignore the decision.

Inverting flip rates assumes that, within each true (label, group) cell, the record x and the
one-hot decision d are independent. Then the weighted sum of their centred products

    U = sum over the cell's checked rows of (w + v) (x - mean x) (d - mean d)

has mean zero, and the sum over cells of U' inverse(Cov U) U is chi-squared.
"""

import numpy as np
from scipy.special import chdtrc

from fairsk.membership.two_phase import Checked
from fairsk.typing import Array

_LEVEL = 0.05  # the customary one
_ROUNDING = 1e-9  # a variance below this share of the weights' own is that of a constant


def independence_p_value(checked: Checked, *, n_labels: int, n_decisions: int) -> float:
    """Return the p-value, which is 1 if no true cell has varied records and decisions."""
    weights = checked.weights + checked.stands_for
    squares = checked.squares + 2 * checked.products + checked.stands_for_squares
    cells = checked.true_label * (checked.true_group.max() + 1) + checked.true_group
    statistic, freedom = 0.0, 0
    for cell in np.unique(cells[weights > 0]):
        lines = np.flatnonzero((cells == cell) & (weights > 0))
        records = np.hstack([np.eye(n_labels)[checked.label[lines]], checked.records[lines]])
        decisions = np.eye(n_decisions)[checked.decision[lines], 1:]
        part, rank = _cell_statistic(records, decisions, weights[lines], squares[lines])
        statistic, freedom = statistic + part, freedom + rank
    return float(chdtrc(freedom, statistic)) if freedom else 1.0


def independence_in_words(p_value: float) -> str:
    """Say what the test found."""
    verb = "reject" if p_value < _LEVEL else "do not reject"
    shown = "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"
    return (
        f"The checked rows {verb} the usual assumption that recording errors ignore the decision "
        f"({shown}). A correction by error rates needs that; one by checked rows does not."
    )


def _cell_statistic(
    records: Array, decisions: Array, weights: Array, squares: Array
) -> tuple[float, int]:
    """Return one true cell's statistic and degrees of freedom.

    The products' own covariance is right for any design, but too small where errors are few.
    The one that independence implies is right unless checks follow the decision. The smaller
    statistic is safe in both cases.
    """
    records, decisions = _centred(records, weights), _centred(decisions, weights)
    products = (records[:, :, None] * decisions[:, None, :]).reshape(len(weights), -1)
    total = weights @ products
    observed = _second_moments(products, squares)
    implied = np.kron(
        _second_moments(records, squares), _second_moments(decisions, weights / weights.sum())
    )
    floor = _ROUNDING * squares.sum()
    return min(_quadratic_form(total, observed, floor), _quadratic_form(total, implied, floor))


def _centred(values: Array, weights: Array) -> Array:
    """Subtract the means of the columns that vary, and drop the others."""
    varied = values[:, np.ptp(values, axis=0) > 0]
    return varied - np.average(varied, axis=0, weights=weights) if varied.size else varied


def _second_moments(values: Array, weights: Array) -> Array:
    return (values.T * weights) @ values


def _quadratic_form(vector: Array, covariance: Array, floor: float) -> tuple[float, int]:
    """Return vector' inverse(covariance) vector in the directions that vary, and their number."""
    variances, directions = np.linalg.eigh(covariance)
    varies = variances > floor
    along = vector @ directions[:, varies]
    return float(np.sum(along**2 / variances[varies])), int(varies.sum())
