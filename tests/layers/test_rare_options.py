"""Outputs recorded from AlexeyAB's Darknet, for options that no stock cfg uses.

Its input was sin(0), sin(1)…, and its weights file held cos(0), cos(1)….
"""

import json
import math
from pathlib import Path

import numpy as np
import pytest

import darknet_py as dn

CASES = json.loads(Path(__file__).with_name("rare_options.json").read_text())


@pytest.mark.parametrize("engine", ["numpy", "onnxruntime"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["layers"])
def test_darknets_output(case, engine):
    text = "[net] channels={} height={} width={} ".format(*case["input"]) + case["layers"]
    network = dn.Network.read(dn.Cfg(text.replace(" ", "\n")))
    values = np.cos(np.arange(network.params)).astype("<f4")
    tensors = dn.weights.from_bytes(bytes(dn.weights.Header()) + values.tobytes(), network)
    x = np.sin(np.arange(math.prod(case["input"]))).reshape(1, *case["input"])
    (y,) = dn.load(network.cfg, tensors, engine).forward(x)
    np.testing.assert_allclose(y.ravel(), case["output"], atol=2e-5)
