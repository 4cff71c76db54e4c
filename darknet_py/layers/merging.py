"""Layers that read the results of earlier layers."""

from functools import cached_property

from darknet_py.cfg.options import (
    NATURAL,
    NEWER,
    PJREDDIE,
    POSITIVE,
    Flag,
    Float,
    Int,
    References,
    Word,
)
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node, concat
from darknet_py.layers.activations import activate, activation_option
from darknet_py.layers.base import Layer


def _listed(layers: list[Layer]) -> str:
    return " and ".join(f"layer {layer.index} ({layer.out_shape})" for layer in layers)


class Route(Layer):
    names = ("route",)

    layers = References(many=True)
    groups = Int(1, NEWER, within=POSITIVE)
    group_id = Int(0, NEWER, within=NATURAL)
    stream = Int(-1, NEWER)
    wait_stream = Int(-1, NEWER)

    @cached_property
    def sources(self) -> list[Layer]:
        return self.resolve("layers", self.layers)

    def lower(self, x: Node) -> Node:
        if len({source.out_shape[:2] for source in self.sources}) > 1:
            raise ops.ShapeError(f"joins unequal sizes: {_listed(self.sources)}")
        return concat([self._group(source.node) for source in self.sources], 1)

    def _group(self, x: Node) -> Node:
        width, rest = divmod(x.shape[1], self.groups)
        if rest or self.group_id >= self.groups:
            raise ops.ShapeError(
                f"cannot take group {self.group_id} of {self.groups} from {x.shape[1]} channels"
            )
        return x.slice(1, self.group_id * width, (self.group_id + 1) * width)

    def describe(self) -> tuple[str, str]:
        group = f"{self.group_id}/{self.groups}" if self.groups > 1 else ""
        return group, " ".join(str(source.index) for source in self.sources)


class Merge(Layer):
    """Combines the previous layer with those that `from` names."""

    from_ = References()
    activation = activation_option("linear")

    @cached_property
    def sources(self) -> list[Layer]:
        return super().sources + self.resolve("from", self.from_)

    def describe(self) -> tuple[str, str]:
        return "", " ".join(str(source.index) for source in self.sources[1:])


class Shortcut(Merge):
    names = ("shortcut",)

    from_ = References(many=True)
    weights_type = Word("none", ("none", "per_feature", "per_layer", "per_channel"), NEWER)
    weights_normalization = Word("none", ("none", "relu", "avg_relu", "softmax"), NEWER)
    alpha = Float(1, PJREDDIE)
    beta = Float(1, PJREDDIE)

    def lower(self, x: Node) -> Node:
        terms = [self._aligned(source) for source in self.sources]
        if self.weights_type != "none":
            weights = self._weights(len(terms), x.shape[1])
            terms = [term * weights.slice(0, i, i + 1) for i, term in enumerate(terms)]
        if self.alpha != 1 and any(source.out_shape != self.in_shape for source in self.sources):
            self.refuse("alpha", "alpha on a shortcut of unequal shapes")
        self.operations = x.size * len(self.from_) * (2 if self.stored else 1)
        total = sum((term * self.beta for term in terms[1:]), terms[0] * self.alpha)
        return activate(total, self.activation)

    def _aligned(self, source: Layer) -> Node:
        """A source in the output's shape, with zeros where Darknet adds nothing.

        Unequal sizes follow pjreddie's shortcut_cpu, as AlexeyAB's fork cannot load them.
        """
        (w, h, c), (source_w, source_h, source_c) = self.in_shape, source.out_shape
        if (source_w // w, w // source_w) != (source_h // h, h // source_h):
            raise ops.ShapeError(f"adds unequal sizes: {_listed([self.sources[0], source])}")
        y = source.node.slice(1, 0, min(c, source_c))
        if step := source_w // w:
            y = y.slice(2, 0, (h - 1) * step + 1, step).slice(3, 0, (w - 1) * step + 1, step)
        else:
            gap = w // source_w
            y = y.reshape(-1, source_h, 1, source_w, 1).pad(3, 0, gap - 1).pad(5, 0, gap - 1)
            y = y.reshape(-1, source_h * gap, source_w * gap)
            y = y.pad(2, 0, h - source_h * gap).pad(3, 0, w - source_w * gap)
        return y.pad(1, 0, c - y.shape[1])

    def _weights(self, terms: int, channels: int) -> Node:
        each = channels if self.weights_type == "per_channel" else 1
        weights = self.store("mix", terms, each, 1, 1)
        if self.weights_normalization == "none":
            return weights
        if self.weights_normalization == "softmax":
            weights = (weights - weights.reduce("max", 0)).apply("exp")
        else:
            weights = weights.clip(low=0.001)
        return weights / (weights.reduce("sum", 0) + 1e-4)


class ScaleChannels(Merge):
    names = ("scale_channels",)
    forks = NEWER

    scale_wh = Flag()

    def lower(self, x: Node) -> Node:
        source = self.sources[-1]
        w, h, c = source.out_shape
        needed = (w, h, 1) if self.scale_wh else (1, 1, c)
        if self.in_shape != needed:
            factors = "×".join(map(str, needed))
            raise ops.ShapeError(
                f"needs {factors} to scale {_listed([source])}, not {self.in_shape}"
            )
        return activate(source.node * x, self.activation)


class Sam(Merge):
    names = ("sam",)
    forks = NEWER

    def lower(self, x: Node) -> Node:
        source = self.sources[-1]
        if source.out_shape != self.in_shape:
            raise ops.ShapeError(f"multiplies unequal shapes: {_listed(self.sources)}")
        return activate(source.node * x, self.activation)
