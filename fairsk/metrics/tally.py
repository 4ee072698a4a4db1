"""The count table: all that any metric needs to know about the rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fairsk.inputs.columns import Coded, check_rows, one_column, split_columns
from fairsk.inputs.groups import cell_index, count_cells
from fairsk.inputs.labels import Labels, encode_labels
from fairsk.inputs.probabilities import read_memberships
from fairsk.inputs.values import read_weights
from fairsk.membership.moments import Moments, row_moments
from fairsk.noise.proxy import GroupProbabilities, unmixing
from fairsk.noise.spec import NoiseSpec
from fairsk.typing import Array


@dataclass(frozen=True)
class Tally:
    """Weighted counts[label, prediction, group], and unknown[label, prediction] for the rest.

    The fields from `n_rows` on serve audits. `squares` sums squared survey weights. With group
    probabilities, `estimates` and `covariances` hold each estimator's table and its uncertainty,
    `counts` goes by the likeliest group, and `mixing[b, a]` is the expected weight of true
    group a among the rows whose likeliest group is b.
    """

    classes: tuple[Any, ...]
    positive: int | None
    groups: tuple[Any, ...]
    counts: Array
    unknown: Array
    estimates: dict[str, Array] = field(default_factory=dict)
    n_rows: Array | None = None
    n_unknown: int = 0
    squares: Array | None = None
    covariances: dict[str, Array] = field(default_factory=dict)
    mixing: Array | None = None


def tally_rows(
    y_true: Any,
    y_pred: Any,
    sensitive_features: Any,
    spec: NoiseSpec,
    pos_label: Any,
    sample_weight: Any,
    *,
    weight_kind: str | None = None,
    known_classes: tuple[Any, ...] = (),
) -> Tally:
    """Check users' columns and count them. With a `weight_kind`, gather what audits need too."""
    if sensitive_features is None:
        raise ValueError("sensitive_features is None: a fairness metric needs each row's group.")
    true, predicted = one_column(y_true, "y_true"), one_column(y_pred, "y_pred")
    columns = split_columns(sensitive_features, "sensitive_features")
    if not columns:
        raise ValueError("sensitive_features has no columns.")
    weights = None if sample_weight is None else one_column(sample_weight, "sample_weight")
    others = {f"sensitive_features column {i}": c for i, c in enumerate(columns[1:], 1)}
    check_rows(
        y_true=true,
        y_pred=predicted,
        sensitive_features=columns[0],
        sample_weight=weights,
        **others,
    )
    labels = encode_labels(true, predicted, pos_label, known_classes, spec.widen_classes)
    weights = read_weights(weights)
    squares = weights**2 if weights is not None and weight_kind == "survey" else None
    if spec.proxy is None:
        groups = spec.encode_groups(columns)
        return tally_groups(labels, groups, weights, squares, detail=weight_kind is not None)
    members = read_memberships(columns, spec.proxy.groups, spec.proxy.strata)
    moments = row_moments(labels, members, weights, squares, detail=weight_kind is not None)
    return tally_moments(labels, members.values, moments, spec.proxy)


def tally_groups(
    labels: Labels,
    groups: Coded,
    weights: Array | None,
    squares: Array | None,
    *,
    detail: bool,
    repeats: Array | None = None,
) -> Tally:
    """Count coded rows. Rows that were aggregated before each stand for `repeats` of them."""
    shape = len(labels.classes), len(labels.classes), len(groups.values) + 1
    cells = cell_index((labels.true, labels.predicted, groups.codes), shape)

    def add_up(values: Array | None) -> Array:
        return count_cells(cells, shape[0] * shape[1] * shape[2], values).reshape(shape)

    table = add_up(repeats if weights is None else weights)
    basics = labels.classes, labels.positive, groups.values, table[..., :-1], table[..., -1]
    if not detail:
        return Tally(*basics)
    rows = (table if weights is None else add_up(repeats)).sum(axis=(0, 1))
    return Tally(
        *basics,
        n_rows=rows[:-1],
        n_unknown=int(rows[-1]),
        squares=None if squares is None else add_up(squares)[..., :-1],
    )


def tally_moments(
    labels: Labels, groups: tuple[Any, ...], moments: Moments, proxy: GroupProbabilities
) -> Tally:
    """Apply each of the proxy's estimators to the moments of the probabilities."""
    first = moments.products.sum(axis=-1)  # rows of probabilities sum to 1
    gram = moments.products.sum(axis=(1, 2))
    estimates, covariances = {}, {}
    for method in proxy._methods:
        weights = unmixing(method, gram, moments.stratum_sizes)[:, None, None]
        estimates[method] = (first[..., None, :] @ weights).sum(axis=0)[..., 0, :]
        if moments.mixing is not None:
            spread = moments.products if moments.squares is None else moments.squares
            covariances[method] = (np.swapaxes(weights, -1, -2) @ spread @ weights).sum(axis=0)
    return Tally(
        labels.classes,
        labels.positive,
        groups,
        counts=first.sum(axis=0) if moments.likeliest is None else moments.likeliest,
        unknown=moments.unknown,
        estimates=estimates,
        n_rows=moments.n_rows,
        n_unknown=moments.n_unknown,
        covariances=covariances,
        mixing=moments.mixing,
    )
