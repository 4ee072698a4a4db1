"""The Adult census data, which ships inside the package."""

from importlib import resources

import pandas as pd
from sklearn.utils import Bunch


def load_adult() -> Bunch:
    """Load the Adult data: 48,842 people from the 1994 US census, and whether each earned $50K.

    From Becker and Kohavi (1996), UCI Machine Learning Repository, doi:10.24432/C5XW20,
    under CC BY 4.0.

    Returns
    -------
    Bunch
        ``data``: a frame of 11 features, with strings and missing values. ``target``: 1 for
        an income above $50K. ``sensitive``: a frame of ``sex`` and ``race``, which are not in
        ``data``. ``survey_weight``: the census weight ``fnlwgt``, which is no feature.

    Examples
    --------
    >>> from fairsk.datasets import load_adult
    >>> adult = load_adult()
    >>> adult.data.shape, list(adult.sensitive)
    ((48842, 11), ['sex', 'race'])
    """
    with resources.files("fairsk.datasets").joinpath("data/adult.csv.gz").open("rb") as file:
        frame = pd.read_csv(file, compression="gzip", na_values="?")
    return Bunch(
        data=frame.drop(columns=["income", "sex", "race", "fnlwgt"]),
        target=(frame["income"] == ">50K").astype(int),
        sensitive=frame[["sex", "race"]],
        survey_weight=frame["fnlwgt"],
    )
