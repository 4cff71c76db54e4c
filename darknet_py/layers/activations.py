"""Darknet's activations (activations.h), each composed of ops."""

from collections.abc import Callable

from darknet_py.cfg.options import Word
from darknet_py.graph.nodes import Node


def _elu(x: Node, alpha: float = 1) -> Node:
    return x.leaky(0) + (x.clip(high=0).apply("exp") - 1) * alpha


def _gelu(x: Node) -> Node:
    return x * ((x * 0.797885 + x * x * x * 0.035677).apply("tanh") + 1) * 0.5


def _stair(x: Node) -> Node:
    step = (x * 0.5).apply("floor")
    return step + (x - step * 2 - 1).leaky(0)


def _hard_sigmoid(x: Node) -> Node:
    return (x / 6 + 0.5).clip(0, 1)


def _share_of_channels(x: Node) -> Node:
    return x / (x.reduce("sum", 1) + 1e-4)


ACTIVATIONS: dict[str, Callable[[Node], Node]] = {
    "linear": lambda x: x,
    "relu": lambda x: x.leaky(0),
    "leaky": lambda x: x.leaky(0.1),
    "revleaky": lambda x: x.leaky(0.1),
    "relie": lambda x: x.leaky(0.01),
    "relu6": lambda x: x.clip(0, 6),
    "hardtan": lambda x: x.clip(-1, 1),
    "ramp": lambda x: x.leaky(0) + x * 0.1,
    "logistic": lambda x: x.apply("sigmoid"),
    "loggy": lambda x: x.apply("sigmoid") * 2 - 1,
    "tanh": lambda x: x.apply("tanh"),
    "elu": _elu,
    "selu": lambda x: _elu(x, 1.6732) * 1.0507,
    "gelu": _gelu,
    "swish": lambda x: x.apply("swish"),
    "mish": lambda x: x.apply("mish"),
    "hard_mish": lambda x: x * (x * 0.5 + 1).clip(0, 1),
    "plse": lambda x: x * 0.01 + x.clip(-4, 4) * 0.115 + 0.5,
    "lhtan": lambda x: x * 0.001 + x.clip(0, 1) * 0.999,
    "stair": _stair,
    "normalize_channels": lambda x: _share_of_channels(x.leaky(0)),
    "normalize_channels_softmax": lambda x: _share_of_channels(x.apply("exp")),
    "normalize_channels_softmax_maxval": lambda x: _share_of_channels(
        (x - x.reduce("max", 1)).apply("exp")
    ),
    # MobileNetV3's. No fork of Darknet has these two.
    "hard_sigmoid": _hard_sigmoid,
    "hard_swish": lambda x: x * _hard_sigmoid(x),
}


def activation_option(default: str) -> Word:
    return Word(default, ACTIVATIONS, fallback="relu")


def activate(x: Node, name: str) -> Node:
    return ACTIVATIONS[name](x)
