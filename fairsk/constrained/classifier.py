"""A classifier that meets a fairness budget on the true groups and labels."""

import copy
import warnings
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from joblib import Memory
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, check_memory

from fairsk.constrained.cells import CellCalibration, calibrate
from fairsk.constrained.decisions import Mixture
from fairsk.constrained.hashing import row_draws
from fairsk.constrained.models import fit_models, read_scores
from fairsk.constrained.row_weights import weigh_rows
from fairsk.constrained.tracing import trace_frontier
from fairsk.constrained.tradeoff import CURVE_COLUMNS, Frontier
from fairsk.exceptions import BudgetWarning
from fairsk.fitting.base import BaseClassifier, all_or_nothing
from fairsk.fitting.defaults import default_model
from fairsk.fitting.folds import cross_fitting_splits
from fairsk.fitting.inner import final_step, fit_with, seeded
from fairsk.inputs.columns import Coded
from fairsk.inputs.labels import classes_to_compare, positive_class
from fairsk.inputs.sampling import read_seed
from fairsk.inputs.values import read_option, read_share
from fairsk.membership.base import Membership
from fairsk.membership.reading import read_membership
from fairsk.metrics.definitions import METRICS
from fairsk.metrics.intervals import Intervals
from fairsk.noise.spec import GroupNoiseLike, LabelNoiseLike
from fairsk.typing import (
    Array,
    Column,
    ColumnNames,
    Columns,
    Estimator,
    Features,
    Folds,
    Name,
    Seed,
)


class NoiseAwareFairClassifier(BaseClassifier):
    """The most accurate classifier whose gap on the *true* groups and labels is within a budget.

    It cross-fits a model of the label and models of the group, undoes the noise, and then
    chooses a decision rule on their scores. So it needs no group at ``predict``, but it does
    **infer groups internally**; distil it with :class:`FairDistillClassifier` for a model that
    does not. Some budgets need a mixture of rules. Where those disagree, a hash of the row's
    values picks one, so a row always gets the same answer.

    Parameters
    ----------
    estimator : estimator, default=None
        A classifier or Pipeline with ``predict_proba``. By default, boosted trees that take a
        raw table.
    constraint : str or None, default="equalized_odds"
        ``"demographic_parity"``, ``"equal_opportunity"``, ``"equalized_odds"``,
        ``"equalized_odds_max"`` or ``"disparate_impact_ratio"``. None fits the plain model.
    max_gap : float, default=0.05
        The budget, as the metric function of that name measures it.
    min_ratio : float, default=0.8
        The floor, for ``constraint="disparate_impact_ratio"``.
    group_noise, label_noise : noise model, default=None
        As for :func:`equalized_odds_gap`. The budget is met at every corner of a
        :class:`NoiseRange`, and by both estimators of :class:`GroupProbabilities`.
    sensitive_column : str, int or list, default=None
        Columns of X with the groups, in place of ``sensitive_features``. No model sees them.
    group_estimator : estimator, default=None
        The classifier of groups; by default a clone of ``estimator``.
    pos_label : label, default=None
        The positive class, which equal opportunity and the ratio depend on.
    cv : int or splitter, default=3
        Folds for cross-fitting. Each fits one model of the label and two of the group.
    allow_mixing : bool, default=True
        False keeps the best single rule, which for equalized odds can cost much accuracy.
    memory : str or joblib.Memory, default=None
        A cache for the models, so that a grid over budgets or constraints fits them once.
    n_jobs : int, default=None
        Processes for the models.
    random_state : int or RandomState, default=None
        Seeds the folds, the hash, and inner estimators that have no seed of their own.
    verbose : int, default=0
        Whether to show a progress bar.

    Attributes
    ----------
    gap_ : float
        The corrected gap (or ratio) on rows that did not choose the rule.
    gap_interval_ : tuple of float
        Its 95% interval. A budget below the interval's width is more than the data can confirm.
    mixed_share_ : float
        The share of rows on which the mixture's rules disagree.
    estimators_ : list
        For each fold, the label model and the group models of the two labels.
    estimator_ : estimator
        The plain model, with ``constraint=None``.
    classes_ : ndarray
        The two labels.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from fairsk import NoiseAwareFairClassifier, corrupt_groups, demographic_parity_gap
    >>> from fairsk.datasets import make_biased_classification
    >>> X, y, groups = make_biased_classification(20_000, random_state=0)
    >>> noisy = corrupt_groups(groups, 0.2, random_state=0)
    >>> model = NoiseAwareFairClassifier(LogisticRegression(), constraint="demographic_parity",
    ...                                  max_gap=0.1, group_noise=0.2)
    >>> predicted = model.fit(X, y, sensitive_features=noisy).predict(X)
    >>> round(demographic_parity_gap(y, predicted, sensitive_features=groups), 1)
    0.1
    """

    _binary_only = True
    __metadata_request__fit: ClassVar = {"sensitive_features": True, "groups": True}

    _calibration: CellCalibration
    _frontier: Frontier
    _mixture: Mixture

    def __init__(
        self,
        estimator: Estimator | None = None,
        *,
        constraint: str | None = "equalized_odds",
        max_gap: float = 0.05,
        min_ratio: float = 0.8,
        group_noise: GroupNoiseLike = None,
        label_noise: LabelNoiseLike = None,
        sensitive_column: ColumnNames | None = None,
        group_estimator: Estimator | None = None,
        pos_label: Name = None,
        cv: Folds = 3,
        allow_mixing: bool = True,
        memory: str | Memory | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
    ) -> None:
        self.estimator = estimator
        self.constraint = constraint
        self.max_gap = max_gap
        self.min_ratio = min_ratio
        self.group_noise = group_noise
        self.label_noise = label_noise
        self.sensitive_column = sensitive_column
        self.group_estimator = group_estimator
        self.pos_label = pos_label
        self.cv = cv
        self.allow_mixing = allow_mixing
        self.memory = memory
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @all_or_nothing
    def fit(
        self,
        X: Features,
        y: Column,
        sensitive_features: Columns | None = None,
        sample_weight: Column | None = None,
        groups: Column | None = None,
    ) -> Self:
        """Fit the models and find the rules for every budget.

        Parameters
        ----------
        X : array-like, sparse matrix or frame of shape (n, n_features)
            Whatever the estimator takes.
        y : array-like of shape (n,)
            Binary labels, as recorded.
        sensitive_features : array-like, default=None
            The groups as recorded, unless there is a ``sensitive_column``. Rows whose group is
            unknown still train the models.
        sample_weight : array-like of shape (n,), default=None
            Weights of the rows; ``gap_interval_`` takes them as survey weights.
        groups : array-like of shape (n,), default=None
            As elsewhere in scikit-learn: IDs, such as patients, whose rows stay in one fold.

        Returns
        -------
        self
        """
        linear = [name for name, m in METRICS.items() if m.is_linear and m.kind != "minimum"]
        constraint = read_option(self.constraint, "constraint", [*linear, None])
        membership = read_membership(self.group_noise, self.label_noise)
        if constraint is None:
            X, labels, weights = self._read_training_data(
                X, y, sample_weight, self.sensitive_column
            )
            features, y = self._without_groups(X), self.classes_[labels.codes]
            self.estimator_ = fit_with(self._prepare(features)[0], features, y, weights)
            return self
        budget = self._budget(constraint)
        self._constraint, self._noise = constraint, (self.group_noise, self.label_noise)
        self._fit_rules(
            membership, groups, *self._read_with_groups(X, y, sample_weight, sensitive_features)
        )
        self._meet(budget)
        self._curve = self._frontier.curve(METRICS[constraint], membership, budget)
        return self

    @property
    def frontier_(self) -> pd.DataFrame:
        """The held-out gap, accuracy and selection rate, and the mixed share, at each budget."""
        if not hasattr(self, "gap_"):
            raise AttributeError("frontier_ needs a fit with a constraint.")
        return pd.DataFrame(self._curve, columns=CURVE_COLUMNS)

    def with_max_gap(self, value: float) -> Self:
        """Return a fitted copy with another budget, without refitting any model.

        Parameters
        ----------
        value : float
            The new ``max_gap``; or the new ``min_ratio``, if that is the constraint.

        Returns
        -------
        NoiseAwareFairClassifier
            It decides as a new fit with that budget would, and shares this one's models.
        """
        check_is_fitted(self)
        if not hasattr(self, "gap_"):
            raise ValueError("with_max_gap needs a model that was fitted with a constraint.")
        other = copy.copy(self)
        setattr(other, "max_gap" if METRICS[self._constraint].is_gap else "min_ratio", value)
        other._meet(other._budget(self._constraint))
        return other

    def predict_proba(self, X: Features) -> Array:
        """Return scores that pass 0.5 exactly where `predict` changes its answer.

        They are the decision, smoothed near its boundary: they rank the rows, but are not the
        label's probabilities.
        """
        features = self._read_features(X)
        if hasattr(self, "estimator_"):
            return self.estimator_.predict_proba(features)
        n_groups, chances = len(self._frontier.groups), np.zeros(1)
        for models in self.estimators_:
            scores = read_scores(models, features, classes=self.classes_, n_groups=n_groups)
            chances = chances + self._calibration.apply(scores).joint() / len(self.estimators_)
        logits = self._mixture.logits(chances, features)
        return expit(np.column_stack([-logits, logits]))

    def _inner_models(self) -> list[Any]:
        return [self.estimator, *([] if self.group_estimator is None else [self.group_estimator])]

    def _budget(self, constraint: str) -> float:
        metric = METRICS[constraint]
        if metric.is_gap:
            return read_share(self.max_gap, "max_gap", metric.ceiling)
        return read_share(self.min_ratio, "min_ratio")

    def _prepare(self, features: Any) -> tuple[Any, Any]:
        """Return seeded clones for the label and for the group."""
        frozen = isinstance(final_step(self.estimator), FrozenEstimator)
        given = [self.estimator, self.group_estimator]
        if self.group_estimator is None and not frozen:
            given[1] = self.estimator
        models = [
            seeded(default_model(features) if m is None else m, self.random_state) for m in given
        ]
        for model in models:
            if not hasattr(model, "predict_proba"):
                raise TypeError(
                    f"{type(final_step(model)).__name__} has no predict_proba. Wrap it in a "
                    "CalibratedClassifierCV."
                )
        if self.group_estimator is None and getattr(final_step(models[1]), "class_weight", None):
            final_step(models[1]).set_params(class_weight=None)  # they were the labels' weights
        return models[0], models[1]

    def _fit_rules(
        self,
        membership: Membership,
        ids: Any,
        features: Any,
        labels: Coded,
        weights: Array | None,
        columns: list[Any],
    ) -> None:
        metric, self._seed = METRICS[self._constraint], read_seed(self.random_state or 0)
        needed_by = f"The {metric.title.lower()}" if metric.needs_positive else None
        stated = positive_class(labels.values, self.pos_label)
        (positive,) = classes_to_compare(labels.values, stated, needed_by=needed_by)
        sample = membership.rows(labels, columns, weights, self._seed)
        splits = cross_fitting_splits(
            self.cv, features, labels.codes, sample.cells, self._seed, ids
        )
        cached = check_memory(self.memory).cache(fit_models, ignore=["n_jobs", "verbose"])
        self.estimators_, scores = cached(
            *self._prepare(features),
            X=features,
            classes=self.classes_,
            labels=labels.codes,
            groups=sample.groups,
            weights=weights,
            splits=splits,
            n_jobs=self.n_jobs,
            verbose=self.verbose,
        )
        self._calibration = calibrate(scores, sample)
        cells = self._calibration.apply(scores)
        self._frontier = trace_frontier(
            metric,
            sample,
            positive=positive,
            cell_probabilities=cells.joint(),
            row_weights=weigh_rows(sample, cells),
            folds=[test for _, test in splits],
            draws=row_draws(features, self._seed) if self.allow_mixing else None,
        )

    def _meet(self, budget: float) -> None:
        """Take up the mixture for a budget, and say if the budget is in trouble."""
        frontier, metric = self._frontier, METRICS[self._constraint]
        (shares,) = frontier.shares([budget])
        found, used = frontier.candidates[0], shares[0].any(axis=0)
        self._mixture = Mixture(
            rules=found.rules[used],
            shares=shares[0][:, used],
            plain=found.rules[found.plain],
            seed=self._seed,
        )
        estimates = frontier.estimates(shares, read_membership(*self._noise))
        self.gap_ = estimates.value(metric)
        self.gap_interval_ = Intervals(estimates, 0.95, seed=0).metric(metric)
        self.mixed_share_ = frontier.mixed_share(shares[0])
        lost = frontier.lost_skill(shares[0])
        low, high = self.gap_interval_
        if lost > 0.5:
            warnings.warn(
                f"The budget of {budget:g} cost {lost:.0%} of the model's "
                "accuracy over a constant guess. See frontier_ for what a looser one would keep.",
                BudgetWarning,
                stacklevel=4,
            )
        elif low > budget + 0.005 if metric.is_gap else high < budget - 0.005:
            warnings.warn(
                f"The budget of {budget:g} was not met on held-out rows, where the interval is "
                f"{low:.3f} to {high:.3f}. Groups may be too small, or many rows identical.",
                BudgetWarning,
                stacklevel=4,
            )
