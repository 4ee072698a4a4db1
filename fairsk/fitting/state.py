"""What a pickle of a fitted estimator holds: a format version, plain data and inner estimators.

No private class is named in it, so those may move and change. A change to an attribute or to a
stored dataclass's fields needs a new version, and a migration in `fairsk.stored`.
"""

import dataclasses
import types
import typing
from typing import Any

from sklearn.base import BaseEstimator

from fairsk.fitting.catboost_params import cloneable
from fairsk.stored.estimators import VERSION, VERSION_KEY, upgrade_state


class Versioned(BaseEstimator):
    """An estimator that stores its dataclasses as dicts, and opens older states.

    An attribute that holds a dataclass must be annotated with it on the estimator's class.
    """

    def __sklearn_clone__(self) -> Any:
        return BaseEstimator.__sklearn_clone__(cloneable(self))

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        for name in _stored_dataclasses(type(self)).keys() & state.keys():
            state[name] = _as_plain(state[name])
        return {**state, VERSION_KEY: VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgrade_state(state, [kind.__name__ for kind in type(self).__mro__])
        for name, kind in _stored_dataclasses(type(self)).items():
            if name in state:
                state[name] = _from_plain(state[name], kind)
        super().__setstate__(state)


def _stored_dataclasses(owner: type) -> dict[str, Any]:
    annotations: dict[str, Any] = {}
    for kind in owner.__mro__:
        annotations |= vars(kind).get("__annotations__", {})
    return {name: kind for name, kind in annotations.items() if _holds_dataclass(kind)}


def _holds_dataclass(kind: Any) -> bool:
    return any(map(dataclasses.is_dataclass, (kind, *typing.get_args(kind))))


def _as_plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, BaseEstimator):
        return {f.name: _as_plain(getattr(value, f.name)) for f in dataclasses.fields(value)}
    return [_as_plain(item) for item in value] if isinstance(value, list) else value


def _from_plain(value: Any, kind: Any) -> Any:
    """Rebuild the dataclasses in a value, as its annotation describes them."""
    if isinstance(kind, types.UnionType) and value is not None:
        return _from_plain(value, typing.get_args(kind)[0])
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        kinds = {field.name: field.type for field in dataclasses.fields(kind)}
        return kind(**{name: _from_plain(item, kinds[name]) for name, item in value.items()})
    if isinstance(value, list) and typing.get_args(kind):
        return [_from_plain(item, typing.get_args(kind)[0]) for item in value]
    return value
