"""Write a cfg in Python."""

from collections.abc import Sequence, Sized
from typing import Literal, TypedDict, Unpack

from darknet_py.cfg.document import Cfg
from darknet_py.cfg.expand import expand
from darknet_py.cfg.stack import Handle, Stack, Value
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath
from darknet_py.network import Network

Anchors = Sequence[tuple[float, float]]

_FAR = 10
"""A layer this far back is named by its number, which is easier to look up than a distance."""


class BlockKeys(TypedDict, total=False):
    batch_normalize: bool
    activation: str


class RepeatedKeys(BlockKeys, total=False):
    expand: int
    stride: int
    repeat: int


class FireKeys(RepeatedKeys, total=False):
    style: Literal["chain", "parallel"]


class IrcaKeys(RepeatedKeys, total=False):
    size: int
    attention: bool
    squeeze: int
    squeeze_activation: str
    gate_activation: str


class MrfbKeys(BlockKeys, total=False):
    branch: int


class PyramidPoolKeys(MrfbKeys, total=False):
    windows: Sequence[int]
    gate_activation: str


class Builder(Stack):
    """A network, from `input` on. `settings` are the other keys of `[net]`.

    >>> net = Builder(64, 64)
    >>> x = net.fire(net.conv(net.input, 16, size=3), squeeze=8)
    >>> head = net.yolo(x, classes=1, anchors=[(16, 16)])
    >>> [section.name for section in net.source().sections]
    ['net', 'convolutional', 'fire', 'convolutional', 'yolo']
    """

    def __init__(self, width: int, height: int, channels: int = 3, **settings: Value) -> None:
        super().__init__()
        size = {"width": width, "height": height, "channels": channels}
        self._net = self._draft("net", {**size, **settings})
        self._notes: dict[int, str] = {}

    def title(self, text: str) -> None:
        """A comment at the top of the file."""
        self._comment(-1, text)

    def note(self, text: str) -> None:
        """A comment above the next layer."""
        self._comment(len(self.drafts), text)

    def fire(self, x: Handle, squeeze: int, **keys: Unpack[FireKeys]) -> Handle:
        return self.layer("fire", x, squeeze=squeeze, **keys)

    def irca(self, x: Handle, filters: int, **keys: Unpack[IrcaKeys]) -> Handle:
        return self.layer("irca", x, filters=filters, **keys)

    def pyramid_pool(self, x: Handle, filters: int, **keys: Unpack[PyramidPoolKeys]) -> Handle:
        return self.layer("pyramid_pool", x, filters=filters, **keys)

    def mrfb(self, x: Handle, filters: int, **keys: Unpack[MrfbKeys]) -> Handle:
        return self.layer("mrfb", x, filters=filters, **keys)

    def yolo(
        self, x: Handle, classes: int, anchors: Anchors, mask: Sequence[int] = (), **keys: Value
    ) -> Handle:
        """A head and the convolution that feeds it. Anchors are in pixels; no mask means all."""
        _check_pairs(anchors)
        mask = mask if len(mask) else range(len(anchors))
        activation = "logistic" if keys.get("new_coords") else "linear"
        x = self.conv(x, len(mask) * (5 + classes), activation=activation, batch_normalize=False)
        return self.layer(
            "yolo", x, mask=mask, anchors=anchors, classes=classes, num=len(anchors), **keys
        )

    def region(self, x: Handle, classes: int, anchors: Anchors, **keys: Value) -> Handle:
        """YOLOv2's head and the convolution that feeds it. Anchors are in cells."""
        _check_pairs(anchors)
        x = self.conv(x, len(anchors) * (5 + classes), activation="linear", batch_normalize=False)
        keys = {"softmax": 1, **keys}
        return self.layer("region", x, anchors=anchors, classes=classes, num=len(anchors), **keys)

    def source(self) -> Cfg:
        """The cfg with its blocks as blocks. Any fault, even a misspelt key, is an error."""
        if self.rereads_input:
            help = "branch from the first layer's result"
            raise DnpyError("in Darknet, only the first layer can read the image", help=help)
        drafts = enumerate([self._net, *self.drafts], -1)
        text = "\n".join(f"{self._notes.get(n, '')}{draft}" for n, draft in drafts)
        cfg = Cfg(text, "<builder>")
        for fault in Network(cfg).faults:
            if fault.effect != "unsupported":
                raise DnpyError(self._place(cfg, fault.line) + fault.message, help=fault.help)
        return cfg

    def cfg(self) -> Cfg:
        """The cfg in plain Darknet."""
        return expand(self.source())

    def write(self, path: StrPath) -> None:
        self.cfg().write(path)

    def _comment(self, position: int, text: str) -> None:
        lines = (f"# {line}".rstrip() + "\n" for line in text.splitlines())
        self._notes[position] = self._notes.get(position, "") + "".join(lines)

    def _reference(self, position: int) -> int:
        return position if len(self.drafts) - position >= _FAR else super()._reference(position)

    @staticmethod
    def _place(cfg: Cfg, line: int | None) -> str:
        """The section spelt out, as a line number means nothing to one who has seen no file."""
        for section in reversed(cfg.sections):
            if section.line <= (line or 0):
                entries = (f"{entry.key}={entry.value}" for entry in section.entries)
                return f"in {' '.join([section.header, *entries])}: "
        return ""


def _check_pairs(anchors: Anchors) -> None:
    """A flat list, as a cfg has it, would count each anchor twice."""
    if not all(isinstance(anchor, Sized) and len(anchor) == 2 for anchor in anchors):
        raise DnpyError("each anchor is a width and a height", help="write [(10, 14), (23, 27)]")
