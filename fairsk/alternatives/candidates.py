"""A model to compare, and where it decides."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from fairsk.alternatives.blanking import BlankColumn
from fairsk.alternatives.rows import Rows
from fairsk.alternatives.teachers import loosest
from fairsk.constrained.classifier import NoiseAwareFairClassifier
from fairsk.fitting.cut_offs import filling_threshold
from fairsk.fitting.inner import fit_with
from fairsk.fitting.wrappers import own_cut_off
from fairsk.preparing import prepare
from fairsk.typing import Array, Name


class Candidate(NamedTuple):
    """A fitted model that selects a row if its probability is at or above `threshold`."""

    name: str
    kind: str
    model: Any
    threshold: float
    strength: float = np.nan

    def deployed(self, pos_label: Name) -> FixedThresholdClassifier:
        """Return the model and its threshold as one scikit-learn classifier."""
        classifier = FixedThresholdClassifier(
            FrozenEstimator(self.model),
            threshold=self.threshold,
            pos_label=pos_label,
            response_method="predict_proba",
        )
        return classifier.fit(None, self.model.classes_)  # frozen, so it learns nothing


def positive_scores(model: Any, X: Any, pos_label: Name) -> Array:
    """Return a fitted model's probabilities of the positive class."""
    classes = np.asarray(model.classes_).tolist()
    if pos_label not in classes or len(classes) != 2:
        raise ValueError(f"The model has the classes {classes}, which are not those of y.")
    return np.asarray(model.predict_proba(X))[:, classes.index(pos_label)]


@dataclass(frozen=True)
class Builder:
    """Makes candidates at a fitted teacher's operating point, from training rows alone.

    Thresholds are set on the `cutting` ones.
    """

    teacher: NoiseAwareFairClassifier
    training: Rows
    cutting: Rows
    seed: int

    def current(self, model: Any) -> Candidate:
        """Return the fitted current model."""
        return Candidate("current", "current", model, self._plain_threshold(model))

    def without(self, model: Any, position: int, *, name: str) -> Candidate:
        """Return the model refitted without the feature at this position."""
        blank = BlankColumn(position).fit(self.training.X)
        X, y, _, weights = self.training
        refitted = fit_with(prepare(model, self.seed), blank.transform(X), y, weights)
        whole = Pipeline([("blank", blank), ("model", refitted)])
        return Candidate(f"without {name}", "dropped", whole, self._plain_threshold(whole))

    def _plain_threshold(self, model: Any) -> float:
        """Return the cut-off of a model that was fitted to the labels, on its own scale."""
        teacher = self.teacher
        if teacher.selection_rate_ is not None:
            return self.filling(model, teacher.selection_rate_)
        if teacher.threshold is not None:
            return just_above(teacher.threshold)
        if isinstance(teacher.objective, str) and teacher.objective == "auto":
            classes = np.asarray(model.classes_)
            cut_off, tie_goes_to = own_cut_off(model, self.cutting.X, classes) or (0.5, 0)
            positive = classes.tolist().index(teacher.pos_label)
            cut_off = float(cut_off if positive else 1 - cut_off)
            return cut_off if tie_goes_to == positive else just_above(cut_off)
        # The teacher's threshold is on calibrated probabilities, so match the share it selects.
        selected = loosest(teacher).predict(self.cutting.X) == teacher.pos_label
        return self.filling(model, float(np.average(selected, weights=self.cutting.weights)))

    def filling(self, model: Any, share: float) -> float:
        """Return the cut-off at which a model selects this share."""
        scores = positive_scores(model, self.cutting.X, self.teacher.pos_label)
        weights = np.ones(len(scores)) if self.cutting.weights is None else self.cutting.weights
        return filling_threshold(scores, weights, share)


def just_above(threshold: float) -> float:
    """Turn a cut-off that a selected row must pass into one that it must reach."""
    return float(np.nextafter(threshold, 1))
