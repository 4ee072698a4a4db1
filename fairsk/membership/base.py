"""What every kind of knowledge about groups must be able to do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

from fairsk.inputs.columns import Coded, check_rows, one_column, split_columns
from fairsk.inputs.labels import Labels, encode_labels
from fairsk.inputs.values import read_weights
from fairsk.membership.query import Query, Totals
from fairsk.membership.rows import RowMembership
from fairsk.membership.tables import Tally, TrueTable
from fairsk.noise.channel import NoiseScenario
from fairsk.noise.spec import NoiseSpec
from fairsk.typing import Array, Column, Columns, Name


class Records(NamedTuple):
    """The columns to measure, of one length: users' rows, or the totals of a GROUP BY.

    `squares` holds squared survey weights, and `repeats` the number of rows behind a total.
    `known_classes` are classes that exist even if these rows lack them. Only with `for_audit`
    does a tally get what intervals, bounds and reports need.
    """

    y_true: Any
    y_pred: Any
    sensitive: list[Any]
    pos_label: Name | None = None
    weights: Array | None = None
    squares: Array | None = None
    repeats: Array | None = None
    known_classes: tuple[Name, ...] = ()
    for_audit: bool = False


def read_records(
    y_true: Column,
    y_pred: Column,
    sensitive_features: Columns,
    *,
    pos_label: Name | None,
    sample_weight: Column | None,
    weight_kind: str | None = None,
    known_classes: tuple[Name, ...] = (),
) -> Records:
    """Check that users' columns go together. A `weight_kind` asks for an audit's detail."""
    if sensitive_features is None:
        raise ValueError("sensitive_features is None: a fairness metric needs each row's group.")
    true, predicted = one_column(y_true, "y_true"), one_column(y_pred, "y_pred")
    columns = split_columns(sensitive_features, "sensitive_features")
    if not columns:
        raise ValueError("sensitive_features has no columns.")
    weights = None if sample_weight is None else one_column(sample_weight, "sample_weight")
    others = {f"sensitive_features column {i}": c for i, c in enumerate(columns[1:], 1)}
    check_rows(
        y_true=true,
        y_pred=predicted,
        sensitive_features=columns[0],
        sample_weight=weights,
        **others,
    )
    weights = read_weights(weights)
    return Records(
        y_true=true,
        y_pred=predicted,
        sensitive=columns,
        pos_label=pos_label,
        weights=weights,
        squares=weights**2 if weights is not None and weight_kind == "survey" else None,
        known_classes=known_classes,
        for_audit=weight_kind is not None,
    )


@dataclass(frozen=True)
class Membership(ABC):
    """A way from the recorded columns to each row's weight in each true cell.

    A subclass sums rows in memory (`tally`) or in a frame's engine (`extend_query`, then
    `tally_totals`), gives them one by one for training (`rows`), and says what it takes on
    trust (`assumptions`). Any flips in `noise` are then taken out of its sums (`true_tables`).
    """

    noise: NoiseSpec

    @abstractmethod
    def tally(self, records: Records) -> Tally:
        """Sum rows in memory."""

    @abstractmethod
    def extend_query(self, query: Query, columns: list[Any]) -> None:
        """Add the keys and sums that are needed of the named sensitive `columns`."""

    @abstractmethod
    def tally_totals(self, records: Records, totals: Totals, columns: list[Any]) -> Tally:
        """Return the tally of a query's totals, whose labels and weights are in `records`."""

    @abstractmethod
    def rows(
        self, labels: Coded, columns: list[Any], weights: Array | None, seed: int
    ) -> RowMembership:
        """Return the membership row by row, as training needs it."""

    @abstractmethod
    def assumptions(self, tally: Tally) -> list[str]:
        """Return what is taken on trust about the groups and labels, in plain words."""

    def can_vary_flips(self, noun: str) -> bool:
        """Whether other flip rates of the ``"group"`` or the ``"label"`` would mean anything."""
        return True

    def true_tables(
        self, tally: Tally, scenarios: list[NoiseScenario] | None = None
    ) -> list[TrueTable]:
        """Return each estimator's table in each scenario, by default those of the noise."""
        scenarios = scenarios or self.noise.scenarios(tally.classes, tally.groups)
        return [
            TrueTable(estimator, table, scenario)
            for estimator, table in tally.tables.items()
            for scenario in scenarios
        ]

    def _labels(self, records: Records) -> Labels:
        return encode_labels(
            records.y_true,
            records.y_pred,
            records.pos_label,
            records.known_classes,
            self.noise.widen_classes,
        )
