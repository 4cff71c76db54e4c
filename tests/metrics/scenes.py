"""Made-up labels and detections, and the same in pycocotools' terms."""

import contextlib
import io
from pathlib import Path

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from darknet_py.dataset import ImageInfo, Label, Sample
from darknet_py.detect.boxes import to_xyxy
from darknet_py.detect.detections import Detections

SIZE = (640, 480)


def random_scenes(seed, images, classes, truths=5, boxes=20, ignored=0.0, decimals=7):
    """Samples, and detections of which a third are near a truth and tend to score higher."""
    rng = np.random.default_rng(seed)

    def anywhere(count):
        return np.hstack([rng.uniform(0.2, 0.8, (count, 2)), rng.uniform(0.05, 0.4, (count, 2))])

    samples, detections = [], []
    for index in range(images):
        count = rng.integers(2 * truths + 1)
        labelled, labelled_ids = anywhere(count), rng.integers(classes, size=count)
        found, ids, score = anywhere(boxes), rng.integers(classes, size=boxes), rng.random(boxes)
        near = rng.integers(count, size=boxes // 3) if count else np.zeros(0, int)
        noise = rng.normal(0, 0.1, (len(near), 4)) * np.tile(labelled[near, 2:], 2)
        found[: len(near)], ids[: len(near)] = labelled[near] + noise, labelled_ids[near]
        score[len(near) :] **= 3
        labels = list(map(Label, labelled_ids.tolist(), *labelled.T.tolist()))
        cut = rng.binomial(count, ignored)
        samples.append(
            Sample(Path(f"{index}.png"), (*labels[cut:],), ImageInfo(), (*labels[:cut],))
        )
        detections.append(Detections(to_xyxy(found, SIZE), score.round(decimals), ids, SIZE))
    return samples, detections


def as_coco(samples, detections, classes):
    """The truths and the results, as pycocotools holds them once loaded."""

    def entry(image, class_id, xyxy):
        left, top, right, bottom = xyxy
        box = [left, top, right - left, bottom - top]
        return {"image_id": image, "category_id": class_id, "bbox": box, "area": box[2] * box[3]}

    labels, results = [], []
    for image, (sample, found) in enumerate(zip(samples, detections, strict=True)):
        for index, label in enumerate(sample.labels + sample.ignored):
            more = {"id": len(labels) + 1, "iscrowd": index >= len(sample.labels)}
            labels.append(entry(image, label.class_id, label.xyxy(*found.image_size)) | more)
        rows = zip(found.class_id.tolist(), found.xyxy.tolist(), found.score.tolist(), strict=True)
        results += [entry(image, class_id, xyxy) | {"score": s} for class_id, xyxy, s in rows]
    with contextlib.redirect_stdout(io.StringIO()):
        truths = COCO()
        truths.dataset = {
            "images": [{"id": image} for image in range(len(samples))],
            "categories": [{"id": class_id} for class_id in range(classes)],
            "annotations": labels,
        }
        truths.createIndex()
        return truths, truths.loadRes(results)


def pycocotools_figures(truths, results):
    """Asked only for what we compute: boxes of all sizes, and 100 detections."""
    with contextlib.redirect_stdout(io.StringIO()):
        judge = COCOeval(truths, results, "bbox")
        judge.params.areaRng, judge.params.maxDets = judge.params.areaRng[:1], [100]
        judge.evaluate()
        judge.accumulate()
    precision, recall = judge.eval["precision"], judge.eval["recall"]
    tables = {"ap": precision, "ap50": precision[0], "ap75": precision[5], "ar100": recall}
    return {name: table[table > -1].mean() for name, table in tables.items()}
