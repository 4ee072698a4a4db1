import numpy as np
import pytest

from fairsk.constrained.record import record_rules


@pytest.mark.parametrize("with_covariances", [False, True])
def test_a_record_shows_what_the_mixture_really_decides(with_covariances):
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
