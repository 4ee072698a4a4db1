"""Seeding one torch device, and choosing one for a stored network."""

import contextlib
from collections.abc import Iterator
from typing import Any

import torch


@contextlib.contextmanager
def own_generators(seed: int, device: Any) -> Iterator[None]:
    """Seed the CPU's generator and the device's for a while. `torch.manual_seed` seeds all GPUs."""
    device = torch.device(device or "cpu")
    with contextlib.ExitStack() as restore:
        restore.callback(torch.set_rng_state, torch.get_rng_state())
        torch.default_generator.manual_seed(seed)
        if device.type != "cpu":
            backend = torch.get_device_module(device)
            restore.callback(backend.set_rng_state, backend.get_rng_state(device), device)
            backend.set_rng_state(torch.Generator(device).manual_seed(seed).get_state(), device)
        yield


def usable_device(device: Any) -> Any:
    """Return the device if this machine has it, and otherwise the CPU."""
    wanted = torch.device(device or "cpu")
    present = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    if present is None or present.type != wanted.type:
        return "cpu"
    return device if not wanted.index or wanted.index < torch.accelerator.device_count() else "cpu"
