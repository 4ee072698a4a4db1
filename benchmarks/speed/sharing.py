"""Default fits, one for each core at once, against one alone. Leave OMP_NUM_THREADS unset."""

import multiprocessing
import os
from functools import partial

import joblib
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.harness import duration, options, table, timed
from fairsk import NoiseAwareFairClassifier
from fairsk.datasets import make_biased_classification


def fit_and_predict(n_rows, estimator, start, results):
    X, y, groups = make_biased_classification(n_rows, 20, random_state=0)
    model = NoiseAwareFairClassifier(estimator, constraint="demographic_parity", random_state=0)
    start.wait()
    results.put(timed(lambda: model.fit(X, y, sensitive_features=groups).predict(X))[1])


def slowest(n_processes, *, n_rows, estimator=None):
    """The time of the slowest of several fresh processes that start to fit together."""
    context = multiprocessing.get_context("spawn")
    arguments = n_rows, estimator, context.Barrier(n_processes), (results := context.Queue())
    processes = [
        context.Process(target=fit_and_predict, args=arguments) for _ in range(n_processes)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return max(results.get(timeout=1) for _ in processes)


def main():
    args = options(__doc__, rows="5000,50000,200000", repeats=1)
    if "OMP_NUM_THREADS" in os.environ:
        raise SystemExit("Unset OMP_NUM_THREADS: this measures the default number of threads.")
    n_cores, rows = joblib.cpu_count(only_physical_cores=True), []
    for n_rows in map(int, args.rows.split(",")):
        runs = [
            partial(slowest, 1, n_rows=n_rows, estimator=HistGradientBoostingClassifier()),
            partial(slowest, 1, n_rows=n_rows),
            partial(slowest, n_cores, n_rows=n_rows),
        ]
        plain, alone, together = (min(run() for _ in range(args.repeats)) for run in runs)
        times = map(duration, (plain, alone, together))
        rows.append([f"{n_rows:,}", *times, f"{together / alone:.1f}x"])
    header = ["Rows", "Alone, scikit-learn's trees", "Alone", f"{n_cores} at once", "Slower"]
    table("sharing-cores", header, rows, args.record)


if __name__ == "__main__":
    main()
