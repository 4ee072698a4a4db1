"""Reading what an estimator has asked for through metadata routing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from sklearn import get_config
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metadata_routing import MetadataRequest, MetadataRouter, get_routing_for_object

from fairsk.fitting.pipelines import final_step


class Request(NamedTuple):
    """One method's request for one of its arguments."""

    method: str
    name: str
    passed_as: str | None  # the name or its alias; None if the argument is declined


def fit_requests(estimator: Any) -> list[Request]:
    """Return the requests that a fit must serve: of all its parts, scorers and splitters too."""
    return list(_requests(_routing(estimator), "fit"))


def is_router(estimator: Any) -> bool:
    """Whether the estimator hands metadata on to its parts, as a Pipeline or a search does."""
    return isinstance(_routing(estimator), MetadataRouter)


def routes(estimator: Any, name: str) -> bool:
    """Whether routing is on, and the estimator or a part of it has asked for this name."""
    return get_config()["enable_metadata_routing"] and any(
        request.passed_as == name for request in fit_requests(estimator)
    )


def declines_weights(estimator: Any) -> bool:
    """Whether routing is on, and the final step asks for no weights, or for aliased ones."""
    if not get_config()["enable_metadata_routing"]:
        return False
    sources = {
        request.passed_as
        for request in fit_requests(final_step(estimator))
        if (request.method, request.name) == ("fit", "sample_weight")
    }
    return bool(sources) and "sample_weight" not in sources


def _routing(estimator: Any) -> Any:
    if isinstance(estimator, FrozenEstimator):
        return None
    try:
        return get_routing_for_object(estimator)
    except NotImplementedError:  # a few of scikit-learn's own meta-estimators do not route
        return None


def _requests(routing: Any, method: str) -> Iterator[Request]:
    if isinstance(routing, MetadataRequest):
        for name, alias in getattr(routing, method).requests.items():
            if isinstance(alias, bool):
                yield Request(method, name, passed_as=name if alias else None)
            elif alias is not None and alias.isidentifier():  # others are marks, such as $WARN$
                yield Request(method, name, passed_as=alias)
    elif routing is not None:
        for _, (mapping, part) in routing:
            for caller, callee in mapping:
                if caller == method:
                    yield from _requests(part, callee)
