"""Networks on machines with other devices, which are mocked."""

import pickle
from unittest import mock

import numpy as np
import pytest
import torch
from skorch import NeuralNetBinaryClassifier

from fairsk.neural import SoftLabelNet
from fairsk.neural.devices import usable_device
from fairsk.preparing import prepare


@pytest.fixture(params=["ours", "skorch"])
def model(request):
    if request.param == "ours":
        return SoftLabelNet(hidden=(4,), max_epochs=1, random_state=0)
    return prepare(NeuralNetBinaryClassifier(torch.nn.Linear(6, 1), max_epochs=1, verbose=0), 0)


def machine_with(kind):
    return mock.patch.multiple(
        torch.accelerator,
        is_available=lambda: True,
        current_accelerator=lambda *_, **__: torch.device(kind),
        device_count=lambda: 1,
    )


def test_a_cpu_fit_leaves_every_generator_alone(model, biased):
    before = torch.get_rng_state()
    with mock.patch.object(torch.cuda, "manual_seed_all") as seed_gpus:
        model.fit(*biased[:2])
    seed_gpus.assert_not_called()
    assert torch.get_rng_state().equal(before)


@pytest.mark.parametrize(("stored_on", "opened_on"), [("cuda", "mps"), ("mps", "cuda")])
def test_a_net_opens_on_a_machine_with_another_accelerator(model, biased, stored_on, opened_on):
    expected = model.fit(*biased[:2]).predict_proba(biased[0])
    getattr(model, "net", model).device = model.net_.device = stored_on
    # Copying a skorch net loads its tensors on its device, so this build must seem to have it.
    with mock.patch("skorch.net.get_map_location", return_value="cpu"):
        stored = pickle.dumps(model)
    with machine_with(opened_on):
        opened = pickle.loads(stored)
    np.testing.assert_allclose(opened.predict_proba(biased[0]), expected)
    assert model.net_.device == stored_on


def test_a_device_is_kept_only_if_the_machine_has_it():
    with machine_with("cuda"):
        chosen = [usable_device(device) for device in ("cuda", "cuda:0", "cuda:1", "mps", "cpu")]
    assert chosen == ["cuda", "cuda:0", "cpu", "cpu", "cpu"]
