"""Reports as JSON."""

import dataclasses
import json
import math
from typing import Any

import numpy as np

from fairsk.metrics.tally import Tally
from fairsk.noise.base import NoiseValue
from fairsk.noise.group import GroupNoise
from fairsk.noise.label import LabelNoise
from fairsk.noise.proxy import GroupProbabilities
from fairsk.noise.ranges import NoiseRange
from fairsk.report.settings import Settings

FORMAT, VERSION = "fairsk-report", 1
_MODELS: dict[str, type[NoiseValue]] = {
    kind.__name__: kind for kind in (GroupNoise, LabelNoise, GroupProbabilities, NoiseRange)
}


def dumps(tally: Tally, settings: Settings, results: dict[str, Any]) -> str:
    """Return strict JSON. What JSON lacks is an object with one key that starts with ``$``."""
    content = {
        "format": FORMAT,
        "version": VERSION,
        "settings": settings._asdict(),
        "results": results,
        "tally": {field.name: getattr(tally, field.name) for field in dataclasses.fields(tally)},
    }
    return json.dumps(_encode(content), allow_nan=False)


def loads(text: str) -> tuple[Tally, Settings, dict[str, Any]]:
    """Read what `dumps` wrote."""
    try:
        header = json.loads(text)
        if header["format"] != FORMAT:
            raise KeyError("format")
        if header["version"] == VERSION:
            content = json.loads(text, object_hook=_decode)
            return Tally(**content["tally"]), Settings(**content["settings"]), content["results"]
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ValueError(f"This text is not a whole fairsk report: {error!r}.") from None
    raise ValueError(
        f"The report has format version {header['version']!r}, and this fairsk reads version "
        f"{VERSION}. Upgrade fairsk."
    )


def _encode(value: Any) -> Any:
    if isinstance(value, NoiseValue):
        return {"$noise": [type(value).__name__, _encode(value.__getstate__())]}
    if isinstance(value, np.ndarray):
        return {"$array": value.tolist()}
    if isinstance(value, dict):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encode(item) for key, item in value.items()}
        return {"$dict": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        items = [_encode(item) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, float) and not math.isfinite(value):
        return {"$float": str(value)}
    return value


def _decode(value: dict[str, Any]) -> Any:
    if "$noise" in value:
        name, state = value["$noise"]
        model = _MODELS[name].__new__(_MODELS[name])
        model.__setstate__(state)
        return model
    readers: dict[str, Any] = {"$array": np.array, "$dict": dict, "$tuple": tuple, "$float": float}
    return next((read(value[key]) for key, read in readers.items() if key in value), value)
