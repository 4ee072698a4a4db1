"""Sample weights, shares and options."""

import numbers
from typing import Any

import numpy as np

from fairsk.inputs.columns import as_floats, one_column
from fairsk.typing import Array


def read_weights(sample_weight: Any) -> Array | None:
    """Return weights as floats that are finite, not negative and not all zero."""
    if sample_weight is None:
        return None
    weights = as_floats(one_column(sample_weight, "sample_weight"), "sample_weight")
    check_weight_range(weights.min(initial=np.inf), weights.max(initial=0))
    return weights


def check_weight_range(smallest: float, largest: float) -> None:
    """Refuse weights whose extremes show them to be unusable."""
    if not (smallest >= 0 and largest < np.inf):
        raise ValueError("sample_weight must be finite and not negative, with none missing.")
    if largest == 0:
        raise ValueError("sample_weight is zero for all rows; at least one must be non-zero.")


def read_share(value: Any, name: str, most: float = 1.0) -> float:
    """Return a number between 0 and `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number between 0 and {most:g}, not {value!r}.")
    share = float(value)
    if not 0 <= share <= most:
        hint = f" If it is a percentage, write {share / 100:g}." if most < share <= 100 else ""
        raise ValueError(f"{name} must be between 0 and {most:g}, not {value}.{hint}")
    return share


def read_confidence_level(confidence_level: Any) -> float:
    """Return an interval's coverage."""
    if not 0.5 <= (level := read_share(confidence_level, "confidence_level")) < 1:
        raise ValueError(
            f"confidence_level must be from 0.5 to below 1, such as 0.95, not {level}."
        )
    return level


def read_option(value: Any, name: str, options: Any) -> Any:
    """Return a value that is one of `options`."""
    if not isinstance(value, str | None) or value not in options:
        raise ValueError(f"{name} must be one of {list(options)}, not {value!r}.")
    return value
