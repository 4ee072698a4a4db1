"""Distillation's own overhead, and what `memory` saves in a grid."""

import tempfile
from functools import partial

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from benchmarks.harness import INNER_SECONDS, clocked, duration, options, table, timed
from fairsk import FairDistillClassifier
from fairsk.datasets import make_biased_classification


def main():
    args, rows = options(__doc__), []
    X, y, _ = make_biased_classification(50_000, 20, random_state=0)
    kinds = {
        "forest": RandomForestClassifier,
        "boosted": HistGradientBoostingClassifier,
        "logistic": LogisticRegression,
    }
    for teacher, student in [
        ("forest", "logistic"),
        ("boosted", "boosted"),
        ("boosted", "logistic"),
        ("logistic", "logistic"),
    ]:
        model = FairDistillClassifier(clocked(kinds[teacher]), clocked(kinds[student]))
        runs = []
        for _ in range(1 if teacher == "forest" else 7):
            INNER_SECONDS.clear()
            runs.append((timed(partial(model.fit, X, y))[1], sum(INNER_SECONDS)))
        total, inner = np.transpose(runs)
        own = np.median(total - inner)
        rows.append(
            [
                teacher,
                student,
                duration(np.median(inner)),
                duration(own),
                f"{own / np.median(inner):.1%}",
            ]
        )
    table(
        "distill-overhead",
        ["Teacher", "Student", "Inner calls", "fairsk's own", "Overhead"],
        rows,
        args.record,
    )

    grid = {"alpha": [0.1, 0.3, 0.5, 0.7, 0.9], "temperature": [1, 2, 5, 20]}
    times = []
    with tempfile.TemporaryDirectory() as folder:
        for memory in (None, folder):
            model = FairDistillClassifier(
                RandomForestClassifier(), LogisticRegression(), memory=memory, random_state=0
            )
            times.append(timed(partial(GridSearchCV(model, grid, cv=3).fit, X[:3000], y[:3000]))[1])
    row = [*map(duration, times), f"{times[0] / times[1]:.1f}x"]
    table("distill-memory", ["Without memory", "With memory", "Faster"], [row], args.record)


if __name__ == "__main__":
    main()
