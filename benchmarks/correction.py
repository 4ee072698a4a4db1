"""How much closer to the true gap the correction comes, on ACS."""

import itertools

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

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
    X, sex = TableEncoder("onehot").fit_transform(X), sensitive["sex"].to_numpy(object)
    results, selected = {}, []
    for seed in range(args.splits):
        train, test = train_test_split(np.arange(len(y)), test_size=0.4, random_state=seed)
        predicted = LogisticRegression(max_iter=500).fit(X[train], y[train]).predict(X[test])
        selected.append(predicted.mean())
        labels, groups = y[test], sex[test]
        for kind in ("group", "label", "both"):
            for rate, draw in itertools.product((0.1, 0.2, 0.3), range(args.draws)):
                stream = seed * args.draws + draw
                biased = LabelNoise.by_group({"female": {0: 0, 1: rate}, "male": {0: rate, 1: 0}})
                noise = {
                    "group_noise": GroupNoise(0 if kind == "label" else rate),
                    "label_noise": LabelNoise(0) if kind == "group" else biased,
                }
                seen = {
                    "y_true": corrupt_labels(
                        labels, noise["label_noise"], groups=groups, random_state=stream
                    ),
                    "y_pred": predicted,
                    "sensitive_features": corrupt_groups(
                        groups, noise["group_noise"], random_state=stream
                    ),
                }
                for name, metric in METRICS.items():
                    true = metric(labels, predicted, sensitive_features=groups)
                    errors = abs(metric(**seen) - true), abs(metric(**seen, **noise) - true)
                    if (kind, name) != ("label", "parity"):  # label noise cannot move parity
                        results.setdefault((kind, name, rate), []).append((true, *errors))
    rows = []
    for (kind, name, rate), values in sorted(results.items()):
        true, plain, corrected = np.transpose(values)
        gain = f"{plain.mean() / corrected.mean():.1f}x"
        rows.append(
            [
                kind,
                name,
                f"{rate:.0%}",
                f"{true.mean():.3f}",
                f"{np.mean(selected):.3f}",
                spread(plain, 4),
                spread(corrected, 4),
                gain,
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
    ]
    table("correction", header, rows, args.record)


if __name__ == "__main__":
    main()
