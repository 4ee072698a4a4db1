"""Public signatures name real types."""

import importlib
import inspect
from typing import Any

PACKAGES = [
    "fairsk",
    *(f"fairsk.{p}" for p in ("metrics", "plot", "neural", "baselines", "datasets")),
]


def public_functions():
    """Return every public function, constructor and method that fairsk itself defines."""
    found = {}
    for package in map(importlib.import_module, PACKAGES):
        for name in package.__all__:
            public = getattr(package, name)
            if inspect.isfunction(public):
                found[name] = public
            elif inspect.isclass(public):
                for attribute, member in inspect.getmembers(public, inspect.isroutine):
                    if attribute in ("__init__", "__call__") or not attribute.startswith("_"):
                        found[f"{name}.{attribute}"] = member
    return {
        name: function
        for name, function in found.items()
        if (getattr(function, "__module__", None) or "").startswith("fairsk")
    }


def untyped_parameters(function):
    return [
        parameter.name
        for parameter in inspect.signature(function).parameters.values()
        if parameter.annotation in (Any, "Any", Any | None)
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def test_no_public_parameter_is_bare_any():
    functions = public_functions()
    assert {"corrupt_groups", "GroupMasker.__init__", "GroupMasker.fit"} <= set(functions)
    untyped = {name: untyped_parameters(function) for name, function in functions.items()}
    assert {name: parameters for name, parameters in untyped.items() if parameters} == {}
