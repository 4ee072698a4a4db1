import numpy as np
import pytest
from numpy.testing import assert_allclose

from fairsk.metrics.bounds.ranges import FlipLimits, RangeProgram

SELECTED = np.array([[False, True], [False, True]])
POSITIVE = np.array([[False, False], [True, True]])
# Each label has 10 rows of each group. Of those, 6 and 3 are selected.
COUNTS = np.array([[[4.0, 7], [6, 3]]] * 2)


def flips(*rates, size=2):
    """A matrix for each stratum, in which flips go anywhere alike."""
    return np.array([np.where(np.eye(size), 1 - rate, rate / (size - 1)) for rate in rates])


def between(weakest, strongest, posterior=False):
    return FlipLimits.from_ends([weakest, strongest], posterior=posterior)


def limits(counts, *, group=None, label=None, among=True, unknown=(0, 0)):
    return RangeProgram(counts, group=group, label=label).rate_limits(
        hit=SELECTED & among,
        miss=~SELECTED & among,
        unknown_hits=unknown[0],
        unknown_misses=unknown[1],
    )


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_known_rates_swap_one_row_in_ten(scale):
    known = FlipLimits.from_ends([flips(0.1)], posterior=False)
    assert_allclose(limits(scale * COUNTS, group=known), [[0.5, 0.2], [0.7, 0.4]])


def test_known_rates_say_where_flips_go_and_a_range_does_not():
    # Groups 0 and 1 swap a tenth of their rows, as do 2 and 3. Only group 2 has selected rows.
    counts = np.array([[[10.0, 10, 0, 10], [0, 0, 10, 0]]] * 2)
    matrix = np.kron(np.eye(2), flips(0.1)[0])[None]
    known = FlipLimits.from_ends([matrix], posterior=False)
    assert_allclose(limits(counts, group=known).high, [0, 0, 0.9, 0.1], atol=1e-12)
    assert limits(counts, group=between(matrix, matrix)).high[0] == pytest.approx(0.1)


def test_forward_limits_cap_what_each_true_group_loses():
    # Group 0 owns 6 selected and r rejected rows of its record, and s selected rows of the other.
    # At the extreme each group lost a fifth, so s = (6 + r) / 4 and 4 - r = (10 - s) / 4.
    # That gives r = s = 2.
    high = limits(COUNTS, group=between(flips(0), flips(0.2))).high
    assert high[0] == pytest.approx((6 + 2) / (6 + 2 + 2))


def test_a_forward_rate_holds_within_each_label():
    group = between(flips(0), flips(0.1))
    assert limits(COUNTS, group=group, among=POSITIVE).high[0] == pytest.approx(0.7)


def test_posterior_limits_cap_the_wrong_rows_of_each_record():
    # Each record holds 1 or 2 wrong rows. Group 1 is highest if it gives up 2 rejected rows and
    # gains 2 selected ones.
    group = between(flips(0.1, 0.1), flips(0.2, 0.2), posterior=True)
    assert_allclose(limits(COUNTS, group=group), [[0.4, 0.1], [0.8, 0.5]])


def test_the_weakest_noise_counts_too():
    # Nobody recorded in group 1 is selected, and group 0 must take at least 1 in 10 of them.
    counts = np.array([[[0.0, 10], [10, 0]]] * 2)
    group = between(flips(0.1, 0.1), flips(0.2, 0.2), posterior=True)
    assert_allclose(limits(counts, group=group), [[0.8, 0.1], [0.9, 0.2]])


@pytest.mark.parametrize(("rates", "highest"), [((0.1,), 0.8), ((0.1, 0.1), 0.7), ((0.1, 0), 0.6)])
def test_one_posterior_rate_lets_all_errors_fall_on_one_label(rates, highest):
    group = between(flips(0), flips(*rates), posterior=True)
    assert limits(COUNTS, group=group, among=POSITIVE).high[0] == pytest.approx(highest)


def test_label_noise_goes_by_true_group_and_moves_no_row_between_groups():
    label = FlipLimits.from_ends([flips(0.1, 0.2)], posterior=False)
    assert_allclose(limits(COUNTS, label=label, among=POSITIVE), [[0.5, 0.1], [0.7, 0.5]])
    assert_allclose(limits(COUNTS, label=label), [[0.6, 0.3]] * 2)


def test_unknown_rows_join_the_group_that_they_push():
    none = between(flips(0), flips(0))
    expected = [[12 / 24, 6 / 24], [17 / 25, 11 / 25]]
    assert_allclose(limits(COUNTS, group=none, unknown=(5, 4)), expected)


def test_rates_that_cannot_explain_the_counts_give_nan():
    counts = np.array([[[50.0, 1], [50, 1]]] * 2)
    assert np.isnan(limits(counts, group=between(flips(0.2), flips(0.3)))).all()


def test_known_posterior_rates_are_shares_of_the_records():
    # Records of 10 and 30 rows hold 1 and 3 wrong ones, so the true groups have 12 and 28.
    counts = np.array([[[5.0, 27], [5, 3]]] * 2)
    known = FlipLimits.from_ends([flips(0.1, 0.1)], posterior=True)
    assert_allclose(limits(counts, group=known), [[4 / 12, 0], [8 / 12, 4 / 28]], atol=1e-12)
