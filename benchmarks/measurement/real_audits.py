"""Audits of real BISG probabilities and of real biased labels, beside the truth."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

from benchmarks.data import read
from benchmarks.harness import options, spread, table
from fairsk import GroupProbabilities, LabelNoise, TableEncoder, audit

RACES, PAIR, PARITY = (
    ["white", "black", "hispanic", "api", "others"],
    ["white", "black"],
    "demographic_parity",
)


def holds(ranges, truths):
    ranges, truths = np.array(ranges), np.array(truths)
    inside = (ranges[:, 0] <= truths) & (truths <= ranges[:, 1])
    return (
        "{:.3f} to {:.3f}".format(*np.nanmean(ranges, axis=0)) + f" ({inside.sum()}/{len(inside)})"
    )


def voters(args):
    frame, rows = read(args.data, "fl_voters_bisg"), []
    chances = frame[[f"p_bisg_{race}" for race in RACES]].set_axis(RACES, axis=1)
    chance_of_selection = {
        "Age over 55": frame["age"] > 55,
        "Race": 0.3 + 0.25 * (frame["race"] == "white"),
        "Place": 0.2 + 0.5 * frame["p_geo_white"],
    }
    for driver, chance in chance_of_selection.items():
        found = []
        for seed in range(1 if driver.startswith("Age") else 20):
            chosen = np.random.default_rng(seed).random(len(frame)) < chance.to_numpy(float)
            true = audit(chosen, chosen, sensitive_features=frame["race"])
            weighted, linear, both = (
                audit(chosen, chosen, sensitive_features=chances, group_noise=GroupProbabilities(m))
                for m in ("weighted", "linear", "both")
            )
            gaps = true.gap, both.observed_gap, weighted.gap, linear.gap
            found.append(
                [
                    chosen.mean(),
                    *(f(PARITY, between=PAIR) for f in (*gaps, both.interval, both.bounds)),
                ]
            )
        selected, *gaps, intervals, bounds = zip(*found)
        rows.append(
            [
                driver,
                f"{np.mean(selected):.3f}",
                *map(spread, gaps),
                holds(intervals, gaps[0]),
                holds(bounds, gaps[0]),
            ]
        )
    header = [
        "Driver",
        "Selected",
        "Self-reported",
        "Likeliest group",
        "Weighted",
        "Linear",
        "Default interval",
        "Bounds",
    ]
    table("bisg", header, rows, args.record)


def students(args):
    frame, found = read(args.data, "student_biased_labels"), {}
    X = frame.drop(columns=["sex", "G3", "Pass", "PredictedGrade", "Predicted_Pass"])
    true, rated, sex = (frame[name].to_numpy() for name in ("Pass", "Predicted_Pass", "sex"))
    model = make_pipeline(TableEncoder("onehot"), LogisticRegression())
    for seed in range(10):
        predicted = cross_val_predict(model, X, rated, cv=KFold(5, shuffle=True, random_state=seed))
        sample = np.random.default_rng(seed).random(len(X)) < 0.4
        sources = {"all 856 rows": (slice(None), slice(None)), "40% of rows": (sample, ~sample)}
        for source, (known, rest) in sources.items():
            noise = LabelNoise.from_audit(true[known], rated[known], sex[known])
            report = audit(
                rated[rest], predicted[rest], sensitive_features=sex[rest], label_noise=noise
            )
            truth = audit(true[rest], predicted[rest], sensitive_features=sex[rest])
            figures = truth.gap, report.observed_gap, report.gap, report.interval, report.bounds
            for name in ("equal_opportunity", "equalized_odds"):
                found.setdefault((source, name), []).append(
                    [predicted[rest].mean(), *(f(name) for f in figures)]
                )
    rows = []
    for (source, name), splits in found.items():
        defined = [split for split in splits if np.isfinite(split[3])]
        selected, *gaps, intervals, bounds = zip(*defined)
        rows.append(
            [
                source,
                name.replace("_", " "),
                f"{len(defined)}/10",
                f"{np.mean(selected):.3f}",
                *map(spread, gaps),
                holds(intervals, gaps[0]),
                holds(bounds, gaps[0]),
            ]
        )
    header = [
        "Rates from",
        "Gap",
        "Splits defined",
        "Selected",
        "True",
        "As rated",
        "Corrected",
        "Interval",
        "Bounds",
    ]
    table("students", header, rows, args.record)


if __name__ == "__main__":
    arguments = options(__doc__)
    voters(arguments)
    students(arguments)
