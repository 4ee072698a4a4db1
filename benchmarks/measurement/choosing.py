"""What chosen rows are worth, whether a planned width is achieved, and how long planning takes."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import duration, options, peak_bytes, seconds, spread, table
from benchmarks.measurement.real_cases import florida, london
from fairsk import (
    CheckedRows,
    GroupProbabilities,
    audit,
    choose_rows_to_check,
    count_rows_to_check,
)

PARITY, PILOT_ROWS = "demographic_parity", 200


class Case(NamedTuple):
    name: str
    selected: np.ndarray
    record: pd.DataFrame
    truth: pd.Series
    between: list[str] | None
    n: int
    widths: tuple[float, ...]
    proxy: GroupProbabilities | None = None

    def resampled(self, rng):
        rows = rng.integers(len(self.truth), size=len(self.truth))
        record, truth = (x.iloc[rows].reset_index(drop=True) for x in (self.record, self.truth))
        return self._replace(selected=self.selected[rows], record=record, truth=truth)

    def gap_among(self, rows):
        rates = pd.Series(self.selected[rows]).groupby(self.truth.array[rows], observed=True).mean()
        return np.ptp(rates[self.between or rates.index].to_numpy())

    def random_rows(self, n, rng):
        return rng.permutation(len(self.truth)) < n

    def knowledge(self, pilot):
        """The planning functions' arguments, with the truth of the `pilot` rows if any."""
        record, noise = self.record, self.proxy
        if pilot is not None:
            record = record.assign(true=self.truth.where(pilot))
            noise = CheckedRows("true", recorded=self.proxy)
        return {"sensitive_features": record, "group_noise": noise, "between": self.between}

    def audit(self, chosen, probability):
        """The gap and its interval, once the chosen rows are checked."""
        report = audit(
            None,
            self.selected,
            sensitive_features=self.record.assign(true=self.truth.where(chosen), p=probability),
            group_noise=CheckedRows("true", recorded=self.proxy, probability="p"),
        )
        pair = {"between": self.between}
        return report.gap(PARITY, **pair), *report.interval(PARITY, **pair)

    def audit_chosen(self, n, rng, pilot=None):
        plan = choose_rows_to_check(self.selected, n=n, random_state=rng, **self.knowledge(pilot))
        return self.audit(plan["chosen"], plan["probability"])


def cases(folder):
    """London and Florida, with the widths to ask for."""
    real = {**london(folder), "Florida, white and black": florida(folder)}
    # The merged group gets a name of its own, which no officer can record.
    name = "London, weapons, White and Mixed or Other"
    truth = real[name].truth.replace("Other", "Mixed or Other")
    real[name] = real[name]._replace(truth=truth, between=["White", "Mixed or Other"])
    widths = (0.04, 0.03), (0.04, 0.025), (0.1, 0.06), (0.15, 0.1)
    return [
        Case(
            name=name,
            selected=case.decisions,
            record=case.groups if case.has_probabilities else case.groups.astype("category"),
            truth=case.truth.astype("category"),
            between=case.between,
            n=case.n_checked,
            widths=asked,
            proxy=GroupProbabilities() if case.has_probabilities else None,
        )
        for (name, case), asked in zip(real.items(), widths)
    ]


def worth(case, draws):
    true_gap, n_rows = case.gap_among(slice(None)), len(case.truth)
    found = {name: [] for name in ("alone", "random", "chosen", "pilot", "resampled")}
    for seed in range(draws):
        rng = np.random.default_rng(seed)
        sample = case.random_rows(case.n, rng)
        found["alone"].append([case.gap_among(sample)])
        found["random"].append(case.audit(sample, case.n / n_rows))
        found["chosen"].append(case.audit_chosen(case.n, rng))
        found["pilot"].append(case.audit_chosen(case.n, rng, case.random_rows(PILOT_ROWS, rng)))
        found["resampled"].append(case.resampled(rng).audit_chosen(case.n, rng))
    found = {name: np.array(values) - true_gap for name, values in found.items()}
    squares = {name: errors[:, 0] ** 2 for name, errors in found.items()}

    def times(name):
        """The ratio of mean squared errors, with its standard error by the delta method."""
        both = squares["alone"], squares[name]
        ratio = both[0].mean() / both[1].mean()
        error = ratio * np.sqrt(sum(x.var() / x.mean() ** 2 for x in both) / draws)
        return f"{np.sqrt(both[1].mean()):.4f} ({ratio:.1f} ± {error:.1f})"

    def coverage(name):
        return f"{np.mean((found[name][:, 1] <= 0) & (found[name][:, 2] >= 0)):.3f}"

    return [
        case.name,
        f"{case.n:,}",
        f"{case.selected.mean():.3f}",
        f"{true_gap:.3f}",
        f"{np.sqrt(squares['alone'].mean()):.4f}",
        *map(times, ("random", "chosen", "pilot")),
        *map(coverage, ("chosen", "resampled")),
    ]


def achieved(case, width, draws):
    row = [case.name, width]
    for pilot_rows in (0, PILOT_ROWS):
        counts, widths = [], []
        for seed in range(draws):
            rng = np.random.default_rng(seed)
            pilot = case.random_rows(pilot_rows, rng) if pilot_rows else None
            if pilot_rows or not counts:
                known = case.knowledge(pilot)
                counts.append(count_rows_to_check(case.selected, width=width, **known))
            _, low, high = case.audit_chosen(counts[-1], rng, pilot)
            widths.append(high - low)
        row += [spread(counts, digits=0) if pilot_rows else counts[0], spread(widths)]
    return row


def speed(n_rows, proxy):
    rng = np.random.default_rng(0)
    selected, record = rng.random(n_rows) < 0.3, rng.integers(5, size=n_rows)
    if proxy:
        record = rng.dirichlet(np.full(5, 0.2), n_rows)
    known = {"sensitive_features": record, "group_noise": proxy}
    choose = partial(choose_rows_to_check, selected, n=n_rows // 20, random_state=0, **known)
    count = partial(count_rows_to_check, selected, width=10 / np.sqrt(n_rows), **known)
    return [
        "Probabilities" if proxy else "One column",
        f"{n_rows:,}",
        duration(seconds(choose, budget=2)),
        f"{peak_bytes(choose) / 1e6:.3g} MB",
        duration(seconds(count, budget=2)),
    ]


def main(args):
    if args.only in (None, "worth"):
        pairs = cases(args.data)
        header = ["Case", "Checked", "Selected", "True gap", "Random, alone", "Random", "Chosen"]
        header += ["Chosen after a pilot", "Coverage", "Coverage, new rows"]
        table("chosen rows", header, [worth(case, args.draws) for case in pairs], args.record)
    if args.only in (None, "width"):
        pairs = cases(args.data)
        everyone = pairs[-1]._replace(name="Florida, all groups", between=None, widths=(0.3,))
        rows = [
            achieved(case, width, args.pilots)
            for case in (*pairs, everyone)
            for width in case.widths
        ]
        header = ["Case", "Asked", "Checks", "Achieved", "Checks, pilot", "Achieved, pilot"]
        table("planned widths", header, rows, args.record)
    if args.only in (None, "speed"):
        rows = [speed(n, proxy) for proxy in (None, GroupProbabilities()) for n in (1000, 10**6)]
        header = ["Record", "Rows", "Choosing", "Its peak memory", "Counting"]
        table("planning speed", header, rows, args.record)


if __name__ == "__main__":
    main(options(__doc__, draws=200, pilots=50, only=None))
