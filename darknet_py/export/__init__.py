"""Portable models."""

import math
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from darknet_py.detect.inputs import Inputs
from darknet_py.detect.resize import to_input
from darknet_py.engines.ncnn_writer import to_ncnn
from darknet_py.engines.onnx_writer import to_onnx
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, staged, write_bytes
from darknet_py.graph.rewrites import for_inference
from darknet_py.model import DarknetModel
from darknet_py.model.base import Image, as_pixels
from darknet_py.network import Network

CALIBRATION_IMAGES = 200


def export_onnx(
    model: DarknetModel,
    path: StrPath,
    raw: bool = False,
    dynamic: bool = False,
    int8: Iterable[Image] | None = None,
) -> None:
    """Write `boxes` and `scores`, or with `raw`, the tensors entering the heads.

    `dynamic` frees the batch, and also the width and height if the network `runs_at_any_size`.
    With `int8`, the model is quantised to the range of values that those images give.
    """
    card, any_size = model.card, dynamic and runs_at_any_size(model.network)
    graph = for_inference(model.network.graph(not raw), model.tensors, fixed_size=not any_size)
    onnx = to_onnx(graph, dynamic, any_size, card.to_metadata())
    if int8 is None:
        write_bytes(path, onnx.SerializeToString())
        return
    from darknet_py.export.int8 import quantize

    samples = (to_input(as_pixels(image), card.shape, card.fit)[None] for image in int8)
    write_bytes(path, quantize(onnx.SerializeToString(), samples))


def calibration_images(inputs: Inputs) -> list[Image]:
    """At most `CALIBRATION_IMAGES`, spread evenly over the inputs."""
    step = max(math.ceil(len(inputs) / CALIBRATION_IMAGES), 1)
    images: list[Image] = []
    for frame in islice(inputs, 0, step * CALIBRATION_IMAGES, step):
        if isinstance(frame, DnpyError):
            raise frame
        images.append(frame.source if frame.pixels is None else frame.pixels)
    return images


def export_ncnn(model: DarknetModel, path: StrPath, raw: bool = False) -> None:
    """Write the `ncnn_files`, with the outputs of `export_onnx` less their batch axis."""
    layers, weights = to_ncnn(for_inference(model.network.graph(not raw), model.tensors))
    layers_file, weights_file = ncnn_files(path)
    with staged(layers_file) as param, staged(weights_file) as binary:
        param.write_bytes(layers.encode())
        binary.write_bytes(weights)


def ncnn_files(path: StrPath) -> tuple[Path, Path]:
    """The `.param` and the `.bin`, given either one or their stem."""
    path = Path(path)
    stem = path.with_suffix("") if path.suffix.lower() in (".param", ".bin") else path
    return Path(f"{stem}.param"), Path(f"{stem}.bin")


def runs_at_any_size(network: Network) -> bool:
    """Whether no op mentions the size, as those of connected, crop and reorg layers do."""
    (w, h, _), (across, down) = network.shape, network.multiple
    other = Network(network.cfg, (w + across, h + down))
    if any(fault.effect != "harmless" for fault in other.faults):
        return False
    ours, theirs = ([node.op for node in n.graph(True).nodes[1:]] for n in (network, other))
    return ours == theirs
