"""What every layer has: a place in the network, sources, stored tensors and a cost."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from darknet_py.cfg.document import Section
from darknet_py.cfg.options import FORKS, NEWER, PJREDDIE, Flag, Float, Int, Options
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node

if TYPE_CHECKING:
    from darknet_py.cfg.blocks import Block


class Shape(NamedTuple):
    """In the order that Darknet prints."""

    w: int
    h: int
    c: int

    def __str__(self) -> str:
        return f"{self.w}×{self.h}×{self.c}"

    @classmethod
    def of(cls, node: Node) -> "Shape":
        _, c, h, w = node.shape
        return cls(w, h, c)


class Layer(Options):
    """A section of the cfg. A subclass declares its options, and how it lowers to ops."""

    names: ClassVar[tuple[str, ...]]
    """The section's name, then its aliases."""
    forks: ClassVar[Collection[str]] = FORKS
    unsupported: ClassVar[tuple[str, ...]] = ("dontload", "dontloadscales", "numload")
    """Keys that change what the layer computes, in a way that dnpy does not follow."""

    stopbackward = Int(0)
    learning_rate = Float(1)
    onlyforward = Flag()
    dontload = Flag()
    dontloadscales = Flag()
    clip = Float(0, NEWER)
    dont_update = Flag(NEWER)
    burnin_update = Int(0, NEWER)
    train_only_bn = Flag(NEWER)
    truth = Flag(PJREDDIE)
    dontsave = Flag(PJREDDIE)
    numload = Int(0, PJREDDIE)
    smooth = Float(0, PJREDDIE)

    # Set as the network is built.
    x: Node
    """What the layer reads first: the previous layer's result, or a route's first source."""
    node: Node
    """Its result."""
    operations: float = 0
    """As Darknet counts them, which for most layers is not at all."""
    block: "Block | None" = None
    """The block that it is part of. If there is one, `section` is not in the file."""

    def __init__(
        self,
        section: Section,
        earlier: Sequence["Layer"],
        image: Node,
        numbered: Sequence["Layer"] | None = None,
    ) -> None:
        """`numbered` is what references count, where that is not every earlier layer."""
        super().__init__(section)
        self.index, self.image = len(earlier), image
        self.previous = earlier[-1] if earlier else None
        self.stored: list[ops.Stored] = []
        """In the order of the weights file."""
        self._layers = earlier if numbered is None else numbered
        self._number = len(self._layers)
        for key in self.changed(self.unsupported):
            self.refuse(key, f"{key}={self.given[key].value}")

    @property
    def kind(self) -> str:
        return self.names[0]

    @property
    def in_shape(self) -> Shape:
        return Shape.of(self.x)

    @property
    def out_shape(self) -> Shape:
        return Shape.of(self.node)

    @property
    def params(self) -> int:
        """Every float that the layer stores, batch norm's statistics included."""
        return sum(Node(tensor).size for tensor in self.stored)

    @property
    def bflops(self) -> float:
        return self.operations / 1e9

    @cached_property
    def sources(self) -> list["Layer"]:
        """The layers that it reads. The first layer has none, and reads the image."""
        return [self.previous] if self.previous else []

    def lower(self, x: Node) -> Node:
        """The layer as ops on `x`, asking `store` for its tensors in the file's order."""
        return x

    def window(self) -> tuple[float, float, float]:
        """The side of the patch that one output reads, and its steps across and down."""
        return 1, 1, 1

    def describe(self) -> tuple[str, str]:
        """The filters and size columns of the layer table."""
        return "", ""

    def store(
        self, name: str, *dims: int, transposed: Literal["never", "always", "by-header"] = "never"
    ) -> Node:
        self.stored.append(ops.Stored(dims, f"{self.index}.{name}", transposed))
        return Node(self.stored[-1])

    def store_statistics(self, channels: int) -> list[Node]:
        return [self.store(name, channels) for name in ("scale", "mean", "variance")]

    def resolve(self, key: str, references: Sequence[int]) -> list["Layer"]:
        """The layers that a key names, less those that do not exist, which are reported."""
        if not references:
            message = f"[{self.kind}] does not say which layers it reads"
            self.fault(key, "bad-reference", "shapeless", message, f"add a line {key}=...")
        number = self._number
        place = f"layer {number}" + ", counting a block as one" * (number != self.index)
        valid = range(-number, number)
        for reference in references:
            if reference not in valid:
                self.fault(
                    key,
                    "bad-reference",
                    "shapeless",
                    f"{key}={reference} is not an earlier layer; this is {place}",
                    f"use 0 to {number - 1}, or count back from -1 to {-number}"
                    if number
                    else "put a layer ahead of this one",
                )
        return [self._layers[n % number] for n in references if n in valid]

    def refuse(self, key: str, what: str) -> None:
        message = f"dnpy can count {what}, but not run it"
        self.fault(key, "unsupported", "unsupported", message, "run this network in Darknet")
