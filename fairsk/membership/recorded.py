"""Groups that were recorded: rightly, with flips at known or ranged rates, or only in part."""

from typing import Any

from fairsk.inputs.columns import Coded
from fairsk.membership.base import Membership
from fairsk.membership.rows import RowMembership, recorded_rows
from fairsk.typing import Array


class RecordedMembership(Membership):
    """Each row counts in its recorded cell, and the flips are inverted on the sums."""

    def rows(
        self, labels: Coded, columns: list[Any], weights: Array | None, seed: int
    ) -> RowMembership:
        return recorded_rows(self.noise, labels, columns, weights)
