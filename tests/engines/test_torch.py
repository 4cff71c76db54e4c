import numpy as np
import pytest
import torch

from darknet_py import Cfg, Network, weights
from darknet_py.engines.torch import Module, compile
from darknet_py.graph import ops
from darknet_py.graph.evaluate import compute
from darknet_py.graph.nodes import Graph, Node
from darknet_py.graph.rewrites import for_inference
from tests.reference.cases import assert_close, assert_outputs, assert_rows, each_case, recording

CPU = torch.device("cpu")


@each_case
def test_matches_darknet(cfg):
    x, outputs, rows = recording(cfg)
    network = Network.read(cfg)
    tensors = weights.read(cfg.with_suffix(".weights"), network)
    module, batch = Module(tensors).eval(), np.concatenate([x[..., ::-1], x])
    unfolded = module(torch.tensor(batch), network.graph())
    assert_outputs([y[1].numpy(force=True) for y in unfolded], outputs)
    folded = compile(for_inference(network.graph(), tensors), CPU)(batch)
    assert_outputs([y[1] for y in folded], outputs)
    if rows is not None:
        boxes, scores = module(torch.tensor(batch), network.graph(decoded=True))
        assert_rows(boxes[1].numpy(force=True), scores[1].numpy(force=True), rows)


@each_case
def test_every_parameter_gets_a_finite_gradient(cfg):
    network = Network.read(cfg)
    module = Module(weights.read(cfg.with_suffix(".weights"), network))
    x = torch.tensor(recording(cfg)[0]).requires_grad_()
    outputs = module(torch.cat([x, x.flip(3)]), network.graph())
    sum(y.square().sum() for y in outputs).backward()
    used = {node.op.name for node in network.graph().nodes if isinstance(node.op, ops.Stored)}
    for tensor in (x, *(module[name] for name in used if module[name].requires_grad)):
        assert tensor.grad.isfinite().all()


@pytest.mark.parametrize("kind", ["max", "mean"])
def test_pooling_matches_numpy_at_any_padding(kind):
    rng = np.random.default_rng(0)
    for _ in range(100):
        size = int(rng.integers(1, 6))
        padding = tuple(sorted(rng.integers(size, size=2).tolist()))
        op = ops.Pool(kind, size, tuple(rng.integers(1, 4, 2).tolist()), padding)
        x = rng.standard_normal((2, 3, *rng.integers(5, 12, 2)), np.float32)
        image = Node(ops.Input(x.shape))
        (y,) = compile(Graph(image, {"y": Node(op, image)}), CPU)(x)
        assert y.shape == compute(op, x).shape
        assert_close(y, compute(op, x))


@pytest.mark.parametrize("frozen", [False, True])
def test_batch_norm_learns_its_statistics_unless_frozen(frozen):
    network = Network.read(Cfg("[net]\nwidth=4\nheight=4\nchannels=2\n[batchnorm]\n"))
    module = Module(weights.initial(network)).requires_grad_(not frozen)
    (y,) = module(torch.full((3, 2, 4, 4), 10.0), network.graph())
    assert y.mean().item() == pytest.approx(10 if frozen else 0, abs=1e-2)
    assert module["0.mean"].tolist() == pytest.approx([0 if frozen else 0.5] * 2)
