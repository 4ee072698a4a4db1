"""Teaching weighted soft targets to a user's skorch net, by its own loss.

A row's loss is ``sum over classes c of targets[row, c] * loss(output[row], c)``, so whatever the
criterion was given (class weights, ``pos_weight``, ``label_smoothing``) keeps its meaning. The
targets travel beside X, which leaves y as plain labels for callbacks and stratified splits.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from skorch import NeuralNetBinaryClassifier
from torch import Tensor, nn

from fairsk.typing import Array

_BINARY_LOSSES = nn.BCELoss, nn.BCEWithLogitsLoss
_CLASS_LOSSES = nn.NLLLoss, nn.CrossEntropyLoss
_INPUTS, _TARGETS = "inputs", "soft_targets"


def has_criterion(net: Any, kinds: tuple[type, ...]) -> bool:
    """Whether the net's criterion, a class or an instance, is one of these."""
    criterion = net.criterion
    return issubclass(criterion if isinstance(criterion, type) else type(criterion), kinds)


def is_binary(net: Any) -> bool:
    """Whether the net has one output, and so wants its labels as floats."""
    return isinstance(net, NeuralNetBinaryClassifier) or has_criterion(net, _BINARY_LOSSES)


def with_targets(X: Any, targets: Array) -> dict[str, Any]:
    """Return the X for `learning_soft_targets`. A row of `targets` sums to that row's weight."""
    return {_INPUTS: X, _TARGETS: targets.astype(np.float32)}


@contextlib.contextmanager
def learning_soft_targets(net: Any) -> Iterator[None]:
    """Make the net read `with_targets` data for a while, and leave it an ordinary net."""
    if not (isinstance(net, ClassifierMixin) or has_criterion(net, _BINARY_LOSSES + _CLASS_LOSSES)):
        raise TypeError(
            f"{type(net).__name__} with this criterion is no classifier. Use skorch's "
            "NeuralNetClassifier, or put the module in a SoftLabelNet."
        )
    overrides: dict[str, Any] = {"infer": _infer, "get_loss": _soft_loss}
    vars(net).update({name: functools.partial(call, net) for name, call in overrides.items()})
    try:
        yield
    finally:
        for name in overrides:
            del vars(net)[name]


def _infer(net: Any, x: Any, **fit_params: Any) -> Any:
    inputs = x[_INPUTS] if isinstance(x, dict) and _TARGETS in x else x
    return type(net).infer(net, inputs, **fit_params)


def _soft_loss(net: Any, y_pred: Any, y_true: Tensor, X: Any = None, **options: Any) -> Tensor:
    own_loss = functools.partial(type(net).get_loss, net, y_pred, **options)
    if not isinstance(X, dict) or _TARGETS not in X:  # the user's own validation set
        return own_loss(y_true, X=X)
    criterion = net.criterion_
    if not hasattr(criterion, "reduction"):
        raise TypeError(
            f"{type(criterion).__name__} gives no loss for each row, so it cannot learn weights "
            "or soft labels. Give it a `reduction` attribute that may be 'none', as torch's have."
        )
    output = y_pred[0] if isinstance(y_pred, tuple) else y_pred
    targets = X[_TARGETS].to(output.device)
    like = output if is_binary(net) else y_true
    reduction, criterion.reduction = criterion.reduction, "none"
    try:
        by_class = [
            own_loss(torch.full_like(like, label), X=X[_INPUTS]).reshape(len(targets))
            for label in range(targets.shape[1])
        ]
    finally:
        criterion.reduction = reduction
    total = (targets * torch.stack(by_class, dim=1)).sum()
    if reduction == "sum":
        return total
    if isinstance(criterion, _CLASS_LOSSES) and criterion.weight is not None and targets.any():
        # These two divide by the rows' class weights, and not by their number.
        total = total * targets.sum() / (targets @ criterion.weight.to(targets)).sum()
    return total / len(targets)
