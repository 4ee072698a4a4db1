"""The report's table of rates by group."""

from typing import Any

import numpy as np
import pandas as pd

from fairsk.metrics.comparisons import Comparison
from fairsk.metrics.definitions import METRICS, RATES, divide
from fairsk.metrics.intervals import Intervals


def group_columns(intervals: Intervals, reference_group: Any) -> dict[str, Any]:
    """Return the table's index, and its columns of estimates and of interval ends, as lists."""
    estimates, parity = intervals.estimates, METRICS["demographic_parity"]
    tally, present, compared = estimates.tally, estimates.present, estimates.compared(parity)
    assert tally.n_rows is not None
    selected = [
        estimates.rate(RATES["selection_rate"], t, compared) for t in estimates.corrected(False)
    ]
    reading = int(
        np.argmax([Comparison(present).value(parity, [rates[..., present]]) for rates in selected])
    )
    columns: dict[str, dict[str, Any]] = {"estimate": {}, "low": {}, "high": {}}

    def add(name: str, *values: Any) -> None:
        for kind, value in zip(columns, values):
            full = np.broadcast_to(value, (1, len(compared), len(tally.groups)))
            columns[kind][name] = full[..., present].ravel().tolist()

    add("n_rows", tally.n_rows.round().astype(int))
    add("size", estimates.corrected(False)[reading].sum(axis=(0, 1, 2)).clip(0))
    for rate in RATES.values():
        value = estimates.rate(rate, estimates.corrected(rate.by_label)[reading], compared)
        low, high = intervals.rate(rate, compared)
        add(rate.name, value, np.minimum(low, value), np.maximum(high, value))
    (rates,) = selected[reading]
    if reference_group is None:
        reference = present[np.nan_to_num(rates[:, present], nan=-1).argmax(axis=1)]
    else:
        reference = np.full(len(compared), tally.groups.index(reference_group))
    ratio = divide(rates, rates[np.arange(len(compared)), reference, None])
    low, high = intervals.impact_ratio(compared, reference)
    add("impact_ratio", ratio, np.minimum(low, ratio), np.maximum(high, ratio))
    return {
        "groups": [tally.groups[position] for position in present],
        "classes": [tally.classes[position] for position in compared],
        "reference": [tally.groups[position] for position in reference],
        **columns,
    }


def as_frame(table: dict[str, Any], kind: str) -> pd.DataFrame:
    """Return one kind of column as a frame, indexed by group, and by class if there are several."""
    groups = [group if isinstance(group, tuple) else (group,) for group in table["groups"]]
    width = len(groups[0])
    names = ["group"] if width == 1 else [f"group_{column}" for column in range(width)]
    if len(table["classes"]) > 1:
        groups = [(label, *group) for label in table["classes"] for group in groups]
        names.insert(0, "class")
    if len(names) == 1:
        return pd.DataFrame(table[kind], pd.Index(table["groups"], name="group"))
    return pd.DataFrame(table[kind], pd.MultiIndex.from_tuples(groups, names=names))


def row_name(key: Any) -> str:
    """Return an index entry as text."""
    return " / ".join(map(str, key)) if isinstance(key, tuple) else str(key)
