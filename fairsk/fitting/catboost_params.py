"""Making CatBoost's models clone, take a seed and keep quiet, as scikit-learn's do."""

import copy
from typing import Any, Self

from sklearn.frozen import FrozenEstimator

from fairsk.fitting.pipelines import comes_from
from fairsk.inputs.sampling import read_seed

_SEED_PARAMS = {"random_seed", "random_state"}
_LOG_PARAMS = {"verbose", "silent", "logging_level", "metric_period"}
_FILE_PARAMS = {"allow_writing_files", "train_dir", "save_snapshot", "snapshot_file"}


class _Uncopied:
    """`clone` wants back the very object that it passed in, and CatBoost returns a deep copy."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class _UncopiedList(_Uncopied, list[Any]):
    pass


class _UncopiedDict(_Uncopied, dict[Any, Any]):
    pass


def cloneable(estimator: Any) -> Any:
    """Return the estimator, or a copy whose CatBoost models `clone` despite lists and dicts."""
    parts = _parts(estimator)
    replacements = {
        id(part): type(part)(**{name: _uncopied(v) for name, v in part.get_params().items()})
        for part in filter(_is_catboost, parts)
    }
    frozen = {id(part): part for part in parts if isinstance(part, FrozenEstimator)}
    return copy.deepcopy(estimator, replacements | frozen) if replacements else estimator


def set_catboost_defaults(estimator: Any, random_state: Any) -> None:
    """Give each CatBoost model our seed, no log and no folder, unless its user chose otherwise."""
    for model in filter(_is_catboost, _parts(estimator)):
        if model.is_fitted():  # and so frozen
            continue
        given = model.get_params().keys()  # only those that were set
        if random_state is not None and not given & _SEED_PARAMS:
            model.set_params(random_seed=read_seed(random_state))
        if not given & _LOG_PARAMS:
            model.set_params(verbose=False)
        if not given & _FILE_PARAMS:
            model.set_params(allow_writing_files=False)


def restore_plain_params(model: Any) -> None:
    """Undo `cloneable` on an unfitted CatBoost model, so that it opens without fairsk."""
    for name, value in model.get_params().items():
        if isinstance(value, _UncopiedList | _UncopiedDict):
            model.set_params(**{name: list(value) if isinstance(value, list) else dict(value)})


def _parts(estimator: Any) -> list[Any]:
    has_params = hasattr(estimator, "get_params") and not isinstance(estimator, type)
    return [estimator, *estimator.get_params().values()] if has_params else []


def _is_catboost(part: Any) -> bool:
    return comes_from(part, "catboost") and hasattr(part, "fit")  # its metrics are parameters too


def _uncopied(value: Any) -> Any:
    if isinstance(value, dict):
        return _UncopiedDict(value)
    return _UncopiedList(value) if isinstance(value, list) else value
