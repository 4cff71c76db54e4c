"""The shape of a network."""

from collections.abc import Iterator
from itertools import zip_longest

from darknet_py.errors import Finding
from darknet_py.layers.heads import Head
from darknet_py.layers.pointwise import Cost, Empty, Softmax
from darknet_py.layers.recurrent import Contrastive
from darknet_py.lint.rule import Advice, Rule
from darknet_py.network import Network


class MissingSize(Rule):
    """`[net]` does not give the input's width, height and channels.

    ```diff
    --- net.cfg
     [net]
     width=64
     height=64
    -channels=0
    +channels=3
    ```
    """


class NoLayers(Rule):
    """No section follows `[net]`.

    ```diff
    --- whole.cfg
     [net]
     inputs=8
    +[connected]
    ```
    """


class InputSize(Rule):
    """The width or height is not a multiple of the network's largest stride.

    The multiple comes from the layers, and is not always 32. This is an error where two branches
    then differ in size. In other detectors it is a warning: the cells do not tile the image, so
    boxes are placed less well.

    ```diff
    --- net.cfg
     [net]
    -width=66
    +width=64
     [convolutional]
     stride=2
     [convolutional]
     stride=2
     [upsample]
     [route]
     layers=-1,0
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        if not network.complete or not network.heads:
            return
        for key, side, n in zip(("width", "height"), network.shape, network.multiple, strict=False):
            if side % n:
                below = side // n * n
                message = f"a {key} of {side} is not a multiple of {n}, the largest stride"
                help = f"use {below} or {below + n}" if below else f"use {n}"
                finding = cls.at(network.cfg.source, network.net.line_of(key), message, help)
                yield finding._replace(severity="warning")


class BadReference(Rule):
    """`layers`, `from` or `share_index` does not name a suitable earlier layer.

    Layers count from 0 after `[net]`, and a negative number counts back. `dnpy cfg insert` and
    `remove` keep these numbers right.

    ```diff
    --- net.cfg
     [convolutional]
     [route]
    -layers=1
    +layers=0
    ```
    """


class ShapeMismatch(Rule):
    """A layer cannot take the shapes that reach it, most often after a layer was added or removed.

    ```diff
    --- net.cfg
     [convolutional]
     [maxpool]
     stride=2
     [convolutional]
     [route]
    -layers=-1,0
    +layers=-1,1
    ```
    """


class UnusedLayer(Advice):
    """Nothing reads a layer's result. It is still computed and stored.

    A route after it is probably off by one.

    ```diff
    --- net.cfg
     [convolutional]
     [convolutional]
     [route]
    -layers=0
    +layers=0,1
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        if not network.complete:
            return
        read = {source for layer in network.layers for source in layer.sources}
        # Without heads, the last layer is the result.
        layers = network.layers if network.heads else network.layers[:-1]
        for layer, after in zip_longest(layers, network.layers[1:]):
            ends = isinstance(layer, Head | Cost | Softmax | Contrastive | Empty)
            if layer not in read and not ends:
                message = f"nothing reads the result of layer {layer.index}, [{layer.kind}]"
                remedy = f"check what line {after.line_of('layers')} refers to" if after else ""
                help = f"{remedy or 'follow it with a head'}, or remove the layer"
                yield cls.at(network.cfg.source, layer.section.line, message, help)


class UnevenGroups(Rule):
    """A convolution's `groups` does not divide both its input channels and its filters.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=8
    +filters=9
     groups=3
    ```
    """


class DilationPadding(Rule):
    """A dilated convolution is not padded to keep its size. Darknet then misreads its input.

    ```diff
    --- net.cfg
     [convolutional]
     size=3
     dilation=2
    +pad=1
    ```
    """


class LocalPadding(Rule):
    """A `[local]` layer's `pad` is neither 0 nor half its size. Darknet then misreads its input.

    ```diff
    --- net.cfg
     [local]
     size=5
    -pad=1
    +pad=2
    ```
    """


class TooLarge(Rule):
    """The layers, a tensor or the weights pass a limit that real networks stay far below.

    ```diff
    --- net.cfg
     [convolutional]
    -filters=10241024
    +filters=1024
    ```
    """
