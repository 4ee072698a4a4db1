"""`choose_rows_to_check`, as a user calls it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairsk import (
    GroupNoise,
    GroupProbabilities,
    LabelNoise,
    NoiseModelWarning,
    NoiseRange,
    choose_rows_to_check,
)
from fairsk.metrics.definitions import METRICS

N_ROWS = 2000
_rng = np.random.default_rng(0)
RECORDED = _rng.choice(["Asian", "Black", "White"], N_ROWS, p=[0.1, 0.3, 0.6])
LABELS = _rng.integers(2, size=N_ROWS)
SELECTED = (_rng.random(N_ROWS) < 0.1 + 0.3 * LABELS).astype(int)


def choose(y_pred=SELECTED, **options):
    defaults = {"sensitive_features": RECORDED, "n": 100, "random_state": 0}
    return choose_rows_to_check(y_pred, **defaults | options)


def chances(*args, **options):
    return choose(*args, **options)["probability"].to_numpy()


def test_probabilities_give_the_chances_that_the_formula_does():
    stated = np.random.default_rng(1).beta(0.5, 1, N_ROWS)
    likeliest = pd.Series(stated > 0.5)
    of_cell = 0.9 * likeliest + 0.1 * likeliest.groupby(SELECTED).transform("mean")
    second = (0.9 * stated + 0.1 * of_cell).to_numpy()
    effects = [
        (SELECTED - np.average(SELECTED, weights=member)) / member.sum()
        for member in (1 - second, second)
    ]
    deviations = np.sqrt(second * (1 - second)) * np.abs(effects[0] + effects[1])
    expected = 100 * (0.9 * deviations / deviations.sum() + 0.1 / N_ROWS)
    found = chances(sensitive_features=stated, group_noise=GroupProbabilities())
    assert found == pytest.approx(expected, rel=1e-3)


def test_every_recorded_cell_gets_a_check():
    for seed in range(10):
        plan = choose(y_true=LABELS, between=["Black", "White"], n=50, random_state=seed)
        assert plan["chosen"].groupby([RECORDED, LABELS, SELECTED]).any().all()


def test_rows_are_chosen_as_often_as_the_frame_says():
    options = {"sensitive_features": RECORDED[:40], "n": 20}
    plans = [choose(SELECTED[:40], **options, random_state=seed) for seed in range(600)]
    stated, chosen = plans[0]["probability"], np.array([plan["chosen"] for plan in plans])
    assert stated.max() == 1
    assert stated.min() < 0.4
    assert set(chosen.sum(axis=1)) == {20}
    assert (abs(chosen.mean(axis=0) - stated) <= 4 * np.sqrt(stated * (1 - stated) / 600)).all()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("check", ["groups", "both"])
def test_every_metric_gets_n_rows_with_uneven_chances(metric, check):
    plan = choose(y_true=LABELS, metric=metric, check=check)
    assert plan["chosen"].sum() == 100
    assert plan["probability"].sum() == pytest.approx(100)
    assert 0.004 < plan["probability"].min() < 0.05 < plan["probability"].max() <= 1


def test_a_seed_repeats_the_draw():
    assert choose().equals(choose())
    assert not choose()["chosen"].equals(choose(random_state=1)["chosen"])


@pytest.mark.parametrize("wrap", [lambda s: s, pd.Series.to_frame, lambda s: {"race": s}])
def test_a_pandas_index_is_kept(wrap):
    recorded = pd.Series(RECORDED, index=np.arange(N_ROWS)[::-1] * 3)
    assert choose(sensitive_features=wrap(recorded)).index.equals(recorded.index)
    assert choose(pd.Series(SELECTED, index=recorded.index)).index.equals(recorded.index)


def test_containers_and_codings_do_not_matter():
    words = np.where(SELECTED, "approved", "denied")
    metric = {"metric": "disparate_impact_ratio"}
    found = chances(words, sensitive_features=pl.Series(RECORDED), pos_label="approved", **metric)
    assert found == pytest.approx(chances(**metric))
    assert found != pytest.approx(chances(words, pos_label="denied", **metric))


def test_an_intersection_is_its_joined_column():
    sex = np.array(["f", "m"] * (N_ROWS // 2))
    joined = chances(sensitive_features=np.char.add(RECORDED, sex), between=["Asianf", "Whitem"])
    pair = [("Asian", "f"), ("White", "m")]
    found = chances(sensitive_features={"race": RECORDED, "sex": sex}, between=pair)
    assert found == pytest.approx(joined)


def test_a_combination_without_rows_is_not_compared():
    sex = np.where(RECORDED == "Asian", "f", ["f", "m"] * (N_ROWS // 2))
    options = {"sensitive_features": {"race": RECORDED, "sex": sex}, "group_noise": [0.1, 0.05]}
    with_rows = sorted(set(zip(RECORDED, sex)))
    assert chances(**options) == pytest.approx(chances(**options, between=with_rows))


@pytest.mark.parametrize("as_probabilities", [False, True])
def test_missing_records_are_checked_more(as_probabilities):
    missing = np.arange(N_ROWS) % 10 == 0
    record, noise = pd.Series(RECORDED), None
    if as_probabilities:
        record, noise = 0.97 * pd.get_dummies(record) + 0.01, GroupProbabilities()
    record.loc[missing] = None
    found = chances(sensitive_features=record, group_noise=noise)
    assert found[missing].mean() > 2 * found[~missing].mean()


def test_between_turns_the_checks_away_from_other_groups():
    asian = RECORDED == "Asian"
    assert chances(between=["Black", "White"])[asian].sum() < 0.6 * chances()[asian].sum()


def test_rough_rates_say_where_a_group_without_records_hides():
    noise = GroupNoise({"Asian": 0, "Black": 0, "White": 0, "Mixed": {"Black": 1}})
    found = chances(group_noise=noise, between=["Mixed", "White"])
    assert found[RECORDED == "Black"].sum() > 85


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", [None, GroupProbabilities()])
def test_without_rates_such_a_group_could_be_anywhere(noise):
    record = RECORDED if noise is None else pd.get_dummies(RECORDED).astype(float)
    found = chances(sensitive_features=record, group_noise=noise, between=["Mixed", "White"])
    by_record = pd.Series(found).groupby(RECORDED).mean()
    assert by_record.max() < 1.5 * by_record.min()
    assert found[SELECTED == 1].mean() > 2 * found[SELECTED == 0].mean()


@pytest.mark.parametrize("between", [["Blak", "White"], ["B", "W"]])
def test_a_likely_slip_in_between_gets_a_warning(between):
    with pytest.warns(NoiseModelWarning, match="No record has") as caught:
        choose(between=between)
    assert caught[0].filename == __file__


def test_a_range_counts_by_its_middle():
    assert chances(group_noise=NoiseRange(0.0, 0.1)) == pytest.approx(chances(group_noise=0.05))


def test_rates_that_depend_on_the_other_variable_go_by_its_record():
    found = chances(y_true=LABELS, group_noise=GroupNoise.by_label({0: 0, 1: 0.1}))
    assert found[LABELS == 0].sum() < 13
    noise = LabelNoise.by_group({"Asian": 0, "Black": 0.2, "White": 0})
    found = chances(y_true=LABELS, label_noise=noise, metric="equalized_odds")
    assert found[RECORDED != "Black"].sum() < 16


def test_records_that_are_right_leave_only_the_missing_ones_to_check():
    missing = np.arange(N_ROWS) % 4 == 0
    found = chances(sensitive_features=np.where(missing, None, RECORDED), group_noise=0.0)
    assert found[~missing].sum() < 14


def test_labels_are_checked_only_where_they_count():
    options = {"y_true": LABELS, "check": "labels", "metric": "predictive_parity"}
    found = chances(**options, between=["Asian", "White"], n=200)
    counted = (SELECTED == 1) & (RECORDED != "Black")
    assert found[~counted].sum() < 30
    assert found[counted].min() > 0.1


def test_outcomes_of_the_selected_alone_serve_precision_and_not_recall():
    outcomes = np.where(SELECTED, LABELS, None)
    found = chances(y_true=outcomes, metric="predictive_parity")
    assert found[SELECTED == 1].sum() > 85
    with pytest.raises(ValueError, match="outcomes exist only for the selected"):
        choose(y_true=outcomes, metric="equal_opportunity")


def test_a_row_without_a_label_counts_like_the_rows_that_have_one():
    missing = (np.arange(N_ROWS) % 5 == 0) & (SELECTED == 1)
    found = chances(y_true=np.where(missing, None, LABELS), metric="equal_opportunity")
    assert found[missing].mean() > 0.7 * found[~missing & (SELECTED == 1)].mean()


@pytest.mark.filterwarnings("error")
def test_with_no_record_at_all_the_rarer_decision_is_checked_more():
    found = chances(sensitive_features=[None] * N_ROWS, between=["a", "b"])
    odds = (1 - SELECTED.mean()) / SELECTED.mean()
    assert (found.max() - 0.005) / (found.min() - 0.005) == pytest.approx(odds)
    with pytest.raises(ValueError, match="Name the true groups with between"):
        choose(sensitive_features=[None] * N_ROWS)


def test_a_heavier_row_is_checked_in_proportion_whatever_the_scale():
    weights = np.tile([1.0, 3, 0, 1], N_ROWS // 4)
    found = chances(sample_weight=weights)
    alike = (RECORDED == "White") & (SELECTED == 0)
    light, heavy, none = (found[alike & (weights == w)][0] - 0.005 for w in (1, 3, 0))
    assert (heavy, none) == pytest.approx((3 * light, 0))
    assert chances(sample_weight=weights * 1e200) == pytest.approx(found)


def test_if_nobody_is_selected_all_rows_are_alike():
    assert chances(np.zeros(N_ROWS)) == pytest.approx(0.05)


def test_n_may_be_every_row():
    assert choose(n=N_ROWS).eq(1).all(axis=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "from 1 to the 2,000 rows"),
        ({"n": 2001}, "from 1 to the 2,000 rows"),
        ({"n": 0.1}, "whole number"),
        ({"n": True}, "whole number"),
        ({"y_pred": SELECTED / 3}, "y_pred holds continuous.*threshold"),
        ({"y_pred": SELECTED[1:]}, "y_pred has 1999"),
        ({"metric": "parity"}, "must be one of"),
        ({"metric": "equalized_odds"}, "Pass the recorded ones as y_true"),
        ({"check": "labels", "y_true": LABELS}, "does not depend on the labels"),
        ({"check": "race"}, "check must be one of"),
        ({"check": "groups", "label_noise": 0.1}, "check='both'"),
        ({"between": ["White"]}, "two or more"),
        ({"between": "White"}, "two or more"),
        ({"between": ["White", "White"]}, "two or more"),
        ({"between": ["white", "Black"]}, "several spellings"),
        ({"between": ["Mixed", "White"], "group_noise": 0.1}, r"names \['Mixed'\], but"),
        ({"sensitive_features": ["a"] * N_ROWS}, "needs two groups"),
        ({"sensitive_features": np.linspace(0, 1, N_ROWS)}, "GroupProbabilities"),
        ({"sensitive_features": np.arange(N_ROWS) % 300}, "limit of 400"),
        ({"sensitive_features": None}, "sensitive_features is None"),
        ({"group_noise": GroupNoise({"A": 0.1, "B": 0.1})}, "names the groups"),
        ({"sample_weight": -np.ones(N_ROWS)}, "not negative"),
        ({"y_true": np.zeros(N_ROWS), "metric": "equal_opportunity"}, "no rows for a true pos"),
        ({"y_pred": np.zeros(N_ROWS), "metric": "disparate_impact_ratio"}, "Nobody in"),
        ({"y_pred": np.where(SELECTED, "y", "n"), "metric": "disparate_impact_ratio"}, "pos_label"),
    ],
)
def test_bad_input_names_its_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        choose(**options)
