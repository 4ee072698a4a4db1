"""The benchmarks' data sets and noise models."""

import pandas as pd

from fairsk import GroupNoise, LabelNoise
from fairsk.datasets import load_adult
from fairsk.datasets.downloads import COMPAS_FEATURES


def read(folder, name, **options):
    if folder is None:
        raise SystemExit(f"This needs --data DIR with {name}.csv.gz; see docs/benchmarks.")
    return pd.read_csv(folder / f"{name}.csv.gz", **options)


def adult(folder=None):
    data = load_adult()
    return data.data, data.target.to_numpy(), data.sensitive


def acs_salaries(folder):
    frame = read(folder, "acs_gov_2018")
    X = frame.drop(columns=["salary", "sex", "race", "hispanic_origin"])
    # The 23 major occupation groups and the industry sectors, in place of hundreds of codes.
    X = X.assign(occupation="o" + X["occupation"].str[:2], industry="i" + X["industry"].str[:2])
    return X, frame["salary"].to_numpy(), frame[["sex", "race"]]


def acs(folder):
    X, salary, sensitive = acs_salaries(folder)
    return X, (salary > 50_000).astype(int), sensitive


def acs_five_classes(folder):
    """The label is the salary's quintile."""
    X, salary, sensitive = acs_salaries(folder)
    return X, pd.qcut(salary, 5, labels=False), sensitive


def hmda(folder):
    """Loans to Black and to White applicants; 1 is the favourable outcome, not high-priced.

    Rows of another or an unknown race (21%) are left out.
    """
    frame = read(folder, "hmda_high_priced")
    frame = frame[(frame["black"] == 1) | (frame["white"] == 1)].reset_index(drop=True)
    race = frame["black"].map({1: "Black", 0: "White"}).to_frame("race")
    X = frame.loc[:, "term_360":"debt_to_income_ratio_std"]
    return X, 1 - frame["high_priced"].to_numpy(), race


def diabetes(folder):
    """Stays of African-American and Caucasian patients; 1 is readmission within 30 days.

    Rows of another or an unknown race (6%) are left out. Split by `patient`, which comes with the
    sensitive columns.
    """
    options = {"na_values": "?", "keep_default_na": False, "low_memory": False}
    frame = read(folder, "diabetes_readmission", **options)
    frame = frame[frame["race"].isin(["AfricanAmerican", "Caucasian"])].reset_index(drop=True)
    names = {"race": "race", "gender": "sex", "patient_group": "patient"}
    X = frame.drop(columns=[*names, "readmitted"])
    for code in ("admission_type_id", "discharge_disposition_id", "admission_source_id"):
        X[code] = "c" + X[code].astype(str)
    # The first two characters of a diagnosis, in place of some 700 codes.
    for diagnosis in ("diag_1", "diag_2", "diag_3"):
        X[diagnosis] = "d" + X[diagnosis].str.split(".").str[0].str.zfill(3).str[:2]
    y = (frame["readmitted"] == "<30").to_numpy(int)
    return X, y, frame[list(names)].rename(columns=names)


def compas(folder):
    frame = read(folder, "compas")
    frame = frame[frame["race"].isin(["African-American", "Caucasian"])].reset_index(drop=True)
    return frame[list(COMPAS_FEATURES)], frame["two_year_recid"].to_numpy(), frame[["sex", "race"]]


def table_8_noise(minority, majority):
    """The noise paper's Table 8 rates, taken as forward rates."""
    return GroupNoise.by_label(
        {0: {minority: 0.15, majority: 0.1}, 1: {minority: 0.1, majority: 0.3}}
    )


def table_7_noise(minority, majority):
    """The noise paper's Table 7 rates, taken as forward rates."""
    return GroupNoise.by_label(
        {0: {minority: 0.2, majority: 0.1}, 1: {minority: 0.3, majority: 0.2}}
    )


def biased_labels(minority, majority):
    return LabelNoise.by_group({minority: {0: 0.02, 1: 0.3}, majority: {0: 0.2, 1: 0.02}})
