"""Other libraries' constrained learners, on the same data, base model and budget.

None takes a noise model, so each gets the recorded groups, or the likeliest of probabilities.
Each function of PEERS fits, and returns a function of test rows and their recorded groups.
"""

import numpy as np
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, EqualizedOdds, ExponentiatedGradient
from oxonfair import DataDict, FairPredictor, group_metrics
from sklearn.base import clone
from sklearn.model_selection import GroupShuffleSplit, train_test_split

from benchmarks.cases import PARITY, RATIO


def hard(groups):
    """Group codes, with -1 for unknown."""
    return groups.argmax(axis=1) if groups.ndim == 2 else np.nan_to_num(groups, nan=-1).astype(int)


def reduction(model, constraint, budget, X, y, groups):
    # fairlearn bounds each group's distance from the overall rate, which is the looser limit.
    moment = (DemographicParity if constraint == PARITY else EqualizedOdds)(difference_bound=budget)
    known = hard(groups) >= 0
    fitted = ExponentiatedGradient(model, moment)
    fitted.fit(X[known], y[known], sensitive_features=hard(groups)[known])
    return lambda X, _: fitted.predict(X, random_state=0)


def thresholds(model, constraint, budget, X, y, groups):
    # It needs the group to predict, so unknown is a group of its own.
    fitted = ThresholdOptimizer(
        estimator=model, constraints=constraint, predict_method="predict_proba"
    )
    fitted.fit(X, y, sensitive_features=hard(groups))
    return lambda X, seen: fitted.predict(X, sensitive_features=hard(seen), random_state=0)


def oxonfair_predictor(model, constraint, budget, X, y, groups):
    groups = hard(groups)
    train, held = train_test_split(np.arange(len(y)), test_size=0.3, random_state=0)
    known, held = train[groups[train] >= 0], held[groups[held] >= 0]
    inferred, settings = clone(model).fit(X[known], groups[known]), {}
    if (inferred.predict_proba(X[held]).max(axis=0) < 2 / 3).any():
        # It raises unless each group gets some row, by default at a chance of two thirds.
        settings["threshold"] = 0
        if len(set(inferred.predict(X[held]))) < len(inferred.classes_):
            inferred.set_params(class_weight="balanced").fit(X[known], groups[known])
    validation = DataDict(y[held], X[held], groups[held])
    model.fit(X[train], y[train])
    fitted = FairPredictor(model, validation, inferred_groups=inferred, **settings)
    if constraint == PARITY:
        fitted.fit(
            group_metrics.accuracy,
            group_metrics.pos_pred_rate.max_diff,
            budget,
            greater_is_better_const=False,
        )
    else:  # its equalized odds is the mean of the two differences
        fitted.fit(group_metrics.accuracy, group_metrics.equalized_odds, budget / 2)
    return fitted


def oxonfair(*problem):
    fitted = oxonfair_predictor(*problem)
    return lambda X, _: fitted.predict({"data": X})


def oxonfair_at_capacity(model, constraint, limit, share, X, y, groups, *, ids, use_groups):
    """The most precise decisions that select this share or more, under a ratio or equal recall.

    These settings did best on other splits, among both of its searches, two objectives, and group
    models with and without balanced classes.
    """
    ids = np.arange(len(y)) if ids is None else ids
    train, held = next(GroupShuffleSplit(test_size=0.3, random_state=0).split(X, groups=ids))
    settings, is_ratio = {}, constraint == RATIO
    if not use_groups:
        inferred = clone(model).set_params(class_weight="balanced").fit(X[train], groups[train])
        is_sure = (inferred.predict_proba(X[held]).max(axis=0) > 2 / 3).all()
        settings = {"inferred_groups": inferred, "threshold": 2 / 3 if is_ratio and is_sure else 0}
    validation = DataDict(y[held], X[held], groups[held])
    fitted = FairPredictor(model.fit(X[train], y[train]), validation, **settings).fit(
        group_metrics.precision,
        group_metrics.pos_pred_rate.ratio if is_ratio else group_metrics.recall.max_diff,
        limit,
        greater_is_better_const=is_ratio,
        additional_constraints=[(group_metrics.pos_pred_rate, share, ">")],
    )
    # It wants a target even to predict, and does not read it.
    return lambda X, seen: fitted.predict(DataDict(np.zeros(len(X)), X, seen))


PEERS = {"fairlearn reduction": reduction, "fairlearn thresholds": thresholds, "OxonFair": oxonfair}
