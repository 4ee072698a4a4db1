"""Noisy groups in; a fair student and its audit out."""

from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split

import fairsk
from fairsk.datasets import load_adult

# 1. Adult, with 20% of the sex column recorded wrongly. No model below sees the true column.
adult = load_adult()
noise = fairsk.GroupNoise(0.2)
X = adult.data.assign(sex=fairsk.corrupt_groups(adult.sensitive["sex"], noise, random_state=0))
X_train, X_test, y_train, y_test, _, true_sex = train_test_split(
    X, adult.target, adult.sensitive["sex"], test_size=0.4, random_state=0
)

# 2. Distillation without groups, chosen by its corrected gap. It needs a loose budget.
search = GridSearchCV(
    fairsk.FairDistillClassifier(sensitive_column="sex", random_state=0),
    {"alpha": [0.2, 0.8]},
    scoring=fairsk.NoisyGroupFairnessScorer(
        ["accuracy", "demographic_parity"], group_noise=noise, sensitive_column="sex"
    ),
    refit=fairsk.best_within(0.25, gap="demographic_parity"),
    cv=fairsk.LabelGroupKFold(2, sensitive_column="sex"),
    error_score="raise",
).fit(X_train, y_train)

# 3. A fair teacher, and its student: one ordinary model that meets the budget itself.
teacher = fairsk.NoiseAwareFairClassifier(
    constraint="demographic_parity", max_gap=0.02, group_noise=noise, sensitive_column="sex"
)
student = fairsk.FairDistillClassifier(teacher, random_state=0).fit(X_train, y_train)

# 4. The noisy, the corrected and the true gap, on test rows.
rows = {}
for name, model in {"no groups": search, "fair student": student}.items():
    predicted = model.predict(X_test)
    report = fairsk.audit(y_test, predicted, sensitive_features=X_test["sex"], group_noise=noise)
    rows[name] = {
        "accuracy": (predicted == y_test).mean(),
        "AUC": roc_auc_score(y_test, model.predict_proba(X_test)[:, 1]),
        "selected": predicted.mean(),
        "noisy gap": report.observed_gap("demographic_parity"),
        "corrected gap": report.gap("demographic_parity"),
        "true gap": fairsk.demographic_parity_gap(y_test, predicted, sensitive_features=true_sex),
    }
print(pd.DataFrame(rows).T.round(3))

low, high = student.gap_interval_
print(f"\nThe student's own gap: {student.gap_:.3f} (95% interval {low:.3f} to {high:.3f}).")
page = report.to_html(limits={"demographic_parity": 0.05})
Path("audit.html").write_text(page, encoding="utf-8")
print("Its audit is in audit.html.")
