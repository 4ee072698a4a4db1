"""Each row's standard deviation, against differences of the metric's own rates."""

import itertools

import numpy as np
import pytest

from fairsk.checking.effects import Effects
from fairsk.checking.guess import Guess
from fairsk.metrics.definitions import METRICS

N_ROWS, N_GROUPS, STEP = 12, 4, 1e-6


def random_guess(n_classes, by_label):
    rng = np.random.default_rng(0)
    return Guess(
        groups=tuple("abcd"),
        n_classes=n_classes,
        kinds=np.arange(N_ROWS),
        strata=np.zeros(N_ROWS, dtype=int),
        weights=rng.uniform(0.5, 2, N_ROWS),
        group_chances=rng.dirichlet(np.ones(N_GROUPS), N_ROWS),
        label_chances=rng.dirichlet(np.ones(n_classes if by_label else 1), N_ROWS),
        decisions=np.arange(N_ROWS) % n_classes,
        checks_groups=True,
        checks_labels=True,
    )


def contrasts(metric, table, classes, groups):
    parts = [rate.parts(table[..., groups], classes, table.shape[1]) for rate in metric.rates]
    values = metric.along_axes([hits / totals for hits, totals in parts])
    if metric.kind == "minimum":
        return values.ravel()
    values = np.log(values) if metric.kind == "ratio" else values
    return np.ravel([a - b for a, b in itertools.combinations(values.T, 2)])


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
@pytest.mark.parametrize(("n_classes", "classes"), [(2, (1,)), (3, (0, 1, 2))])
@pytest.mark.parametrize("groups", [[3, 1], [0, 1, 2, 3]])
def test_deviations_are_those_of_moving_the_row_between_cells(metric, n_classes, classes, groups):
    guess = random_guess(n_classes, metric.by_label)
    joint = guess.label_chances[:, :, None] * guess.group_chances[:, None, :]
    decided = np.eye(n_classes)[guess.decisions]
    table = np.einsum("i,iyg,id->ydg", guess.weights, joint, decided)
    start, expected = contrasts(metric, table, classes, groups), []
    for chances, decision, weight in zip(joint, guess.decisions, guess.weights):
        moves = []
        for label, group in np.ndindex(chances.shape):
            moved = table.copy()
            moved[label, decision, group] += STEP * weight
            moves.append((contrasts(metric, moved, classes, groups) - start) / STEP)
        mean = chances.ravel() @ moves
        expected.append(np.sqrt((chances.ravel() @ (moves - mean) ** 2).sum()))
    effects = Effects(guess, metric, classes=classes, groups=np.array(groups))
    assert effects.deviations() == pytest.approx(expected, rel=1e-3)
