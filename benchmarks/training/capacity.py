"""Fair decisions for a fixed share of the rows: mortgages to approve, and patients to follow up."""

import numpy as np
from sklearn.metrics import precision_score, recall_score

from benchmarks.cases import OPPORTUNITY, RATIO, Case
from benchmarks.harness import resumable, table
from benchmarks.peers import oxonfair_at_capacity
from benchmarks.training.splits import split_options, summary, under
from fairsk import GroupNoise, equal_opportunity_gap

# For each table, its cases with their limits and the shares to select.
TABLES = {
    "mortgages": {
        "As recorded": (Case("hmda", "race", RATIO), 0.9, 0.8),
        "20% flips, simulated": (Case("hmda", "race", RATIO, GroupNoise(0.2)), 0.9, 0.8),
    },
    "readmissions": {
        "Budget 0.02": (Case("diabetes", "race", OPPORTUNITY), 0.02, 0.1),
    },
}
COLUMNS = {
    "mortgages": ["Black over White", "Selected", "Precision"],
    "readmissions": ["Recall gap", "Selected", "Recall", "Precision"],
}


def figures(predicted, y, groups):
    return {
        "Black over White": predicted[groups == 0].mean() / predicted[groups == 1].mean(),
        "Recall gap": equal_opportunity_gap(y, predicted, sensitive_features=groups),
        "Selected": predicted.mean(),
        "Recall": recall_score(y, predicted),
        "Precision": precision_score(y, predicted),
    }


@resumable
def capacity_split(folder, title, name, seed):
    case, limit, share = TABLES[title][name]
    train, (X, *truth), seen = case.split(folder, seed)
    *_, ids = case.rows(folder, seed)
    decisions = {}
    # Recorded groups at prediction are tried only where the decisions are far from the limit.
    for use_groups in (False, True) if case.constraint == RATIO else (False,):
        fair = case.fair_model(folder, seed, limit, selection_rate=share, use_groups=use_groups)
        fair.fit(*train, groups=ids)
        problem = case.model(folder, seed), case.constraint, limit, share, *train
        peer = oxonfair_at_capacity(*problem, ids=ids, use_groups=use_groups)
        suffix = ", sees the record" if use_groups else ""
        decisions[f"**fairsk**{suffix}"] = fair.predict(X, seen if use_groups else None)
        decisions[f"OxonFair{suffix}"] = peer(X, seen)
    scores = fair.estimator_.predict_proba(X)[:, 1]
    decisions = {"unconstrained": (scores > np.quantile(scores, 1 - share)).astype(int)} | decisions
    return {method: figures(predicted, *truth) for method, predicted in decisions.items()}


def main():
    args = split_options(__doc__)
    for title, cases in TABLES.items():
        rows = []
        for name in cases:
            splits = [capacity_split(args.data, title, name, seed) for seed in args.seeds]
            rows += under(name, summary(splits, COLUMNS[title]))
        table(title, ["Case", "Method", *COLUMNS[title]], rows, args.record)


if __name__ == "__main__":
    main()
