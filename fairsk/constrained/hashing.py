"""A stable random number for each row, from its values alone."""

import zlib
from typing import Any

import numpy as np
from scipy import sparse

from fairsk.inputs.columns import plain, spelling, split_columns
from fairsk.inputs.factorizing import raw_codes
from fairsk.inputs.features import as_numbers
from fairsk.inputs.frames import column_names
from fairsk.typing import Array

_DROPPED_BITS = 11  # of float32's 23, which leaves under four decimal digits
_NEGLIGIBLE = 1e-6
_CHUNK_VALUES = 100_000


def row_draws(X: Any, seed: int) -> Array:
    """Return a number in [0, 1) for each row, whatever its container, dtype, order or batch.

    Values are rounded first, since a row can differ in its last bits between batches. The
    column hashes add up and a zero adds nothing, so sparse and dense rows agree.
    """
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.sum_duplicates()
        running = np.append(np.uint64(0), _cell_hashes(_rounded(X.data), X.indices).cumsum())
        sums = np.diff(running[X.indptr])
    elif column_names(X) is None and np.asarray(X).dtype.kind in "biuf":
        table = np.asarray(X).reshape(len(X), -1)
        step, columns = max(1, _CHUNK_VALUES // table.shape[1]), np.arange(table.shape[1])
        chunks = (table[start : start + step] for start in range(0, len(table), step))
        sums = np.concatenate([_cell_hashes(_rounded(c), columns).sum(axis=1) for c in chunks])
    else:
        sums = np.zeros(len(X), dtype=np.uint64)
        for position, column in enumerate(split_columns(X, "X")):
            sums += _cell_hashes(_keys(column), np.array([position]))
    return (_scramble(sums + _scramble(np.array([seed + 1], dtype=np.uint64))) >> 11) / 2.0**53


def _keys(column: Any) -> Array:
    if getattr(column.dtype, "kind", "") not in ("O", "U", "S"):
        try:
            return _rounded(as_numbers(column, "X"))
        except ValueError:
            pass  # text, in a frame whose dtypes have no kind
    codes, found = raw_codes(column)
    return np.array([_key(plain(value)) for value in found], dtype=np.uint32)[codes]


def _key(value: Any) -> int:
    try:
        return int(_rounded(np.array([np.nan if value is None else float(value)]))[0])
    except (TypeError, ValueError):
        return zlib.crc32(spelling(value).encode())


def _rounded(values: Array) -> Array:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    bits = (narrow.view(np.uint32) + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS
    bits[np.abs(narrow) < _NEGLIGIBLE] = 0
    bits[np.isnan(narrow)] = 1
    return bits


def _cell_hashes(keys: Array, columns: Array) -> Array:
    return _scramble(keys * (_scramble(columns.astype(np.uint64) + 1) | 1))


def _scramble(values: Array) -> Array:
    """Mix 64-bit integers as SplitMix64 does; zero stays zero."""
    values = (values ^ values >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> 27) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> 31
