"""The distillation paper's Tables 8 to 11, with a search for its effect on validation rows."""

import itertools
import tempfile

import numpy as np

from benchmarks import data
from benchmarks.cases import GROUPS, ODDS, measure
from benchmarks.harness import options, resumable, table
from benchmarks.replication.tables import HEADER, control, row, three_way_split, threshold_curve
from fairsk import FairDistillClassifier, TableEncoder
from fairsk.baselines import ARLClassifier, DROClassifier, FairRFClassifier
from fairsk.neural import SoftLabelNet

LARGE = {"hidden": (256, 256, 256), "early_stopping": True, "patience": 3}
RELATED = {"compas": ["age", "priors_count"], "adult": ["age", "relationship", "marital-status"]}
METHODS = [
    "Hard labels",
    "DRO",
    "ARL",
    "FairRF",
    "Self-distillation, softmax",
    "Self-distillation, linear",
]
ACCURACY = {
    "compas": [64.85, 63.12, 63.74, 63.69, 64.12, 63.97],
    "adult": [85.17, 83.64, 83.67, 84.24, 84.47, 84.12],
}
PRINTED = {  # the table's number, and each method's DI and EOd
    ("compas", "race"): (
        8,
        [23.41, 21.36, 21.42, 21.26, 19.47, 21.24],
        [37.34, 30.43, 29.45, 25.19, 20.85, 20.16],
    ),
    ("compas", "sex"): (
        9,
        [19.35, 19.57, 18.64, 17.21, 16.42, 16.32],
        [20.73, 18.69, 19.15, 18.16, 13.74, 14.94],
    ),
    ("adult", "race"): (
        10,
        [12.46, 12.34, 11.84, 11.14, 10.49, 10.43],
        [14.65, 13.82, 14.23, 10.87, 10.21, 10.64],
    ),
    ("adult", "sex"): (
        11,
        [17.59, 16.67, 16.35, 16.67, 15.34, 15.62],
        [19.24, 17.63, 16.21, 13.11, 12.68, 11.87],
    ),
}
TEACHERS = {
    "overfitted": {"teacher": SoftLabelNet(hidden=LARGE["hidden"], max_epochs=150)},
    "stopped early": {"teacher": SoftLabelNet(**LARGE)},
    "out of fold": {"teacher": SoftLabelNet(**LARGE), "cv": 3},
}
SOFT_LABELS = {
    **{f"softmax, T={t}": {"soft_label": "softmax", "temperature": t} for t in (1, 5, 20)},
    "linear": {"soft_label": "linear"},
}
GRID = {
    f"{teacher} teacher, {soft}, alpha={alpha}": {
        **TEACHERS[teacher],
        **SOFT_LABELS[soft],
        "alpha": alpha,
    }
    for teacher, soft, alpha in itertools.product(TEACHERS, SOFT_LABELS, (0.5, 0.9))
}
# The authors' notebook has no alpha or temperature, and trains its student for 50 epochs.
NOTEBOOK = "Student: overfitted teacher alone"
NOTEBOOK_SETTINGS = {
    **TEACHERS["overfitted"],
    "student": SoftLabelNet(max_epochs=50),
    "alpha": 1,
    "temperature": 1,
}


class Split:
    """One split of a data set, and figures[model][rows][attribute] for the models fitted on it."""

    def __init__(self, folder, dataset, seed):
        self.frame, self.y, sensitive = getattr(data, dataset)(folder)
        self.train, *held = three_way_split(len(self.y), seed)
        self.held = dict(zip(("validation", "test"), held))
        self.X = TableEncoder("onehot").fit(self.frame.iloc[self.train]).transform(self.frame)
        self.groups = {name: GROUPS[name](sensitive).to_numpy(int) for name in ("race", "sex")}
        self.seed, self.figures = seed, {}

    def record(self, name, model, raw=False, score=measure):
        X = self.frame if raw else self.X
        model.set_params(random_state=self.seed)
        model.fit(X.iloc[self.train] if raw else X[self.train], self.y[self.train])
        output = model.predict_proba(X)[:, 1]
        output = (output > 0.5).astype(int) if score is measure else output
        self.figures[name] = {
            part: {a: score(output[rows], self.y[rows], g[rows]) for a, g in self.groups.items()}
            for part, rows in self.held.items()
        }


@resumable
def notebook_split(folder, dataset, seed):
    """Return the figures of the notebook's student, and of the control."""
    split = Split(folder, dataset, seed)
    split.record("curve", SoftLabelNet(**LARGE), score=threshold_curve)
    split.record(NOTEBOOK, FairDistillClassifier(**NOTEBOOK_SETTINGS))
    return split.figures


@resumable
def distillation_split(folder, dataset, seed):
    """Return the figures of every other model."""
    split = Split(folder, dataset, seed)
    record, found, train = split.record, split.figures, split.train
    record("curve", SoftLabelNet(**LARGE), score=threshold_curve)
    found["Hard labels"] = {p: {a: c[0] for a, c in by.items()} for p, by in found["curve"].items()}
    record("DRO", DROClassifier(**LARGE))
    record("ARL", ARLClassifier(**LARGE, warm_up=len(train) // 100))
    record(
        "FairRF",
        FairRFClassifier(related_features=RELATED[dataset], warm_up=len(train) // 256, **LARGE),
        raw=True,
    )
    student = SoftLabelNet(early_stopping=True, patience=3)
    record("Student, hard labels", student)
    with tempfile.TemporaryDirectory() as memory:
        for soft in ("softmax", "linear"):
            settings = {
                **TEACHERS["overfitted"],
                "soft_label": soft,
                "alpha": 0.5,
                "temperature": 5,
            }
            record(
                f"Self-distillation, {soft}",
                FairDistillClassifier(student=SoftLabelNet(**LARGE), memory=memory, **settings),
            )
        for name, settings in GRID.items():
            record(name, FairDistillClassifier(student=student, memory=memory, **settings))
    return found


def mean(splits, name, part, attribute, key):
    return np.mean([split[name][part][attribute][key] for split in splits])


def gain(splits, name, part, attribute):
    """How much smaller a model's gap is than the threshold control's."""
    curves = [split["curve"][part][attribute] for split in splits]
    return control(curves, mean(splits, name, part, attribute, "accuracy")) - mean(
        splits, name, part, attribute, ODDS
    )


def main():
    args = options(__doc__, splits=10, large_splits=5)
    counts = {"compas": args.splits, "adult": args.large_splits}
    results = {
        dataset: [
            notebook_split(args.data, dataset, seed) | distillation_split(args.data, dataset, seed)
            for seed in range(count)
        ]
        for dataset, count in counts.items()
    }
    for (dataset, attribute), (number, *gaps) in PRINTED.items():
        splits, printed = results[dataset], dict(zip(METHODS, zip(ACCURACY[dataset], *gaps)))
        names = {name: name for name in [*METHODS, "Student, hard labels"]}
        for soft in ("softmax", "linear"):
            best = max(
                (n for n in GRID if soft in n),
                key=lambda n: gain(splits, n, "validation", attribute),
            )
            names[best] = f"Student: {best}"
        names[NOTEBOOK] = NOTEBOOK
        curves = [split["curve"]["test"][attribute] for split in splits]
        rows = [
            row(title, printed.get(name), [s[name]["test"][attribute] for s in splits], curves)
            for name, title in names.items()
        ]
        table(f"distillation-{number}", [*HEADER, "Control's EOd"], rows, args.record)

    def over_tables(name, part):
        return 100 * np.mean([gain(results[d], name, part, a) for d, a in PRINTED])

    ranked = sorted(GRID, key=lambda name: -over_tables(name, "validation"))
    shown = dict.fromkeys(
        [
            *ranked[:3],
            "overfitted teacher, softmax, T=1, alpha=0.5",
            ranked[-1],
            "Student, hard labels",
            NOTEBOOK,
        ]
    )
    rows = [
        [
            name,
            ranked.index(name) + 1 if name in GRID else "",
            *(f"{over_tables(name, part):+.1f}" for part in ("validation", "test")),
        ]
        for name in shown
    ]
    table(
        "distillation-search",
        ["Student", f"Rank of {len(GRID)}", "Gain on validation rows", "Gain on test rows"],
        rows,
        args.record,
    )


if __name__ == "__main__":
    main()
