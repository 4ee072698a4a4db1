"""Networks, on skorch and torch."""

try:
    import skorch  # noqa: F401
    import torch  # noqa: F401
except ImportError as error:
    raise ImportError(
        'This needs torch and skorch. In a clone of fairsk, run: pip install ".[neural]"'
    ) from error

from fairsk.neural.matching import DistributionMatchingClassifier
from fairsk.neural.soft_label_net import SoftLabelNet

__all__ = ["DistributionMatchingClassifier", "SoftLabelNet"]
