"""Training with checked rows, under errors that follow the features."""

import numpy as np
import pandas as pd
import pytest
from fair_fits import ODDS, PARITY, TEST, TRAIN, fair, gap_of
from scipy.special import expit

from fairsk import CheckedRows, GroupNoise, GroupProbabilities, LabelNoise, corrupt_labels
from fairsk.baselines import DenoisedLogisticRegression

pytestmark = pytest.mark.filterwarnings("ignore:The data cannot confirm")
X, Y, GROUPS = TRAIN
RNG = np.random.default_rng(0)
# The stronger a case, the likelier it is put down as group 1.
RECORDED = np.where(RNG.random(len(Y)) < 0.3, X[:, 0] > 0, GROUPS)
CHECKED = RNG.random(len(Y)) < 0.15
TRUTH = np.where(CHECKED, GROUPS, np.nan)


def assert_on_budget(model, metric=PARITY, within=0.03):
    found, (low, high) = gap_of(model.predict(TEST[0]), TEST, metric), model.gap_interval_
    assert found == pytest.approx(model.max_gap, abs=within)
    assert low - 0.005 < found < high + 0.005 < low + 6 * within
    assert model.score(*TEST[:2]) > 0.78


@pytest.mark.parametrize(
    "record",
    [
        {"recorded": RECORDED},
        {"recorded": np.where(RNG.random(len(Y)) < 0.3, np.nan, RECORDED)},
        {"recorded": np.array([*"xyz"])[RECORDED + (X[:, 2] > 1)]},
        {"recorded": RECORDED, "other": X[:, 3] > 0},
        {},
    ],
    ids=["column", "partly missing", "other names", "intersection", "no record"],
)
def test_the_budget_holds_whatever_the_record(record):
    model = fair(group_noise=CheckedRows("true")).fit(X, Y, {**record, "true": TRUTH})
    assert_on_budget(model)


def test_rates_from_the_same_checks_miss_the_budget():
    model = fair(group_noise=GroupNoise.from_audit(TRUTH, RECORDED)).fit(X, Y, RECORDED)
    predicted = model.predict(TEST[0])
    assert abs(gap_of(predicted, TEST) - 0.05) > 0.08 or model.score(*TEST[:2]) < 0.7


def test_the_record_narrows_the_interval_of_the_checks_alone():
    nearly_right = np.where(np.arange(len(Y)) % 30 == 0, 1 - GROUPS, GROUPS)
    both = fair(group_noise=CheckedRows(1)).fit(X, Y, np.column_stack([nearly_right, TRUTH]))
    assert np.ptp(both.gap_interval_) < 0.75 * np.ptp(fair().fit(X, Y, TRUTH).gap_interval_)


def test_probabilities_as_the_record_and_columns_inside_x():
    second = expit(2 * RECORDED - 1 + RNG.normal(size=len(Y)))
    frame = pd.DataFrame(X).add_prefix("x").assign(p=second, true=TRUTH)
    noise = CheckedRows("true", recorded=GroupProbabilities())
    model = fair(group_noise=noise, sensitive_column=["p", "true"]).fit(frame, Y)
    predicted = model.predict(pd.DataFrame(TEST[0]).add_prefix("x"))
    assert gap_of(predicted, TEST) == pytest.approx(0.05, abs=0.03)


def test_stated_probabilities_undo_checks_that_follow_the_truth():
    chance = np.where(GROUPS == Y, 0.3, 0.08)
    truth = np.where(np.random.default_rng(1).random(len(Y)) < chance, GROUPS, np.nan)
    model = fair(group_noise=CheckedRows("true", probability="chance"))
    assert_on_budget(model.fit(X, Y, {"recorded": RECORDED, "true": truth, "chance": chance}))


BIASED = corrupt_labels(
    Y,
    LabelNoise.by_group({0: {0: 0.0, 1: 0.4}, 1: {0: 0.2, 1: 0.0}}),
    groups=GROUPS,
    random_state=0,
)
MANY = RNG.random(len(Y)) < 0.4


@pytest.mark.parametrize("groups_too", [False, True])
def test_checked_labels(groups_too):
    columns = {"group": RECORDED if groups_too else GROUPS, "outcome": np.where(MANY, Y, np.nan)}
    options = {"label_noise": CheckedRows("outcome")}
    if groups_too:
        columns["true"], options["group_noise"] = (
            np.where(MANY, GROUPS, np.nan),
            CheckedRows("true"),
        )
    model = fair(constraint=ODDS, max_gap=0.08, **options).fit(X, BIASED, columns)
    assert_on_budget(model, ODDS, within=0.04)
    blind = fair(constraint=ODDS, max_gap=0.08).fit(X, BIASED, GROUPS)
    assert gap_of(blind.predict(TEST[0]), TEST, ODDS) > 0.15


def test_checked_labels_do_not_widen_the_interval_of_parity():
    columns = {"group": GROUPS, "outcome": np.where(CHECKED, Y, np.nan)}
    model = fair(label_noise=CheckedRows("outcome")).fit(X, BIASED, columns)
    assert np.ptp(model.gap_interval_) == pytest.approx(2 * 1.96 / np.sqrt(len(Y)), rel=0.15)


def test_with_every_row_checked_the_record_does_not_matter():
    model = fair(group_noise=CheckedRows("true")).fit(X, Y, {"recorded": RECORDED, "true": GROUPS})
    assert model.gap_ == pytest.approx(gap_of(model.predict(X), TRAIN), abs=0.003)


@pytest.mark.parametrize(
    ("features", "truth", "message"),
    [
        (X, np.where(CHECKED, 0, np.nan), "needs two groups"),
        (X, np.where(Y * (1 - GROUPS), np.nan, TRUTH), r"\[0\] have no rows for a true positive"),
        (np.c_[X, np.nan_to_num(TRUTH, nan=-1)], TRUTH, "repeats a column"),
    ],
)
def test_checks_that_cannot_serve_are_refused(features, truth, message):
    with pytest.raises(ValueError, match=message):
        fair(constraint=ODDS, group_noise=CheckedRows(1)).fit(features, Y, np.c_[RECORDED, truth])


def test_methods_that_need_rates_say_so():
    with pytest.raises(ValueError, match="needs known rates"):
        DenoisedLogisticRegression(group_noise=CheckedRows(1)).fit(X, Y, np.c_[RECORDED, TRUTH])
