"""Recurrent and contrastive layers, which are counted but never run."""

from darknet_py.cfg.options import (
    ALEXEYAB,
    NATURAL,
    NEWER,
    OLDER,
    PJREDDIE,
    POSITIVE,
    Flag,
    Float,
    Int,
    References,
)
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node
from darknet_py.layers.activations import activation_option
from darknet_py.layers.base import Layer


class Counted(Layer):
    def lower(self, x: Node) -> Node:
        self.refuse("", f"[{self.kind}]")
        return Node(ops.Source((1, *self.count(x))))

    def count(self, x: Node) -> ops.Dims:
        """Store the layer's tensors, and give its channels, height and width."""
        return x.shape[1:]


class Recurrent(Counted):
    output = Int(1, within=POSITIVE)
    batch_normalize = Flag()

    def connect(self, name: str, inputs: int, outputs: int) -> None:
        self.store(f"{name}.bias", outputs)
        self.store(f"{name}.weights", outputs, inputs, 1, 1, transposed="by-header")
        self.normalize(name, outputs)

    def normalize(self, name: str, outputs: int) -> None:
        for part in ("scale", "mean", "variance") if self.batch_normalize else ():
            self.store(f"{name}.{part}", outputs)

    def gate(self, x: Node, *names: str) -> ops.Dims:
        """A record for each gate: `u` acts on the input, `w` on the state."""
        for name in names:
            self.connect(name, x.size if name[0] == "u" else self.output, self.output)
        return self.output, 1, 1

    def describe(self) -> tuple[str, str]:
        return str(self.output), ""


class Rnn(Recurrent):
    names = ("rnn",)

    hidden = Int(1, NEWER, within=POSITIVE)
    activation = activation_option("logistic")
    logistic = Int(0, NEWER)
    shortcut = Flag()

    def count(self, x: Node) -> ops.Dims:
        self.connect("input", x.size, self.hidden)
        self.connect("self", self.hidden, self.hidden)
        self.connect("output", self.hidden, self.output)
        return self.output, 1, 1


class Gru(Recurrent):
    names = ("gru",)
    forks = OLDER

    tanh = Flag(PJREDDIE)

    def count(self, x: Node) -> ops.Dims:
        return self.gate(x, "uz", "ur", "uh", "wz", "wr", "wh")


class Lstm(Recurrent):
    names = ("lstm",)

    def count(self, x: Node) -> ops.Dims:
        return self.gate(x, "wf", "wi", "wg", "wo", "uf", "ui", "ug", "uo")


class ConvRecurrent(Recurrent):
    size = Int(3, NEWER, within=POSITIVE)
    stride = Int(1, NEWER, within=POSITIVE)
    dilation = Int(1, NEWER, within=POSITIVE)
    pad = Flag(NEWER)
    padding = Int(0, NEWER, within=NATURAL)
    groups = Int(1, NEWER, within=POSITIVE)
    xnor = Flag(NEWER)
    shortcut = Flag()

    def convolve(self, name: str, inputs: int, outputs: int) -> ops.Dims:
        self.store(f"{name}.bias", outputs)
        self.normalize(name, outputs)
        weights = self.store(f"{name}.weights", outputs, inputs // self.groups, *[self.size] * 2)
        conv = ops.Conv((self.stride, self.stride), self.size // 2 if self.pad else self.padding)
        _, _, h, w = conv.shape(self.x.shape, weights.shape)
        self.operations += 2 * weights.size * h * w / (32 if self.xnor else 1)
        return outputs, h, w


class Crnn(ConvRecurrent):
    names = ("crnn",)

    hidden = Int(1, NEWER, within=POSITIVE)
    activation = activation_option("logistic")

    def count(self, x: Node) -> ops.Dims:
        self.convolve("input", x.shape[1], self.hidden)
        self.convolve("self", self.hidden, self.hidden)
        return self.convolve("output", self.hidden, self.output)


class ConvLstm(ConvRecurrent):
    names = ("conv_lstm",)
    forks = ALEXEYAB

    activation = activation_option("linear")
    lstm_activation = activation_option("tanh")
    peephole = Flag()
    bottleneck = Flag()
    state_constrain = Int(0)
    time_normalizer = Float(1)

    def count(self, x: Node) -> ops.Dims:
        for name in ("vf", "vi", "vo") if self.peephole else ():
            self.convolve(name, self.output, self.output)
        self.convolve("wf", self.output * (2 if self.bottleneck else 1), self.output)
        for name in () if self.bottleneck else ("wi", "wg", "wo"):
            self.convolve(name, self.output, self.output)
        for name in ("uf", "ui", "ug", "uo"):
            c, h, w = self.convolve(name, x.shape[1], self.output)
        # Darknet also counts the gates' own arithmetic (make_conv_lstm_layer).
        self.operations += (12 if self.peephole else 9) * c * h * w
        return c, h, w


class History(Counted):
    names = ("history",)
    forks = ALEXEYAB

    history_size = Int(4, within=POSITIVE)

    def count(self, x: Node) -> ops.Dims:
        return x.shape[1] * self.history_size, *x.shape[2:]


class Contrastive(Counted):
    names = ("contrastive",)
    forks = NEWER

    classes = Int(1000)
    yolo_layer = References()
    temperature = Float(1)
    cls_normalizer = Float(1)
    max_delta = Float(float("inf"))
    contrastive_neg_max = Int(3)
