import numpy as np
import pytest
from populations import METRICS, rows

from fairsk import GroupNoise, GroupProbabilities, LabelNoise, NoiseRange, audit, corrupt_groups
from fairsk.metrics import intervals

TABLE = np.array([[[300, 100], [250, 50]], [[100, 300], [100, 200]]])


def width(report, metric="demographic_parity"):
    return np.ptp(report.interval(metric))


@pytest.mark.parametrize("gap", [0.0, 0.2])
@pytest.mark.parametrize("source", ["known", "audited", "survey", "probabilities"])
def test_intervals_cover_the_true_gap_zero_included(gap, source):
    rng, n, covered = np.random.default_rng(0), 2000, []
    for _ in range(60):
        chances = rng.beta(0.5, 0.5, n)
        groups, y = (rng.random(n) < chances).astype(int), rng.integers(0, 2, n)
        options = {
            "sensitive_features": corrupt_groups(groups, 0.15, random_state=rng),
            "group_noise": 0.15,
        }
        if source == "audited":
            checked = np.arange(300) % 2
            options["group_noise"] = GroupNoise.from_audit(
                checked, corrupt_groups(checked, 0.15, random_state=rng)
            )
        elif source == "survey":
            options["sample_weight"] = rng.lognormal(5, 1, n)
        elif source == "probabilities":
            options = {"sensitive_features": chances, "group_noise": GroupProbabilities("linear")}
        report = audit(y, rng.random(n) < 0.4 + gap * groups, **options)
        truths = {
            "demographic_parity": gap,
            "equalized_odds": 2 * gap,
            "disparate_impact_ratio": 0.4 / (0.4 + gap),
        }
        covered.append(
            [report.interval(m)[0] <= t <= report.interval(m)[1] for m, t in truths.items()]
        )
    assert np.mean(covered, axis=0).min() >= 0.88  # three standard errors under 0.95


def test_a_clean_interval_is_the_textbook_one():
    report = audit(**rows(TABLE), weight_kind="counts")
    error = np.sqrt(0.5 * 0.5 / 800 + 250 * 350 / 600**3)
    assert width(report) == pytest.approx(2 * 1.96 * error, rel=0.1)
    assert width(audit(**rows(TABLE), weight_kind="counts", confidence_level=0.8)) < 0.7 * width(
        report
    )


def test_counts_equal_repeated_rows_and_survey_weights_have_no_scale():
    data = rows(TABLE)
    repeated = {name: np.repeat(column, data["sample_weight"]) for name, column in data.items()}
    counted, weights = audit(**data, weight_kind="counts"), repeated.pop("sample_weight")
    assert audit(**repeated).summary.equals(counted.summary)
    small, large = (audit(**repeated, sample_weight=weights * scale) for scale in (1e-3, 1e3))
    assert width(small) == pytest.approx(width(large))


def test_a_smaller_audit_sample_widens_the_interval():
    def report(size):
        counts = {0: {0: 9 * size, 1: size}, 1: {0: size, 1: 9 * size}}
        noise = {
            "group_noise": GroupNoise.from_counts(counts),
            "label_noise": LabelNoise.from_counts(counts),
        }
        return audit(**rows(100 * TABLE), weight_kind="counts", **noise)

    for metric in ("demographic_parity", "equalized_odds"):
        assert width(report(10), metric) > 1.5 * width(report(10_000), metric)


def test_a_range_spans_its_members():
    data = {**rows(10 * TABLE), "weight_kind": "counts"}
    low, high = audit(**data, group_noise=NoiseRange(0.05, 0.2)).interval("equalized_odds")
    for rate in (0.05, 0.1, 0.2):
        assert low < audit(**data, group_noise=rate).gap("equalized_odds") < high


def test_screening_many_pairs_finds_the_same_interval(monkeypatch):
    rng = np.random.default_rng(0)
    y, groups = rng.integers(0, 2, 40_000), (40 * rng.random(40_000) ** 1.5).astype(int)
    predicted = rng.random(40_000) < 0.3 + groups / 100
    screened = audit(y, predicted, sensitive_features=groups).summary
    monkeypatch.setattr(intervals, "_MOST_CONTRASTS", 10**6)
    assert audit(y, predicted, sensitive_features=groups).summary.equals(screened)


def proxy_population(driver, n=200_000):
    rng = np.random.default_rng(0)
    county = rng.integers(0, 4, n)
    chances = rng.beta(0.3 + county / 2, 1, n)
    groups = rng.random(n) < chances
    rate = {"group": groups, "proxy": chances, "county": county / 3}[driver]
    return rng.integers(0, 2, n), rng.random(n) < 0.2 + 0.5 * rate, groups, chances, county


@pytest.mark.parametrize(
    ("driver", "right", "wrong"), [("group", "linear", "weighted"), ("proxy", "weighted", "linear")]
)
def test_each_proxy_estimator_is_right_under_its_own_assumption(driver, right, wrong):
    y, predicted, groups, chances, _ = proxy_population(driver)
    rounded = np.c_[1 - chances, chances * 1.004].round(2)
    for name in ("demographic_parity", "equalized_odds"):
        true = METRICS[name](y, predicted, sensitive_features=groups)
        found = {
            m: METRICS[name](
                y, predicted, sensitive_features=rounded, group_noise=GroupProbabilities(m)
            )
            for m in (right, wrong, "both")
        }
        assert found[right] == pytest.approx(true, abs=0.02)
        assert abs(found[wrong] - true) > 0.1
        assert found["both"] == max(found[right], found[wrong])
        low, high = audit(
            y, predicted, sensitive_features=rounded, group_noise=GroupProbabilities()
        ).interval(name)
        assert low < true < high


def test_strata_mend_the_linear_estimator_when_place_drives_decisions():
    y, predicted, groups, chances, county = proxy_population("county")
    county[:3] = 99  # too small to stand alone
    gap = METRICS["demographic_parity"]
    true = gap(y, predicted, sensitive_features=groups)
    within = gap(
        y,
        predicted,
        sensitive_features=np.c_[chances, county],
        group_noise=GroupProbabilities("linear", strata=1),
    )
    assert within == pytest.approx(true, abs=0.015)
    assert (
        gap(y, predicted, sensitive_features=chances, group_noise=GroupProbabilities("linear"))
        > true + 0.1
    )


@pytest.mark.parametrize(
    ("chances", "message"),
    [
        ([[90, 10], [20, 80]], "percentages"),
        ([[0.5, 0.2], [0.3, 0.3]], "sum to 1"),
        ([[0.5, None], [0.3, 0.7]], "partly missing"),
        ([[0.5, 0.5], [0.5, 0.5]], "vary too little"),
        (["a", "b"], "must hold numbers"),
    ],
)
def test_bad_probabilities_name_the_cause(chances, message):
    with pytest.raises(ValueError, match=message):
        audit([0, 1], [0, 1], sensitive_features=chances, group_noise=GroupProbabilities())
