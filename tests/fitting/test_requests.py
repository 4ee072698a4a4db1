"""Requests for metadata by the estimators that fairsk's estimators hold."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fairsk import (
    FairDistillClassifier,
    LabelNoiseClassifier,
    NoiseAwareFairClassifier,
    NoisyGroupFairnessScorer,
)
from fairsk.fitting.inner import fit_with

pytestmark = pytest.mark.usefixtures("routing_on")


@pytest.fixture
def data(biased):
    X, y, groups = (part[:1000] for part in biased)
    return X, y, groups, np.where(X[:, 0] * (y - 0.5) > 0, 0.1, 5)


def fair():
    return NoiseAwareFairClassifier(
        LogisticRegression(), constraint="demographic_parity", max_gap=0.1, random_state=0
    )


def refitted(model, X, y, **params):
    split = [(np.arange(len(y)), np.arange(len(y)))]
    options = {"return_estimator": True, "error_score": "raise", "scoring": lambda *_: 0}
    return cross_validate(model, X, y, cv=split, params=params, **options)["estimator"][0]


@pytest.mark.parametrize(
    "hold",
    [
        lambda inner: LabelNoiseClassifier(inner, 0.0),
        lambda inner: LabelNoiseClassifier(make_pipeline("passthrough", inner), 0.0),
        lambda inner: NoiseAwareFairClassifier(inner, constraint=None),
        lambda inner: FairDistillClassifier(inner, inner),
    ],
)
def test_an_inner_model_that_declines_weights_gets_none(data, hold):
    X, y, _, weights = data
    unweighted = hold(LogisticRegression()).fit(X, y).predict_proba(X)
    declining = hold(LogisticRegression().set_fit_request(sample_weight=False))
    declining.fit(X, y, sample_weight=weights)
    np.testing.assert_allclose(declining.predict_proba(X), unweighted)
    silent = hold(LogisticRegression()).fit(X, y, sample_weight=weights)
    assert np.abs(silent.predict_proba(X) - unweighted).max() > 0.1


def test_each_step_gets_the_weights_that_it_names(data):
    X, y, _, weights = data
    scaler = StandardScaler().set_fit_request(sample_weight="survey")
    model = fit_with(make_pipeline(scaler, LogisticRegression()), X, y, y + 1.0, survey=weights)
    np.testing.assert_allclose(model[0].mean_, np.average(X, axis=0, weights=weights))
    expected = LogisticRegression().fit(model[0].transform(X), y, y + 1.0)
    np.testing.assert_allclose(model[1].coef_, expected.coef_)


def test_an_alias_for_weights_reaches_the_inner_model(data):
    X, y, _, weights = data
    inner = LogisticRegression().set_fit_request(sample_weight="survey")
    model = refitted(LabelNoiseClassifier(inner, 0.0), X, y, survey=weights)
    np.testing.assert_allclose(model.estimator_.coef_, inner.fit(X, y, weights).coef_)


@pytest.mark.parametrize("on_inner", [True, False])
def test_an_alias_for_groups_works_on_either_side_of_label_noise(data, on_inner):
    X, y, groups, _ = data
    model = LabelNoiseClassifier(fair(), 0.0)
    (model.estimator if on_inner else model).set_fit_request(sensitive_features="race")
    expected = fair().fit(X, y, sensitive_features=groups).predict(X)
    np.testing.assert_array_equal(refitted(model, X, y, race=groups).predict(X), expected)


@pytest.mark.parametrize(
    "hold",
    [
        lambda search: LabelNoiseClassifier(search, 0.0),
        lambda search: FairDistillClassifier(search, LogisticRegression()),
    ],
)
def test_an_alias_reaches_a_searched_model_and_its_scorer(data, hold):
    X, y, groups, _ = data
    scorer = NoisyGroupFairnessScorer("demographic_parity")
    search = GridSearchCV(
        fair().set_fit_request(sensitive_features="race"),
        {"max_gap": [0.5, 0.1]},
        scoring=scorer.set_score_request(sensitive_features="race"),
        cv=2,
        error_score="raise",
    )
    model = refitted(hold(search), X, y, race=groups)
    searched = model.teacher_ if hasattr(model, "teacher_") else model.estimator_
    assert searched.best_params_ == {"max_gap": 0.1}
