"""How a student's table differs from that of what it was taught, and whether that matters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairsk.solver.problem import Constraint, evaluate
from fairsk.solver.rules import Rows
from fairsk.typing import Array

# A student may pass a limit by half a point or most of a standard error: a refit would chase noise.
_TOLERANCE, _TOLERATED_ERRORS = 0.005, 0.75


@dataclass(frozen=True)
class DriftingRows:
    """Rows whose every table has the same drift added."""

    rows: Rows
    drift: Array

    @property
    def n_strata(self) -> int:
        return self.rows.n_strata

    def tabulate(self, rules: Array) -> Array:
        return self.rows.tabulate(rules) + self.drift


def excess(
    constraints: Sequence[Constraint], tables: Array, *, allowed: Array, tolerant: bool = True
) -> Array:
    """Return how much further past any limit each table is than the table `allowed`."""
    excesses = []
    for each in constraints:
        tolerance = np.maximum(_TOLERANCE, _TOLERATED_ERRORS * each.standard_errors) * tolerant
        past = (each.excess(tables) - tolerance[:, None]).max(axis=0)
        excesses.append(past - each.excess(allowed[None]).max())
    return np.max(excesses, axis=0)


def agreement(constraints: Sequence[Constraint], first: Array, second: Array) -> float:
    """Return the dot product of what two changes of a table do to the constraints' differences."""
    total = 0.0
    for each in constraints:
        changes = np.array([first, second])[:, each.strata(len(first))].sum(axis=1)
        values = evaluate(each.forms, changes)
        differences = values - values.mean(axis=0)
        total += differences[:, 0] @ differences[:, 1]
    return total
