import sys
import types
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from fairsk.fitting.caching import cached

CALLS = []
STEP = "step = FunctionTransformer(scale)"
CELLS = {
    "body": "def scale(X): return X * {factor}\n" + STEP,
    "default": "def scale(X, by={factor}): return X * by\n" + STEP,
    "global": "BY = [{factor}]\ndef scale(X): return X * BY[0]\n" + STEP,
    "callee": "def by(): return {factor}\ndef scale(X): return X * by()\n" + STEP,
    "memoised": "import functools\n@functools.cache\ndef by(): return {factor}\n"
    "def scale(X): return X * by()\n" + STEP,
    "partial": "import functools\ndef times(X, sign): return X * sign * {factor}\n"
    "scale = functools.partial(times, sign=1)\n" + STEP,
    "method": "class Base(FunctionTransformer):\n def transform(self, X): return X * {factor}\n"
    "class Scale(Base): pass\nstep = Scale()",
    "attribute": "class Scale(FunctionTransformer):\n by = {factor}\n"
    " def transform(self, X): return X * self.by\nstep = Scale()",
}


@dataclass
class Holder:
    model: object


def transform(holder, *, verbose=0):
    CALLS.append(verbose)
    return holder.model.fit_transform(np.ones((1, 1))).item()


@pytest.mark.parametrize("cell", CELLS)
def test_redefined_code_is_run_afresh_and_unchanged_code_is_not(cell, tmp_path, monkeypatch):
    notebook = types.ModuleType("notebook")
    notebook.FunctionTransformer = FunctionTransformer
    monkeypatch.setitem(sys.modules, "notebook", notebook)
    CALLS.clear()
    for run, factor in enumerate([2, 3, 3, 2]):
        exec("\n" * run + CELLS[cell].format(factor=factor), vars(notebook))
        call = cached(str(tmp_path), transform, ignore=["verbose"])
        assert call(Holder(make_pipeline(notebook.step)), verbose=run) == factor
    assert CALLS == [0, 1]


def test_without_a_memory_the_function_is_called_as_it_is():
    assert cached(None, transform, ignore=["verbose"]) is transform
