import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

from fairsk import GroupProbabilities, audit, audit_frame

ENGINES = {
    "pandas": pd.read_parquet,
    "polars": pl.read_parquet,
    "lazy_polars": pl.scan_parquet,
    "pyarrow": pq.read_table,
    "duckdb": lambda path: duckdb.read_parquet(str(path)),
    "dask": lambda path: dd.read_parquet(path).repartition(npartitions=3),
}


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    rng, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame(rng.dirichlet([0.4] * 3, n).round(3), columns=["p", "q", "r"])
    frame[:50] = np.nan
    frame = frame.assign(
        paid=rng.choice(["no", "yes"], n),
        lent=rng.choice(["no", "yes"], n),
        sex=rng.choice(np.array(["F", "M", None, " "]), n, p=[0.45, 0.45, 0.05, 0.05]),
        band=rng.choice([1, 2, np.nan], n),
        county=rng.integers(0, 5, n),
        weight=rng.random(n),
        signed=rng.normal(size=n),
        id=np.arange(n),
    )
    path = tmp_path_factory.mktemp("frames") / "rows.parquet"
    frame.to_parquet(path)
    return frame, path


@pytest.fixture(params=ENGINES)
def frame(request, stored):
    if request.param == "dask":
        request.getfixturevalue("dask_client")
    return ENGINES[request.param](stored[1])


@pytest.mark.parametrize(
    ("columns", "noise"),
    [
        ("sex", 0.1),
        (["sex", "band"], [0.1, 0.05]),
        (["p", "q", "r", "county"], GroupProbabilities(strata="county")),
        ("p", GroupProbabilities()),
    ],
)
@pytest.mark.parametrize("weight", [None, "weight"])
def test_every_engine_equals_the_audit_in_memory(stored, frame, columns, noise, weight):
    rows, shared = stored[0], {"group_noise": noise, "label_noise": 0.1, "pos_label": "yes"}
    expected = audit(
        rows["paid"],
        rows["lent"],
        sensitive_features=rows[columns],
        sample_weight=rows.get(weight),
        **shared,
    )
    found = audit_frame(
        frame,
        y_true="paid",
        y_pred="lent",
        sensitive_column=columns,
        sample_weight=weight,
        **shared,
    )
    assert (found.n_rows, found.n_unknown) == (3000, expected.n_unknown)
    pd.testing.assert_frame_equal(found.summary, expected.summary, atol=1e-7)
    pd.testing.assert_frame_equal(found.by_group, expected.by_group)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sensitive_column": "gender"}, "not the name"),
        ({"sensitive_column": "id"}, "1,000 groups"),
        ({"y_pred": "weight"}, "threshold"),
        ({"sample_weight": "signed"}, "not negative"),
        ({"sample_weight": "p"}, "none missing"),
        ({"sensitive_column": ["p", "q"], "group_noise": GroupProbabilities()}, "sum to 1"),
    ],
)
def test_bad_columns_name_the_cause(frame, change, message):
    with pytest.raises(ValueError, match=message):
        audit_frame(
            frame,
            **{
                "y_true": "paid",
                "y_pred": "lent",
                "sensitive_column": "sex",
                "pos_label": "yes",
                **change,
            },
        )
