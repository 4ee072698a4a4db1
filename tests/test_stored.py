"""What users stored with a release must open in every later one. Never regenerate the files."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn

STORED = Path(__file__).parent / "stored"


@pytest.mark.skipif(sklearn.__version__ != "1.9.1", reason="stored under scikit-learn 1.9.1")
def test_models_of_release_0_1_0_decide_as_they_did():
    rows, stored = pickle.loads(gzip.decompress((STORED / "models-0.1.0.pickle.gz").read_bytes()))
    for name, (model, expected) in stored.items():
        np.testing.assert_allclose(model.predict_proba(rows), expected, atol=1e-6, err_msg=name)
    constrained, _ = stored["constrained"]
    assert constrained.mixed_share_ > 0
    assert constrained.with_max_gap(constrained.max_gap).gap_ == pytest.approx(constrained.gap_)
