"""Several limits, reference groups, strata, many classes, and the guarantee."""

import re

import numpy as np
import pandas as pd
import pytest
from fair_fits import ODDS, PARITY, RATIO, TEST, TRAIN, fair, gap_of, population, rates_of
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from fairsk import BudgetWarning, GroupProbabilities, NoiseModelWarning, corrupt_groups
from fairsk.datasets import make_biased_classification
from fairsk.plot import TradeoffDisplay

pytestmark = pytest.mark.filterwarnings("error")
PLAIN = LogisticRegression().fit(*TRAIN[:2]).predict(TEST[0])


def test_false_positive_parity():
    model = fair(constraint="false_positive_parity", max_gap=0.02).fit(*TRAIN)
    assert gap_of(PLAIN, TEST, "false_positive_parity") > 0.07
    found = gap_of(model.predict(TEST[0]), TEST, "false_positive_parity")
    assert found == pytest.approx(0.02, abs=0.015)


def test_several_limits_hold_at_once_and_can_be_changed():
    limits = {"equal_opportunity": 0.03, PARITY: 0.15}
    model = fair(constraint=limits).fit(*TRAIN)
    for fitted in (model, model.with_max_gap({PARITY: 0.17})):
        for name, limit in fitted.constraint.items():
            low, high = fitted.gap_interval_[name]
            assert low < gap_of(fitted.predict(TEST[0]), TEST, name) < min(high, limit + 0.02)
            assert fitted.gap_[name] < limit + 0.01
    assert model.constraint == limits
    own = model.frontier_.set_index("budget").loc[1]
    assert own[list(limits)].to_dict() == pytest.approx(model.gap_)
    assert TradeoffDisplay.from_estimator(model).limit == 0.03
    with pytest.raises(ValueError, match="dict of limits"):
        model.with_max_gap(0.1)


def test_limits_that_conflict_are_named_and_others_are_not():
    limits = {PARITY: 0.001, RATIO: 0.3, ODDS: 0.001}
    with pytest.raises(ValueError, match=f"conflict: {PARITY} at most 0.001 and {ODDS} at most"):
        fair(constraint=limits).fit(*TRAIN)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraint": RATIO, "max_gap": 0.1}, "max_gap=0.1 has no effect.*min_ratio"),
        ({"min_ratio": 0.9}, "min_ratio=0.9 has no effect.*max_gap"),
        ({"constraint": {PARITY: 0.1}, "max_gap": 0.1}, "Put each limit in the dict"),
        ({"constraint": {}}, "empty"),
        ({"constraint": {PARITY: 5}}, "percentage"),
        ({"constraint": "predictive_parity"}, "denominator depends on the decisions"),
        ({"reference_group": "White"}, r"not one of the groups.*\[0, 1\]"),
        ({"strata_column": 0}, "limit of 100"),
        ({"confidence_level": 95}, "percentage"),
        ({"cv": "none"}, "must be one of"),
    ],
)
def test_limits_that_make_no_sense_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fair(**options).fit(*TRAIN)


@pytest.mark.parametrize("constraint", [PARITY, RATIO])
def test_groups_are_compared_with_the_reference_and_not_with_each_other(constraint):
    train, test = population(n_groups=3, base_rates=[0.25, 0.45, 0.7])
    limit = {"max_gap": 0.08} if constraint == PARITY else {"min_ratio": 0.9}
    model = fair(constraint=constraint, reference_group=1, **limit).fit(*train)
    low, middle, high = rates_of(model.predict(test[0]), test[2])
    if constraint == PARITY:
        assert [middle - low, high - middle, model.gap_] == pytest.approx([0.08] * 3, abs=0.02)
    else:
        assert [low / middle, model.gap_] == pytest.approx([0.9] * 2, abs=0.04)
        assert high > 1.2 * middle, "only a floor"


def by_department(data):
    """In one department the first group does better, and in the other the second."""
    X, y, groups = data
    department = np.arange(len(y)) % 2
    frame = pd.DataFrame(X).add_prefix("x").assign(department=department)
    frame = frame.assign(sex=groups ^ department, tell=X[:, 3] * (1 - 2 * department))
    return frame, y, department


def test_limits_hold_within_each_stratum():
    (train, y, _), (test, _, department) = by_department(TRAIN), by_department(TEST)
    options = {"sensitive_column": "sex", "max_gap": 0.04}

    def gaps(model):
        predicted, sex = model.predict(test), test["sex"].to_numpy()
        return [np.ptp(rates_of(predicted[department == k], sex[department == k])) for k in (0, 1)]

    assert min(gaps(fair(**options).fit(train, y))) > 0.2
    model = fair(strata_column="department", selection_rate=0.3, **options).fit(train, y)
    assert [*gaps(model), model.gap_] == pytest.approx([0.04] * 3, abs=0.025)
    assert model.predict(test).mean() == pytest.approx(0.3, abs=0.01)
    assert ((model.predict_proba(test)[:, 1] > model.threshold_) == model.predict(test)).all()
    assert (model.predict(test.iloc[[1]]) == model.predict(test)[1]).all()
    with pytest.raises(ValueError, match=r"strata \[2\] were not among those fitted"):
        model.predict(test.assign(department=2))


def four_classes(data):
    X, _, groups = data
    amount = X[:, 0] + 0.5 * np.random.default_rng(0).normal(size=len(X))
    return X, np.array([*"abcd"])[np.digitize(amount, [-1, 0, 1])], groups


@pytest.mark.parametrize("noise", [0, 0.2])
def test_parity_holds_for_every_one_of_four_classes(noise):
    (X, y, groups), test = four_classes(TRAIN), four_classes(TEST)
    model = fair(max_gap=0.02, group_noise=noise).fit(
        X, y, corrupt_groups(groups, noise, random_state=0)
    )
    predicted, loose = model.predict(test[0]), model.with_max_gap(1).predict(test[0])
    assert gap_of(predicted, test) < 0.04 < 0.07 < gap_of(loose, test)
    assert (predicted == test[1]).mean() > (loose == test[1]).mean() - 0.06
    assert (model.classes_[model.predict_proba(test[0]).argmax(axis=1)] == predicted).all()
    assert (loose == LogisticRegression().fit(X, y).predict(test[0])).mean() > 0.9999


def test_costs_and_a_capacity_over_four_classes():
    X, y, groups = four_classes(TRAIN)
    costs = np.abs(np.subtract.outer(np.arange(4), np.arange(4))) * np.triu(np.full((4, 4), 3), 1)
    costs += np.tril(np.ones((4, 4), dtype=int), -1)
    cheapest = (LogisticRegression().fit(X, y).predict_proba(X) @ costs).argmin(axis=1)
    model = fair(objective=costs, max_gap=1).fit(X, y, groups)
    assert (model.predict(X) == model.classes_[cheapest]).mean() > 0.9999
    top = fair(selection_rate=0.1, pos_label="d", max_gap=0.02).fit(X, y, groups).predict(X) == "d"
    assert [top.mean(), np.ptp(rates_of(top, groups))] == pytest.approx([0.1, 0.02], abs=0.006)


def test_a_group_that_the_proxy_cannot_resolve_sets_no_constraint():
    X, y, groups = TRAIN
    rng = np.random.default_rng(0)
    two = softmax(2 * (2 * np.eye(2)[groups] + rng.normal(size=(len(y), 2))), axis=1)
    third = rng.uniform(0.009, 0.011, (len(y), 1))
    model = fair(group_noise=GroupProbabilities())
    with pytest.warns(NoiseModelWarning, match=r"cannot resolve the groups \[2\]"):
        model.fit(X, y, np.hstack([two * (1 - third), third]))
    assert model.gap_ == pytest.approx(0.05, abs=0.01)
    assert gap_of(model.predict(TEST[0]), TEST) == pytest.approx(0.05, abs=0.025)


@pytest.mark.filterwarnings("ignore::fairsk.NoiseModelWarning")
@pytest.mark.parametrize(("n_rows", "noise"), [(200, 0), (5000, 0.45)])
def test_too_few_rows_or_too_much_noise_cannot_confirm_a_budget(n_rows, noise):
    X, y, groups = (part[:n_rows] for part in TRAIN)
    with pytest.warns(BudgetWarning, match="cannot confirm the budget"):
        fair(group_noise=noise).fit(X, y, corrupt_groups(groups, noise, random_state=0))


def test_a_confidence_level_keeps_the_populations_gap_within_the_limit_at_a_fair_margin():
    gaps = []
    for seed in range(12):
        X, y, groups = make_biased_classification(
            8000, 4, base_rates=[0.3, 0.6], random_state=seed + 1
        )
        model = fair(max_gap=0.12, group_noise=0.1, confidence_level=0.95)
        model.fit(X, y, corrupt_groups(groups, 0.1, random_state=seed))
        gaps.append(gap_of(model.predict(TEST[0]), TEST))
    assert np.mean(np.less(gaps, 0.12)) >= 11 / 12
    # The margin is 1.645 standard errors of 3,200 held-out rows, and up to one step.
    assert np.mean(gaps) == pytest.approx(0.12 - 1.645 / np.sqrt(3200) / 0.8 - 0.003, abs=0.015)
    assert model.with_max_gap(0.2).gap_ > model.gap_ + 0.05


def test_the_rows_that_certify_teach_no_model():
    class Remembering(LogisticRegression):
        def fit(self, X, y):
            self.n_rows_ = len(X)
            return super().fit(X, y)

    model = fair(Remembering(), max_gap=0.1, confidence_level=0.9).fit(*TRAIN)
    assert model.estimator_.n_rows_ == 12_000
    low, high = model.gap_interval_
    assert high - low == pytest.approx(2 * 1.96 / np.sqrt(8000), rel=0.15)


def test_too_few_rows_to_certify_get_a_number_that_is_enough():
    model = fair(max_gap=0.04, confidence_level=0.95)
    with pytest.raises(ValueError, match=r"1,000 rows cannot certify.*About [\d,]+ rows") as error:
        model.fit(*(part[:1000] for part in TRAIN))
    needed = int(re.search(r"About ([\d,]+)", str(error.value))[1].replace(",", ""))
    assert 10_000 < needed < 40_000
    assert model.fit(*(part[:needed] for part in TEST)).gap_ < 0.04
