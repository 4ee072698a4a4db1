"""Dropping a feature from a model whose settings refer to columns by name or by position."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin

from fairsk.inputs.columns import Coded, split_columns
from fairsk.inputs.frames import as_table, check_columns, rewrite, take_columns


class BlankColumn(TransformerMixin, BaseEstimator):
    """Set one column to its commonest value, so that it tells nothing and keeps its place."""

    def __init__(self, position: int) -> None:
        self.position = position

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the value; a column that is all missing has none."""
        column = take_columns(check_columns(self, as_table(X), reset=True), [self.position])
        (values,) = split_columns(column.toarray() if sparse.issparse(column) else column, "X")
        self.fill_ = tuple(pd.Series(values).value_counts().index[:1].tolist())
        return self

    def transform(self, X: Any) -> Any:
        """Return a copy of X, in the same kind of container."""
        X = check_columns(self, as_table(X), reset=False)
        rows = np.arange(X.shape[0])
        return rewrite(X, {self.position: (rows, Coded(np.zeros_like(rows), self.fill_))})
