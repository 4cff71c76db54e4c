"""Small networks, written on one line, with weights that make every tensor count."""

import numpy as np

import darknet_py as dn
from darknet_py import weights

HEAD = "[conv] filters=14 activation=linear [yolo] classes=2 num=2 anchors=6,8,14,10"
DENSE = (
    "[conv] filters=16 size=3 pad=1 batch_normalize=1 activation=leaky [maxpool] size=2 stride=2 "
    f"[conv] filters=16 size=3 pad=1 activation=leaky {HEAD}"
)


def cfg(layers, width=32, height=24, channels=3):
    text = f"[net] width={width} height={height} channels={channels} {layers}"
    return dn.Cfg(text.replace(" ", "\n") + "\n")


def tensors(network, seed=0):
    rng, values = np.random.default_rng(seed), weights.initial(network, seed)
    for name, tensor in values.items():
        if name.endswith(".weights"):
            tensor *= 2
        else:
            tensor[...] = (not name.endswith(("bias", "mean"))) + rng.uniform(
                -0.3, 0.3, tensor.shape
            )
    return values


def model(layers=DENSE, engine="numpy", **options):
    document = cfg(layers)
    return dn.load(document, tensors(dn.Network(document)), engine, **options)


def photo(seed=0, height=40, width=50):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def assert_same_detections(actual, expected):
    assert len(expected)
    assert actual.class_id.tolist() == expected.class_id.tolist()
    np.testing.assert_allclose(actual.score, expected.score, atol=1e-5)
    np.testing.assert_allclose(actual.xyxy, expected.xyxy, rtol=1e-4, atol=1e-3)
