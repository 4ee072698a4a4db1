"""The distillation paper's Tables 12 and 13, on a folder of CelebA or UTKFace."""

import functools
import re
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.frozen import FrozenEstimator
from torch import nn

from benchmarks.cases import measure
from benchmarks.harness import options, resumable, table
from benchmarks.replication.tables import HEADER, row, three_way_split, threshold_curve
from fairsk import FairDistillClassifier
from fairsk.baselines import ARLClassifier, DROClassifier
from fairsk.neural import SoftLabelNet

PRINTED = {
    12: [
        (84.65, 18.87, 27.36),
        (78.14, 17.36, 23.24),
        (79.61, 17.41, 21.26),
        (82.69, 15.24, 11.65),
        (83.15, 15.34, 10.74),
    ],
    13: [
        (91.46, 16.92, 17.45),
        (79.26, 16.51, 16.27),
        (86.34, 16.43, 15.52),
        (90.47, 12.16, 10.25),
        (90.43, 12.84, 10.17),
    ],
}
CELEBA_COLUMNS = {12: ("Attractive", "Male"), 13: ("Male", "Young")}


def convolutional(width):
    layers = []
    for before, after in [(3, width), (width, 2 * width), (2 * width, 4 * width)]:
        layers += [nn.Conv2d(before, after, 3, 2, 1), nn.BatchNorm2d(after), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(64 * width, 2))


@functools.cache
def load(folder, number, size):
    """Return images[n, channel, size, size], labels and groups."""
    paths = sorted(Path(folder).rglob("*.jpg"))
    if listed := next(Path(folder).rglob("list_attr_celeba.txt"), None):
        attributes = pd.read_csv(listed, sep=r"\s+", skiprows=1).loc[[p.name for p in paths]]
        y, groups = ((attributes[name] > 0).to_numpy(int) for name in CELEBA_COLUMNS[number])
    elif number == 13:  # UTKFace's names start with the age and the gender
        paths = [path for path in paths if re.match(r"\d+_[01]_", path.name)]
        age, y = np.array([path.name.split("_")[:2] for path in paths], dtype=int).reshape(-1, 2).T
        groups = (age < 35).astype(int)
    else:
        raise SystemExit("Table 12 needs CelebA, with list_attr_celeba.txt.")
    if not paths:
        raise SystemExit(f"{folder} has no CelebA or UTKFace images.")
    images = [np.asarray(Image.open(path).convert("RGB").resize((size, size))) for path in paths]
    return np.ascontiguousarray(np.moveaxis(images, -1, 1)), y, groups


@resumable
def image_split(folder, number, size, device, seed):
    X, y, groups = load(folder, number, size)
    train, _, test = three_way_split(len(y), seed)
    shared = {"batch_size": 128, "device": device, "random_state": seed}
    stopped = {"early_stopping": True, "patience": 3, "max_epochs": 25, **shared}
    large, small = (functools.partial(convolutional, width) for width in (16, 8))
    teacher = FrozenEstimator(SoftLabelNet(large, max_epochs=30, **shared).fit(X[train], y[train]))

    def distilled(module, soft):
        return FairDistillClassifier(
            teacher, SoftLabelNet(module, **stopped), alpha=0.5, temperature=5, soft_label=soft
        )

    models = {
        "Hard labels": SoftLabelNet(large, **stopped),
        "DRO": DROClassifier(large, **stopped),
        "ARL": ARLClassifier(large, **stopped),
        **{f"Self-distillation, {soft}": distilled(large, soft) for soft in ("softmax", "linear")},
        "Student, hard labels": SoftLabelNet(small, **stopped),
        "Student, softmax": distilled(small, "softmax"),
    }
    truth = y[test], groups[test]
    found = {
        name: measure(m.fit(X[train], y[train]).predict(X[test]), *truth)
        for name, m in models.items()
    }
    return found, threshold_curve(models["Hard labels"].predict_proba(X[test])[:, 1], *truth)


def main():
    args = options(__doc__, images=None, table=13, size=32, device="cpu", splits=5)
    if args.images is None:
        raise SystemExit("Name the folder of images with --images.")
    splits, curves = zip(
        *(
            image_split(args.images, args.table, args.size, args.device, s)
            for s in range(args.splits)
        )
    )
    printed = dict(zip(splits[0], PRINTED[args.table]))
    rows = [row(name, printed.get(name), [s[name] for s in splits], curves) for name in splits[0]]
    table(f"distillation-{args.table}", [*HEADER, "Control's EOd"], rows, args.record)


if __name__ == "__main__":
    main()
