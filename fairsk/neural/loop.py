"""The one training loop of all our networks."""

from typing import Any, Self

import torch
from skorch import NeuralNet
from torch import Tensor, nn
from tqdm.auto import trange

from fairsk.neural.batches import Batch, Rows


class SoftCrossEntropy(nn.Module):
    """The weighted mean cross-entropy against soft targets. Other losses build on it."""

    def forward(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return the batch's loss."""
        return (batch.weights * self.row_losses(logits, batch)).mean()

    def row_losses(self, logits: Tensor, batch: Batch) -> Tensor:
        """Return each row's cross-entropy."""
        return nn.functional.cross_entropy(logits, batch.targets, reduction="none")


class BatchNet(NeuralNet):
    """A skorch net whose history and callbacks run once an epoch, not once a batch."""

    def __init__(self, *args: Any, mixed_precision: bool = False, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.mixed_precision = mixed_precision

    def get_default_callbacks(self) -> list[Any]:
        """Return none: the defaults read records of batches."""
        return []

    def fit_loop(self, X: Rows, y: Rows | None = None, epochs: Any = None, **_: Any) -> Self:
        """Train on the rows X, and validate on the rows y."""
        for _epoch in (
            bar := trange(epochs or self.max_epochs, desc="Epochs", disable=not self.verbose)
        ):
            self.notify("on_epoch_begin")
            losses = {"train_loss": self._run(X, training=True)}
            if y is not None:
                with torch.no_grad():
                    losses["valid_loss"] = self._run(y, training=False)
            for name, loss in losses.items():
                self.history.record(name, loss)
            bar.set_postfix(losses, refresh=False)
            try:
                self.notify("on_epoch_end")
            except KeyboardInterrupt:  # how skorch's callbacks stop the training
                break
        return self

    def _run(self, rows: Rows, *, training: bool) -> float:
        self.module_.train(training)
        self.criterion_.train(training)
        device = torch.device(self.device).type
        losses = []
        for batch in rows.batches(self.batch_size, shuffle=training):
            with torch.autocast(device, torch.bfloat16, enabled=self.mixed_precision):
                output = self.module_(batch.X)
            loss = self.criterion_(as_logits(output).float(), batch)
            if training:
                self.optimizer_.zero_grad()
                loss.backward()
                self.optimizer_.step()
            losses.append(loss.detach())  # reading it here would make a GPU wait
        mean = torch.stack(losses).mean().item()
        if not abs(mean) < torch.inf:
            raise ValueError("The loss is NaN or infinite. Check X for such values, or lower lr.")
        return mean


def as_logits(output: Any, gives_logits: bool = True) -> Tensor:
    """Return a module's output as logits[row, class]; one column is the second of two classes."""
    output = output[0] if isinstance(output, tuple) else output
    output = output if output.ndim == 2 else output.reshape(len(output), -1)
    if output.shape[1] == 1:
        output = torch.cat([torch.zeros_like(output) if gives_logits else 1 - output, output], 1)
    return output if gives_logits else output.clamp_min(1e-12).log()
