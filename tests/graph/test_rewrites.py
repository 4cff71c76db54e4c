import numpy as np
import pytest

import darknet_py as dn
from darknet_py.graph import ops, rewrites
from darknet_py.graph.evaluate import evaluate
from darknet_py.graph.nodes import Graph, Node
from tests.engines import networks
from tests.reference.cases import assert_outputs

CONV = "[conv] filters=4 size=3 pad=1 activation=leaky"
POINT = "[conv] filters=4 activation=leaky"
LINEAR = "[conv] filters=4 activation=linear"
POOL = "[maxpool] size=2 stride=2"


def graph_of(layers, **size):
    network = dn.Network.read(networks.cfg(layers, **size))
    return rewrites.folded(network.graph(), networks.tensors(network))


def rewritten(graph, rule):
    """The ops after a rewrite, which must leave the outputs as they were."""
    x = np.random.default_rng(0).normal(size=(2, *graph.input.shape[1:])).astype(np.float32)
    new = graph.rewritten(rule)
    assert_outputs(evaluate(new, x), evaluate(graph, x))
    return [node.op for node in new.nodes if not isinstance(node.op, ops.Source)]


def kinds(listed):
    return " ".join(type(op).__name__ for op in listed)


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        (f"{CONV} {POOL}", "Conv Pool Leaky"),
        (f"[conv] activation=relu6 {POOL}", "Conv Pool Clip"),
        (f"[conv] activation=mish {POOL}", "Conv Unary Pool"),
        (f"{CONV} [local_avgpool] size=2 stride=2", "Conv Leaky Pool"),
        (f"{CONV} {POOL} [upsample] [shortcut] from=0", "Conv Leaky Pool Upsample Binary"),
    ],
)
def test_pool_before_activation(layers, expected):
    assert kinds(rewritten(graph_of(layers), rewrites.pool_before_activation)) == expected


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        (f"[upsample] {POINT} {POINT} {CONV}", "Conv Leaky Conv Leaky Upsample Conv Leaky"),
        (f"[upsample] {POINT} padding=1", "Upsample Conv Leaky"),
        (f"[upsample] {POINT} stride=2", "Upsample Conv Leaky"),
        (f"[upsample] {POINT} [route] layers=0,1", "Upsample Conv Leaky Concat"),
    ],
)
def test_upsample_last(layers, expected):
    assert kinds(rewritten(graph_of(layers), rewrites.upsample_last)) == expected


@pytest.mark.parametrize(
    ("layers", "expected"),
    [
        (f"{LINEAR} size=3 pad=1 stride=2 {LINEAR} {POINT}", "Conv Leaky"),
        (f"{LINEAR} batch_normalize=1 {POINT} batch_normalize=1", "Conv Leaky"),
        (f"{POINT} {POINT}", "Conv Leaky Conv Leaky"),
        (f"{LINEAR} {CONV}", "Conv Conv Leaky"),
        (f"{LINEAR} {POINT} padding=1", "Conv Conv Leaky"),
        (f"{LINEAR} {POINT} [route] layers=0,1", "Conv Conv Leaky Concat"),
        (f"[conv] filters=3 groups=3 activation=linear {POINT}", "Conv Conv Leaky"),
        (f"[conv] filters=1 activation=linear {POINT}", "Conv Conv Leaky"),
    ],
)
def test_merge_convolutions(layers, expected):
    assert kinds(rewritten(graph_of(layers), rewrites.merge_convolutions)) == expected


@pytest.mark.parametrize(
    ("pool", "width", "padding"),
    [
        (POOL, 32, (0, 0)),
        (POOL, 31, (0, 1)),
        ("[maxpool] size=2 stride=1", 32, (0, 1)),
        ("[local_avgpool] size=3 stride=2", 32, (1, 0)),
    ],
)
def test_trim_pool_padding(pool, width, padding):
    (op,) = rewritten(graph_of(pool, width=width), rewrites.trim_pool_padding)
    assert op.padding == padding


@pytest.mark.parametrize("scale", [0.01, 1, 100])
def test_expand_mish(scale):
    x = Node(ops.Input((1, 1, 40, 40)))
    graph = Graph(x, {"y": (x * scale).apply("mish")})
    assert ops.Unary("mish") not in rewritten(graph, rewrites.expand_mish)


def test_slice_first():
    x = Node(ops.Input((1, 4, 6)))
    graph = Graph(x, {"y": x.apply("sigmoid").slice(2, 1, 2)})
    assert kinds(rewritten(graph, rewrites.slice_first)) == "Slice Unary"


def test_batch_norm_is_folded():
    network = dn.Network.read(networks.cfg(f"{CONV} batch_normalize=1 [batchnorm]"))
    graph = rewrites.bind(network.graph(), networks.tensors(network))
    assert kinds(rewritten(graph, rewrites.fold_batch_norm)) == "Conv Leaky Binary Binary"


@pytest.mark.parametrize(
    ("layers", "repeats"),
    [(CONV, False), (f"{POOL} {CONV}", True), ("[conv] filters=3 groups=3", True)],
)
def test_grey_form(layers, repeats):
    graph = graph_of(layers)
    grey = rewrites.for_grey(graph)
    x = np.random.default_rng(0).random(grey.input.shape, np.float32)
    assert x.shape[1] == 1
    assert_outputs(evaluate(grey, x), evaluate(graph, x.repeat(3, 1)))
    assert any(isinstance(node.op, ops.Concat) for node in grey.nodes) == repeats
