"""Parity over five classes of salary, which neither fairlearn nor OxonFair can train for."""

import numpy as np

from benchmarks.cases import PARITY, Case
from benchmarks.harness import resumable, table
from benchmarks.training.splits import split_options, summary
from fairsk import GroupNoise, demographic_parity_gap

CASE = Case("acs_five_classes", "sex", PARITY, GroupNoise(0.2), test_share=0.8)
BUDGET = 0.02
COLUMNS = ["Parity gap", "Rarest class", "Commonest class", "Accuracy, %"]


def figures(predicted, y, groups):
    gap = demographic_parity_gap(y, predicted, sensitive_features=groups)
    shares = np.bincount(predicted, minlength=y.max() + 1) / len(y)
    return dict(zip(COLUMNS, [gap, shares.min(), shares.max(), (predicted == y).mean()]))


@resumable
def classes_split(folder, seed):
    train, (X, *truth), _ = CASE.split(folder, seed)
    fair = CASE.fair_model(folder, seed, BUDGET).fit(*train)
    models = {"unconstrained": fair.estimator_, "**fairsk**": fair}
    return {name: figures(model.predict(X), *truth) for name, model in models.items()}


def main():
    args = split_options(__doc__)
    splits = [classes_split(args.data, seed) for seed in args.seeds]
    table("five-classes", ["Method", *COLUMNS], summary(splits, COLUMNS), args.record)


if __name__ == "__main__":
    main()
