"""A small sound cfg, dataset and weights, with spare files that have one fault each."""

import struct

import cv2
import numpy as np

from darknet_py import weights
from darknet_py.cfg.document import Cfg
from darknet_py.network import Network

NET = {"width": 64, "height": 64, "channels": 3, "batch": 2, "max_batches": 100}
LAYERS = """\
[convolutional]
filters=4
size=3
pad=1
batch_normalize=1
activation=leaky
[convolutional]
filters=7
activation=linear
[yolo]
anchors=16,16
classes=2
"""
CFG = "[net]\n" + "".join(f"{key}={value}\n" for key, value in NET.items()) + LAYERS

TEXT = {
    "net.cfg": CFG,
    "obj.data": "classes=2\ntrain=train.txt\nvalid=valid.txt\nnames=obj.names\nbackup=backup\n",
    "obj.names": "cat\ndog\n",
    "train.txt": "a.png\nb.png\n",
    "valid.txt": "c.png\n",
    "b.txt": "1 0.5 0.5 0.5 0.5\n",
    **{
        f"{stem}.txt": "0 0.5 0.5 0.2 0.2\n"
        for stem in ("a", "c", "copy-of-a", "16-bit", "straw/b")
    },
    "page.weights": "<!DOCTYPE html><html>Quota exceeded</html>",
}


def noise(seed, dtype=np.uint8):
    return np.random.default_rng(seed).integers(0, 256, (64, 64, 3)).astype(dtype)


def write_project(folder):
    for name in ("backup", "straw"):
        (folder / name).mkdir()
    for name, text in TEXT.items():
        (folder / name).write_bytes(text.encode())
    for seed, stem in enumerate(("a", "b", "c", "unlabelled", "straw/b")):
        cv2.imwrite(str(folder / f"{stem}.png"), noise(seed))
    cv2.imwrite(str(folder / "copy-of-a.png"), noise(0), [cv2.IMWRITE_PNG_COMPRESSION, 0])
    cv2.imwrite(str(folder / "16-bit.png"), noise(9, np.uint16))

    network = Network(Cfg(CFG))
    tensors = {name: values + 0.5 for name, values in weights.initial(network).items()}
    weights.write(folder / "net.weights", network, tensors)
    weights.write(folder / "long-trained.weights", network, tensors, seen=32_000_000)
    sound = (folder / "net.weights").read_bytes()
    (folder / "net.conv.1").write_bytes(sound[: 20 + 4 * network.layers[0].params])
    (folder / "cut-short.weights").write_bytes(sound[:-40])
    (folder / "wrong-version.weights").write_bytes(sound[:16] + sound[20:])
    (folder / "diverged.weights").write_bytes(sound[:-4] + struct.pack("<f", np.nan))
