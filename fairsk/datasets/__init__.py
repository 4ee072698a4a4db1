"""Data to try the library on."""

from fairsk.datasets.adult import load_adult
from fairsk.datasets.downloads import fetch_compas, fetch_new_adult
from fairsk.datasets.synthetic import make_biased_classification

__all__ = ["fetch_compas", "fetch_new_adult", "load_adult", "make_biased_classification"]
