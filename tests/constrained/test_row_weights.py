import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from training_rows import membership_of

from fairsk import GroupProbabilities
from fairsk.constrained.cells import CellProbabilities
from fairsk.constrained.row_weights import chance_known, share_to_keep, weigh_rows

N = 40_000
RNG = np.random.default_rng(0)
ETA, SECOND = expit(RNG.normal(0, 1.5, N)), expit(RNG.normal(0, 1.5, N))
LABELS, GROUPS = (RNG.random(N) < ETA).astype(int), (RNG.random(N) < SECOND).astype(int)
CHANCE = expit(-3.5 + LABELS + 1.5 * ETA + 2 * SECOND)
PARTLY = np.where(RNG.random(N) < CHANCE, GROUPS, np.nan)


def cells(second, under_label_1=None):
    groups = [[1 - p, p] for p in (second, second if under_label_1 is None else under_label_1)]
    return CellProbabilities(np.array([1 - ETA, ETA]), np.array(groups), np.array(groups))


def test_with_every_group_known_the_unbiased_weights_are_the_records():
    weights = weigh_rows(membership_of(LABELS, GROUPS), cells(SECOND))
    np.testing.assert_allclose(weights.unbiased, np.eye(2)[GROUPS], atol=1e-12)


def test_an_unknown_row_counts_by_the_model_under_its_own_label():
    weights = weigh_rows(membership_of(LABELS, PARTLY), cells(SECOND, SECOND / 2))
    unknown, expected = np.isnan(PARTLY), np.where(LABELS, SECOND / 2, SECOND)
    for each in weights:
        np.testing.assert_allclose(each[unknown, 1], expected[unknown])
    np.testing.assert_allclose(weights.unbiased.sum(axis=1), 1)


def test_the_chance_of_being_known_is_recovered_and_has_a_floor():
    scores = {"label_scores": ETA[None], "group_scores": np.column_stack([1 - SECOND, SECOND])}
    assert np.abs(chance_known(membership_of(LABELS, PARTLY), **scores) - CHANCE).mean() < 0.006
    only_positives = membership_of(LABELS, np.where(LABELS, GROUPS, np.nan))
    assert chance_known(only_positives, **scores).min() == pytest.approx(0.1 * LABELS.mean())


def test_a_wrong_group_model_is_mended_by_rows_that_are_not_known_at_random():
    too_flat = 0.4 + 0.2 * SECOND
    weights = weigh_rows(membership_of(LABELS, PARTLY), cells(too_flat))
    for selected in (SECOND < 0.4, SECOND > 0.6):
        truth = GROUPS[selected].mean()
        assert abs(too_flat[selected].mean() - truth) > 0.15
        assert weights.unbiased[selected, 1].mean() == pytest.approx(truth, abs=0.03)
        assert weights.shrunk[selected, 1].mean() == pytest.approx(truth, abs=0.03)


def test_few_records_move_a_right_group_model_only_part_of_the_way():
    few = np.where(np.arange(N) < 400, GROUPS, np.nan)
    weights = weigh_rows(membership_of(LABELS, few), cells(SECOND))
    kept = (weights.shrunk[:400, 1] - SECOND[:400]) / (weights.unbiased[:400, 1] - SECOND[:400])
    assert 0 < kept.min() < 0.1 < kept.max() < 1
    assert np.ptp(kept[LABELS[:400] == 1]) < 1e-6 < np.ptp(kept), "one share for each label"


@pytest.mark.parametrize("digits", [1, 9], ids=["tied", "distinct"])
@pytest.mark.parametrize("size", [0.0, 0.02, 0.5])
def test_the_share_to_keep_by_its_definition(size, digits):
    rng = np.random.default_rng(0)
    weights, predicted, score = rng.uniform(0.5, 2, 500), rng.random(500), rng.random(500)
    score = score.round(digits)
    correction = size * (score - 0.5) + 0.1 * rng.normal(size=500)
    moves, variances, mass = [], [], weights @ predicted
    for probe in (score, predicted):
        for quantile in (0.2, 0.35, 0.5, 0.65, 0.8):
            selected = probe > np.quantile(probe, quantile)
            rate = (weights * predicted)[selected].sum() / mass
            terms = weights * correction * (selected - rate) / mass
            moves.append(terms.sum() ** 2)
            variances.append((terms**2).sum())
    bias = max(np.mean(moves) - np.mean(variances), 0) + 0.005**2
    found = share_to_keep(
        weights=weights, predicted=predicted, correction=correction, label_score=score
    )
    assert found == pytest.approx(bias / (bias + np.mean(variances)))


def test_each_estimator_of_probabilities_has_its_own_columns():
    chances = np.column_stack([1 - SECOND, SECOND])
    membership = membership_of(LABELS, chances, group_noise=GroupProbabilities())
    linear = chances @ np.linalg.inv(chances.T @ chances) * chances.sum(axis=0)
    found = weigh_rows(membership, cells(np.full(N, 0.5))).unbiased
    np.testing.assert_allclose(found, np.hstack([chances, linear]), atol=1e-9)


def test_the_weights_follow_the_modules_equations_with_sample_weights():
    n = 600
    labels, eta, second, known = LABELS[:n], ETA[:n], SECOND[:n], ~np.isnan(PARTLY[:n])
    weights = np.where(known, 0.5, 1.5) * (1 + second)
    weights /= weights.mean()
    features = np.column_stack([labels, eta, labels * eta, second])
    chance = LogisticRegression(C=0.3).fit(features, known, weights).predict_proba(features)[:, 1]
    correction = known / chance.clip(0.1 * known.mean()) * (GROUPS[:n] - second)
    kept = [
        share_to_keep(
            weights=weights[rows],
            predicted=second[rows],
            correction=correction[rows],
            label_score=eta[rows],
        )
        for rows in (labels == 0, labels == 1)
    ]
    found = weigh_rows(
        membership_of(labels, PARTLY[:n], weights=weights),
        CellProbabilities(*(each[..., :n] for each in cells(SECOND)[:3])),
    )
    assert found.unbiased[:, 1] == pytest.approx(second + correction)
    assert found.shrunk[:, 1] == pytest.approx(second + np.take(kept, labels) * correction)
