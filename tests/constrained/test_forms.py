"""Forms applied to recorded tables must give what the true tables give."""

import numpy as np
import pytest
from hypothesis import given
from populations import METRICS as FUNCTIONS
from populations import as_dicts, flip_matrices, observe, rows, tables

from fairsk import GroupNoise, LabelNoise
from fairsk.constrained.forms import (
    Population,
    fairness_constraint,
    groups_without,
    objective_form,
    unmixing_matrices,
)
from fairsk.metrics.definitions import METRICS, RATES
from fairsk.noise.spec import read_noise
from fairsk.solver.problem import Problem
from fairsk.solver.program import Task, best_mixtures


def as_population(recorded, *noise):
    """From masses[label, group, decision] to a population and its solver's table."""
    masses = recorded.sum(axis=-1)[:, None]
    classes, groups = (tuple(range(size)) for size in recorded.shape[:2])
    unmixing = unmixing_matrices(read_noise(*noise).scenarios(classes, groups), masses)
    table = recorded.reshape(-1, len(classes)).T[None, None]
    return Population(masses, np.diag(masses.ravel()), unmixing), table


@pytest.mark.parametrize("name", ["demographic_parity", "equal_opportunity", "equalized_odds"])
@given(true=tables(3, 3), group=flip_matrices(3, 3), label=flip_matrices(3, 3))
def test_forms_give_the_true_gap_and_utility(name, true, group, label):
    noise = GroupNoise.by_label(as_dicts(group)), LabelNoise.by_group(as_dicts(label))
    population, table = as_population(observe(true, group, label), *noise)
    constraint = fairness_constraint(
        METRICS[name], population, compared=(0, 1, 2), groups=np.ones(3, dtype=bool)
    )
    assert constraint.excess(table).max() == pytest.approx(FUNCTIONS[name](**rows(true)), abs=1e-8)
    utility = np.arange(9.0).reshape(3, 3)
    expected = (true.sum(axis=1) * utility).sum() / true.sum()
    assert (objective_form(utility, population) * table).sum() == pytest.approx(expected)


# Selection rates of 0.2, 0.5, 0.6 and 0.9, in groups of 100, 400, 100 and 10; the last has no 1s.
SELECTED = np.array(
    [[[40, 10], [100, 100], [20, 30], [1, 9]], [[40, 10], [100, 100], [20, 30], [0, 0]]]
)
POPULATION, TABLE = as_population(SELECTED.astype(float))


def constraint_of(name, *, groups=(1, 1, 1, 1), **options):
    groups = np.array(groups, dtype=bool)
    return fairness_constraint(METRICS[name], POPULATION, compared=(1,), groups=groups, **options)


@pytest.mark.parametrize(
    ("name", "options", "excess"),
    [
        ("demographic_parity", {}, [0.7]),
        ("demographic_parity", {"groups": (1, 1, 1, 0)}, [0.4]),
        ("demographic_parity", {"groups": (0, 1, 1, 0)}, [0.1]),
        ("demographic_parity", {"groups": (1, 0, 0, 0)}, [0]),
        ("demographic_parity", {"reference": 1}, [0.3, 0.4]),
        ("equal_opportunity", {}, [0.4]),
        ("equal_opportunity", {"reference": 3}, [0]),
        ("equalized_odds", {}, [0.8, 0]),
    ],
)
def test_gaps_by_hand(name, options, excess):
    assert constraint_of(name, **options).excess(TABLE)[:, 0] == pytest.approx(excess)


@pytest.mark.parametrize(("reference", "excess"), [(None, 0.8 * 0.9 - 0.2), (1, 0.2), (0, 0)])
def test_a_ratio_has_a_floor_under_the_reference_and_no_ceiling(reference, excess):
    constraint = constraint_of("disparate_impact_ratio", reference=reference, stratum=0)
    limited = type(constraint)(**{**vars(constraint), "limit": 0.8})
    assert limited.excess(TABLE).ravel() == pytest.approx([excess])
    assert limited.stratum == 0


def test_the_standard_error_is_that_of_the_two_smallest_groups():
    errors = constraint_of("demographic_parity").standard_errors
    assert errors == pytest.approx([np.sqrt(0.2 / 10 + 0.2 / 100)])
    errors = constraint_of("equalized_odds").standard_errors
    assert errors == pytest.approx([np.sqrt(4 * 0.2 / 50)] * 2)


def test_a_group_without_positives_has_no_true_positive_rate():
    assert groups_without(RATES["tpr"], (1,), POPULATION).tolist() == [False] * 3 + [True]
    assert not groups_without(RATES["fpr"], (1,), POPULATION).any()


def test_posterior_rates_are_read_against_each_estimators_own_masses():
    masses = np.array([[[30.0, 70], [60, 40]], [[90, 10], [20, 10]]])
    noise = GroupNoise.from_posterior({0: 0.1, 1: 0.1})
    unmixing = unmixing_matrices(read_noise(noise, None).scenarios((0, 1), (0, 1)), masses)
    for estimator, unmix in enumerate(unmixing):
        true = (unmix @ masses.ravel()).sum(axis=0)
        assert true == pytest.approx(masses[:, estimator].sum(axis=0) @ [[0.9, 0.1], [0.1, 0.9]])


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize(("mass", "is_empty"), [(1e-8, True), (1e-4, False)])
def test_a_group_is_empty_if_its_share_of_the_rows_is_only_rounding(mass, is_empty, scale):
    recorded = SELECTED.astype(float)
    recorded[1, 3, 1] = mass
    population, table = as_population(scale * recorded)
    assert groups_without(RATES["tpr"], (1,), population)[3] == is_empty
    constraint = fairness_constraint(
        METRICS["equal_opportunity"], population, compared=(1,), groups=np.ones(4, dtype=bool)
    )
    assert constraint.excess(table).item() == pytest.approx(0.4 if is_empty else 0.8)


def test_a_class_that_only_one_group_has_leaves_the_others_constrained():
    recorded = np.array([[[5, 5, 0], [0, 0, 0]], [[4, 6, 0], [9, 1, 0]], [[1, 0, 1], [1, 0, 1.0]]])
    population, table = as_population(recorded)
    constraint = fairness_constraint(
        METRICS["equal_opportunity"], population, compared=(0, 1, 2), groups=np.ones(2, dtype=bool)
    )
    assert constraint.excess(table)[:, 0] == pytest.approx([0.5, 0])


@pytest.mark.parametrize("name", ["demographic_parity", "disparate_impact_ratio"])
def test_with_nobody_to_compare_the_solver_selects_freely(name):
    constraint = constraint_of(name, groups=(1, 0, 0, 0))
    assert (constraint.limit, *constraint.standard_errors) == (0, 0)
    tables = np.concatenate([TABLE[..., ::-1, :], TABLE])
    problem = Problem(objective_form(np.array([[0, 1.0], [0, 1]]), POPULATION), [constraint])
    (solution,) = best_mixtures([Task(problem, tables)])
    assert solution.shares.tolist() == [[1, 0]]
    assert solution.value == pytest.approx(321 / 610)
