"""Figures to draw on, for a screen or for a web page. Sizes are in inches."""

from __future__ import annotations

import io
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fairsk.drawing import Axes, Figure

_SCREEN_WIDTH = 7  # fits a notebook's cell
_PAGE_WIDTH = 8  # fits the HTML page's column of text


def new_axes(*heights: float) -> list[Axes]:
    """Return axes of these heights, one above the other on a new pyplot figure."""
    figure = _new_figure(_SCREEN_WIDTH, sum(heights), shown=True)
    return list(figure.subplots(len(heights), height_ratios=heights, squeeze=False)[:, 0])


def figure_of(ax: Axes) -> Figure:
    """Return the whole figure that the axes are on."""
    return ax.figure.figure


def to_svg(draw: Callable[[Axes], None], *, height: float) -> bytes:
    """Return what `draw` puts on a pair of axes, as the same bytes on every run."""
    figure = _new_figure(_PAGE_WIDTH, height, shown=False)
    from matplotlib import rc_context

    draw(figure.subplots())
    buffer = io.BytesIO()
    # The browser draws the text, so it has glyphs that matplotlib's font lacks.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _new_figure(width: float, height: float, *, shown: bool) -> Figure:
    """Return a figure; one that is not `shown` stays out of pyplot's windows."""
    try:
        from matplotlib import figure, pyplot
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib. In a clone of fairsk, run: pip install ".[plot]"'
        ) from error
    make = pyplot.figure if shown else figure.Figure
    return make(figsize=(width, height), layout="constrained")
