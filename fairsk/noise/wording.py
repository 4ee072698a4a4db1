"""What a correction for flips takes on trust, in plain words."""

import numpy as np

from fairsk.noise.ranges import NoiseRange
from fairsk.noise.spec import Ends, NoiseSpec


def group_assumptions(noise: NoiseSpec) -> list[str]:
    """Describe the flips of the recorded groups."""
    if not noise.has_group_noise:
        return ["The recorded groups are taken to be true."]
    notes = [_describe("groups", ends) for ends in noise.group if not ends[-1]._is_zero]
    if len(noise.group) > 1:
        notes.append("Errors in different group columns are independent of each other.")
    return notes


def label_assumptions(noise: NoiseSpec) -> list[str]:
    """Describe the flips of the recorded labels."""
    if not noise.has_label_noise:
        return ["The recorded outcomes are taken to be true."]
    return [_describe("outcomes", noise.label)]


def shared_assumptions(noise: NoiseSpec) -> list[str]:
    """State what inverting any flips rests on."""
    notes = []
    if noise.has_group_noise or noise.has_label_noise:
        notes.append(
            "Given a person's true group and outcome, recording errors are unrelated to the "
            "decision. That fails if the model used the noisy column. The bounds do not assume it."
        )
    if noise.has_group_noise and noise.has_label_noise:
        notes.append("Errors in groups and in outcomes are independent of each other.")
    return notes


def _describe(noun: str, ends: Ends) -> str:
    if len(ends) > 1:
        bare = [end._bare_rate for end in ends]
        shown = NoiseRange(*(end if rate is None else rate for end, rate in zip(ends, bare)))
        return (
            f"Error rates in the recorded {noun} are known only as a range: {shown!r}. The least "
            "fair corner of the range is shown, intervals span its corners, and bounds all of it."
        )
    (model,) = ends
    rates = model._rates(model._values or (0, 1), model._strata or ())
    extremes = dict.fromkeys(f"{100 * end(rates.flip_rates):.3g}%" for end in (np.min, np.max))
    # Randomized response flips more often the more groups there are.
    share = "Some" if model._kind == "epsilon" and not model._values else " to ".join(extremes)
    claim = (
        f"recorded {noun} are wrong" if rates.posterior else f"true {noun} were recorded wrongly"
    )
    if rates.evidence is None:
        return f"{share} of {claim}. The rates are taken as exact: {model!r}."
    size = rates.evidence.sum() - 0.5 * rates.flip_rates.size  # less each row's prior
    return (
        f"{share} of {claim}. The rates come from {size:,.0f} checked rows, whose uncertainty is "
        "in the intervals."
    )
