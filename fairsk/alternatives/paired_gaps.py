"""An interval for the change in a corrected metric between two models, on the same rows.

The two models' joint decision is tabulated as four outcomes. Each draw of that table goes through
the noise correction once and is then summed to either model's own table, so the two share every
error: of the rows, of the checks and of audited flip rates.

A model's unfairness is the largest of its signed contrasts between groups. With a[k] the contrasts
before and b[j] those after, and k* and j* the truly largest,

    b[j] - a[k*]  <=  change  <=  b[j*] - a[k]      for any j and k

Each such difference is about normal, where the change is not if a gap is near zero. k* and j* are
unknown, so each end is the widest over the contrasts that could be the largest. The interval spans
all the true tables, as an audit's does.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from fairsk.membership.base import Membership, Records
from fairsk.membership.tables import Table, Tally
from fairsk.metrics.comparisons import Comparison
from fairsk.metrics.definitions import Metric
from fairsk.metrics.estimates import Estimates
from fairsk.metrics.intervals import N_DRAWS, Drawn
from fairsk.typing import Array, Name

MOST_GROUPS = 50  # whose pairs' draws take 40 MB for each model
# The joint outcome is 2 * selected before + selected after.
_BEFORE, _AFTER = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])


class Judge(NamedTuple):
    """Some rows, and how their groups are read and compared.

    `labels` are the negative and the positive one.
    """

    records: Records
    membership: Membership
    labels: Array
    reference: Name
    confidence_level: float
    seed: int

    def estimates(self, selected: Array) -> Estimates:
        """Return the corrected estimates of one model's decisions."""
        return Estimates(self._tally(selected), self.membership)

    def groups(self) -> Array:
        """Return the positions of the groups that have rows."""
        return self.estimates(self.records.y_true == self.labels[1]).present

    def change_interval(
        self, metric: Metric, *, before: Array, after: Array
    ) -> tuple[float, float]:
        """Return an interval for the metric of the decisions `after`, less that of `before`."""
        estimates = self.estimates(before)
        comparison = estimates.comparison(metric, reference=self.reference)
        joint = self._joint_tally(2 * before + after)
        rng, z = np.random.default_rng(self.seed), ndtri((1 + self.confidence_level) / 2)
        ends = []
        for true_table in self.membership.true_tables(joint):
            tables = Drawn(
                true_table.estimate(by_label=metric.by_label),
                true_table.draws(rng, N_DRAWS, by_label=metric.by_label),
            )
            of_before, of_after = (
                _contrasts(self._own_tables(tables, joint, selects), estimates, metric, comparison)
                for selects in (_BEFORE, _AFTER)
            )
            ends += [_least_rise(of_before, of_after, z), -_least_rise(of_after, of_before, z)]
        low, high = float(np.min(ends)), float(np.max(ends))
        return (low, high) if metric.is_gap else (-high, -low)

    def _tally(self, selected: Array) -> Tally:
        return self.membership.tally(
            self.records._replace(y_pred=self.labels[selected.astype(int)])
        )

    def _joint_tally(self, outcomes: Array) -> Tally:
        """Tally each joint outcome against the rest, which any membership can, and join those."""
        tallies = [self._tally(outcomes == outcome) for outcome in range(len(_BEFORE))]
        first = tallies[0]
        positive = first.classes.index(self.labels[1])

        def join(parts: list[Array | None], axis: int = 2) -> Array | None:
            # Without `checking`, an outcome's checks add no error.
            given = [part for part in parts if part is not None]
            if not given:
                return None
            whole = [np.zeros_like(given[0]) if part is None else part for part in parts]
            return np.stack([part.take(positive, axis) for part in whole], axis)

        tables = {}
        for estimator in first.tables:
            sums, squares, covariances, checking = map(
                list, zip(*(tally.tables[estimator] for tally in tallies))
            )
            joined = join(sums)
            assert joined is not None
            tables[estimator] = Table(joined, join(squares), join(covariances), join(checking, 1))
        return first._replace(tables=tables)

    def _own_tables(self, joint: Drawn, tally: Tally, selects: Array) -> Drawn:
        """Sum the joint outcomes into one model's decisions."""
        decisions = np.array([tally.classes.index(label) for label in self.labels.tolist()])
        to_decisions = np.eye(len(tally.classes))[:, decisions[selects]]
        return joint.map(lambda table: to_decisions @ table)


def _contrasts(
    tables: Drawn, estimates: Estimates, metric: Metric, comparison: Comparison
) -> Drawn:
    """Return signed contrasts, whose largest is the gap, or else one less the ratio."""
    compared, n_classes = estimates.compared(metric), len(estimates.tally.classes)
    first, second = comparison.pairs()
    if metric.is_gap or comparison.reference is None:
        first, second = np.append(first, second), np.append(second, first)
    else:  # only falling short of the reference counts, and its own ratio is 1
        first, second = np.append(first, first[0]), np.append(second, first[0])

    def contrasts(table: Array) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            rates = [np.divide(*rate.parts(table, compared, n_classes)) for rate in metric.rates]
            values = metric.along_axes(rates)[..., comparison.groups]
            left, right = values[..., first], values[..., second]
            signed = left - right if metric.is_gap else 1 - right / left
        return signed.reshape(*signed.shape[:-3], -1)

    return tables.map(contrasts)


def _least_rise(start: Drawn, end: Drawn, z: float) -> float:
    """Return a lower limit for the largest contrast of `end`, less the largest of `start`."""
    top = int(start.estimate.argmax())
    behind = start.map(lambda values: values[..., [top]] - values)
    could_lead = np.flatnonzero(~(behind.estimate > z * behind.standard_error()))
    limits = []
    # Any contrast of `end` gives a limit. The same one pairs best, and its largest is the highest.
    for chosen in (could_lead, [int(end.estimate.argmax())]):
        rise = Drawn(*(b[..., chosen] - a[..., could_lead] for a, b in zip(start, end)))
        limits.append(rise.estimate - z * rise.standard_error())
    return float(np.max(limits, axis=0).min())
