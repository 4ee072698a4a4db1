import numpy as np
import pytest
from sklearn.model_selection import KFold

from fairsk import LabelGroupKFold
from fairsk.fitting.folds import cross_fitting_splits

GROUPS = np.repeat(["a", "b"], [36, 4])
Y = np.arange(40) % 2


@pytest.mark.parametrize("column", [None, 0])
def test_a_splitter_on_label_and_group_gets_the_groups(column, routing):
    cv = LabelGroupKFold(2, sensitive_column=column)
    splits = cross_fitting_splits(cv, GROUPS[:, None], Y, Y, 0, sensitive_features=GROUPS)
    assert [sorted(Y[test][GROUPS[test] == "b"]) for _, test in splits] == [[0, 1], [0, 1]]


def test_other_splitters_are_not_handed_the_groups():
    splits = cross_fitting_splits(KFold(2), GROUPS[:, None], Y, Y, 0, sensitive_features=GROUPS)
    assert splits[0][1].tolist() == list(range(20))
