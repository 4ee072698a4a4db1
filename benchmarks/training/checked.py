"""Training when recording errors depend on the features, and a few rows have been checked."""

import numpy as np

from benchmarks.cases import PARITY, Case, measure
from benchmarks.data import acs
from benchmarks.harness import resumable, table
from benchmarks.peers import PEERS
from benchmarks.training.splits import split_options, summary
from fairsk import CheckedRows, GroupNoise

CASE = Case("acs", "sex", PARITY, logistic=True)
BUDGET, CHECKED_SHARE = 0.02, 0.05
# Records are wrong at the first rate for a woman who works over 40 hours a week or a man who
# does not, and at the second for the rest: the errors of someone who guesses from a stereotype.
ATYPICAL_FLIPS, TYPICAL_FLIPS = 0.3, 0.05
COLUMNS = ["Parity gap", "Selected", "Accuracy, %"]


def records(folder, seed, true):
    """Return the training rows' recorded groups, and their true ones where those were checked."""
    train, *_ = CASE.rows(folder, seed)
    long_hours, rng = acs(folder)[0]["hours_worked"].to_numpy() > 40, np.random.default_rng(seed)
    flips = np.where(long_hours[train] != true, ATYPICAL_FLIPS, TYPICAL_FLIPS)
    recorded = np.where(rng.random(len(true)) < flips, 1 - true, true)
    return recorded, np.where(rng.random(len(true)) < CHECKED_SHARE, true, np.nan)


def figures(predicted, y, groups):
    found = measure(np.asarray(predicted), y, groups)
    return dict(zip(COLUMNS, [found[PARITY], found["selected"], found["accuracy"]]))


@resumable
def checked_own_split(folder, seed):
    (X, y, true), (test, *truth), _ = CASE.split(folder, seed)
    recorded, checked = records(folder, seed, true)
    knowledge = {
        "**fairsk**, `CheckedRows`": (CheckedRows(1), np.column_stack([recorded, checked])),
        "fairsk, checked groups alone": (None, checked),
        "fairsk, `from_audit`": (GroupNoise.from_audit(checked, recorded, y), recorded),
    }
    found = {"unconstrained": figures(CASE.model(folder, seed).fit(X, y).predict(test), *truth)}
    for name, (noise, groups) in knowledge.items():
        model = CASE.fair_model(folder, seed, BUDGET, group_noise=noise).fit(X, y, groups)
        found[name] = figures(model.predict(test), *truth)
    return found


@resumable
def checked_peer_split(folder, seed):
    """Each peer gets the records, mended where they were checked, or the checked groups alone."""
    (X, y, true), (test, *truth), _ = CASE.split(folder, seed)
    recorded, checked = records(folder, seed, true)
    mended, found = np.where(np.isnan(checked), recorded, checked), {}
    for peer in ("fairlearn reduction", "OxonFair"):
        # fairlearn bounds each group's distance from the mean, which is about half the gap.
        budget = BUDGET if peer == "OxonFair" else BUDGET / 2
        for name, groups in {"records": mended, "checked groups alone": checked}.items():
            predict = PEERS[peer](CASE.model(folder, seed), PARITY, budget, X, y, groups)
            found[f"{peer}, {name}"] = figures(predict(test, None), *truth)
    return found


def main():
    args = split_options(__doc__, only="all")
    splits = [checked_own_split(args.data, seed) for seed in args.seeds]
    if args.only != "fairsk":
        splits = [own | checked_peer_split(args.data, s) for s, own in zip(args.seeds, splits)]
    table("checked-training", ["Method", *COLUMNS], summary(splits, COLUMNS), args.record)


if __name__ == "__main__":
    main()
