import numpy as np
from sklearn.dummy import DummyClassifier

from fairsk.fitting.crossfit import Job, ProbabilityLearner, cross_fit

Y = np.array([0, 0, 1, 1, 1, 2, 0, 1])
HALVES = [(np.arange(4, 8), np.arange(4)), (np.arange(4), np.arange(4, 8))]


def prior(**options):
    return ProbabilityLearner(DummyClassifier(), np.zeros((8, 1)), Y, np.arange(3), **options)


def test_each_row_is_read_by_the_model_that_did_not_learn_it():
    kept_whole = None, np.array([], dtype=int)
    folded, whole = cross_fit([Job(prior(), [kept_whole, *HALVES]), Job(prior(), [(None, None)])])
    assert folded.output.tolist() == [[0.25, 0.5, 0.25]] * 4 + [[0.5, 0.5, 0]] * 4
    assert folded.models[0].class_prior_.tolist() == [3 / 8, 4 / 8, 1 / 8]
    assert whole.output.tolist() == [[3 / 8, 4 / 8, 1 / 8]] * 8


def test_only_usable_weighted_rows_are_learned():
    weights, usable = np.array([3, 0, 1, 1, 1, 0, 3, 1.0]), np.arange(8) != 7
    learner = prior(weights=weights, usable=usable)
    assert learner.read(learner.fit(None), np.array([0])).tolist() == [[2 / 3, 1 / 3, 0]]


def test_one_class_gives_no_model_and_even_odds():
    assert prior().fit(np.array([2, 3])) is None
    assert prior().read(None, np.array([0, 1])).tolist() == [[1 / 3] * 3] * 2
