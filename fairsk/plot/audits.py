"""Displays of an audit."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from numpy.typing import ArrayLike

from fairsk.drawing.charts import height_for
from fairsk.inputs.frames import group_source
from fairsk.inputs.values import read_option
from fairsk.metrics.definitions import find_metric
from fairsk.plot.base import Display
from fairsk.report import figures
from fairsk.report.audit import audit
from fairsk.report.report import FairnessReport
from fairsk.report.sensitivity import SensitivityCurve
from fairsk.typing import Column, ColumnNames, Columns, Features, Predictor

if TYPE_CHECKING:
    from fairsk.drawing import Axes


class _AuditDisplay(Display):
    @classmethod
    def from_report(cls, report: FairnessReport, *, ax: Axes | None = None) -> Self:
        raise NotImplementedError

    @classmethod
    def from_predictions(cls, y_true: Column | None, y_pred: Column, **options: Any) -> Self:
        """Audit predictions and draw the result.

        Parameters
        ----------
        y_true, y_pred : array-like of shape (n,)
            Labels and predicted labels.
        **options
            Arguments of :func:`~fairsk.audit`, such as ``sensitive_features``, and of
            ``from_report``, such as ``ax``.

        Returns
        -------
        The display.
        """
        own = options.keys() & inspect.signature(cls.from_report).parameters.keys()
        chosen = {name: options.pop(name) for name in own}
        return cls.from_report(audit(y_true, y_pred, **options), **chosen)

    @classmethod
    def from_estimator(
        cls,
        estimator: Predictor,
        X: Features,
        y: Column | None,
        *,
        sensitive_features: Columns | None = None,
        sensitive_column: ColumnNames | None = None,
        **options: Any,
    ) -> Self:
        """Audit a fitted classifier and draw the result.

        Parameters
        ----------
        estimator : estimator
            A fitted classifier.
        X, y : array-like
            Rows that it was not trained on.
        sensitive_features, sensitive_column
            The groups, or the columns of X that hold them.
        **options
            As for ``from_predictions``.

        Returns
        -------
        The display.
        """
        groups = group_source(X, sensitive_features, sensitive_column)
        return cls.from_predictions(y, estimator.predict(X), sensitive_features=groups, **options)


class GroupRatesDisplay(_AuditDisplay):
    """One rate for each group, with its interval. Past 40 groups, the largest are drawn.

    Parameters
    ----------
    table : DataFrame
        The columns ``estimate``, ``low``, ``high`` and ``size``, by group.
    rate : str
        The rate's name.

    Examples
    --------
    >>> from fairsk.plot import GroupRatesDisplay
    >>> display = GroupRatesDisplay.from_predictions([1, 0, 1, 0], [1, 1, 1, 0],
    ...                                              sensitive_features=list("aabb"))
    >>> display.table["estimate"].tolist()
    [1.0, 0.5]
    """

    def __init__(self, table: pd.DataFrame, rate: str) -> None:
        self.table, self.rate = table, rate

    @classmethod
    def from_report(
        cls, report: FairnessReport, *, ax: Axes | None = None, rate: str = "selection_rate"
    ) -> Self:
        """Draw ``rate``, a column of the report's ``by_group``."""
        read_option(rate, "rate", list(figures.rate_titles()))
        return cls(figures.rate_table(report, rate), rate).plot(ax)

    def _height(self) -> float:
        return height_for(len(self.table))

    def _draw(self, ax: Axes) -> None:
        figures.draw_rates(ax, self.table, self.rate)


class GapDisplay(_AuditDisplay):
    """Gaps as recorded and corrected, with intervals and bounds.

    Parameters
    ----------
    summary : DataFrame
        Rows of a report's ``summary``.

    Examples
    --------
    >>> from fairsk.plot import GapDisplay
    >>> display = GapDisplay.from_predictions([1, 0] * 50, [1, 1, 1, 0] * 25, group_noise=0.1,
    ...                                       sensitive_features=list("aaaab") * 20)
    >>> len(display.summary)
    4
    """

    def __init__(self, summary: pd.DataFrame) -> None:
        self.summary = summary

    @classmethod
    def from_report(
        cls,
        report: FairnessReport,
        *,
        ax: Axes | None = None,
        metrics: str | Sequence[str] | None = None,
    ) -> Self:
        """Draw the ``metrics`` named; by default the four gaps, or without labels parity."""
        names = [metrics] if isinstance(metrics, str) else metrics or figures.default_gaps(report)
        return cls(report.summary.loc[[find_metric(name).name for name in names]]).plot(ax)

    def _height(self) -> float:
        return figures.gaps_height(len(self.summary))

    def _draw(self, ax: Axes) -> None:
        figures.draw_gaps(ax, self.summary)


class SensitivityDisplay(_AuditDisplay):
    """A metric as the assumed noise grows, and where it crosses a limit.

    Parameters
    ----------
    curve : SensitivityCurve
        From :meth:`FairnessReport.sensitivity`.

    Examples
    --------
    >>> from fairsk.plot import SensitivityDisplay
    >>> selected = [1] * 52 + [0] * 48 + [1] * 48 + [0] * 52
    >>> display = SensitivityDisplay.from_predictions(
    ...     selected, selected, sensitive_features=["a"] * 100 + ["b"] * 100, limit=0.1)
    >>> round(display.curve.crossing, 3)
    0.3
    """

    def __init__(self, curve: SensitivityCurve) -> None:
        self.curve = curve

    @classmethod
    def from_report(
        cls,
        report: FairnessReport,
        *,
        ax: Axes | None = None,
        metric: str = "demographic_parity",
        limit: float | None = None,
        noise: str = "group",
        levels: ArrayLike | None = None,
    ) -> Self:
        """Draw the curve; the options are those of :meth:`FairnessReport.sensitivity`."""
        return cls(report.sensitivity(metric, limit=limit, noise=noise, levels=levels)).plot(ax)

    def _draw(self, ax: Axes) -> None:
        figures.draw_sensitivity(ax, self.curve)
