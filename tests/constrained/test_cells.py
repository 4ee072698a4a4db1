"""The calibration recovers known parameters, and its optimum is that of a plain optimiser."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_softmax, logit, softmax
from training_rows import membership_of

from fairsk import GroupNoise, corrupt_groups
from fairsk.constrained.cells import calibrate
from fairsk.constrained.models import Scores
from fairsk.constrained.softmax import Softmax, fit_softmax


def test_softmax_by_hand():
    model = Softmax(np.array([2.0, 1.0]), np.log([1, 3]), np.array([[0, 0], [1, -1.0]]))
    logs = [np.log([[0.5], [0.25]]), np.log([[0.2], [0.8]])]
    # 0.25 * 0.2 against 0.0625 * 0.8 * 3 * 6 / 2.
    found = model.probabilities(logs, np.log([[6.0], [2.0]]))
    assert found[:, 0] == pytest.approx([0.1, 0.9])


@pytest.mark.parametrize("flips", [None, np.array([[8, 1, 1], [2, 7, 1], [0, 3, 7]]) / 10])
@pytest.mark.parametrize("n_rows", [12, 400])
def test_the_fit_is_the_posteriors_maximum(n_rows, flips):
    rng = np.random.default_rng(0)
    logs = [log_softmax(rng.normal(size=(3, n_rows)), axis=0) for _ in range(2)]
    covariates = 2 * rng.normal(size=(2, n_rows))
    truth = softmax(1.5 * logs[0] + np.array([[0], [0.5], [-0.5]]) * (1 + covariates[0]), axis=0)
    targets = (truth if flips is None else flips.T @ truth) * rng.uniform(0.5, 2, n_rows)

    def posterior(point):
        weights, intercepts, slopes = point[:2], point[2:5], point[5:].reshape(3, 2)
        scores = np.tensordot(weights, logs, 1) + intercepts[:, None] + slopes @ covariates
        seen = softmax(scores, axis=0) if flips is None else flips.T @ softmax(scores, axis=0)
        prior = 4 * ((weights - 0.5) ** 2).sum() + 0.01 * intercepts @ intercepts
        return (prior + 100 * (slopes**2).sum()) / 2 - (targets * np.log(seen)).sum()

    found, best = fit_softmax(logs, covariates, targets, flips=flips), minimize(posterior, [0] * 11)
    point = np.concatenate([found.weights, found.intercepts, found.slopes.ravel()])
    assert posterior(point) == pytest.approx(best.fun, abs=2e-3)
    assert found.weights == pytest.approx(best.x[:2], abs=0.02)


@pytest.mark.parametrize("noise", [None, GroupNoise.by_label({0: 0.1, 1: {0: 0.1, 1: 0.3}})])
def test_miscalibrated_scores_become_the_probabilities_of_the_records(noise):
    rng, n = np.random.default_rng(0), 60_000
    eta, second = expit(rng.normal(-0.5, 1.5, n)), expit(rng.normal(0, 1, n))
    labels, groups = (rng.random(n) < eta).astype(int), (rng.random(n) < second).astype(int)
    recorded = corrupt_groups(groups, noise, y=labels, random_state=0)
    # Half of the rows hide their group, and the weights undo a thinning of the positives.
    recorded = np.where(rng.random(n) < 0.5, recorded, np.nan)
    weights = np.where(labels, 2.0 * (rng.random(n) < 0.5), 1)
    flips = np.tile(np.eye(2), (2, 1, 1))
    if noise is not None:
        flips = np.array([[[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.3, 0.7]]])

    def pair(chance):
        return np.array([1 - chance, chance])

    too_sure = pair(expit(1.5 * logit(second) + 0.3))
    scores = Scores(pair(expit(0.5 * logit(eta) + 1)), [each.T @ too_sure for each in flips])
    membership = membership_of(labels, recorded, group_noise=noise, weights=weights)
    cells = calibrate(scores, membership).apply(scores)
    expected = np.array([each.T @ pair(second) for each in flips])
    assert np.abs(cells.label - pair(eta)).mean() < 0.005
    assert np.abs(cells.group - expected).mean() < 0.01
    assert cells.joint()[3] == pytest.approx(cells.label[1] * cells.group[1, 1])
    assert (cells.group >= flips.min(axis=1)[..., None] - 1e-12).all(), "surer than the noise"


def test_scores_of_exactly_zero_stay_finite_and_short_of_certain():
    labels, groups = np.tile([0, 1], 200), np.tile([0, 0, 1, 1], 100)
    wrong = np.arange(400) % 40 < 4
    scores = Scores(np.eye(2)[labels ^ wrong].T, [np.eye(2)[groups ^ wrong].T] * 2)
    cells = calibrate(scores, membership_of(labels, groups)).apply(scores)
    assert cells.label.max(axis=0) == pytest.approx(0.9, abs=0.01)
    assert cells.group.max(axis=1) == pytest.approx(0.9, abs=0.01)
