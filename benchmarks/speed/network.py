"""Training speed of SoftLabelNet, against a stock skorch net with the same settings."""

from functools import partial

import numpy as np
import torch
from skorch import NeuralNetClassifier
from torch import nn

from benchmarks.cases import encoded
from benchmarks.harness import duration, options, table, timed
from benchmarks.replication.images import convolutional, load
from benchmarks.replication.tables import three_way_split
from fairsk.neural import SoftLabelNet


def stock_net(module, **settings):
    return NeuralNetClassifier(
        module,
        criterion=nn.CrossEntropyLoss,
        optimizer=torch.optim.Adam,
        optimizer__weight_decay=1e-4,
        iterator_train__shuffle=True,
        train_split=None,
        verbose=0,
        **settings,
    )


def compare(name, module, X, y, args, **extra):
    train, _, test = three_way_split(len(y), 0)
    shared = {"max_epochs": args.epochs, "batch_size": 256, "lr": 1e-3, "device": args.device}
    stock = stock_net(module(), **shared)
    models = stock, SoftLabelNet(module, random_state=0, **shared, **extra)
    times = [timed(partial(model.fit, X[train], y[train]))[1] for model in models]
    accuracies = [f"{100 * model.score(X[test], y[test]):.1f}" for model in models]
    return [
        name,
        args.device,
        *map(duration, times),
        f"{times[0] / times[1]:.1f}x",
        " / ".join(accuracies),
    ]


def main():
    args = options(__doc__, device="cpu", epochs=50, images=None)
    torch.manual_seed(0)
    X, y, *_ = encoded("adult", None, True)
    SoftLabelNet(max_epochs=1, device=args.device).fit(X[:500], y[:500])  # torch's one-off imports

    def student():
        return nn.Sequential(nn.Linear(X.shape[1], 256), nn.ReLU(), nn.Linear(256, 2))

    rows = [compare("Student on Adult", student, X.astype(np.float32), y, args)]
    if args.images:
        images, labels, _ = load(args.images, 13, 32)
        mixed = {"mixed_precision": args.device != "cpu"}
        rows.append(
            compare(
                "Image teacher",
                partial(convolutional, 16),
                images / np.float32(255),
                labels,
                args,
                **mixed,
            )
        )
    table(
        "network-speed",
        ["Model", "Device", "Stock skorch", "fairsk", "Faster", "Accuracy, stock / fairsk"],
        rows,
        args.record,
    )


if __name__ == "__main__":
    main()
