"""Reading and writing 8-bit images."""

from pathlib import Path
from typing import cast

import cv2
import numpy as np

from darknet_py.arrays import Pixels
from darknet_py.detect.png import encode_png
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_bytes, write_bytes

IMAGE_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp"}
)
MAX_FILE_BYTES = 512 * MIB


def read_image(path: StrPath, upright: bool = True) -> Pixels:
    """H×W if the file is grey, else H×W×3 RGB, without alpha.

    `upright` follows the EXIF orientation, as Darknet does when built with OpenCV.
    """
    # Decoded from memory because cv2.imread cannot open every Unicode path on Windows.
    data = np.frombuffer(read_bytes(path, MAX_FILE_BYTES), np.uint8)
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    try:
        image = cv2.imdecode(data, flags if upright else flags | cv2.IMREAD_IGNORE_ORIENTATION)
    except cv2.error:
        image = None
    if image is None:
        raise DnpyError("cannot be decoded: it is damaged, too large, or not an image", path)
    if image.dtype != np.uint8:
        raise DnpyError(
            f"has {8 * image.itemsize}-bit pixels, and Darknet would keep only the top 8 bits",
            path,
            help="window it to 8 bits; for CT, give the DICOM files with --window or --recipe",
        )
    return cast(Pixels, image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB))


def scaled_to(image: Pixels, side: int) -> Pixels:
    """A copy for people to look at, whose longer side has this length."""
    scale = side / max(image.shape[:2])
    size = [max(round(length * scale), 1) for length in image.shape[1::-1]]
    return cast(Pixels, cv2.resize(image, size, interpolation=cv2.INTER_AREA))


def encode_image(image: Pixels, suffix: str) -> bytes:
    """The content of a file such as `.png` or `.jpg`."""
    if suffix.lower() == ".png":
        return encode_png(image)
    ordered = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    return cv2.imencode(suffix, ordered)[1].tobytes()


def write_image(path: StrPath, image: Pixels) -> None:
    write_bytes(path, encode_image(image, Path(path).suffix))
