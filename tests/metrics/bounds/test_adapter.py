"""The right bound is chosen, and it is sharp where it can be."""

from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from populations import METRICS, as_dicts, flows, rows
from scipy.optimize import linprog

from fairsk import GroupNoise, GroupProbabilities, LabelNoise, NoiseRange, audit
from fairsk.metrics.bounds import Bounds
from fairsk.metrics.definitions import RATES, Metric


def flips(rng, n_strata, size):
    return 0.85 * np.eye(size) + 0.15 * rng.dirichlet(np.ones(size), (n_strata, size))


def population(seed, n_classes, n_groups, noise):
    """Masses[true label, true group, label, group, prediction], and the noise's arguments."""
    rng = np.random.default_rng(seed)
    table = 5 + 100 * rng.dirichlet([0.3] * n_classes, (n_classes, n_groups))
    group = flips(rng, n_classes, n_groups) if "group" in noise else None
    label = flips(rng, n_groups, n_classes) if "label" in noise else None
    models = {
        "group_noise": None if group is None else GroupNoise.by_label(as_dicts(group)),
        "label_noise": None if label is None else LabelNoise.by_group(as_dicts(label)),
    }
    return flows(table, group, label), models


def gap_programs(joint, metric, chosen, groups):
    """The least gap, the greatest, and the greatest if each group is pushed on its own.

    Each is found by programs over the selected weight of every flow.
    """
    room = joint.sum(axis=-1)
    y, a, z, b = np.indices(room.shape).reshape(4, -1)

    def rate(labels, group):
        counted = labels & (a == group)
        return counted / room.ravel()[counted].sum()

    def values(g):
        tpr, fpr = rate(y == chosen, g), rate(y != chosen, g)
        return {
            "demographic_parity": [rate(True, g)],
            "equalized_odds": [tpr + fpr, tpr - fpr],
            "equalized_odds_max": [tpr, fpr],
        }[metric]

    gaps = np.vstack([np.subtract(values(j), values(k)) for j, k in permutations(groups, 2)])
    cells = [np.append((z == i) & (b == j), 0) for i, j in np.ndindex(room.shape[2:])]
    given = {
        "A_eq": cells,
        "b_eq": joint[..., chosen].sum(axis=(0, 1)).ravel(),
        "bounds": [(0, most) for most in room.flat] + [(0, None)],
    }
    under_gap = np.column_stack([gaps, -np.ones(len(gaps))])
    least = linprog(np.eye(room.size + 1)[-1], A_ub=under_gap, b_ub=0 * gaps[:, 0], **given).fun

    def highest(form):
        return -linprog(np.append(-form, 0), **given).fun

    pairs = [pair for j, k in permutations(groups, 2) for pair in zip(values(j), values(k))]
    apart = max(highest(first) + highest(-second) for first, second in pairs)
    return least, max(map(highest, gaps)), apart


def bounds(table, metric, between=None, unknown=None, **options):
    """The bounds of table[label, group, prediction], with unknown[label, prediction]."""
    data = rows(
        table if unknown is None else np.concatenate([table, np.array(unknown)[:, None]], 1)
    )
    groups = data.pop("sensitive_features")
    groups = np.where(groups < np.shape(table)[1], groups, np.nan)
    return audit(**data, sensitive_features=groups, **options).bounds(metric, between=between)


def selecting(*rates):
    """Groups of 10 rows for each label, selected at these rates."""
    return 10 * np.array([[[1 - rate, rate] for rate in rates]] * 2)


@pytest.mark.parametrize(
    ("metric", "n_classes", "n_groups", "noise", "between"),
    [
        ("demographic_parity", 2, 2, "group", None),
        ("demographic_parity", 2, 4, "group", [3, 0, 1]),
        ("equalized_odds", 2, 2, "group", None),
        ("equalized_odds", 2, 2, "label", None),
        ("equalized_odds", 2, 3, "group and label", [2, 0]),
        ("equalized_odds", 3, 2, "group and label", None),
        ("equalized_odds_max", 2, 2, "group and label", None),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_gaps_under_known_rates_are_those_of_programs(
    seed, metric, n_classes, n_groups, noise, between
):
    joint, models = population(seed, n_classes, n_groups, noise)
    classes = [1] if n_classes == 2 else range(n_classes)
    by_class = [
        gap_programs(joint, metric, chosen, between or range(n_groups)) for chosen in classes
    ]
    found = bounds(joint.sum(axis=(0, 1)), metric, between, **models)
    least, greatest, apart = np.max(by_class, axis=0)
    assert found == pytest.approx((least, apart), abs=1e-9)
    assert apart >= greatest - 1e-9
    if noise != "group and label":
        assert apart == pytest.approx(greatest)


def competing(n_groups):
    """Group 0 is all selected. Groups 1 and 2 swap a fifth of their rows; the rest are at 0.8."""
    matrix = np.eye(n_groups)
    matrix[1:3, 1:3] = [[0.8, 0.2], [0.2, 0.8]]
    noise = GroupNoise.from_matrix(matrix, range(n_groups))
    return selecting(1, 0.5, 0.5, *[0.8] * (n_groups - 3)), noise


@pytest.mark.parametrize(("n_groups", "smallest"), [(3, 0.5), (20, 0.5), (21, 0.3)])
def test_groups_compete_for_rows_in_tables_of_up_to_40_cells(n_groups, smallest):
    # Either of the two could reach 0.7, but not both.
    table, noise = competing(n_groups)
    assert bounds(table, "demographic_parity", group_noise=noise) == pytest.approx((smallest, 0.7))


def test_unknown_rows_could_help_both_competing_groups():
    table, noise = competing(3)
    found = bounds(table, "demographic_parity", unknown=[[0, 0], [0, 10]], group_noise=noise)
    assert found == pytest.approx((1 - 24 / 30, 0.7))


def test_a_range_leaves_the_flows_open():
    table, noise = competing(3)
    found = bounds(table, "demographic_parity", group_noise=NoiseRange(0, noise))
    assert found[0] < 0.3


def test_a_rate_that_is_no_share_selected_is_not_bounded_as_one():
    table = np.array([[[9, 1], [5, 5], [1, 9]], [[1, 9], [5, 5], [9, 1]]])
    estimates = audit(**rows(table), group_noise=1e-9)._estimates
    accuracy_gap = Metric("accuracy_gap", "Accuracy gap", (RATES["accuracy"],))
    assert Bounds(estimates).metric(accuracy_gap) == pytest.approx((0.8, 0.8))
    precision_gap = Metric("precision_gap", "Precision gap", (RATES["precision"],))
    assert Bounds(estimates).metric(precision_gap) == pytest.approx((0.8, 0.8))


def test_a_ratio_and_a_minimum_under_known_rates():
    # One row in ten is swapped, so the rates lie in 0.5 to 0.7, and in 0.2 to 0.4.
    table = selecting(0.6, 0.3)
    assert bounds(table, "disparate_impact_ratio", group_noise=0.1) == pytest.approx((2 / 7, 0.8))
    assert bounds(table, "worst_group_accuracy", group_noise=0.1) == pytest.approx((0.4, 0.6))


@pytest.mark.parametrize("metric", METRICS)
def test_unknown_rows_reach_the_least_fair_of_all_their_assignments(metric):
    table = np.array([[[5, 2], [3, 4]], [[1, 6], [4, 3]]])
    unknown, found = np.array([[1, 2], [3, 1]]), []
    for to_first in product([0, 1], repeat=4):
        first = unknown * np.reshape(to_first, (2, 2))
        found.append(METRICS[metric](**rows(table + np.stack([first, unknown - first], axis=1))))
    low, high = bounds(table, metric, unknown=unknown)
    assert low <= min(found) + 1e-12
    assert high >= max(found) - 1e-12
    if metric in ("disparate_impact_ratio", "worst_group_accuracy"):
        assert low == pytest.approx(min(found))
    else:
        assert high == pytest.approx(max(found))


@pytest.mark.parametrize(("label_noise", "largest"), [(None, 0.3), (1e-9, 16 / 20 - 0.3)])
def test_under_label_noise_an_unknown_row_may_have_any_label(label_noise, largest):
    options = {"unknown": [[0, 10], [0, 0]], "label_noise": label_noise}
    assert bounds(selecting(0.6, 0.3), "equal_opportunity", **options)[1] == pytest.approx(largest)


@pytest.mark.parametrize("unknown", [None, [[1, 2], [3, 4]]])
@pytest.mark.parametrize("noise", ["group", "label"])
def test_a_range_of_one_point_agrees_with_known_rates(noise, unknown):
    joint, models = population(0, 2, 2, noise)
    table, model = joint.sum(axis=(0, 1)), models[f"{noise}_noise"]
    known = bounds(table, "equal_opportunity", unknown=unknown, **models)
    point = {f"{noise}_noise": NoiseRange(model, model)}
    assert bounds(table, "equal_opportunity", unknown=unknown, **point) == pytest.approx(known)


def test_a_range_of_posterior_rates():
    # Groups of 20 and 60 rows, selected at 0.5 and 0.1. Up to a tenth of each record is wrong.
    table = np.array([[[5, 5], [27, 3]]] * 2)
    noise = NoiseRange(0, GroupNoise.from_posterior({0: 0.1, 1: 0.1}))
    found = bounds(table, "demographic_parity", group_noise=noise)
    assert found == pytest.approx((8 / 24 - 8 / 56, 16 / 24 - 0))


def test_known_rates_of_two_columns_beside_a_range_for_the_labels():
    data = rows(selecting(0.9, 0.6, 0.5, 0.1) * np.array([1, 2, 3, 2])[:, None])
    data["sensitive_features"] = np.column_stack(np.divmod(data["sensitive_features"], 2))
    noise = [0.1, GroupNoise.from_posterior({0: 0.05, 1: 0.1})]
    known = audit(**data, group_noise=noise).bounds("disparate_impact_ratio")
    ranged = audit(**data, group_noise=noise, label_noise=NoiseRange(0, 1e-9))
    assert ranged.bounds("disparate_impact_ratio") == pytest.approx(known)


@pytest.mark.parametrize(
    ("label_noise", "expected"),
    [(None, (0, 0.8 - 0.1)), (0.1, (0, 1)), (NoiseRange(0, 0.1), (0, 1))],
)
def test_probabilities_of_nine_in_ten(label_noise, expected):
    # Two rows of each group are in the other's block, and both may be of the positive label.
    data = rows(selecting(0.6, 0.3))
    data["sensitive_features"] = 0.1 + 0.8 * data["sensitive_features"]
    report = audit(**data, group_noise=GroupProbabilities(), label_noise=label_noise)
    assert report.bounds("demographic_parity") == pytest.approx((0.1, 0.5))
    assert report.bounds("equal_opportunity") == pytest.approx(expected)


def test_one_group_has_a_minimum_and_no_gap():
    assert bounds(selecting(0.6), "worst_group_accuracy") == (0.5, 0.5)
    assert_allclose(bounds(selecting(0.6), "demographic_parity"), [np.nan] * 2)


def test_a_group_without_positives_has_no_bound_unless_it_is_left_out():
    table = selecting(0.6, 0.3, 0.5)
    table[1, 2] = 0
    assert_allclose(bounds(table, "equal_opportunity"), [np.nan] * 2)
    assert bounds(table, "equal_opportunity", [0, 1]) == pytest.approx((0.3, 0.3))


def test_the_solvers_rounding_never_takes_a_rate_below_zero():
    table = np.array([[[23, 11], [20, 6]], [[28, 3], [8, 19]]])  # the program gives -2e-16
    estimates = audit(**rows(table), group_noise=NoiseRange(0, 0.45))._estimates
    lowest_tpr = Metric("lowest_tpr", "Lowest TPR", (RATES["tpr"],), kind="minimum")
    assert 0 <= Bounds(estimates).metric(lowest_tpr)[0] < 1e-12


def test_a_range_from_posterior_rates_by_label_to_pooled_ones_is_refused():
    y_true, y_pred, groups = np.random.default_rng(0).integers(2, size=(3, 400))
    by_label = GroupNoise.from_posterior({0: {0: 0.01, 1: 0.02}, 1: {0: 0.02, 1: 0.01}})
    noise = NoiseRange(by_label, GroupNoise.from_posterior({0: 0.1, 1: 0.1}))
    with pytest.raises(ValueError, match="Give both ends in the same way"):
        audit(y_true, y_pred, sensitive_features=groups, group_noise=noise)
