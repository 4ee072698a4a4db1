"""Data to try the library on."""

from fairsk.datasets.adult import load_adult
from fairsk.datasets.synthetic import make_biased_classification

__all__ = ["load_adult", "make_biased_classification"]
