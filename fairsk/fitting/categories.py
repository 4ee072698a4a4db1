"""Matching a column's values to the categories that were fitted, however a file has typed them."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from fairsk.inputs.columns import show
from fairsk.inputs.features import Spelled, holds_times
from fairsk.typing import Array

_FEWEST_ROWS = 20  # in a smaller batch, most values may be rare ones by chance
# A column with more rare values than this, such as names, is expected to bring new ones. At this
# share, most of 20 rows are rare in under one batch in 1,000.
_MOST_RARE_SHARE = 0.2

_in_one_table = ContextVar("in_one_table", default=False)


@contextlib.contextmanager
def within_one_table() -> Iterator[None]:
    """Let encoders read held-out rows of the table that they were fitted on, whatever is new.

    Folds that keep each hospital whole would otherwise look like a recoded column of hospitals.
    """
    token = _in_one_table.set(True)
    try:
        yield
    finally:
        _in_one_table.reset(token)


def category_codes(names: list[str], categories: list[str], *, by_meaning: bool) -> Array:
    """Return each name's place among the categories, counting from 1, or 0 if it has none.

    With `by_meaning`, a name also matches the one category that is the same number or time.
    """
    known = {category: code for code, category in enumerate(categories, 1)}
    codes = np.array([known.get(name, 0) for name in names])
    unmatched = [place for place in np.flatnonzero(codes == 0) if names[place]]
    if not by_meaning or not unmatched:
        return codes
    meanings: dict[Any, int] = {}
    for category, code in known.items():
        if (meaning := _meaning(category)) is not None:
            meanings[meaning] = 0 if meaning in meanings else code  # such as "01" and "001"
    if meanings:
        codes[unmatched] = [meanings.get(_meaning(names[place]), 0) for place in unmatched]
    return codes


def rare_share(spelled: Spelled, categories: list[str]) -> float:
    """Estimate from the training rows the share of new values that will match no category.

    Each row is judged as if it were new: without it, a category of two rows would not be kept.
    """
    counts = _value_counts(spelled)
    codes = category_codes(spelled.names, categories, by_meaning=True)
    unseen, *kept = np.bincount(codes, weights=counts)
    return float((unseen + 2 * kept.count(2)) / max(counts.sum(), 1))


def refuse_recoded(
    column: Any, spelled: Spelled, codes: Array, *, name: str, categories: list[str], rare: float
) -> None:
    """Refuse a column that is written otherwise than in training, given its `rare_share`.

    A few new categories are no sign of that, even if they fill a batch, as a new site's rows do.
    """
    if _in_one_table.get() or all(code or not text for code, text in zip(codes, spelled.names)):
        return  # the usual case, without a pass over the rows
    fitted = [category for category in categories if category]
    counts = _value_counts(spelled)
    unseen = np.flatnonzero((codes == 0) & (counts > 0))
    if not fitted or counts[unseen].sum() <= counts.sum() / 2:
        return
    examples = sorted({spelled.names[place] for place in unseen})
    is_replaced = (
        counts.sum() >= _FEWEST_ROWS
        and rare <= _MOST_RARE_SHARE
        and len(examples) > max(len(fitted) / 2, 1)
    )
    if is_replaced or (
        holds_times(column) and not any(isinstance(_meaning(text), datetime) for text in fitted)
    ):
        raise ValueError(
            f"{name} was fitted on the categories {show(fitted)}, but most of its values are now "
            f"others: {show(examples)}. Write the column as it was in training. If it holds dates, "
            "parse them before fitting too; if its values always change, drop it."
        )


def _value_counts(spelled: Spelled) -> Array:
    """Count the rows of each name, and none for a missing value."""
    counts = np.bincount(spelled.codes + 1, minlength=len(spelled.names) + 1)
    counts[-1] += counts[0]  # code -1 is the last name
    return counts[1:] * np.array([bool(name) for name in spelled.names])


def _meaning(name: str) -> Decimal | datetime | None:
    """Return the number or the ISO 8601 time that a name spells. Other dates are ambiguous."""
    if not name.lstrip("+-.")[:1].isdigit():
        return None
    with contextlib.suppress(InvalidOperation):
        return Decimal(name)
    with contextlib.suppress(ValueError):
        time = datetime.fromisoformat(name.upper())
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return None
