"""Chances from standard deviations, and a sample that keeps to them."""

import numpy as np
import pytest

from fairsk.checking.sampling import inclusion_probabilities, systematic_sample

NOBODY = np.array([], dtype=int)


def in_one_stratum(deviations, n, checked=NOBODY):
    strata = np.zeros(len(deviations), dtype=int)
    return inclusion_probabilities(deviations, n, strata=strata, checked=checked)


def test_chances_follow_the_deviations_with_a_tenth_spread_evenly():
    deviations = np.array([0.0, 1, 2, 3, 4] * 2)
    chances = in_one_stratum(deviations, 2)
    assert chances == pytest.approx(2 * (0.9 * deviations / 20 + 0.1 / 10))


def test_what_the_cap_cuts_off_is_shared_out_even_if_that_caps_more():
    deviations = np.array([1000.0, 100, 2, 1, 1, 0])
    chances = in_one_stratum(deviations, 3)
    shares = (0.9 * deviations / deviations.sum() + 0.1 / 6)[2:]
    assert chances == pytest.approx([1, 1, *(shares / shares.sum())])


def test_rows_that_tell_nothing_are_equally_likely():
    assert in_one_stratum(np.zeros(8), 2) == pytest.approx([0.25] * 8)


def test_checked_rows_are_certain_and_do_not_shape_the_others():
    chances = in_one_stratum(np.array([50.0, 1, 3]), 2, checked=np.array([0]))
    assert chances == pytest.approx([1, 0.9 / 4 + 0.05, 0.9 * 3 / 4 + 0.05])


def test_a_small_stratum_gets_a_check_unless_there_are_too_few_to_go_round():
    strata, deviations = np.arange(1000) < 5, np.ones(1000)
    few, many = (
        inclusion_probabilities(deviations, n, strata=strata * 1, checked=NOBODY) for n in (1, 50)
    )
    assert many[strata].sum() == pytest.approx(50 * 0.04 / (0.04 + 0.995))
    assert few[strata].sum() == pytest.approx(0.25 / (0.25 + 0.995))


@pytest.mark.parametrize("n", [1, 7, 39, 40])
def test_exactly_n_rows_are_drawn_and_each_as_often_as_stated(n):
    rng, n_draws = np.random.default_rng(0), 4000
    chances = in_one_stratum(rng.exponential(size=40) ** 2, n)
    strata = rng.integers(3, size=40)
    draws = np.array([systematic_sample(chances, strata, rng) for _ in range(n_draws)])
    assert set(draws.sum(axis=1)) == {n}
    errors = np.sqrt(chances * (1 - chances) / n_draws)
    assert (np.abs(draws.mean(axis=0) - chances) <= 4 * errors).all()


def test_each_stratum_gets_its_share_and_the_order_of_rows_does_not_matter():
    rng, strata = np.random.default_rng(0), np.arange(200) // 2 % 4
    draws = np.array([systematic_sample(np.full(200, 0.5), strata, rng) for _ in range(100)])
    assert {tuple(np.bincount(strata[draw])) for draw in draws} == {(25, 25, 25, 25)}
    # Without the shuffle, a draw would hold either all the even rows or none of them.
    assert np.abs(draws[:, ::2].mean(axis=1) - 0.5).max() < 0.2
