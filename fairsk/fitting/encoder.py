"""Raw tables as numbers, for the default models."""

from typing import Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from fairsk.inputs.columns import as_floats, plain, spelling, split_columns
from fairsk.inputs.factorizing import raw_codes
from fairsk.inputs.frames import check_columns, locate, read_table, take_columns
from fairsk.inputs.values import read_option
from fairsk.typing import Array

_MOST_CATEGORIES = 250  # boosted trees take 255
_FEWEST_VALUES = 10
_BLOCK = 2048  # rows that stay in the cache


class TableEncoder(TransformerMixin, BaseEstimator):
    """Turn a raw table, with strings, dates and missing values, into numbers.

    The default models start with this step. Categories are matched whatever their letter
    case and surrounding spaces. A column keeps its 250 commonest; the others, those seen only
    once (such as names) and those never seen share one code. A numeric column that is
    nearly all blank is set to zero.

    Parameters
    ----------
    encoding : {"ordinal", "onehot"}, default="ordinal"
        ``"ordinal"`` suits trees: one column of codes for each text column, and numbers as
        they are. ``"onehot"`` suits linear models and networks: indicator columns, and
        numbers standardised, with the mean where one is missing. Columns of 0 and 1 are only
        centred.
    categorical : list of str or int, default=None
        Columns to take as categories even if they hold numbers, such as diagnosis codes.

    Attributes
    ----------
    categories_ : dict
        The categories of each text column, by position.
    mean_, scale_ : ndarray of shape (n_features,)
        What standardises the numbers.

    Examples
    --------
    >>> import pandas as pd
    >>> from fairsk import TableEncoder
    >>> table = pd.DataFrame({"age": [30, 40, 50], "job": ["Cook", "cook ", None]})
    >>> TableEncoder().fit_transform(table)
    array([[30.,  1.],
           [40.,  1.],
           [50.,  0.]])
    """

    def __init__(self, encoding: str = "ordinal", *, categorical: Any = None) -> None:
        self.encoding = encoding
        self.categorical = categorical

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the categories and scales."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Learn the categories and scales, and return X as numbers."""
        read_option(self.encoding, "encoding", ("ordinal", "onehot"))
        X = self._read(X, reset=True)
        columns = text_columns(X)
        for position in locate(X, self.categorical, "categorical") if self.categorical else ():
            columns[position] = split_columns(take_columns(X, [position]), "X")[0]
        text = {position: _spelled(columns[position]) for position in sorted(columns)}
        self.categories_ = {}
        for position, (codes, names) in text.items():
            counts = pd.Series(np.bincount(codes % len(names), minlength=len(names)), names)
            counts = counts.groupby(level=0).sum().sort_values(ascending=False, kind="stable")
            self.categories_[position] = counts.index[counts > 1][:_MOST_CATEGORIES].tolist()
        numbers = self._numbers(X, text)
        totals = numbers.sum(axis=0)
        n_known = np.full(X.shape[1], len(numbers))
        for position in np.flatnonzero(np.isnan(totals)).tolist():
            n_known[position] -= np.isnan(numbers[:, position]).sum()
            totals[position] = np.nansum(numbers[:, position])
        # Boosted trees fail on a column that is blank in all the rows that they train on.
        if len(blank := np.flatnonzero(n_known < min(_FEWEST_VALUES, len(numbers) / 10))):
            self.categories_ |= {int(position): [] for position in blank}
            numbers = self._numbers(X, text)
        self.mean_, self.scale_ = np.zeros(X.shape[1]), np.ones(X.shape[1])
        if self.encoding == "onehot":
            self.mean_ = totals / n_known.clip(1)
            blocks = (
                _centred(numbers[rows], self.mean_) for rows in gen_batches(len(numbers), _BLOCK)
            )
            spread = np.sqrt(sum(np.einsum("ij,ij->j", b, b) for b in blocks) / n_known.clip(1))
            self.scale_ = np.where(spread > 1e-12 * np.abs(self.mean_), spread, 1)
            # A column of 0 and 1 has this variance. Standardised, a rare 1 would be enormous.
            self.scale_[np.isclose(spread**2, self.mean_ * (1 - self.mean_), atol=0)] = 1
        return self._expand(numbers)

    def transform(self, X: Any) -> Array:
        """Return X as numbers."""
        check_is_fitted(self)
        return self._expand(self._numbers(self._read(X, reset=False), {}))

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns that `transform` makes."""
        check_is_fitted(self)
        default = [f"x{position}" for position in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", default)
        names = names if input_features is None else input_features
        if self.encoding == "onehot":
            numeric = [name for i, name in enumerate(names) if i not in self.categories_]
            names = numeric + [f"{names[i]}={c}" for i, cs in self.categories_.items() for c in cs]
        return np.asarray(names, dtype=object)

    def _dot(self, X: Any, coefficients: Array) -> Array:
        """Return ``transform(X) @ coefficients``, without holding the one-hot table."""
        numbers = self._numbers(self._read(X, reset=False), {})
        if not self.categories_:
            scaled = coefficients / self.scale_
            if np.isfinite(products := numbers @ scaled).all():
                return products - self.mean_ @ scaled
        blocks = gen_batches(len(numbers), _BLOCK)
        return np.concatenate([self._expand(numbers[rows]) @ coefficients for rows in blocks])

    def _sources(self) -> Array:
        """Return the input column behind each column of the one-hot output."""
        numeric = [i for i in range(self.n_features_in_) if i not in self.categories_]
        return np.array(numeric + [i for i, names in self.categories_.items() for _ in names])

    def _read(self, X: Any, *, reset: bool) -> Any:
        X = read_table(X)
        if sparse.issparse(X):
            raise TypeError("The default models need dense X. For sparse X, pass an estimator.")
        return check_columns(self, X, reset=reset)

    def _numbers(self, X: Any, spelled: dict[int, tuple[Array, list[str]]]) -> Array:
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf" and not self.categories_:
            return X.astype(float, copy=False)
        numbers = np.empty(X.shape, order="F")
        for position, column in enumerate(split_columns(X, "X")):
            if position in self.categories_:
                codes, names = spelled.get(position) or _spelled(column)
                known = {name: code for code, name in enumerate(self.categories_[position], 1)}
                numbers[:, position] = np.array([known.get(name, 0) for name in names])[codes]
            else:
                name = getattr(column, "name", position)
                numbers[:, position] = as_numbers(column, f"Column {name!r} of X")
        return numbers

    def _expand(self, numbers: Array) -> Array:
        if self.encoding == "ordinal":
            return numbers
        numeric = [i for i in range(numbers.shape[1]) if i not in self.categories_]
        start, columns = len(numeric), numeric if self.categories_ else slice(None)
        result = np.zeros((len(numbers), start + sum(map(len, self.categories_.values()))))
        for block in gen_batches(len(numbers), _BLOCK):
            centred = _centred(numbers[block][:, columns], self.mean_[columns])
            np.divide(centred, self.scale_[columns], out=result[block, :start])
        for position, categories in self.categories_.items():
            rows = np.flatnonzero(numbers[:, position])
            result[rows, numbers[rows, position].astype(np.intp) + start - 1] = 1
            start += len(categories)
        return result

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _centred(numbers: Array, means: Array) -> Array:
    """Subtract the means, giving zero where a value is missing."""
    if np.isfinite(numbers.sum()):
        return numbers - means
    if np.isinf(numbers).any():
        raise ValueError("X contains infinity.")
    return np.nan_to_num(numbers - means, copy=False)


def text_columns(X: Any) -> dict[int, Any]:
    """Return the columns that hold categories, by position."""
    if (
        sparse.issparse(X)
        or len(getattr(X, "shape", ())) != 2
        or getattr(X, "dtype", np.dtype("O")).kind in "biufc"
    ):
        return {}
    return {i: column for i, column in enumerate(split_columns(X, "X")) if _is_text(column)}


def _is_text(column: Any) -> bool:
    if isinstance(column, nw.Series):
        if column.dtype.is_numeric() or column.dtype.is_temporal() or column.dtype == nw.Boolean:
            return False
        if column.dtype in (nw.Categorical, nw.Enum):
            return True
    elif isinstance(column.dtype, pd.CategoricalDtype):
        return True
    elif column.dtype.kind in "biufmM":
        return False
    try:
        as_numbers(column, "X")  # numbers that were saved as text or objects
    except ValueError:
        return True
    return False


def as_numbers(column: Any, name: str) -> Array:
    """Return a column of numbers, times or numerals as floats."""
    if isinstance(column, nw.Series) and column.dtype.is_temporal():
        column = column.to_numpy()
    kind = getattr(column.dtype, "kind", "")
    if kind in ("m", "M"):
        times = pd.Series(column)
        if kind == "M":
            times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
        column = times.dt.total_seconds()
    elif kind in ("O", "U", "S") or column.dtype == nw.String:
        codes, found = raw_codes(column)
        return as_floats(np.array([plain(value) for value in found], dtype=object), name)[codes]
    return as_floats(column, name)


def _spelled(column: Any) -> tuple[Array, list[str]]:
    """Return codes, and for each its category in standard spelling; missing is ``""``."""
    codes, found = raw_codes(column)
    names = [plain(value) for value in found]
    return codes.astype(np.intp, copy=False), ["" if x is None else spelling(x) for x in names]
