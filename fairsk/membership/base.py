"""What every kind of knowledge about groups must be able to do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from fairsk.inputs.columns import Coded
from fairsk.membership.rows import RowMembership
from fairsk.noise.spec import NoiseSpec
from fairsk.typing import Array


@dataclass(frozen=True)
class Membership(ABC):
    """A way from the recorded columns to each row's weight in each true cell."""

    noise: NoiseSpec

    @abstractmethod
    def rows(
        self, labels: Coded, columns: list[Any], weights: Array | None, seed: int
    ) -> RowMembership:
        """Return the membership row by row, as training needs it."""
