"""One pass over a dataset's lists. It keeps 20 bytes for each image, and at most 8 for each box."""

import os
from array import array
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice

from darknet_py.cpu import cores
from darknet_py.dataset.datafile import SPLITS, DataFile
from darknet_py.dataset.lines import numbered_lines
from darknet_py.dataset.lists import Listed, listed_images
from darknet_py.dataset.manifest import Manifest
from darknet_py.dataset.reader import class_names, difficult_label_files, label_file, names_key
from darknet_py.errors import DnpyError
from darknet_py.lint.context import Context
from darknet_py.lint.fingerprints import file_fingerprint, pixel_fingerprint
from darknet_py.lint.leaks import Seen, leaks, repeats
from darknet_py.lint.rules.datafile import BackupFolder, DataPath, TrailingName
from darknet_py.lint.rules.labels import UnusedClass, check_labels
from darknet_py.lint.rules.lists import BadImage, EmptyList, LabelPath, ListSpelling, PixelLeak
from darknet_py.lint.rules.text import check_text

DECODE_UP_TO = 10_000
"""Images. Decoding takes some hundred times as long as the other checks of an image."""

_BATCH = 256


@dataclass
class Census:
    """What the rules that compare a cfg with a list need to know of that list's boxes."""

    classes: set[int] = field(default_factory=set)
    sizes: "array[float] | None" = None
    """Width and height of each box in turn, as fractions of its image; None if not wanted."""
    most_boxes: tuple[int, str] = (0, "")
    """The largest count of boxes in one label file, and that file."""


def check_dataset(path: str, context: Context, with_sizes: bool) -> tuple[list[str], Census]:
    """Returns the class names, empty if they cannot be read, and the census of `train`."""
    data = DataFile.read(path, context.report)
    context.report_all(check_text(path, context.fork))
    context.report_all(DataPath.check(data, context.fork))
    context.report_all(BackupFolder.check(data, context.fork))
    names = _check_names(data, context)
    manifest = Manifest()
    with context.reading(path):
        manifest = Manifest.beside(path)

    lists = _distinct_lists(data, context)
    check = ListCheck(context, data.folders, len(names) or None, manifest)
    check.has_labels = "labels" not in data.entries
    check.expect(lists.values())
    seen: list[Seen] = []
    train = Census(sizes=array("f") if with_sizes else None)
    for split, file in lists.items():
        with context.reading(file):
            seen.append(check.run(split, file, train if split == "train" else None))
    context.report_all(leaks(seen, data.folders, confirm=not check.decode))
    if "train" in lists:
        context.report_all(UnusedClass.check(lists["train"], names, train.classes))
    with context.reading(path):
        for label in difficult_label_files(data):
            check_labels(label, check.classes, context.fork, context.report)
    return names, train


def check_list(path: str, classes: int | None, context: Context) -> None:
    """A list that is given without its `.data` file."""
    check = ListCheck(context, (os.path.dirname(path), ""), classes, Manifest())
    check.expect([path])
    check.run("the list", path, None)


def check_names_text(path: str, context: Context) -> None:
    context.report_all(check_text(path, context.fork))
    context.report_all(TrailingName.check(path, context.fork))


def _check_names(data: DataFile, context: Context) -> list[str]:
    with context.reading(data.path):
        names = class_names(data)
        if path := data.find(names_key(data)):
            check_names_text(path, context)
        return names
    return []


def _distinct_lists(data: DataFile, context: Context) -> dict[str, str]:
    lists: dict[str, str] = {}
    for split in SPLITS:
        if not (file := data.file(split)):
            continue
        if same := next((key for key in lists if os.path.samefile(lists[key], file)), None):
            message, help = f"`{split}` is the same list as `{same}`", "set other images aside"
            context.report(PixelLeak.at(data.path, data.entries[split].line, message, help))
        else:
            lists[split] = file
    return lists


@dataclass
class ListCheck:
    """Checks lists, with the images and labels that they name."""

    context: Context
    folders: tuple[str, str]
    classes: int | None
    manifest: Manifest
    has_labels: bool = True
    """False for a classifier's dataset, where an image's class is a word in its path."""
    decode: bool = False
    done: int = 0
    total: int = 0

    def expect(self, lists: Iterable[str]) -> None:
        self.total = sum(map(_line_count, lists))
        chosen = self.context.decode
        self.decode = self.total <= DECODE_UP_TO if chosen is None else chosen

    def run(self, split: str, file: str, census: Census | None) -> Seen:
        context = self.context
        seen = Seen(split, file)
        boxes, astray, first_astray = 0, 0, None
        for listed, fingerprint in self._images(file):
            label = label_file(listed, file, context.report) if self.has_labels else None
            info = self.manifest.info(listed.image, listed.written, self.folders[0])
            seen.add(listed, label, fingerprint, info.patient)
            if not label:
                continue
            boxes += self._labels(label, census)
            if LabelPath.is_broken(listed, label, context.fork):
                astray, first_astray = astray + 1, first_astray or (listed, label)
        # A file that names no image may be no list at all, and `--fix` must not tidy it as one.
        if seen.lines:
            context.report_all(ListSpelling.check(file, context.fork))
            context.report_all(check_text(file, context.fork))
        if first_astray:
            context.report(LabelPath.of(file, *first_astray, astray, context.fork))
        context.report_all(repeats(seen))
        if split != "test" and not boxes:
            context.report_all(EmptyList.check(file, len(seen.lines), self.has_labels))
        return seen

    def _labels(self, file: str, census: Census | None) -> int:
        context = self.context
        try:
            labels = check_labels(file, self.classes, context.fork, context.report)
        except DnpyError as error:
            context.unreadable(error, file)
            return 0
        if census:
            census.most_boxes = max(census.most_boxes, (len(labels), file))
            for label in labels:
                census.classes.add(label.class_id)
                if census.sizes is not None:
                    census.sizes.extend(label[3:])
        return len(labels)

    def _images(self, file: str) -> Iterator[tuple[Listed, int | None]]:
        """Each image with its fingerprint, or with None once it has been reported as bad."""
        images = listed_images(file, self.folders, self.context.report)
        with ThreadPoolExecutor(cores()) as pool:
            # OpenCV decodes outside the interpreter's lock. Short reads would only fight for it.
            each: Callable[..., Iterator[int | DnpyError]] = pool.map if self.decode else map
            while batch := list(islice(images, _BATCH)):
                for listed, result in zip(batch, each(self._fingerprint, batch), strict=True):
                    if isinstance(result, DnpyError):
                        self.context.report(BadImage.of(result, file, listed))
                    yield listed, result if isinstance(result, int) else None
                self.done += len(batch)
                self.context.progress(self.done, self.total)

    def _fingerprint(self, listed: Listed) -> int | DnpyError:
        try:
            return (pixel_fingerprint if self.decode else file_fingerprint)(listed.image)
        except DnpyError as error:
            return error


def _line_count(file: str) -> int:
    try:
        return sum(1 for _ in numbered_lines(file))
    except DnpyError:
        return 0  # It is reported when its turn comes.
