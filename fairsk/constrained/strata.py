"""The column of X within whose values the constraints hold."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairsk.inputs.columns import Coded, factorize, one_column, show
from fairsk.inputs.frames import take_columns
from fairsk.membership.rows import MAX_CONSTRAINED_GROUPS
from fairsk.typing import Array

_MOST_STRATA = MAX_CONSTRAINED_GROUPS // 2  # each has two groups or more


@dataclass(frozen=True)
class Strata:
    """The column's position among the features, or None for one stratum, and its fitted values."""

    position: int | None
    values: tuple[Any, ...]

    def of(self, features: Any, *, n_rows: int) -> Array:
        """Return each row's position among the values."""
        found = read_strata(features, self.position, n_rows=n_rows)
        if unseen := [value for value in found.values if value not in self.values]:
            raise ValueError(
                f"The strata {show(unseen)} were not among those fitted, {show(self.values)}, so "
                "no rule is known to be fair in them. Spell them alike, or fit on such rows too."
            )
        positions = [self.values.index(value) for value in found.values]
        return np.array(positions, dtype=np.uint8)[found.codes]


def read_strata(features: Any, position: int | None, *, n_rows: int) -> Coded:
    """Code the column at this position. Rows without a value form a stratum, named None."""
    if position is None:
        return Coded(np.zeros(n_rows, dtype=np.uint8), (None,))
    column = one_column(take_columns(features, [position]), "strata_column")
    codes, values = factorize(column, "strata_column", _MOST_STRATA)
    if len(values) > _MOST_STRATA:
        raise ValueError(
            f"strata_column has more than the limit of {_MOST_STRATA} values. Bin or merge them."
        )
    return Coded(codes, (*values, None) if (codes == len(values)).any() else values)
