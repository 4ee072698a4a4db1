"""Each rate as a set of cells of the count table, and each metric in terms of rates."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fairsk.typing import Array

RATES = {
    "selection_rate": "selection rate",
    "tpr": "true positive rate",
    "fpr": "false positive rate",
    "precision": "precision",
    "accuracy": "accuracy",
}


@dataclass(frozen=True)
class Metric:
    """A comparison of groups. Each of the `axes` combines a group's `rates` into one number.

    The metric is the widest difference, the smallest ratio or the minimum along any axis.
    """

    name: str
    title: str
    rates: tuple[str, ...]
    axes: tuple[tuple[int, ...], ...] = ((1,),)
    kind: Literal["difference", "ratio", "minimum"] = "difference"
    needs_positive: bool = False

    @property
    def is_gap(self) -> bool:
        """Whether lower is fairer."""
        return self.kind == "difference"

    @property
    def by_label(self) -> bool:
        """Whether the true labels play any part."""
        return self.rates != ("selection_rate",)

    @property
    def ceiling(self) -> float:
        """The largest value possible."""
        return float(sum(map(abs, self.axes[0])))

    def least_fair(self, values: Any) -> float:
        """Return the worst of several values, or NaN if any is NaN."""
        return float(np.maximum.reduce(values) if self.is_gap else np.minimum.reduce(values))

    def along_axes(self, rates: list[Array]) -> Array:
        """Combine rates[..., class, group] into values[..., axis and class, group]."""
        if len(rates) == 1:
            return rates[0]
        return np.concatenate([a * rates[0] + b * rates[1] for a, b in self.axes], axis=-2)

    def value(self, rates: list[Array]) -> float:
        """Return the metric, given each of its rates by class and group."""
        values = self.along_axes(rates)
        low, high = np.minimum.reduce(values, axis=-1), np.maximum.reduce(values, axis=-1)
        if self.kind == "ratio":
            return self.least_fair(divide(low, high))
        return self.least_fair(high - low if self.is_gap else low)


# |a| + |b| is the larger of |a + b| and |a - b|, which makes equalized odds linear on two axes.
METRICS = {
    metric.name: metric
    for metric in (
        Metric("demographic_parity", "Demographic parity gap", ("selection_rate",)),
        Metric("equal_opportunity", "Equal opportunity gap", ("tpr",), needs_positive=True),
        Metric("equalized_odds", "Equalized odds gap", ("tpr", "fpr"), ((1, 1), (1, -1))),
        Metric("equalized_odds_max", "Equalized odds gap (max)", ("tpr", "fpr"), ((1, 0), (0, 1))),
        Metric("predictive_parity", "Predictive parity gap", ("precision",), needs_positive=True),
        Metric(
            "disparate_impact_ratio",
            "Disparate impact ratio",
            ("selection_rate",),
            kind="ratio",
            needs_positive=True,
        ),
        Metric("worst_group_accuracy", "Worst-group accuracy", ("accuracy",), kind="minimum"),
    )
}


def find_metric(name: Any, also: tuple[str, ...] = ()) -> Metric:
    """Return the metric of this name. `also` lists the caller's other names, for the error."""
    if not isinstance(name, str) or name not in METRICS:
        raise ValueError(f"The metric must be one of {[*METRICS, *also]}, not {name!r}.")
    return METRICS[name]


@functools.lru_cache(maxsize=64)
def rate_cells(rate: str, n_classes: int, compared: tuple[int, ...]) -> Array:
    """Return masks[numerator or denominator, compared class, label, prediction] of a rate."""
    label, prediction = np.indices((n_classes, n_classes))
    chosen = np.array(compared)[:, None, None]
    everyone = np.ones((len(compared), n_classes, n_classes), dtype=bool)
    among, hit = {
        "selection_rate": (everyone, prediction == chosen),
        "tpr": (label == chosen, prediction == chosen),
        "fpr": (label != chosen, prediction == chosen),
        "precision": (prediction == chosen, label == chosen),
        "accuracy": (everyone, label == prediction),
    }[rate]
    return np.array([among & hit, among])


def rate_parts(rate: str, table: Array, compared: tuple[int, ...]) -> tuple[Array, Array]:
    """Return a rate's numerators and denominators[..., class, group].

    For the selection rate, table[..., label, prediction, group] may be summed over labels.
    """
    n_labels, n_classes, n_groups = table.shape[-3:]
    masks = rate_cells(rate, n_classes, compared)[:, :, :n_labels].reshape(2 * len(compared), -1)
    sums = masks @ table.reshape(*table.shape[:-3], -1, n_groups)
    return sums[..., : len(compared), :], sums[..., len(compared) :, :]


def divide(numerator: Array, denominator: Array) -> Array:
    """Divide, giving NaN where the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)
