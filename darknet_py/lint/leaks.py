"""What one list shares with another, or repeats, found from a few numbers for each image."""

import filecmp
import os
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from darknet_py.dataset.lists import Listed, listed_images
from darknet_py.errors import Finding
from darknet_py.lint.rules.lists import PatientLeak, PixelLeak, RepeatedImage, and_more
from darknet_py.wording import quoted

_NO_PIXELS = -1
"""Stands for a bad image's fingerprint: Python's `hash` never gives it."""


@dataclass
class Seen:
    """A list's images, as parallel arrays."""

    split: str
    file: str
    lines: "array[int]" = field(default_factory=lambda: array("I"))
    paths: "array[int]" = field(default_factory=lambda: array("q"))
    """A hash of each label file's path, or of the image's where there is none."""
    fingerprints: "array[int]" = field(default_factory=lambda: array("q"))
    patients: dict[str, int] = field(default_factory=dict)
    """The first line of each patient."""

    def add(
        self, listed: Listed, label: str | None, fingerprint: int | None, patient: str | None
    ) -> None:
        self.lines.append(listed.line)
        self.paths.append(hash(os.path.normpath(label or listed.image)))
        self.fingerprints.append(_NO_PIXELS if fingerprint is None else fingerprint)
        if patient:
            self.patients.setdefault(patient, listed.line)


def repeats(seen: Seen) -> Iterator[Finding]:
    ordered = np.sort(seen.paths)
    if count := int(np.count_nonzero(ordered[1:] == ordered[:-1])):
        firsts = np.unique(seen.paths, return_index=True)[1]
        row = np.delete(np.arange(len(ordered)), firsts)[0]
        earlier = seen.lines[seen.paths.index(seen.paths[row])]
        message = f"this image, or its label file, is already that of line {earlier}"
        help = "list each image once, under a stem of its own"
        yield RepeatedImage.at(
            seen.file, seen.lines[row], message + and_more(count - 1, "line"), help
        )


def leaks(lists: Sequence[Seen], folders: Sequence[str], confirm: bool) -> Iterator[Finding]:
    """`confirm` compares the files of a match, for fingerprints that cover only part of them."""
    for earlier, later in combinations(lists, 2):
        for patient, line in later.patients.items():
            if other := earlier.patients.get(patient):
                message = f"patient {quoted(patient)} is also in `{earlier.split}`, on line {other}"
                help = "keep all of a patient's images in one list, as `dnpy convert` does"
                yield PatientLeak.at(later.file, line, message, help)
        for image, twin in _twins(earlier, later, folders):
            if not confirm or filecmp.cmp(image.image, twin.image, shallow=False):
                message = (
                    f"the image has the same pixels as {quoted(twin.written)} "
                    f"in `{earlier.split}`, on line {twin.line}"
                )
                yield PixelLeak.at(later.file, image.line, message, "remove one of the two")


def _twins(earlier: Seen, later: Seen, folders: Sequence[str]) -> Iterator[tuple[Listed, Listed]]:
    """Each image of `later` whose fingerprint is in `earlier`, with the first that has it there."""
    if not earlier.fingerprints:
        return
    known, wanted = np.sort(earlier.fingerprints), np.asarray(later.fingerprints)
    nearest = known.take(known.searchsorted(wanted), mode="clip")
    if not (shared := set(wanted[nearest == wanted].tolist()) - {_NO_PIXELS}):
        return
    twins: dict[int, Listed] = {}
    for fingerprint, listed in _again(earlier, folders):
        if fingerprint in shared:
            twins.setdefault(fingerprint, listed)
    for fingerprint, listed in _again(later, folders):
        if fingerprint in twins:
            yield listed, twins[fingerprint]


def _again(seen: Seen, folders: Sequence[str]) -> Iterator[tuple[int, Listed]]:
    """Paths are not kept, so the list is read once more when there is something to report."""
    listed = listed_images(seen.file, folders, report=lambda _: None)
    return zip(seen.fingerprints, listed, strict=False)
