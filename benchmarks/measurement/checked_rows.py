"""Checked rows on real recording errors: error and coverage against peers, then time and memory."""

import itertools
import time
import warnings

import numpy as np
import pandas as pd
from ppi_py import ppi_mean_pointestimate

from benchmarks.harness import duration, options, peak_bytes, table
from benchmarks.measurement.real_cases import all_cases
from fairsk import CheckedRows, GroupNoise, GroupProbabilities, LabelNoise, audit

ROWS = 1_000_000


def checked_audit(case, checked):
    columns = case.groups.assign(truth=case.truth.where(checked))
    if case.labels is not None:
        noise = {"label_noise": CheckedRows("truth")}
    else:
        recorded = GroupProbabilities() if case.has_probabilities else None
        noise = {"group_noise": CheckedRows("truth", recorded=recorded)}
    return audit(case.labels, case.decisions, sensitive_features=columns, **noise)


def on_the_truth(case, rows):
    true, decisions = case.truth[rows], case.decisions[rows]
    if case.labels is None:
        return audit(None, decisions, sensitive_features=true)
    return audit(true, decisions, sensitive_features=case.groups[rows])


def by_rates(case, checked):
    """Flip rates from the same checked rows, or the probabilities' own estimators."""
    groups, true = case.groups, case.truth[checked]
    if case.has_probabilities:
        noise = {"group_noise": GroupProbabilities()}
    elif case.labels is None:
        # Rates need the same groups on both sides, and officers record nobody as mixed.
        true = true.replace("Mixed", "Other")
        noise = {"group_noise": GroupNoise.from_audit(true, groups[checked])}
    else:
        noise = {"label_noise": LabelNoise.from_audit(true, case.labels[checked], groups[checked])}
    try:
        return audit(case.labels, case.decisions, sensitive_features=groups, **noise)
    except ValueError:  # the sample's rates cannot be inverted
        return None


def with_ppi(case, checked):
    """PPI++ for the share of each true value, among the rows of each decision (and known group).

    The record is its prediction, and each share has a tuning parameter of its own.
    """
    if case.labels is None:
        values, known = case.between, np.zeros(len(checked))
        record = case.groups if case.has_probabilities else pd.get_dummies(case.groups.iloc[:, 0])
    else:
        values, known = [0, 1], case.groups.iloc[:, 0].to_numpy()
        record = pd.get_dummies(case.labels)
    cells = []
    for (decision, group), rows in pd.DataFrame({0: case.decisions, 1: known}).groupby([0, 1]):
        seen, unseen = rows.index[checked[rows.index]], rows.index[~checked[rows.index]]
        for value in values:
            true, guess = (case.truth == value).to_numpy(float), record[value].to_numpy(float)
            (share,) = ppi_mean_pointestimate(true[seen], guess[seen], guess[unseen])
            cells.append((decision, group, value, len(rows) * max(share, 0)))
    decisions, groups, true, sizes = zip(*cells)
    if case.labels is None:
        return audit(None, decisions, sensitive_features=true, sample_weight=sizes)
    return audit(true, decisions, sensitive_features=groups, sample_weight=sizes)


def one_draw(case, seed):
    checked = np.zeros(len(case.decisions), dtype=bool)
    checked[np.random.default_rng(seed).choice(len(checked), case.n_checked, replace=False)] = True
    ours = checked_audit(case, checked)
    reports = [by_rates(case, checked), on_the_truth(case, checked), with_ppi(case, checked), ours]
    # The groups are named only where there are others, since naming them overrides withholding.
    between = case.between if case.labels is None else None
    gaps = [np.nan if r is None else r.gap(case.metric, between=between) for r in reports]
    return [*gaps, *ours.interval(case.metric, between=between), ours.independence_p_value]


def error(gaps, truth):
    """The root mean squared error, with its Monte Carlo standard error."""
    squares = (gaps[~np.isnan(gaps)] - truth) ** 2
    if len(squares) < len(gaps) / 10:
        return f"none in {np.isnan(gaps).sum()}"
    root = np.sqrt(squares.mean())
    text = f"{root:.4f} ± {squares.std() / np.sqrt(len(squares)) / (2 * root):.4f}"
    return text + (f"; none in {np.isnan(gaps).sum()}" if np.isnan(gaps).any() else "")


def accuracy(args):
    errors, intervals = [], []
    for name, case in all_cases(args.data).items():
        everyone = np.ones(len(case.decisions), dtype=bool)
        truth = on_the_truth(case, everyone).gap(case.metric, between=case.between)
        recorded = checked_audit(case, everyone).observed_gap(case.metric, between=case.between)
        *gaps, low, high, p_values = np.array([one_draw(case, s) for s in range(args.draws)]).T
        facts = [f"{case.n_checked:,}", f"{case.decisions.mean():.3f}", f"{truth:.3f}"]
        errors.append([name, *facts, f"{recorded:.3f}", *(error(gap, truth) for gap in gaps)])
        covered = np.mean((low <= truth) & (truth <= high))
        widths = f"{np.mean(high - low):.3f} ± {np.std(high - low):.3f}"
        intervals.append([name, f"{covered:.3f}", widths, f"{np.mean(p_values < 0.05):.0%}"])
    facts = ["Case", "Checked", "Selected", "True gap", "As recorded"]
    peers = ["Error by rates", "Of checked rows alone", "Of PPI++", "Of CheckedRows"]
    table("checked-error", facts + peers, errors, args.record)
    header = ["Case", "Coverage", "Width", "Independence rejected"]
    table("checked-intervals", header, intervals, args.record)


def simulated_draw(rng, shares, n_checked, gap, follow):
    """A new sample of 5,000 rows. Records are wrong for 5%, and `follow` more of the selected."""
    n_rows, n_groups = 5000, len(shares)
    true, y = rng.choice(n_groups, n_rows, p=shares), rng.integers(0, 2, n_rows)
    decisions = rng.random(n_rows) < 0.2 + 0.3 * y + gap * (true == 0)
    wrong = rng.random(n_rows) < 0.05 + follow * decisions
    recorded = (true + wrong * rng.integers(1, n_groups, n_rows)) % n_groups
    columns = np.column_stack([recorded, np.where(np.arange(n_rows) < n_checked, true, np.nan)])
    report = audit(y, decisions, sensitive_features=columns, group_noise=CheckedRows(1))
    ends = [report.interval(name) for name in ("demographic_parity", "equalized_odds")]
    covered = [low <= truth <= high for (low, high), truth in zip(ends, (gap, 2 * gap))]
    return [decisions.mean(), *covered, *np.ptp(ends, axis=1), report.independence_p_value < 0.05]


def simulated(args):
    rows, rng = [], np.random.default_rng(0)
    populations = [0.7, 0.3], [0.35, 0.25, 0.18, 0.12, 0.1]
    for shares, n_checked, (gap, follow) in itertools.product(
        populations, (100, 1000), ((0, 0), (0, 0.2), (0.2, 0.2))
    ):
        draws = [simulated_draw(rng, shares, n_checked, gap, follow) for _ in range(args.samples)]
        selected, *covered, parity_width, odds_width, rejected = np.nanmean(draws, axis=0)
        cells = [f"{c:.3f} / {w:.3f}" for c, w in zip(covered, (parity_width, odds_width))]
        facts = [len(shares), f"{n_checked:,}", "yes" if follow else "no", gap, f"{selected:.2f}"]
        rows.append([*facts, *cells, f"{rejected:.0%}"])
    header = ["Groups", "Checked", "Errors follow the decision", "Parity gap", "Selected"]
    header += ["Parity", "Equalized odds", "Independence rejected"]
    table("checked-simulated", header, rows, args.record)


def large_audits(n_rows):
    """Yield a plain audit and one with 5% of rows checked, of the same recorded columns."""
    rng = np.random.default_rng(0)
    names = np.array(["a", "b", "c", "d", "e"], dtype=object)
    chances = rng.dirichlet(np.full(5, 0.3), n_rows)
    true = (rng.random(n_rows)[:, None] > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
    y, decisions = rng.integers(0, 2, (2, n_rows))
    checked, likeliest = rng.random(n_rows) < 0.05, chances.argmax(axis=1)
    numbers, words = pd.Series(true).where(checked), pd.Series(names[true]).where(checked)
    inputs = {
        "Integers": (pd.DataFrame({"group": likeliest}), numbers, None),
        "Text": (pd.DataFrame({"group": names[likeliest]}), words, None),
        "Five probabilities": (pd.DataFrame(chances, columns=names), words, GroupProbabilities()),
    }
    for name, (record, truth, proxy) in inputs.items():
        both, noise = record.assign(truth=truth), CheckedRows("truth", recorded=proxy)
        yield (
            name,
            *(
                lambda c=columns, m=model: (
                    audit(y, decisions, sensitive_features=c, group_noise=m).summary
                )
                for columns, model in ((record, proxy), (both, noise))
            ),
        )


def cpu_seconds(call):
    start = time.process_time()
    call()
    return time.process_time() - start


def speed(args):
    rows, tenth = [], {name: peak_bytes(checked) for name, _, checked in large_audits(ROWS // 10)}
    for name, plain, checked in large_audits(ROWS):
        times = np.min([[cpu_seconds(plain), cpu_seconds(checked)] for _ in range(7)], axis=0)
        memory = [f"{size / 1e6:.1f} MB" for size in (tenth[name], peak_bytes(checked))]
        rows.append([name, *map(duration, times), f"{times[1] / times[0]:.1f}x", *memory])
    header = ["Record", "Plain audit", "With checked rows", "Ratio"]
    table("checked-speed", [*header, "Memory, 100,000 rows", "1,000,000 rows"], rows, args.record)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    arguments = options(__doc__, draws=200, samples=500)
    accuracy(arguments)
    simulated(arguments)
    speed(arguments)
