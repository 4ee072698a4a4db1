"""The training problems on which constrained learners are compared."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from benchmarks import data
from fairsk import (
    GroupNoise,
    GroupProbabilities,
    NoiseAwareFairClassifier,
    TableEncoder,
    corrupt_groups,
    corrupt_labels,
    demographic_parity_gap,
    equalized_odds_gap,
)

PARITY, ODDS = "demographic_parity", "equalized_odds"
RATIO, OPPORTUNITY = "disparate_impact_ratio", "equal_opportunity"
GROUPS = {
    "sex": lambda s: s["sex"].str.lower() == "male",
    "race": lambda s: s["race"].isin(["White", "Caucasian"]),
    "four races": lambda s: (
        s["race"].map({"Black": 1, "Asian-Pac-Islander": 2, "White": 3}).fillna(0)
    ),
    "race x sex": lambda s: (
        2 * s["race"].map({"black": 1, "white": 2}).fillna(0) + (s["sex"] == "male")
    ),
}


@functools.cache
def encoded(dataset, folder, logistic):
    """Every method gets the same numbers. The encoding uses no labels."""
    X, y, sensitive = getattr(data, dataset)(folder)
    encoder = TableEncoder("onehot" if logistic else "ordinal")
    return encoder.fit_transform(X), y, sensitive, list(encoder.categories_)


@dataclass(frozen=True)
class Case:
    dataset: str
    groups: str
    constraint: str
    group_noise: Any = None
    label_noise: Any = None
    known: float = 1.0
    logistic: bool = False
    test_share: float = 0.4

    def model(self, folder, seed):
        if self.logistic:
            return LogisticRegression(solver="newton-cholesky")
        categorical = encoded(self.dataset, folder, False)[-1]
        return HistGradientBoostingClassifier(categorical_features=categorical, random_state=seed)

    def rows(self, folder, seed):
        """Return the training and the test rows, and any patients, who are each on one side."""
        X, _, sensitive, _ = encoded(self.dataset, folder, self.logistic)
        options = {"test_size": self.test_share, "random_state": seed}
        if "patient" not in sensitive:
            return *train_test_split(np.arange(len(X)), **options), None
        patients = sensitive["patient"].to_numpy()
        train, test = next(GroupShuffleSplit(**options).split(X, groups=patients))
        return train, test, patients[train]

    def split(self, folder, seed):
        """Return corrupted training data, clean test data, and the test rows' recorded groups."""
        X, y, sensitive, _ = encoded(self.dataset, folder, self.logistic)
        groups, rng = GROUPS[self.groups](sensitive).to_numpy(int), np.random.default_rng(seed)
        labels = corrupt_labels(y, self.label_noise, groups=groups, random_state=seed)
        if isinstance(self.group_noise, GroupProbabilities):
            # Calibrated chances from a signal like a surname's.
            signal = 1.5 * np.eye(groups.max() + 1)[groups]
            signal += rng.normal(size=signal.shape)
            seen = softmax(1.5 * signal + np.log(np.bincount(groups)), axis=1)
        else:
            seen = corrupt_groups(groups, self.group_noise, y=y, random_state=seed)
        if self.known < 1:
            seen = np.where(rng.random(len(seen)) < self.known, seen, np.nan)
        train, test, _ = self.rows(folder, seed)
        return (X[train], labels[train], seen[train]), (X[test], y[test], groups[test]), seen[test]

    def fair_model(self, folder, seed, budget=0.01, **settings):
        noise = {"group_noise": self.group_noise, "label_noise": self.label_noise}
        limit = {"min_ratio" if self.constraint == RATIO else "max_gap": budget}
        options = {"constraint": self.constraint, "random_state": seed, **noise, **limit}
        return NoiseAwareFairClassifier(self.model(folder, seed), **options | settings)


def measure(predicted, y, groups):
    """Accuracy, the two gaps and the selection rate."""
    return {
        "accuracy": float((predicted == y).mean()),
        PARITY: demographic_parity_gap(y, predicted, sensitive_features=groups),
        ODDS: equalized_odds_gap(y, predicted, sensitive_features=groups),
        "selected": float(predicted.mean()),
    }


def by_chance(figure, groups, within):
    """The mean of figure(groups) with the groups shuffled, which leaves only sampling error."""
    rng, shuffled, draws = np.random.default_rng(0), groups.copy(), []
    for _ in range(100):
        for value in np.unique(within):
            shuffled[within == value] = rng.permutation(groups[within == value])
        draws.append(figure(shuffled))
    return float(np.mean(draws))


TABLE_7, TABLE_8, BIASED = (
    data.table_7_noise(0, 1),
    data.table_8_noise(0, 1),
    data.biased_labels(0, 1),
)
CASES = {
    "Adult, sex, parity, group noise": Case("adult", "sex", PARITY, TABLE_8),
    "ACS, sex, parity, group noise": Case("acs", "sex", PARITY, TABLE_8, logistic=True),
    "ACS, sex, odds, label noise": Case("acs", "sex", ODDS, label_noise=BIASED, logistic=True),
    "Adult, sex, odds, 5% known": Case("adult", "sex", ODDS, known=0.05),
    "Adult, sex, odds, no noise": Case("adult", "sex", ODDS),
    "Table 8: Adult, race, odds": Case("adult", "race", ODDS, TABLE_8),
    "Table 7: COMPAS, sex, odds": Case("compas", "sex", ODDS, TABLE_7, logistic=True),
    "Adult, four races, parity, 10% flips": Case("adult", "four races", PARITY, GroupNoise(0.1)),
    "ACS, race x sex, parity, 20% flips": Case(
        "acs", "race x sex", PARITY, GroupNoise(0.2), logistic=True
    ),
    "Adult, race, parity, probabilities": Case("adult", "race", PARITY, GroupProbabilities()),
    "Adult, sex, parity, 5% known": Case("adult", "sex", PARITY, known=0.05),
}
