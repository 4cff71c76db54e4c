"""Finding the image that each XML file was drawn on."""

import os
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import NamedTuple, TypeVar

from darknet_py.ct.dicom import DICOM_SUFFIXES
from darknet_py.detect.images import IMAGE_SUFFIXES

T = TypeVar("T", bound=Hashable)

Nearness = tuple[int, bool, int]
"""Of two folders: the depth of their common ancestor, whether they are one, and shared names."""

DISTINCTIVE_LENGTH = 20
"""A stem this long, such as a UID, is not a slice's number."""

_SUFFIXES = DICOM_SUFFIXES | IMAGE_SUFFIXES | {".xml"}


def stem(path: str) -> str:
    """A file's name in lower case without the suffixes we know, so that a UID stays whole."""
    name = unicodedata.normalize("NFC", os.path.basename(path)).casefold()
    while (parts := os.path.splitext(name))[1] in _SUFFIXES:
        name = parts[0]
    return sys.intern(name.strip())


def pair_by_stem(
    xmls: Iterable[str], images: Iterable[tuple[str, T | None]], numbered: bool
) -> Iterator[tuple[str, set[T | None]]]:
    """Each XML with the images that it may belong to, of those given as (path, image).

    None stands for an image that cannot be used, or that seems to be missing.
    Where stems repeat, or are `numbered` anew for each patient, folders are paired first, each
    with its nearest. An XML whose own image is missing then stays unpaired, and does not label
    another patient's image of that name.
    """
    image_folders: dict[str, dict[str, list[T | None]]] = defaultdict(lambda: defaultdict(list))
    for path, image in images:
        image_folders[_folder(path)][stem(path)].append(image)
    xml_folders: dict[str, list[str]] = defaultdict(list)
    for path in xmls:
        xml_folders[_folder(path)].append(path)

    stems = {folder: set(map(stem, paths)) for folder, paths in xml_folders.items()}
    labelled = Counter(name for names in stems.values() for name in names)
    homes: dict[str, list[str]] = defaultdict(list)
    for folder, names in image_folders.items():
        for name in names.keys() & labelled.keys():
            homes[name].append(folder)
    once = {name for name, folders in homes.items() if len(folders) == labelled[name] == 1}
    if numbered or len(once) < len(homes):
        once = {name for name in once if len(name) >= DISTINCTIVE_LENGTH}
    partners = _pair_folders(stems, image_folders) if len(once) < len(homes) else {}
    for folder, paths in xml_folders.items():
        for path in paths:
            name = stem(path)
            near, sure = (homes[name], True) if name in once else partners.get(folder, ([], True))
            own = {image for home in near for image in image_folders[home].get(name, ())}
            yield path, own if sure or not any(own) else own | {None}


def _folder(path: str) -> str:
    return os.path.dirname(os.path.abspath(path))


class _Choice(NamedTuple):
    nearness: Nearness
    folders: list[str]
    """The nearest folders that have any of an XML folder's stems."""
    ties: list[str]
    """All folders that are as near."""
    nearer: list[str]


def _pair_folders(
    xml_folders: Mapping[str, set[str]], image_folders: Mapping[str, Mapping[str, list[T | None]]]
) -> dict[str, tuple[list[str], bool]]:
    """For each XML folder, the nearest folders with any of its stems that have no nearer one.

    The pair is not sure if the XML's own images seem to be missing: if a nearer folder has
    other images, or one that is as near has XML of its own.
    """
    tree = _Tree(image_folders)
    usable = {folder for folder, own in image_folders.items() if any(map(any, own.values()))}

    def choose(folder: str, stems: set[str]) -> _Choice:
        nearer: list[str] = []
        for nearness, ties in tree.around(folder):
            if found := [tie for tie in ties if not image_folders[tie].keys().isdisjoint(stems)]:
                return _Choice(nearness, found, ties, nearer)
            nearer += usable.intersection(ties)
        return _Choice((0, False, 0), [], [], [])

    choices = {folder: choose(folder, stems) for folder, stems in xml_folders.items()}
    best: dict[str, Nearness] = {}
    for choice in choices.values():
        for folder in choice.folders:
            best[folder] = max(choice.nearness, best.get(folder, choice.nearness))
    pairs = {}
    for xml, (nearness, folders, ties, nearer) in choices.items():
        free = [folder for folder in folders if best[folder] == nearness]
        above = {str(parent) for folder in free for parent in PurePath(folder).parents}
        rivals = any(best.get(tie, nearness) > nearness for tie in ties)
        pairs[xml] = free, not rivals and above.issuperset(nearer)
    return pairs


class _Tree:
    """Folders, indexed so that the nearest are found without comparing every pair."""

    def __init__(self, folders: Iterable[str]) -> None:
        self._below: dict[tuple[str, ...], dict[str, set[str]]] = defaultdict(
            lambda: defaultdict(set)
        )
        """By ancestor, then by each name in the path. All have the name ""."""
        for folder in folders:
            parts, names = PurePath(folder).parts, _names(folder)
            for depth in range(len(parts) + 1):
                for name in names:
                    self._below[parts[:depth]][name].add(folder)

    def around(self, folder: str) -> Iterator[tuple[Nearness, list[str]]]:
        """Groups of equally near folders, the nearest first. A folder may come again later."""
        parts, names = PurePath(folder).parts, _names(folder)
        for depth in range(len(parts), -1, -1):
            if not (index := self._below.get(parts[:depth])):
                continue
            if depth == len(parts) and folder in index[""]:
                yield (depth, True, len(names)), [folder]
            holders = sorted((index[name] for name in names if name in index), key=len)
            # A folder that lacks the k rarest names shares at most the others.
            shared: dict[str, int] = {}
            for rank, rarest in enumerate(holders):
                shared |= {one: sum(one in h for h in holders) for one in rarest - shared.keys()}
                count = len(holders) - rank
                if ties := [one for one in shared if shared[one] == count]:
                    yield (depth, False, count), ties


def _names(folder: str) -> set[str]:
    return {"", *PurePath(folder.casefold()).parts}
