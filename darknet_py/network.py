"""From a cfg to its layers, their graph, and the tensors that a weights file holds for them."""

import math
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Self

from darknet_py import shipped
from darknet_py.cfg.document import Cfg, Section
from darknet_py.cfg.options import Effect, Fault, shorten
from darknet_py.errors import DnpyError, DnpyWarning, did_you_mean
from darknet_py.files import StrPath
from darknet_py.graph import ops
from darknet_py.graph.nodes import Graph, Node, concat
from darknet_py.layers import LAYERS
from darknet_py.layers.base import Layer, Shape
from darknet_py.layers.convolution import Convolutional
from darknet_py.layers.heads import Head
from darknet_py.layers.net import Net
from darknet_py.layers.pointwise import Cost, Empty

if TYPE_CHECKING:
    from darknet_py.cfg.blocks import Block

MAX_LAYERS = 10_000
MAX_TENSOR = 1 << 30
"""Values in one layer's input or output, for one image."""
MAX_PARAMS = 500_000_000
"""Just under the 2 GB that an ONNX file can hold."""

HEADER_BYTES = 20

Size = tuple[int, int]
"""Width and height."""


class Network:
    """A cfg, understood. Building one raises nothing: what is wrong with it is in `faults`.

    `Network.read` and `check` turn faults into errors. Shapes and costs can be trusted only if
    the network is `complete`. `layers` are plain layers, with each block expanded; `cfg` and all
    line numbers are those of the file as it was written.
    """

    def __init__(self, cfg: Cfg, size: Size | None = None, diagnose: bool = True) -> None:
        self.cfg, self.layers = cfg, list[Layer]()
        self.blocks: list[Block] = []
        self.outputs: list[Layer] = []
        """The last layer of each section after `[net]`: what `layers=` and `from=` count."""
        self._faults: list[Fault] = []
        self._guessed: set[Layer] = set()
        self.net, sections = self._split(cfg.sections)
        self.image = Node(ops.Input(self._input_dims(size)))
        for section in sections:
            self._add(section)
            if len(self.layers) > MAX_LAYERS:
                self._fail_on_length(section)
                break
        self._check_totals()
        if diagnose and any(fault.code == "shape-mismatch" for fault in self.faults):
            self._blame_size(given=size is not None)

    @classmethod
    def read(cls, source: Cfg | StrPath, size: Size | None = None) -> Self:
        """A network that can be counted, from a document, a path or a shipped cfg's name."""
        network = cls(source if isinstance(source, Cfg) else Cfg.read(shipped.find(source)), size)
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
        return self.read(self.cfg, size)

    @property
    def faults(self) -> list[Fault]:
        """In the order of their lines."""
        sections = (self.net, *self.blocks, *self.layers)
        found = [*self._faults, *(fault for section in sections for fault in section.faults)]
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

    def _fail(self, line: int | None, code: str, message: str, help: str) -> None:
        self._faults.append(Fault(line, code, "shapeless", message, help))

    def _split(self, sections: tuple[Section, ...]) -> tuple[Net, tuple[Section, ...]]:
        for entry in self.cfg.strays[:1]:
            message = f"{shorten(entry.key)} comes before any section"
            self._fail(entry.line, "missing-net", message, "start the file with [net]")
        if not sections or sections[0].name.lower() not in Net.names:
            line = sections[0].line if sections else None
            self._fail(line, "missing-net", "the first section must be [net]", "add one")
            return Net(Section("[net]", 0, ())), sections[:MAX_LAYERS]
        net, layers = sections[0], sections[1:]
        self._check_header(net, net.name.lower())
        if not layers:
            self._fail(net.line, "no-layers", "there are no layers", "add some after [net]")
        if len(layers) > MAX_LAYERS:
            self._fail_on_length(layers[MAX_LAYERS])
            return Net(net), ()
        return Net(net), layers

    def _fail_on_length(self, section: Section) -> None:
        message = f"there are more than the limit of {MAX_LAYERS:,} layers"
        self._fail(section.line, "too-large", message, "check that this is a cfg")

    def _check_header(self, section: Section, meant: str | None, known: Iterable[str] = ()) -> None:
        if section.header == f"[{meant}]":
            return
        if section.header.startswith(f"[{meant}]"):
            message = f"Darknet keeps the text after [{meant}] as part of the section's name"
            help = "move it to a line of its own, as a comment"
        else:
            message = f"unknown section {shorten(section.header)}"
            help = f"write [{meant}]" if meant else f"use one of {', '.join(sorted(known))}"
        self._fail(section.line, "unknown-section", message, help)

    def _input_dims(self, size: Size | None) -> ops.Dims:
        net = self.net
        width, height = size or (net.width, net.height)
        if width and height and net.channels:
            return 1, net.channels, height, width
        if net.inputs:
            return 1, net.inputs, 1, 1
        missing = [key for key in ("width", "height", "channels") if not getattr(net, key)]
        if net.section.line:
            message = f"[net] does not give the input's {' or '.join(missing)}"
            self._fail(net.line_of(*missing), "missing-size", message, f"add {missing[0]}=...")
        return 1, net.channels or 3, height or 416, width or 416

    def _add(self, section: Section) -> None:
        if section.name in LAYERS:
            self._check_header(section, section.name)
            self._append(LAYERS[section.name](section, self.layers, self.image, self.outputs))
        else:
            self._add_other(section)
        self.outputs.append(self.layers[-1])

    def _add_other(self, section: Section) -> None:
        """A block, or a misspelt or unknown section."""
        from darknet_py.cfg.blocks import BLOCKS  # Here, so that a plain cfg never loads them.

        known = [*LAYERS, *BLOCKS]
        name = section.name if section.name in BLOCKS else did_you_mean(section.name[:80], known)
        self._check_header(section, name, known)
        count = len(self.layers)
        if name in LAYERS:
            self._append(LAYERS[name](section, self.layers, self.image, self.outputs))
        elif name:
            self._add_block(BLOCKS[name](section))
        if len(self.layers) == count:
            self._append(Empty(section._replace(entries=()), self.layers, self.image), sound=False)

    def _add_block(self, block: "Block") -> None:
        self.blocks.append(block)
        channels = (self.layers[-1].out_shape if self.layers else self.shape).c
        for section in block.expand_for(channels, first=not self.layers):
            layer = LAYERS[section.name](section, self.layers, self.image)
            layer.block = block
            self._append(layer)

    def _append(self, layer: Layer, sound: bool = True) -> None:
        sources = layer.sources
        layer.x = layer.node = sources[0].node if sources else self.image
        self.layers.append(layer)

        # Past a fault, shapes are guesses: they let the rest be read, but prove nothing.
        guessed = not self._guessed.isdisjoint(sources)
        if not sound or any(fault.effect == "shapeless" for fault in layer.faults):
            self._guessed.add(layer)
            return
        fed_directly = layer.in_shape.c == getattr(layer.previous, "filters", None)
        if guessed and isinstance(layer, Head) and not fed_directly:
            return
        known = len(layer.faults)
        try:
            layer.node = layer.lower(layer.x)
        except ops.ShapeError as error:
            key = next((key for key in ("layers", "from") if key in layer.given), "")
            message = f"layer {layer.index}, [{layer.kind}], {error}"
            help = "check the layers that it reads, and the input size"
            layer.fault(key, "shape-mismatch", "shapeless", message, help)
            self._guessed.add(layer)
        if guessed:
            self._guessed.add(layer)
            layer.faults[known:] = [
                fault
                for fault in layer.faults[known:]
                if fault.code not in ("shape-mismatch", "uneven-groups")
            ]
        if not isinstance(layer, Cost) and any(isinstance(source, Head) for source in sources):
            layer.refuse("", "a layer that reads the output of a head")

    def _check_totals(self) -> None:
        help = "check the input size and the filters for a slip"
        if self.image.size > MAX_TENSOR:
            message = f"an input of {self.shape} is past the limit of {MAX_TENSOR:,} values"
            return self._fail(self.net.line_of("width"), "too-large", message, help)
        params = 0
        for layer in self.layers:
            params += layer.params
            line = layer.line_of("filters", "output")
            if layer.node.size > MAX_TENSOR:
                message = (
                    f"an output of {layer.out_shape} is past the limit of {MAX_TENSOR:,} values"
                )
                return self._fail(line, "too-large", message, help)
            if params > MAX_PARAMS:
                message = f"here the weights pass the limit of {MAX_PARAMS:,} values"
                return self._fail(line, "too-large", message, help)
        return None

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
                self._fail(
                    None if given else self.net.line_of(key),
                    "input-size",
                    f"a {key} of {side} is not a multiple of {n}, so {cause.message}",
                    f"use {below} or {below + n}" if below else f"use {n}",
                )
