"""A report as text and as HTML."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

import numpy as np

from fairsk.inputs.values import read_share
from fairsk.metrics.definitions import METRICS, RATES, find_metric
from fairsk.report import drawing
from fairsk.report.group_table import row_name
from fairsk.report.wording import verdict

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2937; background: #fff;
       max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #d1d5db; }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums; }
th, td { padding: .4rem .6rem; border-bottom: 1px solid #e5e7eb; text-align: right; }
td { white-space: nowrap; }
td small { font-size: .75rem; }
th:first-child { text-align: left; }
small { display: block; color: #59616e; font-weight: normal; }
img { max-width: 100%; display: block; margin: 1.2rem auto; }
.scroll { overflow-x: auto; }
.warning { background: #fff4e5; border-left: 5px solid #c2570c; padding: .3rem 1rem; }
@media print { tr, img { break-inside: avoid; } }
"""
_GUIDE = (
    "A gap of 0 means that the groups are treated alike, and 0.100 is ten percentage points. "
    "“As recorded” takes the data at face value. “Corrected” is the estimate for people's true "
    "groups and outcomes. The interval shows how far chance could have moved it. The bounds show "
    "what is still possible if recording errors and missing groups are related to the decisions."
)


def text(report: Any) -> str:
    """Return the report for a terminal."""
    shown = {"float_format": "{:.3f}".format, "max_rows": 30}
    parts = [
        "\n".join([_headline(report), *(f"WARNING: {note}" for note in report.warnings)]),
        report.summary.to_string(**shown),
        report.by_group.to_string(formatters={"size": "{:,.0f}".format}, **shown),
        "\n".join(["Assumptions:", *(f"- {note}" for note in report.assumptions)]),
    ]
    return "\n\n".join(parts)


def fragment(report: Any) -> str:
    """Return the report's tables for a notebook."""
    parts = (
        _paragraph(_headline(report)),
        _warnings(report),
        _gap_table(report),
        _group_table(report),
    )
    return f"<div>{''.join(parts)}{_bullets(report.assumptions)}</div>"


def page(report: Any, title: str, limits: dict[str, float]) -> str:
    """Return the whole report as one HTML page that loads nothing."""
    limits = {name: read_share(x, name, find_metric(name).ceiling) for name, x in limits.items()}
    rates = drawing.rate_table(report, "selection_rate")
    reference = ", ".join(dict.fromkeys(map(row_name, report._groups()["reference"])))
    parts = [
        f"<h1>{escape(title)}</h1>",
        _warnings(report),
        _paragraph(_headline(report)),
        "<h2>Findings</h2>",
        _verdict_table(report, limits),
        _paragraph(
            "A limit is met, or not met, when the whole interval lies on one side of it. These "
            "are statistical findings under the assumptions below, not legal ones."
        ),
        "<h2>Gaps between groups</h2>",
        _paragraph(_GUIDE),
        _gap_table(report),
        _picture("The gaps above", 3.2, drawing.draw_gaps, report.summary.loc[drawing.GAPS]),
        "<h2>Each group</h2>",
        _paragraph(
            "Corrected rates, each above its interval. The impact ratio is a group's selection "
            f"rate divided by that of the reference group ({reference}); the four-fifths rule "
            "looks for 0.8 or more."
        ),
        _group_table(report),
        _picture(
            "Selection rates",
            drawing.height_for(len(rates)),
            drawing.draw_rates,
            rates,
            "selection_rate",
        ),
        *_sensitivity(report, limits),
        "<h2>Assumptions</h2>",
        _bullets(report.assumptions),
    ]
    return (
        (
            '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n<body>\n"
            + "\n".join(parts)
            + "\n</body></html>\n"
        )
        .encode("ascii", "xmlcharrefreplace")
        .decode()
    )  # right in whatever encoding it is saved


def _headline(report: Any) -> str:
    n_groups = len(report._groups()["groups"])
    return f"{report.n_rows:,} rows in {n_groups:,} groups; {report.n_unknown:,} of unknown group."


def _sensitivity(report: Any, limits: dict[str, float]) -> list[str]:
    if report._estimates.spec.proxy or len(report.by_group) > drawing.MOST_GROUPS:
        return []
    name = list(limits)[-1]
    curve = report.sensitivity(name, limit=limits[name])
    if len(curve.levels) < 2:
        return []
    if curve.crossing is None:
        finding = f"The limit is not crossed at error rates up to {curve.levels[-1]:.0%}."
    elif curve.crossing == 0:
        finding = "The estimate is past the limit even if no group was recorded wrongly."
    else:
        finding = f"The estimate crosses the limit at an error rate of {curve.crossing:.1%}."
    return [
        "<h2>If the recorded groups are more or less wrong</h2>",
        _paragraph(f"Errors in recorded groups can hide unfairness. {finding}"),
        _picture("The sensitivity curve", 3.4, drawing.draw_sensitivity, curve),
    ]


def _verdict_table(report: Any, limits: dict[str, float]) -> str:
    rows = []
    for name, limit in limits.items():
        metric, interval = METRICS[name], report.interval(name)
        rule = f"{'at most' if metric.is_gap else 'at least'} {limit:g}"
        found = f"<b>{verdict(metric, interval, limit)}</b>"
        rows.append([metric.title, rule, _number(report.gap(name)), _range(*interval), found])
    return _table(["Measure", "Limit", "Corrected", "Interval", "Finding"], rows)


def _gap_table(report: Any) -> str:
    rows = [
        [
            f"{METRICS[name].title}<small>{METRICS[name].meaning}</small>",
            _number(row.observed),
            f"<b>{_number(row.estimate)}</b>",
            _range(row.low, row.high),
            _range(row.bound_low, row.bound_high),
        ]
        for name, row in report.summary.iterrows()
    ]
    interval = f"{report.settings.confidence_level * 100:g}% interval"
    return _table(["Measure", "As recorded", "Corrected", interval, "Bounds"], rows)


def _group_table(report: Any) -> str:
    groups, ends = report.by_group, report._groups()
    titles = {name: rate.title for name, rate in RATES.items()} | {"impact_ratio": "impact ratio"}
    rows = [
        [
            escape(row_name(key)),
            f"{row['n_rows']:,}",
            f"{row['size']:,.0f}",
            *(
                f"{_number(row[r])}<small>{_range(ends['low'][r][i], ends['high'][r][i])}</small>"
                for r in titles
            ),
        ]
        for i, (key, row) in enumerate(zip(groups.index, groups.to_dict("records")))
    ]
    first = "Class / group" if "class" in groups.index.names else "Group"
    return _table([first, "Rows", "True size", *map(str.capitalize, titles.values())], rows)


def _table(header: list[str], rows: list[list[str]]) -> str:
    """Lay out cells that are HTML already."""
    lines = ["".join(f"<th>{cell}</th>" for cell in header)]
    lines += [f"<th>{first}</th>" + "".join(f"<td>{c}</td>" for c in rest) for first, *rest in rows]
    return (
        f'<div class="scroll"><table>{"".join(f"<tr>{line}</tr>" for line in lines)}</table></div>'
    )


def _warnings(report: Any) -> str:
    if not report.warnings:
        return ""
    return f'<div class="warning"><p><b>Read this first</b></p>{_bullets(report.warnings)}</div>'


def _picture(description: str, height: float, draw: Callable[..., None], *data: Any) -> str:
    figure, buffer = drawing.new_figure(8, height, shown=False), io.BytesIO()
    from matplotlib import rc_context

    draw(figure.subplots(), *data)
    # The browser draws the text, so it has glyphs that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(buffer.getvalue()).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{encoded}">'


def _paragraph(words: str) -> str:
    return f"<p>{escape(words)}</p>"


def _bullets(notes: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(note)}</li>' for note in notes)}</ul>"


def _number(value: float) -> str:
    return "undefined" if np.isnan(value) else f"{value:.3f}"


def _range(low: float, high: float) -> str:
    return "undefined" if np.isnan(low) else f"{low:.3f}&ndash;{high:.3f}"
