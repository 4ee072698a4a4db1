import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from populations import (
    as_dicts,
    flip_matrices,
    flows,
    observe,
    positive_rates,
    posterior,
    rows,
    tables,
)

from fairsk import (
    GroupNoise,
    LabelNoise,
    equal_opportunity_gap,
    equalized_odds_gap,
)
from fairsk.metrics import distillation_bound, group_noise_bounds, label_noise_bound


@given(tables(), flip_matrices(2, 2, 0.4))
def test_theorem_1(table, group):
    seen = rows(observe(table, group))
    seen["y_score"] = 0.2 + 0.6 * seen.pop("y_pred")
    noise, true = GroupNoise.by_label(as_dicts(group)), equalized_odds_gap(**rows(table))
    low, tight = group_noise_bounds(**seen, group_noise=noise)
    assert low - 1e-7 <= true <= tight + 1e-7
    assert tight <= group_noise_bounds(**seen, group_noise=noise, tight=False)[1]


@given(tables(), flip_matrices(2, 2, 0.4))
def test_lemma_3(table, label):
    seen, noise = rows(observe(table, label=label)), LabelNoise.by_group(as_dicts(label))
    tight, printed = (label_noise_bound(**seen, label_noise=noise, tight=t) for t in (True, False))
    assert equalized_odds_gap(**rows(table)) - 1e-9 <= tight <= printed + 1e-9


def test_equation_10_as_printed_fails_where_lemma_3_holds():
    table = np.array([[[0, 1], [1, 0]], [[1, 0], [0.8, 0.2]]])
    label = np.array([[[0.75, 0.25], [0, 1]], np.eye(2)])
    assert posterior(np.einsum("yazbp->ayz", flows(table, label=label)))[0, 1, 0] == pytest.approx(
        0.2
    )
    seen = observe(table, label=label)
    fpr, tpr = positive_rates(seen)
    printed = np.ptp(tpr) + 0.25 * (tpr[0] + fpr[1])
    assert (printed, equal_opportunity_gap(**rows(table))) == pytest.approx((0.05, 0.2))
    assert (
        label_noise_bound(**rows(seen), label_noise=LabelNoise.by_group(as_dicts(label)))
        >= 1.2 - 1e-9
    )


@given(tables(), st.floats(0, 1), st.integers(0, 1000))
def test_theorem_3_1_as_corrected(table, alpha, seed):
    data = rows(table)
    teacher, student = np.random.default_rng(seed).random((2, 8))
    data.pop("y_pred")
    for scores in (student, alpha * teacher + (1 - alpha) * data["y_true"]):
        gap, bound = distillation_bound(y_score=scores, teacher_score=teacher, alpha=alpha, **data)
        assert gap <= bound + 1e-9


def test_theorem_3_1_as_printed_fails():
    gap, bound = distillation_bound(
        [1, 0, 1, 0], [1, 0, 0.1, 0.9], [1, 0, 0, 1], sensitive_features=list("aabb"), alpha=0.9
    )
    loss = bound * -(0.9 * np.log(0.9) + 0.1 * np.log(0.1))
    assert (loss, gap, bound) == pytest.approx((0.3251, 1, 1), abs=1e-4)
