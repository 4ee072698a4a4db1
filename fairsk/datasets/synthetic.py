"""Generated data whose groups and base rates are known."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_scalar

from fairsk.inputs.sampling import draw_rows, random_stream
from fairsk.typing import Array, Seed


def make_biased_classification(
    n_samples: int = 1000,
    n_features: int = 10,
    *,
    n_groups: int | None = None,
    n_classes: int = 2,
    group_shares: ArrayLike | None = None,
    base_rates: ArrayLike | None = None,
    class_sep: float = 2.0,
    group_sep: float = 2.0,
    random_state: Seed = None,
) -> tuple[Array, Array, Array]:
    """Make data on which an accurate model treats groups differently.

    The first half of the features reveals the class, and the second half the group. Base
    rates differ between groups, so a model gains by using the second half.

    Parameters
    ----------
    n_samples, n_features : int, default=1000, 10
        The size of X; two features at least.
    n_groups : int, default=None
        By default the length of ``group_shares`` or ``base_rates``, or else 2.
    n_classes : int, default=2
        The number of classes.
    group_shares : array-like of shape (n_groups,), default=None
        The groups' shares of the population; equal by default.
    base_rates : array-like of shape (n_groups,) or (n_groups, n_classes), default=None
        Each group's share of the last class, or of every class. By default the share of
        the last class runs from half to one and a half times ``1 / n_classes``.
    class_sep, group_sep : float, default=2.0
        The distance between two classes, or groups, in standard deviations. It is exact for
        two of them and typical for more.
    random_state : int or RandomState, default=None
        The seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    y, groups : ndarray of shape (n_samples,)
        Integers from 0.

    Examples
    --------
    >>> from fairsk.datasets import make_biased_classification
    >>> X, y, groups = make_biased_classification(20_000, base_rates=[0.2, 0.5], random_state=0)
    >>> [round(float(y[groups == group].mean()), 1) for group in (0, 1)]
    [0.2, 0.5]
    """
    if n_groups is None:
        given = [np.asarray(values) for values in (group_shares, base_rates) if values is not None]
        n_groups = len(given[0]) if given else 2
    sizes = {"n_samples": n_samples, "n_features": n_features, "n_classes": n_classes}
    for name, value in {**sizes, "n_groups": n_groups}.items():
        check_scalar(value, name, numbers.Integral, min_val=1 if name == "n_samples" else 2)
    shares = np.full(n_groups, 1 / n_groups) if group_shares is None else group_shares
    rates = np.linspace(0.5, 1.5, n_groups) / n_classes if base_rates is None else base_rates
    rates = np.asarray(rates, dtype=float)
    if rates.ndim == 1:
        rates = np.column_stack([*[(1 - rates) / (n_classes - 1)] * (n_classes - 1), rates])
    shares = _distribution(shares, "group_shares", (n_groups,))
    rates = _distribution(rates, "base_rates", (n_groups, n_classes))

    rng = random_stream(random_state, "make_biased_classification")
    groups = draw_rows(shares[None], np.zeros(n_samples, dtype=np.intp), rng)
    y = draw_rows(rates, groups, rng)
    X = rng.standard_normal((n_samples, n_features))
    half = (n_features + 1) // 2
    X[:, :half] += class_sep * _centres(n_classes, half)[y]
    X[:, half:] += group_sep * _centres(n_groups, n_features - half)[groups]
    return X, y, groups


def _distribution(values: Any, name: str, shape: tuple[int, ...]) -> Array:
    values = np.asarray(values, dtype=float)
    if values.shape != shape or values.min() < 0 or not np.allclose(values.sum(axis=-1), 1):
        raise ValueError(f"{name} must give probabilities of shape {shape} that sum to 1.")
    return values


def _centres(count: int, width: int) -> Array:
    """Return points about 1 apart, the same for every seed so that samples share a population."""
    points = np.random.default_rng([count, width]).standard_normal((count, width))
    points -= points.mean(axis=0)
    return points / np.sqrt(2 * (points**2).sum() / (count - 1))
