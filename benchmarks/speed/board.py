"""Time every public call at each size, container and number of groups, against floor and peer."""

import re
import warnings
from functools import partial

from benchmarks.harness import INNER_SECONDS, duration, options, peak_bytes, table, timed
from benchmarks.speed.board_entries import Data, estimators, functions
from benchmarks.speed.board_peers import peers

SIZES = (1000, 100_000, 1_000_000)
CONTAINERS = ("pandas strings", "pandas categorical", "polars", "sparse")


def best(call):
    """The time of the quickest of a few calls, and of the inner models within that call."""
    runs = []
    while len(runs) < 2 or (len(runs) < 20 and sum(total for total, _ in runs) < 0.3):
        INNER_SECONDS.clear()
        runs.append((timed(call)[1], sum(INNER_SECONDS)))
    return min(runs)


def calls(data, kinds, only):
    """Yield each name, call, floor's name, floor, and call on a single row."""
    for name, entry in functions(data).items() if "functions" in kinds else ():
        if re.search(only, name):
            yield name, *entry, None
    for name, (model, fit_floor, predict_floor) in (
        estimators(data).items() if "estimators" in kinds else ()
    ):
        if re.search(only, name):
            yield f"{name}.fit", partial(model.fit, data.X, data.y), *fit_floor, None
            yield (
                f"{name}.predict",
                partial(model.predict, data.X),
                *predict_floor,
                partial(model.predict, data.X[:1]),
            )


def measure(call, floor):
    time, inner = best(call)
    return time, time / (best(floor)[0] if floor else inner)


def by_size(args):
    results = {}
    for size in SIZES:
        data = Data(size)
        others = peers(data)
        for name, call, floor_name, floor, single in calls(
            data, ("functions", "estimators"), args.only
        ):
            found = results.setdefault(name, {"floor": floor_name, "runs": [], "peer": []})
            found["runs"].append((*measure(call, floor), peak_bytes(call)))
            if name in others:
                found["peer"].append(f"{best(others[name][1])[0] / found['runs'][-1][0]:.1f}x")
            found["single"] = duration(best(single)[0]) if single else ""
    rows = []
    for name, found in results.items():
        times, ratios, peaks = zip(*found["runs"])
        growth = f"{times[2] / times[1]:.0f} / {peaks[2] / peaks[1]:.0f}" if len(times) > 2 else ""
        shown = [*map(duration, times), ""][:3]
        rows.append(
            [
                name,
                found["single"],
                *shown,
                found["floor"],
                f"{ratios[-1]:.1f}",
                f"{peaks[-1] / 2**20:.0f} MB",
                growth,
                f"{others[name][0]}: {' / '.join(found['peer'])}" if name in others else "",
            ]
        )
    header = [
        "Call",
        "1 row",
        "1,000",
        "100,000",
        "1,000,000",
        "Floor",
        "In floors",
        "Peak memory",
        "Growth: time / memory",
        "Speed against the peer, by size",
    ]
    table("board-sizes", header, rows, args.record)


def by_input(args):
    variants = {name: {"container": name} for name in CONTAINERS} | {
        f"{k} groups": {"n_groups": k} for k in (20, 200)
    }
    results = {}
    for variant, settings in variants.items():
        for kind, size in (("functions", SIZES[2]), ("estimators", SIZES[1])):
            for name, call, _, floor, _ in calls(Data(size, **settings), [kind], args.only):
                time, ratio = measure(call, floor)
                results.setdefault(name, {})[variant] = f"{duration(time)} ({ratio:.1f})"
    rows = [
        [name, *(found.get(variant, "") for variant in variants)] for name, found in results.items()
    ]
    table("board-inputs", ["Call", *variants], rows, args.record)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    arguments = options(__doc__, only="")
    by_size(arguments)
    by_input(arguments)
