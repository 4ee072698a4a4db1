"""Real records beside the real truth, with decisions to audit."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from benchmarks.data import read
from fairsk import TableEncoder

RACES = ["white", "black", "hispanic", "api", "others"]


class Case(NamedTuple):
    """`truth` is each row's true label if there are recorded `labels`, and else its true group."""

    decisions: np.ndarray
    groups: pd.DataFrame
    truth: pd.Series
    n_checked: int
    between: list
    labels: np.ndarray | None = None

    @property
    def metric(self):
        return "demographic_parity" if self.labels is None else "equalized_odds"

    @property
    def has_probabilities(self):
        return self.groups.shape[1] > 1


def bisg(voters):
    return voters[[f"p_bisg_{race}" for race in RACES]].set_axis(RACES, axis=1)


def out_of_fold(X, y, seed, method="predict"):
    model = make_pipeline(TableEncoder("onehot"), LogisticRegression())
    return cross_val_predict(
        model, X, y, cv=KFold(5, shuffle=True, random_state=seed), method=method
    )


def london(folder):
    stops = read(folder, "london_stop_search").dropna(subset=["self_defined", "officer_defined"])
    recorded, true = stops[["officer_defined"]], stops["self_defined"]
    arrests = (stops["outcome"] == "Arrest").to_numpy()
    weapons = (stops["object_of_search"] == "Offensive weapons").to_numpy()
    merged, pair = true.replace("Mixed", "Other"), ["White", "Black"]
    return {
        "London, arrests, White and Black": Case(arrests, recorded, true, 2000, pair),
        "London, weapons, White and Black": Case(weapons, recorded, true, 2000, pair),
        "London, weapons, White and Mixed or Other": Case(
            weapons, recorded, merged, 2000, ["White", "Other"]
        ),
    }


def students(folder, seed=0):
    frame = read(folder, "student_biased_labels")
    X = frame.drop(columns=["sex", "G3", "Pass", "PredictedGrade", "Predicted_Pass"])
    rated = frame["Predicted_Pass"].to_numpy()
    decisions, n_checked = out_of_fold(X, rated, seed), round(0.4 * len(frame))
    return Case(decisions, frame[["sex"]], frame["Pass"], n_checked, ["F", "M"], rated)


def nhanes(folder):
    frame = read(folder, "nhanes_diabetes")
    diagnosed = (frame["dx"] | frame["tx"]).to_numpy()
    true = (frame["gh"] >= 6.5).astype(int) | diagnosed
    risks = out_of_fold(frame[["age", "bmi", "waist"]], diagnosed, 0, "predict_proba")[:, 1]
    flagged, n_checked = (risks > 0.2).astype(int), round(0.25 * len(frame))
    return Case(flagged, frame[["sex"]], true, n_checked, ["female", "male"], diagnosed)


def florida(folder):
    voters = read(folder, "fl_voters_bisg")
    chances = 0.2 + 0.6 * voters["p_geo_white"].to_numpy()
    decisions = np.random.default_rng(0).random(len(voters)) < chances
    return Case(decisions, bisg(voters), voters["race"], 500, ["white", "black"])


def all_cases(folder):
    return {
        **london(folder),
        "Students": students(folder),
        "NHANES": nhanes(folder),
        "Florida, decisions by place": florida(folder),
    }
