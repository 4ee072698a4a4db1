"""Features that give away a row's recorded group, and so would make the fitted gap untrue."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fairsk.inputs.columns import split_columns
from fairsk.inputs.factorizing import raw_codes
from fairsk.inputs.features import as_numbers
from fairsk.inputs.frames import as_table, take_columns, take_rows
from fairsk.typing import Array

_SAMPLED_ROWS = 2000
# Fewer rows than this on each side of a split can match a record by chance.
_FEWEST_ROWS = 20
# A copy of a record matches it on all rows but for typing errors; a real proxy does not.
_COPY = 0.995
_MOST_COLUMNS = 2000  # wider tables are words or pixels
# Distinct values are IDs if their median step is within this many of the smallest, as it is for a
# tenth of a file's rows. For measurements the ratio is about the number of rows.
_ID_STEPS = 10
# Neighbours by ID that share a group, on a scale from chance (0) to always (1). A file sorted by
# the true group, with a fifth of the records wrong, has a third.
_SORTED = 0.15


class Recorded(NamedTuple):
    """A column of recorded groups, as codes that are negative where unknown.

    With `may_be_used`, the gap is right even if a feature repeats them, as when they are the truth.
    With probabilities, the codes are the likeliest groups and `probabilities` is [row, group].
    """

    codes: Array
    may_be_used: bool
    probabilities: Array | None = None


def check_features(features: Any, recorded: list[Recorded]) -> None:
    """Refuse a copy of an inexact record, under any name or coding, and IDs that follow a group."""
    features = as_table(features)
    shape: tuple[int, ...] = getattr(features, "shape", ())
    if not recorded or len(shape) != 2 or shape[1] > _MOST_COLUMNS:
        return
    rows = np.unique(np.linspace(0, shape[0] - 1, _SAMPLED_ROWS).astype(int))
    for position, column in enumerate(_columns(take_rows(features, rows))):
        name = f"The feature {getattr(column, 'name', position)!r}"
        codes, values = raw_codes(column)
        n_values = np.count_nonzero(np.bincount(codes % len(values)))
        for record in recorded:
            if not record.may_be_used and _repeats(column, codes % len(values), record, rows):
                raise ValueError(
                    f"{name} repeats a column of sensitive_features. Decisions would then follow "
                    "the errors in the records, and the gap could not be corrected. Drop it from "
                    "X, or name it as sensitive_column. To decide by it, also set use_groups=True."
                )
            if n_values == len(rows) and (numbers := _numbers(column)) is not None:
                (whole,) = _columns(take_columns(features, [position]))
                if _is_id(as_numbers(whole, "X")) and _is_sorted(numbers, record.codes[rows]):
                    raise ValueError(
                        f"{name} looks like a running ID, in rows that were sorted by group. It "
                        "gives the group away on these rows and not on new ones. Drop it from X."
                    )


def _columns(table: Any) -> Iterator[Any]:
    yield from split_columns(table.toarray() if sparse.issparse(table) else table, "X")


def _numbers(column: Any) -> Array | None:
    try:
        return as_numbers(column, "X")
    except ValueError:
        return None


def _repeats(column: Any, codes: Array, record: Recorded, rows: Array) -> bool:
    """Whether a column tells one recorded group from the rest, or is one of the probabilities."""
    groups = record.codes[rows]
    known = groups >= 0
    if record.probabilities is not None and (numbers := _numbers(column)) is not None:
        both = known & np.isfinite(numbers)
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = np.corrcoef(numbers[both], record.probabilities[rows][both].T)[0, 1:]
        if both.sum() >= _FEWEST_ROWS and (np.abs(correlations) > _COPY).any():
            return True
    _, values = np.unique(codes[known], return_inverse=True)
    if not known.any() or _FEWEST_ROWS * (values.max() + 1) > known.sum():
        return False  # so many values that each could match by chance
    counts = np.zeros((values.max() + 1, groups.max() + 1))
    np.add.at(counts, (values, groups[known]), 1)
    # For each group, the rows that the best guess from the column puts on the wrong side.
    errors = np.minimum(counts, counts.sum(axis=1, keepdims=True) - counts).sum(axis=0)
    smaller_side = np.minimum(counts.sum(axis=0), counts.sum() - counts.sum(axis=0))
    return bool(((smaller_side >= _FEWEST_ROWS) & (errors <= (1 - _COPY) * smaller_side)).any())


def _is_id(numbers: Array) -> bool:
    """Whether the numbers are distinct and lie on a grid with few holes."""
    steps = np.diff(np.sort(numbers))
    return len(steps) > _FEWEST_ROWS and bool(0 < np.median(steps) <= _ID_STEPS * steps.min())


def _is_sorted(ids: Array, groups: Array) -> bool:
    in_order = groups[np.argsort(ids)]
    in_order = in_order[in_order >= 0]
    if len(in_order) < _FEWEST_ROWS:
        return False
    chance = ((np.bincount(in_order) / len(in_order)) ** 2).sum()
    beyond_chance = (in_order[1:] == in_order[:-1]).mean() - chance
    # Four standard errors of a share, so that chance alone never raises the error.
    return bool(beyond_chance > max(_SORTED * (1 - chance), 2 / np.sqrt(len(in_order))))
