import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.linear_model import LogisticRegression

from fairsk import audit
from fairsk.plot import GapDisplay, GroupRatesDisplay, SensitivityDisplay, TradeoffDisplay


def test_displays_draw_the_reports_numbers_on_the_axes_given(biased):
    X, y, groups = biased
    model, options = (
        LogisticRegression().fit(X, y),
        {"sensitive_features": groups, "group_noise": 0.05},
    )
    report, (_, axes) = audit(y, model.predict(X), **options), pyplot.subplots(3)
    rates = GroupRatesDisplay.from_estimator(model, X, y, rate="tpr", ax=axes[0], **options)
    GapDisplay.from_estimator(model, X, y, metrics="equalized_odds", ax=axes[1], **options)
    SensitivityDisplay.from_estimator(model, X, y, levels=[0.05], ax=axes[2], **options)
    assert rates.ax_ is axes[0]
    assert list(axes[0].lines[0].get_xdata()) == report.by_group["tpr"].tolist()
    assert list(axes[1].lines[0].get_xdata()) == [report.gap("equalized_odds")]
    assert axes[2].lines[0].get_ydata()[1] == pytest.approx(report.gap("demographic_parity"))


def test_names_are_never_typeset_and_many_groups_fit():
    groups = np.array([rf"$\nope{{{i}$" for i in range(60)])[np.arange(2400) % 60]
    y = np.arange(2400) // 60 % 2
    figure = audit(y, y, sensitive_features=groups).plot()
    figure.canvas.draw()
    assert len(figure.axes[1].get_yticklabels()) == 40
    assert "40 largest of 60" in figure.axes[1].get_title("left")


def test_the_tradeoff_line_skips_beaten_candidates():
    results = {
        "mean_test_accuracy": [0.9, 0.7, 0.8],
        "mean_test_disparate_impact_ratio": [0.5, 0.7, 0.9],
    }
    display = TradeoffDisplay.from_cv_results(results, gap="disparate_impact_ratio", limit=0.6)
    assert display.chosen == 2
    assert list(display.ax_.lines[1].get_xdata()) == [0.9, 0.5]
