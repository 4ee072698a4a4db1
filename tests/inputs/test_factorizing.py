"""Every shortcut in coding and counting agrees with the plain way."""

import narwhals
import narwhals.stable.v1
import narwhals.stable.v2
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fairsk
from fairsk.inputs.columns import factorize, one_column
from fairsk.inputs.groups import cell_index, count_cells

VALUES = {
    "booleans": np.array([True, False]),
    "integers with holes": np.array([3, 7, 4]),
    "the whole of int8": np.arange(-128, 128, dtype=np.int8),
    "negative and over a byte": np.array([-300, 0, 70]),
    "the largest integers": np.array([2**64 - 1, 2**64 - 3], dtype=np.uint64),
    "far apart": np.array([-(2**62), 2**62]),
    "small floats": np.array([0.0, 2.0, 255.0]),
    "small floats and NaN": np.array([0.0, 2.0, np.nan]),
    "255 beside NaN": np.array([1.0, 255.0, np.nan]),
    "other floats": np.array([-1.0, 0.5, 256.0]),
    "anagrams": np.array(["ab", "ba", "a", "é"]),
}
CONTAINERS = {
    "numpy": np.asarray,
    "pandas": pd.Series,
    "categorical": lambda values: pd.Series(values, dtype="category"),
    "polars": pl.Series,
}


@pytest.mark.parametrize("n_rows", [300, 40_000])
@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("kind", VALUES)
def test_codes_are_those_of_pandas(kind, container, n_rows):
    values = VALUES[kind]
    # The second value comes in the last row alone, past any sample of the column.
    column = np.append(np.resize(np.delete(values, 1), n_rows), values[1:2])
    codes, uniques = pd.factorize(column, sort=True)
    coded = factorize(one_column(CONTAINERS[container](column), "x"), "x", limit=1000)
    assert list(coded.values) == uniques.tolist()
    np.testing.assert_array_equal(coded.codes, np.where(codes < 0, len(uniques), codes))


@pytest.mark.parametrize("n_rows", [10, 100_000, 300_001])
@pytest.mark.parametrize("shape", [(2, 2, 3), (2, 2, 8), (4, 4, 16), (2, 2, 200)])
def test_cells_are_those_of_numpy(shape, n_rows):
    rng = np.random.default_rng(0)
    codes = tuple(rng.integers(size, size=n_rows, dtype=np.uint8) for size in shape)
    cells, size = cell_index(codes, shape), int(np.prod(shape))
    np.testing.assert_array_equal(cells, np.ravel_multi_index(codes, shape))
    np.testing.assert_array_equal(count_cells(cells, size), np.bincount(cells, minlength=size))


@pytest.mark.parametrize("namespace", [narwhals, narwhals.stable.v1, narwhals.stable.v2])
def test_frames_may_come_wrapped_by_any_namespace_of_narwhals(namespace):
    frame = namespace.from_native(pl.DataFrame({"g": list("aabb"), "x": range(4)}), eager_only=True)
    for groups in (frame["g"], [frame["g"]], frame[["g"]]):
        assert (
            fairsk.demographic_parity_gap([0, 1] * 2, [0, 1, 1, 1], sensitive_features=groups)
            == 0.5
        )
    assert fairsk.TableEncoder().fit(frame).feature_names_in_.tolist() == ["g", "x"]
    assert fairsk.corrupt_groups(frame["g"], 1.0).to_list() == list("bbaa")
    masker = fairsk.GroupMasker("g", 1.0)
    assert masker.fit_transform(frame)["g"].to_list() == [None] * 4
    assert masker.transform(frame.drop("g")).columns == ["g", "x"]
