"""Many graphs as one."""

import numpy as np
import pytest

from serrate import cfg
from serrate.programs import Config, featurize

TEXT = Config(encoder_name="text")
EXAMPLES = [featurize(s, TEXT) for s in ["v0 = 1", "pass", "while v0 % 1000 > 1234:\n  v0 -= 1"]]


def test_indices_are_shifted_and_nodes_padded():
    joined = cfg.batch(iter(EXAMPLES), back_edges=False, multiple=4)
    assert {values.dtype for values in joined.values()} == {np.dtype(np.int32)}
    data = joined.pop("data")
    assert data.shape == (8, 42)
    assert data[0].tolist() == [*EXAMPLES[0]["cfg/data"][0], *[0] * 21]
    assert {key: values.tolist() for key, values in joined.items()} == {
        "start_index": [0, 2, 3],
        "exit_index": [1, 2, 5],
        "num_nodes": [2, 1, 3],
        "steps": [2, 2, 6],
        "cyclomatic_complexity": [1, 1, 2],
        "max_indent": [0, 0, 1],
        "true_branch_nodes": [1, 1, 2, 4, 3, 5, 0, 0],
        "false_branch_nodes": [1, 1, 2, 5, 3, 5, 0, 0],
        "lengths": [21, 0, 0, 42, 21, 0, 0, 0],
        "linenos": [1, 2, 2, 1, 2, 3, 0, 0],
        "adjacency_list": [[1, 0], [1, 1], [2, 2], [4, 3], [5, 3], [3, 4], [5, 5]],
        "edge_types": [1, 1, 1, 3, 5, 1, 1],
    }
    assert len(cfg.batch(EXAMPLES, multiple=3)["linenos"]) == 6


def test_bad_input():
    with pytest.raises(ValueError, match="at least 1"):
        cfg.batch(EXAMPLES, multiple=0)
    with pytest.raises(ValueError, match='with the "cfg" features'):
        cfg.batch([featurize("pass", Config(features=("code",)))])
    with pytest.raises(TypeError, match="put it in a list"):
        cfg.batch(EXAMPLES[0])
