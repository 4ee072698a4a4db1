import numpy as np
from numpy.testing import assert_allclose

from fairsk.metrics.bounds.flows import by_cell, identified_flows

TRANSITIONS = np.array([[0.9, 0.1], [0.25, 0.75]])  # one label, two groups


def test_cells_go_by_label_and_then_by_group():
    counts = np.arange(12).reshape(2, 2, 3)
    assert by_cell(counts).tolist() == [[0, 3], [1, 4], [2, 5], [6, 9], [7, 10], [8, 11]]


def test_each_true_cell_is_shared_out_at_its_rates():
    true, recorded = np.array([[0.5, 40]]), np.array([[10.45, 30.05]])
    flows = identified_flows(recorded=recorded, true=true, transitions=TRANSITIONS)
    assert_allclose(flows, [[[0.45, 10]], [[0.05, 30]]])


def test_a_negative_cell_sends_nothing_and_the_others_fill_the_records():
    true, recorded = np.array([[-10.0, 40]]), np.array([[1.0, 29]])
    flows = identified_flows(recorded=recorded, true=true, transitions=TRANSITIONS)
    assert_allclose(flows, [[[0, 1]], [[0, 29]]])


def test_an_empty_cell_receives_nothing():
    masses = np.array([[5.0, 0]])
    flows = identified_flows(recorded=masses, true=masses, transitions=np.eye(2))
    assert_allclose(flows, [[[5, 0]], [[0, 0]]])
