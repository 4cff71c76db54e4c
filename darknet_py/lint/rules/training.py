"""A cfg together with its dataset."""

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from darknet_py.errors import Finding
from darknet_py.layers.heads import Masked
from darknet_py.lint.rule import Advice, Upstream
from darknet_py.lint.rules.datafile import ClassCount
from darknet_py.lint.rules.heads import MaskBeyondAnchors
from darknet_py.network import Network
from darknet_py.wording import quoted

if TYPE_CHECKING:
    from darknet_py.arrays import Floats
    from darknet_py.lint.survey import Census

_SIDE = re.compile(r"(?<![a-z])(?:left|right)(?![a-z])|[左右]")
_PJREDDIE_MAX = {"yolo": 90, "region": 30, "detection": 90}
_CHUNK = 4096


class FlipSides(Advice):
    """Classes are named for left and right, and images are mirrored, which is the default.

    Half of the time the network is then taught the wrong side. pjreddie's fork always mirrors.

    ```diff
    --- obj.names
     left kidney
     right kidney
    --- net.cfg
     [net]
    +flip=0
     batch=2
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=16,16
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network, names: Sequence[str], fork: str | None) -> Iterator[Finding]:
        words = (re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower() for name in names)
        sided = [name for name, word in zip(names, words, strict=True) if _SIDE.search(word)]
        net = network.net
        if sided and (net.flip or fork == "pjreddie"):
            why = "flip=1" if net.flip and "flip" in net.given else "flip is on by default"
            message = f"{why}, and mirroring swaps the side of {quoted(sided[0])}"
            help = "add flip=0 to [net], which pjreddie's fork ignores"
            yield cls.at(network.cfg.source, net.line_of("flip"), message, help)


class IdleHead(Advice):
    """No box of the training set would be assigned to a head, so it costs time and finds nothing.

    The finding gives the count for each head.

    ```diff
    --- net.cfg
     [convolutional]
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     mask=1
    -anchors=10,10, 300,300
    +anchors=10,10, 30,30
     num=2
     classes=2
     [route]
     layers=0
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     mask=0
    -anchors=10,10, 300,300
    +anchors=10,10, 30,30
     num=2
     classes=2
    ```
    """

    @classmethod
    def check(cls, file: str, heads: list[Masked], targets: list[int]) -> Iterator[Finding]:
        shares = " / ".join(f"{count:,}" for count in targets)
        for head, count in zip(heads, targets, strict=True):
            if not count:
                message = f"no box would be assigned to this head; the heads get {shares}"
                help = "fit the anchors with `dnpy anchors`, or remove the head"
                yield cls.at(file, head.line_of("mask"), message, help)


class UntrainedBoxes(Advice):
    """Boxes fit best an anchor that is in no mask, so no head is trained on them.

    Stock yolov4-tiny leaves out its smallest anchor, and with it most of a set of small objects.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=7
    +filters=14
     activation=linear
     [yolo]
    -mask=1
    +mask=0,1
     anchors=10,10, 30,30
     num=2
     classes=2
    ```
    """

    @classmethod
    def check(cls, file: str, head: Masked, untrained: int, total: int) -> Iterator[Finding]:
        if untrained:
            message = f"{untrained:,} of {total:,} training boxes would be assigned to no head"
            yield cls.at(file, head.line_of("mask"), message, "put each anchor in one mask")


class TinyBoxes(Advice):
    """Boxes are under one pixel wide or high at the network's size. Darknet drops them silently.

    ```diff
    --- a.txt
     0 0.5 0.5 0.01 0.01
    --- net.cfg
     [net]
    -width=64
    -height=64
    +width=256
    +height=256
     batch=2
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=16,16
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network, pixels: "Floats") -> Iterator[Finding]:
        if count := int((pixels < 1).any(axis=1).sum()):
            message = f"at this size, {count:,} of {len(pixels):,} training boxes are under a pixel"
            help = "raise the width and height, or train on crops"
            yield cls.at(network.cfg.source, network.net.line_of("width"), message, help)


class TooManyBoxes(Upstream):
    """An image has more boxes than the last head's `max`. Darknet trains on the rest as background.

    ```diff
    --- a.txt
     0 0.3 0.3 0.2 0.2
     0 0.7 0.7 0.2 0.2
    --- net.cfg
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=16,16
     classes=2
    -max=1
    +max=200
    ```
    """

    @classmethod
    def check(cls, network: Network, train: "Census", fork: str | None) -> Iterator[Finding]:
        head, (count, file) = network.heads[-1], train.most_boxes
        default = fork == "pjreddie" and "max" not in head.given
        most = _PJREDDIE_MAX.get(head.kind, head.max) if default else head.max
        if count > most:
            message = f"Darknet keeps {most} boxes an image, and {quoted(file)} has {count:,}"
            yield cls.on(
                fork, network.cfg.source, head.line_of("max"), message, f"write max={count}"
            )


class NotTrainable(Upstream):
    """AlexeyAB's fork refuses to train with `batch=1`, or with both `mosaic` and `letter_box`.

    Stock cfgs come with `batch=1`, for inference.

    ```diff
    --- net.cfg
     [net]
    -batch=1
    +batch=64
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=16,16
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network, fork: str | None) -> Iterator[Finding]:
        net, file = network.net, network.cfg.source
        if fork not in (None, "alexeyab"):
            return
        if net.batch == 1:
            message = "AlexeyAB's fork refuses to train with batch=1"
            help = "write batch=64 and subdivisions=16, for example"
            yield cls.on(fork, file, net.line_of("batch"), message, help)
        if net.mosaic and net.letter_box:
            message = "AlexeyAB's fork refuses to train with both mosaic and letter_box"
            yield cls.on(fork, file, net.line_of("mosaic"), message, "switch one of them off")


def check_with_names(
    network: Network, names: Sequence[str], source: str, fork: str | None
) -> Iterator[Finding]:
    for head in network.heads:
        if names and head.classes != len(names):
            message = f"this head has {head.classes} classes, and {quoted(source)} has {len(names)}"
            help = f"run `dnpy cfg set --classes {len(names)}`, which also sets the filters"
            yield ClassCount.at(network.cfg.source, head.line_of("classes"), message, help)
    yield from FlipSides.check(network, names, fork)


def check_with_boxes(network: Network, train: "Census", fork: str | None) -> Iterator[Finding]:
    import numpy as np

    if network.complete and network.heads and train.sizes:
        pixels = np.reshape(train.sizes, (-1, 2)) * np.array(network.shape[:2], np.float32)
        yield from _check_assignment(network, pixels)
        yield from TinyBoxes.check(network, pixels)
        yield from TooManyBoxes.check(network, train, fork)
        yield from NotTrainable.check(network, fork)


def _check_assignment(network: Network, pixels: "Floats") -> Iterator[Finding]:
    """For heads that share out one list of anchors."""
    import numpy as np

    from darknet_py.metrics.anchors import assess

    heads = [head for head in network.heads if isinstance(head, Masked)]
    beyond = any(fault.code == MaskBeyondAnchors.code for fault in network.faults)
    if beyond or len({head.anchor_sizes for head in heads}) != 1:
        return
    anchors, targets, untrained = np.array(heads[0].anchor_sizes), np.zeros(len(heads), int), 0
    for start in range(0, len(pixels), _CHUNK):
        choice = assess(anchors, pixels[start : start + _CHUNK].astype(np.float64), heads)
        targets += choice.targets
        untrained += choice.untrained
    yield from IdleHead.check(network.cfg.source, heads, targets.tolist())
    yield from UntrainedBoxes.check(network.cfg.source, heads[-1], untrained, len(pixels))
