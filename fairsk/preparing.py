"""Making any model that a user hands over ready to be fitted."""

from typing import Any

from fairsk.fitting.inner import final_step, is_skorch_net, seeded


def prepare(model: Any, random_state: Any) -> Any:
    """Return a seeded clone, in which a skorch net is held by a scikit-learn classifier."""
    if is_skorch_net(final_step(model)):
        from fairsk.neural.adapter import adapt  # loads torch

        model = adapt(model)
    return seeded(model, random_state)
