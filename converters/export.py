"""A Darknet dataset in the layout of PASCAL VOC or COCO."""

import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from converters.boxes import clipped
from converters.convert import convert
from converters.folder import OutputFolder
from converters.layout import SHEET
from converters.options import Options, Progress, no_progress
from converters.pictures import bare_jpeg, inspect
from converters.voc import Annotation, Box, write_annotation
from darknet_py.ct.keyfile import read_key, write_key
from darknet_py.dataset import Dataset, Sample, write_names
from darknet_py.dataset.datafile import SPLITS
from darknet_py.detect.png import encode_png
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, write_text

_STORES = {"voc": "JPEGImages", "coco": "images"}
_VOC_SETS = {"train": "train", "valid": "val", "test": "test"}


class _Image(NamedTuple):
    name: str
    annotation: Annotation
    class_ids: list[int]


def find_data_file(source: StrPath) -> Path | None:
    """The `.data` file that a source is, or that stands for a dataset's folder."""
    path = Path(source)
    if not path.is_dir():
        return path if path.suffix.lower() == ".data" else None
    found = list(path.glob("obj.data")) or list(path.glob("*.data"))
    return found[0] if len(found) == 1 else None


def _check_empty(out: StrPath) -> None:
    if os.path.exists(out) and (not os.path.isdir(out) or os.listdir(out)):
        raise DnpyError("is not an empty folder", out, help="name a new folder")


def export(
    data: StrPath, out: StrPath, format: str, progress: Progress = no_progress
) -> dict[str, Any]:
    """Write a new folder, whole or not at all, and return its counts per split."""
    _check_empty(out)
    dataset = Dataset.read(data)
    splits = {split: dataset.samples(split) for split in SPLITS if dataset.has(split)}
    samples = {sample.image: sample for own in splits.values() for sample in own}
    if not samples:
        raise DnpyError("lists no images", data)
    final = Path(out).resolve()
    folder = final.with_name(f".{final.name}.{os.urandom(6).hex()}.partial")
    store = folder / _STORES[format]
    store.mkdir(parents=True)
    try:
        images = {}
        with progress("Writing") as report:
            for sample, stem in _stems(list(samples.values())):
                images[sample.image] = _copy(sample, store / stem, dataset.names)
                report(len(images), len(samples))
        listed = {split: [images[sample.image] for sample in own] for split, own in splits.items()}
        (_write_voc if format == "voc" else _write_coco)(folder, listed, dataset.names)
        if final.exists():
            final.rmdir()
        folder.rename(final)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return {
        split: {"images": len(own), "boxes": sum(len(image.class_ids) for image in own)}
        for split, own in listed.items()
    }


def convert_to(
    format: str, sources: Iterable[StrPath], out: StrPath, options: Options, **run: Any
) -> dict[str, Any]:
    """Convert sources, by way of a Darknet dataset beside `out`. `run` is passed to `convert`."""
    _check_empty(out)
    if options.unlabelled or options.folds:
        raise DnpyError(f"--to {format} has no place for --all or --folds")
    folder = OutputFolder(out, force=False)
    between = folder.path.with_name(f".{folder.path.name}.darknet")
    summary = convert(sources, between, options, force=True, **run)
    export(between / "obj.data", out, format, run.get("progress", no_progress))
    os.replace(summary["contact_sheet"], sheet := os.path.join(out, SHEET))
    key = read_key(between)
    sources = {f"{_STORES[format]}/{Path(p).name}": source for p, source in key["sources"].items()}
    write_key(out, sources, patients=key["patients"])
    os.remove(summary["key"])
    shutil.rmtree(between)
    return summary | {"output": os.fspath(out), "key": str(folder.key), "contact_sheet": sheet}


def _stems(samples: list[Sample]) -> Iterator[tuple[Sample, str]]:
    """Both formats keep all images in one folder."""
    taken: set[str] = set()
    repeats: Counter[str] = Counter()
    for sample in samples:
        stem = base = sample.image.stem
        while stem.casefold() in taken:
            repeats[base] += 1
            stem = f"{base}~{repeats[base] + 1}"
        taken.add(stem.casefold())
        yield sample, stem


def _copy(sample: Sample, stem: Path, names: list[str]) -> _Image:
    """Write the image the right way up, as readers of these formats disagree about EXIF."""
    picture = inspect(str(sample.image), None, None)
    path = Path(f"{stem}{'.jpg' if picture.verbatim else '.png'}")
    path.write_bytes(bare_jpeg(picture.path) if picture.verbatim else encode_png(picture.read()))
    labels = *sample.labels, *sample.ignored
    difficult = [*sample.difficult.tolist(), *[True] * len(sample.ignored)]
    boxes = tuple(
        clipped(Box(names[label.class_id], *label.xyxy(*picture.size), hard), *picture.size)
        for label, hard in zip(labels, difficult, strict=True)
    )
    annotation = Annotation(path.name, picture.size, boxes, sample.info.model_labelled)
    return _Image(stem.name, annotation, [label.class_id for label in labels])


def _write_voc(folder: Path, splits: dict[str, list[_Image]], names: list[str]) -> None:
    for split, images in splits.items():
        for image in images:
            write_annotation(folder / "Annotations" / f"{image.name}.xml", image.annotation)
        listing = "".join(f"{image.name}\n" for image in images)
        write_text(folder / "ImageSets" / "Main" / f"{_VOC_SETS[split]}.txt", listing)
    write_names(folder / "classes.txt", names)


def _write_coco(folder: Path, splits: dict[str, list[_Image]], names: list[str]) -> None:
    """Ids count from 1, and run on across the splits."""
    categories = [{"id": number, "name": name} for number, name in enumerate(names, 1)]
    image_id = box_id = 0
    for split, images in splits.items():
        entries, annotations = [], []
        for _, (filename, size, boxes, _), class_ids in images:
            image_id += 1
            width, height = size or (0, 0)
            entries.append(
                {"id": image_id, "file_name": filename, "width": width, "height": height}
            )
            for box, class_id in zip(boxes, class_ids, strict=True):
                box_id += 1
                ids = {"id": box_id, "image_id": image_id, "category_id": class_id + 1}
                annotations.append(ids | _coco_box(box))
        document = {"info": {}, "images": entries, "annotations": annotations}
        text = json.dumps(document | {"categories": categories})
        write_text(folder / "annotations" / f"{split}.json", text + "\n")


def _coco_box(box: Box) -> dict[str, Any]:
    width, height = box.right - box.left, box.bottom - box.top
    return {
        "bbox": [round(value, 2) for value in (box.left, box.top, width, height)],
        "area": round(width * height, 2),
        "iscrowd": 0,
        "difficult": int(box.difficult),
    }
