"""The distillation paper's Table 13 on a pretrained ResNet's features, over paired splits."""

import functools
import itertools

import numpy as np
from sklearn.frozen import FrozenEstimator

from benchmarks.cases import ODDS, measure
from benchmarks.harness import CACHE, options, resumable, spread, table
from benchmarks.replication.distillation_paper import NOTEBOOK
from benchmarks.replication.images import PRINTED, load
from benchmarks.replication.resnet import resnet_features
from benchmarks.replication.tables import (
    HEADER,
    THRESHOLDS,
    control,
    row,
    three_way_split,
    threshold_curve,
)
from fairsk import FairDistillClassifier
from fairsk.baselines import ARLClassifier, DROClassifier
from fairsk.neural import SoftLabelNet

# Heads that are small enough for 20 splits on a CPU; the large one still memorises its rows.
LARGE, SMALL = (128, 128, 128), (32,)
TEACHER_EPOCHS = 50
CONTROLS = {"large": "Hard labels", "small": "Student, hard labels"}
N_STEPS_SHOWN = 4  # of the threshold, over which accuracy hardly moves
GRID = {
    f"Student: softmax, T={temperature}, alpha={alpha}": {
        "alpha": alpha,
        "temperature": temperature,
    }
    for temperature, alpha in itertools.product((1, 5, 20), (0.5, 0.9))
}


@functools.cache
def features(folder, size):
    """Return features[n, 512], labels and groups. The ResNet runs once for each size."""
    path = CACHE / f"resnet-{size}.npz"
    if not path.exists():
        images, y, groups = load(folder, 13, size)
        CACHE.mkdir(exist_ok=True)
        np.savez(path, X=resnet_features(images), y=y, groups=groups)
    with np.load(path) as stored:
        return stored["X"], stored["y"], stored["groups"]


def models(teacher, seed):
    stopped = {"early_stopping": True, "patience": 3, "max_epochs": 25, "random_state": seed}
    large, small = (SoftLabelNet(hidden=hidden, **stopped) for hidden in (LARGE, SMALL))
    distilled = functools.partial(FairDistillClassifier, FrozenEstimator(teacher))
    return {
        "Hard labels": large,
        "DRO": DROClassifier(hidden=LARGE, **stopped),
        "ARL": ARLClassifier(hidden=LARGE, **stopped),
        **{
            f"Self-distillation, {soft}": distilled(
                large, alpha=0.5, temperature=5, soft_label=soft
            )
            for soft in ("softmax", "linear")
        },
        "Student, hard labels": small,
        **{name: distilled(small, **settings) for name, settings in GRID.items()},
        # As in the authors' notebook, this student does not stop early.
        NOTEBOOK: distilled(SoftLabelNet(hidden=SMALL, random_state=seed), alpha=1, temperature=1),
    }


@resumable
def pretrained_split(folder, size, seed):
    """Return figures[rows][model], with the controls' threshold curves among them."""
    X, y, groups = features(folder, size)
    train, *held = three_way_split(len(y), seed)
    teacher = SoftLabelNet(hidden=LARGE, max_epochs=TEACHER_EPOCHS, random_state=seed)
    teacher.fit(X[train], y[train])
    fitted = {name: m.fit(X[train], y[train]) for name, m in models(teacher, seed).items()}
    found = {"teacher's training accuracy": teacher.score(X[train], y[train])}
    for part, rows in zip(("validation", "test"), held):
        scores = {name: model.predict_proba(X[rows])[:, 1] for name, model in fitted.items()}
        truth = y[rows], groups[rows]
        found[part] = {name: measure((s > 0.5).astype(int), *truth) for name, s in scores.items()}
        for head, name in CONTROLS.items():
            found[part][head] = threshold_curve(scores[name], *truth)
    return found


def against_control(splits, name, head):
    """Return the control's gap and share selected at a model's mean accuracy, and its gain."""
    curves = [split[head] for split in splits]
    accuracy, gap = (np.mean([s[name][key] for s in splits]) for key in ("accuracy", ODDS))
    controls_gap = control(curves, accuracy)
    return 100 * np.array([controls_gap, control(curves, accuracy, "selected"), controls_gap - gap])


def gain(splits, name, head):
    """The gain and its standard error. A jackknife over whole splits keeps them paired."""
    without_one = [
        against_control(splits[:left] + splits[left + 1 :], name, head)[-1]
        for left in range(len(splits))
    ]
    error = np.std(without_one) * np.sqrt(len(splits) - 1)
    return f"{against_control(splits, name, head)[-1]:+.1f} ({error:.1f})"


def main():
    args = options(__doc__, images=None, size=160, splits=20)
    if args.images is None:
        raise SystemExit("Name the folder of images with --images.")
    splits = [pretrained_split(args.images, args.size, seed) for seed in range(args.splits)]
    validation, test = ([split[part] for split in splits] for part in ("validation", "test"))
    memorised = spread([split["teacher's training accuracy"] for split in splits], 1, 100)
    print(f"The teacher's accuracy on its own rows: {memorised}")

    best = max(GRID, key=lambda name: against_control(validation, name, "large")[-1])
    names = [name for name in test[0] if name not in {*CONTROLS, *GRID} - {best}]
    printed = dict(zip(names, PRINTED[13]))
    rows = [
        [
            *row(name, printed.get(name), [split[name] for split in test]),
            "{:.1f} ({:.1f})".format(*against_control(test, name, "large")[:2]),
            gain(test, name, "large"),
        ]
        for name in names
    ]
    header = [*HEADER, "Control's EOd (selected)", "Gain (standard error)"]
    table("distillation-13-pretrained", header, rows, args.record)

    rows = [
        [name, gain(validation, name, "small"), gain(test, name, "small")]
        for name in [*GRID, NOTEBOOK]
    ]
    header = ["Student", "Gain on validation rows", "Gain on test rows"]
    table("distillation-13-search", header, rows, args.record)

    rows = [
        [f"{threshold:.2f}", *row("", None, [split["small"][step] for split in test])[2:]]
        for step, threshold in enumerate(THRESHOLDS[:N_STEPS_SHOWN])
    ]
    table("distillation-13-thresholds", ["Threshold", *HEADER[2:]], rows, args.record)


if __name__ == "__main__":
    main()
