"""The layers that OpenCV 4's importer makes of a cfg, by the names that scripts ask for."""

from collections.abc import Iterator
from typing import NamedTuple

from darknet_py.layers.base import Layer
from darknet_py.layers.heads import Head
from darknet_py.layers.merging import Route
from darknet_py.network import Network

_PREFIXES_AND_TYPES = {
    "convolutional": ("conv", "Convolution"),
    "connected": ("fullyConnected", "InnerProduct"),
    "maxpool": ("pool", "Pooling"),
    "avgpool": ("avgpool", "Pooling"),
    "shortcut": ("shortcut", "Eltwise"),
    "sam": ("sam", "Eltwise"),
    "scale_channels": ("scale_channels", "Scale"),
    "upsample": ("upsample", "Resize"),
    "dropout": ("identity", "Identity"),
    "cost": ("identity", "Identity"),
}
_ACTIVATION_TYPES = {"leaky": "ReLU", "relu": "ReLU", "logistic": "Sigmoid", "tanh": "TanH"}


class Part(NamedTuple):
    """One of OpenCV's layers."""

    name: str
    type: str
    layer: int
    """The index of the Darknet layer that it is a part of."""


def parts(network: Network) -> list[Part]:
    found: list[Part] = []
    number = 0
    for layer in network.layers:
        # OpenCV gives each slice of a grouped route a number of its own.
        for step in _steps(layer):
            found += (Part(name.format(number), kind, layer.index) for name, kind in step)
            number += 1
        # And it names an activation after moving on to the next number.
        activation = layer.given["activation"].value if "activation" in layer.given else "linear"
        if activation != "linear":
            kind = _ACTIVATION_TYPES.get(activation, activation.capitalize())
            found.append(Part(f"{activation}_{number}", kind, layer.index))
    return found


def _steps(layer: Layer) -> Iterator[list[tuple[str, str]]]:
    if isinstance(layer, Head):
        name = "detection_out" if layer.kind == "region" else "yolo_{}"
        yield [("permute_{}", "Permute"), (name, "Region")]
    elif isinstance(layer, Route):
        if layer.groups > 1:
            yield from ([("slice_{}", "Slice")] for _ in layer.sources)
        if len(layer.sources) > 1:
            yield [("concat_{}", "Concat")]
        elif layer.groups == 1:
            yield [("identity_{}", "Identity")]
    else:
        prefix, kind = _PREFIXES_AND_TYPES.get(layer.kind, (layer.kind, layer.kind.capitalize()))
        normalized = getattr(layer, "batch_normalize", False)
        yield [(f"{prefix}_{{}}", kind), *[("bn_{}", "BatchNorm")] * normalized]
