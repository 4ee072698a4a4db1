"""Looking inside a Pipeline, however deeply it is nested."""

from typing import Any

from sklearn.pipeline import Pipeline


def final_step(estimator: Any) -> Any:
    """Return the estimator that ends a Pipeline, or the estimator itself."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def prefixed_steps(estimator: Any, prefix: str = "") -> list[tuple[str, Any]]:
    """Return each step in order, with the prefix that addresses its arguments to `fit`."""
    if not isinstance(estimator, Pipeline):
        return [] if estimator in (None, "passthrough") else [(prefix, estimator)]
    return [
        found
        for name, step in estimator.steps
        for found in prefixed_steps(step, f"{prefix}{name}__")
    ]


def comes_from(estimator: Any, package: str) -> bool:
    """Whether the estimator's class, or a base, is this package's. Nothing is imported."""
    return any(kind.__module__.partition(".")[0] == package for kind in type(estimator).__mro__)
