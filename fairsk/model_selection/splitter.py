"""Cross-validation stratified on label and group together."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, StratifiedGroupKFold
from sklearn.utils.metadata_routing import MetadataRequest

from fairsk.fitting.folds import deal
from fairsk.fitting.inner import fold_count
from fairsk.inputs.columns import check_rows, one_column, split_columns
from fairsk.inputs.frames import as_table, group_source
from fairsk.inputs.groups import cell_index
from fairsk.inputs.labels import encode_label_column
from fairsk.inputs.sampling import random_stream, read_seed
from fairsk.noise.spec import read_noise
from fairsk.typing import Array, Column, ColumnNames, Columns, Features, Seed


class LabelGroupKFold(BaseCrossValidator):
    """K folds that each get an equal share of every (label, group) cell.

    A fold that lacks a group's positives has no true positive rate, and one such fold makes a
    candidate's mean score NaN. Rows of unknown group form cells of their own.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    sensitive_column : str, int or list, default=None
        Columns of X with the groups. Without it the splitter requests
        ``sensitive_features``, which needs metadata routing.
    shuffle : bool, default=False
        Whether to shuffle each cell first.
    random_state : int or RandomState, default=None
        The seed for shuffling.

    Examples
    --------
    >>> from fairsk import LabelGroupKFold
    >>> X = [[group] for group in "aaaabbbb"]
    >>> folds = LabelGroupKFold(2, sensitive_column=0).split(X, [0, 0, 1, 1] * 2)
    >>> [test.tolist() for _, test in folds]
    [[0, 2, 4, 6], [1, 3, 5, 7]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        sensitive_column: ColumnNames | None = None,
        shuffle: bool = False,
        random_state: Seed = None,
    ) -> None:
        if fold_count(n_splits) is None:
            raise TypeError(f"n_splits must be an integer, not {n_splits!r}.")
        if random_state is not None and not shuffle:
            raise ValueError("random_state has no effect without shuffle=True.")
        self.n_splits = n_splits
        self.sensitive_column = sensitive_column
        self.shuffle = shuffle
        self.random_state = random_state

    def split(
        self,
        X: Features,
        y: Column | None = None,
        groups: Column | None = None,
        *,
        sensitive_features: Columns | None = None,
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the rows of each training and test set.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
            The data.
        y : array-like of shape (n,)
            The labels.
        groups : array-like of shape (n,), default=None
            As elsewhere in scikit-learn: IDs, such as patients, whose rows stay in one fold.
        sensitive_features : array-like, default=None
            The demographic groups, unless there is a ``sensitive_column``.

        Yields
        ------
        train, test : ndarray
        """
        source = group_source(X, sensitive_features, self.sensitive_column)
        if source is None or y is None:
            raise ValueError(
                "LabelGroupKFold needs y and the demographic groups. Give it a sensitive_column, "
                "or enable metadata routing and pass sensitive_features."
            )
        columns, column = split_columns(source, "sensitive_features"), one_column(y, "y")
        check_rows(X=as_table(X), y=column, sensitive_features=columns[0])
        labels, coded = encode_label_column(column, "y"), read_noise().encode_groups(columns)
        shape = len(coded.values) + 1, len(labels.values)
        cells = cell_index((coded.codes, labels.codes), shape)
        seed = read_seed(self.random_state) if self.shuffle else None
        if groups is None:
            yield from deal(
                cells, self.n_splits, random_stream(seed, "cv") if self.shuffle else None
            )
        else:
            splitter = StratifiedGroupKFold(self.n_splits, shuffle=self.shuffle, random_state=seed)
            yield from splitter.split(np.empty((len(cells), 0)), cells, groups)

    def get_n_splits(
        self,
        X: Features | None = None,
        y: Column | None = None,
        groups: Column | None = None,
        **metadata: Any,
    ) -> int:
        """Return the number of folds."""
        return self.n_splits

    def get_metadata_routing(self) -> MetadataRequest:
        """Return the metadata that this splitter requests."""
        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="sensitive_features", alias=self.sensitive_column is None)
        request.split.add_request(param="groups", alias=True)
        return request
