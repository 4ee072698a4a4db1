"""How well the fair score ranks and how well it is calibrated, beside the plain model's."""

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.cases import PARITY, Case, measure
from benchmarks.harness import resumable, table
from benchmarks.peers import oxonfair_predictor
from benchmarks.training.splits import split_options, summary
from fairsk import GroupNoise

CASE = Case("adult", "sex", PARITY, GroupNoise(0.2))
BUDGET, LOOSE_BUDGET = 0.02, 0.5  # the plain model's gap is under 0.2
COLUMNS = ["Parity gap", "Selected", "Accuracy, %", "AUC", "Log loss", "Mean score"]


def figures(predicted, scores, y, groups):
    found = measure(np.asarray(predicted), y, groups)
    values = [found[PARITY], found["selected"], found["accuracy"], roc_auc_score(y, scores)]
    return dict(zip(COLUMNS, [*values, log_loss(y, scores), float(scores.mean())]))


@resumable
def score_split(folder, seed):
    train, (X, *truth), _ = CASE.split(folder, seed)
    fair = CASE.fair_model(folder, seed, BUDGET).fit(*train)
    models = {
        "unconstrained": CASE.model(folder, seed).fit(*train[:2]),
        f"**fairsk**, budget {BUDGET}": fair,
        f"fairsk, budget {LOOSE_BUDGET}": fair.with_max_gap(LOOSE_BUDGET),
    }
    found = {
        name: figures(model.predict(X), model.predict_proba(X)[:, 1], *truth)
        for name, model in models.items()
    }
    peer = oxonfair_predictor(CASE.model(folder, seed), PARITY, BUDGET, *train)
    scores = np.asarray(peer.predict_proba({"data": X}, force_normalization=True))[:, 1]
    return found | {
        f"OxonFair, budget {BUDGET}": figures(peer.predict({"data": X}), scores, *truth)
    }


def main():
    args = split_options(__doc__)
    splits = [score_split(args.data, seed) for seed in args.seeds]
    table("fair-score", ["Method", *COLUMNS], summary(splits, COLUMNS), args.record)


if __name__ == "__main__":
    main()
