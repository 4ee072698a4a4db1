import numpy as np
import pytest

from fairsk.constrained import record as recording
from fairsk.constrained.record import record_rules


@pytest.mark.parametrize("block_values", [3000, 10**6])
@pytest.mark.parametrize("with_covariances", [False, True])
def test_a_record_shows_what_the_mixture_really_decides(
    with_covariances, block_values, monkeypatch
):
    monkeypatch.setattr(recording, "_BLOCK_VALUES", block_values)
    rng, n = np.random.default_rng(0), 2000
    cells, weights = rng.dirichlet(np.ones(4), n).T, rng.random((n, 2, 2))
    strata, subset = rng.integers(2, size=n), np.arange(100, n)
    draws = rng.random(n) ** 3  # far from even, as with many identical rows
    rules = rng.normal(size=(3, 2, 2, 4)) * np.array([0, 1])[:, None]
    shares = np.array([[0.25, 0, 0.75], [0.125, 0.5, 0.375]])
    record = record_rules(
        rules,
        cell_probabilities=cells,
        weights=weights,
        strata=strata,
        subset=subset,
        draws=draws,
        with_covariances=with_covariances,
    )
    table, spread = np.zeros((2, 2, 4)), np.zeros((2, 2, 8 if with_covariances else 4))
    for row in subset:
        stratum, own = strata[row], weights[row]
        decisions = (rules[:, stratum] @ cells[:, row]).argmax(axis=1)
        drawn = np.searchsorted(shares[stratum].cumsum(), draws[row], side="right")
        table[stratum, decisions[drawn]] += own.ravel()
        products = [np.outer(part, part) for part in own] if with_covariances else own**2
        np.add.at(spread[stratum], decisions, np.outer(shares[stratum], np.ravel(products)))
    np.testing.assert_allclose(record.table(shares), table, rtol=1e-4)
    np.testing.assert_allclose(record.spread(shares), spread, rtol=1e-4)


def everyone_selected(n_groups, n_strata, draws):
    """The record of one row with a weight of 2 in every column, in the last stratum."""
    return record_rules(
        np.tile([[0.0], [1.0]], (1, n_strata, 1, 1)),
        cell_probabilities=np.ones((1, 1)),
        weights=np.full((1, 2, n_groups), 2.0),
        strata=np.array([n_strata - 1]),
        subset=np.array([0]),
        draws=draws,
        with_covariances=True,
    )


def test_without_hashes_there_is_one_slice():
    record = everyone_selected(n_groups=2, n_strata=3, draws=None)
    expected = np.zeros((1, 3, 1, 2, 4))
    expected[0, 2, 0, 1] = 2
    assert record.tables.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("n_groups", "n_strata", "n_slices", "n_products"),
    [(2, 1, 32, 4), (4, 4, 16, 16), (24, 1, 10, 24**2), (25, 1, 10, 25), (200, 1, 1, 200)],
)
def test_many_groups_and_strata_keep_a_record_small(n_groups, n_strata, n_slices, n_products):
    record = everyone_selected(n_groups, n_strata, draws=np.array([0.999]))
    assert record.tables.shape == (1, n_strata, n_slices, 2, 2 * n_groups)
    assert record.tables[0, -1, -1, 1].tolist() == [2] * 2 * n_groups
    assert record.products[0, -1, 1].tolist() == [4] * 2 * n_products
