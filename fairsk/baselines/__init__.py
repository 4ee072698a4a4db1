"""The papers' comparison methods. The four networks need the ``neural`` extra."""

import importlib
from typing import TYPE_CHECKING, Any

from fairsk.baselines.denoised_logistic import DenoisedLogisticRegression
from fairsk.baselines.rescaled import CorScaleClassifier, FairExpecClassifier

if TYPE_CHECKING:
    from fairsk.baselines.penalties import FairRFClassifier, GapPenaltyClassifier
    from fairsk.baselines.reweighting import ARLClassifier, DROClassifier

__all__ = [
    "ARLClassifier",
    "CorScaleClassifier",
    "DROClassifier",
    "DenoisedLogisticRegression",
    "FairExpecClassifier",
    "FairRFClassifier",
    "GapPenaltyClassifier",
]

_NETWORKS = {
    "ARLClassifier": "reweighting",
    "DROClassifier": "reweighting",
    "FairRFClassifier": "penalties",
    "GapPenaltyClassifier": "penalties",
}


def __getattr__(name: str) -> Any:
    if name not in _NETWORKS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    importlib.import_module("fairsk.neural")  # whose error names the install command
    return getattr(importlib.import_module(f"{__name__}.{_NETWORKS[name]}"), name)
