"""A report's warnings, assumptions and verdicts, in plain words."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fairsk.metrics.definitions import METRICS, Metric
from fairsk.metrics.estimates import Estimates
from fairsk.metrics.intervals import Intervals
from fairsk.report.settings import Settings


def warnings(
    intervals: Intervals, gap: Callable[..., float], interval: Callable[..., Any]
) -> list[str]:
    """Return reasons not to trust the figures, gravest first."""
    estimates, notes = intervals.estimates, []
    tally, present = estimates.tally, estimates.present
    names = estimates.names
    if estimates.is_corrected:
        if len(contradicted := intervals.contradicted_groups()):
            notes.append(
                "The data contradict the noise model: it implies negative numbers of people in "
                f"{names(contradicted)}, beyond sampling error. The rates are wrong, or the errors "
                "depend on the decisions. Do not rely on the corrected figures."
            )
        if len(unstable := np.setdiff1d(intervals.unstable_groups(), contradicted)):
            notes.append(
                f"The evidence is too weak to say anything firm about {names(unstable)}: with this "
                "much noise, the data cannot tell whether they have any members with some outcome."
            )
    parity = interval("demographic_parity")
    if parity[0] == 0 and parity[1] >= 0.5:
        notes.append(
            "The evidence is too weak to tell fair from unfair: the parity gap could be anywhere "
            f"from 0 to {parity[1]:.2f}. More rows, or fewer and larger groups, would help."
        )
    if len(present) < 2:
        notes.append(f"Only the group {names(present)} has rows, so no gap is defined.")
    elif undefined := [m.title.lower() for name, m in METRICS.items() if np.isnan(gap(name))]:
        tables = np.array(estimates.corrected(True)).sum(axis=1)[..., present]
        empty = (tables.sum(axis=1) <= 0)[:, list(estimates.compared(METRICS["equalized_odds"]))]
        empty = empty.any(axis=(0, 1)) | (tables.sum(axis=2) <= 0).any(axis=(0, 1))
        notes.append(
            f"Undefined here: {', '.join(undefined)}. The groups {names(present[empty])} have "
            "nobody with one of the outcomes, or nobody selected."
        )
    negative = [
        (table[..., present] < 0).any(axis=(0, 1, 2)) for table in estimates.corrected(True)
    ]
    if (clipped := np.any(negative, axis=0)).any():
        notes.append(
            f"Some corrected counts in {names(present[clipped])} were negative and set to zero."
        )
    if len(absent := np.setdiff1d(np.arange(len(tally.groups)), present)):
        notes.append(
            f"The groups {names(absent)} have no rows, and are left out of the comparison."
        )
    return notes


def assumptions(estimates: Estimates, settings: Settings) -> list[str]:
    """Return what the figures rest on."""
    tally = estimates.tally
    notes = estimates.membership.assumptions(tally)
    if tally.n_unknown:
        notes.append(
            f"{tally.n_unknown:,} rows have no known group. Estimates and intervals leave them "
            "out, as missing at random. The bounds let them belong to any group."
        )
    if tally.positive is None:
        notes.append("Each class is set against the rest, and the least fair class is shown.")
    else:
        notes.append(f"'Selected' means predicted {tally.classes[tally.positive]!r}.")
    if settings.weight_kind == "survey":
        notes.append(
            "Weights are survey weights. Intervals allow for their spread, not for clusters."
        )
    elif settings.weight_kind == "counts":
        notes.append("Weights are counts of identical rows.")
    notes.append(
        f"Rows are an independent sample. The {settings.confidence_level * 100:g}% intervals cover "
        "sampling error only; the bounds leave it out."
    )
    return notes


def verdict(metric: Metric, interval: tuple[float, float], limit: float) -> str:
    """Say whether the whole interval is within a limit, past it, or neither."""
    if np.isnan(interval[0]):
        return "Undefined"
    within = [end <= limit if metric.is_gap else end >= limit for end in interval]
    return "Met" if all(within) else "Not settled" if any(within) else "Not met"
