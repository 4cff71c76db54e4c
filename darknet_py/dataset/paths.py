"""Where the files that a dataset names are, and where each fork looks for an image's label."""

import os
import re
from collections.abc import Callable, Sequence

_COCO_FOLDER = re.compile(r"([/\\])images(\1(?:train|val)201[47]\1)")
_VOC_FOLDER = re.compile(r"([/\\])JPEGImages\1")
_ALEXEYAB_SUFFIX = re.compile(r"\.(?:jpe?g|png|bmp|ppm|tiff|JPE?G|PNG|BMP|PPM|TIFF)\Z")


def find_file(written: str, folders: Sequence[str]) -> str | None:
    """The file that a path in a `.data` file or a list means. The folder "" is the working one."""
    for spelling in dict.fromkeys((written, written.replace("\\", "/"))):
        for folder in folders:
            if os.path.isfile(path := os.path.join(folder, spelling)):
                return path
    return None


def _alexeyab(image: str) -> str:
    """utils.c, replace_image_to_label."""
    if "mages" in image:
        image = _COCO_FOLDER.sub(r"\1labels\2", image, count=1)
        image = _VOC_FOLDER.sub(r"\1labels\1", image, count=1)
    return _ALEXEYAB_SUFFIX.sub(".txt", image)


def _pjreddie(image: str) -> str:
    """data.c, fill_truth_detection: substrings, wherever they stand in the path."""
    for word in ("images", "JPEGImages", "raw"):
        image = image.replace(word, "labels", 1)
    for suffix in (".jpg", ".png", ".JPG", ".JPEG"):
        image = image.replace(suffix, ".txt", 1)
    return image


def label_beside(image: str) -> str:
    return os.path.splitext(image)[0] + ".txt"


LABEL_PATH: dict[str, Callable[[str], str]] = {
    "alexeyab": _alexeyab,
    "hank-ai": label_beside,
    "pjreddie": _pjreddie,
}
"""Each fork's label path for an image path. One that it cannot handle comes back unchanged."""


def _ultralytics(image: str) -> str:
    """No fork's rule, but the layout of most datasets that are published today."""
    return label_beside(re.sub(r"(.*[/\\]|^)images(?=[/\\])", r"\1labels", image, count=1))


def find_label(image: str) -> str | None:
    """An image's label file: where AlexeyAB's fork looks, else beside it, else under `labels`."""
    for derive in (*LABEL_PATH.values(), _ultralytics):
        label = derive(image)
        if label.endswith(".txt") and os.path.isfile(label):
            return label
    return None


def is_portable(image: str) -> bool:
    """Whether every fork looks for this image's label beside it."""
    beside = label_beside(image)
    return all(derive(image) == beside for derive in LABEL_PATH.values())
