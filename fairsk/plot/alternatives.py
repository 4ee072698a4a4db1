"""What each alternative gains in fairness, and what it costs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

import pandas as pd

from fairsk.drawing.charts import draw_alternatives
from fairsk.inputs.values import read_option
from fairsk.metrics.definitions import METRICS
from fairsk.plot.base import Display

if TYPE_CHECKING:
    from fairsk.alternatives.results import Alternatives
    from fairsk.drawing import Axes

_TITLES = {"auc": "AUC", "log_loss": "log loss", "objective": "the objective"}


class AlternativesDisplay(Display):
    """Each alternative's change from the current model, with paired intervals on both axes.

    Parameters
    ----------
    frame : DataFrame
        The ``frame`` of :class:`~fairsk.Alternatives`, or those of its lines that are wanted.
    metric : str
        The constraint along the horizontal axis.
    performance : {"auc", "log_loss", "objective"}, default="auc"
        The figure along the vertical one.
    limit : float, default=None
        The metric's limit, drawn as a line.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairsk import find_alternatives
    >>> from fairsk.datasets import make_biased_classification
    >>> from fairsk.plot import AlternativesDisplay
    >>> X, y, groups = make_biased_classification(4000, 2, random_state=0)
    >>> found = find_alternatives(LogisticRegression(), X, y, sensitive_features=groups,
    ...                           n_students=2, random_state=0)
    >>> AlternativesDisplay.from_alternatives(found).ax_.get_ylabel()
    'Change in AUC'
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        *,
        metric: str,
        performance: str = "auc",
        limit: float | None = None,
    ) -> None:
        self.frame, self.limit = frame, limit
        self.metric = read_option(metric, "metric", [name for name in METRICS if name in frame])
        self.performance = read_option(performance, "performance", _TITLES)

    @classmethod
    def from_alternatives(
        cls,
        alternatives: Alternatives,
        *,
        metric: str | None = None,
        performance: str = "auc",
        ax: Axes | None = None,
    ) -> Self:
        """Draw the result of :func:`~fairsk.find_alternatives`.

        Parameters
        ----------
        alternatives : Alternatives
            The result.
        metric : str, default=None
            One of its constraints; by default the first.
        performance : {"auc", "log_loss", "objective"}, default="auc"
            The figure to set against it.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        AlternativesDisplay
        """
        metric = next(iter(alternatives.limits)) if metric is None else metric
        limit = alternatives.limits.get(metric)
        return cls(alternatives.frame, metric=metric, performance=performance, limit=limit).plot(ax)

    def _height(self) -> float:
        return 4.8

    def _draw(self, ax: Axes) -> None:
        frame, metric = self.frame, self.metric
        current = frame[metric] - frame[f"{metric}_change"]
        table = frame[["kind"]].copy()
        for end in ("", "_low", "_high"):
            table[f"x{end}"] = current + frame[f"{metric}_change{end}"]
            table[f"y{end}"] = frame[f"{self.performance}_change{end}"]
        fairer = "lower" if METRICS[metric].is_gap else "higher"
        draw_alternatives(
            ax,
            table,
            limit=self.limit,
            x_label=f"{METRICS[metric].title} ({fairer} is fairer)",
            y_label=f"Change in {_TITLES[self.performance]}",
        )
