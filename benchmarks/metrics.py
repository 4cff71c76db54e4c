"""Scoring against pycocotools, and NMS against a forward pass and against OpenCV's."""

from functools import partial

import cv2
import numpy as np

from benchmarks.harness import DATA, race, report
from darknet_py import weights
from darknet_py.detect.nms import Nms
from darknet_py.metrics import Evaluation
from darknet_py.model import load
from darknet_py.network import Network
from tests.metrics.scenes import as_coco, pycocotools_figures, random_scenes

THRESHOLD = 0.001


def pycocotools(samples, detections, classes):
    """Seconds and figures. It is spared loading, and the three box sizes that we leave out."""
    loaded, figures = as_coco(samples, detections, classes), {}
    work = {"pycocotools": lambda: figures.update(pycocotools_figures(*loaded))}
    return race(work, rounds=1, warm_up=False), figures


def scoring(classes):
    samples, detections = random_scenes(0, 5000, classes, truths=7, boxes=100)
    seconds, expected = pycocotools(samples, detections, classes)
    ours = partial(Evaluation, samples, detections, [""] * classes)
    seconds |= race(
        {
            "dnpy, COCO's AP": lambda: ours().coco_figures(),
            "dnpy, Darknet's mAP": lambda: ours().map,
            "dnpy, every figure and interval": lambda: ours().figures,
        },
        rounds=3,
        warm_up=False,
    )
    report(
        f"Scoring 5,000 images with 100 boxes each, of {classes} classes", seconds, "pycocotools"
    )
    gap = max(abs(value - expected[key]) for key, value in ours().coco_figures().items())
    print(f"\nThe COCO figures differ by at most {gap:.1e}.")


def suppression():
    network = Network.read(DATA / "upstream-cfg/yolov4-tiny.cfg")
    tiny = load(network.cfg, weights.initial(network, seed=0))
    stem = DATA / "models/yolo-fastest-1.1/yolo-fastest-1.1"
    trained, photo = load(f"{stem}.cfg", f"{stem}.weights", size=tiny.size), DATA / "photos/dog.png"
    x = np.random.default_rng(0).random((1, 3, 416, 416), np.float32)
    forward = {"yolov4-tiny's forward pass": partial(tiny.forward, x)}

    found = trained.candidates(photo, THRESHOLD)
    kinds = ("hard", "greedynms", "soft-linear", "soft-gaussian")
    contenders = {f"dnpy, {kind}": partial(Nms(kind), found, THRESHOLD) for kind in kinds}
    xywh = np.hstack([found.xyxy[:, :2], found.xyxy[:, 2:] - found.xyxy[:, :2]]).astype(float)
    contenders["OpenCV, hard"] = partial(
        cv2.dnn.NMSBoxesBatched, xywh, found.score, found.class_id.astype(np.int32), THRESHOLD, 0.45
    )
    title = f"NMS of {len(found):,} candidates from a trained network, 80 classes, threshold 0.001"
    report(title, race(forward | contenders, 15), *forward)

    found = tiny.candidates(photo, THRESHOLD)
    contenders = {f"dnpy, {kind}": partial(Nms(kind), found, THRESHOLD) for kind in kinds[:2]}
    title = f"NMS of {len(found):,} candidates from an untrained yolov4-tiny: the worst case"
    report(title, race(forward | contenders), *forward)


def main():
    suppression()
    scoring(80)
    scoring(2)


if __name__ == "__main__":
    main()
