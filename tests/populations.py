"""Exact population tables, written out as weighted rows, with no use of the library's algebra."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fairsk

METRICS = {
    "demographic_parity": fairsk.demographic_parity_gap,
    "equal_opportunity": fairsk.equal_opportunity_gap,
    "equalized_odds": fairsk.equalized_odds_gap,
    "predictive_parity": fairsk.predictive_parity_gap,
    "disparate_impact_ratio": fairsk.disparate_impact_ratio,
    "worst_group_accuracy": fairsk.worst_group_accuracy,
}


def tables(n_classes=2, n_groups=2):
    """Masses[label, group, prediction]."""
    return arrays(
        float, (n_classes, n_groups, n_classes), elements=st.floats(1, 50), fill=st.nothing()
    )


@st.composite
def flip_matrices(draw, n_strata, size, most=0.3):
    shape = n_strata, size, size
    flips = draw(arrays(float, shape, elements=st.integers(0, 100), fill=st.nothing()))
    flips = flips / 100 * most / (size - 1) * (1 - np.eye(size))
    return flips + np.eye(size) * (1 - flips.sum(axis=-1, keepdims=True))


def flows(table, group=None, label=None):
    """Masses[true label, true group, observed label, observed group, prediction]."""
    n_classes, n_groups, _ = table.shape
    group = np.tile(np.eye(n_groups), (n_classes, 1, 1)) if group is None else group
    label = np.tile(np.eye(n_classes), (n_groups, 1, 1)) if label is None else label
    return np.einsum("yap,yab,ayz->yazbp", table, group, label)


def observe(table, group=None, label=None):
    return flows(table, group, label).sum(axis=(0, 1))


def rows(table):
    """Arguments for a metric: one weighted row for each cell of table[label, group, prediction]."""
    y, a, p = np.indices(np.shape(table)).reshape(3, -1)
    return {"y_true": y, "y_pred": p, "sensitive_features": a, "sample_weight": np.ravel(table)}


def as_dicts(matrices):
    return {
        stratum: {i: dict(enumerate(row)) for i, row in enumerate(matrix.tolist())}
        for stratum, matrix in enumerate(matrices)
    }


def posterior(joint):
    """From masses[stratum, true, observed] to chances[stratum, observed, true]."""
    return np.swapaxes(joint / joint.sum(axis=1, keepdims=True), 1, 2)


def positive_rates(table):
    """P(prediction = 1)[label, group]."""
    return table[..., 1] / table.sum(axis=-1)
