"""Seeds and random draws."""

import numbers
import zlib

import numpy as np
from sklearn.utils import check_random_state

from fairsk.typing import Array, Seed

_SEEDS = 2**31  # other libraries keep a seed in a signed 32-bit integer


def read_seed(random_state: Seed) -> int:
    """Return an integer seed, drawing one unless `random_state` is an integer already."""
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(_SEEDS))
    return int(check_random_state(random_state).randint(_SEEDS))


def random_stream(random_state: Seed, purpose: str) -> np.random.Generator:
    """Return a generator of its own for each purpose, so that equal seeds stay independent."""
    return np.random.default_rng([read_seed(random_state), zlib.crc32(purpose.encode())])


def draw_rows(probabilities: Array, rows: Array, rng: np.random.Generator) -> Array:
    """Draw a column of `probabilities` for each entry of `rows`, by that row's chances."""
    edges = probabilities.cumsum(axis=1)
    edges /= edges[:, -1:]
    # Shifted by its number, each row's edges continue one sorted list.
    edges += np.arange(len(edges))[:, None]
    drawn = np.searchsorted(edges.ravel(), rows + rng.random(len(rows)), side="right")
    return np.minimum(drawn - rows * edges.shape[1], edges.shape[1] - 1)
