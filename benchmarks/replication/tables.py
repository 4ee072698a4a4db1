"""What the scripts that regenerate the papers' tables share."""

import numpy as np
from sklearn.model_selection import train_test_split

from benchmarks.cases import ODDS, PARITY, measure
from benchmarks.harness import spread

THRESHOLDS = np.linspace(0.5, 0.98, 25)
HEADER = ["Method", "Paper: accuracy / DI / EOd", "Accuracy", "DI", "EOd", "Selected"]


def three_way_split(n_rows, seed):
    """The distillation paper's 50% training, 10% validation and 40% test rows."""
    rest, test = train_test_split(np.arange(n_rows), test_size=0.4, random_state=seed)
    return *train_test_split(rest, test_size=1 / 6, random_state=seed), test


def threshold_curve(scores, y, groups, thresholds=THRESHOLDS):
    """The plain model's figures at each threshold; by default, as it rises."""
    return [measure((scores > threshold).astype(int), y, groups) for threshold in thresholds]


def control(curves, accuracy, figure=ODDS):
    """The mean threshold curve's gap, or other figure, where its accuracy falls to `accuracy`."""
    accuracies, values = (
        np.mean([[p[key] for p in c] for c in curves], axis=0) for key in ("accuracy", figure)
    )
    start = accuracies.argmax()
    return float(np.interp(-accuracy, -np.minimum.accumulate(accuracies[start:]), values[start:]))


def row(method, printed, splits, curves=None):
    """One line of a table, in percent, with the threshold control if there are curves."""
    figures = [
        spread([s[key] for s in splits], 1, 100) for key in ("accuracy", PARITY, ODDS, "selected")
    ]
    line = [method, " / ".join(f"{x:.1f}" for x in printed or ()), *figures]
    if curves:
        line.append(f"{100 * control(curves, np.mean([s['accuracy'] for s in splits])):.1f}")
    return line
