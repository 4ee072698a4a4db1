"""Accuracy against gap for every method on Adult, by sex, from the two papers' runs."""

import numpy as np
from matplotlib import pyplot

from benchmarks.cases import ODDS
from benchmarks.harness import DOCS, options
from benchmarks.replication.distillation_paper import METHODS, distillation_split
from benchmarks.replication.noise_paper import noise_split


def point(splits):
    return [100 * np.mean([split[key] for split in splits]) for key in (ODDS, "accuracy")]


def main():
    args = options(__doc__)
    blind = [distillation_split(args.data, "adult", seed) for seed in range(5)]
    aware = [noise_split(args.data, "baselines", seed) for seed in range(10)]
    figure, axes = pyplot.subplots(
        1, 2, figsize=(10, 5.2), sharex=True, sharey=True, layout="constrained"
    )
    panels = {
        "Without groups": {
            name: [split[name]["test"]["sex"] for split in blind] for name in METHODS
        },
        "With 15% of groups flipped": {name: [split[name] for split in aware] for name in aware[0]},
    }
    curve = [point(step) for step in zip(*(split["curve"]["test"]["sex"] for split in blind))]
    for ax, (title, methods) in zip(axes, panels.items()):
        ax.plot(*np.transpose(curve), color="grey", label="Plain model, threshold raised")
        for (name, splits), marker in zip(methods.items(), "osD^vP*"):
            ax.plot(*point(splits), marker, markersize=9, alpha=0.85, label=name)
        ax.set(title=title, xlabel="Equalized odds gap by sex, points")
        ax.legend(
            loc="upper center", bbox_to_anchor=(0.5, -0.15), ncols=2, frameon=False, fontsize=9
        )
        ax.grid(alpha=0.25)
    axes[0].set(ylabel="Accuracy on Adult, %", xlim=(0, None))
    figure.savefig(DOCS / "images" / "replication.png", dpi=100)


if __name__ == "__main__":
    main()
