"""Each baseline does what its paper says, on data that is built to show it."""

import numpy as np
import pandas as pd
import pytest
from populations import METRICS
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_validate

from fairsk import GroupProbabilities, corrupt_groups
from fairsk.baselines import (
    ARLClassifier,
    CorScaleClassifier,
    DenoisedLogisticRegression,
    DROClassifier,
    FairExpecClassifier,
    FairRFClassifier,
    GapPenaltyClassifier,
)
from fairsk.datasets import make_biased_classification
from fairsk.neural import DistributionMatchingClassifier, SoftLabelNet

QUICK = {"hidden": (), "lr": 0.03, "max_epochs": 15, "random_state": 0}
(X, Y, GROUPS), TEST = (make_biased_classification(20_000, 4, random_state=s) for s in (0, 1))
NOISY = corrupt_groups(GROUPS, 0.2, random_state=0)


def true_gap(model, metric):
    return METRICS[metric](TEST[1], model.predict(TEST[0]), sensitive_features=TEST[2])


@pytest.mark.parametrize(
    "model",
    [DROClassifier(smallest_share=0.5, **QUICK), ARLClassifier(**{**QUICK, "lr": 0.3}, warm_up=20)],
    ids=["DRO", "ARL"],
)
def test_reweighting_helps_a_minority_that_it_is_not_told_about(model):
    rng = np.random.default_rng(0)
    minority = rng.random(6000) < 0.15
    rows = np.c_[rng.normal(size=(6000, 2)), minority]
    y = np.where(minority, rows[:, 1], rows[:, 0]) > 0
    plain, robust = (
        log_loss(y[minority], m.fit(rows, y).predict_proba(rows[minority]))
        for m in (SoftLabelNet(**QUICK), model)
    )
    assert robust < 0.85 * plain


@pytest.mark.parametrize("related", [["x2", "x3"], [2, 3]])
def test_fairrf_frees_the_output_from_related_features(related):
    frame = pd.DataFrame(X).add_prefix("x")
    plain, fair = (
        FairRFClassifier(related_features=related, eta=eta, **QUICK).fit(frame, Y) for eta in (0, 2)
    )
    before, after = (
        abs(np.corrcoef(m.predict_proba(frame)[:, 1], GROUPS)[0, 1]) for m in (plain, fair)
    )
    assert after < 0.6 * before
    assert fair.score(frame, Y) > 0.75


@pytest.mark.parametrize("constraint", ["equalized_odds", "demographic_parity"])
@pytest.mark.parametrize("group_noise", [None, 0.2])
def test_the_penalty_closes_its_gap(constraint, group_noise):
    model = GapPenaltyClassifier(constraint=constraint, group_noise=group_noise, **QUICK).fit(
        X, Y, sensitive_features=NOISY
    )
    assert true_gap(model, constraint) < true_gap(LogisticRegression().fit(X, Y), constraint) / 3


def test_dlr_meets_its_ratio_on_the_true_groups_only_with_the_noise_model():
    aware, blind = (
        DenoisedLogisticRegression(tau=0.7, group_noise=n).fit(X, Y, NOISY) for n in (0.2, None)
    )
    assert aware.ratio_ == pytest.approx(0.69, abs=0.006)
    assert true_gap(aware, "disparate_impact_ratio") == pytest.approx(0.69, abs=0.04)
    assert true_gap(blind, "disparate_impact_ratio") < 0.6


def test_dlr_without_a_floor_is_logistic_regression():
    model = DenoisedLogisticRegression(tau=0, delta=0).fit(X, Y, GROUPS)
    assert model.predict_proba(X) == pytest.approx(
        LogisticRegression().fit(X, Y).predict_proba(X), abs=0.01
    )


def test_fairexpec_bounds_the_expected_shares():
    model = FairExpecClassifier(LogisticRegression(), max_gap=0.05, group_noise=0.2).fit(
        X, Y, NOISY
    )
    chances = np.where(NOISY, 0.8, 0.2)
    expected = METRICS["demographic_parity"](
        Y, model.predict(X), sensitive_features=chances, group_noise=GroupProbabilities("weighted")
    )
    assert expected == pytest.approx(0.05, abs=0.015)


def test_corscale_meets_the_true_budget_by_a_tighter_noisy_one():
    aware, blind = (
        CorScaleClassifier(LogisticRegression(), max_gap=0.15, group_noise=n).fit(X, Y, NOISY)
        for n in (0.2, None)
    )
    assert true_gap(aware, "demographic_parity") == pytest.approx(0.15, abs=0.03)
    assert true_gap(blind, "demographic_parity") > 0.22


@pytest.mark.parametrize(
    "kind",
    [
        CorScaleClassifier,
        FairExpecClassifier,
        DenoisedLogisticRegression,
        GapPenaltyClassifier,
        DistributionMatchingClassifier,
    ],
)
@pytest.mark.filterwarnings("ignore::fairsk.BudgetWarning")
def test_defaults_take_groups_as_the_rest_of_the_library_does(adult, routing_on, kind):
    frame, y = adult[0][:600], adult[1][:600]
    features, sex = frame.drop(columns="sex"), frame["sex"].mask(np.arange(600) % 9 == 0)
    seed = {"random_state": 0} if "random_state" in kind().get_params() else {}
    everything = [(np.arange(600),) * 2]
    (routed,) = cross_validate(
        kind(**seed),
        features,
        y,
        params={"sensitive_features": sex},
        cv=everything,
        return_estimator=True,
        error_score="raise",
    )["estimator"]
    from_column = kind(sensitive_column="sex", **seed).fit(frame.assign(sex=sex), y)
    assert from_column.predict_proba(features) == pytest.approx(routed.predict_proba(features))
    with pytest.raises(ValueError, match="needs groups"):
        kind().fit(features, y)


def test_dro_keeps_its_skill_on_labels_that_cannot_be_fitted_exactly():
    robust, plain = (kind(**QUICK).fit(X, Y) for kind in (DROClassifier, SoftLabelNet))
    assert robust.score(*TEST[:2]) > plain.score(*TEST[:2]) - 0.02
