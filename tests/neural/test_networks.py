import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy.special import softmax
from torch import nn
from torch.utils.data import Dataset

from fairsk import FairDistillClassifier, corrupt_groups, equalized_odds_gap
from fairsk.datasets import make_biased_classification
from fairsk.neural import DistributionMatchingClassifier, SoftLabelNet

QUICK = {"hidden": (16,), "lr": 0.02, "max_epochs": 10, "random_state": 0}


def convolutional():
    return nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 1))


def image(row):
    """Noise, with the top or the bottom half brighter."""
    pixels = np.random.default_rng(row).integers(0, 150, (1, 8, 8), dtype=np.uint8)
    pixels[:, 4 * (row % 2) : 4 + 4 * (row % 2)] += 60
    return pixels


class Drawn(Dataset):
    def __len__(self):
        return 200

    def __getitem__(self, row):
        return image(row), row % 2


IMAGES, LABELS = np.array([image(row) for row in range(200)]), np.arange(200) % 2


def test_a_raw_frame_with_words_as_labels(adult, capsys):
    X, y = adult[0], np.array(["low", "high"])[adult[1]]
    model = SoftLabelNet(verbose=1, **QUICK).fit(X[:3000], y[:3000])
    assert "10/10" in capsys.readouterr().err
    assert pickle.loads(pickle.dumps(model)).score(X[3000:], y[3000:]) > 0.8


def test_the_seed_decides_everything_and_torchs_own_is_left_alone(biased):
    state = torch.get_rng_state()
    first, same, other = (
        SoftLabelNet(**{**QUICK, "random_state": s}).fit(*biased[:2]).predict_proba(biased[0])
        for s in (0, 0, 1)
    )
    assert (first == same).all()
    assert (first != other).any()
    assert torch.get_rng_state().equal(state)


def test_soft_targets_and_weights_are_learned_natively():
    X = np.zeros((512, 1))
    targets = np.repeat([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], 256, axis=0)
    model = SoftLabelNet(**{**QUICK, "max_epochs": 60}).fit_soft_labels(
        X, targets, sample_weight=np.repeat([2, 1], 256)
    )
    assert model.predict_proba(X[:1])[0] == pytest.approx([0.5, 0.2, 0.3], abs=0.02)
    with pytest.raises(ValueError, match="sum to 1"):
        model.fit_soft_labels(X, 2 * targets)


def test_early_stopping_ends_an_overfit():
    X, y = np.random.default_rng(0).normal(size=(300, 30)), np.arange(300) % 2
    model = SoftLabelNet(early_stopping=True, patience=2, lr=0.01, random_state=0).fit(X, y)
    assert model.n_iter_ < 15
    assert model.score(X, y) < 0.95


@pytest.mark.parametrize(
    "options", [{}, {"module": convolutional}, {"module": convolutional(), "mixed_precision": True}]
)
def test_images_in_an_array_or_a_dataset_give_one_model(options):
    from_array = SoftLabelNet(**QUICK, batch_size=32, **options).fit(IMAGES, LABELS)
    from_dataset = SoftLabelNet(**QUICK, batch_size=32, **options).fit(Drawn())
    assert from_array.score(IMAGES, LABELS) > 0.95
    assert from_dataset.score(Drawn(), LABELS) > 0.95


@pytest.mark.parametrize("X", [IMAGES, Drawn()], ids=["array", "dataset"])
def test_a_convolutional_teacher_and_student(X):
    net = SoftLabelNet(convolutional, batch_size=32, **QUICK)
    assert FairDistillClassifier(net, net, alpha=1, cv=2).fit(X, LABELS).score(X, LABELS) > 0.95


def test_distillation_reads_real_logits_where_probabilities_saturate():
    X, y, _ = make_biased_classification(1000, 2, class_sep=8, random_state=0)
    steep = nn.Linear(2, 1)
    steep.weight.data, steep.bias.data = torch.tensor([[300.0, 0]]), torch.zeros(1)
    teacher = SoftLabelNet(steep, max_epochs=1, lr=1e-9)
    model = FairDistillClassifier(
        teacher, SoftLabelNet(**{**QUICK, "max_epochs": 40}), alpha=1, temperature=2000
    ).fit(X, y)
    assert np.abs(model.predict_proba(X) - softmax(X[:, :1] * [0, 0.15], axis=1)).mean() < 0.02


def test_a_module_of_the_wrong_width_is_named(biased):
    with pytest.raises(ValueError, match="5 logits"):
        SoftLabelNet(nn.Linear(6, 5)).fit(*biased[:2])


def test_distribution_matching_needs_no_rates_and_bounds_the_gap_with_them():
    (X, y, groups), test = (make_biased_classification(20_000, 4, random_state=s) for s in (0, 1))
    noisy = corrupt_groups(groups, 0.15, random_state=0)
    plain, blind, bounded = (
        DistributionMatchingClassifier(**QUICK, **options).fit(X, y, sensitive_features=noisy)
        for options in ({"weight": 0}, {}, {"group_noise": 0.15})
    )
    gaps = [
        equalized_odds_gap(test[1], m.predict(test[0]), sensitive_features=test[2])
        for m in (plain, blind, bounded)
    ]
    assert max(gaps[1:]) < gaps[0] / 3
    assert blind.score(*test[:2]) > 0.8
    assert blind.gap_bounds_ is None
    assert gaps[2] < bounded.gap_bounds_[1] < gaps[0]


def test_torch_is_optional():
    script = """
import sys

class Refuse:
    def find_spec(self, name, *_):
        if name in ("torch", "skorch", "matplotlib"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Refuse())
import fairsk, fairsk.plot
from fairsk.baselines import CorScaleClassifier
from fairsk.baselines import DROClassifier
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "line 12" in result.stderr
    assert 'pip install ".[neural]"' in result.stderr.splitlines()[-1]
