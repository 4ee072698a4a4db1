"""Estimators that corrupt the training labels, which a transformer cannot do."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from fairsk.fitting.base import BaseClassifier, all_or_nothing
from fairsk.fitting.inner import final_step, fit_with, requested_metadata, takes
from fairsk.fitting.state import Versioned
from fairsk.inject.corrupt import flip_labels
from fairsk.inputs.columns import check_rows, one_column
from fairsk.inputs.frames import as_table, check_columns, group_source, read_table, rewrite
from fairsk.noise.spec import LabelNoiseLike, read_noise
from fairsk.preparing import prepare
from fairsk.typing import Array, Column, ColumnNames, Columns, Estimator, Features, Seed


def _inner_has(method: str) -> Any:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class _FlipsLabels:
    noise: LabelNoiseLike
    sensitive_column: ColumnNames | None
    random_state: Seed

    def _corrupt(self, X: Any, y: Any, sensitive_features: Any) -> Any:
        groups = group_source(X, sensitive_features, self.sensitive_column)
        changes, self.realised_rates_ = flip_labels(y, self.noise, groups, self.random_state)
        return rewrite(y, changes)

    def _injects(self) -> str | None:
        return "label_noise" if read_noise(None, self.noise).has_label_noise else None

    @property
    def _needs_groups(self) -> bool:
        return getattr(self.noise, "_strata", None) is not None

    def _refuse_unused(self, sensitive_features: Any) -> None:
        if sensitive_features is not None and not self._needs_groups:
            raise TypeError(
                "sensitive_features was passed, but nothing uses it: the noise does not depend "
                "on the group, and no estimator here takes it."
            )


class LabelNoiseClassifier(_FlipsLabels, BaseClassifier):
    """Fit a classifier on labels that are flipped at random.

    Validation and test labels stay clean, so score it with **no** noise model.

    Parameters
    ----------
    estimator : estimator
        The classifier to fit.
    noise : float or LabelNoise, default=0.1
        How the labels flip.
    sensitive_column : str, int or list, default=None
        Columns of X with the groups, for noise that depends on them. They are kept from
        ``estimator``, unless it has a ``sensitive_column`` itself; if it takes
        ``sensitive_features``, it gets them as that.
    random_state : int or RandomState, default=None
        Seeds the flips, and ``estimator`` if it has no seed of its own.

    Attributes
    ----------
    estimator_ : estimator
        The fitted classifier.
    realised_rates_ : dict
        The share of each true label that was flipped.
    classes_ : ndarray
        The labels.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairsk import LabelNoiseClassifier
    >>> from fairsk.datasets import make_biased_classification
    >>> X, y, _ = make_biased_classification(5000, random_state=0)
    >>> model = LabelNoiseClassifier(LogisticRegression(), {0: 0.0, 1: 0.3}, random_state=0)
    >>> round(model.fit(X, y).realised_rates_[1], 1)
    0.3
    """

    def __init__(
        self,
        estimator: Estimator,
        noise: LabelNoiseLike = 0.1,
        *,
        sensitive_column: ColumnNames | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.noise = noise
        self.sensitive_column = sensitive_column
        self.random_state = random_state

    @all_or_nothing
    def fit(
        self,
        X: Features,
        y: Column,
        *,
        sample_weight: Column | None = None,
        sensitive_features: Columns | None = None,
        **metadata: Any,
    ) -> Self:
        """Flip the labels and fit the estimator on them.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n, n_features)
            Whatever the estimator takes.
        y : array-like of shape (n,)
            The clean labels, which are left as they are.
        sample_weight : array-like of shape (n,), default=None
            Weights for the estimator.
        sensitive_features : array-like, default=None
            Groups, for the noise and for an estimator that takes them.
        **metadata
            Other arguments for the estimator's ``fit``.

        Returns
        -------
        self
        """
        inner_column = getattr(final_step(self.estimator), "sensitive_column", None)
        hidden = self.sensitive_column if inner_column is None else None
        X, labels, weights = self._read_training_data(
            X, y, sample_weight, hidden, sensitive_features
        )
        groups = group_source(X, sensitive_features, self.sensitive_column)
        noisy = self._corrupt(X, self.classes_[labels.codes], sensitive_features)
        if (
            groups is not None
            and inner_column is None
            and takes(self.estimator, "sensitive_features")
        ):
            metadata["sensitive_features"] = groups
        else:
            self._refuse_unused(sensitive_features)
        estimator = prepare(self.estimator, self.random_state)
        self.estimator_ = fit_with(estimator, self._without_groups(X), noisy, weights, **metadata)
        self.classes_ = getattr(self.estimator_, "classes_", self.classes_)
        return self

    def predict(self, X: Features) -> Array:
        """Return the estimator's predictions."""
        return np.ravel(self._call("predict", X))  # CatBoost gives a column for several classes

    @available_if(_inner_has("predict_proba"))
    def predict_proba(self, X: Features) -> Array:
        """Return the estimator's probabilities."""
        return self._call("predict_proba", X)

    @available_if(_inner_has("decision_function"))
    def decision_function(self, X: Features) -> Array:
        """Return the estimator's scores."""
        return self._call("decision_function", X)

    def get_metadata_routing(self) -> Any:
        """Return the requests for metadata: the noise's, and the estimator's."""
        request = super().get_metadata_routing()
        names = requested_metadata(self.estimator)
        if self._needs_groups:
            names.add("sensitive_features")
        if self.sensitive_column is not None:
            names.discard("sensitive_features")
        for name in names | {"sensitive_features"}:
            if request.fit.requests.get(name) is None:  # what the user has set stands
                request.fit.add_request(param=name, alias=name in names)
        return request

    def _call(self, method: str, X: Any) -> Array:
        check_is_fitted(self)
        X = as_table(X)
        # Only the estimator knows whether a narrower X just lacks a group column of its own.
        whole = getattr(X, "shape", ())[1:2] == (getattr(self, "n_features_in_", None),)
        features = self._read_features(X) if self._hidden or whole else X
        return getattr(self.estimator_, method)(features)

    def _inner_models(self) -> list[Any]:
        return [self.estimator]


class LabelNoiseSampler(_FlipsLabels, Versioned):
    """Flip training labels at random, as a step of imbalanced-learn's Pipeline.

    It has no ``transform``, so scikit-learn's Pipeline, which cannot change y, refuses it.
    Use :class:`LabelNoiseClassifier` there.

    Parameters
    ----------
    noise : float or LabelNoise, default=0.1
        How the labels flip.
    sensitive_column : str, int or list, default=None
        Columns of X with the groups, for noise that depends on them. They stay in X.
    random_state : int or RandomState, default=None
        The seed.

    Attributes
    ----------
    realised_rates_ : dict
        The share of each true label that was flipped.

    Examples
    --------
    >>> from fairsk import LabelNoiseSampler
    >>> LabelNoiseSampler(noise=1.0).fit_resample([[1], [2]], ["no", "yes"])
    ([[1], [2]], ['yes', 'no'])
    """

    def __init__(
        self,
        noise: LabelNoiseLike = 0.1,
        *,
        sensitive_column: ColumnNames | None = None,
        random_state: Seed = None,
    ) -> None:
        self.noise = noise
        self.sensitive_column = sensitive_column
        self.random_state = random_state

    def fit(self, X: Features, y: Column, sensitive_features: Columns | None = None) -> Self:
        """Draw the flips and record their rates, without returning the data."""
        self.fit_resample(X, y, sensitive_features)
        return self

    def fit_resample(
        self, X: Features, y: Column, sensitive_features: Columns | None = None
    ) -> tuple[Any, Any]:
        """Return X as it is, and a copy of y with flips."""
        if y is None:
            raise ValueError("LabelNoiseSampler requires y to be passed, but the target y is None.")
        self._refuse_unused(sensitive_features)
        table = read_table(X)
        check_rows(X=table, y=one_column(y, "y"))
        noisy = self._corrupt(
            table, y if isinstance(y, list | tuple) else as_table(y), sensitive_features
        )
        check_columns(self, table, reset=True)
        return X, noisy

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        tags.target_tags.required = True
        return tags
