"""Layers that keep the shape of their input, and the learned constant."""

from functools import cached_property

from darknet_py.cfg.options import (
    ALEXEYAB,
    NEWER,
    OLDER,
    PJREDDIE,
    POSITIVE,
    Flag,
    Float,
    Int,
    Text,
    Word,
)
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node
from darknet_py.layers.activations import activate, activation_option
from darknet_py.layers.base import Layer


class Activation(Layer):
    names = ("activation",)
    forks = OLDER

    activation = activation_option("linear")

    def lower(self, x: Node) -> Node:
        return activate(x, self.activation)


class Logistic(Layer):
    names = ("logistic",)
    forks = PJREDDIE

    def lower(self, x: Node) -> Node:
        return x.apply("sigmoid")


class BatchNorm(Layer):
    names = ("batchnorm",)
    forks = OLDER

    def lower(self, x: Node) -> Node:
        channels = x.shape[1]
        return Node(
            ops.BatchNorm(), x, self.store("bias", channels), *self.store_statistics(channels)
        )


class Normalization(Layer):
    """Local response normalisation over channels."""

    names = ("normalization", "lrn")
    forks = OLDER

    alpha = Float(0.0001)
    beta = Float(0.75)
    kappa = Float(1)
    size = Int(5, within=range(1, 256))

    def lower(self, x: Node) -> Node:
        channels, half = x.shape[1], self.size // 2
        squares = x * x
        padded = squares.pad(1, (self.size - 1) // 2, half)
        first, *rest = (padded.slice(1, i, i + channels) for i in range(self.size))
        # Darknet starts its running sum one channel short, and never makes up for it.
        total = sum(rest, first)
        if half < channels:
            total -= squares.slice(1, half, half + 1)
        return x * ((total * self.alpha + self.kappa).apply("log") * -self.beta).apply("exp")


class Dropout(Layer):
    names = ("dropout",)

    probability = Float(0.2)
    dropblock = Flag(NEWER)
    dropblock_size_rel = Float(0, NEWER)
    dropblock_size_abs = Float(0, NEWER)

    def lower(self, x: Node) -> Node:
        return Node(ops.Dropout(self.probability), x)


class Softmax(Layer):
    names = ("softmax", "soft")
    unsupported = (*Layer.unsupported, "tree", "spatial")

    groups = Int(1, within=POSITIVE)
    temperature = Float(1)
    tree = Text()
    spatial = Float(0)
    noloss = Flag()

    def lower(self, x: Node) -> Node:
        return (x / self.temperature).reshape(self.groups, -1).softmax().reshape(*x.shape[1:])


class Cost(Layer):
    """A loss, which inference skips."""

    names = ("cost",)

    type = Word("sse", ("sse", "masked", "smooth", "L1", "seg", "wgan"), effect="harmless")
    scale = Float(1)
    ratio = Float(0)
    noobj = Float(1, PJREDDIE)
    thresh = Float(0, PJREDDIE)


class Empty(Layer):
    names = ("empty", "silence")
    forks = ALEXEYAB


class Implicit(Layer):
    names = ("implicit",)
    forks = ALEXEYAB

    filters = Int(128, within=POSITIVE)
    atoms = Int(1, within=POSITIVE)
    mean = Float(0)
    std = Float(0.2)

    @cached_property
    def sources(self) -> list[Layer]:
        return []

    def lower(self, x: Node) -> Node:
        # Adding a zero from each image repeats the constant along the batch.
        zero = x.slice(1, 0, 1).slice(2, 0, 1).slice(3, 0, 1) * 0
        return zero + self.store("value", self.filters, self.atoms, 1)

    def describe(self) -> tuple[str, str]:
        return str(self.filters), ""
