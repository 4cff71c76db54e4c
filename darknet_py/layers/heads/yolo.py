"""The heads of YOLOv3 and later, each of which uses some of the anchors."""

import math

from darknet_py.cfg.options import (
    ALEXEYAB,
    NEWER,
    Flag,
    Float,
    Int,
    Numbers,
    References,
    Word,
)
from darknet_py.graph import ops
from darknet_py.graph.nodes import Node, concat
from darknet_py.layers.heads.base import Anchored, Decoded, boxes_from, columns

NMS_KINDS = ("default", "greedynms", "diounms", "cornersnms")
IOU_KINDS = ("iou", "giou", "diou", "ciou")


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
    focal_loss = Flag(NEWER)

    # Display and tracking in Darknet's own demo.
    show_details = Flag(ALEXEYAB, default=True)
    embedding_layer = References(NEWER)
    track_history_size = Int(5, NEWER)
    sim_thresh = Float(0.8, NEWER)
    dets_for_track = Int(1, NEWER)
    dets_for_show = Int(1, NEWER)
    track_ciou_norm = Float(0.01, NEWER)

    def decode(self, rows: Node, priors: Node) -> Decoded:
        xy, wh, chances = columns(rows, 0, 2), columns(rows, 2, 4), columns(rows, 4)
        if self.new_coords:  # The convolution before has applied the logistic.
            sizes = wh * wh * 4
        else:
            xy, sizes, chances = xy.apply("sigmoid"), wh.apply("exp"), chances.apply("sigmoid")
        objectness = columns(chances, 0, 1)
        boxes = boxes_from(self.offsets(xy), sizes, priors)
        return Decoded(boxes, objectness, columns(chances, 1) * objectness)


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
        boxes = boxes_from(self.offsets(xy), wh.apply("exp"), priors)
        if self.yolo_point != "center":
            corner, size = columns(boxes, 0, 2), columns(boxes, 2)
            boxes = concat(
                [corner + size * (0.5 if self.yolo_point == "left_top" else -0.5), size], 2
            )
        objectness = columns(squashed, 8, 9)
        certainty = squashed.slice(2, 1, 8, 2).reduce("mean", 2) * -1 + 1
        return Decoded(boxes, objectness, columns(squashed, 9) * (objectness * certainty))
