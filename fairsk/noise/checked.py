"""Rows whose true group or label was found out."""

import numbers
from collections.abc import Sequence

from fairsk.noise.base import NoiseValue
from fairsk.noise.proxy import GroupProbabilities


class CheckedRows(NoiseValue):
    """Declares that the truth is known on some of the rows, and is in a column of its own.

    Pass it as ``group_noise``, ``label_noise`` or both. Its columns travel inside
    ``sensitive_features`` (or ``sensitive_column``), whose other columns are the recorded
    groups. Nothing is assumed about how errors arise: they may follow the decision, the model
    may use the noisy column, and the true groups need not be the recorded ones.

    If both groups and labels are checked, a row counts as checked when both are known.

    Parameters
    ----------
    column : str, int or list
        The true group (or label) where the row was checked, and missing elsewhere. It is a name,
        or a position in ``sensitive_features``. A list means an intersection of true groups.
    recorded : GroupProbabilities, default=None
        Says that the other columns are probabilities. They need not be calibrated.
    probability : str or int, default=None
        A column with each row's chance of being checked, above 0; rows that were not checked
        may leave it missing. Without it, rows count as checked at random given the recorded
        (or likeliest) group, the recorded label and the decision.

    Examples
    --------
    Half of the selected rows that are recorded as ``"a"`` turn out to be ``"b"``, which explains
    the whole of the recorded gap.

    >>> import pandas as pd
    >>> from fairsk import CheckedRows, audit
    >>> selected = [1, 1, 1, 1, 0, 0, 0, 0] * 50
    >>> groups = pd.DataFrame({"recorded": [*"aaaaaabb"] * 50,
    ...                        "true": ["a", "b", None, None, "a", None, "b", None] * 50})
    >>> report = audit(None, selected, sensitive_features=groups, group_noise=CheckedRows("true"))
    >>> round(report.observed_gap("demographic_parity"), 2)
    0.67
    >>> round(report.gap("demographic_parity"), 2)
    0.0
    """

    column: str | int | tuple[str | int, ...]
    recorded: GroupProbabilities | None
    probability: str | int | None

    def __init__(
        self,
        column: str | int | Sequence[str | int],
        *,
        recorded: GroupProbabilities | None = None,
        probability: str | int | None = None,
    ) -> None:
        several = isinstance(column, list | tuple)
        given = list(column) if isinstance(column, list | tuple) else [column]
        columns = [_read_name(name, "column") for name in given]
        chance = None if probability is None else _read_name(probability, "probability")
        if not columns or len({*columns, chance}) <= len(columns):
            raise ValueError(
                f"CheckedRows needs different columns, not {column!r:.60} and {probability!r}."
            )
        if not isinstance(recorded, GroupProbabilities | None):
            raise TypeError(
                f"recorded must be GroupProbabilities() or None, not {recorded!r:.60}. Recorded "
                "groups are whichever other columns sensitive_features has."
            )
        if recorded is not None and recorded.strata is not None:
            raise ValueError("Checked rows need no strata. Leave those out of GroupProbabilities.")
        self._set(
            column=tuple(columns) if several else columns[0], recorded=recorded, probability=chance
        )
        self._remember(
            "", columns if several else columns[0], recorded=recorded, probability=chance
        )

    @property
    def _columns(self) -> tuple[str | int, ...]:
        return self.column if isinstance(self.column, tuple) else (self.column,)


def _read_name(name: object, argument: str) -> str | int:
    if isinstance(name, str):
        return str(name)
    if isinstance(name, numbers.Integral) and not isinstance(name, bool):
        return int(name)
    raise TypeError(
        f"CheckedRows' {argument} must be the name or position of a column of "
        f"sensitive_features, not {name!r:.60}. Put the values themselves in sensitive_features."
    )
