import numpy as np
import pytest

from fairsk import GroupNoise, LabelNoise
from fairsk.membership.tables import Table
from fairsk.membership.true_tables import TrueTable
from fairsk.noise.spec import read_noise

SUMS = np.array([[[[400.0, 0], [100, 0]], [[0, 0], [50, 0]]]])
N = 40_000


def draws(table):
    return table.draw(np.random.default_rng(0), N)


def test_counts_are_drawn_with_poisson_variance_and_half_a_row_more():
    drawn = draws(Table(SUMS))
    np.testing.assert_allclose(drawn[..., 0].mean(axis=0), SUMS[..., 0] + 0.5, rtol=0.02)
    np.testing.assert_allclose(drawn[..., 0].var(axis=0), SUMS[..., 0] + 0.5, rtol=0.05)
    assert not drawn[..., 1].any()  # a group without rows gets none


def test_survey_sums_are_drawn_with_the_variance_of_their_squares():
    squares = SUMS * np.array([[2, 5], [1, 10]])[:, :, None]
    variances = draws(Table(SUMS, squares)).var(axis=0)[0, ..., 0]
    typical = 1800 / 550  # the weight of the empty cell's half row
    np.testing.assert_allclose(variances, [[802, 512.5], [typical**2 / 2, 550]], rtol=0.05)


def test_soft_sums_are_drawn_with_their_covariances():
    covariances = np.broadcast_to([[30.0, -12], [-12, 20]], (1, 2, 2, 2, 2))
    drawn = draws(Table(np.full((1, 2, 2, 2), 13.0), covariances=covariances))[:, 0, 1, 0]
    np.testing.assert_allclose(np.cov(drawn.T), [[30.5, -12], [-12, 20.5]], rtol=0.04)
    np.testing.assert_allclose(drawn.mean(axis=0), 13, atol=0.1)


@pytest.mark.parametrize("by_label", [True, False])
def test_each_stratum_is_corrected_as_it_would_be_alone(by_label):
    noise = read_noise(GroupNoise.by_label({0: 0.1, 1: 0.2}), LabelNoise({0: 0.05, 1: 0.1}))
    (scenario,) = noise.scenarios((0, 1), (0, 1, 2))
    sums = np.random.default_rng(0).uniform(5000, 9000, (4, 2, 5, 3))

    def true(sums):
        return TrueTable("recorded", Table(sums), scenario, n_classes=2)

    alone = np.concatenate([true(one[None]).estimate(by_label=by_label) for one in sums])
    np.testing.assert_allclose(true(sums).estimate(by_label=by_label), alone)
    drawn = true(sums).draws(np.random.default_rng(0), 200, by_label=by_label)
    np.testing.assert_allclose(drawn.mean(axis=0), alone, rtol=0.01)
