"""TableEncoder against scikit-learn's transformers, and by hand where it differs from them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fairsk import TableEncoder


def test_one_hot_output_is_that_of_scikit_learn():
    rng = np.random.default_rng(0)
    numbers = rng.normal(5, 3, (5000, 2))
    numbers[::7, 1] = np.nan
    jobs = rng.choice(["smith", "cook", "nurse"], 5000, p=[0.6, 0.3, 0.1])
    table = pd.DataFrame({"a": numbers[:, 0], "job": jobs, "b": numbers[:, 1]})
    scaler = StandardScaler().fit(numbers)
    indicators = OneHotEncoder(categories=[["smith", "cook", "nurse"]], sparse_output=False)
    expected = np.c_[
        np.nan_to_num(scaler.transform(numbers)), indicators.fit_transform(jobs[:, None])
    ]

    encoder = TableEncoder("onehot")
    np.testing.assert_allclose(encoder.fit_transform(table), expected, atol=1e-12)
    np.testing.assert_allclose(encoder.transform(table), expected, atol=1e-12)
    np.testing.assert_allclose(encoder.mean_[[0, 2]], scaler.mean_)
    np.testing.assert_allclose(encoder.scale_[[0, 2]], scaler.scale_)
    names = ["a", "b", "job=smith", "job=cook", "job=nurse"]
    assert encoder.get_feature_names_out().tolist() == names


def test_spellings_merge_and_rare_or_unseen_categories_share_zero():
    jobs = ["Smith", "smith ", "SMITH", "nurse", "nurse", "cook", "cook", "poet"]
    encoder = TableEncoder().fit(pd.DataFrame({"job": jobs}))
    assert encoder.categories_ == {0: ["smith", "cook", "nurse"]}
    new = pd.DataFrame({"job": ["Nurse", "poet", "pilot", None, "smith"]})
    assert encoder.transform(new).ravel().tolist() == [3, 0, 0, 0, 1]


def test_a_declared_column_keeps_its_250_commonest_numbers():
    codes = np.repeat(np.arange(300), np.arange(300) + 2)
    encoder = TableEncoder(categorical=[1]).fit(np.c_[codes, codes])
    assert encoder.categories_ == {1: [str(code) for code in range(299, 49, -1)]}


@pytest.mark.parametrize(
    ("n_rows", "n_known", "kept"),
    [(1000, 9, False), (1000, 10, True), (30, 2, False), (30, 3, True)],
)
def test_a_nearly_blank_column_is_set_to_zero(n_rows, n_known, kept):
    column = np.where(np.arange(n_rows) < n_known, 7.0, np.nan)[:, None]
    assert TableEncoder().fit(column).transform([[7.0]]).item() == (7 if kept else 0)


def test_a_constant_column_is_not_scaled_by_its_rounding_error():
    assert TableEncoder("onehot").fit(np.full((1000, 2), 0.1)).scale_.tolist() == [1, 1]
