import gc

import numpy as np
import pytest

import darknet_py as dn
from darknet_py.engines import winograd
from darknet_py.graph.evaluate import evaluate
from darknet_py.graph.rewrites import bind, for_inference
from tests.engines import networks
from tests.reference.cases import assert_close

WIDE = "[conv] filters=64 size=3 pad=1 activation=leaky"


@pytest.mark.parametrize("engine", ["onnxruntime", "openvino"])
@pytest.mark.parametrize("size", [(13, 13), (16, 16), (30, 9), (3, 63)])
@pytest.mark.parametrize(
    ("layers", "count"),
    [
        (f"[conv] filters=67 activation=linear {WIDE.replace('64', '80')} batch_normalize=1", 1),
        (f"{WIDE} {WIDE} {WIDE} [shortcut] from=-2 [route] layers=-1,1 {WIDE} [maxpool] size=2", 3),
        (f"{WIDE} {WIDE} {WIDE} share_index=1 dilation=2 {WIDE.replace('64', '72')}", 1),
    ],
)
def test_it_is_the_same_convolution(layers, count, size, engine):
    network = dn.Network.read(networks.cfg(layers, *size))
    tensors = networks.tensors(network)
    assert sum(map(winograd.pays, for_inference(network.graph(), tensors).nodes)) == count
    x = np.random.default_rng(0).random((2, *network.image.shape[1:]), np.float32)
    (expected,) = evaluate(bind(network.graph(), tensors), x)
    model = dn.load(network.cfg, tensors, engine, threads=1)
    assert_close(model.forward(x)[0], expected, 2e-5)
    # The runtimes borrow the transformed weights, so reuse whatever memory has been freed.
    gc.collect()
    litter = [np.full(36 * 64 * 64, np.nan, np.float32) for _ in range(20)]
    assert_close(model.forward(x)[0], expected, 2e-5)
    del litter
