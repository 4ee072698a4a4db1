"""A digest of the functions and classes that an object refers to, and of what those read.

The user's code counts by its bytecode, and a library's by its version. File names and line
numbers do not count, so running a notebook cell again, unchanged, gives the same digest.
"""

import contextlib
import dis
import functools
import inspect
import io
import itertools
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np

from fairsk.inputs.containers import is_frame, is_series

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
# What code writes to, such as a count of calls or a log, is its output and not its input.
_STORES = {"STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"}
_GROWING_METHODS = {"append", "extend", "add"}
_CANNOT_PICKLE = (pickle.PicklingError, TypeError, AttributeError, RuntimeError)


def code_digest(value: Any) -> str:
    """Return a hash that changes when code that `value` holds is redefined."""
    finder = _CodeFinder()
    finder.search(value)
    descriptions = []
    for definition in finder.found:  # which grows, as one definition leads to others
        descriptions.append(_describe(definition, finder))
    return str(joblib.hash(sorted(set(descriptions))))


class _CodeFinder(pickle.Pickler):
    """Walks an object as pickle does, noting functions and classes, and skipping tables."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: list[Any] = []

    def search(self, value: Any) -> None:
        with contextlib.suppress(*_CANNOT_PICKLE):  # such as a lock or a connection
            self.dump(value)

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, np.ndarray) or is_frame(value) or is_series(value):
            return "data"
        if not isinstance(value, FunctionType | type):
            if callable(value) and hasattr(type(value), "cache_info"):  # from functools.cache
                return self.persistent_id(inspect.unwrap(value))
            return "module" if isinstance(value, ModuleType) else None
        if not any(value is seen for seen in self.found):
            self.found.append(value)
        return "code"


def _describe(definition: Any, finder: _CodeFinder) -> str:
    """Hash one function or class, and add the code that it uses to the finder's list."""
    is_class = isinstance(definition, type)
    # A decorator's wrapper takes the module name of what it wraps, but keeps its own globals.
    module = definition.__module__ if is_class else definition.__globals__.get("__name__")
    if _is_library(module):
        finder.search(getattr(definition, "__wrapped__", None))
        package = module.partition(".")[0]
        return f"{package} {getattr(sys.modules.get(package), '__version__', '')}"
    inputs = _class_inputs(definition) if is_class else _function_inputs(definition)
    for value in inputs.values():
        finder.search(value)
    hashes = {name: _value_hash(value) for name, value in inputs.items()}
    code = None if is_class else _instructions(definition.__code__)
    return str(joblib.hash([definition.__qualname__, code, hashes]))


@functools.cache
def _is_library(module: str | None) -> bool:
    if module is None or module == "__main__":
        return False
    if module.partition(".")[0] in {"fairsk", *sys.stdlib_module_names}:
        return True
    file = getattr(sys.modules.get(module), "__file__", None)
    return file is not None and not _INSTALL_FOLDERS.isdisjoint(Path(file).parts)


def _class_inputs(kind: type) -> dict[str, Any]:
    """Return a class's bases, methods and constants."""
    inputs: dict[str, Any] = {"bases": kind.__bases__}
    for name, member in vars(kind).items():
        for wrapped in ("__func__", "fget", "func", "fn"):  # static methods, properties and such
            member = getattr(member, wrapped, member)
        # The others are Python's own notes, such as line numbers and pickle's cache of slots.
        if isinstance(member, FunctionType) or not name.startswith(("__", "_abc_")):
            inputs[name] = member
    methods = [member for member in inputs.values() if isinstance(member, FunctionType)]
    written = {name for method in methods for name in _written_names(method.__code__)}
    return {name: member for name, member in inputs.items() if name not in written}


def _function_inputs(function: FunctionType) -> dict[str, Any]:
    """Return the defaults, enclosed variables and globals that a function reads."""
    code = function.__code__
    names = {name for part in _nested(code) for name in part.co_names}
    inputs = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for name, cell in zip(code.co_freevars, function.__closure__ or ()):
        with contextlib.suppress(ValueError):  # not assigned yet
            inputs[name] = cell.cell_contents
    for alias, value in list(inputs.items()):
        if isinstance(value, ModuleType) and not _is_library(value.__name__):
            inputs |= {f"{alias}.{name}": vars(value)[name] for name in names & vars(value).keys()}
    for name in _written_names(code):
        inputs.pop(name, None)
    return {**inputs, "(defaults)": [function.__defaults__, function.__kwdefaults__]}


def _written_names(code: CodeType) -> Iterator[str]:
    for part in _nested(code):
        for before, step in itertools.pairwise(dis.get_instructions(part)):
            if step.opname in _STORES:
                yield step.argval
            elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and step.argval in _GROWING_METHODS:
                yield before.argval


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _instructions(code: CodeType) -> list[Any]:
    def spelled(constant: Any) -> Any:
        # The order of a set of strings changes from one process to the next.
        return sorted(map(repr, constant)) if isinstance(constant, frozenset) else repr(constant)

    return [
        (
            part.co_code,
            part.co_names,
            [
                spelled(constant)
                for constant in part.co_consts
                if not isinstance(constant, CodeType)
            ],
        )
        for part in _nested(code)
    ]


def _value_hash(value: Any) -> str:
    if isinstance(value, FunctionType | type | ModuleType):
        return f"{getattr(value, '__module__', '')}.{value.__name__}"
    try:
        return str(joblib.hash(value))
    except _CANNOT_PICKLE:
        return type(value).__name__
