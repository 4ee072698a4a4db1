"""What users stored with a release must open in every later one. Never regenerate the files."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn

from fairsk import FairnessReport, GroupNoise

STORED = Path(__file__).parent / "stored"


def test_a_version_1_report_opens_whole():
    text = (STORED / "report-1.json").read_text()
    report, results = FairnessReport.from_json(text), json.loads(text)["results"]
    assert (report.n_rows, report.n_unknown) == (2000, 100)
    assert report.settings.group_noise == (GroupNoise({"F": 0.1, "M": 0.05}), None)
    assert report.gap("equalized_odds") == results["equalized_odds estimate"]
    assert list(report.bounds("equalized_odds")) == results["equalized_odds bounds"]["$tuple"]
    everyone = report.by_group.index.tolist()  # naming the groups computes it anew, from the counts
    assert report.gap("equalized_odds", between=everyone) == pytest.approx(
        report.gap("equalized_odds")
    )
    assert "Findings" in report.to_html()


@pytest.mark.skipif(sklearn.__version__ != "1.9.1", reason="stored under scikit-learn 1.9.1")
def test_models_of_release_0_1_0_decide_as_they_did():
    rows, stored = pickle.loads(gzip.decompress((STORED / "models-0.1.0.pickle.gz").read_bytes()))
    for name, (model, expected) in stored.items():
        np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-6, err_msg=name)
    constrained, _ = stored["constrained"]
    assert constrained.mixed_share_ > 0
    assert constrained.with_max_gap(constrained.max_gap).gap_ == pytest.approx(constrained.gap_)
