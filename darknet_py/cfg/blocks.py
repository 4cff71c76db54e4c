"""Sections that stand for a run of plain layers. A block declares its keys and lays itself out."""

from typing import ClassVar

from darknet_py.cfg.document import Entry, Section
from darknet_py.cfg.options import Flag, Int, Numbers, Options, Report, Word
from darknet_py.cfg.stack import Draft, Handle, Stack
from darknet_py.layers.activations import activation_option
from darknet_py.wording import quoted

CHANNELS = range(1, 65_537)
SIDES = range(1, 256)
MAX_WINDOWS = 8


class Choice(Word):
    """A word that Darknet never sees, and so has no fallback for."""

    def read(self, entry: Entry, report: Report) -> str:
        word = entry.value.partition("#")[0]
        if word in self.words:
            return word
        help = f"use {' or '.join(self.words)}"
        report("unknown-value", "shapeless", f"unknown {self.key} {quoted(word)}", help)
        return self.default


class Block(Options):
    """What blocks share. `required` is the one key that has no default."""

    name: ClassVar[str]
    required: ClassVar[str] = "filters"

    batch_normalize = Flag(default=True)
    activation = activation_option("leaky")

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        if self.required not in self.given:
            message = f"[{self.name}] needs a value for {self.required}"
            help = f"add a line {self.required}=..."
            self.fault("", "missing-value", "shapeless", message, help)
        self.drafts: list[Draft] = []
        """The plain layers. Their references are relative, so they can stand anywhere."""

    def expand_for(self, channels: int, first: bool) -> list[Section]:
        """Lay the block out on so many channels; give its layers, or none if it has no shape.

        The sections point at the block's own lines, so that a fault in one is found there.
        """
        stack = Stack()
        if all(fault.effect != "shapeless" for fault in self.faults):
            self.lay_out(stack, stack.input, channels)
        if first and stack.rereads_input:
            message = f"[{self.name}] reads its input twice, and Darknet cannot route to the image"
            self.fault("", "bad-reference", "shapeless", message, "put a layer ahead of it")
        else:
            self.drafts = stack.drafts
        return [self._section(draft) for draft in self.drafts]

    def lay_out(self, net: Stack, x: Handle, channels: int) -> Handle:
        raise NotImplementedError

    def conv(
        self,
        x: Handle,
        filters: int,
        size: int = 1,
        stride: int = 1,
        *,
        linear: bool = False,
        groups: int = 1,
        dilation: int = 1,
    ) -> Handle:
        """A convolution with the block's batch norm and, unless `linear`, its activation."""
        return x.stack.conv(
            x,
            filters,
            size,
            stride,
            activation="linear" if linear else self.activation,
            batch_normalize=self.batch_normalize,
            groups=groups,
            dilation=dilation,
        )

    def _section(self, draft: Draft) -> Section:
        header = self.section.line
        words = {e.value: e.line for key, e in self.given.items() if key.endswith("activation")}
        entries = (
            Entry(key, value, words.get(value, header), value)
            for key, value in draft.values.items()
        )
        return Section(f"[{draft.name}]", header, tuple(entries))


class Repeated(Block):
    """A run of like units, of which only the first has the stride."""

    stride = Int(1, within=SIDES)
    repeat = Int(1, within=range(1, 65))

    @property
    def strides(self) -> list[int]:
        return [self.stride] + [1] * (self.repeat - 1)


class Fire(Repeated):
    """A 1×1 squeeze, then a 1×1 and a 3×3 expansion, in series or side by side (SqueezeNet)."""

    name, required = "fire", "squeeze"

    squeeze = Int(1, within=CHANNELS)
    expand = Int(0, within=CHANNELS)
    style = Choice("chain", ("chain", "parallel"))
    batch_normalize = Flag()

    def lay_out(self, net: Stack, x: Handle, channels: int) -> Handle:
        expand = self.expand or 4 * self.squeeze
        for stride in self.strides:
            x = self.conv(x, self.squeeze)
            if self.style == "chain":
                x = self.conv(self.conv(x, expand), expand, 3, stride)
            else:
                x = net.route(self.conv(x, expand, 1, stride), self.conv(x, expand, 3, stride))
        return x


class Irca(Repeated):
    """MobileNetV3's inverted residual with channel attention."""

    name = "irca"

    filters = Int(1, within=CHANNELS)
    expand = Int(0, within=CHANNELS)
    size = Int(3, within=SIDES)
    activation = activation_option("swish")
    attention = Flag(default=True)
    squeeze = Int(0, within=CHANNELS)
    squeeze_activation = activation_option("relu")
    gate_activation = activation_option("logistic")

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        if self.size % 2 == 0:
            message = f"with size={self.size}, the image would grow by a pixel"
            self.fault("size", "out-of-range", "shapeless", message, "use an odd size")

    def lay_out(self, net: Stack, x: Handle, channels: int) -> Handle:
        for stride in self.strides:
            x, channels = self._unit(net, x, channels, stride), self.filters
        return x

    def _unit(self, net: Stack, x: Handle, channels: int, stride: int) -> Handle:
        wide = self.expand or 4 * channels
        y = x if wide == channels else self.conv(x, wide)
        y = self.conv(y, wide, self.size, stride, groups=wide)
        if self.attention:
            # A quarter, rounded up to the multiple of 8 that vector kernels like.
            narrow = self.squeeze or -(-wide // 32) * 8
            summary = _pointwise(net.layer("avgpool", y), narrow, self.squeeze_activation)
            y = net.scale_channels(y, _pointwise(summary, wide, self.gate_activation))
        y = self.conv(y, self.filters, linear=True)
        return net.shortcut(y, x) if stride == 1 and channels == self.filters else y


class PyramidPool(Block):
    """PSPNet's context at several scales, from sliding windows so that any input size works."""

    name = "pyramid_pool"

    filters = Int(1, within=CHANNELS)
    branch = Int(0, within=CHANNELS)
    windows = Numbers(int, exact=True)
    gate_activation = activation_option("logistic")

    def __init__(self, section: Section) -> None:
        super().__init__(section)
        if len(self.windows) > MAX_WINDOWS or not all(side in SIDES for side in self.windows):
            help = f"list up to {MAX_WINDOWS} sides, each from 1 to {SIDES[-1]}"
            self.fault("windows", "out-of-range", "shapeless", "these are not windows", help)

    def lay_out(self, net: Stack, x: Handle, channels: int) -> Handle:
        branch = self.branch or max(channels // 4, 1)
        local = [
            self.conv(net.layer("local_avgpool", x, size=side, stride=1), branch)
            for side in self.windows or (3, 5, 9)
        ]
        # Darknet can spread a 1×1 image over one of any size only by multiplying.
        cells = self.conv(x, branch)
        whole = _pointwise(net.layer("avgpool", x), branch, self.gate_activation)
        return self.conv(net.route(x, *local, net.scale_channels(cells, whole)), self.filters)


class Mrfb(Block):
    """Three branches with kernels and dilations of 1, 3 and 5, and a shortcut around them."""

    name = "mrfb"

    filters = Int(1, within=CHANNELS)
    branch = Int(0, within=CHANNELS)

    def lay_out(self, net: Stack, x: Handle, channels: int) -> Handle:
        branches = [self._branch(x, reach) for reach in (1, 3, 5)]
        y = self.conv(net.route(*branches), self.filters, linear=True)
        if channels == self.filters:
            return net.shortcut(y, x, self.activation)
        return net.shortcut(self.conv(x, self.filters, linear=True), y, self.activation)

    def _branch(self, x: Handle, reach: int) -> Handle:
        width = self.branch or max(self.filters // 8, 1)
        y = self.conv(x, width)
        if reach > 1:
            y = self.conv(y, width, reach)
        return self.conv(y, width, 3, dilation=reach)


def _pointwise(x: Handle, filters: int, activation: str) -> Handle:
    """For a 1×1 image, where batch norm would have one value an image to go on."""
    return x.stack.conv(x, filters, activation=activation, batch_normalize=False)


BLOCKS: dict[str, type[Block]] = {block.name: block for block in (Fire, Irca, PyramidPool, Mrfb)}
