"""The networks that the papers propose."""

from functools import partial
from typing import Literal, TypedDict, Unpack

from darknet_py.cfg.builder import Builder, IrcaKeys
from darknet_py.cfg.stack import Handle
from darknet_py.cfg.zoo import yolo
from darknet_py.cfg.zoo.yolo import TINY_ANCHORS, V3_HEAD, Taps

# Channels out, channels inside, kernel, stride, units, attention.
MOBILENETV3_LARGE = (
    (16, 16, 3, 1, 1, False),
    (24, 64, 3, 2, 1, False),
    (24, 72, 3, 1, 1, False),
    (40, 72, 5, 2, 1, True),
    (40, 120, 5, 1, 2, True),
    (80, 240, 3, 2, 1, False),
    (80, 200, 3, 1, 1, False),
    (80, 184, 3, 1, 2, False),
    (112, 480, 3, 1, 1, True),
    (112, 672, 3, 1, 1, True),
    (160, 672, 5, 2, 1, True),
    (160, 960, 5, 1, 2, True),
)
# The paper's text has no widths. These, and those of the MRFB branches, are chosen to give the
# differences in parameters that it reports between the models of its ablation.
MIP = (
    (16, 16, 3, 1, 1, True),
    (24, 72, 3, 2, 2, True),
    (40, 120, 5, 2, 3, True),
    (80, 240, 3, 2, 4, True),
    (112, 672, 3, 1, 3, True),
    (160, 672, 5, 2, 2, True),
    (320, 960, 5, 1, 1, True),
)
MIP_CHANNELS = 320


class FireVariant(TypedDict, total=False):
    style: Literal["chain", "parallel"]
    batch_normalize: bool


def shrank_yolov3_tiny(net: Builder, classes: int, **fire: Unpack[FireVariant]) -> None:
    """Table 3 of Sha, Wu and Yu."""
    x = yolo.ladder(net, net.input, (16, 32, 64, 128, 256))
    net.note("Four fire modules stand in for YOLOv3-tiny's widest convolutions.")
    x = net.fire(x, 64, repeat=4, **fire)
    net.note("The head at stride 32, for large objects.")
    net.yolo(x, classes, TINY_ANCHORS, (3, 4, 5), **V3_HEAD)
    net.note("The head at stride 16. Unlike YOLOv3-tiny's, it has no route to layer 8.")
    x = net.fire(net.upsample(net.conv(x, 128)), 32, repeat=2, **fire)
    net.yolo(x, classes, TINY_ANCHORS, (0, 1, 2), **V3_HEAD)


def mip_my(
    net: Builder,
    classes: int,
    backbone: Literal["mip", "mobilenetv3", "cspdarknet53"] = "mip",
    mrfb: bool = True,
    hard: bool = False,
) -> None:
    """MIP-MY of Guo et al., or an ablation. `hard` gives the paper's own activations.

    Those are ReLU6, hard-swish and hard-sigmoid, and no fork of Darknet has the last two.
    """
    if backbone == "cspdarknet53":
        taps = yolo.csp_darknet53(net)
    else:
        taps = _mobile_backbone(net, MIP if backbone == "mip" else MOBILENETV3_LARGE, hard)
    if backbone == "mip":
        net.note("Context at four scales ends the MIP backbone.")
        gate = "hard_sigmoid" if hard else "logistic"
        taps = taps._replace(
            coarse=net.pyramid_pool(taps.coarse, MIP_CHANNELS, gate_activation=gate)
        )
    yolo.pan(net, _mrfb_probes(net, taps) if mrfb else yolo.spp_probes(net, taps), classes)


def _mrfb_probes(net: Builder, taps: Taps) -> list[yolo.Probe]:
    def probe(tap: Handle, filters: int) -> Handle:
        net.note("Several receptive fields, in place of YOLOv4's convolutions on this tap.")
        return net.mrfb(tap, filters, branch=filters * 3 // 32)

    return [partial(probe, tap) for tap in taps]


def _mobile_backbone(
    net: Builder, stages: tuple[tuple[int, int, int, int, int, bool], ...], hard: bool
) -> Taps:
    early, late = ("relu6", "hard_swish") if hard else ("relu", "swish")
    x, total, taps = net.conv(net.input, 16, 3, 2, activation=late), 2, {}
    for filters, expand, size, stride, repeat, attention in stages:
        total *= stride
        if stride > 1:
            net.note(f"Inverted residuals at stride {total}.")
        keys = IrcaKeys(expand=expand, size=size, stride=stride, repeat=repeat, attention=attention)
        if hard:
            keys.update({"squeeze_activation": "relu6", "gate_activation": "hard_sigmoid"})
        keys["activation"] = early if total < 16 else late
        x = taps[total] = net.irca(x, filters, **keys)
    return Taps(taps[8], taps[16], taps[32])
