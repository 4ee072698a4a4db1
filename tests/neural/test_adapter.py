import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import softmax
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, NeuralNetRegressor
from skorch.callbacks import EarlyStopping, EpochScoring
from skorch.dataset import ValidSplit
from torch import manual_seed, nn

from fairsk import FairDistillClassifier, LabelNoiseClassifier
from fairsk.preparing import prepare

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


def linear(n_outputs):
    manual_seed(0)
    return nn.Linear(6, n_outputs)


WEIGHTS = torch.tensor([1.0, 5.0])
WEIGHING_NETS = {
    "instance": NeuralNetClassifier(linear(2), criterion=nn.CrossEntropyLoss(WEIGHTS), **SETTINGS),
    "weight": NeuralNetClassifier(
        nn.Sequential(linear(2), nn.Softmax(-1)), criterion__weight=WEIGHTS, **SETTINGS
    ),
    "smoothing": NeuralNetClassifier(
        linear(2), criterion=nn.CrossEntropyLoss, criterion__label_smoothing=0.4, **SETTINGS
    ),
    "pos_weight": NeuralNetBinaryClassifier(
        linear(1), criterion__pos_weight=WEIGHTS[1], **SETTINGS
    ),
    "sum": NeuralNetBinaryClassifier(
        linear(1), criterion=nn.BCEWithLogitsLoss(reduction="sum"), **{**SETTINGS, "lr": 0.001}
    ),
}


@pytest.mark.parametrize("name", WEIGHING_NETS)
def test_even_weights_give_the_fit_of_the_nets_own_criterion(data, name):
    plain, weighted = (
        prepare(WEIGHING_NETS[name], 0).fit(*data, sample_weight=weights).predict_proba(data[0])
        for weights in (None, np.full(1500, 3.0))
    )
    np.testing.assert_allclose(weighted, plain, atol=1e-4)


@pytest.mark.parametrize("name", ["instance", "weight", "pos_weight"])
def test_a_students_class_weights_move_its_decisions(data, name):
    model = FairDistillClassifier(LogisticRegression(), WEIGHING_NETS[name], random_state=0)
    selected = (model.fit(*data).predict(data[0]) == "yes").mean()
    assert selected > (model.teacher_.predict(data[0]) == "yes").mean() + 0.1


def test_sample_weights_move_a_nets_decisions(data):
    X, y = data
    model = prepare(NETS[2], 0).fit(X, y, sample_weight=np.where(y == "yes", 5, 1))
    assert (model.predict(X) == "yes").mean() > (y == "yes").mean() + 0.1


@pytest.mark.parametrize("use_caching", [True, False])
@pytest.mark.parametrize("net", NETS)
def test_callbacks_score_a_student(data, net, use_caching):
    auc = EpochScoring("roc_auc", lower_is_better=False, use_caching=use_caching)
    net = clone(net).set_params(callbacks=[auc, EarlyStopping("roc_auc", lower_is_better=False)])
    model = FairDistillClassifier(LogisticRegression(), net, random_state=0).fit(*data)
    last_epoch = pickle.loads(pickle.dumps(model)).student_.net_.history[-1]
    assert min(last_epoch["roc_auc"], last_epoch["valid_acc"]) > 0.75


def test_the_seed_settles_the_weights_and_the_validation_rows(data):
    net = NeuralNetBinaryClassifier(
        nn.Linear, module__in_features=6, module__out_features=1, **SETTINGS
    ).set_params(train_split=ValidSplit(0.3))
    first, again, other = (
        LabelNoiseClassifier(net, 0.0, random_state=seed).fit(*data).decision_function(data[0])
        for seed in (0, 0, 1)
    )
    assert first.shape == (1500,)
    assert first.tolist() == again.tolist() != other.tolist()


def test_a_net_that_cannot_learn_soft_labels_is_refused(data):
    class Hinge(nn.Module):
        def forward(self, output, labels):
            return (1 - output * (2 * labels - 1)).relu().mean()

    refused = {
        "no classifier": NeuralNetRegressor(linear(1)),
        "no loss for each row": NeuralNetBinaryClassifier(linear(1), criterion=Hinge),
    }
    for message, net in refused.items():
        with pytest.raises(TypeError, match=message):
            FairDistillClassifier(LogisticRegression(), net).fit(*data)
