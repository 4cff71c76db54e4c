"""Whether an image is sound, and a number that equal images share."""

import os
from typing import TYPE_CHECKING

from darknet_py.files import unreadable

if TYPE_CHECKING:
    from darknet_py.arrays import Pixels

END_BYTES = 4096

_PNG_START = b"\x89PNG\r\n\x1a\n"
_PNG_END = b"IEND\xaeB`\x82"
_PNG_DEPTH = 24


def pixel_fingerprint(path: str) -> int:
    """Equal for equal pixels, in any encoding. An unsound image raises."""
    from darknet_py.detect.images import read_image

    pixels = read_image(path)
    if pixels.ndim == 3 and _is_grey(pixels[::16, ::16]) and _is_grey(pixels):
        pixels = pixels[..., 0]
    return hash((pixels.shape, pixels.tobytes()))


def file_fingerprint(path: str) -> int:
    """Equal for equal files, from their two ends. Only a file that looks amiss is decoded."""
    try:
        with open(path, "rb", buffering=0) as file:
            head = tail = file.read(END_BYTES)
            size = len(head)
            if size == END_BYTES:
                size = file.seek(-END_BYTES, os.SEEK_END) + END_BYTES
                tail = file.read(END_BYTES)
    except OSError as error:
        raise unreadable(path, error) from error
    if not _looks_sound(head, tail, size):
        pixel_fingerprint(path)
    return hash((size, head, tail))


def _looks_sound(head: bytes, tail: bytes, size: int) -> bool:
    if head.startswith(_PNG_START):
        return tail.endswith(_PNG_END) and head[_PNG_DEPTH : _PNG_DEPTH + 1] != b"\x10"
    if head.startswith(b"BM"):
        return int.from_bytes(head[2:6], "little") == size
    return head.startswith(b"\xff\xd8\xff") and b"\xff\xd9" in tail[-16:]


def _is_grey(pixels: "Pixels") -> bool:
    return bool((pixels[..., 1:] == pixels[..., :1]).all())
