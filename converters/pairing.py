"""Finding the image that each XML file was drawn on."""

import os
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import PurePath
from typing import TypeVar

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
    xmls: Iterable[str], images: Iterable[tuple[str, T]], numbered: bool
) -> Iterator[tuple[str, set[T]]]:
    """Each XML with the images that it may belong to, of those given as (path, image).

    Where stems repeat, or are `numbered` anew for each patient, folders are paired first, each
    with its nearest. An XML whose own image is missing then stays unpaired, and does not label
    another patient's image of that name.
    """
    image_folders: dict[str, dict[str, list[T]]] = defaultdict(lambda: defaultdict(list))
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
            near = homes[name] if name in once else partners.get(folder, [])
            yield path, {image for home in near for image in image_folders[home].get(name, ())}


def _folder(path: str) -> str:
    return os.path.dirname(os.path.abspath(path))


def _pair_folders(
    xml_folders: Mapping[str, set[str]], image_folders: Mapping[str, Mapping[str, object]]
) -> dict[str, list[str]]:
    """For each XML folder, the nearest folders with any of its stems that have no nearer one."""
    below: dict[tuple[str, ...], list[tuple[str, frozenset[str]]]] = defaultdict(list)
    for folder in image_folders:
        parts, names = PurePath(folder).parts, _names(folder)
        for depth in range(len(parts) + 1):
            below[parts[:depth]].append((folder, names))

    def nearest(folder: str, stems: set[str]) -> tuple[Nearness, list[str]]:
        parts, names = PurePath(folder).parts, _names(folder)
        for depth in range(len(parts), -1, -1):
            scored = [
                ((depth, other == folder, len(names & theirs)), other)
                for other, theirs in below.get(parts[:depth], ())
            ]
            for nearness, ties in groupby(sorted(scored, reverse=True), lambda pair: pair[0]):
                if found := [f for _, f in ties if not image_folders[f].keys().isdisjoint(stems)]:
                    return nearness, found
        return (0, False, 0), []

    choices = {folder: nearest(folder, stems) for folder, stems in xml_folders.items()}
    best: dict[str, Nearness] = {}
    for nearness, folders in choices.values():
        for folder in folders:
            best[folder] = max(nearness, best.get(folder, nearness))
    return {
        xml: [folder for folder in folders if best[folder] == nearness]
        for xml, (nearness, folders) in choices.items()
    }


def _names(folder: str) -> frozenset[str]:
    return frozenset(PurePath(folder.casefold()).parts)
