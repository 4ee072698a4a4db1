"""A user's own skorch net, made to behave as a scikit-learn classifier that learns soft labels."""

import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from skorch.dataset import ValidSplit
from torch import nn

from fairsk.fitting.base import BaseClassifier
from fairsk.inputs.frames import column_names
from fairsk.inputs.sampling import draw_rows, random_stream, read_seed
from fairsk.neural.devices import own_generators, usable_device
from fairsk.neural.loop import as_logits
from fairsk.neural.soft_targets import has_criterion, is_binary, learning_soft_targets, with_targets
from fairsk.typing import Array


class SoftTargetLoss(nn.Module):
    """The criterion that nets stored by release 0.1 name. They need it only to open."""


class SkorchClassifier(BaseClassifier):
    """Holds a skorch net, and gives it the dtypes, labels, shuffling and seed that it lacks.

    A module *instance* starts from the weights it has; pass the class for fresh ones.
    """

    _decides_by_logits = True

    def __init__(self, net: Any, random_state: Any = None) -> None:
        self.net = net
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sample_weight: Any = None) -> Self:
        """Fit with the net's own criterion, or as soft labels if there are weights."""
        X, labels, weights = self._read_training_data(X, y, sample_weight)
        if weights is not None:
            targets = np.eye(len(self.classes_))[labels.codes]
            return self.fit_soft_labels(X, targets, classes=self.classes_, sample_weight=weights)
        net = clone(self.net)
        return self._train(net, _as_input(X), _as_labels(net, labels.codes))

    def fit_soft_labels(
        self, X: Any, targets: Array, *, classes: Array, sample_weight: Array | None = None
    ) -> Self:
        """Fit to targets[row, class]."""
        # Callbacks that score, and stratified splits, need hard labels. The likeliest class
        # could be the same in every row, so each row's is drawn from its targets.
        rng = random_stream(self.random_state, "hard labels")
        net = clone(self.net)
        labels = _as_labels(net, draw_rows(targets, np.arange(len(targets)), rng))
        if sample_weight is not None:
            targets = targets * (sample_weight / sample_weight.mean())[:, None]
        self.classes_ = classes
        with learning_soft_targets(net):
            return self._train(net, with_targets(_as_input(X), targets), labels)

    def decision_function(self, X: Any) -> Array:
        """Return logits[row, class]; for two classes, their difference."""
        logits = net_logits(self.net_, X)
        return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities[row, class]."""
        return softmax(net_logits(self.net_, X), axis=1)

    def _train(self, net: Any, X: Any, y: Array | None) -> Self:
        if not hasattr(net, "iterator_train__shuffle"):
            net.set_params(iterator_train__shuffle=True)
        seed, split = read_seed(self.random_state), net.train_split
        if isinstance(split, ValidSplit) and isinstance(split.cv, float):  # a share is shuffled
            split.random_state = seed if split.random_state is None else split.random_state
        with own_generators(seed, net.device):
            self.net_ = net.fit(X, y)
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Store the net as on the CPU, from where it opens on any machine."""
        state = dict(super().__getstate__())
        if "net_" in state and str(self.net_.device) != "cpu":
            state["net_"] = _moved(copy.deepcopy(self.net_), "cpu")
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if hasattr(self, "net_") and (device := usable_device(self.net.device)) != "cpu":
            _moved(self.net_, device)


def adapt(model: Any) -> Any:
    """Wrap a skorch net, or the one that ends a Pipeline."""
    if not isinstance(model, Pipeline):
        return SkorchClassifier(model)
    name, last = model.steps[-1]
    return clone(model).set_params(**{name: adapt(last)})


def net_logits(net: Any, X: Any) -> Array:
    """Return a fitted skorch net's logits[row, class]."""
    output = net.forward(_as_input(X))
    return as_logits(output, _gives_logits(net)).double().numpy()


def _moved(net: Any, device: Any) -> Any:
    """Move a fitted net in place. Its optimiser starts afresh, as its state cannot be moved."""
    for part in vars(net).values():
        if isinstance(part, nn.Module):
            part.to(device)
    net.device = device
    return net.initialize_optimizer()


def _as_labels(net: Any, codes: Array) -> Array:
    return codes.astype(np.float32 if is_binary(net) else np.int64)


def _gives_logits(net: Any) -> bool:
    # With NLLLoss, skorch expects probabilities and takes their logarithm itself.
    default = not has_criterion(net, (nn.NLLLoss, nn.BCELoss))
    return bool(getattr(net, "criterion__gives_logits", default))  # as release 0.1 stored it


def _as_input(X: Any) -> Any:
    """Return X as float32, unless it is an array of integers, which may index an embedding."""
    X = X.toarray() if sparse.issparse(X) else X
    if column_names(X) is not None or (isinstance(X, np.ndarray) and X.dtype.kind not in "iu"):
        return np.array(X, dtype=np.float32)
    return X
