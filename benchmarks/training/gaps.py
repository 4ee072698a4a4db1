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


def by_chance(predicted, y, groups, constraint):
    """The mean figures once the groups are shuffled, which leaves only sampling error in a gap."""
    rng, shuffled, draws = np.random.default_rng(0), groups.copy(), []
    for _ in range(100):
        for rows in (y == 0, y == 1) if constraint == ODDS else (y >= 0,):
            shuffled[rows] = rng.permutation(groups[rows])
        draws.append(measure(predicted, y, shuffled))
    return {key: np.mean([draw[key] for draw in draws]) for key in draws[0]}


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
    found = {method: measure(model.predict(X), *truth) for method, model in models.items()}
    found["groups shuffled"] = by_chance(fair.predict(X), *truth, case.constraint)
    return found


def main():
    args, rows = options(__doc__, splits=10, only="all"), []
    for name in CASES:
        results, constraint = {}, CASES[name].constraint
        for seed in range(args.splits):
            found = own_split(args.data, name, seed) if args.only != "peers" else {}
            if args.only != "fairsk":
                found |= {peer: peer_split(args.data, name, peer, seed) for peer in PEERS}
            for method, figures in found.items():
                results.setdefault(method, []).append(figures)
        for position, (method, splits) in enumerate(results.items()):
            figures = [spread([s[key] for s in splits]) for key in (PARITY, ODDS, "selected")]
            accuracy = spread([s["accuracy"] for s in splits], 2, 100)
            if method == "groups shuffled":  # only the constraint's gap means anything
                figures[constraint == PARITY], accuracy = "", ""
            rows.append(["" if position else name, method, accuracy, *figures])
    header = ["Case", "Method", "Accuracy, %", "Parity gap", "Odds gap", "Selected"]
    table("constrained", header, rows, args.record)


if __name__ == "__main__":
    main()
