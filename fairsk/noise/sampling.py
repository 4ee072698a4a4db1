"""Drawing noisy codes from a noise model."""

import numpy as np

from fairsk.inputs.sampling import draw_rows
from fairsk.noise.flips import Rates
from fairsk.typing import Array


def forward_rates(rates: Rates, masses: Array) -> Array:
    """Return forward matrices, given the true masses[stratum, value] for posterior rates."""
    if not rates.posterior:
        return rates.matrix
    if len(rates.matrix) == 1:
        masses = masses.sum(axis=0, keepdims=True)
    observed = (masses[:, None, :] @ np.linalg.pinv(rates.matrix))[:, 0]
    joint = np.swapaxes(observed[..., None] * rates.matrix, -1, -2)
    tolerance = 1e-9 * masses.sum()
    if joint.min() < -tolerance or not np.allclose(joint.sum(axis=-1), masses, atol=tolerance):
        raise ValueError(
            "No flips can give these posterior rates on this data: a value is too rare to make "
            "up that share of another's records. Did you mean forward rates?"
        )
    joint = np.where(masses[..., None] > 0, joint.clip(0), np.eye(masses.shape[1]))
    return joint / joint.sum(axis=-1, keepdims=True)


def flip(
    codes: Array, strata: Array | None, n_strata: int, rates: Rates, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the rows that flip and their new codes. Unknown values never flip.

    Rows of unknown stratum, coded `n_strata`, flip at the average rates of the others.
    """
    size = rates.matrix.shape[-1]
    cells = codes.astype(np.intp)
    if strata is not None:
        cells += (size + 1) * strata.astype(np.intp)
    counts = np.bincount(cells, minlength=(n_strata + 1) * (size + 1))
    masses = counts.reshape(-1, size + 1)[:n_strata, :size].astype(float)
    matrices = np.zeros((n_strata + 1, size + 1, size))
    matrices[:-1, :-1] = forward_rates(rates, masses)
    shares = (masses + 1e-12) / (masses + 1e-12).sum(axis=0)
    matrices[-1, :-1] = (shares[..., None] * matrices[:-1, :-1]).sum(axis=0)
    matrices[:, np.arange(size), np.arange(size)] = 0
    matrices = matrices.reshape(-1, size)
    chances = matrices.sum(axis=1)
    rows = np.flatnonzero(rng.random(len(cells)) < chances[cells])
    return rows, draw_rows(matrices + (chances == 0)[:, None], cells[rows], rng)
