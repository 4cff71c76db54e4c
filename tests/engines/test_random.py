"""Every engine against the plain definition of the ops, on random networks of odd shapes."""

import random

import numpy as np
import pytest

import darknet_py as dn
from darknet_py.engines import ENGINES
from darknet_py.graph.evaluate import evaluate
from darknet_py.graph.rewrites import bind
from darknet_py.layers.activations import ACTIVATIONS
from tests.engines import networks
from tests.reference.cases import assert_close

# These two turn a rounding error into a large one.
SMOOTH = sorted(ACTIVATIONS.keys() - {"stair", "normalize_channels"})


def random_layer(rng):
    def pick(**choices):
        return " ".join(f"{key}={rng.choice(values)}" for key, values in choices.items())

    activation = pick(activation=rng.choice([["leaky"], ["mish", "relu6", "linear"], SMOOTH]))
    conv = f"[conv] {activation} " + pick(
        filters=[1, 3, 8, 12, 16, 32],
        size=[1, 2, 3, 3, 3, 5],
        pad=[0, 1, 1],
        batch_normalize=[0, 1],
    )
    window = pick(size=[2, 2, 3, 5], stride=[1, 2, 2, 3])
    back = -rng.randint(1, 4)
    others = [
        f"{conv} {pick(groups=[2, 4, 8, 16], stride=[1, 2], dilation=[1, 1, 2])}",
        f"{conv} {pick(stride_x=[1, 2, 3], stride_y=[1, 2], dilation=[1, 2, 3])}",
        f"{conv} stride=2 {pick(antialiasing=[0, 1, 2])}",
        f"[maxpool] {window}",
        f"[local_avgpool] {window}",
        f"[maxpool] maxpool_depth=1 {pick(out_channels=[1, 3, 4])}",
        f"[upsample] {pick(stride=[2, 2, 3, -2])}",
        f"[route] layers=-1,{back}",
        f"[route] layers={back} groups=2 {pick(group_id=[0, 1])}",
        f"[shortcut] from={back} {activation} {pick(weights_type=['none', 'per_channel'])}",
        f"[sam] from={back}",
        f"[avgpool] [scale_channels] from=-2 {activation}",
        "[conv] filters=1 [scale_channels] from=-2 scale_wh=1",
        f"[{rng.choice(['reorg', 'reorg3d'])}] stride=2 {pick(reverse=[0, 1])}",
        "[batchnorm]",
    ]
    return conv if rng.random() < 0.35 else rng.choice(others)


def random_network(rng):
    layers, size = ["[conv] filters=16 size=3 pad=1"], (rng.randint(5, 40), rng.randint(5, 40))
    while len(layers) < 9:
        longer = [*layers, random_layer(rng)]
        network = dn.Network(networks.cfg(" ".join(longer), *size))
        if not network.faults and network.layers[-1].node.size < 50_000:
            layers = longer
    return network


@pytest.mark.parametrize(
    "seed", [*range(30), *(pytest.param(n, marks=pytest.mark.slow) for n in range(30, 600))]
)
def test_engines_agree(seed):
    network = random_network(random.Random(seed))
    tensors = networks.tensors(network, seed)
    x = np.random.default_rng(seed).random(network.image.shape, np.float32)
    (expected,) = evaluate(bind(network.graph(), tensors), x)
    for engine in ("auto", *ENGINES):
        try:
            model = dn.load(network.cfg, tensors, engine, threads=1)
        except dn.DnpyError as error:
            if engine != "ncnn" or "ncnn cannot run" not in error.message:
                raise
        else:
            assert_close(model.forward(x)[0], expected)
