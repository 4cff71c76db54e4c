"""The heads of YOLOv1 and YOLOv2."""

from darknet_py.cfg.options import (
    NATURAL,
    NEWER,
    OLDER,
    PJREDDIE,
    POSITIVE,
    Flag,
    Float,
    Int,
    Text,
)
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node, concat
from darknet_py.layers.base import Layer
from darknet_py.layers.heads.base import Anchored, Decoded, Head, boxes_from, columns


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
    focal_loss = Flag(NEWER)
    log = Flag()
    sqrt = Flag()
    absolute = Flag()
    bias_match = Flag()
    thresh = Float(0.5)
    mask_scale = Float(1)

    def priors(self) -> Node:
        return Node(ops.Priors(self.anchor_sizes), self.x, self.x)

    def decode(self, rows: Node, priors: Node) -> Decoded:
        xy, wh = columns(rows, 0, 2).apply("sigmoid"), columns(rows, 2, 4).apply("exp")
        objectness, classes = columns(rows, 4, 5).apply("sigmoid"), columns(rows, 5)
        scores = (classes.softmax() if self.softmax else classes) * objectness
        return Decoded(boxes_from(xy, wh, priors), objectness, scores)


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
        wh, confidence, classes = columns(rows, 2, 4), columns(rows, 4, 5), columns(rows, 5)
        boxes = boxes_from(columns(rows, 0, 2), wh * wh if self.sqrt else wh, priors)
        scores = (classes.softmax() if self.softmax else classes) * confidence
        return Decoded(boxes, confidence, scores)
