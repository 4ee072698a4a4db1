"""Fitting a user's estimator or Pipeline with weights and metadata, routing on or off."""

import inspect
import numbers
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object

from fairsk.inputs.sampling import read_seed
from fairsk.typing import Array


def final_step(estimator: Any) -> Any:
    """Return the estimator that ends a Pipeline, however deeply it is nested."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    return estimator


def seeded(estimator: Any, random_state: Any) -> Any:
    """Clone an estimator, giving our seed to each of its parts that has none of its own."""
    estimator = clone(estimator)
    if random_state is None or isinstance(estimator, FrozenEstimator):
        return estimator
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    seeds = {name: read_seed(random_state) for name in unset}
    return estimator.set_params(**seeds) if seeds else estimator


def is_skorch_net(estimator: Any) -> bool:
    """Whether this is a skorch net, told without importing torch."""
    return any(kind.__module__.startswith("skorch.") for kind in type(estimator).__mro__)


def takes(estimator: Any, name: str, *, if_given: bool = False) -> bool:
    """Whether the final step's `fit` uses this argument, or hands it to a part that does.

    A `fit` that only has ``**kwargs`` counts for an argument that the user gave, but not for one
    that we would volunteer.
    """
    last = final_step(estimator)
    if isinstance(last, FrozenEstimator) or is_skorch_net(last):
        return False  # both swallow whatever they are given
    parameters = inspect.signature(last.fit).parameters
    if name in parameters:
        return True
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        return False
    if hasattr(last, "constraints"):  # fairlearn's reductions, which name nothing
        return name == "sensitive_features"
    if if_given and not type(last).__module__.startswith("sklearn."):
        return True
    inner = getattr(last, "teacher", getattr(last, "estimator", None))
    return (inner is not None and takes(inner, name, if_given=if_given)) or _routes(last, name)


def requested_metadata(estimator: Any) -> dict[str, str]:
    """Map each name that a search should route to the estimator onto its own name for it."""
    last = final_step(estimator)
    requested = {name: name for name in ("sensitive_features", "groups") if _routes(last, name)}
    if takes(last, "sensitive_features"):
        requested["sensitive_features"] = "sensitive_features"
    steps = [step for _, step in estimator.steps] if isinstance(estimator, Pipeline) else [last]
    for step in steps:
        routing = get_routing_for_object(step) if hasattr(step, "get_metadata_routing") else None
        requests = routing.fit.requests if isinstance(routing, MetadataRequest) else {}
        for name, alias in requests.items():
            if alias is False:
                requested.pop(name, None)
            elif alias and not str(alias).startswith("$") and name != "sample_weight":
                requested[name if alias is True else alias] = name
    return requested


def fit_with(estimator: Any, X: Any, y: Any, weights: Array | None = None, **metadata: Any) -> Any:
    """Fit in place. In a Pipeline, weights and unprefixed metadata go to the final step."""
    if weights is not None:
        metadata["sample_weight"] = weights
    routed = all(_routes(estimator, name) for name in metadata)
    if not metadata or (routed and isinstance(estimator.get_metadata_routing(), MetadataRouter)):
        estimator.fit(X, y, **metadata)
        return estimator
    if get_config()["enable_metadata_routing"]:
        renamed = requested_metadata(estimator)
        metadata = {renamed.get(name, name): value for name, value in metadata.items()}
    prefix, last = "", estimator
    while isinstance(last, Pipeline):
        prefix, last = f"{prefix}{last.steps[-1][0]}__", last.steps[-1][1]
    for name in metadata:
        if "__" not in name and not takes(last, name, if_given=True):
            raise TypeError(
                f"{name} was passed, but {type(last).__name__}.fit does not use it. Leave it "
                "out, or choose an estimator that takes it."
            )
    arguments = {name if "__" in name else prefix + name: v for name, v in metadata.items()}
    # The arguments are addressed already, so routing must not ask for requests on top.
    with config_context(enable_metadata_routing=False):
        estimator.fit(X, y, **arguments)
    return estimator


def aligned(values: Array, found: Any, classes: Array, fill: float = 0.0) -> Array:
    """Order the columns of a model's output, given for the classes `found`, as `classes`."""
    found, wanted = np.asarray(found).tolist(), classes.tolist()
    if found == wanted:
        return values
    if not set(found) <= set(wanted):
        raise ValueError(f"The inner model has the classes {found}, but y has {wanted}.")
    result = np.full((len(values), len(wanted)), fill)
    result[:, [wanted.index(label) for label in found]] = values
    return result


def fold_count(cv: Any) -> int | None:
    """Return `cv` if it is a number of folds, checked; None if it is a splitter."""
    if not isinstance(cv, numbers.Number):
        return None
    if not isinstance(cv, numbers.Integral) or int(cv) < 2:
        raise ValueError(f"cv must be a splitter or a number of folds from 2 up, not {cv!r}.")
    return int(cv)


def _routes(estimator: Any, name: str) -> bool:
    """Whether routing is on, and the estimator or a part of it has asked for this name."""
    if not get_config()["enable_metadata_routing"] or isinstance(estimator, FrozenEstimator):
        return False
    try:
        return bool(get_routing_for_object(estimator).consumes("fit", [name]))
    except NotImplementedError:  # a few of scikit-learn's own meta-estimators do not route
        return False
