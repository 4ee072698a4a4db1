"""A fitted fair classifier's limits, and copies of it at other budgets."""

import warnings
from collections.abc import Mapping

from fairsk.constrained.classifier import NoiseAwareFairClassifier
from fairsk.exceptions import BudgetWarning
from fairsk.metrics.definitions import METRICS


def unfairness(name: str, value: float) -> float:
    """Return how far a metric's value is from equality. The function is its own inverse."""
    return value if METRICS[name].is_gap else 1 - value


def teachers_limits(teacher: NoiseAwareFairClassifier) -> dict[str, float]:
    """Return each constrained metric's limit."""
    if isinstance(teacher.constraint, Mapping):
        return dict(teacher.constraint)
    name = str(teacher.constraint)
    return {name: teacher.max_gap if METRICS[name].is_gap else teacher.min_ratio}


def with_unfairness(
    teacher: NoiseAwareFairClassifier, allowed: dict[str, float]
) -> NoiseAwareFairClassifier:
    """Return the teacher that allows each metric this distance from equality."""
    limits = {name: unfairness(name, distance) for name, distance in allowed.items()}
    is_dict = isinstance(teacher.constraint, Mapping)
    # These budgets are steps of the search, not promises: the test rows judge each student.
    with warnings.catch_warnings(action="ignore", category=BudgetWarning):
        return teacher.with_max_gap(limits if is_dict else next(iter(limits.values())))


def loosest(teacher: NoiseAwareFairClassifier) -> NoiseAwareFairClassifier:
    """Return the teacher with no budget to meet."""
    ceilings = {name: METRICS[name].ceiling for name in teachers_limits(teacher)}
    return with_unfairness(teacher, ceilings)
