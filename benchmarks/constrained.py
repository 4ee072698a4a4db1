"""True gaps and accuracy of the constrained classifier, its students and its peers."""

import numpy as np
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from benchmarks.cases import CASES, ODDS, PARITY, measure
from benchmarks.harness import options, resumable, spread, table
from benchmarks.peers import PEERS
from fairsk import FairDistillClassifier

BUDGET = 0.01


@resumable
def peer_split(folder, name, peer, seed):
    case = CASES[name]
    train, (X, *truth), seen = case.split(folder, seed)
    predict = PEERS[peer](case.model(folder, seed), case.constraint, BUDGET, *train)
    return measure(np.asarray(predict(X, seen)), *truth)


@resumable
def own_split(folder, name, seed):
    case = CASES[name]
    train, (X, *truth), _ = case.split(folder, seed)
    fair, plain = case.fair_model(folder, seed, BUDGET).fit(*train), case.model(folder, seed)
    models = {"unconstrained": clone(plain).fit(*train[:2]), "**fairsk**": fair}
    if name.startswith("Adult, sex, parity"):
        models["fairsk, budget 0.015"] = fair.with_max_gap(0.015)
        models["fairsk's student"] = FairDistillClassifier(FrozenEstimator(fair), plain).fit(
            *train[:2]
        )
    return {method: measure(model.predict(X), *truth) for method, model in models.items()}


def main():
    args, rows = options(__doc__, splits=10, peer_splits=10, only="all"), []
    for name in CASES:
        results = {}
        for seed in range(args.splits):
            found = own_split(args.data, name, seed) if args.only != "peers" else {}
            if args.only != "fairsk" and seed < args.peer_splits:
                found |= {peer: peer_split(args.data, name, peer, seed) for peer in PEERS}
            for method, figures in found.items():
                results.setdefault(method, []).append(figures)
        for position, (method, splits) in enumerate(results.items()):
            figures = [spread([s[key] for s in splits]) for key in (PARITY, ODDS, "selected")]
            accuracy = spread([s["accuracy"] for s in splits], 2, 100)
            rows.append(["" if position else name, method, len(splits), accuracy, *figures])
    header = ["Case", "Method", "Splits", "Accuracy, %", "Parity gap", "Odds gap", "Selected"]
    table("constrained", header, rows, args.record)


if __name__ == "__main__":
    main()
