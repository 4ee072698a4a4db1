"""Intervals against plain loops over the same draws, and their parts by hand."""

import functools
import itertools

import numpy as np
import pytest
from scipy.special import ndtri

from fairsk import GroupNoise, NoiseRange
from fairsk.membership.reading import read_membership
from fairsk.membership.tables import Table
from fairsk.membership.true_tables import TrueTable
from fairsk.metrics import intervals as module
from fairsk.metrics.comparisons import Comparison, worst_pair
from fairsk.metrics.definitions import METRICS, RATES
from fairsk.metrics.estimates import Estimates
from fairsk.metrics.intervals import Drawn, Intervals
from fairsk.noise.spec import read_noise

PARITY, RATIO = METRICS["demographic_parity"], METRICS["disparate_impact_ratio"]
ODDS, ACCURACY = METRICS["equalized_odds"], METRICS["worst_group_accuracy"]
SEED = 7


def intervals_of(sums, noise=None, *, positive=1):
    """Intervals at 90% for counts[stratum, label, decision, group]."""
    sums = np.array(sums, dtype=float)
    estimates = Estimates.from_sums(
        {"recorded": Table(sums)},
        read_membership(noise),
        classes=tuple(range(sums.shape[1])),
        positive=positive,
        groups=tuple(range(sums.shape[-1])),
    )
    return Intervals(estimates, 0.9, SEED)


def random_counts(seed, shape):
    return np.random.default_rng(seed).integers(200, 600, shape).astype(float)


@functools.lru_cache(maxsize=1)
def tables_and_draws(intervals):
    rng = np.random.default_rng(SEED)
    return [
        (true.estimate(by_label=True), true.draws(rng, 1000, by_label=True))
        for true in intervals.estimates.true_tables
    ]


def limits(intervals, statistic, *, n_tests=1):
    """The ends for one statistic of tables[..., stratum, label, decision, group]."""
    ends = []
    for table, drawn in tables_and_draws(intervals):
        estimate, draws = statistic(table), np.sort(statistic(drawn))
        error = max(draws[-25] - estimate, estimate - draws[24]) / ndtri(0.975)
        ends += [estimate + sign * ndtri(1 - 0.05 / n_tests) * error for sign in (-1, 1)]
    return np.array([min(ends), max(ends)])


def share(table, stratum, group, *, labels=slice(None), decision=1):
    cells = table[..., stratum, labels, :, group]
    return cells[..., decision].sum(axis=-1) / cells.sum(axis=(-2, -1))


def relative(first, second):
    return (first - second) / (abs(first) + abs(second))


def test_a_standard_error_is_read_from_the_longer_tail():
    steps = np.random.default_rng(0).permutation(200)
    drawn = Drawn(np.array([50, 150]), np.column_stack([steps, steps]))
    # Five draws in 200 make a tail, so the tails start at 4 and at 195.
    assert drawn.standard_error() == pytest.approx(np.array([145, 146]) / ndtri(0.975))


@pytest.mark.parametrize("noise", [None, NoiseRange(0.02, 0.1)])
@pytest.mark.parametrize("reference", [None, 0, 2])
@pytest.mark.parametrize("metric", [PARITY, ODDS, RATIO], ids=lambda metric: metric.name)
def test_an_interval_is_what_all_the_contrasts_limits_allow(metric, reference, noise):
    intervals = intervals_of(random_counts(0, (2, 2, 2, 3)), noise)
    pairs = itertools.combinations(range(3), 2)
    if reference is not None:
        pairs = [(reference, other) for other in range(3) if other != reference]
    tests = list(itertools.product(range(2), (1, -1) if metric is ODDS else (0,), pairs))
    ends = []
    for stratum, sign, pair in tests:

        def contrast(table, stratum=stratum, sign=sign, pair=pair):
            if metric is ODDS:
                tpr, fpr = (
                    np.subtract(*(share(table, stratum, group, labels=rows) for group in pair))
                    for rows in (slice(1, 2), slice(0, 1))
                )
                return tpr + sign * fpr
            rates = [share(table, stratum, group) for group in pair]
            return relative(*rates) if metric is RATIO else np.subtract(*rates)

        ends.append(limits(intervals, contrast, n_tests=len(tests)))
    if metric is not RATIO or reference is None:
        ends += [-each[::-1] for each in ends]
    expected = np.max(ends, axis=0).clip(0)
    if metric is RATIO:
        expected = ((1 - expected) / (1 + expected))[::-1]
    assert intervals.metric(metric, reference=reference) == pytest.approx(expected)


@pytest.mark.filterwarnings("error")
def test_the_worst_accuracy_shares_the_risk_among_groups_and_strata():
    sums = random_counts(1, (2, 2, 2, 3))
    sums[1, ..., 2] = 0
    intervals, ends = intervals_of(sums), []
    for stratum, group in [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]:

        def accuracy(table, stratum=stratum, group=group):
            cells = table[..., stratum, :, :, group]
            return (cells[..., 0, 0] + cells[..., 1, 1]) / cells.sum(axis=(-2, -1))

        ends.append(limits(intervals, accuracy, n_tests=6))
    assert intervals.metric(ACCURACY) == pytest.approx(np.min(ends, axis=0))


@pytest.mark.parametrize("noise", [None, NoiseRange(0.02, 0.1)])
def test_rates_and_impact_ratios_have_an_interval_for_each_stratum_class_and_group(noise):
    intervals = intervals_of(random_counts(2, (2, 3, 3, 2)), noise, positive=None)
    references = np.array([1, 0, 1])
    rates = np.array(intervals.rate(RATES["tpr"], (0, 1, 2)))
    ratios = np.array(intervals.impact_ratio((0, 1, 2), references))
    for stratum, decision, group in np.ndindex(2, 3, 2):

        def tpr(table, stratum=stratum, decision=decision, group=group):
            labels = slice(decision, decision + 1)
            return share(table, stratum, group, labels=labels, decision=decision)

        def contrast(table, stratum=stratum, decision=decision, pair=(group, references[decision])):
            return relative(*(share(table, stratum, each, decision=decision) for each in pair))

        ends = limits(intervals, contrast)
        assert rates[:, stratum, decision, group] == pytest.approx(limits(intervals, tpr))
        assert ratios[:, stratum, decision, group] == pytest.approx((1 + ends) / (1 - ends))


# One group is never selected and the other always, in a handful of rows.
EXTREME = [[[[2, 0], [0, 2]], [[2, 0], [0, 2]]]]


@pytest.mark.filterwarnings("error")
def test_intervals_stay_within_what_is_possible():
    intervals = intervals_of(EXTREME)
    assert [intervals.metric(each)[1] for each in (PARITY, ODDS)] == [1, 2]
    assert intervals.metric(RATIO)[0] == 0
    low, high = intervals.rate(RATES["selection_rate"], (1,))
    assert (low[0, 0, 0], high[0, 0, 1]) == (0, 1)
    assert intervals.impact_ratio((1,), np.array([1]))[0][0, 0, 0] == 0
    assert intervals.impact_ratio((1,), np.array([0]))[1][0, 0, 1] == np.inf


def test_a_ratio_may_be_anything_in_a_handful_of_rows_and_is_one_for_equal_rates():
    intervals = intervals_of([[[[1, 1], [0, 0]], [[0, 0], [1, 1]]]])
    low, high = intervals.metric(RATIO, reference=0)
    assert low < 0.3
    assert high == 1


def test_an_interval_holds_the_estimate_even_where_negative_cells_were_clipped():
    # Flips of 20% would leave more selected rows than this in the first group.
    intervals = intervals_of([[[[9000, 5000], [100, 5000]]] * 2], 0.2)
    value = intervals.estimates.value(PARITY)
    assert intervals.metric(PARITY)[0] == value < intervals.metric(PARITY)[1]


def test_rates_that_the_flips_push_out_of_range_are_held_at_its_ends():
    # Without the flips, the selection rates would be about -0.15 and 1.15.
    intervals = intervals_of([[[[9900, 100], [100, 9900]]] * 2], 0.125)
    for end in intervals.rate(RATES["selection_rate"], (1,)):
        assert end.ravel().tolist() == [0, 1]


def test_groups_that_are_not_compared_play_no_part():
    intervals = intervals_of([[[[500, 480, 900], [500, 520, 100]]] * 2])
    low, high = intervals.metric(PARITY, [0, 1])
    assert low == 0
    assert 0.02 < high < 0.06


def test_an_undefined_metric_has_no_interval():
    assert np.isnan(intervals_of([[[[5, 5], [5, 5]], [[5, 0], [5, 0]]]]).metric(ODDS)).all()


def test_one_group_has_a_worst_accuracy_but_no_gap():
    estimates = intervals_of([[[[3], [1]], [[1], [3]]]]).estimates
    assert estimates.value(ACCURACY) == 0.75
    assert np.isnan(estimates.value(PARITY))


def test_a_table_that_is_too_large_is_refused():
    assert intervals_of(np.ones((1, 2, 2, 5000))).estimates.value(PARITY) == 0
    with pytest.raises(ValueError, match=r"limit of 20,000 .* times any strata\. Merge small"):
        intervals_of(np.ones((1, 2, 2, 5001)))


@pytest.mark.parametrize("metric", [PARITY, RATIO], ids=lambda metric: metric.name)
@pytest.mark.parametrize("seed", range(6))
def test_screening_keeps_the_pairs_that_set_each_end(seed, metric, monkeypatch):
    rng = np.random.default_rng(seed)
    sizes, rates = np.geomspace(30, 30_000, 12)[rng.permutation(12)], rng.uniform(0.3, 0.6, (2, 12))
    intervals = intervals_of(np.stack([np.stack([1 - rates, rates], axis=1) * sizes] * 2, axis=1))
    expected = intervals.metric(metric), intervals.metric(metric, reference=0)
    monkeypatch.setattr(module, "_MOST_CONTRASTS", 3)
    assert (intervals.metric(metric), intervals.metric(metric, reference=0)) == expected


@pytest.mark.parametrize(
    ("positives", "noise", "unstable"),
    [
        ([1000, 1000, 1000], 0.2, []),
        # Beside 2,000 rows of the others, flips of 20% alone would leave 222.
        ([1000, 1000, 240], 0.2, [2]),
        ([1000, 1000, 290], 0.2, []),
        ([1000, 1000, 240], NoiseRange(0.05, 0.2), [2]),
        ([0, 0, 0], 0.2, []),
    ],
)
def test_a_group_is_unstable_if_its_rows_of_a_label_may_all_be_flips(positives, noise, unstable):
    sums = np.full((2, 2, 2, 3), 250.0)
    sums[:, 1] = np.array(positives) / 4
    assert intervals_of(sums, noise).unstable_groups().tolist() == unstable


def test_the_worst_pair_of_one_stratum_by_hand():
    tpr, fpr = np.array([[0.9, 0.6, 0.7]]), np.array([[0.1, 0.3, 0.1]])
    assert worst_pair(ODDS, [tpr, fpr]) == pytest.approx(0.3 + 0.2)
    assert worst_pair(RATIO, [tpr]) == pytest.approx(0.6 / 0.9)


def test_a_stratum_with_one_group_counts_only_towards_a_minimum():
    rates = [np.array([[[0.5, 0.6]], [[0.2, np.nan]]])]
    assert Comparison(np.arange(2)).value(ACCURACY, rates) == 0.2
    assert Comparison(np.arange(2)).value(RATIO, rates) == pytest.approx(5 / 6)


def test_soft_draws_have_no_scale():
    def draws(scale):
        covariances = np.broadcast_to([[3.0, 1], [1, 2]], (1, 2, 2, 2, 2)) * scale**2
        table = Table(np.full((1, 2, 2, 2), 3.0 * scale), covariances=covariances)
        return table.draw(np.random.default_rng(0), 5) / scale

    np.testing.assert_allclose(draws(100), draws(1))


def test_survey_draws_have_no_scale_and_give_an_empty_group_nothing():
    def draws(scale):
        sums = np.array([[[[4.0, 0], [1, 0]], [[0, 0], [5, 0]]]])
        return Table(scale * sums, 2 * scale**2 * sums).draw(np.random.default_rng(0), 5) / scale

    np.testing.assert_allclose(draws(1e-3), draws(1))
    assert not draws(1)[..., 1].any()


def test_an_empty_survey_cell_gets_half_a_row_of_its_own_stratum_and_group():
    weights = np.array([[1.0, 10], [100, 1000]])[:, None, None]
    rows = np.array([[0, 5], [5, 5]])[:, :, None]
    drawn = Table(rows * weights, rows * weights**2).draw(np.random.default_rng(0), 5000)
    assert drawn[:, :, 0, 0].mean(axis=0) == pytest.approx(weights[:, 0, 0] / 2, rel=0.1)


def test_a_clean_table_is_summed_over_labels_on_request():
    (scenario,) = read_noise().scenarios((0, 1), (0,))
    true = TrueTable(
        "recorded", Table(np.array([[[[1], [2]], [[10], [20]]]])), scenario, n_classes=2
    )
    assert true.estimate(by_label=False).tolist() == [[[[11], [22]]]]


@pytest.mark.parametrize("numbers", [1, 16 * 7, 10**6], ids=["singly", "in_sevens", "at_once"])
def test_every_draw_has_its_own_audited_rates(numbers, monkeypatch):
    monkeypatch.setattr("fairsk.membership.true_tables._CHUNK_NUMBERS", numbers)
    noise = GroupNoise.from_counts({0: {0: 900, 1: 100}, 1: {0: 100, 1: 900}})
    (scenario,) = read_noise(noise, None).scenarios((0, 1), (0, 1))
    true = TrueTable("recorded", Table(np.full((1, 2, 2, 2), 1e12)), scenario, n_classes=2)
    drawn = true.draws(np.random.default_rng(0), 300, by_label=False)
    assert drawn.shape == (300, 1, 1, 2, 2)
    # With even records, a true count moves by the difference of the two rates, over 0.8.
    moves = drawn[:, 0, 0, 0, 0] / 2e12 - 1
    assert np.diff(moves).std() / np.sqrt(2) == pytest.approx(np.sqrt(0.18 / 1000) / 0.8, rel=0.15)
