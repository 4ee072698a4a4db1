"""Audits of real BISG probabilities and of real biased labels, beside the truth."""

import numpy as np

from benchmarks.data import read
from benchmarks.harness import options, spread, table
from benchmarks.measurement.real_cases import bisg, students
from fairsk import GroupProbabilities, LabelNoise, audit

PAIR, PARITY, RATIO = ["white", "black"], "demographic_parity", "disparate_impact_ratio"


def holds(ranges, truths):
    ranges, truths = np.array(ranges), np.array(truths)
    inside = (ranges[:, 0] <= truths) & (truths <= ranges[:, 1])
    return (
        "{:.3f} to {:.3f}".format(*np.nanmean(ranges, axis=0)) + f" ({inside.sum()}/{len(inside)})"
    )


def voters(args):
    frame, rows = read(args.data, "fl_voters_bisg"), []
    chances = bisg(frame)
    chance_of_selection = {
        "Age over 55": frame["age"] > 55,
        "Race": 0.3 + 0.25 * (frame["race"] == "white"),
        "Place": 0.2 + 0.5 * frame["p_geo_white"],
    }
    for driver, chance in chance_of_selection.items():
        found = []
        for seed in range(1 if driver.startswith("Age") else 20):
            chosen = np.random.default_rng(seed).random(len(frame)) < chance.to_numpy(float)
            true = audit(None, chosen, sensitive_features=frame["race"])
            weighted, linear, both = (
                audit(None, chosen, sensitive_features=chances, group_noise=GroupProbabilities(m))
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


def all_five_groups(args):
    """The four-fifths rule on every BISG column, with and without a real gap."""
    frame, rows = read(args.data, "fl_voters_bisg"), []
    chances, everyone = bisg(frame), list(bisg(frame))
    chance_of_selection = {
        "Coin tosses": np.full(len(frame), 0.5),
        "Asian voters 0.3, the others 0.5": np.where(frame["race"] == "api", 0.3, 0.5),
        "Asian voters 0.25, the others 0.5": np.where(frame["race"] == "api", 0.25, 0.5),
    }
    for name, chance in chance_of_selection.items():
        found = []
        for seed in range(args.draws):
            chosen = np.random.default_rng(seed).random(len(frame)) < chance
            true = audit(None, chosen, sensitive_features=frame["race"])
            report = audit(
                None, chosen, sensitive_features=chances, group_noise=GroupProbabilities()
            )
            ratios = true.gap(RATIO), report.gap(RATIO, between=everyone), report.gap(RATIO)
            found.append([chosen.mean(), *ratios])
        selected, *ratios = np.transpose(found)
        cells = [f"{spread(ratio, 2)}; {np.mean(ratio < 0.8):.1%}" for ratio in ratios]
        rows.append([name, f"{selected.mean():.3f}", ", ".join(report.unresolved_groups), *cells])
    header = ["Decisions", "Selected", "Unresolved", "Self-reported", "All five groups", "Default"]
    table("bisg-ratio", header, rows, args.record)


def rated_labels(args):
    """Flip rates of real raters, from the very rows that are audited."""
    found = {"equal_opportunity": [], "equalized_odds": []}
    for seed in range(10):
        case = students(args.data, seed)
        noise = LabelNoise.from_audit(case.truth, case.labels, case.groups)
        report = audit(
            case.labels, case.decisions, sensitive_features=case.groups, label_noise=noise
        )
        truth = audit(case.truth, case.decisions, sensitive_features=case.groups)
        figures = truth.gap, report.observed_gap, report.gap, report.bounds
        for name, splits in found.items():
            splits.append([case.decisions.mean(), *(figure(name) for figure in figures)])
    rows = []
    for name, splits in found.items():
        selected, true, rated, corrected, bounds = zip(*splits)
        withheld = f"{np.isnan(corrected).sum()}/10"
        cells = f"{np.mean(selected):.3f}", spread(true), spread(rated), withheld
        rows.append([name.replace("_", " "), *cells, holds(bounds, true)])
    header = ["Gap", "Selected", "True", "As rated", "Estimate withheld", "Bounds"]
    table("students", header, rows, args.record)


if __name__ == "__main__":
    arguments = options(__doc__, draws=200)
    voters(arguments)
    all_five_groups(arguments)
    rated_labels(arguments)
