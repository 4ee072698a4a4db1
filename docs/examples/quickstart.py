"""Noisy groups in; a fair student and its audit out."""

from pathlib import Path

import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline

import fairsk
from fairsk.datasets import load_adult

# 1. Adult, with 20% of the sex column recorded wrongly. No model below sees the true column.
adult = load_adult()
noise = fairsk.GroupNoise(0.2)
X = adult.data.assign(sex=fairsk.corrupt_groups(adult.sensitive["sex"], noise, random_state=0))
X_train, X_test, y_train, y_test, _, true_sex = train_test_split(
    X, adult.target, adult.sensitive["sex"], test_size=0.4, random_state=0
)
scorer = fairsk.NoisyGroupFairnessScorer(
    ["accuracy", "demographic_parity"], group_noise=noise, sensitive_column="sex"
)


def search(model, grid, max_gap):
    """Fit the most accurate candidate whose corrected gap is within the budget."""
    return GridSearchCV(
        Pipeline([("model", model)]),
        grid,
        scoring=scorer,
        refit=fairsk.best_within(max_gap, gap="demographic_parity"),
        cv=fairsk.LabelGroupKFold(2, sensitive_column="sex"),
        error_score="raise",
    ).fit(X_train, y_train)


# 2. Distillation without groups. It barely moves the gap, so its budget has to be loose.
plain = fairsk.FairDistillClassifier(sensitive_column="sex", random_state=0)
plain = search(plain, {"model__alpha": [0.2, 0.8]}, max_gap=0.25)

# 3. A fair teacher. A student can drift from it, so the search scores the student's own gap.
teacher = fairsk.NoiseAwareFairClassifier(
    constraint="demographic_parity", group_noise=noise, sensitive_column="sex"
)
fair = fairsk.FairDistillClassifier(teacher, random_state=0)
fair = search(fair, {"model__teacher__max_gap": [0.02, 0.08]}, max_gap=0.05)

# 4. The noisy, the corrected and the true gap, on test rows.
rows = {}
for name, model in {"no groups": plain, "fair student": fair}.items():
    predicted = model.predict(X_test)
    report = fairsk.audit(y_test, predicted, sensitive_features=X_test["sex"], group_noise=noise)
    rows[name] = {
        "accuracy": (predicted == y_test).mean(),
        "selected": predicted.mean(),
        "noisy gap": report.observed_gap("demographic_parity"),
        "corrected gap": report.gap("demographic_parity"),
        "true gap": fairsk.demographic_parity_gap(y_test, predicted, sensitive_features=true_sex),
    }
print(pd.DataFrame(rows).T.round(3))

page = report.to_html(limits={"demographic_parity": 0.05})
Path("audit.html").write_text(page, encoding="utf-8")
print("\nThe fair student's audit is in audit.html.")
