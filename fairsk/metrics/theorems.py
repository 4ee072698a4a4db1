"""The papers' bounds, with their misprints corrected."""

from typing import Any

import numpy as np
from scipy.special import entr, rel_entr

from fairsk.inputs.columns import as_floats, check_rows, one_column
from fairsk.inputs.groups import cell_index
from fairsk.inputs.labels import encode_label_column, positive_class
from fairsk.inputs.values import read_share, read_weights
from fairsk.membership.base import Records, read_records
from fairsk.membership.recorded import RecordedMembership
from fairsk.membership.tables import Tally
from fairsk.metrics.comparisons import worst_pair
from fairsk.metrics.definitions import METRICS, RATES, divide
from fairsk.noise.spec import GroupNoiseLike, LabelNoiseLike, NoiseSpec, read_noise
from fairsk.typing import Array, Column, Columns, Name


def group_noise_bounds(
    y_true: Column,
    y_score: Column,
    *,
    sensitive_features: Columns,
    group_noise: GroupNoiseLike,
    n_bins: int = 10,
    tight: bool = True,
    pos_label: Name | None = None,
    sample_weight: Column | None = None,
) -> tuple[float, float]:
    """Bound the true equalized-odds gap under group noise (the noise paper's Theorem 1).

    The gap lies between the noisy one and that plus ``s / (1 - s) * sqrt(KL / 2)`` for each
    label, where s sums the two posterior error rates and KL is the divergence between the
    noisy groups' scores. It is estimated from histograms, so sampling noise widens the
    bound. For the gap itself, :func:`equalized_odds_gap` is exact under the same assumptions.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Binary labels.
    y_score : array-like of shape (n,)
        Probabilities of the positive class. Rows above 0.5 are selected.
    sensitive_features : array-like of shape (n,)
        Two recorded groups.
    group_noise : float or GroupNoise
        How true groups became the recorded ones.
    n_bins : int, default=10
        Histogram bins, of about equal size. The threshold 0.5 is always an edge.
    tight : bool, default=True
        False gives the printed ``sqrt(KL)``, which is looser.
    pos_label : label, default=None
        The positive class.
    sample_weight : array-like of shape (n,), default=None
        Weights of the rows.

    Returns
    -------
    low, high : float

    Examples
    --------
    >>> from fairsk.metrics import group_noise_bounds
    >>> scores = [0.9, 0.9, 0.2, 0.2, 0.9, 0.2, 0.2, 0.2]
    >>> low, high = group_noise_bounds([1, 0] * 4, scores, sensitive_features=list("aaaabbbb"),
    ...                                group_noise=0.1)
    >>> low, round(high, 2)
    (0.5, 0.65)
    """
    spec = read_noise(group_noise)
    scores = _read_scores(y_score, "y_score", y_true)
    tally = _tally(y_true, scores, sensitive_features, spec, pos_label, sample_weight)
    flips = _posterior_flips(tally, spec, "group").sum(axis=1)
    _check_weak(flips)
    edges = np.union1d(np.quantile(scores, np.linspace(0, 1, n_bins + 1)[1:-1]), [0.5])
    labels = encode_label_column(one_column(y_true, "y_true"), "y_true").codes
    groups = spec.encode_groups([one_column(sensitive_features, "sensitive_features")]).codes
    shape = 2, 3, len(edges) + 1
    cells = cell_index((labels, groups, np.searchsorted(edges, scores)), shape)
    counts = np.bincount(cells, read_weights(sample_weight), np.prod(shape)).reshape(shape)[:, :2]
    shares = counts / counts.sum(axis=-1, keepdims=True)
    divergence = rel_entr(shares, shares[:, ::-1]).sum(axis=-1).min(axis=1).clip(0)
    distance = np.sqrt(np.where(flips > 0, divergence, 0) / (2 if tight else 1))
    low = worst_pair(METRICS["equalized_odds"], _error_rates(tally))
    return low, float(min(low + (flips / (1 - flips) * distance).sum(), 2))


def label_noise_bound(
    y_true: Column,
    y_pred: Column,
    *,
    sensitive_features: Columns,
    label_noise: LabelNoiseLike,
    tight: bool = True,
    sample_weight: Column | None = None,
) -> float:
    """Bound the true equalized-odds gap from above under label noise (Lemma 3).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n,)
        Recorded and predicted binary labels.
    sensitive_features : array-like of shape (n,)
        Two groups.
    label_noise : float or LabelNoise
        How true labels became the recorded ones.
    tight : bool, default=True
        False gives the bound as printed, which is often 2 or more and then says nothing.
    sample_weight : array-like of shape (n,), default=None
        Weights of the rows.

    Returns
    -------
    float

    Examples
    --------
    >>> from fairsk.metrics import label_noise_bound
    >>> y_pred = [1, 0, 1, 0, 1, 0, 0, 0]
    >>> bound = label_noise_bound([1, 0] * 4, y_pred, sensitive_features=list("aaaabbbb"),
    ...                           label_noise=0.1)
    >>> round(bound, 3)
    0.625
    """
    spec = read_noise(None, label_noise)
    records = read_records(
        y_true, y_pred, sensitive_features, pos_label=None, sample_weight=sample_weight
    )
    tally = _two_by_two(records, spec)
    beta = _posterior_flips(tally, spec, "label")
    _check_weak(beta.sum(axis=1))
    kept = 1 - beta.sum(axis=1)
    imbalance = np.abs(np.diff(beta / kept[:, None], axis=0))
    tpr, fpr = _error_rates(tally)
    noisy = worst_pair(METRICS["equalized_odds"], [tpr, fpr])
    if tight:
        return float((noisy / kept + imbalance.sum() * np.abs(tpr - fpr)[0, ::-1]).min())
    return float((1 / kept.max() + imbalance.max()) * noisy + 2 * imbalance.max())


def distillation_bound(
    y_true: Column,
    y_score: Column,
    teacher_score: Column,
    *,
    sensitive_features: Columns,
    alpha: float,
    pos_label: Name | None = None,
    sample_weight: Column | None = None,
) -> tuple[float, float]:
    """Both sides of the distillation paper's Theorem 3.1, in a form that holds.

    With J the sum of the two groups' mean cross-entropies against
    ``alpha * teacher + (1 - alpha) * y``, H the binary entropy and pi the base rates::

        min(pi) |dFNR| + min(1 - pi) |dFPR| <= J / H(max(alpha, 1/2))

    The printed theorem is false. This one is **no fairness certificate**: it only says that
    a model with few errors cannot have large differences in errors, distilled or not.

    Parameters
    ----------
    y_true : array-like of shape (n,)
        Binary labels.
    y_score, teacher_score : array-like of shape (n,)
        The student's and the teacher's probabilities of the positive class.
    sensitive_features : array-like of shape (n,)
        Two groups.
    alpha : float
        The teacher's weight in the target. At 1 the bound is infinite.
    pos_label : label, default=None
        The positive class.
    sample_weight : array-like of shape (n,), default=None
        Weights of the rows.

    Returns
    -------
    weighted_gap, bound : float
        The left and the right side.

    Examples
    --------
    >>> from fairsk.metrics import distillation_bound
    >>> sides = distillation_bound([1, 0, 1, 0], [1, 0, 0.1, 0.9], [1, 0, 0, 1],
    ...                            sensitive_features=list("aabb"), alpha=0.9)
    >>> [round(side, 6) for side in sides]
    [1.0, 1.0]
    """
    alpha, spec = read_share(alpha, "alpha"), read_noise()
    scores = _read_scores(y_score, "y_score", y_true)
    teacher = _read_scores(teacher_score, "teacher_score", y_true)
    tally = _tally(y_true, scores, sensitive_features, spec, pos_label, sample_weight)
    labels = encode_label_column(one_column(y_true, "y_true"), "y_true").codes
    groups = spec.encode_groups([one_column(sensitive_features, "sensitive_features")]).codes
    target = alpha * teacher + (1 - alpha) * (labels == tally.positive)
    logs = [np.log(chances.clip(np.finfo(float).tiny)) for chances in (scores, 1 - scores)]
    losses = -target * logs[0] - (1 - target) * logs[1]
    weights = read_weights(sample_weight)
    losses = losses if weights is None else losses * weights
    masses = tally.recorded[0].sum(axis=1)
    loss = (np.bincount(groups, losses)[:2] / masses.sum(axis=0)).sum()
    rates = _error_rates(tally)
    smallest = (masses / masses.sum(axis=0)).min(axis=1)
    gap = smallest[1] * np.ptp(rates[0]) + smallest[0] * np.ptp(rates[1])
    entropy = entr(max(alpha, 0.5)) + entr(1 - max(alpha, 0.5))
    return float(gap), float(loss / entropy) if alpha < 1 else np.inf


def _read_scores(scores: Any, name: str, y_true: Any) -> Array:
    column = one_column(scores, name)
    check_rows(y_true=one_column(y_true, "y_true"), **{name: column})
    values = as_floats(column, name)
    if not (values.min() >= 0 and values.max() <= 1):
        raise ValueError(f"{name} must hold probabilities between 0 and 1, with none missing.")
    return values


def _tally(
    y_true: Any, scores: Array, groups: Any, spec: NoiseSpec, pos_label: Any, weights: Any
) -> Tally:
    classes = encode_label_column(one_column(y_true, "y_true"), "y_true").values
    if len(classes) != 2:
        raise ValueError(f"This bound is binary only, but y_true has {len(classes)} class(es).")
    if (positive := positive_class(classes, pos_label)) is None:
        raise ValueError("Say with pos_label which class the scores are the probability of.")
    predicted = np.array(classes).take((scores > 0.5) == bool(positive))
    records = read_records(y_true, predicted, groups, pos_label=pos_label, sample_weight=weights)
    return _two_by_two(records, spec)


def _two_by_two(records: Records, spec: NoiseSpec) -> Tally:
    if not spec.has_known_rates:
        raise ValueError("This bound needs known noise rates; for others, see a report's bounds.")
    tally = RecordedMembership(spec).tally(records)
    if tally.recorded[0].shape != (2, 2, 2) or not tally.recorded[0].sum(axis=1).all():
        raise ValueError("This bound is binary only: two classes, each seen in both of two groups.")
    return tally


def _check_weak(error_sums: Array) -> None:
    if not ((error_sums > -1e-12) & (error_sums < 1)).all():
        raise ValueError("The noise is too strong for this data: the bound does not apply.")


def _error_rates(tally: Tally) -> list[Array]:
    return [divide(*RATES[rate].parts(tally.recorded[0], (1,), 2)) for rate in ("tpr", "fpr")]


def _posterior_flips(tally: Tally, spec: NoiseSpec, noun: str) -> Array:
    """Return the chance[stratum, recorded value] that a recorded group or label is wrong."""
    observed = tally.recorded[0].sum(axis=1)
    channel = spec.scenarios(tally.classes, tally.groups)[0].channel(observed)
    true = channel.invert(tally.recorded[0]).sum(axis=1)
    wrong = 1 - true * np.diagonal(channel.matrix(2, 2)).reshape(2, 2) / observed
    return wrong if noun == "group" else wrong.T
