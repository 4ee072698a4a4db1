"""Accuracy against fairness, for a search or a frontier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from fairsk.metrics.definitions import METRICS
from fairsk.model_selection.budget import Budget, mean_scores
from fairsk.plot.base import Display
from fairsk.report.drawing import BLUE, GREY, ORANGE, finish


class TradeoffDisplay(Display):
    """Accuracy against gap, with a line through the models that no other beats on both.

    Parameters
    ----------
    gaps, utilities : array-like of shape (n_models,)
        Each model's gap (not negated) and its accuracy or other score.
    gap, utility : str
        Their names.
    limit : float, default=None
        The budget, drawn as a line.
    chosen : int, default=None
        The model to mark.
    higher_is_fairer : bool, default=False
        True for the ratio and the worst-group accuracy.

    Examples
    --------
    >>> from fairsk.plot import TradeoffDisplay
    >>> results = {"mean_test_accuracy": [0.9, 0.8], "mean_test_equalized_odds": [-0.2, -0.04]}
    >>> TradeoffDisplay.from_cv_results(results, gap="equalized_odds", limit=0.05).chosen
    1
    """

    def __init__(
        self,
        gaps: Any,
        utilities: Any,
        *,
        gap: str,
        utility: str = "accuracy",
        limit: float | None = None,
        chosen: int | None = None,
        higher_is_fairer: bool = False,
    ) -> None:
        self.gaps, self.utilities = np.asarray(gaps), np.asarray(utilities)
        self.gap, self.utility, self.limit, self.chosen = gap, utility, limit, chosen
        self.higher_is_fairer = higher_is_fairer

    @classmethod
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        *,
        gap: str,
        utility: str = "accuracy",
        limit: float | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw a finished search's candidates.

        Parameters
        ----------
        cv_results : dict
            The search's ``cv_results_``.
        gap, utility : str
            The names of its two scores.
        limit : float, default=None
            A budget. The best candidate within it is marked.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        TradeoffDisplay
        """
        scores, utilities = (mean_scores(cv_results, name) for name in (gap, utility))
        higher = not METRICS[gap].is_gap if gap in METRICS else bool((scores > 0).any())
        chosen = None
        if limit is not None:
            within = Budget(gap, *((None, limit) if higher else (limit, None))).excess(scores) <= 0
            chosen = int(np.where(within, utilities, -np.inf).argmax()) if within.any() else None
        marks: dict[str, Any] = {"limit": limit, "chosen": chosen, "higher_is_fairer": higher}
        return cls(np.abs(scores), utilities, gap=gap, utility=utility, **marks).plot(ax)

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw the ``frontier_`` of a fitted :class:`~fairsk.NoiseAwareFairClassifier`.

        Parameters
        ----------
        estimator : NoiseAwareFairClassifier
            Fitted, with a constraint.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        TradeoffDisplay
        """
        check_is_fitted(estimator)
        if not hasattr(estimator, "frontier_"):
            raise ValueError("This needs a NoiseAwareFairClassifier with a constraint.")
        frontier, name = estimator.frontier_, estimator.constraint
        higher = not METRICS[name].is_gap
        limit = estimator.min_ratio if higher else estimator.max_gap
        chosen = int(np.abs(frontier["budget"].to_numpy() - limit).argmin())
        marks: dict[str, Any] = {"limit": limit, "chosen": chosen, "higher_is_fairer": higher}
        return cls(frontier["gap"], frontier["accuracy"], gap=name, **marks).plot(ax)

    def _draw(self, ax: Any) -> None:
        order = np.lexsort((-self.utilities, -self.gaps if self.higher_is_fairer else self.gaps))
        best = order[self.utilities[order] >= np.fmax.accumulate(self.utilities[order])]
        ax.plot(self.gaps, self.utilities, "o", color=GREY, alpha=0.5, label="Models")
        ax.plot(self.gaps[best], self.utilities[best], "o-", color=BLUE, label="Best trade-offs")
        if self.limit is not None:
            ax.axvline(self.limit, color=ORANGE, linestyle="--", label=f"Limit {self.limit:g}")
        if self.chosen is not None:
            point = self.gaps[self.chosen], self.utilities[self.chosen]
            ax.plot(*point, "*", color=ORANGE, markersize=15, label="Chosen")
        ax.set_ylabel(self.utility.capitalize(), parse_math=False)
        ax.legend(frameon=False)
        title = METRICS[self.gap].title if self.gap in METRICS else self.gap
        finish(ax, f"{self.utility.capitalize()} against fairness", title, grid="both")
