"""Reports of format version 1, which release 0.1 wrote as JSON and inside pickles.

Version 1 wrapped what JSON lacks in objects with one key: ``$array``, ``$tuple``, ``$dict``,
``$float`` and ``$noise``. Its tables had no axis of strata.
"""

from typing import Any

_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_EMPTY = {"squares": None, "covariances": None, "checking": None}
_FIGURES = ("observed", "estimate", "interval", "bounds")


def upgrade(report: dict[str, Any]) -> dict[str, Any]:
    """Return a parsed version-1 report as one of version 2.

    Raises KeyError, TypeError or AttributeError if its structure is broken. Values are not
    checked, since the reader of version 2 does that.
    """
    settings, tally = report["settings"], _unwrap(report["tally"])
    return {
        "format": report["format"],
        "version": 2,
        "settings": {
            "group_noise": _noise(settings["group_noise"]),
            "label_noise": _noise(settings["label_noise"]),
            "weight_kind": settings["weight_kind"],
            "reference_group": _unwrap(settings["reference_group"]),
            "confidence_level": settings["confidence_level"],
            "seed": settings["seed"],
            "withhold": False,
        },
        "axes": {
            "classes": tally["classes"],
            "positive": tally["positive"],
            "groups": tally["groups"],
        },
        "counts": {
            "rows": tally["n_rows"],
            "unknown_rows": tally["n_unknown"],
            "unlabelled_rows": 0,
            "recorded": [tally["counts"]],
            "unknown": [tally["unknown"]],
            "mixing": tally["mixing"],
        },
        "tables": _tables(tally),
        "checks": None,
        "results": _results(_unwrap(report["results"])),
    }


def _tables(tally: dict[str, Any]) -> dict[str, Any]:
    if not tally["estimates"]:
        squares = None if tally["squares"] is None else [tally["squares"]]
        return {"recorded": {**_EMPTY, "sums": [tally["counts"]], "squares": squares}}
    return {
        name: {**_EMPTY, "sums": [sums], "covariances": [tally["covariances"][name]]}
        for name, sums in tally["estimates"].items()
    }


def _results(results: dict[str, Any]) -> dict[str, Any]:
    """Regroup keys such as ``"equalized_odds bounds"``. A pickle holds only what was asked for."""
    metrics: dict[str, Any] = {}
    for key, value in results.items():
        name, _, figure = key.partition(" ")
        if figure:
            metrics.setdefault(name, dict.fromkeys(_FIGURES))[figure] = value
    others = {name: results.get(name) for name in ("by_group", "warnings", "assumptions")}
    return {"metrics": metrics, **others}


def _noise(value: Any) -> Any:
    """Rewrite a noise model, a list of them, or one of their arguments."""
    if isinstance(value, list):
        return [_noise(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$tuple" in value:
        return _noise(value["$tuple"])
    if "$noise" in value:
        model, call = value["$noise"]
        return {
            "model": model,
            "constructor": call["constructor"],
            "args": _noise(call["args"]),
            "options": {name: _noise(option) for name, option in call["options"].items()},
        }
    entries = value["$dict"] if "$dict" in value else value.items()
    return {"entries": [[_noise(key), _noise(item)] for key, item in entries]}


def _unwrap(value: Any) -> Any:
    if isinstance(value, list):
        return [_unwrap(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        return value["$array"]
    if "$tuple" in value:
        return _unwrap(value["$tuple"])
    if "$float" in value:
        return _NOT_FINITE[value["$float"]]
    return {key: _unwrap(item) for key, item in value.items()}
