"""A dataset as training and evaluation see it."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from darknet_py.dataset.datafile import DataFile
from darknet_py.dataset.faults import Report, strict
from darknet_py.dataset.labels import Label, read_labels
from darknet_py.dataset.lines import numbered_lines
from darknet_py.dataset.lists import Listed, listed_images
from darknet_py.dataset.manifest import ImageInfo, Manifest
from darknet_py.dataset.names import read_names
from darknet_py.dataset.paths import find_label, label_beside
from darknet_py.errors import DnpyError, Finding
from darknet_py.files import StrPath
from darknet_py.wording import quoted

if TYPE_CHECKING:
    from darknet_py.arrays import Bools, Doubles, Ints

SAME_BOX = 1e-5
"""Label files hold six decimals, and labelling tools round again when they save."""


@dataclass(frozen=True, slots=True)
class Sample:
    """An image and its boxes. The arrays have a row per label, and are made on each use."""

    image: Path
    labels: tuple[Label, ...]
    info: ImageInfo
    ignored: tuple[Label, ...] = ()
    """Further boxes, from the `.data` file's `difficult` list: neither truths nor mistakes."""

    @property
    def boxes(self) -> "Doubles":
        """N×4: centre x, y, width and height, as fractions of the image."""
        import numpy as np

        return np.array([label[1:] for label in self.labels], np.float64).reshape(-1, 4)

    @property
    def classes(self) -> "Ints":
        import numpy as np

        return np.array([label.class_id for label in self.labels], np.int64)

    @property
    def difficult(self) -> "Bools":
        """Which labels `dataset.json` marks. They are matched by value, as files get edited."""
        import numpy as np

        marked = np.array(self.info.difficult).reshape(1, -1, 5)
        distance = np.abs(np.array(self.labels).reshape(-1, 1, 5) - marked).max(axis=2)
        return np.asarray((distance < SAME_BOX).any(axis=1))


@dataclass(frozen=True)
class Dataset:
    data: DataFile
    names: list[str]
    """From the names file; the class numbers if there is none."""
    manifest: Manifest

    @classmethod
    def read(cls, path: StrPath) -> "Dataset":
        """Read a `.data` file, its names and `dataset.json`. Lists are read by `samples`."""
        if os.path.isdir(path):
            raise DnpyError("is a folder", path, help="give the dataset's .data file")
        data = DataFile.read(path)
        return cls(data, class_names(data), Manifest.beside(path))

    @property
    def path(self) -> Path:
        return Path(self.data.path)

    @property
    def recipe(self) -> dict[str, Any] | None:
        return self.manifest.recipe

    @property
    def folds(self) -> int:
        """How many folds there are; 0 if none."""
        return self.manifest.folds

    def fold(self, number: int) -> "Dataset":
        """The dataset that validates on this fold, counted from 1, and trains on the others."""
        if not 1 <= number <= self.folds:
            raise DnpyError(
                f"has {self.folds or 'no'} folds, so there is no fold {number}",
                self.path,
                help="`dnpy convert --folds K` makes folds 1 to K",
            )
        data = DataFile.read(self.path.with_name(f"fold{number}.data"))
        return Dataset(data, self.names, self.manifest)

    def has(self, split: str) -> bool:
        """Whether the `.data` file names this list. It may still be empty."""
        return split in self.data.entries

    def samples(self, split: str) -> list[Sample]:
        """The images of "train", "valid" or "test" in list order. The first fault raises."""
        if not self.has(split):
            help = f"add a line such as `{split}={split}.txt`"
            raise DnpyError(f"names no `{split}` list", self.path, help=help)
        listed = list(self._labelled(split))
        ignored = self._ignored(len(listed)) if split == "valid" else [()] * len(listed)
        folder = self.data.folders[0]
        return [
            Sample(Path(image), labels, self.manifest.info(image, written, folder), ignore)
            for ((_, written, image), labels), ignore in zip(listed, ignored, strict=True)
        ]

    def _labelled(self, key: str) -> Iterator[tuple[Listed, tuple[Label, ...]]]:
        if path := self.data.file(key):
            for listed in listed_images(path, self.data.folders, strict):
                if label := label_file(listed, path, strict):
                    yield listed, tuple(read_labels(label, len(self.names)))

    def _ignored(self, count: int) -> list[tuple[Label, ...]]:
        """The `difficult` list runs parallel to `valid`."""
        if not self.has("difficult"):
            return [()] * count
        labels = list(difficult_label_files(self.data))
        if len(labels) != count:
            message = f"`difficult` lists {len(labels)} images, and `valid` lists {count}"
            line = self.data.entries["difficult"].line
            raise DnpyError(message, self.path, line, "give it one line for each line of `valid`")
        return [tuple(read_labels(label, len(self.names))) for label in labels]


def names_key(data: DataFile) -> str:
    """A classifier's `.data` file may give its names as `labels` alone."""
    return "labels" if "names" not in data.entries else "names"


def class_names(data: DataFile) -> list[str]:
    """The names, checked against `classes`. Empty only after a fault has been reported."""
    classes = data.classes()
    key = names_key(data)
    if key not in data.entries and "classes" not in data.entries:
        help = "add lines such as `classes=2` and `names=obj.names`"
        data.fault(None, "data-syntax", "error", "gives neither `classes` nor `names`", help)
    if not (path := data.file(key)):
        return [str(number) for number in range(classes or 0)]
    names = read_names(path, data.report)
    if classes and names and classes != len(names):
        message = f"classes={classes}, but {quoted(data.entries[key].value)} names {len(names)}"
        help = f"write classes={len(names)}, or correct the names"
        data.fault(data.entries["classes"].line, "class-count", "error", message, help)
    return names


def label_file(listed: Listed, list_path: str, report: Report) -> str | None:
    """A missing label is an error: taking the image as empty would teach that it has no object."""
    if not (label := find_label(listed.image)):
        message = f"there is no label file {quoted(label_beside(listed.written))}"
        help = "label the image, or give it an empty label file if it shows no object"
        report(Finding(list_path, listed.line, "missing-label", "error", message, help))
    return label


def difficult_label_files(data: DataFile) -> Iterator[str]:
    """The label files of the `difficult` list. Its images are never opened, and need not exist."""
    if not (path := data.file("difficult")):
        return
    for number, line in numbered_lines(path):
        if written := line.strip().replace("\\", "/"):
            images = [os.path.join(folder, written) for folder in data.folders]
            image = next(filter(find_label, images), written)
            if label := label_file(Listed(number, written, image), path, data.report):
                yield label
