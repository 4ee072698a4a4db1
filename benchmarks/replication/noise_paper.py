"""The noise paper's Tables 7 and 8, the same under label noise, and a check of each baseline."""

from dataclasses import replace

from sklearn.linear_model import LogisticRegression

from benchmarks.cases import BIASED, ODDS, PARITY, TABLE_7, TABLE_8, Case, measure
from benchmarks.harness import options, resumable, table
from benchmarks.replication.tables import HEADER, row
from fairsk import GroupNoise, NoiseAwareFairClassifier
from fairsk.baselines import (
    CorScaleClassifier,
    DenoisedLogisticRegression,
    FairExpecClassifier,
    GapPenaltyClassifier,
)
from fairsk.neural import DistributionMatchingClassifier, SoftLabelNet

COMPAS = Case("compas", "sex", ODDS, TABLE_7, logistic=True)
ADULT = Case("adult", "race", ODDS, TABLE_8, logistic=True)
CASES = {
    "noise-7": COMPAS,
    "noise-8": ADULT,
    "noise-7-labels": replace(COMPAS, group_noise=None, label_noise=BIASED),
    "noise-8-labels": replace(ADULT, group_noise=None, label_noise=BIASED),
    "baselines": Case("adult", "sex", ODDS, GroupNoise(0.15), logistic=True),
}
PRINTED = {
    "noise-7": [
        (66.80, 19.64, 21.24),
        (63.14, 12.25, 14.35),
        (63.34, 9.47, 8.58),
        (63.26, 9.83, 10.17),
        (62.37, 11.23, 11.19),
        (63.45, 7.57, 6.54),
    ],
    "noise-8": [
        (84.16, 13.31, 15.13),
        (82.54, 10.26, 11.27),
        (81.57, 7.42, 7.47),
        (82.35, 8.63, 8.15),
        (80.84, 8.45, 9.23),
        (82.14, 6.56, 5.84),
    ],
}


def methods(case, seed):
    noise, seeded = {"group_noise": case.group_noise}, {"random_state": seed}
    logistic = LogisticRegression(solver="newton-cholesky")
    solver = {"max_gap": 0.01, **noise, **seeded}
    return {
        "Baseline": SoftLabelNet(early_stopping=True, **seeded),
        "Inprocessing": GapPenaltyClassifier(**seeded),
        "DLR": DenoisedLogisticRegression(**noise),
        "FairExpec": FairExpecClassifier(logistic, constraint=PARITY, **solver),
        "CorScale": CorScaleClassifier(logistic, constraint=ODDS, **solver),
        "Distribution matching": DistributionMatchingClassifier(**seeded),
        "NoiseAwareFairClassifier": NoiseAwareFairClassifier(
            logistic, label_noise=case.label_noise, **solver
        ),
    }


@resumable
def noise_split(folder, name, seed):
    (X, y, groups), (test, *truth), _ = CASES[name].split(folder, seed)
    found = {}
    for method, model in methods(CASES[name], seed).items():
        metadata = {} if method == "Baseline" else {"sensitive_features": groups}
        found[method] = measure(model.fit(X, y, **metadata).predict(test), *truth)
    return found


def main():
    args = options(__doc__, splits=10)
    for name in CASES:
        splits = [noise_split(args.data, name, seed) for seed in range(args.splits)]
        printed = dict(zip(splits[0], PRINTED.get(name, ())))
        lines = [HEADER, *(row(m, printed.get(m), [s[m] for s in splits]) for m in splits[0])]
        header, *rows = (line if printed else [line[0], *line[2:]] for line in lines)
        table(name, header, rows, args.record)


if __name__ == "__main__":
    main()
