"""Searches and cross-fitting on joblib's Dask backend."""

import joblib
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV

from fairsk import (
    FairDistillClassifier,
    LabelGroupKFold,
    NoiseAwareFairClassifier,
    NoisyGroupFairnessScorer,
    best_within,
)


def test_a_search_with_routed_groups_gives_the_same_on_a_cluster(biased, dask_client, routing_on):
    X, y, groups = biased

    def run(n_jobs):
        teacher = NoiseAwareFairClassifier(LogisticRegression(), group_noise=0.05, n_jobs=n_jobs)
        search = GridSearchCV(
            FairDistillClassifier(teacher, LogisticRegression()),
            {"teacher__max_gap": [0.05, 0.3]},
            scoring=NoisyGroupFairnessScorer(["accuracy", "equalized_odds"], group_noise=0.05),
            refit=best_within(0.2, gap="equalized_odds"),
            cv=LabelGroupKFold(2),
            n_jobs=n_jobs,
        ).fit(X, y, sensitive_features=groups)
        return search.cv_results_["mean_test_equalized_odds"].tolist(), search.predict(X).tolist()

    with joblib.parallel_config(backend="dask"):
        distributed = run(2)
    assert dask_client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) >= 4
    assert distributed == run(None)
