"""The `.weights` codec. A file is a header, then the network's stored tensors as bare float32."""

import io
import math
import os
import struct
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.errors import DnpyError, Finding
from darknet_py.files import StrPath, staged
from darknet_py.graph.ops import Stored
from darknet_py.layers.base import Layer
from darknet_py.layers.heads import Detection, Head
from darknet_py.layers.pointwise import Implicit
from darknet_py.network import Network

Tensors = dict[str, Floats]
"""By name, such as `0.weights` or `12.bias`: a layer's index, then the tensor's role."""

OBJECTNESS_BIAS = -5.0
"""An untrained head says "no object" with 99.3%, so it starts with few boxes and a low loss."""

_IMPOSTORS = {
    b"version https://git": ("a Git LFS pointer", "fetch the file itself with `git lfs pull`"),
    b"<": ("a web page", "the download failed: fetch the file again"),
    b"PK\3\4": ("a zip archive or a PyTorch checkpoint", "give a Darknet .weights file"),
}


class Header(NamedTuple):
    major: int = 0
    minor: int = 2
    revision: int = 5
    seen: int = 0
    """Images trained on."""

    @property
    def size(self) -> int:
        return 20 if 10 * self.major + self.minor >= 2 and not self.transposed else 16

    @property
    def transposed(self) -> bool:
        """Whether connected weights are stored as inputs × outputs, as in the oldest files."""
        return self.major > 1000 or self.minor > 1000

    def __bytes__(self) -> bytes:
        return struct.pack("<3iQ" if self.size == 20 else "<3iI", *self)


class WeightsError(DnpyError):
    """Weights that cannot be used. `code` names the lint rule."""

    code = "weights-format"

    def finding(self) -> Finding:
        return Finding(str(self.file), None, self.code, "error", self.message, self.help)


def _error(code: str, path: StrPath, message: str, help: str) -> WeightsError:
    error = WeightsError(message, path, help=help)
    error.code = code
    return error


def read_header(path: StrPath) -> Header:
    with _open(path) as file:
        return _header(file, path)


def _header(file: io.BufferedIOBase, path: StrPath) -> Header:
    start = file.read(64)
    for magic, (what, help) in _IMPOSTORS.items():
        if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(magic) and start[1:4] != b"\0\0\0":
            raise _error("weights-format", path, f"is {what}, not Darknet weights", help)
    if len(start) >= 16 and start.isascii() and b"\0" not in start:
        help = "give the .weights file that goes with the cfg"
        raise _error("weights-format", path, "is text, not Darknet weights", help)
    if len(start) < 16:
        message = f"has only {len(start)} bytes, too few for a header"
        raise _error("weights-format", path, message, "fetch or copy the file again")
    version = Header(*struct.unpack_from("<3i", start))
    return version._replace(seen=int.from_bytes(start[12 : version.size], "little"))


def read(path: StrPath, network: Network, partial: bool = False, check: bool = True) -> Tensors:
    """The network's tensors. The file must hold exactly those.

    With `partial` it may end after any layer, and gives the tensors up to there. Without `check`,
    numbers that cannot be run, such as NaN, are let through.
    """
    with _open(path) as file:
        return _read(file, path, network, partial, check)


def from_bytes(data: bytes, network: Network) -> Tensors:
    return _read(io.BytesIO(data), "<weights>", network, partial=False, check=True)


def _read(
    file: io.BufferedIOBase, path: StrPath, network: Network, partial: bool, check: bool
) -> Tensors:
    header = _header(file, path)
    values = np.empty(_floats(path, file.seek(0, os.SEEK_END), header, network, partial), "<f4")
    file.seek(header.size)
    file.readinto(values.data)
    tensors, start = {}, 0
    for stored in network.stored:
        if start == len(values):
            break
        flat = values[start : start + math.prod(stored.dims)]
        start += flat.size
        if _is_transposed(stored, header):
            flat = flat.reshape(-1, stored.dims[0]).T
        tensors[stored.name] = flat.reshape(stored.dims)
    if check:
        _check_values(path, tensors)
    return tensors


def write(path: StrPath, network: Network, tensors: Mapping[str, Floats], seen: int = 0) -> None:
    """Write the tensors in Darknet's order. They may stop after any layer, for a partial file."""
    header = Header(seen=seen)
    with staged(path) as temporary, open(temporary, "wb") as file:
        file.write(bytes(header))
        for stored, tensor in in_order(network, tensors, partial=True):
            values = tensor.reshape(len(tensor), -1).T if _is_transposed(stored, header) else tensor
            file.write(np.ascontiguousarray(values, "<f4").data)


def in_order(
    network: Network, tensors: Mapping[str, Floats], partial: bool = False
) -> Iterator[tuple[Stored, Floats]]:
    """The tensors of a mapping in the file's order, each checked against the network."""
    if unknown := tensors.keys() - {stored.name for stored in network.stored}:
        raise DnpyError(f"the network has no tensor {min(unknown)}", network.cfg.source)
    left = len(tensors)
    for layer in network.layers:
        if partial and not left:
            return
        for stored in layer.stored:
            shape = np.shape(tensors[stored.name]) if stored.name in tensors else "nothing"
            if shape != stored.dims:
                message = f"tensor {stored.name} needs the shape {stored.dims}, but got {shape}"
                raise DnpyError(message, network.cfg.source, layer.section.line)
            left -= 1
            yield stored, np.asarray(tensors[stored.name], np.float32)


def initial(network: Network, seed: int = 0) -> Tensors:
    """Darknet's starting values, but with variances of 1, so that the network runs untrained."""
    random = np.random.default_rng(seed)
    tensors = {
        stored.name: _initial(layer, stored, random)
        for layer in network.layers
        for stored in layer.stored
    }
    for head in network.heads:
        _lower_objectness(head, tensors)
    return tensors


def _initial(layer: Layer, stored: Stored, random: "np.random.Generator") -> Floats:
    role = stored.name.rpartition(".")[2]
    if isinstance(layer, Implicit):
        return layer.mean + layer.std * random.standard_normal(stored.dims, np.float32)
    if role != "weights":
        return np.full(stored.dims, role in ("scale", "variance", "mix"), np.float32)
    # A local layer's weights are positions × filters × inputs.
    fan_in = math.prod(stored.dims[1:]) if len(stored.dims) == 4 else stored.dims[-1]
    return (random.random(stored.dims, np.float32) * 2 - 1) * math.sqrt(2 / max(fan_in, 1))


def _lower_objectness(head: Head, tensors: Tensors) -> None:
    bias = tensors.get(f"{head.feeder.index}.bias") if head.feeder else None
    # YOLOv1 has no logistic on its confidence, which is already low at zero.
    if bias is not None and bias.size == head.needed and not isinstance(head, Detection):
        bias.reshape(head.slots, -1)[:, head.fields - 1] = OBJECTNESS_BIAS


def _open(path: StrPath) -> io.BufferedIOBase:
    try:
        return open(path, "rb")
    except OSError as error:
        raise _error("unreadable", path, f"cannot be read: {error.strerror}", "") from error


def _is_transposed(stored: Stored, header: Header) -> bool:
    return stored.transposed == "always" or (stored.transposed == "by-header" and header.transposed)


def _floats(path: StrPath, actual: int, header: Header, network: Network, partial: bool) -> int:
    """How many floats a file of `actual` bytes holds for the network, or why it does not fit."""
    expected = header.size + 4 * network.params
    ends = list(accumulate((4 * layer.params for layer in network.layers), initial=header.size))
    if actual == expected or (partial and actual in ends[1:] and actual > header.size):
        return (actual - header.size) // 4

    sizes = f"has {actual:,} bytes, but {network.cfg.source} needs {expected:,}"
    if actual - expected == (4 if header.size == 16 else -4):
        message = (
            f"{sizes}; its version, {header.major}.{header.minor}, promises a header of "
            f"{header.size} bytes, and its length one of {36 - header.size}"
        )
        raise _error("weights-header", path, message, "repair it with `dnpy lint --fix`")
    if classes := _classes_that_fit(network, actual - expected):
        message = f"{sizes}; it would fit with {classes} classes, not {network.heads[0].classes}"
        help = f"use the cfg that it was trained with, or `dnpy cfg set --classes {classes}`"
        raise _error("weights-size", path, message, help)
    if actual > expected:
        message = f"{sizes}; {actual - expected:,} are left over after the last layer"
        raise _error("weights-size", path, message, "use the cfg that it was trained with")
    last = sum(end <= actual for end in ends) - 2
    whole = f"the last whole layer is {last}" if last >= 0 else "no layer is whole"
    if actual in ends and last >= 0:
        help = "it looks like a backbone, which is a start for `dnpy train -w`, not a whole model"
        raise _error("weights-partial", path, f"{sizes}; {whole}", help)
    help = "the download was cut short, or these weights belong to another cfg"
    raise _error("weights-size", path, f"{sizes}; {whole}", help)


def _classes_that_fit(network: Network, surplus_bytes: int) -> int | None:
    per_class = sum(
        4 * head.slots * head.feeder.params // head.feeder.out_shape.c
        for head in network.heads
        if head.feeder and not isinstance(head, Detection)
    )
    if not per_class or surplus_bytes % per_class:
        return None
    return max(network.heads[0].classes + surplus_bytes // per_class, 0)


def _check_values(path: StrPath, tensors: Tensors) -> None:
    for name, values in tensors.items():
        if not np.isfinite(values).all():
            message = f"tensor {name} holds NaN or infinity"
            help = "training diverged: go back to an earlier file, and lower the learning rate"
            raise _error("weights-nan", path, message, help)
        if name.endswith(".variance") and (values < 0).any():
            message = f"tensor {name} holds a negative variance"
            help = "the file is damaged, or belongs to another cfg of the same size"
            raise _error("weights-nan", path, message, help)
