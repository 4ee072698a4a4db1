import copy
import pickle

import numpy as np
import pandas as pd
import pytest

import fairsk
from fairsk import GroupNoise, GroupProbabilities, LabelNoise, NoiseRange, corrupt_groups

MODELS = [
    GroupNoise(0.2),
    GroupNoise(0.2, groups=np.array(["b", "a", "c"])),
    GroupNoise({"Female": np.float64(0.2), "Male": 0.1}),
    GroupNoise.by_label({0: {"F": 0.15, "M": 0.1}, 1: {"F": 0.1, "M": 0.3}}),
    GroupNoise.from_matrix(np.array([[0.9, 0.1], [0.2, 0.8]]), [("a", 1), ("b", 2)]),
    GroupNoise.from_posterior({0: {"a": 0.1, "b": 0.2}, 1: {"a": 0.3, "b": 0.2}}),
    GroupNoise.from_audit(list("aabbaabb"), list("abbbaaab"), y=[0] * 4 + [1] * 4),
    GroupNoise.randomized_response(1.5),
    LabelNoise(0.2),
    LabelNoise({False: 0.05, True: 0.2}),
    LabelNoise.by_group({"F": {0: 0.02, 1: 0.3}, "M": {0: 0.2, 1: 0.02}}),
    LabelNoise.from_posterior({"F": {0: 0.1, 1: 0.0}, "M": {0: 0.0, 1: 0.1}}),
    LabelNoise.from_audit([0, 1, 0, 1], [0, 1, 1, 1], groups=list("aabb")),
    GroupProbabilities(),
    GroupProbabilities("linear", groups=["x", "y"], strata="county"),
    NoiseRange(0, GroupNoise({"a": 0.1, "b": 0.2})),
]


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_models_are_values(model):
    for twin in (
        eval(repr(model), vars(fairsk)),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert twin == model
        assert hash(twin) == hash(model)
    assert sum(model == other for other in MODELS) == 1
    with pytest.raises(AttributeError, match="immutable"):
        model.rates = 0.3


def test_a_model_does_not_follow_the_dict_it_was_made_from():
    rates = {"a": 0.1, "b": 0.2}
    model = GroupNoise(rates)
    rates["a"] = 0.4
    assert model == GroupNoise({"b": 0.2, "a": 0.1})


def test_a_labelled_matrix_is_read_by_name():
    frame = pd.DataFrame([[0.8, 0.2], [0.1, 0.9]], index=["b", "a"], columns=["b", "a"])
    assert GroupNoise.from_matrix(frame, ["a", "b"]) == GroupNoise.from_matrix(
        [[0.9, 0.1], [0.2, 0.8]], ["a", "b"]
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: GroupNoise(20), "percentage"),
        (lambda: GroupNoise(float("nan")), "between 0 and 1"),
        (lambda: GroupNoise("0.2"), "must be a number"),
        (lambda: LabelNoise({0: -0.1, 1: 0.1}), "between 0 and 1"),
        (lambda: GroupNoise({"a": 0.1}), "each group"),
        (lambda: GroupNoise({"a": 0.1, "A": 0.1}), "spellings"),
        (lambda: GroupNoise({"a": 0.1, "b": 0.1}, groups=list("abc")), "each group"),
        (lambda: GroupNoise.by_label({0: {"a": 0.1, "b": 0}, 1: {"a": 0, "c": 0}}), "each group"),
        (lambda: GroupNoise.from_matrix([[0.9, 0.2], [0.1, 0.8]], ["a", "b"]), "sum to 1"),
        (lambda: GroupNoise.from_matrix(np.eye(3), ["a", "b"]), "shape"),
        (lambda: GroupNoise.from_audit(list("aa"), list("ab")), "no row whose true group is 'b'"),
        (lambda: GroupNoise.from_audit(list("FM"), ["Female", "Male"]), "no name in common"),
        (lambda: GroupNoise.randomized_response(0), "epsilon"),
        (lambda: GroupProbabilities("bisg"), "method"),
        (lambda: NoiseRange(0.3, 0.1), "low <= high"),
        (
            lambda: corrupt_groups(
                list("abc"), GroupNoise.from_posterior(dict.fromkeys("abc", 0.1))
            ),
            "two groups",
        ),
        (lambda: corrupt_groups(list("ab"), LabelNoise(0.1)), "GroupNoise"),
    ],
)
def test_bad_models_name_the_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_randomized_response_keeps_the_truth_e_to_the_epsilon_times_as_often():
    groups = np.zeros(200_000, dtype=int)
    noise = GroupNoise.randomized_response(1.0, groups=range(4))
    counts = np.bincount(corrupt_groups(groups, noise, random_state=0))
    assert counts[0] / counts[1:] == pytest.approx([np.e] * 3, rel=0.03)
