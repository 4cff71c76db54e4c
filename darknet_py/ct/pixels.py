"""A slice's pixels in Hounsfield units."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from pydicom import uid
from pydicom.pixels.decoders.base import get_decoder

from darknet_py.arrays import Floats
from darknet_py.ct import decoder
from darknet_py.ct.dicom import Slice
from darknet_py.ct.headers import open_dataset
from darknet_py.ct.steps import AIR
from darknet_py.errors import DnpyError

BELOW_ANY_MATTER = -1500
"""Scanners pad with −1500, −2048 or −3024 HU, often without saying so."""

_PLUGINS = {
    uid.JPEGExtended12Bit: "pylibjpeg pylibjpeg-libjpeg",
    uid.HTJ2K: "pylibjpeg pylibjpeg-openjpeg",
    uid.HTJ2KLossless: "pylibjpeg pylibjpeg-openjpeg",
    uid.HTJ2KLosslessRPCL: "pylibjpeg pylibjpeg-openjpeg",
}


def read_hu(slice: Slice) -> Floats:
    """H×W HU, with air outside the scan circle. MONOCHROME1 is a display hint, and is ignored."""
    stored = _read_stored(slice)
    hu = stored.astype(np.float32)
    if slice.slope != 1:
        hu *= slice.slope
    hu += slice.intercept
    if slice.encoding.padding:
        low, high = slice.encoding.padding
        hu[(stored >= low) & (stored <= high)] = AIR
    if hu.min() <= BELOW_ANY_MATTER:
        hu[hu <= BELOW_ANY_MATTER] = AIR
    return hu


def _read_stored(slice: Slice) -> NDArray[Any]:
    encoding, syntax = slice.encoding, uid.UID(slice.encoding.syntax, validation_mode=0)
    options: dict[str, Any] = {
        "index": slice.frame,
        "rows": slice.geometry.height,
        "columns": slice.geometry.width,
        "number_of_frames": encoding.frames,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "bits_allocated": encoding.bits_allocated,
        "bits_stored": encoding.bits_stored,
        "pixel_representation": int(encoding.signed),
        "pixel_keyword": "PixelData",
        "pixel_vr": "OW",
    }
    if not syntax.is_valid:
        raise DnpyError("names no valid transfer syntax", slice.path)
    try:
        codec = get_decoder(syntax)
    except NotImplementedError:
        raise _unsupported(slice.path, syntax) from None
    if codec.is_native:
        try:
            with _open(slice) as file:
                file.seek(slice.offset)
                return codec.as_array(file, **options)[0]
        except (OSError, ValueError, DnpyError) as error:
            raise DnpyError("has pixel data that cannot be read", slice.path) from error
    try:
        return decoder.decode(slice.path, slice.offset, syntax, options)
    except DnpyError:
        if syntax in _PLUGINS and "pylibjpeg" not in codec.available_plugins:
            raise _unsupported(slice.path, syntax) from None
        raise


@contextmanager
def _open(slice: Slice) -> Iterator[BinaryIO]:
    """What the slice's offset counts in."""
    if slice.encoding.syntax == uid.DeflatedExplicitVRLittleEndian:
        with open_dataset(slice.path) as (inflated, _):
            yield inflated
    else:
        with open(slice.path, "rb") as file:
            yield file


def _unsupported(path: str, syntax: uid.UID) -> DnpyError:
    convert = "decompress it first, as with `gdcmconv --raw` (GDCM) or `dcmdjpeg` (DCMTK)"
    fix = f"run `pip install {_PLUGINS[syntax]}`" if syntax in _PLUGINS else convert
    return DnpyError(f"has no decoder here for {syntax.name!r}", path, help=fix)
