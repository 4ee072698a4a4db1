"""A quick fair classifier, and a population large enough to judge it on."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from fairsk import NoiseAwareFairClassifier, audit
from fairsk.datasets import make_biased_classification

PARITY, ODDS, RATIO = "demographic_parity", "equalized_odds", "disparate_impact_ratio"


def population(**options):
    """Return (X, y, groups) to train on, and more of them to test on."""
    data = make_biased_classification(80_000, 4, random_state=0, **options)
    return [part[:20_000] for part in data], [part[20_000:] for part in data]


TRAIN, TEST = population(base_rates=[0.3, 0.6])
RARE_TRAIN, RARE_TEST = population(base_rates=[0.05, 0.15], class_sep=0.8)


def fair(estimator=None, **options):
    estimator = LogisticRegression() if estimator is None else estimator
    return NoiseAwareFairClassifier(
        estimator, **{"constraint": PARITY, "random_state": 0, **options}
    )


def gap_of(predicted, data, metric=PARITY):
    return audit(data[1], np.asarray(predicted), sensitive_features=data[2]).gap(metric)


def rates_of(selected, groups):
    return np.bincount(groups, selected) / np.bincount(groups)
