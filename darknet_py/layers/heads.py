"""The layers that turn a tensor into boxes.

A head lays its input out as one row per candidate, and then decodes each row on its own.
"""

import math
from functools import cached_property
from typing import ClassVar, NamedTuple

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
    Numbers,
    References,
    Text,
    Word,
)
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node, concat
from darknet_py.layers.base import Layer
from darknet_py.layers.convolution import Connected, Convolutional

NMS_KINDS = ("default", "greedynms", "diounms", "cornersnms")
IOU_KINDS = ("iou", "giou", "diou", "ciou")

ANCHOR_COUNTS = range(1, 1025)


class Decoded(NamedTuple):
    """A row per candidate, in Darknet's order: by cell, then by anchor."""

    boxes: Node
    """N×M×4: centre x, y, width and height, as fractions of the network's input."""
    objectness: Node
    """N×M×1."""
    scores: Node
    """N×M×classes, objectness included."""


def _columns(rows: Node, start: int, stop: int | None = None) -> Node:
    return rows.slice(2, start, rows.shape[2] if stop is None else stop)


def _boxes(offsets: Node, sizes: Node, priors: Node) -> Node:
    """From offsets within the cell, and sizes as multiples of the anchor."""
    centres = (_columns(priors, 0, 2) + offsets) / _columns(priors, 2, 4)
    return concat([centres, sizes * _columns(priors, 4)], 2)


class Head(Layer):
    fields: ClassVar[int] = 5
    """The values of a candidate ahead of its classes. Objectness is the last of them."""

    classes = Int(20, within=POSITIVE)
    num = Int(1, within=ANCHOR_COUNTS)

    # Training only.
    max = Int(200)
    jitter = Float(0.2)
    resize = Float(1, NEWER)
    random = Float(0)

    @property
    def slots(self) -> int:
        """Candidates per cell."""
        return self.num

    @property
    def needed(self) -> int:
        """The filters, or outputs, that the layer before must have."""
        return self.slots * (self.fields + self.classes)

    @property
    def formula(self) -> str:
        return f"{self.slots} anchors × ({self.fields} + {self.classes} classes)"

    @cached_property
    def feeder(self) -> Layer | None:
        """The layer whose filters set this head's channels, unless a block holds it."""
        layer = self.previous
        while layer and not isinstance(layer, Convolutional | Connected):
            layer = layer.sources[0] if len(layer.sources) == 1 else None
        return None if layer and layer.block else layer

    @cached_property
    def decoded(self) -> Decoded:
        return self.decode(self.rows(), self.priors())

    def lower(self, x: Node) -> Node:
        self.check_input(x.shape[1])
        return x

    def check_input(self, actual: int) -> None:
        if actual != self.needed:
            key = "output" if isinstance(self.feeder, Connected) else "filters"
            (self.feeder or self).fault(
                key,
                "head-filters",
                "wrong",
                f"the [{self.kind}] on line {self.section.line} gets {actual} values, "
                f"but needs {self.formula} = {self.needed}",
                f"write {key}={self.needed}"
                if self.feeder
                else f"put a linear [convolutional] with filters={self.needed} ahead of it",
            )

    def rows(self) -> Node:
        """The input as N×M×(fields + classes)."""
        width = self.fields + self.classes
        return self.x.reshape(self.slots * width, -1).transpose(2, 1).reshape(-1, width)

    def priors(self) -> Node:
        raise NotImplementedError

    def decode(self, rows: Node, priors: Node) -> Decoded:
        raise NotImplementedError

    def describe(self) -> tuple[str, str]:
        return "", f"{self.classes} class{'es' * (self.classes > 1)}"


class Anchored(Head):
    anchors = Numbers(float)
    map = Text()
    focal_loss = Flag(NEWER)

    @property
    def anchor_sizes(self) -> tuple[tuple[float, float], ...]:
        """The width and height of all `num` anchors. Darknet takes 0.5 for a missing value."""
        values = (*self.anchors, *[0.5] * 2 * self.num)[: 2 * self.num]
        return tuple(zip(values[::2], values[1::2], strict=True))


class Masked(Anchored):
    """What `[yolo]` and `[Gaussian_yolo]` share. Anchors are in pixels of the input."""

    mask = Numbers(int, exact=True)
    scale_x_y = Float(1, NEWER)
    nms_kind = Word("default", NMS_KINDS, NEWER)
    beta_nms = Float(0.6, NEWER)

    # Training only.
    ignore_thresh = Float(0.5)
    truth_thresh = Float(1)
    iou_thresh = Float(1, NEWER)
    iou_thresh_kind = Word("iou", IOU_KINDS, NEWER, effect="harmless")
    iou_loss = Word("mse", ("mse", *IOU_KINDS), NEWER, fallback="iou", effect="harmless")
    iou_normalizer = Float(0.75, NEWER)
    obj_normalizer = Float(1, NEWER)
    cls_normalizer = Float(1, NEWER)
    delta_normalizer = Float(1, NEWER)
    max_delta = Float(math.inf, NEWER)
    label_smooth_eps = Float(0, NEWER)
    objectness_smooth = Flag(NEWER)
    counters_per_class = Numbers(int, NEWER)

    @property
    def masked(self) -> tuple[int, ...]:
        """Which of the anchors this head uses."""
        return self.mask or tuple(range(self.num))

    @property
    def slots(self) -> int:
        return len(self.masked)

    def lower(self, x: Node) -> Node:
        listed = min(self.num, len(self.anchors) // 2) if self.anchors else self.num
        if beyond := [n for n in self.masked if not 0 <= n < listed]:
            self.fault(
                "mask" if self.mask else "num",
                "mask-beyond-anchors",
                "wrong",
                f"this head uses anchor {beyond[0]}, counting from 0, but num={self.num} and "
                f"{len(self.anchors) // 2} anchors are listed",
                "list an anchor for each mask value, and set num to their count",
            )
        return super().lower(x)

    def priors(self) -> Node:
        sizes = self.anchor_sizes
        return Node(ops.Priors(tuple(sizes[n] for n in self.masked)), self.x, self.image)

    def offsets(self, xy: Node) -> Node:
        return xy * self.scale_x_y - (self.scale_x_y - 1) / 2


class Yolo(Masked):
    names = ("yolo",)

    new_coords = Flag(NEWER)

    # Display and tracking in Darknet's own demo.
    show_details = Flag(ALEXEYAB, default=True)
    embedding_layer = References(NEWER)
    track_history_size = Int(5, NEWER)
    sim_thresh = Float(0.8, NEWER)
    dets_for_track = Int(1, NEWER)
    dets_for_show = Int(1, NEWER)
    track_ciou_norm = Float(0.01, NEWER)

    def decode(self, rows: Node, priors: Node) -> Decoded:
        xy, wh, chances = _columns(rows, 0, 2), _columns(rows, 2, 4), _columns(rows, 4)
        if self.new_coords:  # The convolution before has applied the logistic.
            sizes = wh * wh * 4
        else:
            xy, sizes, chances = xy.apply("sigmoid"), wh.apply("exp"), chances.apply("sigmoid")
        objectness = _columns(chances, 0, 1)
        boxes = _boxes(self.offsets(xy), sizes, priors)
        return Decoded(boxes, objectness, _columns(chances, 1) * objectness)


class GaussianYolo(Masked):
    """Each of x, y, width and height is followed by its uncertainty."""

    names = ("Gaussian_yolo",)
    forks = NEWER
    fields = 9

    yolo_point = Word("center", ("center", "left_top", "right_bottom"))
    uc_normalizer = Float(1)

    def decode(self, rows: Node, priors: Node) -> Decoded:
        squashed = rows.apply("sigmoid")
        xy, wh = squashed.slice(2, 0, 4, 2), rows.slice(2, 4, 8, 2)
        boxes = _boxes(self.offsets(xy), wh.apply("exp"), priors)
        if self.yolo_point != "center":
            corner, size = _columns(boxes, 0, 2), _columns(boxes, 2)
            boxes = concat(
                [corner + size * (0.5 if self.yolo_point == "left_top" else -0.5), size], 2
            )
        objectness = _columns(squashed, 8, 9)
        certainty = squashed.slice(2, 1, 8, 2).reduce("mean", 2) * -1 + 1
        return Decoded(boxes, objectness, _columns(squashed, 9) * (objectness * certainty))


class GridLoss(Head):
    """The loss settings that YOLOv1 and YOLOv2 share."""

    rescore = Flag()
    coord_scale = Float(1)
    object_scale = Float(1)
    noobject_scale = Float(1)
    class_scale = Float(1)


class Region(Anchored, GridLoss):
    """YOLOv2's head. Anchors are in cells."""

    names = ("region",)
    unsupported = (*Layer.unsupported, "tree", "coords", "classfix", "background")

    coords = Int(4, within=NATURAL)
    softmax = Flag()
    tree = Text()
    classfix = Int(0)
    background = Flag(PJREDDIE)

    # Training only.
    log = Flag()
    sqrt = Flag()
    absolute = Flag()
    bias_match = Flag()
    thresh = Float(0.5)
    mask_scale = Float(1)

    def priors(self) -> Node:
        return Node(ops.Priors(self.anchor_sizes), self.x, self.x)

    def decode(self, rows: Node, priors: Node) -> Decoded:
        xy, wh = _columns(rows, 0, 2).apply("sigmoid"), _columns(rows, 2, 4).apply("exp")
        objectness, classes = _columns(rows, 4, 5).apply("sigmoid"), _columns(rows, 5)
        scores = (classes.softmax() if self.softmax else classes) * objectness
        return Decoded(_boxes(xy, wh, priors), objectness, scores)


class Detection(GridLoss):
    """YOLOv1's head. Its input is flat: every cell's classes, then confidences, then boxes."""

    names = ("detection",)
    forks = OLDER

    classes = Int(1, within=POSITIVE)
    coords = Int(1, within=NATURAL)
    side = Int(7, within=POSITIVE)
    softmax = Flag()
    sqrt = Flag()
    forced = Flag()
    reorg = Flag()

    @property
    def needed(self) -> int:
        return self.side**2 * (self.num * (self.coords + 1) + self.classes)

    @property
    def formula(self) -> str:
        return f"{self.side}² × ({self.num} × {self.coords + 1} + {self.classes} classes)"

    def lower(self, x: Node) -> Node:
        if self.coords != 4:
            message = f"a box has 4 coordinates, not {self.coords}"
            self.fault("coords", "out-of-range", "wrong", message, "write coords=4")
        self.check_input(x.size)
        return x

    def rows(self) -> Node:
        flat, cells = self.x.reshape(-1), self.side**2
        middle, last = cells * self.classes, cells * (self.classes + self.num)
        classes = flat.slice(1, 0, middle).reshape(cells, 1, -1)
        confidence = flat.slice(1, middle, last).reshape(cells, self.num, 1)
        boxes = flat.slice(1, last, flat.size).reshape(cells, self.num, 4)
        rows = concat([boxes, confidence, concat([classes] * self.num, 2)], 3)
        return rows.reshape(cells * self.num, -1)

    def priors(self) -> Node:
        # Sizes are fractions of the image, which an anchor as large as the grid expresses.
        grid = self.x.reshape(-1, self.side, self.side)
        return Node(ops.Priors(((self.side, self.side),) * self.num), grid, grid)

    def decode(self, rows: Node, priors: Node) -> Decoded:
        wh, confidence, classes = _columns(rows, 2, 4), _columns(rows, 4, 5), _columns(rows, 5)
        boxes = _boxes(_columns(rows, 0, 2), wh * wh if self.sqrt else wh, priors)
        scores = (classes.softmax() if self.softmax else classes) * confidence
        return Decoded(boxes, confidence, scores)
