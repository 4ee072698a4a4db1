"""Options, timing and tables for every benchmark."""

import argparse
import json
import re
import time
import tracemalloc
from pathlib import Path

import joblib
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"
CACHE = Path(__file__).parent / ".cache"


def options(description, **extra):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="the folder described in docs/benchmarks")
    parser.add_argument("--record", action="store_true", help="rewrite the tables in docs/")
    for name, default in extra.items():
        kind = str if default is None else type(default)
        parser.add_argument(f"--{name}", default=default, type=kind)
    return parser.parse_args()


def seconds(call, budget=0.5):
    """The best time of as many calls as fit in the budget."""
    times = []
    while sum(times) < budget:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def timed(call):
    start = time.perf_counter()
    return call(), time.perf_counter() - start


def duration(value):
    return f"{value:.3g} s" if value >= 1 else f"{value * 1000:.3g} ms"


def spread(values, digits=3, scale=1):
    """Mean and standard deviation over splits."""
    values = np.asarray(values, dtype=float) * scale
    return f"{values.mean():.{digits}f} ± {values.std(ddof=len(values) > 1):.{digits}f}"


def table(name, header, rows, record):
    """Print a Markdown table and, with `record`, put it between its markers in the docs."""
    lines = [header, ["---"] * len(header), *rows]
    text = "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)
    print(f"\n{name}\n\n{text}", flush=True)
    if not record:
        return
    marked = re.compile(f"(<!-- table: {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    (page,) = [p for p in DOCS.rglob("*.md") if marked.search(p.read_text(encoding="utf-8"))]
    content = marked.sub(lambda m: f"{m[1]}\n{text}\n\n{m[2]}", page.read_text(encoding="utf-8"))
    page.write_text(content, encoding="utf-8")


def resumable(function):
    """Keep each result on disk, so that a stopped run resumes. Delete .cache to start afresh."""

    def cached(*args):
        key = joblib.hash([str(arg) for arg in args if not isinstance(arg, Path)])
        path = CACHE / function.__name__ / f"{key}.json"
        if not path.exists():
            text = json.dumps(function(*args))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(text)
            path.with_suffix(".part").replace(path)
        return json.loads(path.read_text())

    return cached


INNER_SECONDS = []


def clocked(kind):
    """An estimator that adds the time of its own calls to INNER_SECONDS."""

    class Clocked(kind):
        def fit(self, X, y, sample_weight=None, **validation):
            return self.clock(super().fit, X, y, sample_weight, **validation)

        def predict_proba(self, X):
            return self.clock(super().predict_proba, X)

        def predict(self, X):
            return self.clock(super().predict, X)

        def clock(self, method, *args, **kwargs):
            result, taken = timed(lambda: method(*args, **kwargs))
            INNER_SECONDS.append(taken)
            return result

    return Clocked()


def peak_bytes(call):
    """The most memory that a call adds, as Python and NumPy see it."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
