"""Layers that multiply their input by stored weights."""

from darknet_py.cfg.options import NATURAL, NEWER, OLDER, POSITIVE, Flag, Float, Int, References
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node, concat
from darknet_py.layers.activations import activate, activation_option
from darknet_py.layers.base import Layer


class Strided(Layer):
    """A window that slides over the image, and may be blurred before it is subsampled."""

    stride = Int(1, within=POSITIVE)
    stride_x = Int(0, NEWER, within=NATURAL)
    stride_y = Int(0, NEWER, within=NATURAL)

    @property
    def strides(self) -> tuple[int, int]:
        return self.stride_y or self.stride, self.stride_x or self.stride

    def describe_window(self, size: int) -> str:
        down, across = self.strides
        return f"{size}×{size}/{across}" + (f"×{down}" if down != across else "")

    def blur(self, x: Node, antialiasing: int) -> Node:
        taps = (0.5, 0.5) if antialiasing == 2 else (0.25, 0.5, 0.25)
        channels, size = x.shape[1], len(taps)
        kernel = Node(ops.Constant((1, 1, size, size), tuple(a * b for a in taps for b in taps)))
        ones = Node(ops.Constant((channels, 1, 1, 1), 1))
        return Node(ops.Conv(self.strides, (size - 1) // 2, groups=channels), x, kernel * ones)


class Convolutional(Strided):
    names = ("convolutional", "conv")
    unsupported = (*Layer.unsupported, "xnor", "binary", "coordconv")

    filters = Int(1, within=POSITIVE)
    size = Int(1, within=POSITIVE)
    groups = Int(1, within=POSITIVE)
    dilation = Int(1, NEWER, within=POSITIVE)
    pad = Flag()
    padding = Int(0, within=NATURAL)
    batch_normalize = Flag()
    cbn = Flag(NEWER)
    activation = activation_option("logistic")
    antialiasing = Int(0, NEWER)
    share_index = References(NEWER)
    flipped = Flag()
    xnor = Flag()
    binary = Flag()
    coordconv = Int(0, NEWER)

    # These change only training or scheduling.
    bin_output = Flag(NEWER)
    assisted_excitation = Float(0, NEWER)
    sway = Flag(NEWER)
    rotate = Flag(NEWER)
    stretch = Flag(NEWER)
    stretch_sway = Flag(NEWER)
    angle = Float(15, NEWER)
    grad_centr = Flag(NEWER)
    reverse = Float(0, NEWER)
    dot = Float(0)
    stream = Int(-1, NEWER)
    wait_stream = Int(-1, NEWER)

    _tensors: tuple[Node, ...] = ()

    @property
    def normalized(self) -> bool:
        return self.batch_normalize or self.cbn

    def lower(self, x: Node) -> Node:
        groups = 1 if self.xnor else self.groups
        if x.shape[1] % groups or self.filters % groups:
            message = f"{groups} groups do not divide {x.shape[1]} inputs, {self.filters} filters"
            self.fault("groups", "uneven-groups", "wrong", message, "use a divisor of both")
        dims = (self.filters, x.shape[1] // groups, self.size, self.size)
        self._tensors = weights, bias, *statistics = self._shared(dims) or self._own(dims)

        padding, dilation = self._padding_and_dilation()
        conv = ops.Conv((1, 1) if self.antialiasing else self.strides, padding, dilation, groups)
        if statistics:
            y = Node(ops.BatchNorm(), Node(conv, x, weights), bias, *statistics)
        else:
            y = Node(conv, x, weights, bias)
        self.operations = 2 * weights.size * y.shape[2] * y.shape[3] / (32 if self.xnor else 1)
        y = activate(y, self.activation)
        return self.blur(y, self.antialiasing) if self.antialiasing else y

    def _own(self, dims: ops.Dims) -> tuple[Node, ...]:
        bias = self.store("bias", self.filters)
        statistics = self.store_statistics(self.filters) if self.normalized else []
        weights = self.store("weights", *dims, transposed="always" if self.flipped else "never")
        return weights, bias, *statistics

    def _shared(self, dims: ops.Dims) -> tuple[Node, ...]:
        for owner in self.resolve("share_index", self.share_index) if self.share_index else ():
            tensors = owner._tensors if isinstance(owner, Convolutional) else ()
            if tensors and tensors[0].shape == dims and self.normalized == (len(tensors) > 2):
                return tensors
            self.fault(
                "share_index",
                "bad-reference",
                "shapeless",
                f"layer {owner.index} has no weights of this layer's shape to share",
                "give both the same inputs, filters, size, groups and batch_normalize",
            )
        return ()

    def _padding_and_dilation(self) -> tuple[int, int]:
        padding = self.size // 2 if self.pad else self.padding
        if self.size == 1 or self.dilation == 1:
            return padding, 1
        if 2 * padding == self.size - 1:
            return padding * self.dilation, self.dilation
        message = "Darknet sizes this layer as if it had no dilation, and so misreads its input"
        self.fault("dilation", "dilation-padding", "wrong", message, "use an odd size and pad=1")
        return padding, 1

    def window(self) -> tuple[float, float, float]:
        return (self.size - 1) * self.dilation + 1, *self.strides[::-1]

    def describe(self) -> tuple[str, str]:
        groups = f"/{self.groups}" if self.groups > 1 else ""
        dilation = f"({self.dilation})" if self.dilation > 1 and self.size > 1 else ""
        return f"{self.filters}{groups}", self.describe_window(self.size) + dilation


class Connected(Layer):
    names = ("connected", "conn")

    output = Int(1, within=POSITIVE)
    batch_normalize = Flag()
    activation = activation_option("logistic")

    def lower(self, x: Node) -> Node:
        bias = self.store("bias", self.output)
        weights = self.store("weights", self.output, x.size, 1, 1, transposed="by-header")
        flat = x.reshape(-1, 1, 1)
        if self.batch_normalize:
            statistics = self.store_statistics(self.output)
            y = Node(ops.BatchNorm(), Node(ops.Conv(), flat, weights), bias, *statistics)
        else:
            y = Node(ops.Conv(), flat, weights, bias)
        return activate(y, self.activation)

    def window(self) -> tuple[float, float, float]:
        return float("inf"), 1, 1

    def describe(self) -> tuple[str, str]:
        return str(self.output), ""


class Local(Layer):
    """A convolution with other weights at every position."""

    names = ("local",)
    forks = OLDER

    filters = Int(1, within=POSITIVE)
    size = Int(1, within=range(1, 32))
    stride = Int(1, within=POSITIVE)
    pad = Int(0, within=NATURAL)
    activation = activation_option("logistic")

    def lower(self, x: Node) -> Node:
        _, channels, *sides = x.shape
        size, stride, pad = self.size, self.stride, self.pad
        if pad and 2 * pad != size - 1:
            message = "Darknet sizes this layer as if pad were (size − 1)/2, and misreads its input"
            self.fault("pad", "local-padding", "wrong", message, "use that value, or 0")
        before, after = ((size - 1) // 2, size // 2) if pad else (0, 0)
        h, w = ((side + before + after - size) // stride + 1 for side in sides)
        x = x.pad(2, before, after).pad(3, before, after)
        taps = [
            x.slice(2, i, i + (h - 1) * stride + 1, stride)
            .slice(3, j, j + (w - 1) * stride + 1, stride)
            .reshape(channels, 1, -1)
            for i in range(size)
            for j in range(size)
        ]
        patches = concat(taps, 2).transpose(3, 1, 2).reshape(h * w, -1, 1)
        bias = self.store("bias", self.filters, h, w)
        weights = self.store("weights", h * w, self.filters, channels * size * size)
        y = Node(ops.MatMul(), weights, patches).transpose(2, 1, 3).reshape(self.filters, h, w)
        return activate(y + bias, self.activation)

    def window(self) -> tuple[float, float, float]:
        return self.size, self.stride, self.stride

    def describe(self) -> tuple[str, str]:
        return str(self.filters), f"{self.size}×{self.size}/{self.stride}"
