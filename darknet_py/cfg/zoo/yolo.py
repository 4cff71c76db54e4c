"""The YOLO networks that the papers start from, and the parts that they reuse."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from darknet_py.cfg.builder import Builder
from darknet_py.cfg.stack import Handle, Value

Keys = dict[str, Value]

# Fitted to COCO by each network's authors.
V2_TINY_ANCHORS = (
    (0.57273, 0.677385), (1.87446, 2.06253), (3.33843, 5.47434),
    (7.88282, 3.52778), (9.77052, 9.16828),
)  # fmt: skip
TINY_ANCHORS = (10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319)
V3_ANCHORS = (
    (10, 13), (16, 30), (33, 23), (30, 61), (62, 45), (59, 119), (116, 90), (156, 198), (373, 326),
)  # fmt: skip
V4_ANCHORS = (
    (12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401),
)  # fmt: skip

V3_HEAD: Keys = {"jitter": 0.3, "ignore_thresh": 0.7, "truth_thresh": 1, "random": 1}
V4_HEAD: Keys = V3_HEAD | {
    "random": 0,
    "iou_loss": "ciou",
    "iou_normalizer": 0.07,
    "nms_kind": "greedynms",
}

STAGES = (64, 1), (128, 2), (256, 8), (512, 8), (1024, 4)
"""The channels and residual units of Darknet-53, at strides 2 to 32."""


class Taps(NamedTuple):
    """Features at strides 8, 16 and 32."""

    fine: Handle
    middle: Handle
    coarse: Handle


def schedule(classes: int, learning_rate: float = 0.001) -> Keys:
    """The `[net]` keys that Darknet's manual advises: 2,000 batches a class, 6,000 at least."""
    batches = max(2000 * classes, 6000)
    return {
        "batch": 64,
        "subdivisions": 16,
        "momentum": 0.9,
        "decay": 0.0005,
        "learning_rate": learning_rate,
        "burn_in": 1000,
        "max_batches": batches,
        "policy": "steps",
        "steps": (batches * 8 // 10, batches * 9 // 10),
        "scales": (0.1, 0.1),
    }


def ladder(net: Builder, x: Handle, widths: Sequence[int]) -> Handle:
    """A 3×3 convolution and a halving for each width."""
    for filters in widths:
        x = net.maxpool(net.conv(x, filters, 3))
    return x


def alternating(net: Builder, x: Handle, filters: int, count: int) -> Handle:
    """1×1 convolutions of this width, by turns with 3×3 ones of twice the width."""
    for n in range(count):
        x = net.conv(x, 2 * filters, 3) if n % 2 else net.conv(x, filters)
    return x


def yolov2_tiny(net: Builder, classes: int) -> None:
    _, x = _tiny_backbone(net)
    net.note("The head, at stride 32. Its anchors are in cells.")
    net.region(
        net.conv(x, 512, 3),
        classes,
        V2_TINY_ANCHORS,
        bias_match=1,
        jitter=0.2,
        object_scale=5,
        thresh=0.6,
        random=1,
    )


def yolov3_tiny(net: Builder, classes: int) -> None:
    middle, x = _tiny_backbone(net)
    _tiny_heads(net, middle, x, classes, V3_HEAD)


def yolov4_tiny(net: Builder, classes: int) -> None:
    x = net.conv(net.conv(net.input, 32, 3, 2), 64, 3, 2)
    for stride, filters in ((4, 64), (8, 128), (16, 256)):
        net.note(f"Stride {stride}: half of the channels go through two more convolutions.")
        whole = net.conv(x, filters, 3)
        once = net.conv(net.route(whole, groups=2, group_id=1), filters // 2, 3)
        mixed = net.conv(net.route(net.conv(once, filters // 2, 3), once), filters)
        x = net.maxpool(net.route(whole, mixed))
    keys = V4_HEAD | {"scale_x_y": 1.05, "resize": 1.5}
    _tiny_heads(net, mixed, net.conv(x, 512, 3), classes, keys)


def yolov3(net: Builder, classes: int) -> None:
    x, taps = net.conv(net.input, 32, 3), []
    for stage, (filters, units) in enumerate(STAGES, 1):
        net.note(f"Darknet-53 at stride {2**stage}: {units} × a residual unit.")
        x = net.conv(x, filters, 3, 2)
        for _ in range(units):
            x = net.shortcut(alternating(net, x, filters // 2, 2), x)
        taps.append(x)
    for level in (2, 1, 0):
        filters = 128 << level
        net.note(f"The head at stride {8 << level}.")
        if level < 2:
            x = net.route(net.upsample(net.conv(x, filters)), taps[2 + level])
        x = alternating(net, x, filters, 5)
        net.yolo(net.conv(x, 2 * filters, 3), classes, V3_ANCHORS, _mask(level), **V3_HEAD)


def yolov4(net: Builder, classes: int) -> None:
    taps = csp_darknet53(net)
    pan(net, spp_probes(net, taps), classes)


def csp_darknet53(net: Builder) -> Taps:
    def conv(x: Handle, filters: int, size: int = 1, stride: int = 1) -> Handle:
        return net.conv(x, filters, size, stride, activation="mish")

    x, taps = conv(net.input, 32, 3), []
    for stage, (filters, units) in enumerate(STAGES, 1):
        net.note(f"CSPDarknet-53 at stride {2**stage}: {units} × a residual unit, and a bypass.")
        width = filters if stage == 1 else filters // 2
        x = conv(x, filters, 3, 2)
        bypass, y = conv(x, width), conv(x, width)
        for _ in range(units):
            y = net.shortcut(conv(conv(y, filters // 2), width, 3), y)
        x = conv(net.route(conv(y, width), bypass), filters)
        taps.append(x)
    return Taps(*taps[2:])


Probe = Callable[[int], Handle]
"""Adds the layers that lead from a tap into the neck, given the channels that they must make."""


def spp_probes(net: Builder, taps: Taps) -> list[Probe]:
    def pooled(filters: int) -> Handle:
        net.note("Spatial pyramid pooling.")
        x = alternating(net, taps.coarse, filters, 3)
        pools = [net.maxpool(x, side, 1) for side in (5, 9, 13)]
        return net.route(*reversed(pools), x)

    return [partial(net.conv, taps.fine), partial(net.conv, taps.middle), pooled]


def pan(net: Builder, probes: Sequence[Probe], classes: int) -> None:
    """YOLOv4's neck and three heads. `probes` run from the finest tap to the coarsest."""
    x = alternating(net, probes[2](512), 512, 3)
    levels = {2: x}
    for level in (1, 0):
        filters = 128 << level
        net.note(f"From coarse to fine: stride {8 << level}.")
        enlarged = net.upsample(net.conv(x, filters))
        x = levels[level] = alternating(
            net, net.route(probes[level](filters), enlarged), filters, 5
        )
    for level, scale in enumerate((1.2, 1.1, 1.05)):
        filters = 128 << level
        net.note(f"The head at stride {8 << level}.")
        if level:
            x = alternating(net, net.route(net.conv(x, filters, 3, 2), levels[level]), filters, 5)
        keys = V4_HEAD | {"scale_x_y": scale, "iou_thresh": 0.213, "max_delta": 5}
        net.yolo(net.conv(x, 2 * filters, 3), classes, V4_ANCHORS, _mask(level), **keys)


def _mask(level: int) -> range:
    return range(3 * level, 3 * level + 3)


def _tiny_backbone(net: Builder) -> tuple[Handle, Handle]:
    """The features at strides 16 and 32."""
    middle = net.conv(ladder(net, net.input, (16, 32, 64, 128)), 256, 3)
    x = net.maxpool(net.conv(net.maxpool(middle), 512, 3), stride=1)
    return middle, net.conv(x, 1024, 3)


def _tiny_heads(net: Builder, middle: Handle, x: Handle, classes: int, keys: Keys) -> None:
    net.note("The head at stride 32, for large objects.")
    x = net.conv(x, 256)
    net.yolo(net.conv(x, 512, 3), classes, TINY_ANCHORS, _mask(1), **keys)
    net.note("The head at stride 16, for small objects.")
    x = net.route(net.upsample(net.conv(x, 128)), middle)
    net.yolo(net.conv(x, 256, 3), classes, TINY_ANCHORS, _mask(0), **keys)
