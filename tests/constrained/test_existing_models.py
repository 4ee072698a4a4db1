"""Frozen models, vendors' scores, decisions that see the group, and what may give a group away."""

import numpy as np
import pandas as pd
import pytest
from fair_fits import ODDS, PARITY, TEST, TRAIN, fair, gap_of, population
from scipy.special import softmax
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import fairsk
from fairsk import (
    CheckedRows,
    GroupProbabilities,
    NoiseAwareFairClassifier,
    NoiseRange,
    corrupt_groups,
)

pytestmark = pytest.mark.filterwarnings("ignore::fairsk.BudgetWarning")
X, Y, GROUPS = TRAIN
NOISY = corrupt_groups(GROUPS, 0.2, random_state=0)
VENDOR = LogisticRegression().fit(TEST[0][:5000], TEST[1][:5000])


def test_a_frozen_model_is_read_once_and_weights_serve_the_rule():
    class Counted(LogisticRegression):
        reads = 0

        def predict_proba(self, X):
            Counted.reads += 1
            return super().predict_proba(X)

    frozen = FrozenEstimator(Counted().fit(X, Y))
    keep = np.random.default_rng(0).random(len(Y)) < np.where(Y * GROUPS, 0.1, 0.3)
    model = fair(frozen).fit(X[keep], Y[keep], GROUPS[keep], np.where(Y * GROUPS, 3, 1)[keep])
    assert Counted.reads == 1
    assert gap_of(model.predict(TEST[0]), TEST) == pytest.approx(0.05, abs=0.035)
    assert Counted.reads == 2


def deciles(features):
    return np.digitize(VENDOR.decision_function(features), np.linspace(-4, 4, 9))[:, None]


@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("constraint", [PARITY, ODDS])
def test_decisions_on_one_score_are_monotone_and_gap_describes_them(constraint, direction):
    scores = direction * deciles(X)
    model = NoiseAwareFairClassifier(constraint=constraint, max_gap=0.15).fit(scores, Y, GROUPS)
    by_score = model.predict(direction * np.arange(10)[:, None])
    assert (np.diff(by_score) >= 0).all()
    assert 0 < by_score.sum() < 10
    assert model.gap_ == pytest.approx(gap_of(model.predict(scores), TRAIN, constraint), abs=1e-6)


def test_scores_may_be_a_series():
    scores = pd.Series(deciles(X)[:, 0], name="decile")
    model = NoiseAwareFairClassifier(constraint=PARITY, max_gap=0.15).fit(scores, Y, GROUPS)
    assert (model.predict(scores) == model.predict(scores.to_frame())).all()
    assert model.gap_ == pytest.approx(gap_of(model.predict(scores), TRAIN))


def test_a_capacity_that_a_single_score_cannot_meet_fairly_points_to_use_groups():
    with pytest.raises(ValueError, match=r"conflict.*selection rate of 0.4.*use_groups=True"):
        NoiseAwareFairClassifier(constraint=PARITY, selection_rate=0.4).fit(X[:, :1], Y, GROUPS)


@pytest.mark.parametrize("inner", [None, LogisticRegression(), RandomForestClassifier(10)])
@pytest.mark.parametrize("constraint", [PARITY, ODDS])
def test_gap_describes_predict_on_a_few_distinct_rows(constraint, inner):
    rows = np.column_stack([np.digitize(X[:, 0], [-0.5, 0.5]), np.digitize(X[:, 1], [-0.5, 0.5])])
    model = NoiseAwareFairClassifier(inner, constraint=constraint, max_gap=0.1, random_state=0)
    model.fit(rows[:6000], Y[:6000], GROUPS[:6000])
    found = gap_of(model.predict(rows[:6000]), [part[:6000] for part in TRAIN], constraint)
    assert model.gap_ == pytest.approx(found, abs=1e-6)
    assert found < 0.13


def records(groups, kind, seed):
    rng, noisy = np.random.default_rng(seed), corrupt_groups(groups, 0.2, random_state=seed)
    return {
        "exact": groups,
        "flips": noisy,
        "range": noisy,
        "missing": np.where(rng.random(len(groups)) < 0.5, noisy, np.nan),
        "probabilities": softmax(np.eye(2)[groups] + rng.normal(size=(len(groups), 2)), axis=1),
        "checked": np.c_[noisy, np.where(rng.random(len(groups)) < 0.2, groups, np.nan)],
    }[kind]


@pytest.mark.parametrize(
    ("kind", "noise"),
    [
        ("exact", None),
        ("flips", 0.2),
        ("missing", 0.2),
        ("range", NoiseRange(0.18, 0.2)),
        ("probabilities", GroupProbabilities("linear")),
        ("checked", CheckedRows(1)),
    ],
)
def test_with_use_groups_the_true_gap_is_on_budget_though_decisions_follow_the_noise(kind, noise):
    scores, new_scores = (VENDOR.predict_proba(each)[:, 1:] for each in (X, TEST[0]))
    model = NoiseAwareFairClassifier(
        constraint=PARITY, max_gap=0.15, group_noise=noise, use_groups=True
    )
    model.fit(scores, Y, records(GROUPS, kind, 0))
    recorded = records(TEST[2], kind, 1)
    predicted = model.predict(new_scores, recorded[:, :1] if kind == "checked" else recorded)
    found, (low, high) = gap_of(predicted, TEST), model.gap_interval_
    assert found == pytest.approx(0.15, abs=0.025)
    assert low - 0.005 < found < high + 0.005 < low + 0.12
    assert (predicted == TEST[1]).mean() > 0.7
    if kind == "flips":  # the usual correction is far off here
        naive = fairsk.demographic_parity_gap(
            None, predicted, sensitive_features=recorded, group_noise=0.2
        )
        assert abs(naive - found) > 0.1


def test_use_groups_takes_the_group_from_x_or_from_a_search_and_says_what_is_missing(routing_on):
    frame = pd.DataFrame(X).add_prefix("x").assign(sex=np.array(["F", "M"])[GROUPS])
    model = fair(use_groups=True, sensitive_column="sex").fit(frame, Y)
    features, expected = frame.drop(columns="sex"), model.predict(frame)
    assert (model.predict(features, sensitive_features=frame["sex"]) == expected).all()
    assert model.predict(frame[:1].assign(sex=None)).shape == (1,)
    assert model.score(frame, Y) > fair().fit(X, Y, GROUPS).score(X, Y) - 0.005
    with pytest.raises(ValueError, match="needs each row's recorded group"):
        model.predict(features)
    with pytest.raises(ValueError, match=r"\['f'\] were not among those fitted"):
        model.predict(frame.assign(sex="f"))
    with pytest.raises(ValueError, match="does not use groups"):
        fair().fit(*TRAIN).predict(X, sensitive_features=GROUPS)

    def search(scoring):
        options = {"params": {"sensitive_features": GROUPS}, "cv": 2, "error_score": "raise"}
        return cross_validate(fair(use_groups=True), X, Y, scoring=scoring, **options)["test_score"]

    assert search(None).min() > 0.78
    assert search(fairsk.NoisyGroupFairnessScorer(PARITY)) == pytest.approx(-0.05, abs=0.03)
    with pytest.raises(ValueError, match="follow the errors in the records"):
        search(fairsk.NoisyGroupFairnessScorer(PARITY, group_noise=0.1))


@pytest.mark.parametrize(
    "column",
    [NOISY, 7.5 - 2 * NOISY, np.array(["woman", "man"])[NOISY], NOISY + 2 * (X[:, 0] > 0)],
    ids=["same", "rescaled", "renamed", "crossed"],
)
def test_the_noisy_column_left_in_x_is_refused_under_any_coding(column):
    frame = pd.DataFrame(X[:3000]).add_prefix("x").assign(other=column[:3000])
    with pytest.raises(ValueError, match=r"'other' repeats a column.*sensitive_column"):
        NoiseAwareFairClassifier(group_noise=0.2).fit(frame, Y[:3000], NOISY[:3000])


def test_a_probability_left_in_x_is_refused_but_a_dropped_or_exact_column_is_not():
    chances = records(GROUPS, "probabilities", 0)
    with pytest.raises(ValueError, match="repeats a column"):
        fair(group_noise=GroupProbabilities()).fit(np.c_[X, 100 * chances[:, 0]], Y, chances)
    dropping = make_column_transformer(("drop", [4]), remainder="passthrough")
    model = fair(make_pipeline(dropping, LogisticRegression()), group_noise=0.2)
    model.fit(np.c_[X, NOISY], Y, NOISY)
    assert (model.predict(np.c_[X, NOISY]) == model.predict(np.c_[X, 1 - NOISY])).mean() > 0.98
    assert fair().fit(np.c_[X, GROUPS], Y, GROUPS).gap_ == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("noise", [0, 0.2])
def test_a_running_id_is_refused_only_if_the_rows_were_sorted_by_group(noise):
    recorded, unsorted = corrupt_groups(GROUPS, noise, random_state=0), np.arange(len(Y))
    ids = np.argsort(np.argsort(GROUPS, kind="stable"))
    with pytest.raises(ValueError, match="running ID"):
        fair(group_noise=noise).fit(np.c_[X, ids / 1e4][::2], Y[::2], recorded[::2])
    assert fair(group_noise=noise).fit(np.c_[X, unsorted / 1e4], Y, recorded).gap_ < 0.07


def three_group_models():
    lightgbm = pytest.importorskip("lightgbm")
    return [
        lightgbm.LGBMClassifier(objective="binary", metric="auc", n_estimators=10, verbose=-1),
        LogisticRegression(solver="liblinear"),
        HistGradientBoostingClassifier(max_iter=10, monotonic_cst=[1, 0, 0, 0]),
        make_pipeline(RandomForestClassifier(5, class_weight={"no": 1, "yes": 2})),
    ]


@pytest.mark.parametrize("position", range(4))
def test_the_group_model_takes_nothing_that_was_meant_for_the_label(position):
    (features, y, groups), _ = population(n_groups=3)
    model = fair(three_group_models()[position], max_gap=0.1)
    model.fit(features[:4000], np.array(["no", "yes"])[y[:4000]], groups[:4000])
    assert model.gap_ < 0.13


def test_xgboost_takes_a_group_too_rare_to_learn():
    trees = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5)
    groups = np.where(np.arange(2000) < 3, 1, 2 * GROUPS[:2000])
    model = fair(trees, group_estimator=trees).fit(X[:2000], Y[:2000], groups)
    assert model.score(*TEST[:2]) > 0.7


def test_documents_reach_the_group_model_as_counts():
    words = np.array(["low", "middling", "high"])[np.digitize(X[:4000], [-0.5, 0.5])]
    documents = [" ".join(f"{word}{k}" for k, word in enumerate(row)) for row in words]
    model = fair(make_pipeline(CountVectorizer(), LogisticRegression()), max_gap=0.1)
    predicted = model.fit(documents, Y[:4000], GROUPS[:4000]).predict(documents)
    assert gap_of(predicted, [part[:4000] for part in TRAIN]) < 0.13


def watch_fits(monkeypatch, inner):
    """Return a list that says, of each later fit of this class, whether it was of `inner`."""
    fits, fit = [], type(inner).fit

    def counted(self, X, y, *weights, **options):
        fits.append(self.get_params() == inner.get_params() | {"random_state": 0})
        return fit(self, X, y, *weights, **options)

    monkeypatch.setattr(type(inner), "fit", counted)
    return fits


@pytest.mark.parametrize(
    ("inner", "n_rows", "cv", "n_fits"),
    [
        (LogisticRegression(), 4000, "auto", 1),
        (LogisticRegression(), 4000, 2, 3),
        (LogisticRegression(), 120, "auto", 4),
        (
            HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=4, learning_rate=0.3),
            4000,
            "auto",
            1,
        ),
        (HistGradientBoostingClassifier(max_iter=30, learning_rate=0.5), 2000, "auto", 4),
        (RandomForestClassifier(5), 2000, "auto", 4),
    ],
)
def test_the_label_is_cross_fitted_only_where_it_may_overfit(
    monkeypatch, inner, n_rows, cv, n_fits
):
    fits = watch_fits(monkeypatch, inner)
    model = fair(inner, constraint=ODDS, cv=cv).fit(X[:n_rows], Y[:n_rows], GROUPS[:n_rows])
    assert sum(fits) == n_fits
    assert model.frontier_["accuracy"].max() < 0.92


def test_a_splitter_on_label_and_group_serves_as_cv():
    model = fair(cv=fairsk.LabelGroupKFold(2, sensitive_column=4), sensitive_column=4)
    assert len(model.fit(np.c_[X, GROUPS], Y).estimators_) == 2
    assert len(fair(cv=fairsk.LabelGroupKFold(3)).fit(*TRAIN).estimators_) == 3


@pytest.mark.parametrize(("constraint", "n_fits"), [("demographic_parity", 1), (ODDS, 4)])
def test_a_little_overfitting_counts_only_for_error_rates(monkeypatch, constraint, n_fits):
    inner = HistGradientBoostingClassifier(max_iter=30, max_leaf_nodes=8, learning_rate=0.3)
    fits = watch_fits(monkeypatch, inner)
    fair(inner, constraint=constraint).fit(X[:4000], Y[:4000], GROUPS[:4000])
    assert sum(fits) == n_fits
