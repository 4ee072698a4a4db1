"""Noise in the recorded label."""

from collections.abc import Iterable
from typing import Self

from numpy.typing import ArrayLike

from fairsk.inputs.columns import check_rows, one_column, split_columns
from fairsk.inputs.groups import encode_group_column, intersect
from fairsk.inputs.labels import encode_label_column
from fairsk.noise.flips import FlipModel, FlipRates, Nested
from fairsk.typing import Column, Columns, Name


class LabelNoise(FlipModel):
    """How true labels turn into recorded ones.

    Rates are *forward*: the chance that a true label is recorded as another. Only
    :meth:`from_posterior` takes the reverse. A model is immutable, comparable and
    picklable, and its repr can be pasted back.

    Parameters
    ----------
    rates : float or dict
        One flip rate for all labels, or a dict with an entry for each true label. An
        entry is a flip rate, spread evenly over the other labels, or a dict of the
        probabilities of each recorded label.
    labels : list, default=None
        All the labels, in case a fold lacks one.

    Examples
    --------
    >>> from fairsk import LabelNoise
    >>> LabelNoise({0: 0.05, 1: 0.2})
    LabelNoise({0: 0.05, 1: 0.2})
    """

    _noun = "label"
    _other_noun = "group"

    def __init__(self, rates: FlipRates, *, labels: Iterable[Name] | None = None) -> None:
        self._define("", rates, "forward", by_stratum=False, values=labels)

    @classmethod
    def by_group(cls, rates: Nested, *, labels: Iterable[Name] | None = None) -> Self:
        """Forward rates that depend on the true group: biased labels.

        Rows whose group is unknown have the average rates of the known rows.

        Parameters
        ----------
        rates : dict
            For each true group, rates as :class:`LabelNoise` takes them.
        labels : list, default=None
            All the labels.

        Returns
        -------
        LabelNoise

        Examples
        --------
        >>> LabelNoise.by_group({"a": {0: 0.02, 1: 0.3}, "b": 0.1})
        LabelNoise.by_group({'a': {0: 0.02, 1: 0.3}, 'b': 0.1})
        """
        return cls._make("by_group", rates, "forward", by_stratum=True, values=labels)

    @classmethod
    def from_matrix(cls, matrix: ArrayLike, labels: Iterable[Name]) -> Self:
        """Forward rates as a matrix.

        Parameters
        ----------
        matrix : array-like of shape (n_classes, n_classes)
            Rows are true labels and sum to 1; columns are recorded labels.
        labels : list
            The labels in the matrix's order.

        Returns
        -------
        LabelNoise

        Examples
        --------
        >>> LabelNoise.from_matrix([[0.9, 0.1], [0.2, 0.8]], ["no", "yes"])
        LabelNoise.from_matrix([[0.9, 0.1], [0.2, 0.8]], ['no', 'yes'])
        """
        return cls._from_matrix(matrix, labels)

    @classmethod
    def from_posterior(cls, rates: Nested) -> Self:
        """The chance that a *recorded* label is wrong: the noise paper's beta.

        Parameters
        ----------
        rates : dict
            ``{group: {observed_label: beta}}``. A scalar beta is for two classes; with
            more, give ``{true_label: probability}`` in its place. Without the level of
            groups, the betas are pooled and the flips taken not to depend on the group.

        Returns
        -------
        LabelNoise

        Examples
        --------
        >>> LabelNoise.from_posterior({"a": {0: 0.2, 1: 0.0}, "b": {0: 0.0, 1: 0.1}})
        LabelNoise.from_posterior({'a': {0: 0.2, 1: 0.0}, 'b': {0: 0.0, 1: 0.1}})
        """
        return cls._from_posterior(rates)

    @classmethod
    def from_audit(
        cls, true_labels: Column, observed_labels: Column, groups: Columns | None = None
    ) -> Self:
        """Rates measured on a sample *from elsewhere* whose true labels are known.

        If the sample's rows are among those that you audit or train on, use
        :class:`CheckedRows` instead. Rates assume that errors ignore the decision, which
        real errors often do not. Checked rows do not assume it.

        The model keeps the sample's counts, and intervals carry their uncertainty. The
        sample must not have been chosen by its *recorded* label.

        Parameters
        ----------
        true_labels, observed_labels : array-like of shape (n,)
            The labels as they are, and as they were recorded.
        groups : array-like of shape (n,) or (n, n_columns), default=None
            True groups, for rates that depend on the group.

        Returns
        -------
        LabelNoise

        Examples
        --------
        >>> LabelNoise.from_audit([0, 0, 1, 1, 1], [0, 0, 1, 1, 0])
        LabelNoise.from_counts({0: {0: 2, 1: 0}, 1: {0: 1, 1: 2}})
        """
        true = one_column(true_labels, "true_labels")
        observed = one_column(observed_labels, "observed_labels")
        columns = [] if groups is None else split_columns(groups, "groups")
        check_rows(true_labels=true, observed_labels=observed, groups=next(iter(columns), None))
        coded = [encode_group_column(column, "groups") for column in columns]
        return cls._from_audit(
            encode_label_column(true, "true_labels"),
            encode_label_column(observed, "observed_labels"),
            intersect(coded) if coded else None,
        )

    @classmethod
    def from_counts(cls, counts: Nested) -> Self:
        """Rates from an audit sample that is already counted; see :meth:`from_audit`.

        Parameters
        ----------
        counts : dict
            ``{true_label: {observed_label: count}}``, or one such dict for each group.

        Returns
        -------
        LabelNoise

        Examples
        --------
        >>> LabelNoise.from_counts({0: {0: 90, 1: 10}, 1: {0: 20, 1: 80}})
        LabelNoise.from_counts({0: {0: 90, 1: 10}, 1: {0: 20, 1: 80}})
        """
        return cls._from_counts(counts)
