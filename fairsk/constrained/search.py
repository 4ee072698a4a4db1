"""Finding good rules, for all budgets at once, by column generation.

A rule is a price for each recorded (label, group) cell. It selects a row if the row's expected
price is positive.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairsk.constrained.problem import Problem, merit, mix
from fairsk.typing import Array

GAP_BUDGETS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2)
RATIO_BUDGETS = (1.0, 0.95, 0.9, 0.8, 0.65, 0.5)
_CHUNK = 8192
_TOLERANCE = 2e-5
_MOST_VALUE_ROUNDS = 800  # each round's programs grow with the groups, so many groups get fewer


class Rows:
    """Out-of-fold rows, cut into cache-sized chunks of one fold and one label each."""

    def __init__(self, chances: Array, evidence: Array, labels: Array, tests: list[Array]) -> None:
        self.n_folds, self.width = len(tests), evidence.shape[1]
        self.chunks = [
            (
                fold,
                label,
                rows,
                chances[:, rows].astype(np.float32),
                evidence[rows].astype(np.float32),
            )
            for fold, test in enumerate(tests)
            for label in (0, 1)
            for rows in _cut(test[labels[test] == label])
        ]

    def decisions(self, rules: Array, fold: int) -> Iterator[tuple[int, Array, Array]]:
        """Yield the label, the rows and decisions[rule, row] of each chunk of a fold."""
        for own_fold, label, rows, chances, _ in self.chunks:
            if own_fold == fold:
                yield label, rows, rules.astype(np.float32) @ chances > 0

    def selected(self, rules: Array, left_out: int | None) -> Array:
        """Return the weight[rule, label and view and group] that each rule selects."""
        sums, narrow = np.zeros((len(rules), 2, self.width)), rules.astype(np.float32)
        for fold, label, _, chances, evidence in self.chunks:
            if fold != left_out:
                scores = narrow @ chances
                sums[:, label] += np.greater(scores, 0, out=scores) @ evidence
        return sums.reshape(len(rules), -1)


@dataclass
class Pool:
    """Rules, and the weight that each selects on the rows that chose them.

    The first rule selects nobody, the second everybody, and the third ignores fairness.
    """

    problem: Problem
    rules: Array
    selected: Array

    def best_single(self, budget: float, penalty: float = 1e9) -> int:
        """Return the most accurate rule, charging `penalty` for each unit past the budget."""
        return int(merit(self.problem, self.selected, budget, penalty).argmax())

    def lost_skill(self, shares: Array) -> float:
        """Return the share of the accuracy above a constant guess that a mixture gives up."""
        gains = self.selected @ self.problem.gain
        skill = gains.max() - gains[:2].max()
        return float(min((gains.max() - shares @ gains) / skill, 1)) if skill > 0.005 else 0.0


def find_rules(
    rows: Rows, problems: dict[int | None, Problem], pricing: Array, allow_mixing: bool
) -> list[Pool]:
    """Return a pool for each problem, chosen without the fold that is the problem's key.

    `pricing` turns prices of the measured weights into prices of recorded cells.
    """
    pools = {}
    for left_out, problem in problems.items():
        ones = np.ones(pricing.shape[1])
        rules = np.array([-ones, ones, problem.gain @ pricing])
        pools[left_out] = Pool(problem, rules, rows.selected(rules, left_out))

    def add(left_out: int | None, rules: list[Array]) -> None:
        pool = pools[left_out]
        new = np.unique(np.round(rules, 6), axis=0)
        pool.rules = np.vstack([pool.rules, new])
        pool.selected = np.vstack([pool.selected, rows.selected(new, left_out)])

    budgets = RATIO_BUDGETS if problems[None].is_ratio else GAP_BUDGETS
    history: dict[tuple[int | None, float], list[float]] = {
        (k, b): [] for k in pools for b in budgets
    }
    n_values = len(problems[None].values)
    for _ in range(int(np.clip(min(10 + n_values, _MOST_VALUE_ROUNDS / n_values), 4, 30))):
        open_tasks = [
            task for task, g in history.items() if len(g) < 4 or g[-1] > g[-3] + _TOLERANCE
        ]
        if not open_tasks:
            break
        solutions = mix([(pools[k].problem, pools[k].selected, budget) for k, budget in open_tasks])
        proposals: dict[int | None, list[Array]] = {}
        for (key, budget), solution in zip(open_tasks, solutions):
            history[key, budget].append(solution.gain)
            priced, pool = solution.prices @ pricing, pools[key]
            # The duals swing widely; a step part of the way from the rules in use converges sooner.
            used = solution.shares[2:] + 1e-9 * (np.arange(len(pool.rules) - 2) == 0)
            centre = used @ pool.rules[2:] / used.sum()
            proposals.setdefault(key, []).extend([priced, 0.3 * priced + 0.7 * centre])
        for key, proposed in proposals.items():
            add(key, proposed)
    rng = np.random.default_rng(0)
    for step in () if allow_mixing else np.geomspace(0.3, 0.01, 20):
        for key, pool in pools.items():
            # One rule must meet the budget alone, so search around those that come closest.
            near = [_closest(pool, budget, penalty) for budget in budgets for penalty in (0.5, 3)]
            shape = 2, len(near), pool.rules.shape[1]
            add(
                key, list((pool.rules[near] + step * rng.normal(size=shape)).reshape(-1, shape[-1]))
            )
    return list(pools.values())


def _closest(pool: Pool, budget: float, penalty: float) -> int:
    return 2 + Pool(pool.problem, pool.rules[2:], pool.selected[2:]).best_single(budget, penalty)


def _cut(rows: Array) -> list[Array]:
    return [rows[start : start + _CHUNK] for start in range(0, len(rows), _CHUNK)]
