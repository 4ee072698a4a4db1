"""Drawing a report's numbers on matplotlib axes."""

from typing import Any

import numpy as np
import pandas as pd

from fairsk.metrics.definitions import METRICS, RATES
from fairsk.report.group_table import row_name
from fairsk.report.sensitivity import SensitivityCurve

BLUE, PALE, ORANGE, GREY = "#1f5fa8", "#cfe0f3", "#c2570c", "#6b7280"
MOST_GROUPS = 40
GAPS = ["demographic_parity", "equal_opportunity", "equalized_odds", "predictive_parity"]


def new_figure(width: float, height: float, *, shown: bool = True) -> Any:
    """Return a figure; one that is not `shown` stays out of pyplot's windows."""
    try:
        from matplotlib import figure, pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. In a clone of fairsk, run: pip install ".[plot]"'
        ) from error
    return (pyplot.figure if shown else figure.Figure)(
        figsize=(width, height), layout="constrained"
    )


def height_for(n_rows: int) -> float:
    """Return the inches that a plot with a line for each row needs."""
    return 1.4 + 0.3 * min(n_rows, MOST_GROUPS)


def overview(report: Any) -> Any:
    """Draw a report's gaps above its selection rates."""
    heights = [height_for(6), height_for(len(report.by_group))]
    figure = new_figure(7, sum(heights))
    top, bottom = figure.subplots(2, height_ratios=heights)
    draw_gaps(top, report.summary.loc[GAPS])
    draw_rates(bottom, rate_table(report, "selection_rate"), "selection_rate")
    return figure


def rate_table(report: Any, rate: str) -> pd.DataFrame:
    """Return one rate's estimate, interval and group size for each group."""
    groups = report.by_group
    return report.by_group_interval[rate].assign(estimate=groups[rate], size=groups["size"])


def draw_rates(ax: Any, table: pd.DataFrame, rate: str) -> None:
    """Draw each group's rate with its interval."""
    title = f"{(RATES[rate].title if rate in RATES else 'impact ratio').capitalize()} by group"
    if len(table) > MOST_GROUPS:
        title += f" (the {MOST_GROUPS} largest of {len(table)})"
        table = table.iloc[np.sort(np.argsort(-table["size"].to_numpy())[:MOST_GROUPS])]
    rows = np.arange(len(table))
    ax.hlines(rows, table["low"], table["high"].clip(upper=2), color=BLUE, linewidth=2)
    ax.plot(table["estimate"], rows, "o", color=BLUE)
    _name_rows(ax, [row_name(key) for key in table.index])
    finish(ax, title, "Estimate and interval", grid="x")


def draw_gaps(ax: Any, summary: pd.DataFrame) -> None:
    """Draw observed and corrected values, with intervals and bounds."""
    rows, width = np.arange(len(summary)), summary["bound_high"] - summary["bound_low"]
    ax.barh(rows, width, 0.6, summary["bound_low"], color=PALE, label="Bounds")
    ax.hlines(rows, summary["low"], summary["high"], color=BLUE, linewidth=2, label="Interval")
    ax.plot(summary["estimate"], rows, "o", color=BLUE, label="Corrected")
    ax.plot(summary["observed"], rows, "x", color=ORANGE, mew=2, label="As recorded")
    _name_rows(ax, [METRICS[name].title for name in summary.index])
    ax.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=4, frameon=False, columnspacing=1
    )
    finish(ax, "Gaps as recorded and corrected", "", grid="x")


def draw_sensitivity(ax: Any, curve: SensitivityCurve) -> None:
    """Draw a metric against the assumed noise."""
    ax.fill_between(curve.levels, curve.low, curve.high, color=PALE, label="Interval")
    ax.plot(curve.levels, curve.estimate, color=BLUE, label="Corrected")
    if curve.assumed:
        ax.axvline(curve.assumed, color=GREY, linestyle=":", label="Assumed in this report")
    if curve.limit is not None:
        ax.axhline(curve.limit, color=ORANGE, linestyle="--", label=f"Limit {curve.limit:g}")
    if curve.crossing:
        ax.plot(
            curve.crossing, curve.limit, "o", color=ORANGE, label=f"Crossed at {curve.crossing:.1%}"
        )
    ax.xaxis.set_major_formatter(lambda level, _: f"{100 * level:.3g}%")
    ax.set_ylim(bottom=0)
    ax.legend(frameon=False)
    title = f"{METRICS[curve.metric].title} as the assumed noise grows"
    finish(ax, title, f"Share of {curve.noise}s recorded wrongly, where it is highest", grid="y")


def finish(ax: Any, title: str, x_label: str, *, grid: str) -> None:
    """Give axes the look that all our plots share."""
    ax.set_title(title, loc="left", parse_math=False)
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_xlim(left=0)
    ax.grid(axis=grid, alpha=0.25)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)


def _name_rows(ax: Any, names: list[str]) -> None:
    short = [name if len(name) <= 42 else f"{name[:41]}…" for name in names]
    ax.set_yticks(range(len(names)), short, parse_math=False, usetex=False)
    ax.set_ylim(len(names) - 0.5, -0.5)
