"""Random networks, against a live Darknet, in what pjreddie's fork supports."""

import random

import numpy as np
import pytest

import darknet_py as dn
from darknet_py import weights
from tests.libdarknet import Darknet
from tests.reference.cases import assert_close

ACTIVATIONS = "linear leaky relu relie logistic loggy tanh elu selu ramp plse hardtan lhtan".split()  # noqa: SIM905


def random_layer(rng, index):
    activation = f"activation={rng.choice(ACTIVATIONS)}"
    normalize = f"batch_normalize={rng.randrange(2)}"
    size, stride = rng.choice([1, 3, 5]), rng.choice([1, 1, 2])
    # With size=1, that fork skips the stride.
    window = f"size={size} stride={stride if size > 1 else 1} pad={rng.randrange(2)}"
    conv = f"[convolutional] filters={rng.choice([4, 8, 12])} {window} {normalize} {activation}"
    back = [-rng.randint(1, index or 1) for _ in range(2)]
    others = [
        f"{conv} groups={rng.choice([2, 4])}",
        f"[maxpool] size={rng.randint(2, 4)} stride={stride}",
        f"[upsample] stride=2 scale={rng.choice([1, 0.5])}",
        f"[route] layers={back[0]}",
        f"[route] layers={back[0]},{index + back[1]}",
        f"[shortcut] from={back[0]} {activation}",
        f"[shortcut] from={back[0]} beta=0.5 {activation}",
        "[reorg] stride=2",
    ]
    return conv if index == 0 or rng.random() < 0.3 else rng.choice(others)


def random_cfg(rng):
    text = f"[net] batch=1 width={rng.randint(12, 24)} height={rng.randint(12, 24)} channels=3"
    endings = ["", "[avgpool] [softmax]", "[connected] output=5 batch_normalize=1 activation=tanh"]
    index = 0
    while index < 9:
        longer = f"{text} {random_layer(rng, index) if index < 8 else rng.choice(endings)}"
        network = dn.Network(dn.Cfg(longer.replace(" ", "\n") + "\n"))
        if not network.faults and network.layers[-1].node.size < 20_000:
            text, index = longer, index + 1
    return network


@pytest.mark.parametrize("seed", range(40))
def test_random_network(seed, tmp_path):
    network, rng = random_cfg(random.Random(seed)), np.random.default_rng(seed)
    tensors = weights.initial(network, seed)
    for name, values in tensors.items():
        # Variances stay near 1, where the forks' different epsilons make no difference.
        values += rng.uniform(-0.2, 0.2, values.shape) if "weights" not in name else values
    cfg, file = tmp_path / "net.cfg", tmp_path / "net.weights"
    network.cfg.write(cfg)
    weights.write(file, network, tensors)

    x = rng.random(network.image.shape, np.float32)
    expected = Darknet(cfg, file).predict(x, network.layers[-1].node.size)
    for engine in ("numpy", "onnxruntime"):
        assert_close(dn.load(cfg, file, engine).forward(x)[0], expected, 2e-4)
