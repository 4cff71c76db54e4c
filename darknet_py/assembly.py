"""Turning a cfg's sections into connected layers, and noting each fault on the way."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from darknet_py.cfg.document import Cfg, Section
from darknet_py.cfg.options import Fault
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node
from darknet_py.layers import LAYERS
from darknet_py.layers.base import Layer, Shape
from darknet_py.layers.heads import Head
from darknet_py.layers.limits import MAX_LAYERS, Budget
from darknet_py.layers.net import Net
from darknet_py.layers.pointwise import Cost, Empty
from darknet_py.wording import did_you_mean, quoted

if TYPE_CHECKING:
    from darknet_py.cfg.blocks import Block

Size = tuple[int, int]
"""Width and height."""

_SLIP = "check the input size, filters, size and stride for a slip"


class Assembly:
    """The parts of a `Network`. `faults` are those that belong to no layer or block."""

    def __init__(self, cfg: Cfg, size: Size | None) -> None:
        self.cfg, self.layers, self.outputs = cfg, list[Layer](), list[Layer]()
        self.blocks: list[Block] = []
        self.faults: list[Fault] = []
        self._guessed: set[Layer] = set()
        self._budget = Budget()
        self.net, sections = self._split(cfg.sections)
        self.image = Node(ops.Input(self._input_dims(size)))
        if excess := self._budget.admit(self.image):
            self.fail(None if size else self.net.line_of("width"), "too-large", excess, _SLIP)
        for section in sections:
            self._add(section)
            if len(self.layers) > MAX_LAYERS:
                self._fail_on_length(section)
                break

    def fail(self, line: int | None, code: str, message: str, help: str) -> None:
        self.faults.append(Fault(line, code, "shapeless", message, help))

    def _split(self, sections: tuple[Section, ...]) -> tuple[Net, tuple[Section, ...]]:
        for entry in self.cfg.strays[:1]:
            message = f"{quoted(entry.key)} comes before any section"
            self.fail(entry.line, "missing-net", message, "start the file with [net]")
        if not sections or sections[0].name.lower() not in Net.names:
            line = sections[0].line if sections else None
            self.fail(line, "missing-net", "the first section must be [net]", "add one")
            return Net(Section("[net]", 0, ())), sections[:MAX_LAYERS]
        net, layers = sections[0], sections[1:]
        self._check_header(net, net.name.lower())
        if not layers:
            self.fail(net.line, "no-layers", "there are no layers", "add some after [net]")
        if len(layers) > MAX_LAYERS:
            self._fail_on_length(layers[MAX_LAYERS])
            return Net(net), ()
        return Net(net), layers

    def _fail_on_length(self, section: Section) -> None:
        message = f"there are more than the limit of {MAX_LAYERS:,} layers"
        self.fail(section.line, "too-large", message, "check that this is a cfg")

    def _check_header(self, section: Section, meant: str | None, known: Iterable[str] = ()) -> None:
        if section.header == f"[{meant}]":
            return
        if section.header.startswith(f"[{meant}]"):
            message = f"Darknet keeps the text after [{meant}] as part of the section's name"
            help = "move it to a line of its own, as a comment"
        else:
            message = f"unknown section {quoted(section.header)}"
            help = f"write [{meant}]" if meant else f"use one of {', '.join(sorted(known))}"
        self.fail(section.line, "unknown-section", message, help)

    def _input_dims(self, size: Size | None) -> ops.Dims:
        net = self.net
        width, height = size or (net.width, net.height)
        if width and height and net.channels:
            return 1, net.channels, height, width
        if net.inputs and not size:
            return 1, net.inputs, 1, 1
        sides = {"width": width, "height": height, "channels": net.channels}
        if net.section.line:
            self._fail_on_size([key for key, side in sides.items() if not side])
        return 1, net.channels or 3, height or 416, width or 416

    def _fail_on_size(self, missing: list[str]) -> None:
        message = f"[net] does not give the input's {' or '.join(missing)}"
        tried = {entry.line for entry in self.net.section.entries if entry.key.lower() in missing}
        if cause := next((fault for fault in self.net.faults if fault.line in tried), None):
            self.fail(cause.line, "missing-size", f"{message}: {cause.message}", cause.help)
        else:
            self.fail(self.net.line_of(*missing), "missing-size", message, f"add {missing[0]}=...")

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
        channels = (self.layers[-1].out_shape if self.layers else Shape.of(self.image)).c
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
        if (
            not sound
            or self._budget.spent
            or any(fault.effect == "shapeless" for fault in layer.faults)
        ):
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
        if excess := self._budget.charge(layer):
            self.fail(layer.line_of("filters", "output"), "too-large", excess, _SLIP)
        if guessed:
            self._guessed.add(layer)
            layer.faults[known:] = [
                fault
                for fault in layer.faults[known:]
                if fault.code not in ("shape-mismatch", "uneven-groups")
            ]
        if not isinstance(layer, Cost) and any(isinstance(source, Head) for source in sources):
            layer.refuse("", "a layer that reads the output of a head")
