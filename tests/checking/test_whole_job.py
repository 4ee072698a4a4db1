"""From a plan to an audit: what chosen rows are worth, planned widths, and pilots."""

import re

import numpy as np
import pandas as pd
import pytest

from fairsk import (
    CheckedRows,
    GroupProbabilities,
    audit,
    choose_rows_to_check,
    corrupt_groups,
    corrupt_labels,
    count_rows_to_check,
)

N_ROWS, PARITY = 8000, "demographic_parity"
_rng = np.random.default_rng(0)
PROXY = pd.DataFrame(_rng.dirichlet([0.6, 0.25, 0.15], N_ROWS), columns=list("abc"))
GROUPS = (PROXY.cumsum(axis=1) > _rng.random((N_ROWS, 1))).idxmax(axis=1)
LABELS = pd.Series(_rng.integers(2, size=N_ROWS))
_base = GROUPS.map({"a": 0.05, "b": 0.15, "c": 0.35})
SELECTED = (_rng.random(N_ROWS) < _base + 0.2 * LABELS).astype(int)
RECORD = pd.DataFrame({"recorded": corrupt_groups(GROUPS, 0.1, random_state=0)})
RATED = corrupt_labels(LABELS, 0.1, random_state=0)
IN_PILOT = np.arange(N_ROWS) < 400


def audit_of(plan, record=RECORD, *, check="groups", proxy=None, y_true=LABELS, **options):
    columns, noise = record.assign(chance=plan["probability"]), {}
    if check != "labels":
        columns["group"] = GROUPS.where(plan["chosen"])
        noise["group_noise"] = CheckedRows("group", recorded=proxy, probability="chance")
    if check != "groups":
        columns["label"] = LABELS.where(plan["chosen"])
        noise["label_noise"] = CheckedRows("label", probability="chance")
    return audit(y_true, SELECTED, sensitive_features=columns, **noise, **options)


def with_pilot(record, proxy=None):
    columns = record.assign(true=GROUPS.where(IN_PILOT))
    return {"sensitive_features": columns, "group_noise": CheckedRows("true", recorded=proxy)}


def test_chosen_rows_give_the_true_gap_with_less_error_than_random_ones():
    truth, errors = np.ptp(SELECTED.groupby(GROUPS).mean()[["a", "c"]]), []
    known = {"sensitive_features": PROXY, "group_noise": GroupProbabilities()}
    for seed in range(80):
        plan = choose_rows_to_check(SELECTED, **known, n=400, between=["a", "c"], random_state=seed)
        even = {
            "chosen": np.random.default_rng(seed).permutation(N_ROWS) < 400,
            "probability": 0.05,
        }
        reports = [audit_of(rows, PROXY, proxy=GroupProbabilities()) for rows in (plan, even)]
        errors.append([report.gap(PARITY, between=["a", "c"]) - truth for report in reports])
    chosen, random = np.transpose(errors)
    assert abs(chosen.mean()) < 3 * chosen.std() / np.sqrt(len(chosen))
    assert np.mean(chosen**2) < 0.75 * np.mean(random**2)


FLIPS = {"sensitive_features": RECORD, "group_noise": 0.1}
RATINGS = {"label_noise": 0.1, "y_true": RATED, "metric": "equal_opportunity"}
WEIGHTS = {"sample_weight": np.random.default_rng(1).exponential(size=N_ROWS)}
NOBODY = {"y_true": 0 * LABELS}
LEVEL = {"confidence_level": 0.8}
PLANS = {
    "a pair": (FLIPS | {"between": ["a", "c"]}, 0.12, {}),
    "few checks": (FLIPS | {"between": ["a", "b"]}, 0.14, {}),
    "all groups": (FLIPS, 0.15, {}),
    "a ratio": (FLIPS | {"metric": "disparate_impact_ratio"}, 0.14, {}),
    "a minimum": (FLIPS | {"metric": "worst_group_accuracy", **NOBODY}, 0.12, NOBODY),
    "odds": (FLIPS | {"metric": "equalized_odds", "y_true": LABELS}, 0.35, {}),
    "weights": (FLIPS | WEIGHTS, 0.15, WEIGHTS),
    "another level": (FLIPS | LEVEL, 0.1, LEVEL),
    "labels": (
        RATINGS | {"sensitive_features": GROUPS},
        0.15,
        {"record": GROUPS.to_frame("true"), "check": "labels", "y_true": RATED},
    ),
    "both": (FLIPS | RATINGS, 0.22, {"check": "both", "y_true": RATED}),
    "a pilot": (with_pilot(RECORD), 0.15, {}),
    "a pilot of a proxy": (
        with_pilot(PROXY, GroupProbabilities()),
        0.15,
        {"record": PROXY, "proxy": GroupProbabilities()},
    ),
    "a pilot of a useless proxy": (
        with_pilot(PROXY[::-1].reset_index(drop=True), GroupProbabilities()),
        0.15,
        {"record": PROXY[::-1].reset_index(drop=True), "proxy": GroupProbabilities()},
    ),
    "a pilot and no record": (with_pilot(RECORD[[]]), 0.15, {"record": RECORD[[]]}),
}


@pytest.mark.parametrize(("known", "width", "auditing"), PLANS.values(), ids=PLANS)
def test_the_width_asked_for_is_the_one_achieved(known, width, auditing):
    n, widths = count_rows_to_check(SELECTED, width=width, **known), []
    known = {name: value for name, value in known.items() if name not in LEVEL}
    for seed in range(12):
        plan = choose_rows_to_check(SELECTED, n=n, random_state=seed, **known)
        report = audit_of(plan, **auditing, random_state=seed)
        widths.append(
            np.ptp(report.interval(known.get("metric", PARITY), between=known.get("between")))
        )
    assert np.mean(widths) == pytest.approx(width, rel=0.15)


def test_a_gap_of_zero_needs_fewer_checks_since_its_interval_is_cut_off():
    record = {"sensitive_features": ["a", "a", "b", "b"] * 2000, "width": 0.1}
    alike, apart = [0, 1] * 4000, [0, 1, 0, 1] * 1400 + [1, 1, 0, 0] * 600
    assert count_rows_to_check(alike, **record) < 0.7 * count_rows_to_check(apart, **record)


def test_a_width_out_of_reach_is_refused_with_the_narrowest_there_is():
    with pytest.raises(ValueError, match="Even checking all 8,000 rows") as caught:
        count_rows_to_check(SELECTED, width=0.03, **FLIPS)
    narrowest = float(re.search(r"about (\S+) wide", str(caught.value))[1])
    on_the_truth = audit(None, SELECTED, sensitive_features=GROUPS).interval(PARITY)
    assert narrowest == pytest.approx(np.ptp(on_the_truth), rel=0.07)
    assert 4000 < count_rows_to_check(SELECTED, width=1.02 * narrowest, **FLIPS) <= N_ROWS


def test_any_width_needs_some_checks_for_each_group():
    assert count_rows_to_check(SELECTED, width=1, **FLIPS) == 120


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"width": 5}, "write 0.05"),
        ({"width": -0.1}, "width must be between"),
        ({"width": "narrow"}, "width must be a number"),
        ({"width": 0.1, "confidence_level": 1}, "confidence_level must be"),
    ],
)
def test_a_bad_width_or_level_is_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        count_rows_to_check(SELECTED, **FLIPS, **options)


def test_a_pilot_s_rows_are_certain_and_count_towards_n():
    plan = choose_rows_to_check(SELECTED, n=500, **with_pilot(RECORD), random_state=0)
    assert plan[IN_PILOT].eq(1).all(axis=None)
    assert plan[~IN_PILOT].sum().tolist() == pytest.approx([100, 100])
    with pytest.raises(ValueError, match="counts the 400 rows checked already"):
        choose_rows_to_check(SELECTED, n=400, **with_pilot(RECORD))


def test_a_pilot_of_groups_leaves_its_labels_to_check():
    plan = choose_rows_to_check(SELECTED, n=300, **with_pilot(RECORD), **RATINGS, random_state=0)
    assert plan["probability"][IN_PILOT].mean() < 0.1


def test_a_pilot_shows_where_a_group_without_records_hides():
    record = GROUPS.replace("c", "b").to_frame("recorded")
    plan = choose_rows_to_check(SELECTED, n=900, **with_pilot(record), random_state=0)
    chances = plan["probability"][~IN_PILOT].groupby(record["recorded"]).mean()
    assert chances["b"] > 3 * chances["a"]


def test_a_recorded_group_that_the_pilot_did_not_meet_still_counts():
    is_rare = np.arange(N_ROWS) >= N_ROWS - 100
    known = with_pilot(RECORD.mask(is_rare[:, None], "d"))
    chances = choose_rows_to_check(SELECTED, n=700, **known)["probability"]
    assert chances[is_rare].mean() > 5 * chances[~IN_PILOT].mean()


def test_a_pilot_of_labels_shows_whose_are_wrong():
    rated = RATED.where(GROUPS == "b", LABELS).where(np.arange(N_ROWS) % 50 > 0)
    plan = choose_rows_to_check(
        SELECTED,
        sensitive_features={"group": GROUPS, "label": LABELS.where(np.arange(N_ROWS) < 3000)},
        n=3300,
        y_true=rated,
        label_noise=CheckedRows("label"),
        metric="equalized_odds",
        between=["a", "b"],
    )
    chances = plan["probability"][3000:]
    assert chances[rated.isna()].mean() > 2 * chances.mean()
    assert chances[GROUPS == "b"].mean() > 3 * chances[GROUPS == "a"].mean()


def test_a_pilot_s_groups_need_not_share_the_proxy_s_names():
    renamed = with_pilot(PROXY.add_prefix("p_"), GroupProbabilities())
    no_record = with_pilot(RECORD[[]])
    counts = [count_rows_to_check(SELECTED, width=0.15, **known) for known in (renamed, no_record)]
    assert counts[0] < 0.85 * counts[1]
