"""Each shipped cfg: its layers, input, classes, training settings and heading."""

from collections.abc import Callable, Iterator
from functools import partial
from textwrap import fill
from typing import NamedTuple

from darknet_py.cfg.builder import Builder
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.expand import expand
from darknet_py.cfg.zoo import yolo
from darknet_py.cfg.zoo.papers import mip_my, shrank_yolov3_tiny
from darknet_py.cfg.zoo.yolo import Keys, schedule


class Task(NamedTuple):
    """What a network is set up for."""

    classes: int
    size: int
    settings: Keys
    about: str


SPINE = Task(
    3,
    480,
    schedule(3, 0.0001)
    | {"batch": 32, "subdivisions": 8, "max_batches": 50200, "steps": (40000, 45000)},
    'From Sha, Wu and Yu, "The Shrank YoloV3-tiny for spinal fracture lesions detection". '
    "Classes: cfracture, tfracture, lfracture. The paper gives no anchors; these are COCO's.",
)
LUNG = Task(
    2,
    512,
    schedule(2, 0.0001) | {"adam": True, "policy": "sgdr", "steps": None, "scales": None},
    'From Guo et al., "Lightweight YOLOv4 with Multiple Receptive Fields for Detection of '
    'Pulmonary Tuberculosis". Classes: cavity, tree-in-bud. The paper gives no anchors; these '
    "are COCO's.",
)
GALLSTONES = Task(
    5,
    512,
    schedule(5),
    'From "A novel YOLOv3-arch model for identifying cholelithiasis and classifying gallstones on '
    'CT images". Classes: spine, liver, gall, granular stone, muddy stone. Use it with the rules '
    "in gallstones.rules.toml.",
)
PHOTOS = Task(
    80,
    416,
    schedule(80) | {"saturation": 1.5, "exposure": 1.5, "hue": 0.1},
    "The anchors were fitted to COCO; `dnpy anchors` fits them to another dataset.",
)


class Design(NamedTuple):
    layers: Callable[[Builder, int], None]
    task: Task
    about: str

    def builder(self) -> Builder:
        classes, size, settings, source = self.task
        net = Builder(size, size, 3, **settings)
        net.title(f"{fill(self.about, 96)}\n\n{fill(source, 96)}\n\n{GENERATED}")
        self.layers(net, classes)
        return net


GENERATED = "Generated from darknet_py/cfg/zoo/."
_OUR_WIDTHS = "A reconstruction: the widths of the layers are ours."

DESIGNS = {
    "yolov3-tiny-3c": Design(yolo.yolov3_tiny, SPINE, "Table 1: YOLOv3-tiny, the baseline."),
    "yolov3-tiny-fire": Design(
        shrank_yolov3_tiny, SPINE, "Table 3: the Shrank YOLOv3-tiny, with six fire modules."
    ),
    "yolov3-tiny-fire-bn": Design(
        partial(shrank_yolov3_tiny, batch_normalize=True),
        SPINE,
        "Table 4: the Shrank YOLOv3-tiny with batch norm in its fire modules.",
    ),
    "yolov3-tiny-fire-parallel": Design(
        partial(shrank_yolov3_tiny, style="parallel"),
        SPINE,
        "Table 3 with the fire modules of Equation 2, whose expansions lie side by side.",
    ),
    "yolov2-tiny-3c": Design(
        yolo.yolov2_tiny, SPINE._replace(size=608), "Table 8: YOLOv2-tiny, a second baseline."
    ),
    "mip-my": Design(mip_my, LUNG, f"MIP-MY: the MIP backbone and the MRFB neck. {_OUR_WIDTHS}"),
    "mobilenetv3-yolov4": Design(
        partial(mip_my, backbone="mobilenetv3", mrfb=False),
        LUNG,
        "Model 1 of the ablation: MobileNetV3-Large and YOLOv4's neck.",
    ),
    "mip-my-mip-only": Design(
        partial(mip_my, mrfb=False),
        LUNG,
        f"Model 2 of the ablation: the MIP backbone and YOLOv4's neck. {_OUR_WIDTHS}",
    ),
    "mip-my-mrfb-only": Design(
        partial(mip_my, backbone="cspdarknet53"),
        LUNG,
        f"Model 3 of the ablation: YOLOv4's backbone and the MRFB neck. {_OUR_WIDTHS}",
    ),
    "yolov4-2c": Design(yolo.yolov4, LUNG, "YOLOv4, the baseline of MIP-MY."),
    "yolov3-5c": Design(yolo.yolov3, GALLSTONES, "YOLOv3 for five classes."),
    "yolov3-tiny": Design(yolo.yolov3_tiny, PHOTOS, "YOLOv3-tiny, by Redmon and Farhadi."),
    "yolov3": Design(yolo.yolov3, PHOTOS, "YOLOv3, by Redmon and Farhadi."),
    "yolov4-tiny-custom": Design(
        yolo.yolov4_tiny,
        PHOTOS,
        "YOLOv4-tiny, by Wang, Bochkovskiy and Liao, with every anchor in one mask. The published "
        "weights can start a training, but to detect with them, set the second mask to 1,2,3.",
    ),
    "yolov4": Design(yolo.yolov4, PHOTOS, "YOLOv4, by Bochkovskiy, Wang and Liao."),
}


def files() -> Iterator[tuple[str, Cfg]]:
    """Every shipped cfg and block source, with its path inside the cfg folder."""
    for name, design in DESIGNS.items():
        source = design.builder().source()
        plain = expand(source)
        yield f"{name}.cfg", plain
        if plain is not source:
            yield f"blocks/{name}.cfg", source
