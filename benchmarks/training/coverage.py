"""How often gap_interval_ covers the fitted model's gap in the population."""

import itertools
import warnings

import numpy as np
from joblib import Parallel, delayed
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import BIASED, ODDS, PARITY, TABLE_8, measure
from benchmarks.harness import options, spread, table
from fairsk import NoiseAwareFairClassifier, corrupt_groups, corrupt_labels
from fairsk.datasets import make_biased_classification

NOISES = {
    "none": (None, None, 1),
    "group": (TABLE_8, None, 1),
    "label": (None, BIASED, 1),
    "10% known": (None, None, 0.1),
}


def scenario(constraint, noise, n, repeats):
    warnings.simplefilter("ignore")
    (group_noise, label_noise, known), found = NOISES[noise], []
    rows, *truth = make_biased_classification(200_000, 6, random_state=repeats)
    for seed in range(repeats):
        X, y, groups = make_biased_classification(n, 6, random_state=seed)
        seen = np.where(
            np.arange(n) < known * n,
            corrupt_groups(groups, group_noise, y=y, random_state=seed),
            np.nan,
        )
        model = NoiseAwareFairClassifier(
            LogisticRegression(),
            constraint=constraint,
            group_noise=group_noise,
            label_noise=label_noise,
            random_state=seed,
        )
        model.fit(X, corrupt_labels(y, label_noise, groups=groups, random_state=seed), seen)
        figures, (low, high) = measure(model.predict(rows), *truth), model.gap_interval_
        found.append(
            [
                low <= figures[constraint] <= high,
                high - low,
                figures[constraint],
                figures["selected"],
            ]
        )
    covered, width, gap, selected = np.transpose(found)
    return [
        constraint.replace("_", " "),
        noise,
        f"{n:,}",
        f"{covered.mean():.2f}",
        f"{width.mean():.3f}",
        spread(gap),
        f"{selected.mean():.2f}",
    ]


def main():
    args = options(__doc__, repeats=100, jobs=2)
    cases = itertools.product((PARITY, ODDS), NOISES, (5000,))
    rows = Parallel(args.jobs)(delayed(scenario)(*case, args.repeats) for case in cases)
    header = ["Constraint", "Noise", "Rows", "Coverage", "Width", "Population gap", "Selected"]
    table("constrained-coverage", header, rows, args.record)


if __name__ == "__main__":
    main()
