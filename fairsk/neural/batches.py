"""Cutting data into batches, without a DataLoader's cost for each row."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from fairsk.typing import Array


class Batch(NamedTuple):
    """Inputs, targets[row, class], weights, and whatever else a loss needs[row, :]."""

    X: Tensor
    targets: Tensor
    weights: Tensor
    side: Tensor


class Rows:
    """Some rows of a tensor or Dataset, with their targets. Tensors stay on the device."""

    def __init__(self, X: Any, columns: list[Tensor], rows: Array) -> None:
        self.X, self.columns, self.rows = X, columns, torch.from_numpy(rows)

    def batches(self, size: int, *, shuffle: bool) -> Iterator[Batch]:
        """Yield batches of nearly equal size, so that none is too small for its statistics."""
        order = self.rows[torch.randperm(len(self.rows))] if shuffle else self.rows
        count, device = -(-len(order) // size), self.columns[0].device
        on_device = order.to(device)
        parts = [column[on_device].tensor_split(count) for column in self.columns]
        rows = (on_device if isinstance(self.X, Tensor) else order).tensor_split(count)
        for X, *rest in zip(read_inputs(self.X, rows, device), *parts):
            yield Batch(X, *rest)


def as_tensor(X: Any, device: Any, dtype: Any = np.float32) -> Any:
    """Return an array as a tensor, leaving a Dataset as it is. Integers keep their type."""
    if not isinstance(X, np.ndarray):
        return X
    wanted = X.dtype if X.dtype.kind in "iu" else dtype
    return torch.from_numpy(np.require(X, wanted, ["C", "W"])).to(device)


def read_inputs(X: Any, rows: tuple[Tensor, ...], device: Any) -> Iterator[Tensor]:
    """Yield the inputs of each set of rows. Images of bytes are scaled to [0, 1]."""
    if isinstance(X, Tensor):
        batches: Any = (X.index_select(0, part.to(X.device)) for part in rows)
    else:
        loader = DataLoader(X, batch_sampler=[part.tolist() for part in rows])
        batches = (item[0] if isinstance(item, list | tuple) else item for item in loader)
        batches = (batch.float() if batch.is_floating_point() else batch for batch in batches)
    for batch in batches:
        batch = batch.to(device)
        yield batch / 255 if batch.dtype == torch.uint8 and batch.ndim > 2 else batch
