"""The audit of a frame, which the frame's own engine aggregates."""

import functools
import itertools
import math
import operator
from collections.abc import Iterable
from typing import Any

import narwhals as nw
import numpy as np

from fairsk.inputs.columns import show
from fairsk.inputs.frames import as_list
from fairsk.inputs.groups import encode_group_column
from fairsk.inputs.labels import Labels, encode_label_column, encode_labels
from fairsk.inputs.probabilities import check_memberships, encode_strata, membership_names
from fairsk.inputs.values import check_weight_range
from fairsk.membership.moments import Moments, by_likeliest, moment_cells
from fairsk.metrics.tally import tally_groups, tally_moments
from fairsk.noise.spec import read_noise
from fairsk.report.report import FairnessReport
from fairsk.report.settings import read_settings
from fairsk.typing import Array

MAX_PROBABILITY_COLUMNS = 30
_PREVIEW_ROWS = 5000


def audit_frame(
    frame: Any,
    *,
    y_true: str,
    y_pred: str,
    sensitive_column: Any,
    group_noise: Any = None,
    label_noise: Any = None,
    pos_label: Any = None,
    sample_weight: str | None = None,
    weight_kind: str = "survey",
    reference_group: Any = None,
    confidence_level: float = 0.95,
    random_state: Any = 0,
) -> FairnessReport:
    """Audit the columns of a frame of any size, with one GROUP BY in its own engine.

    The result equals that of :func:`audit`, whose assumptions and other parameters apply.

    Parameters
    ----------
    frame : data frame
        pandas, polars (lazy too), PyArrow, a DuckDB relation, Dask or PySpark.
    y_true, y_pred : str
        The columns of labels and of predicted labels.
    sensitive_column : str or list of str
        The group columns, or with :class:`GroupProbabilities` up to 30 of probabilities.
    group_noise, label_noise, pos_label
        As for :func:`audit`.
    sample_weight : str, default=None
        The column of weights.
    weight_kind, reference_group, confidence_level, random_state
        As for :func:`audit`.

    Returns
    -------
    FairnessReport

    Examples
    --------
    >>> import pandas as pd
    >>> from fairsk import audit_frame
    >>> frame = pd.DataFrame({"paid": [1, 0, 1, 0], "lent": [1, 1, 1, 0], "sex": list("FFMM")})
    >>> report = audit_frame(frame, y_true="paid", y_pred="lent", sensitive_column="sex")
    >>> report.gap("demographic_parity")
    0.5
    """
    weights = None if sample_weight is None else weight_kind
    settings = read_settings(
        group_noise, label_noise, weights, reference_group, confidence_level, random_state
    )
    spec, columns = read_noise(group_noise, label_noise), as_list(sensitive_column)
    strata = [] if spec.proxy is None or spec.proxy.strata is None else [spec.proxy.strata]
    lazy = nw.from_native(frame).lazy()
    names = lazy.collect_schema().names()
    for name in [y_true, y_pred, *columns, *strata, *([sample_weight] if weights else [])]:
        if not isinstance(name, str) or name not in names:
            raise ValueError(f"{name!r:.60} is not the name of one of the columns {show(names)}.")
    query = _Query()
    query.keys = {"y_true": nw.col(y_true), "y_pred": nw.col(y_pred)}
    if sample_weight is not None:
        query.weigh(sample_weight, squared=weights == "survey")
    if spec.proxy is None:
        query.keys |= {f"group {i}": nw.col(name) for i, name in enumerate(columns)}
    else:
        columns = [name for name in columns if name not in strata]
        values = membership_names(columns, spec.proxy.groups)
        query.keys |= dict(zip(["stratum"], map(nw.col, strata)))
        query.add_probabilities(columns)
    table = query.run(lazy)
    labels = encode_labels(table["y_true"], table["y_pred"], pos_label, (), spec.widen_classes)
    if spec.proxy is not None:
        moments = _moments(table, labels, len(values))
        return FairnessReport(tally_moments(labels, values, moments, spec.proxy), settings)
    groups = spec.encode_groups([table[f"group {i}"] for i in range(len(columns))])
    weight, squares, rows = (_floats(table, name) for name in ("weight", "square", "rows"))
    tally = tally_groups(labels, groups, weight, squares, detail=True, repeats=rows)
    return FairnessReport(tally, settings)


class _Query:
    """One GROUP BY: its keys, and the values to sum or to take the extremes of."""

    def __init__(self) -> None:
        self.stages: list[dict[str, nw.Expr]] = []
        self.keys: dict[str, nw.Expr] = {}
        self.sums: dict[str, nw.Expr] = {}
        self.extremes: dict[str, nw.Expr] = {}

    def weigh(self, column: str, *, squared: bool) -> None:
        weight = _number(column).fill_null(-1)  # so that the range check sees a missing one
        self.sums["weight"] = self.extremes["weight"] = weight
        if squared:
            self.sums["square"] = weight * weight

    def add_probabilities(self, columns: list[str]) -> None:
        if len(columns) > MAX_PROBABILITY_COLUMNS:
            raise ValueError(
                f"audit_frame has a limit of {MAX_PROBABILITY_COLUMNS} probability columns."
            )
        numbers = [_number(name) for name in columns]
        numbers = [1 - numbers[0], numbers[0]] if len(numbers) == 1 else numbers
        given = self._stage("given", numbers)
        (total,) = self._stage("total", [functools.reduce(operator.add, given)])
        chances = self._stage("chance", [(chance / total).fill_null(0) for chance in given])
        # The first likeliest group comes after this many that another beats. Narwhals'
        # horizontal functions would be shorter, but make Dask shuffle the rows.
        beaten = [functools.reduce(operator.or_, (c < other for other in chances)) for c in chances]
        self.keys["likeliest"] = _count(itertools.accumulate(beaten, operator.and_))
        self.keys["blanks"] = _count(chance.is_null() for chance in given)
        self.extremes |= {"total": total, **{f"chance {k}": c for k, c in enumerate(given)}}
        weights: dict[str, Any] = {"weight": 1.0, **self.sums}
        for j, k in itertools.combinations_with_replacement(range(len(chances)), 2):
            self.sums |= {f"{n} {j} {k}": w * chances[j] * chances[k] for n, w in weights.items()}
        self.sums |= {f"rows {k}": chance for k, chance in enumerate(chances)}

    def run(self, lazy: nw.LazyFrame[Any]) -> nw.DataFrame[Any]:
        for stage in self.stages:
            lazy = lazy.with_columns(**stage)
        if not lazy.implementation.is_dask():  # whose head would read every partition
            self._preview(lazy)
        values = {**self.keys, **self.sums, **self.extremes}
        totals = [nw.len().alias("rows"), *(nw.col(name).sum() for name in self.sums)]
        for name in self.extremes:
            totals += [
                nw.col(name).min().alias(f"min {name}"),
                nw.col(name).max().alias(f"max {name}"),
            ]
        table = lazy.select(**values).group_by(list(self.keys)).agg(totals).collect()
        if not len(table):
            raise ValueError("The frame is empty: found 0 samples.")
        if "weight" in self.sums:
            check_weight_range(*_extremes(table, "weight"))
        return table

    def _stage(self, name: str, values: list[nw.Expr]) -> list[nw.Expr]:
        """Have values computed once, as columns, and return those."""
        self.stages.append({f"fairsk {name} {i}": value for i, value in enumerate(values)})
        return [nw.col(column) for column in self.stages[-1]]

    def _preview(self, lazy: nw.LazyFrame[Any]) -> None:
        """Refuse scores or IDs as keys before the engine groups by them."""
        head = lazy.head(_PREVIEW_ROWS).select(**self.keys).collect()
        for column in head.iter_columns() if len(head) else ():
            if column.name.startswith("y_"):
                encode_label_column(column, column.name)
            elif column.name.startswith("group"):
                encode_group_column(column, "sensitive_column")


def _number(column: str) -> nw.Expr:
    return nw.col(column).cast(nw.Float64).fill_nan(None)


def _count(conditions: Iterable[nw.Expr]) -> nw.Expr:
    return functools.reduce(operator.add, (condition.cast(nw.Int32) for condition in conditions))


def _floats(table: nw.DataFrame[Any], name: str) -> Any:
    return table[name].cast(nw.Float64).to_numpy() if name in table.columns else None


def _extremes(table: nw.DataFrame[Any], name: str) -> tuple[float, float]:
    return np.fmin.reduce(_floats(table, f"min {name}")), np.fmax.reduce(
        _floats(table, f"max {name}")
    )


def _moments(table: nw.DataFrame[Any], labels: Labels, n_groups: int) -> Moments:
    blanks, rows = _floats(table, "blanks"), _floats(table, "rows")
    check_memberships(
        partly_missing=bool((blanks % n_groups).any()),
        smallest=np.min([_extremes(table, f"chance {k}")[0] for k in range(n_groups)]),
        totals=_extremes(table, "total"),
        n_groups=n_groups,
    )
    strata = encode_strata(table["stratum"]) if "stratum" in table.columns else None
    cells, shape = moment_cells(labels, strata, n_groups)

    def by_cell(values: Array) -> Array:
        sums = np.zeros((math.prod(shape[:3]), *values.shape[1:]))
        np.add.at(sums, cells, values)
        return sums.reshape(shape[:3] + values.shape[1:])

    def products(name: str) -> Array:
        pairs = itertools.product(range(n_groups), repeat=2)
        columns = [_floats(table, f"{name} {min(pair)} {max(pair)}") for pair in pairs]
        return np.column_stack(columns).reshape(-1, n_groups, n_groups)

    weighted, unknown = products("weight"), blanks > 0
    weights = _floats(table, "weight") if "weight" in table.columns else rows
    likeliest, mixing = by_likeliest(labels, table["likeliest"].to_numpy(), weighted.sum(axis=-1))
    return Moments(
        products=by_cell(weighted),
        stratum_sizes=by_cell(rows * ~unknown).sum(axis=(1, 2)),
        unknown=by_cell(weights * unknown).sum(axis=0),
        squares=by_cell(products("square")) if "square" in table.columns else None,
        n_rows=np.array([_floats(table, f"rows {k}").sum() for k in range(n_groups)]),
        n_unknown=int(rows[unknown].sum()),
        likeliest=likeliest,
        mixing=mixing,
    )
