"""Image lists: one path per line."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from darknet_py.dataset.faults import Report, strict
from darknet_py.dataset.lines import numbered_lines
from darknet_py.dataset.paths import find_file
from darknet_py.errors import Finding
from darknet_py.files import StrPath
from darknet_py.wording import quoted


class Listed(NamedTuple):
    """An image that exists: its line in the list, its path as written there, and as found."""

    line: int
    written: str
    image: str


def listed_images(path: StrPath, folders: Sequence[str], report: Report) -> Iterator[Listed]:
    """Relative paths are tried against `folders` in turn."""
    for number, line in numbered_lines(path):
        if not (written := line.strip()):
            continue
        if image := find_file(written, folders):
            yield Listed(number, written, image)
        else:
            message = f"there is no image {quoted(written)}"
            help = f"correct or remove the line{where_tried(written, folders)}"
            report(Finding(str(path), number, "missing-image", "error", message, help))


def where_tried(written: str, folders: Sequence[str]) -> str:
    """The end of a help line about a file that was not found."""
    if os.path.isabs(written):
        return ""
    places = dict.fromkeys(os.path.abspath(folder) for folder in folders)
    # Darknet's manual keeps `data/obj.data` a folder below where its paths start.
    if find_file(written, [above := os.path.dirname(os.path.abspath(folders[0]))]):
        return f", or run dnpy from {above}, where it is found"
    return f"; it was looked for from {' and '.join(places)}"


def read_list(path: StrPath) -> list[Path]:
    """The images of a list that stands alone, relative to its folder or to the working one."""
    folders = (os.path.dirname(path), "")
    return [Path(listed.image) for listed in listed_images(path, folders, strict)]
