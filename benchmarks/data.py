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


def acs(folder):
    frame = read(folder, "acs_gov_2018")
    X = frame.drop(columns=["salary", "sex", "race", "hispanic_origin"])
    # The 23 major occupation groups and the industry sectors, in place of hundreds of codes.
    X = X.assign(occupation="o" + X["occupation"].str[:2], industry="i" + X["industry"].str[:2])
    return X, (frame["salary"] > 50_000).to_numpy(int), frame[["sex", "race"]]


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
