"""The papers' statements, on exact tables and on small samples."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from populations import (
    METRICS,
    as_dicts,
    flip_matrices,
    flows,
    observe,
    positive_rates,
    posterior,
    rows,
    tables,
)
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.tree import DecisionTreeClassifier

from fairsk import (
    GroupNoise,
    LabelNoise,
    LabelNoiseClassifier,
    LabelNoiseSampler,
    NoisyGroupFairnessScorer,
    corrupt_labels,
    demographic_parity_gap,
    equal_opportunity_gap,
    equalized_odds_gap,
)

sizes = st.tuples(st.integers(2, 3), st.integers(2, 4))


@given(st.data(), sizes, st.booleans(), st.booleans())
def test_correcting_a_corrupted_table_returns_the_table(
    data, size, group_posterior, label_posterior
):
    n_classes, n_groups = size
    table = data.draw(tables(*size))
    group = data.draw(flip_matrices(n_classes, n_groups, most=0.2))
    label = data.draw(flip_matrices(n_groups, n_classes, most=0.2))
    joint = flows(table, group, label)
    group_noise, label_noise = (
        GroupNoise.by_label(as_dicts(group)),
        LabelNoise.by_group(as_dicts(label)),
    )
    if group_posterior:
        group_noise = GroupNoise.from_posterior(as_dicts(posterior(np.einsum("yazbp->yab", joint))))
    if label_posterior:
        label_noise = LabelNoise.from_posterior(as_dicts(posterior(np.einsum("yazbp->ayz", joint))))
    noisy = rows(joint.sum(axis=(0, 1)))
    for metric in METRICS.values():
        corrected = metric(**noisy, group_noise=group_noise, label_noise=label_noise)
        assert corrected == pytest.approx(metric(**rows(table)), abs=1e-8)


@given(tables(2, 6), flip_matrices(1, 2), flip_matrices(1, 3))
def test_intersections_take_a_model_for_each_column(table, first, second):
    noisy = rows(observe(table, np.tile(np.kron(first[0], second[0]), (2, 1, 1))))
    noisy["sensitive_features"] = np.column_stack(np.divmod(noisy["sensitive_features"], 3))
    noise = [GroupNoise.from_matrix(first[0], [0, 1]), GroupNoise.from_matrix(second[0], [0, 1, 2])]
    joint = GroupNoise.from_matrix(np.kron(first[0], second[0]), list(np.ndindex(2, 3)))
    for metric in METRICS.values():
        assert metric(**noisy, group_noise=noise) == pytest.approx(metric(**rows(table)))
        assert metric(**noisy, group_noise=joint) == pytest.approx(metric(**rows(table)))


@given(tables(), flip_matrices(2, 2, most=0.9))
def test_lemma_1_group_noise_rescales_each_error_gap(table, group):
    eta = 1 - np.diagonal(posterior(np.einsum("yazbp->yab", flows(table, group))), axis1=1, axis2=2)
    true_gaps = np.abs(np.diff(positive_rates(table)))[:, 0]
    scale = np.abs(1 - eta.sum(axis=1))
    noisy = rows(observe(table, group))
    assert equal_opportunity_gap(**noisy) == pytest.approx(scale[1] * true_gaps[1], abs=1e-12)
    assert equalized_odds_gap(**noisy) == pytest.approx(scale @ true_gaps, abs=1e-12)


@given(tables(), flip_matrices(1, 2, most=0.45))
def test_remark_1_holds_for_forward_rates_that_ignore_the_label(table, group):
    joint = flows(table, np.tile(group, (2, 1, 1)))
    eta = 1 - np.diagonal(posterior(np.einsum("yazbp->ab", joint)[None])[0])
    noisy, true = rows(joint.sum(axis=(0, 1))), demographic_parity_gap(**rows(table))
    assert demographic_parity_gap(**noisy) == pytest.approx((1 - eta.sum()) * true, abs=1e-12)
    pooled = GroupNoise.from_posterior(dict(enumerate(eta.clip(0))))
    assert demographic_parity_gap(**noisy, group_noise=pooled) == pytest.approx(true, abs=1e-10)


def test_remark_1_as_printed_fails():
    counts = np.array([[[3, 3], [1, 9]], [[9, 1], [3, 3]]])  # label, true group, observed group
    true, noisy = (rows(counts.sum(axis=axis)[..., None] * np.eye(2)[:, None]) for axis in (2, 1))
    eta = GroupNoise.from_posterior({label: {0: 0.25, 1: 0.25} for label in (0, 1)})
    assert demographic_parity_gap(**true) == pytest.approx(0.25)
    assert demographic_parity_gap(**noisy) == pytest.approx(0.5)
    assert demographic_parity_gap(**noisy, group_noise=eta) == pytest.approx(0.25)


def test_noise_that_depends_on_the_prediction_can_make_a_gap_from_nothing():
    counts = np.array([[[1, 2], [1, 0]], [[0, 1], [2, 1]]])  # true, observed, prediction
    assert equalized_odds_gap(**rows([counts.sum(axis=1)] * 2)) == 0
    assert equalized_odds_gap(**rows([counts.sum(axis=0)] * 2)) == pytest.approx(1)


@given(
    st.integers(4, 60),
    st.integers(0, 10**6),
    flip_matrices(2, 2, most=1.0),
    st.sampled_from([None, 0.2]),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lemma_2_label_noise_leaves_parity_exactly_unchanged(n, seed, label, group_noise):
    rng = np.random.default_rng(seed)
    y, predicted = (np.r_[0, 1, rng.integers(0, 2, n - 2)] for _ in range(2))
    groups = np.arange(n) % 2
    X = np.arange(n)[:, None]
    noise = LabelNoise.by_group(as_dicts(label))
    shared = {"sensitive_features": groups, "group_noise": group_noise}
    expected = demographic_parity_gap(y, predicted, **shared)

    fixed = FrozenEstimator(DecisionTreeClassifier().fit(X, predicted))
    scorer = NoisyGroupFairnessScorer(
        "demographic_parity", group_noise=group_noise, label_noise=noise
    )
    sampler = LabelNoiseSampler(noise, random_state=seed)
    for noisy in (
        corrupt_labels(y, noise, groups=groups, random_state=seed),
        sampler.fit_resample(X, y, groups)[1],
    ):
        assert demographic_parity_gap(noisy, predicted, **shared) == expected
        assert demographic_parity_gap(noisy, predicted, label_noise=noise, **shared) == expected
        assert -scorer(fixed, X, noisy, sensitive_features=groups) == expected
    injected = LabelNoiseClassifier(fixed, noise).fit(X, y, sensitive_features=groups)
    assert demographic_parity_gap(y, injected.predict(X), **shared) == expected


@given(tables(), flip_matrices(2, 2, most=0.9))
def test_lemma_2_gives_the_equalized_odds_gap_under_label_noise(table, label):
    chances = posterior(np.einsum("yazbp->ayz", flows(table, label=label)))
    beta = 1 - np.diagonal(chances, axis1=1, axis2=2).T
    fpr, tpr = positive_rates(table)
    noisy_tpr, noisy_fpr = (1 - beta[1]) * tpr + beta[1] * fpr, (1 - beta[0]) * fpr + beta[0] * tpr
    gap = equalized_odds_gap(**rows(observe(table, label=label)))
    assert gap == pytest.approx(np.ptp(noisy_tpr) + np.ptp(noisy_fpr), abs=1e-12)


@given(
    tables(2, 3), st.permutations(["x", "y", "z"]), st.permutations(range(12)), flip_matrices(1, 3)
)
def test_names_order_and_zero_noise_change_nothing(table, names, order, group):
    data = rows(observe(table, np.tile(group, (2, 1, 1))))
    changed = {name: column[order] for name, column in data.items()}
    changed["sensitive_features"] = np.array(names)[changed["sensitive_features"]]
    zeros = {"group_noise": GroupNoise(dict.fromkeys(range(3), 0.0)), "label_noise": 0.0}
    for metric in METRICS.values():
        before = metric(**data, group_noise=GroupNoise.from_matrix(group[0], range(3)))
        after = metric(**changed, group_noise=GroupNoise.from_matrix(group[0], names))
        assert after == pytest.approx(before, abs=1e-12)
        assert metric(**data, **zeros) == metric(**data)


def test_accuracy_is_corrected_for_label_noise_on_rows_of_unknown_group_too():
    table = np.array([[[30.0, 5], [20, 5]], [[10, 10], [5, 15]]])
    label = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.8, 0.2], [0.0, 1.0]]])
    data = rows(observe(table, label=label))
    X, y = np.zeros((16, 1)), np.tile(data["y_true"], 2)
    groups = np.r_[data["sensitive_features"], np.full(8, np.nan)]
    scorer = NoisyGroupFairnessScorer("accuracy", label_noise=LabelNoise.by_group(as_dicts(label)))
    model = DummyClassifier(strategy="constant", constant=1).fit(X, y)
    score = scorer(
        model, X, y, sensitive_features=groups, sample_weight=np.tile(data["sample_weight"], 2)
    )
    assert score == pytest.approx(0.4)
