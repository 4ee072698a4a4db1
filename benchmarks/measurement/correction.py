"""How much closer to the true gap the correction comes, on ACS."""

import itertools
from functools import partial

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from benchmarks.data import acs
from benchmarks.harness import options, spread, table
from fairsk import (
    GroupNoise,
    LabelNoise,
    TableEncoder,
    corrupt_groups,
    corrupt_labels,
    demographic_parity_gap,
    equalized_odds_gap,
)

METRICS = {"parity": demographic_parity_gap, "equalized odds": equalized_odds_gap}


def main():
    args = options(__doc__, splits=10, draws=10)
    X, y, sensitive = acs(args.data)
    X, sex = TableEncoder("onehot").fit_transform(X), (sensitive["sex"] == "male").to_numpy(int)
    results, selected = {}, []
    for seed in range(args.splits):
        folds = KFold(2, shuffle=True, random_state=seed)
        predicted = cross_val_predict(LogisticRegression(max_iter=500), X, y, cv=folds)
        selected.append(predicted.mean())
        part = np.random.default_rng(seed).random(len(y)) < 0.4
        cases = itertools.product(("group", "label", "both"), (0.1, 0.2, 0.3), range(args.draws))
        for kind, rate, draw in cases:
            biased = LabelNoise.by_group({0: {0: 0, 1: rate}, 1: {0: rate, 1: 0}})
            noise = {
                "group_noise": GroupNoise(0 if kind == "label" else rate),
                "label_noise": LabelNoise(0) if kind == "group" else biased,
            }
            stream = seed * args.draws + draw
            labels = corrupt_labels(y, noise["label_noise"], groups=sex, random_state=stream)
            groups = corrupt_groups(sex, noise["group_noise"], random_state=stream)
            for name, metric in METRICS.items():
                if (kind, name) == ("label", "parity"):
                    continue  # label noise cannot move parity
                found = []
                for rows in (slice(None), part):
                    true = metric(y[rows], predicted[rows], sensitive_features=sex[rows])
                    seen = partial(
                        metric, labels[rows], predicted[rows], sensitive_features=groups[rows]
                    )
                    found += [true, abs(seen() - true), abs(seen(**noise) - true)]
                results.setdefault((kind, name, rate), []).append(found)
    rows = []
    for (kind, name, rate), values in sorted(results.items()):
        true, plain, corrected, _, *few = np.transpose(values)
        gains = [f"{a.mean() / b.mean():.1f}x" for a, b in ((plain, corrected), few)]
        rows.append(
            [
                kind,
                name,
                f"{rate:.0%}",
                f"{true.mean():.3f}",
                f"{np.mean(selected):.3f}",
                spread(plain, 4),
                spread(corrected, 4),
                *gains,
            ]
        )
    header = [
        "Noise",
        "Gap",
        "Rate",
        "True gap",
        "Selected",
        "Error, uncorrected",
        "Error, corrected",
        "Gain",
        "Gain on 40% of rows",
    ]
    table("correction", header, rows, args.record)


if __name__ == "__main__":
    main()
