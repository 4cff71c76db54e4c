"""Which kind of file each argument is."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, suffix_of

Kind = Literal["cfg", "data", "names", "list", "labels", "weights", "manifest", "image"]

_BY_SUFFIX: dict[str, Kind] = {
    "": "cfg",
    ".cfg": "cfg",
    ".data": "data",
    ".names": "names",
    ".labels": "names",
    ".weights": "weights",
    ".backup": "weights",
    ".json": "manifest",
}
_CUT_WEIGHTS = re.compile(r"\.conv\.\d+\Z")
"""How Darknet's users name the first layers of a network, such as `yolov4.conv.137`."""


def files_of(path: StrPath) -> list[str]:
    """The path itself, or for a folder, the cfgs and datasets directly in it."""
    if not os.path.isdir(path):
        return [os.fspath(path)]
    # Not hidden ones: on a shared drive, macOS leaves a ._net.cfg beside net.cfg.
    files = sorted(f for f in Path(path).glob("[!.]*") if suffix_of(f) in (".cfg", ".data"))
    # The folds of a converted dataset list the same images once more.
    if Path(path, "obj.data") in files:
        files = [file for file in files if not re.fullmatch(r"fold\d+\.data", file.name)]
    if not files:
        raise DnpyError("holds no .cfg or .data file", path, help="name the files to check")
    return list(map(str, files))


def kind_of(file: str) -> Kind:
    name = os.path.basename(file).lower()
    suffix = suffix_of(name)
    if _CUT_WEIGHTS.search(name):
        return "weights"
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in (".txt", ".list"):
        from darknet_py.dataset.lines import numbered_lines

        return _kind_of_text(name, (line.strip() for _, line in numbered_lines(file)))
    if not os.path.exists(file):
        return "cfg"  # A shipped one's name may hold a dot.
    from darknet_py.detect.images import IMAGE_SUFFIXES

    if suffix in IMAGE_SUFFIXES:
        return "image"
    help = "give .cfg, .data, .names, .txt or .weights files, images, or a folder"
    raise DnpyError("is not a kind of file that lint reads", file, help=help)


def _kind_of_text(name: str, lines: Iterable[str]) -> Kind:
    first = next(filter(None, lines), "0 0")
    if first.startswith(("[", "#")):
        return "cfg"
    if re.search(r"\.[a-z]{3,4}[\"']?\Z", first, re.IGNORECASE):
        return "list"
    # A name such as `grade 2` holds a number, and so does a label that has lost some columns.
    numbers = len(re.findall(r"[\s,;][-+]?\.?\d", first))
    is_names = not numbers or (numbers < 4 and re.search("names|classes|labels", name))
    return "names" if is_names else "labels"
