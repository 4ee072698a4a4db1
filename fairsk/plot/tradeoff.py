"""Accuracy against fairness, for a search or a frontier."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from fairsk.drawing.charts import draw_tradeoff
from fairsk.metrics.definitions import METRICS
from fairsk.model_selection.budget import Budget, mean_scores
from fairsk.plot.base import Display
from fairsk.typing import Array

if TYPE_CHECKING:
    from fairsk.constrained.classifier import NoiseAwareFairClassifier
    from fairsk.drawing import Axes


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
        gaps: ArrayLike,
        utilities: ArrayLike,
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
        cv_results: Mapping[str, ArrayLike],
        *,
        gap: str,
        utility: str = "accuracy",
        limit: float | None = None,
        ax: Axes | None = None,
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
        return cls(
            np.abs(scores),
            utilities,
            gap=gap,
            utility=utility,
            limit=limit,
            chosen=chosen,
            higher_is_fairer=higher,
        ).plot(ax)

    @classmethod
    def from_estimator(cls, estimator: NoiseAwareFairClassifier, *, ax: Axes | None = None) -> Self:
        """Draw the ``frontier_`` of a fitted :class:`~fairsk.NoiseAwareFairClassifier`.

        Parameters
        ----------
        estimator : NoiseAwareFairClassifier
            Fitted, with a constraint. Its objective is drawn against the first constraint.
        ax : matplotlib Axes, default=None
            Where to draw.

        Returns
        -------
        TradeoffDisplay
        """
        check_is_fitted(estimator)
        if not hasattr(estimator, "frontier_"):
            raise ValueError("This needs a NoiseAwareFairClassifier with a constraint.")
        frontier, constraint = estimator.frontier_, estimator.constraint
        if isinstance(constraint, Mapping):
            name, limit = next(iter(constraint.items()))
        else:
            name = str(constraint)
            limit = estimator.max_gap if METRICS[name].is_gap else estimator.min_ratio
        # With several limits, each has its own column, and the budget is a factor on all.
        gaps, budget = (frontier["gap"], limit) if "gap" in frontier else (frontier[name], 1)
        nearest = frontier["budget"] - budget
        if estimator.confidence_level is not None:  # a stricter budget was chosen
            nearest = gaps - (
                estimator.gap_[name] if isinstance(estimator.gap_, dict) else estimator.gap_
            )
        return cls(
            gaps,
            frontier["objective"],
            gap=name,
            utility=estimator.objective_,
            limit=limit,
            chosen=int(np.abs(nearest.to_numpy()).argmin()),
            higher_is_fairer=not METRICS[name].is_gap,
        ).plot(ax)

    def _draw(self, ax: Axes) -> None:
        draw_tradeoff(
            ax,
            self.gaps,
            self.utilities,
            best=self._unbeaten(),
            chosen=self.chosen,
            limit=self.limit,
            x_label=METRICS[self.gap].title if self.gap in METRICS else self.gap,
            y_label=self.utility.replace("_", " ").capitalize(),
        )

    def _unbeaten(self) -> Array:
        """Return the models that no fairer one scores above, fairest first."""
        unfairness = -self.gaps if self.higher_is_fairer else self.gaps
        order = np.lexsort((-self.utilities, unfairness))
        best_so_far = np.fmax.accumulate(self.utilities[order])
        return order[self.utilities[order] >= best_so_far]
