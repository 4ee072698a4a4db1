"""The model that estimators use when they are given none."""

from typing import Any

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline

from fairsk.fitting.encoder import TableEncoder, text_columns


def default_model(X: Any = None, **settings: Any) -> Pipeline:
    """Return boosted trees that take X as it is, strings and missing values included."""
    categorical = None if X is None else list(text_columns(X))
    model = HistGradientBoostingClassifier(categorical_features=categorical or None, **settings)
    return Pipeline([("encode", TableEncoder()), ("model", model)])
