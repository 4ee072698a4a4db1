"""Every public call that takes rows, each with the floor that it is measured against."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd
import polars as pl
import torch
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import OrdinalEncoder

import fairsk
from benchmarks.harness import clocked
from fairsk import baselines, metrics, neural
from fairsk.datasets import make_biased_classification

INNER = "inner models"
EPOCHS = 2


@dataclass
class Data:
    n_rows: int
    container: str = "numpy"
    n_groups: int = 2

    def __post_init__(self):
        self.numbers, self.y, self.codes = make_biased_classification(
            self.n_rows, 20, n_groups=self.n_groups, random_state=0
        )
        self.predicted = (self.numbers[:, 0] > 0).astype(int)
        self.scores = 1 / (1 + np.exp(-self.numbers[:, 0]))
        words = (
            pd.Series(np.char.add("group ", np.arange(self.n_groups).astype(str)))
            .take(self.codes)
            .reset_index(drop=True)
        )
        frame = pd.DataFrame(self.numbers).add_prefix("x")
        if self.container in ("numpy", "sparse"):
            wrap = np.asarray if self.container == "numpy" else sparse.csr_array
            self.groups, self.X, self.column = self.codes, wrap(np.c_[self.numbers, self.codes]), 20
        elif self.container == "polars":
            self.X, self.column = pl.from_pandas(frame.assign(g=words)), "g"
            self.groups = self.X["g"]
        else:
            self.groups = (
                words.astype("category") if self.container == "pandas categorical" else words
            )
            self.X, self.column = frame.assign(g=self.groups), "g"

    @cached_property
    def chances(self):
        return np.random.default_rng(0).dirichlet(np.full(self.n_groups, 0.3), self.n_rows)

    @cached_property
    def outcomes(self):
        kind = pl.DataFrame if self.container == "polars" else pd.DataFrame
        return kind({"y": self.y, "p": self.predicted, "g": self.groups})

    def one_pass(self):
        """Number the groups and count the cells, with no checks."""
        groups = self.groups
        if self.container == "polars":
            groups = groups.cast(pl.Categorical).to_physical().to_numpy()
        elif self.container.startswith("pandas"):
            groups = groups.factorize()[0]
        return np.bincount(4 * groups + 2 * self.y + self.predicted)

    def pass_from_X(self):
        column = self.X[:, [20]] if self.container in ("numpy", "sparse") else self.X["g"]
        return column.toarray() if self.container == "sparse" else column, self.one_pass()

    def draw_and_copy(self, copied):
        self.one_pass()
        return np.random.default_rng(0).random(self.n_rows), copied.clone() if hasattr(
            copied, "clone"
        ) else copied.copy()

    def bare_training(self, hidden, batch_size):
        X, y = torch.tensor(self.numbers, dtype=torch.float32), torch.tensor(self.y)
        module = self.bare_module(hidden)
        optimizer = torch.optim.Adam(module.parameters(), fused=True)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(y)).split(batch_size):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(module(X[rows]), y[rows]).backward()
                optimizer.step()

    @torch.no_grad()
    def bare_prediction(self, module):
        return module(torch.tensor(self.numbers, dtype=torch.float32))

    def bare_module(self, hidden):
        widths = [20, *hidden]
        layers = [
            m for a, b in zip(widths, hidden) for m in (torch.nn.Linear(a, b), torch.nn.ReLU())
        ]
        return torch.nn.Sequential(*layers, torch.nn.Linear(widths[-1], 2))


class Answers:
    """A fitted model that takes no time."""

    def __init__(self, predicted):
        self.predict = lambda X: predicted


def functions(d):
    """Name -> (call, the floor's name, the floor)."""
    shared, scan = {"sensitive_features": d.groups}, ("one pass", d.one_pass)
    noisy = {**shared, "group_noise": 0.1}
    names = [name for name in metrics.__all__ if "bound" not in name]
    found = {
        name: (partial(getattr(metrics, name), d.y, d.predicted, **noisy), *scan) for name in names
    }
    scorer = fairsk.NoisyGroupFairnessScorer(
        ["accuracy", "equalized_odds"], group_noise=0.1, sensitive_column=d.column
    )

    def with_intervals(report):
        return report.by_group, [report.interval(name) for name in metrics.definitions.METRICS]

    found |= {
        "scorer": (
            partial(scorer, Answers(d.predicted), d.X, d.y),
            "one pass, from X",
            d.pass_from_X,
        ),
        "audit": (lambda: with_intervals(fairsk.audit(d.y, d.predicted, **noisy)), *scan),
        "audit_frame": (
            lambda: with_intervals(
                fairsk.audit_frame(
                    d.outcomes, y_true="y", y_pred="p", sensitive_column="g", group_noise=0.1
                )
            ),
            "GROUP BY",
            lambda: (
                d.outcomes.group_by("y", "p", "g").len()
                if d.container == "polars"
                else d.outcomes.groupby(["y", "p", "g"]).size()
            ),
        ),
        "GroupNoise.from_audit": (partial(fairsk.GroupNoise.from_audit, d.groups, d.groups), *scan),
        "LabelGroupKFold": (
            lambda: list(fairsk.LabelGroupKFold().split(d.X, d.y, **shared)),
            "StratifiedKFold",
            lambda: list(StratifiedKFold().split(d.y, d.y)),
        ),
        "corrupt_groups": (
            partial(fairsk.corrupt_groups, d.groups, 0.1),
            "draw and copy",
            partial(d.draw_and_copy, d.groups),
        ),
        "corrupt_labels": (
            partial(fairsk.corrupt_labels, d.y, 0.1),
            "draw and copy",
            partial(d.draw_and_copy, d.y),
        ),
        "LabelNoiseSampler": (
            partial(fairsk.LabelNoiseSampler().fit_resample, d.X, d.y),
            "draw and copy",
            partial(d.draw_and_copy, d.y),
        ),
    }
    for kind in (fairsk.GroupNoiseInjector, fairsk.GroupMasker):
        found[kind.__name__] = (
            partial(kind(d.column).fit_transform, d.X),
            "draw and copy",
            partial(d.draw_and_copy, d.X),
        )
    if d.container.startswith("pandas"):
        found["TableEncoder"] = (
            partial(fairsk.TableEncoder().fit_transform, d.X),
            "OrdinalEncoder",
            lambda: np.c_[d.numbers, OrdinalEncoder().fit_transform(d.X[["g"]])],
        )
    if d.container == "numpy" and d.n_groups <= 20:
        proxy = {"sensitive_features": d.chances, "group_noise": fairsk.GroupProbabilities()}
        found["gap from probabilities"] = (
            partial(fairsk.equalized_odds_gap, d.y, d.predicted, **proxy),
            "one pass",
            lambda: (d.one_pass(), d.chances.T @ d.chances.copy()),
        )
    if d.container == "numpy" and d.n_groups == 2:
        scored = "one pass, with a sort", lambda: (d.one_pass(), np.sort(d.scores))
        found |= {
            "group_noise_bounds": (
                partial(metrics.group_noise_bounds, d.y, d.scores, **noisy),
                *scored,
            ),
            "label_noise_bound": (
                partial(metrics.label_noise_bound, d.y, d.predicted, label_noise=0.1, **shared),
                *scan,
            ),
            "distillation_bound": (
                partial(metrics.distillation_bound, d.y, d.scores, d.scores, alpha=0.5, **shared),
                "one pass, with logs",
                lambda: (d.one_pass(), np.log(d.scores), np.log1p(-d.scores)),
            ),
            "anchor_noise_range": (
                partial(
                    fairsk.anchor_noise_range,
                    d.numbers,
                    d.y,
                    estimator=clocked(LogisticRegression),
                    **shared,
                ),
                INNER,
                None,
            ),
            "make_biased_classification": (
                partial(make_biased_classification, d.n_rows, 20),
                "normal draws",
                lambda: np.random.default_rng(0).standard_normal((d.n_rows, 20)),
            ),
        }
    return found


def estimators(d):
    """Name -> (estimator, and the floors of fit and of predict, each a name and a call)."""
    linear, inner = clocked(LogisticRegression), [(INNER, None)] * 2
    grouped = {"sensitive_column": d.column, "group_noise": 0.1}
    found = {
        "FairDistillClassifier": (
            fairsk.FairDistillClassifier(linear, linear, sensitive_column=d.column),
            *inner,
        ),
        "LabelNoiseClassifier": (
            fairsk.LabelNoiseClassifier(linear, sensitive_column=d.column),
            *inner,
        ),
        "NoiseAwareFairClassifier": (fairsk.NoiseAwareFairClassifier(linear, **grouped), *inner),
    }
    if d.container != "numpy" or d.n_groups > 2:
        return found
    boosted = clocked(HistGradientBoostingClassifier).set_params(max_iter=10)
    plain = LogisticRegression().fit(d.numbers, d.y)
    found |= {
        "NoiseAwareFairClassifier, boosted": (
            fairsk.NoiseAwareFairClassifier(boosted, **grouped),
            *inner,
        ),
        "CorScaleClassifier": (baselines.CorScaleClassifier(linear, **grouped), *inner),
        "FairExpecClassifier": (baselines.FairExpecClassifier(linear, **grouped), *inner),
        "DenoisedLogisticRegression": (
            baselines.DenoisedLogisticRegression(**grouped),
            ("unconstrained fit", partial(LogisticRegression().fit, d.numbers, d.y)),
            ("unconstrained model", partial(plain.predict, d.numbers)),
        ),
    }
    nets = [
        neural.SoftLabelNet,
        neural.DistributionMatchingClassifier,
        baselines.DROClassifier,
        baselines.ARLClassifier,
        baselines.FairRFClassifier,
        baselines.GapPenaltyClassifier,
    ]
    for kind in nets if d.n_rows <= 100_000 else ():
        net = kind(max_epochs=EPOCHS, **({} if kind is nets[0] else {"sensitive_column": d.column}))
        forward = partial(d.bare_prediction, d.bare_module(net.hidden))
        found[kind.__name__] = (
            net,
            ("bare torch loop", partial(d.bare_training, net.hidden, net.batch_size)),
            ("bare module", forward),
        )
    return found
