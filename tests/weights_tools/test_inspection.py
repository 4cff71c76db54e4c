import json

import numpy as np
import pytest

from darknet_py import weights
from darknet_py.network import Network
from tests.cfg.samples import detector
from weights_tools import inspect


def test_nans_and_dead_channels_are_counted(tmp_path):
    network = Network.read(detector())
    tensors = weights.initial(network)
    tensors["0.weights"][3] = tensors["0.scale"][5] = 0
    tensors["2.weights"][0, 0, 0, :2] = tensors["2.variance"][1] = np.nan
    tensors["4.weights"][...] = np.inf
    weights.write(tmp_path / "a.weights", network, tensors, seen=640)

    found = inspect(tmp_path / "a.weights", network)
    faults = [(row.non_finite, row.dead_channels) for row in found.layers]
    assert faults[:4] == [(0, 2), (3, 0), (72, 0), (0, 0)]
    assert found.layers[3].std == pytest.approx(tensors["7.weights"].std(), rel=1e-4)
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["header"]["seen"] == 640
    assert "NaN or Inf  75 values" in str(found)
