"""How often gap_interval_ covers the fitted model's gap in the population."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import BIASED, ODDS, PARITY, TABLE_8, measure
from benchmarks.harness import options, resumable, spread, table
from fairsk import NoiseAwareFairClassifier, corrupt_groups, corrupt_labels
from fairsk.datasets import make_biased_classification

NOISES = {
    "none": (None, None, 1),
    "group": (TABLE_8, None, 1),
    "label": (None, BIASED, 1),
    "10% known": (None, None, 0.1),
}
N_FEATURES, N_POPULATION = 6, 100_000


class Setting(NamedTuple):
    model: Any
    n_rows: int
    shape: dict


SETTINGS = {
    "logistic": Setting(LogisticRegression(), 5000, {}),
    # Adult's size, shares and base rates.
    "boosted": Setting(
        HistGradientBoostingClassifier(),
        30_000,
        {"group_shares": [1 / 3, 2 / 3], "base_rates": [0.11, 0.3]},
    ),
}
CASES = [("logistic", constraint, noise) for constraint in (PARITY, ODDS) for noise in NOISES]
CASES += [("boosted", ODDS, "none")]


@resumable
def coverage_row(kind, constraint, noise, repeats):
    (estimator, n, shape), (group_noise, label_noise, known) = SETTINGS[kind], NOISES[noise]
    rows, *truth = make_biased_classification(
        N_POPULATION, N_FEATURES, **shape, random_state=repeats
    )
    found = []
    for seed in range(repeats):
        X, y, groups = make_biased_classification(n, N_FEATURES, **shape, random_state=seed)
        seen = corrupt_groups(groups, group_noise, y=y, random_state=seed)
        seen = np.where(np.arange(n) < known * n, seen, np.nan)
        model = NoiseAwareFairClassifier(
            estimator,
            constraint=constraint,
            group_noise=group_noise,
            label_noise=label_noise,
            random_state=seed,
        )
        model.fit(X, corrupt_labels(y, label_noise, groups=groups, random_state=seed), seen)
        figures, (low, high) = measure(model.predict(rows), *truth), model.gap_interval_
        gap = figures[constraint]
        found.append([low <= gap <= high, high - low, model.gap_, gap, figures["selected"]])
    covered, width, estimate, gap, selected = np.transpose(found)
    case = [f"{kind}, {n:,} rows", constraint.replace("_", " "), noise]
    interval = [f"{covered.sum():.0f} of {repeats}", f"{width.mean():.3f}"]
    return [*case, *interval, f"{estimate.mean():.3f}", spread(gap), f"{selected.mean():.2f}"]


def main():
    args = options(__doc__, repeats=40)
    warnings.simplefilter("ignore")
    rows = [coverage_row(*case, args.repeats) for case in CASES]
    header = ["Model", "Constraint", "Noise", "Covered", "Width", "`gap_`", "Population gap"]
    table("constrained-coverage", [*header, "Selected"], rows, args.record)


if __name__ == "__main__":
    main()
