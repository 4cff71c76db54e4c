"""What every head does: lay its input out as a row per candidate, then decode each on its own."""

from functools import cached_property
from typing import ClassVar, NamedTuple

from darknet_py.cfg.options import (
    NEWER,
    POSITIVE,
    Float,
    Int,
    Numbers,
    Text,
)
from darknet_py.graph.nodes import Node, concat
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Connected, Convolutional

ANCHOR_COUNTS = range(1, 1025)


class Decoded(NamedTuple):
    """A row per candidate, in Darknet's order: by cell, then by anchor."""

    boxes: Node
    """N×M×4: centre x, y, width and height, as fractions of the network's input."""
    objectness: Node
    """N×M×1."""
    scores: Node
    """N×M×classes, objectness included."""


def columns(rows: Node, start: int, stop: int | None = None) -> Node:
    return rows.slice(2, start, rows.shape[2] if stop is None else stop)


def boxes_from(offsets: Node, sizes: Node, priors: Node) -> Node:
    """From offsets within the cell, and sizes as multiples of the anchor."""
    centres = (columns(priors, 0, 2) + offsets) / columns(priors, 2, 4)
    return concat([centres, sizes * columns(priors, 4)], 2)


class Head(Layer):
    fields: ClassVar[int] = 5
    """The values of a candidate ahead of its classes. Objectness is the last of them."""

    classes = Int(20, within=POSITIVE)
    num = Int(1, within=ANCHOR_COUNTS)

    # Training only.
    max = Int(200)
    jitter = Float(0.2)
    resize = Float(1, NEWER)
    random = Float(0)

    @property
    def slots(self) -> int:
        """Candidates per cell."""
        return self.num

    @property
    def needed(self) -> int:
        """The filters, or outputs, that the layer before must have."""
        return self.slots * (self.fields + self.classes)

    @property
    def formula(self) -> str:
        return f"{self.slots} anchors × ({self.fields} + {self.classes} classes)"

    @cached_property
    def feeder(self) -> Layer | None:
        """The layer whose filters set this head's channels, unless a block holds it."""
        layer = self.previous
        while layer and not isinstance(layer, Convolutional | Connected):
            layer = layer.sources[0] if len(layer.sources) == 1 else None
        return None if layer and layer.block else layer

    @cached_property
    def decoded(self) -> Decoded:
        return self.decode(self.rows(), self.priors())

    def lower(self, x: Node) -> Node:
        self.check_input(x.shape[1])
        return x

    def check_input(self, actual: int) -> None:
        if actual != self.needed:
            key = "output" if isinstance(self.feeder, Connected) else "filters"
            (self.feeder or self).fault(
                key,
                "head-filters",
                "wrong",
                f"the [{self.kind}] on line {self.section.line} gets {actual} values, "
                f"but needs {self.formula} = {self.needed}",
                f"write {key}={self.needed}"
                if self.feeder
                else f"put a linear [convolutional] with filters={self.needed} ahead of it",
            )

    def rows(self) -> Node:
        """The input as N×M×(fields + classes)."""
        width = self.fields + self.classes
        return self.x.reshape(self.slots * width, -1).transpose(2, 1).reshape(-1, width)

    def priors(self) -> Node:
        raise NotImplementedError

    def decode(self, rows: Node, priors: Node) -> Decoded:
        raise NotImplementedError

    def describe(self) -> tuple[str, str]:
        return "", f"{self.classes} class{'es' * (self.classes > 1)}"


class Anchored(Head):
    anchors = Numbers(float)
    map = Text()

    @property
    def anchor_sizes(self) -> tuple[tuple[float, float], ...]:
        """The width and height of all `num` anchors. Darknet takes 0.5 for a missing value."""
        values = (*self.anchors, *[0.5] * 2 * self.num)[: 2 * self.num]
        return tuple(zip(values[::2], values[1::2], strict=True))
