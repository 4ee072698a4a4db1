"""Students of a fair teacher: their true gaps, their scores, their own intervals and their cost."""

import time
import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from benchmarks.cases import ODDS, PARITY, RATIO, Case, measure
from benchmarks.harness import resumable, spread, table
from benchmarks.training.splits import split_options, summary
from fairsk import (
    FairDistillClassifier,
    GroupNoise,
    NoiseAwareFairClassifier,
    TableEncoder,
    corrupt_groups,
)
from fairsk.datasets import make_biased_classification

ADULT, HMDA = Case("adult", "sex", PARITY, GroupNoise(0.2)), Case("hmda", "race", RATIO)
BUDGET, FLOOR, APPROVED = 0.02, 0.9, 0.8
SHARED = ["Selected", "AUC", "Log loss", "Time, in plain fits"]


def fitted(model, *data, **metadata):
    """The fitted model, and the processor's seconds."""
    start = time.process_time()
    return model.fit(*data, **metadata), time.process_time() - start


def figures(predicted, scores, y, groups):
    found = measure(predicted, y, groups)
    return {
        "Accuracy, %": found["accuracy"],
        "Parity gap": found[PARITY],
        "Black over White": predicted[groups == 0].mean() / predicted[groups == 1].mean(),
        "Selected": found["selected"],
        "AUC": roc_auc_score(y, scores),
        "Log loss": log_loss(y, scores),
        "Mean risk over observed": (1 - scores).mean() / (1 - y).mean(),
    }


@resumable
def student_split(folder, dataset, seed):
    case = ADULT if dataset == "adult" else HMDA
    (X, y, seen), (X_test, *truth), _ = case.split(folder, seed)
    plain, plain_time = fitted(case.model(folder, seed), X, y)
    students = {"boosted student": case.model(folder, seed)}
    if case is ADULT:
        teacher = case.fair_model(folder, seed, BUDGET)
        one_hot = TableEncoder("onehot", categorical=plain.categorical_features)
        students["logistic student"] = make_pipeline(one_hot, LogisticRegression(max_iter=500))
        students["tree of depth 6"] = DecisionTreeClassifier(max_depth=6, random_state=seed)
    else:
        teacher = case.fair_model(folder, seed, FLOOR, selection_rate=APPROVED)
    teacher, teacher_time = fitted(teacher, X, y, seen)

    models = {"unconstrained": (plain, plain_time), "teacher": (teacher, teacher_time)}
    for name, student in students.items():
        model = FairDistillClassifier(teacher, student)
        models[name] = fitted(model, X, y, sensitive_features=seen)
    found = {}
    for name, (model, seconds) in models.items():
        scores, predicted = model.predict_proba(X_test)[:, 1], model.predict(X_test)
        if model is plain and case is HMDA:
            predicted = (scores > np.quantile(scores, 1 - APPROVED)).astype(int)
        found[name] = figures(predicted, scores, *truth) | {SHARED[-1]: seconds / plain_time}
    return found


def coverage_row(constraint, name, student, repeats):
    rows, *truth = make_biased_classification(100_000, 6, random_state=repeats)
    found = []
    for seed in range(repeats):
        X, y, groups = make_biased_classification(10_000, 6, random_state=seed)
        teacher = NoiseAwareFairClassifier(
            LogisticRegression(), constraint=constraint, group_noise=0.2
        )
        model = FairDistillClassifier(teacher, student, random_state=seed)
        model.fit(X, y, sensitive_features=corrupt_groups(groups, 0.2, random_state=seed))
        true, (low, high) = measure(model.predict(rows), *truth), model.gap_interval_
        found.append(
            [low <= true[constraint] <= high, high - low, true[constraint], true["selected"]]
        )
    covered, width, gap, selected = np.transpose(found)
    means = [f"{covered.mean():.2f}", f"{width.mean():.3f}", spread(gap), f"{selected.mean():.2f}"]
    return [constraint.replace("_", " "), name, *means]


def main():
    args = split_options(__doc__, repeats=100)
    warnings.simplefilter("ignore")
    for dataset, columns in {
        "adult": ["Accuracy, %", "Parity gap", *SHARED],
        "hmda": ["Black over White", "Mean risk over observed", *SHARED],
    }.items():
        splits = [student_split(args.data, dataset, seed) for seed in args.seeds]
        table(f"students-{dataset}", ["Model", *columns], summary(splits, columns), args.record)
    cases = [
        (PARITY, "logistic", LogisticRegression()),
        (PARITY, "tree of depth 6", DecisionTreeClassifier(max_depth=6)),
        (ODDS, "logistic", LogisticRegression()),
    ]
    header = ["Constraint", "Student", "Coverage", "Width", "Population gap", "Selected"]
    rows = [coverage_row(*case, args.repeats) for case in cases]
    table("students-coverage", header, rows, args.record)


if __name__ == "__main__":
    main()
