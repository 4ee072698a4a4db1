"""How often a fit with confidence_level keeps its budget in the population, and at what cost."""

import warnings

import numpy as np
from sklearn.linear_model import LogisticRegression

from benchmarks.cases import ODDS, PARITY, measure
from benchmarks.harness import options, resumable, spread, table
from fairsk import NoiseAwareFairClassifier, corrupt_groups
from fairsk.datasets import make_biased_classification

LEVEL, FLIPS, N_FEATURES = 0.95, 0.1, 6
N_ROWS, BUDGETS = 20_000, {PARITY: 0.05, ODDS: 0.1}
N_POPULATION = 200_000  # gives a gap to about 0.003
NEW_SEED = 10**6  # for the population: past that of any fit


@resumable
def fits(constraint, level, seeds):
    """Return the population's figures for each fit that is not refused."""
    rows, *truth = make_biased_classification(N_POPULATION, N_FEATURES, random_state=NEW_SEED)
    found = []
    for seed in seeds:
        X, y, groups = make_biased_classification(N_ROWS, N_FEATURES, random_state=seed)
        model = NoiseAwareFairClassifier(
            LogisticRegression(),
            constraint=constraint,
            max_gap=BUDGETS[constraint],
            confidence_level=level,
            group_noise=FLIPS,
            random_state=seed,
        )
        try:
            model.fit(X, y, corrupt_groups(groups, FLIPS, random_state=seed))
        except ValueError as error:
            if "cannot certify" not in str(error):
                raise
        else:
            found.append(measure(model.predict(rows), *truth))
    return found


def main():
    args, rows = options(__doc__, repeats=200, first=0), []
    warnings.simplefilter("ignore")
    for constraint, budget in BUDGETS.items():
        # Fits without a level only show what it costs, which takes fewer of them.
        for level, n_fits in {None: args.repeats // 5, LEVEL: args.repeats}.items():
            found = fits(constraint, level, range(args.first, args.first + n_fits))
            gaps, selected, accuracy = (
                np.array([each[key] for each in found])
                for key in (constraint, "selected", "accuracy")
            )
            counts = [n_fits - len(found), f"{(gaps <= budget).sum()} of {len(found)}"]
            figures = [spread(gaps), spread(selected), spread(accuracy, 2, 100)]
            rows.append([constraint.replace("_", " "), budget, level, *counts, *figures])
    header = ["Constraint", "Budget", "`confidence_level`", "Refused", "Within budget"]
    table("guarantee", [*header, "Population gap", "Selected", "Accuracy, %"], rows, args.record)


if __name__ == "__main__":
    main()
