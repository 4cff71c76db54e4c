"""Writing PNG with ISA-L's deflate: four times as fast as OpenCV's, for files of the same size."""

import struct

import numpy as np
from isal import isal_zlib

from darknet_py.arrays import Pixels

_SUB_FILTER = 1
_COLOUR_TYPES = {1: 0, 3: 2}


def encode_png(image: Pixels) -> bytes:
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    channels = rows.shape[1] // width
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0] = _SUB_FILTER
    filtered[:, 1 : 1 + channels] = rows[:, :channels]
    np.subtract(rows[:, channels:], rows[:, :-channels], out=filtered[:, 1 + channels :])
    header = struct.pack(">IIBBBBB", width, height, 8, _COLOUR_TYPES[channels], 0, 0, 0)
    chunks = b"IHDR" + header, b"IDAT" + isal_zlib.compress(filtered.data, 1), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(_framed, chunks))


def _framed(chunk: bytes) -> bytes:
    return (len(chunk) - 4).to_bytes(4) + chunk + isal_zlib.crc32(chunk).to_bytes(4)
