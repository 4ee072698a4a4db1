"""Training rows in the form that the solver's helpers take."""

import numpy as np

from fairsk.inputs.labels import encode_label_column
from fairsk.membership.reading import read_membership


def membership_of(labels, groups, *, group_noise=None, label_noise=None, weights=None):
    groups = np.asarray(groups)
    columns = list(groups.T) if groups.ndim == 2 else [groups]
    coded = encode_label_column(np.asarray(labels), "y")
    return read_membership(group_noise, label_noise).rows(coded, columns, weights, 0)
