"""Ordinary images: which way up their boxes were drawn, and copies without their metadata."""

import hashlib
from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from converters.boxes import same_aspect
from darknet_py.arrays import Floats, Pixels
from darknet_py.ct.geometry import Geometry
from darknet_py.ct.recipe import Recipe
from darknet_py.detect.images import MAX_FILE_BYTES, read_image
from darknet_py.errors import DnpyError
from darknet_py.files import read_bytes

_JPEG_START = b"\xff\xd8\xff"
_START_OF_SCAN = 0xDA
_METADATA = {0xE1, *range(0xE3, 0xEE), 0xEF, 0xFE}
"""The JPEG markers of EXIF, XMP, IPTC and comments. The others bear on the colours."""


class Picture(NamedTuple):
    path: str
    size: tuple[int, int]
    secret: bytes
    """A digest of the pixels."""
    upright: bool = True
    """Whether the EXIF orientation is followed."""
    verbatim: bool = False
    """Whether it is a JPEG whose stored pixels are the ones wanted."""
    window: Recipe | None = None
    """What brings 16-bit values to 8 bits."""

    def read(self) -> Pixels:
        if self.window:
            return _read_deep(self.path, self.window)
        return read_image(self.path, self.upright)


def inspect(path: str, labelled_size: tuple[int, int] | None, recipe: Recipe | None) -> Picture:
    """Decode an image to learn how to write it. `labelled_size` is the XML's."""
    try:
        image = read_image(path)
    except DnpyError as error:
        if _deep_values(path) is None:
            raise
        if not recipe or len(recipe.steps) > 1:
            fix = "give the range of values to keep, with --window LO:HI"
            raise DnpyError(error.message, path, help=fix) from None
        image = _read_deep(path, recipe)
        return Picture(path, _size(image), _digest(image), window=recipe)
    data = read_bytes(path, MAX_FILE_BYTES)
    upright = not labelled_size or same_aspect(labelled_size, _size(image))
    stored = read_image(path, upright=False) if not upright or b"Exif" in data else image
    image = image if upright else stored
    verbatim = data.startswith(_JPEG_START) and (image is stored or np.array_equal(image, stored))
    return Picture(path, _size(image), _digest(image), upright, verbatim)


def bare_jpeg(path: str) -> bytes:
    """A JPEG without the segments that may hold names, places and an orientation."""
    data = read_bytes(path, MAX_FILE_BYTES)
    kept, at = [data[:2]], 2
    while 0 <= (at := data.find(b"\xff", at)) < len(data) - 4 and data[at + 1] != _START_OF_SCAN:
        if data[at + 1] in (0, 0xFF):
            at += 1
            continue
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if data[at + 1] not in _METADATA:
            kept.append(data[at:end])
        at = end
    # Phones append further pictures, each with metadata of its own.
    scans, end_marker, _ = data[at:].partition(b"\xff\xd9")
    return b"".join([*kept, scans, end_marker])


def _deep_values(path: str) -> Floats | None:
    """The grey values of an image with more than 8 bits, if that is what the file is."""
    data = np.frombuffer(read_bytes(path, MAX_FILE_BYTES), np.uint8)
    with suppress(cv2.error):
        values = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH)
        if values is not None and values.itemsize > 1:
            return values.astype(np.float32)
    return None


def _read_deep(path: str, window: Recipe) -> Pixels:
    values = _deep_values(path)
    if values is None:
        raise DnpyError("cannot be decoded", path)
    return window.apply(values, Geometry(*values.shape[::-1]))


def _size(image: Pixels) -> tuple[int, int]:
    return image.shape[1], image.shape[0]


def _digest(image: Pixels) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(image).data).digest()[:16]
