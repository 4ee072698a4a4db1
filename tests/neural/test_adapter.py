import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier
from torch import manual_seed, nn

from fairsk import FairDistillClassifier

manual_seed(0)
SETTINGS = {"max_epochs": 8, "lr": 0.3, "verbose": 0}
NETS = [
    NeuralNetClassifier(nn.Sequential(nn.Linear(6, 2), nn.Softmax(-1)), **SETTINGS),
    NeuralNetClassifier(nn.Linear(6, 2), criterion=nn.CrossEntropyLoss, **SETTINGS),
    NeuralNetBinaryClassifier(nn.Linear(6, 1), **SETTINGS),
]


@pytest.fixture
def data(biased):
    return pd.DataFrame(biased[0][:1500]).add_prefix("x"), np.array(["no", "yes"])[biased[1][:1500]]


@pytest.mark.parametrize("net", [*NETS, make_pipeline(StandardScaler(), NETS[0])])
def test_a_skorch_student_learns_soft_labels_from_frames_and_words(data, net):
    model = FairDistillClassifier(LogisticRegression(), net, alpha=1, temperature=4, random_state=0)
    model = pickle.loads(pickle.dumps(model.fit(*data, sample_weight=np.full(1500, 7))))
    targets = softmax(model.teacher_.predict_log_proba(data[0]) / 4, axis=1)
    assert np.abs(model.predict_proba(data[0]) - targets).mean() < 0.02
    assert (
        clone(model).fit(*data).predict_proba(data[0])
        == clone(model).fit(*data).predict_proba(data[0])
    ).all()


@pytest.mark.parametrize("net", NETS)
def test_a_skorch_teacher_teaches_and_is_left_untouched(data, net):
    before = [weight.clone() for weight in net.module.parameters()]
    model = FairDistillClassifier(net, LogisticRegression(), alpha=1, random_state=0).fit(*data)
    assert model.score(*data) > 0.82
    assert all(a.equal(b) for a, b in zip(before, net.module.parameters()))
    frozen = FairDistillClassifier(
        FrozenEstimator(model.teacher_.net_), LogisticRegression(), alpha=1
    )
    assert frozen.fit(*data).student_.coef_ == pytest.approx(model.student_.coef_)
