"""The chance of each true value, given a record."""

import numpy as np
import pytest

from fairsk.checking.chances import (
    Proxy,
    blend,
    learn_from_pilot,
    pilot_error_rate,
    true_given_record,
)


def test_rates_are_turned_round_with_each_stratum_s_own_true_shares():
    forward, true = np.array([[0.9, 0.1], [0.2, 0.8]]), np.array([[7000, 3000], [2000, 8000]])
    joint = true[:, :, None] * forward
    chances = true_given_record(joint.sum(axis=1), forward, n_true=2)
    expected = np.swapaxes(joint / joint.sum(axis=1, keepdims=True), 1, 2)
    assert chances[:, :2] == pytest.approx(expected, abs=0.005)
    assert chances[:, 2] == pytest.approx(true / 10_000, abs=0.005)


def test_a_value_that_is_rarely_recorded_comes_near_its_true_share():
    forward, true = np.array([[1.0, 0], [0.98, 0.02]]), np.array([8000, 2000])
    share = true_given_record(true @ forward, forward, n_true=2)[-1, 1]
    assert share == pytest.approx(0.2, abs=0.03)  # of the records, it has 0.004


def test_rates_that_the_records_contradict_do_not_explain_a_group_away():
    forward = np.array([[0.7, 0.3], [0.3, 0.7]])
    assert true_given_record(np.array([900, 100]), forward, n_true=2)[-1, 1] > 0.005


def test_a_true_value_without_records_is_possible_behind_every_record():
    chances = true_given_record(np.array([500, 500, 0]), None, n_true=3)
    assert chances[0] == pytest.approx([0.9375, 0.0375, 0.025])


def test_a_record_that_is_no_true_value_says_nothing():
    chances = true_given_record(np.array([600, 200, 200]), None, n_true=2)
    assert chances[2] == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("rate", [0.05, 0.5, 1])
def test_a_large_pilot_gives_the_share_of_records_that_say_nothing(rate):
    shares = np.array([0.7, 0.2, 0.1])
    found = 1e5 * shares[:, None] * ((1 - rate) * np.eye(3) + rate * shares)
    with_missing_records = np.vstack([found, 1e4 * shares])
    assert pilot_error_rate(with_missing_records) == pytest.approx(rate, rel=0.01)


def test_a_pilot_without_errors_does_not_rule_them_out():
    assert pilot_error_rate(np.diag([40, 40])) == pytest.approx(1 / 50)


def test_a_cell_learns_most_from_its_own_checks_and_some_from_its_record_s_and_stratum_s():
    prior, found = np.tile([0.9, 0.1], (1, 2, 2, 1)), np.zeros((1, 2, 2, 2))
    assert learn_from_pilot(prior, found) == pytest.approx(prior)
    found[0, 0, 0] = 50, 50
    (own, same_stratum), (same_record, neither) = learn_from_pilot(prior, found)[0, :, :, 1]
    assert 0.5 > own > same_record + 0.01 > 0.4
    assert same_stratum > neither + 0.005
    assert 0.1 < neither < same_record - 0.02


def test_a_large_pilot_overrules_the_prior():
    found = np.random.default_rng(0).uniform(1e5, 1e6, (2, 2, 3, 2))
    learnt = learn_from_pilot(np.tile([0.99, 0.01], (2, 2, 3, 1)), found)
    assert learnt == pytest.approx(found / found.sum(axis=-1, keepdims=True), abs=1e-3)


def test_a_proxy_shares_out_only_the_groups_that_it_names():
    of_cells = np.tile([0.4, 0.4, 0.2], (2, 1))
    chances = blend(
        Proxy(np.array([[0, 1.0], [0, 0]]), groups=np.array([1, 0])), of_cells, trust=0.5
    )
    assert chances == pytest.approx(np.array([[0.6, 0.2, 0.2], [0.4, 0.4, 0.2]]))
