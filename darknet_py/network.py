"""A cfg's layers, their costs and graph, and the tensors that a weights file holds for them."""

import math
import warnings
from functools import cached_property
from pathlib import Path
from typing import Self

from darknet_py import shipped
from darknet_py.assembly import Assembly, Size
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.options import Effect, Fault
from darknet_py.errors import DnpyError, DnpyWarning
from darknet_py.files import StrPath
from darknet_py.graph import ops
from darknet_py.graph.nodes import Graph, concat
from darknet_py.layers.base import Shape
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.heads import Head
from darknet_py.layers.limits import MAX_TENSOR

__all__ = ["HEADER_BYTES", "Network", "Size"]

HEADER_BYTES = 20


class Network:
    """A cfg, understood. Building one raises nothing: what is wrong with it is in `faults`.

    `Network.read` and `check` turn faults into errors. Shapes and costs can be trusted only if
    the network is `complete`. `layers` are plain layers, with each block expanded; `cfg` and all
    line numbers are those of the file as it was written.
    """

    def __init__(self, cfg: Cfg, size: Size | None = None, diagnose: bool = True) -> None:
        self._assembly = parts = Assembly(cfg, size)
        self.cfg, self.net, self.image = cfg, parts.net, parts.image
        self.layers, self.blocks = parts.layers, parts.blocks
        self.outputs = parts.outputs
        """The last layer of each section after `[net]`: what `layers=` and `from=` count."""
        if diagnose and any(fault.code == "shape-mismatch" for fault in self.faults):
            self._blame_size(given=size is not None)

    @classmethod
    def read(cls, source: Cfg | StrPath, size: Size | None = None) -> Self:
        """A network that can be counted, from a document, a path or a shipped cfg's name."""
        network = cls(source if isinstance(source, Cfg) else _read_cfg(source), size)
        network._raise("shapeless")
        return network

    def check(self) -> None:
        """Raise unless the network can be run as its author meant; warn of lesser faults."""
        self._raise("shapeless", "wrong", "unsupported")
        self.warn()

    def warn(self) -> None:
        for fault in self.faults:
            if fault.effect != "unsupported":
                warnings.warn(str(fault.finding(self.cfg.source)), DnpyWarning, stacklevel=3)

    def resized(self, size: Size) -> Self:
        """The network at another input size, for the same weights."""
        network = self.read(self.cfg, size)
        if network.stored != self.stored:
            help = f"keep to {self.shape}: connected and local layers are tied to it"
            raise DnpyError(
                "has weights that fit only its own input size", self.cfg.source, help=help
            )
        return network

    @property
    def faults(self) -> list[Fault]:
        """In the order of their lines."""
        sections = (self.net, *self.blocks, *self.layers)
        found = [
            *self._assembly.faults,
            *(fault for section in sections for fault in section.faults),
        ]
        return sorted(dict.fromkeys(found), key=lambda fault: fault.line or 0)

    @property
    def complete(self) -> bool:
        return all(fault.effect != "shapeless" for fault in self.faults)

    @property
    def shape(self) -> Shape:
        return Shape.of(self.image)

    @property
    def heads(self) -> list[Head]:
        return [layer for layer in self.layers if isinstance(layer, Head)]

    @property
    def stored(self) -> list[ops.Stored]:
        """The tensors of a weights file, in its order."""
        return [tensor for layer in self.layers for tensor in layer.stored]

    @property
    def params(self) -> int:
        return sum(layer.params for layer in self.layers)

    @property
    def weights_bytes(self) -> int:
        return HEADER_BYTES + 4 * self.params

    @property
    def conv_bflops(self) -> float:
        return sum(layer.bflops for layer in self.layers if isinstance(layer, Convolutional))

    @property
    def total_bflops(self) -> float:
        """By Darknet's rule, which adds pooling and shortcuts, and omits connected layers."""
        return sum(layer.bflops for layer in self.layers)

    @cached_property
    def strides(self) -> list[tuple[float, float]]:
        """For each layer, the input pixels between its neighbouring cells, across and down."""
        strides: list[tuple[float, float]] = []
        for layer in self.layers:
            x, y = max((strides[source.index] for source in layer.sources), default=(1, 1))
            _, across, down = layer.window()
            strides.append((min(x * across, MAX_TENSOR), min(y * down, MAX_TENSOR)))
        return strides

    @property
    def multiple(self) -> Size:
        """What the width and height should be multiples of, for every halving to be exact."""
        across, down = zip((1, 1), *self.strides, strict=True)
        return math.ceil(max(across)), math.ceil(max(down))

    def graph(self, decoded: bool = False) -> Graph:
        """The tensor entering each head as `output0`, `output1`…, or all `boxes` and `scores`.

        With no head, the one output is that of the last layer that is not a `[cost]`.
        """
        if decoded and self.heads:
            if len({head.classes for head in self.heads}) > 1:
                raise DnpyError(
                    "the heads differ in their number of classes, so their boxes cannot be pooled",
                    self.cfg.source,
                    self.heads[-1].line_of("classes"),
                    "give them all the same, with `dnpy cfg set --classes`",
                )
            boxes, _, scores = zip(*(head.decoded for head in self.heads), strict=True)
            return Graph(self.image, {"boxes": concat(boxes, 1), "scores": concat(scores, 1)})
        outputs = [head.x for head in self.heads] or [self.layers[-1].node]
        return Graph(self.image, {f"output{n}": node for n, node in enumerate(outputs)})

    def _raise(self, *effects: Effect) -> None:
        for fault in self.faults:
            if fault.effect in effects:
                raise fault.finding(self.cfg.source).error()

    def _blame_size(self, given: bool) -> None:
        """Where another input size would mend the shapes, the size is the fault."""
        sides, multiples = self.shape[:2], self.multiple
        width, height = (-(-side // n) * n for side, n in zip(sides, multiples, strict=True))
        rounded = Network(self.cfg, (width, height), diagnose=False)
        if (width, height) == sides or any(f.code == "shape-mismatch" for f in rounded.faults):
            return
        cause = next(fault for fault in self.faults if fault.code == "shape-mismatch")
        for layer in self.layers:
            layer.faults = [fault for fault in layer.faults if fault.code != "shape-mismatch"]
        for key, side, n in zip(("width", "height"), sides, multiples, strict=True):
            if side % n:
                below = side // n * n
                self._assembly.fail(
                    None if given else self.net.line_of(key),
                    "input-size",
                    f"a {key} of {side} is not a multiple of {n}, so {cause.message}",
                    f"use {below} or {below + n}" if below else f"use {n}",
                )


def _read_cfg(source: StrPath) -> Cfg:
    if Path(source).suffix.lower() in (".weights", ".onnx"):
        help = "give the network's cfg here; its weights go after -w"
        raise DnpyError("holds weights, and is not a cfg", source, help=help)
    return Cfg.read(shipped.find(source))
