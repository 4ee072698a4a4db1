"""The checks on X and y that every classifier here makes, and the group column's removal."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, column_or_1d, get_tags
from sklearn.utils.validation import check_is_fitted

from fairsk.fitting.state import Versioned
from fairsk.inputs.columns import Coded, check_rows, one_column, show, split_columns
from fairsk.inputs.frames import (
    as_table,
    check_columns,
    column_names,
    drop_columns,
    group_source,
    locate,
    take_columns,
)
from fairsk.inputs.labels import encode_label_column
from fairsk.inputs.values import read_weights
from fairsk.typing import Array, Features

Fit = TypeVar("Fit", bound=Callable[..., Any])


def all_or_nothing(fit: Fit) -> Fit:
    """Make a `fit` that fails leave the estimator as it was, not half refitted."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = vars(self).copy()
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            self.__dict__ = before
            raise

    return cast(Fit, guarded)


def group_columns(groups: Any) -> list[Any]:
    """Return the sensitive columns. Those of a dict take its keys as names."""
    columns = split_columns(groups, "sensitive_features")
    if not isinstance(groups, Mapping):
        return columns
    return [pd.Series(np.asarray(column), name=name) for name, column in zip(groups, columns)]


class BaseClassifier(ClassifierMixin, Versioned):
    """A classifier that hands X to its models untouched, less the group column."""

    _binary_only: ClassVar[bool] = False
    _takes_missing_labels: ClassVar[bool] = False

    classes_: Array
    n_features_in_: int

    def predict(self, X: Features) -> Array:
        """Return the likeliest class of each row, in the labels that were fitted."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _read_training_data(
        self, X: Any, y: Any, sample_weight: Any, sensitive_column: Any = None, groups: Any = None
    ) -> tuple[Any, Coded, Array | None]:
        """Check the data, record its shape and classes, and return X, coded y and the weights."""
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None.")
        if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
            column_or_1d(y, warn=True)
        column = one_column(y, "y")
        X, weights = self._read_rows(X, column, sample_weight, sensitive_column, groups)
        labels = encode_label_column(column, "y", allow_missing=self._takes_missing_labels)
        if self._binary_only and len(labels.values) > 2:
            raise ValueError(
                f"Only binary classification is supported. {type(self).__name__} is binary "
                f"only, and y has {len(labels.values)} classes: {show(labels.values)}."
            )
        used = np.bincount(labels.codes, weights)[: len(labels.values)]
        if np.count_nonzero(used) < 2:
            raise ValueError("A classifier needs two classes or more, but y has only one class.")
        # One row of each class gives the labels in the user's own dtype.
        first = [int(np.argmax(labels.codes == code)) for code in range(len(labels.values))]
        examples = np.asarray(column.iloc[first] if hasattr(column, "iloc") else column[first])
        if examples.dtype == object and not isinstance(labels.values[-1], str):
            examples = np.array(examples.tolist())
        self.classes_ = examples
        return X, labels, weights

    def _read_rows(
        self, X: Any, y: Any, sample_weight: Any, sensitive_column: Any = None, groups: Any = None
    ) -> tuple[Any, Array | None]:
        """Start a fit afresh: check that the rows match, and record the columns of X."""
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)
        X = as_table(X)
        weights = None if sample_weight is None else one_column(sample_weight, "sample_weight")
        columns = [] if groups is None else split_columns(groups, "sensitive_features")
        first = columns[0] if columns else None
        check_rows(X=X, y=y, sample_weight=weights, sensitive_features=first)
        self._hidden = [] if sensitive_column is None else locate(X, sensitive_column)
        if hasattr(X, "shape"):
            check_columns(self, X, reset=True)
        return X, read_weights(weights)

    def _read_with_groups(
        self, X: Any, y: Any, sample_weight: Any, sensitive_features: Any
    ) -> tuple[Any, Coded, Array | None, list[Any]]:
        """Return the features, coded y, the weights and the group columns, which must exist."""
        column = vars(self)["sensitive_column"]
        X, labels, weights = self._read_training_data(
            X, y, sample_weight, column, sensitive_features
        )
        if (groups := group_source(X, sensitive_features, column)) is None:
            raise ValueError(
                f"{type(self).__name__} needs groups to be fair to. Pass sensitive_features to "
                "fit, or set sensitive_column."
            )
        return self._without_groups(X), labels, weights, group_columns(groups)

    def _without_groups(self, X: Any) -> Any:
        return drop_columns(X, self._hidden) if self._hidden else X

    def _read_features(self, X: Any) -> Any:
        """Check X at prediction, where it may or may not have the group column."""
        check_is_fitted(self)
        X = as_table(X)
        shape = getattr(X, "shape", None)
        if shape is None or len(shape) == 1:  # documents or a dataset, or an inner model's error
            return X
        names, expected = column_names(X), getattr(self, "feature_names_in_", None)
        if self._hidden and names is not None and expected is not None:
            hidden = set(expected[self._hidden])
            kept = [position for position, name in enumerate(names) if name not in hidden]
            wanted = [name for name in expected if name not in hidden]
            if [names[position] for position in kept] != wanted:
                raise ValueError(
                    f"The feature names should match those that were passed during fit, in "
                    f"order: {show(wanted)}, but X has {show(names)}."
                )
            return X if len(kept) == len(names) else take_columns(X, kept)
        if self._hidden and shape[1] == self.n_features_in_ - len(self._hidden):
            return X
        return self._without_groups(check_columns(self, X, reset=False))

    def _inner_models(self) -> list[Any]:
        """Return the estimators whose limits on X are this one's."""
        return []

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = not self._binary_only
        inner = [_input_tags(model) for model in self._inner_models()]
        tags.input_tags.sparse = bool(inner) and all(sparse for sparse, _, _ in inner)
        tags.input_tags.allow_nan = all(allow_nan for _, allow_nan, _ in inner)
        tags.input_tags.string = all(string for _, _, string in inner)
        return tags


def _input_tags(model: Any) -> tuple[bool, bool, bool]:
    """Whether a model takes sparse X, NaN and strings. None is the default model."""
    if model is None:
        return False, True, True
    if not hasattr(model, "__sklearn_tags__"):
        return False, False, False
    tags = get_tags(model).input_tags
    return tags.sparse, tags.allow_nan, tags.string
