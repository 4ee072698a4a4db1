"""Other libraries' models as students, with the settings that their users rely on."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairsk import FairDistillClassifier, NoiseAwareFairClassifier

N_ROWS, N_JOBS = 2000, 20
WORDS = np.array(["no", "yes"])
KINDS = {
    "lightgbm": ("LGBMClassifier", {"n_jobs": 1, "verbose": -1}),
    "xgboost": ("XGBClassifier", {"n_jobs": 1, "enable_categorical": True}),
    "catboost": ("CatBoostClassifier", {"thread_count": 1, "cat_features": ["job"]}),
}


class Oracle(ClassifierMixin, BaseEstimator):
    """A teacher that knows the chances. Risk rises with debt, but for a dip in the middle."""

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X):
        job, debt = X["job"].cat.codes.to_numpy(), X["debt"].to_numpy()
        margin = np.sin(2.0 * job) * 1.5 + debt - 1.5 * np.sin(2 * debt) - 2.5
        return softmax(np.outer(margin, np.arange(len(self.classes_))), axis=1)


def booster(package, **settings):
    name, needed = KINDS[package]
    small = {"n_estimators": 40, "learning_rate": 0.4, "max_depth": 3}
    return getattr(pytest.importorskip(package), name)(**small | needed | settings)


def distilled(student, X, y, **arguments):
    teacher = FrozenEstimator(Oracle().fit(X, y))
    model = FairDistillClassifier(teacher, student, alpha=1, random_state=0)
    return model.fit(X, y, **arguments)


def error(model, X):
    return np.abs(model.predict_proba(X) - model.teacher_.predict_proba(X)).mean()


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    names = [f"job {number}" for number in range(N_JOBS)]
    job = pd.Categorical.from_codes(rng.integers(N_JOBS, size=N_ROWS), names)
    X = pd.DataFrame({"debt": rng.normal(size=N_ROWS), "job": job})
    chances = Oracle().fit(X, WORDS).predict_proba(X)[:, 1]
    return X, WORDS[(rng.random(N_ROWS) < chances).astype(int)]


@pytest.mark.parametrize("package", KINDS)
def test_a_booster_learns_soft_labels_through_native_categories(data, package):
    X, y = data
    model = distilled(booster(package), X, y)
    assert error(model, X) < 0.02
    assert set(model.predict(X)) == {"no", "yes"}


@pytest.mark.parametrize("package", KINDS)
def test_a_booster_with_categories_learns_three_classes(data, package):
    X, y = data[0], np.resize(["a", "b", "c"], N_ROWS)
    assert error(distilled(booster(package), X, y), X) < 0.025


@pytest.mark.parametrize("package", KINDS)
def test_a_booster_stops_early_and_is_monotone_where_it_is_told_to_be(data, package):
    X, y = data
    rising = {"lightgbm": [1, 0], "xgboost": {"debt": 1}, "catboost": {"debt": 1}}[package]
    stopping = {"n_estimators": 500, "early_stopping_rounds": 2, "learning_rate": 0.8}
    free = distilled(booster(package), X, y)
    bound = distilled(booster(package, monotone_constraints=rising, **stopping), X, y)
    debts = np.linspace(-3, 3, 60)
    grid = X.iloc[np.repeat(np.arange(30), len(debts))].assign(debt=np.tile(debts, 30))
    free_steps, steps = (
        np.diff(m.predict_proba(grid)[:, 1].reshape(30, -1)) for m in (free, bound)
    )
    assert free_steps.min() < -0.01
    assert steps.min() >= -1e-7
    assert steps.sum(axis=1).min() > 0.1
    rounds = {
        "lightgbm": lambda student: student.n_iter_,
        "xgboost": lambda student: student.get_booster().num_boosted_rounds(),
        "catboost": lambda student: student.tree_count_,
    }
    assert 1 < rounds[package](bound.student_) < 250


@pytest.mark.parametrize("stopping", [{}, {"early_stopping_rounds": 3}], ids=["full", "stopped"])
@pytest.mark.parametrize(
    ("package", "setting", "weight"),
    [
        *((package, {"scale_pos_weight": 4}, 4) for package in KINDS),
        ("lightgbm", {"is_unbalance": True}, "balanced"),
        ("catboost", {"auto_class_weights": "Balanced"}, "balanced"),
        ("catboost", {"class_weights": {"yes": 8, "no": 2}}, 4),
        ("catboost", {"class_weights": [8, 2], "class_names": ["yes", "no"]}, 4),
    ],
)
def test_class_weights_multiply_the_students_odds(data, package, setting, weight, stopping):
    X, y = data
    model = distilled(booster(package, **setting, **stopping), X, y)
    weight = (y == "no").sum() / (y == "yes").sum() if weight == "balanced" else weight
    no, yes = model.teacher_.predict_proba(X).T
    expected = weight * yes / (weight * yes + no)
    assert np.abs(model.predict_proba(X)[:, 1] - expected).mean() < 0.04


@pytest.mark.parametrize("package", KINDS)
def test_a_booster_with_categories_takes_on_a_teachers_fairness(data, package):
    X, y = data
    groups = np.sin(2.0 * X["job"].cat.codes.to_numpy()) > 0  # those in the riskier jobs
    inner = booster("lightgbm", n_estimators=15)
    teacher = NoiseAwareFairClassifier(
        inner, constraint="demographic_parity", max_gap=0.03, selection_rate=0.2, pos_label="yes"
    )
    student = booster(package, early_stopping_rounds=3)
    fair = FairDistillClassifier(teacher, student, random_state=0)
    fair.fit(X, y, sensitive_features=groups)
    plain = Oracle().fit(X, y).predict_proba(X)[:, 1]
    selected = fair.predict(X) == "yes", plain > np.quantile(plain, 0.8)
    gap, plain_gap = (abs(chosen[groups].mean() - chosen[~groups].mean()) for chosen in selected)
    assert gap < 0.08 < 0.2 < plain_gap
    assert selected[0].mean() == pytest.approx(0.2, abs=0.04)


def test_lightgbm_keeps_its_own_settings(data):
    assert distilled(booster("lightgbm", is_unbalance=True), *data).student_.is_unbalance


def test_catboost_refuses_weights_for_other_classes(data):
    with pytest.raises(ValueError, match="weighs the classes"):
        distilled(booster("catboost", class_weights={0: 1, 1: 3}), *data)


def test_catboost_ignores_rows_of_no_weight(data):
    X, y = data
    is_first = (X["job"] == "job 1").to_numpy()  # among the riskiest
    model = distilled(booster("catboost", one_hot_max_size=N_JOBS), X, y, sample_weight=~is_first)
    assert error(model, X[~is_first]) < 0.03 < 0.1 < error(model, X[is_first])


@pytest.mark.parametrize("inside", [True, False], ids=["pipeline inside", "pipeline outside"])
def test_a_fixed_threshold_student_learns_soft_labels_and_keeps_its_cut_off(routing, inside):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = WORDS[(rng.random(1000) < expit(X[:, 0] - 2)).astype(int)]
    steps = StandardScaler(), LogisticRegression(C=1e6)
    if inside:
        student = FixedThresholdClassifier(make_pipeline(*steps), threshold=0.3)
    else:
        student = make_pipeline(steps[0], FixedThresholdClassifier(steps[1], threshold=0.3))
    model = FairDistillClassifier(LogisticRegression(), student, alpha=1, temperature=2).fit(X, y)
    chances = model.predict_proba(X)[:, 1]
    assert chances == pytest.approx(expit(model.teacher_.decision_function(X) / 2), abs=2e-3)
    assert (chances >= 0.3).mean() > (chances >= 0.5).mean() + 0.1
    assert model.student_.predict(X).tolist() == np.where(chances >= 0.3, "yes", "no").tolist()
    assert model.predict(X).tolist() == model.student_.predict(X).tolist()


@pytest.mark.parametrize("package", KINDS)
def test_a_fixed_threshold_may_hold_a_booster(data, package):
    student = FixedThresholdClassifier(booster(package), threshold=0.2)
    assert error(distilled(student, *data), data[0]) < 0.02


def test_a_fixed_threshold_does_not_hide_a_student_that_cannot_learn(data):
    with pytest.raises(TypeError, match="KNeighborsRegressor"):
        distilled(FixedThresholdClassifier(KNeighborsClassifier()), *data)


def test_xgboost_learns_words_without_a_teacher(data):
    X, y = data
    teacher = FrozenEstimator(Oracle().fit(X, y))
    model = FairDistillClassifier(teacher, booster("xgboost"), alpha=0).fit(X, y)
    alone = booster("xgboost").fit(X, y == "yes")
    assert model.predict_proba(X) == pytest.approx(alone.predict_proba(X), abs=1e-6)


def test_the_default_student_is_scikit_learns_class_without_a_teacher(data):
    X, y = data
    model = FairDistillClassifier(FrozenEstimator(Oracle().fit(X, y)), alpha=0).fit(X, y)
    assert type(model.student_[-1]) is HistGradientBoostingClassifier
