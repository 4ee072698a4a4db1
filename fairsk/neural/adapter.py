"""A user's own skorch net, made to behave as a scikit-learn classifier that learns soft labels."""

from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from skorch.dataset import Dataset, ValidSplit
from torch import Tensor, nn

from fairsk.fitting.base import BaseClassifier
from fairsk.inputs.frames import column_names
from fairsk.inputs.sampling import read_seed
from fairsk.neural.loop import as_logits
from fairsk.typing import Array


class SoftTargetLoss(nn.Module):
    """Cross-entropy against weighted soft targets, for a module written for another criterion."""

    def __init__(self, gives_logits: bool, weight: Any = None) -> None:
        super().__init__()
        self.gives_logits, self.weight = gives_logits, weight

    def forward(self, output: Tensor, targets: Tensor) -> Tensor:
        """Return the mean loss. A row of `targets` sums to that row's weight."""
        if self.weight is not None:
            targets = targets * torch.as_tensor(self.weight).to(targets)
        return nn.functional.cross_entropy(as_logits(output, self.gives_logits), targets)


class SkorchClassifier(BaseClassifier):
    """Holds a skorch net, and gives it the dtypes, labels, shuffling and seed that it lacks.

    A module *instance* starts from the weights it has; pass the class for fresh ones.
    """

    _decides_by_logits = True

    def __init__(self, net: Any, random_state: Any = None) -> None:
        self.net = net
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit with the net's own criterion, or as soft labels if there are weights."""
        X, labels, weights = self._read_training_data(X, y, sample_weight)
        if weights is not None:
            targets = np.eye(len(self.classes_))[labels.codes]
            return self.fit_soft_labels(X, targets, classes=self.classes_, sample_weight=weights)
        binary = _has_criterion(self.net, (nn.BCELoss, nn.BCEWithLogitsLoss))
        codes = labels.codes.astype(np.float32 if binary else np.int64)
        return self._train(clone(self.net), _as_input(X), codes)

    def fit_soft_labels(
        self, X: Any, targets: Array, *, classes: Array, sample_weight: Array | None = None
    ) -> Self:
        """Fit to targets[row, class]."""
        known = nn.NLLLoss, nn.CrossEntropyLoss, nn.BCELoss, nn.BCEWithLogitsLoss
        if not _has_criterion(self.net, known):
            raise TypeError(
                "A skorch net learns soft labels or weights only if its criterion is one of "
                f"{[kind.__name__ for kind in known]}. Or put its module in a SoftLabelNet."
            )
        net = clone(self.net)
        net.set_params(criterion=SoftTargetLoss, criterion__gives_logits=_gives_logits(net))
        net.callbacks__valid_acc = None  # accuracy needs hard labels
        if isinstance(split := net.train_split, ValidSplit) and split.stratified:
            net.train_split = ValidSplit(split.cv, random_state=split.random_state)
        if sample_weight is not None:
            targets = targets * (sample_weight / sample_weight.mean())[:, None]
        self.classes_ = classes
        return self._train(net, Dataset(_as_input(X), targets.astype(np.float32)), None)

    def decision_function(self, X: Any) -> Array:
        """Return logits[row, class]."""
        return net_logits(self.net_, X)

    def predict_proba(self, X: Any) -> Array:
        """Return probabilities[row, class]."""
        return softmax(self.decision_function(X), axis=1)

    def _train(self, net: Any, X: Any, y: Array | None) -> Self:
        if not hasattr(net, "iterator_train__shuffle"):
            net.set_params(iterator_train__shuffle=True)
        with torch.random.fork_rng():
            torch.manual_seed(read_seed(self.random_state))
            self.net_ = net.fit(X, y)
        return self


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


def _has_criterion(net: Any, kinds: tuple[type, ...]) -> bool:
    return issubclass(
        net.criterion if isinstance(net.criterion, type) else type(net.criterion), kinds
    )


def _gives_logits(net: Any) -> bool:
    # With NLLLoss, skorch expects probabilities and takes their logarithm itself.
    default = not _has_criterion(net, (nn.NLLLoss, nn.BCELoss))
    return bool(getattr(net, "criterion__gives_logits", default))


def _as_input(X: Any) -> Any:
    """Return X as float32, unless it is an array of integers, which may index an embedding."""
    X = X.toarray() if sparse.issparse(X) else X
    if column_names(X) is not None or (isinstance(X, np.ndarray) and X.dtype.kind not in "iu"):
        return np.array(X, dtype=np.float32)
    return X
