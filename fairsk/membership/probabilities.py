"""Groups that are known only as probabilities."""

from dataclasses import dataclass
from typing import Any

from fairsk.inputs.columns import Coded
from fairsk.membership.base import Membership
from fairsk.membership.rows import RowMembership, probability_rows
from fairsk.noise.proxy import GroupProbabilities
from fairsk.typing import Array


@dataclass(frozen=True)
class ProbabilityMembership(Membership):
    """Each row counts in every group, by a linear function of its probabilities."""

    proxy: GroupProbabilities

    def rows(
        self, labels: Coded, columns: list[Any], weights: Array | None, seed: int
    ) -> RowMembership:
        return probability_rows(self.noise, self.proxy, labels, columns, weights, seed)
