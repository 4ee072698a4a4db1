"""Numbering a column's distinct values, by the quickest way for its container and dtype."""

import functools
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

HEAD = 4096
BLOCK = 65_536

Numbered = tuple[NDArray[Any], Sequence[Any]]


def raw_codes(column: Any) -> Numbered:
    """Return codes and the values as found. A `range` of values means that none needs cleaning."""
    if isinstance(column, pd.Series):
        if isinstance(array := column.array, pd.Categorical):
            codes, used = raw_codes(array.codes)
            categories = [*array.categories.tolist(), None]
            return codes, [None if code is None else categories[code] for code in used]
        column = column.to_numpy() if isinstance(column.dtype, np.dtype) else array
    elif isinstance(column, nw.Series):
        # PyArrow gives NumPy a real category in place of a missing one, so categories go by text.
        kind = type(column.dtype)
        if kind is nw.Categorical or (kind in (nw.String, nw.Enum) and len(column) > HEAD):
            text = column.cast(nw.String).fill_null("")
            found = text.unique().to_list()
            numbered = text.replace_strict(found, list(range(len(found))), return_dtype=nw.Int32)
            return numbered.to_numpy(), found
        # polars would otherwise pad its strings to one width, which costs more than coding them.
        column = np.asarray(column, dtype=object) if kind is nw.String else column.to_numpy()
    if isinstance(column, np.ndarray) and len(column):
        if column.dtype.kind in "biu" and (narrow := _narrow_integers(column)):
            return narrow
        if column.dtype.kind == "f" and len(column) > HEAD and (whole := _small_floats(column)):
            return whole
        if column.dtype.kind == "U":
            return _fixed_width_text(column)
    try:
        codes, uniques = (
            pd.factorize(column) if isinstance(column, np.ndarray) else column.factorize()
        )
    except TypeError:
        raise TypeError("Each value in the argument must be a string or a number.") from None
    return codes, [*uniques, None]  # missing values have code -1, the last entry


def _narrow_integers(column: NDArray[Any]) -> Numbered | None:
    """Code integers of a narrow range by subtraction, which needs no hashing."""
    is_bool = column.dtype.kind == "b"
    if len(column) > HEAD and column.itemsize > 1:
        column = _as_bytes(column)
    low, high = column.item(column.argmin()), column.item(column.argmax())
    if high - low >= HEAD:
        return None
    codes: NDArray[Any] = column.astype(np.uint8 if high - low < 255 else np.uint16, copy=False)
    if low:
        codes = codes - np.asarray(low % 65536).astype(codes.dtype)  # wraps as the cast above did
    values = range(low, high + 1)
    if is_bool:
        return codes, [bool(value) for value in values]
    if len(values) <= 2 or np.count_nonzero(np.bincount(codes[: 8 * HEAD])) == len(values):
        return codes, values
    return codes, [value if n else None for value, n in zip(values, np.bincount(codes))]


def _as_bytes(column: NDArray[Any]) -> NDArray[Any]:
    """Narrow integers to bytes if they fit, checking each block while it is still in the cache."""
    narrow, unsigned = np.empty(len(column), dtype=np.uint8), column.dtype.str.replace("i", "u")
    for start in range(0, len(column), BLOCK):
        block = column[start : start + BLOCK]
        if np.maximum.reduce(block.view(unsigned)) > 255:  # as negative numbers are, seen so
            return column
        narrow[start : start + BLOCK] = block
    return narrow


def _small_floats(column: NDArray[Any]) -> Numbered | None:
    """Code floats that are small whole numbers or NaN, as a group column inside X often is."""
    column = np.ascontiguousarray(column)
    with np.errstate(invalid="ignore"):
        whole = column.astype(np.uint8)
    if len(odd := np.flatnonzero(whole != column)):
        if not np.isnan(column[odd]).all() or whole.max() == 255:
            return None
        whole[odd] = 255
    codes, found = raw_codes(whole)
    return codes, [None if x == 255 else x for x in found] if len(odd) else found


def _fixed_width_text(column: NDArray[Any]) -> Numbered:
    """Code NumPy strings by a 64-bit hash, several times quicker than making objects of them."""
    letters = np.ascontiguousarray(column).view(np.uint32).reshape(len(column), -1)
    codes, hashes = pd.factorize(np.einsum("ij,j->i", letters, _multipliers(letters.shape[1])))
    example = np.empty(len(hashes), dtype=np.intp)
    example[codes] = np.arange(len(codes))
    return codes, column[example].tolist()


@functools.lru_cache(maxsize=32)
def _multipliers(count: int) -> NDArray[np.uint64]:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64) | np.uint64(1)
