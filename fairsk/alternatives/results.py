"""What a search for alternatives found."""

import copy
from collections.abc import Mapping

import pandas as pd
from sklearn.model_selection import FixedThresholdClassifier

from fairsk.inputs.columns import show


class Alternatives:
    """Fitted models and their figures, as :func:`find_alternatives` returns them.

    It holds no rows, and can be pickled. :class:`~fairsk.plot.AlternativesDisplay` draws it.

    Attributes
    ----------
    frame : DataFrame
        A line for each model, measured on the test rows.

        - ``kind`` is ``"current"``, ``"student"`` or ``"dropped"``.
        - ``strength`` is how much of the teacher's shift towards fairness a student was taught.
        - ``threshold`` is the probability of ``pos_label`` at which the model starts to select.
        - ``auc``, ``log_loss``, ``objective``, ``selection_rate`` and each constraint's metric come
          with ``_change``, ``_change_low`` and ``_change_high``: this model's figure less the
          current one's, and the paired interval of that.
        - Each metric also has its own interval, ``_low`` and ``_high``. From those, ``finding``
          says whether the limits are ``"met"``, ``"not met"`` or ``"not settled"``.
    limits : dict
        Each constraint's limit.
    objective : str
        The name of the ``objective`` column.
    confidence_level : float
        That of each interval by itself.
    n_test_rows : int
        The number of rows that compared the models.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairsk import find_alternatives
    >>> from fairsk.datasets import make_biased_classification
    >>> X, y, groups = make_biased_classification(4000, 2, random_state=0)
    >>> found = find_alternatives(LogisticRegression(), X, y, sensitive_features=groups,
    ...                           n_students=2, random_state=0)
    >>> list(found.frame.index)
    ['current', 'student 1', 'student 2', 'without x0', 'without x1']
    >>> found.pick("student 2").estimator.estimator
    LogisticRegression(random_state=0)
    """

    def __init__(
        self,
        frame: pd.DataFrame,
        models: Mapping[str, FixedThresholdClassifier],
        *,
        limits: Mapping[str, float],
        objective: str,
        confidence_level: float,
        n_test_rows: int,
    ) -> None:
        self.frame, self._models, self.limits = frame, dict(models), dict(limits)
        self.objective, self.confidence_level = objective, confidence_level
        self.n_test_rows = n_test_rows

    def pick(self, name: str) -> FixedThresholdClassifier:
        """Return one line's model, exactly as it was measured.

        Parameters
        ----------
        name : str
            A name from the index of ``frame``.

        Returns
        -------
        FixedThresholdClassifier
            A fitted copy, whose ``predict`` cuts at ``threshold``. The bare model is its
            ``estimator.estimator``.
        """
        if not isinstance(name, str) or name not in self._models:
            raise ValueError(f"pick takes one of the names {show(self._models)}, not {name!r:.80}.")
        return copy.deepcopy(self._models[name])

    def __repr__(self) -> str:
        columns = ["auc", "log_loss", "objective", "selection_rate", *self.limits, "finding"]
        table = self.frame[columns].rename(columns={"objective": self.objective})
        body = table.to_string(float_format="{:.3f}".format, index_names=False)
        return f"Alternatives, on {self.n_test_rows:,} test rows\n{body}"
