"""The constrained classifier's fit time, the cost of a frontier, and its growth with the rows."""

from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import CASES
from benchmarks.harness import duration, options, peak_bytes, table, timed
from benchmarks.peers import PEERS
from fairsk import NoiseAwareFairClassifier
from fairsk.datasets import make_biased_classification

NAMES = [
    "Adult, sex, parity, group noise",
    "Adult, sex, odds, no noise",
    "ACS, sex, parity, group noise",
    "ACS, sex, odds, label noise",
]


def main():
    args, rows = options(__doc__), []
    for name in NAMES:
        case = CASES[name]
        train, *_ = case.split(args.data, 0)
        model = case.fair_model(args.data, 0)
        ours = min(timed(partial(model.fit, *train))[1] for _ in range(2))
        parallel = clone(model).set_params(n_jobs=2)
        both = min(timed(partial(parallel.fit, *train))[1] for _ in range(2))
        more = sum(timed(partial(model.with_max_gap, gap))[1] for gap in np.linspace(0, 0.1, 20))
        peers = [
            timed(partial(peer, case.model(args.data, 0), case.constraint, 0.01, *train))[1]
            for peer in PEERS.values()
        ]
        ratios = [f"{t / ours:.1f}x ({t / both:.1f}x)" for t in peers]
        rows.append([name, duration(ours), *ratios, f"{1 + more / ours:.2f}"])
    header = ["Case", "Fit", *(f"Speed against {p}" for p in PEERS), "With 20 budgets, in fits"]
    table("constrained-speed", header, rows, args.record)

    rows = []
    for n in (100_000, 1_000_000):
        data = make_biased_classification(n, 50, random_state=0)
        fit = partial(NoiseAwareFairClassifier(LogisticRegression(), group_noise=0.1).fit, *data)
        time, peak = timed(fit)[1], peak_bytes(fit)
        rows.append([f"{n:,} x 50", duration(time), f"{1 + peak / data[0].nbytes:.2f}"])
    table(
        "constrained-scale",
        ["Data", "Fit", "Peak memory with the data, in sizes of X"],
        rows,
        args.record,
    )


if __name__ == "__main__":
    main()
