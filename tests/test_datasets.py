import numpy as np
import pytest

from fairsk.datasets import load_adult, make_biased_classification


def test_adult_keeps_groups_and_weights_out_of_the_features():
    adult = load_adult()
    assert adult.target.sum() == 11_687
    assert adult.sensitive["sex"].value_counts().to_dict() == {"Male": 32_650, "Female": 16_192}
    assert not {"sex", "race", "fnlwgt", "income"} & set(adult.data)
    assert adult.data["workclass"].isna().sum() == 2799


def test_generated_data_has_the_shares_asked_for():
    rates = np.array([[0.2, 0.3, 0.5], [0.6, 0.4, 0.0]])
    X, y, groups = make_biased_classification(
        50_000, 3, n_classes=3, group_shares=[0.8, 0.2], base_rates=rates, random_state=0
    )
    assert X.shape == (50_000, 3)
    assert groups.mean() == pytest.approx(0.2, abs=0.01)
    for group in (0, 1):
        shares = np.bincount(y[groups == group], minlength=3) / (groups == group).sum()
        assert shares == pytest.approx(rates[group], abs=0.015)
    with pytest.raises(ValueError, match="base_rates"):
        make_biased_classification(base_rates=[20, 50])
