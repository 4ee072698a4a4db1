"""XGBoost, LightGBM and CatBoost inside fairsk's estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairsk import (
    FairDistillClassifier,
    LabelNoiseClassifier,
    NoiseAwareFairClassifier,
    TableEncoder,
)
from fairsk.fitting.inner import final_step, fit_with, seeded

ROUNDS = 300
KINDS = {
    "xgboost": ("XGBClassifier", {"n_jobs": 1}),
    "lightgbm": ("LGBMClassifier", {"n_jobs": 1, "verbose": -1}),
    "catboost": ("CatBoostClassifier", {"thread_count": 1}),
}


def booster(package, **settings):
    name, quiet = KINDS[package]
    stopping = {"n_estimators": ROUNDS, "learning_rate": 0.5, "early_stopping_rounds": 3}
    return getattr(pytest.importorskip(package), name)(**{**stopping, **quiet, **settings})


def catboost(**settings):
    kind = pytest.importorskip("catboost").CatBoostClassifier
    return kind(iterations=20, learning_rate=0.3, depth=3, thread_count=1, **settings)


def n_rounds(model):
    model = final_step(model)
    if hasattr(model, "tree_count_"):
        return model.tree_count_
    return model.n_iter_ if hasattr(model, "n_iter_") else model.best_iteration + 1


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def data(biased):
    X, y, groups = (part[:1200] for part in biased)
    return pd.DataFrame(X).add_prefix("x").assign(job=np.where(X[:, 0] > 0, "a", "b")), y, groups


@pytest.mark.parametrize("package", KINDS)
def test_a_booster_stops_early_in_every_role(package, data, routing, capfd, tmp_path):
    X, y, groups = data
    weights = np.linspace(1, 2, len(y))
    inner = make_pipeline(TableEncoder(), make_pipeline("passthrough", booster(package)))
    fair = NoiseAwareFairClassifier(
        inner, constraint="demographic_parity", max_gap=1, random_state=0
    ).fit(X, y, sensitive_features=groups, sample_weight=weights)
    noisy = LabelNoiseClassifier(inner, 0.0).fit(X, y, sample_weight=weights)
    distilled = FairDistillClassifier(inner, inner, random_state=0).fit(X, y)
    assert min(model.score(X, y) for model in (fair, noisy, distilled)) > 0.8
    for fitted in (noisy.estimator_, distilled.teacher_, distilled.student_):
        assert type(final_step(fitted)) is type(final_step(inner))
        assert 1 < n_rounds(fitted) < ROUNDS / 3
    assert capfd.readouterr() == ("", "")
    assert not list(tmp_path.iterdir())


def spy_on(model, monkeypatch):
    calls, fit = [], type(model).fit

    def spy(self, X, y, sample_weight=None, **arguments):
        calls.append({"X": X, "y": y, "sample_weight": sample_weight, **arguments})
        return fit(self, X, y, sample_weight=sample_weight, **arguments)

    monkeypatch.setattr(type(model), "fit", spy)
    return calls


def test_validation_rows_are_seeded_stratified_transformed_weighted_and_not_resampled(monkeypatch):
    rows, y = np.arange(200.0), np.repeat([0, 1], [180, 20])
    steps = FunctionTransformer(np.negative), RandomOverSampler(), booster("xgboost")
    calls = spy_on(steps[-1], monkeypatch)
    for seed in (0, 0, 1):
        fit_with(seeded(make_sampling_pipeline(*steps), seed), rows[:, None], y)
    fit_with(seeded(make_pipeline(*steps[::2]), 0), rows[:, None], y, weights=rows + 1)
    first, again, other, weighted = (-call["eval_set"][0][0].ravel() for call in calls)
    assert first.tolist() == again.tolist() != other.tolist()
    assert np.bincount(calls[0]["eval_set"][0][1]).tolist() == [18, 2]
    assert set(-calls[0]["X"].ravel()) == set(rows) - set(first)
    assert calls[3]["sample_weight_eval_set"][0].tolist() == (weighted + 1).tolist()
    assert calls[3]["sample_weight"].tolist() == (1 - calls[3]["X"].ravel()).tolist()


def test_a_students_copies_of_one_row_stay_on_one_side(biased, monkeypatch):
    calls = spy_on(student := booster("xgboost"), monkeypatch)
    FairDistillClassifier(LogisticRegression(), student).fit(biased[0][:300], biased[1][:300])
    ((held, _),) = calls[0]["eval_set"]
    assert len(held) > 30
    assert not set(held[:, 0]) & set(calls[0]["X"][:, 0])


def test_the_users_own_eval_set_is_used_and_nothing_is_held_out(biased, monkeypatch):
    X, y, _ = biased
    calls = spy_on(model := booster("xgboost"), monkeypatch)
    LabelNoiseClassifier(model, 0.0).fit(X[:300], y[:300], eval_set=[(X[-50:], y[-50:])])
    assert (len(calls[0]["X"]), len(calls[0]["eval_set"][0][0])) == (300, 50)


@pytest.mark.parametrize(
    "setting", [{"is_unbalance": True}, {"scale_pos_weight": 9}, {"class_weight": "balanced"}]
)
def test_class_weights_do_not_stop_a_booster_at_its_first_rounds(setting):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = np.where(X[:, 0] + rng.logistic(size=3000) > 2.5, "yes", "no")
    model = fit_with(booster("lightgbm", learning_rate=0.1, num_leaves=4, **setting), X, y)
    assert (model.predict(X) == "yes").mean() > 0.2


@pytest.mark.parametrize(
    "setting", [{}, {"class_weights": {"no": 1, "yes": 2}}, {"early_stopping_rounds": 3}]
)
def test_catboost_with_lists_and_dicts_is_cloned_and_teaches_and_learns(data, setting, tmp_path):
    X, y = data[0], np.array(["no", "yes"])[data[1]]
    inner = catboost(cat_features=["job"], **setting)
    before = inner.get_params()
    model = FairDistillClassifier(inner, inner, cv=2, random_state=0)
    assert cross_val_score(model, X, y, cv=2, error_score="raise").min() > 0.75
    assert b"fairsk" not in pickle.dumps(model.fit(X, y).student_)
    assert inner.get_params() == before
    assert not list(tmp_path.iterdir())


def test_catboost_takes_our_seed_and_silence_only_where_it_has_no_settings(biased, capfd, tmp_path):
    X, y, _ = biased
    first, again, other = (
        fit_with(seeded(catboost(), seed), X, y).predict_proba(X).tolist() for seed in (1, 1, 2)
    )
    assert first == again != other
    assert capfd.readouterr().out == ""
    own = fit_with(seeded(catboost(random_state=7, verbose=10, train_dir="log"), 1), X, y)
    assert own.random_seed_ == 7
    assert "learn:" in capfd.readouterr().out
    assert [path.name for path in tmp_path.iterdir()] == ["log"]


def test_a_frozen_catboost_stays_fitted(data):
    X, y, _ = data
    fitted = catboost(cat_features=["job"], verbose=False).fit(X, y)
    model = clone(FairDistillClassifier(FrozenEstimator(fitted), fitted, random_state=0)).fit(X, y)
    np.testing.assert_array_equal(model.teacher_.predict_proba(X), fitted.predict_proba(X))


def test_catboost_predicts_several_classes_as_a_flat_array(biased):
    X, y, groups = biased
    model = LabelNoiseClassifier(catboost(), 0.0).fit(X, y + (groups == groups[0]))
    assert model.predict(X).shape == y.shape
