"""What all noise models share: they are values, fully described by the call that made them."""

from collections.abc import Mapping
from typing import Any, NoReturn


class NoiseValue:
    """An immutable object that compares, prints and is stored as its constructor call.

    Pickles and JSON hold that public call, so they outlive changes to the internals.
    """

    _call: tuple[str, tuple[Any, ...], dict[str, Any]]

    def _remember(self, constructor: str, *args: Any, **options: Any) -> None:
        given = {name: value for name, value in options.items() if value is not None}
        self._set(_call=(constructor, args, given))

    def _set(self, **attributes: Any) -> None:
        self.__dict__.update(attributes)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable; build a new one.")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._call == other._call

    def __hash__(self) -> int:
        return hash((type(self).__name__, _hashable(self._call)))

    def __repr__(self) -> str:
        constructor, args, options = self._call
        shown = [*map(repr, args), *(f"{name}={value!r}" for name, value in options.items())]
        return f"{type(self).__name__}{constructor and '.'}{constructor}({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        constructor, args, options = self._call
        return {"constructor": constructor, "args": list(args), "options": dict(options)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        name = state["constructor"]
        if name and not isinstance(vars(type(self)).get(name), classmethod):
            raise ValueError(f"{type(self).__name__} has no constructor {name!r}.")
        build = getattr(type(self), name) if name else type(self)
        self._set(**vars(build(*state["args"], **state["options"])))


def _hashable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list | tuple) else value
