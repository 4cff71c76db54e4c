"""What there is to search: each series with its damaged files, and the studies that have none."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple, Self

from darknet_py.ct.archive import Archive, examine
from darknet_py.ct.dicom import DICOM_SUFFIXES, NotDicom
from darknet_py.ct.series import Series
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, list_files, suffix_of
from darknet_py.iterables import grouped

# Such as IM0001 or CT.1.2.840.5.
_NUMBERED = re.compile(r"([a-z]{1,5}[._-]?)?\d[\d._-]*", re.IGNORECASE)


@dataclass
class Source:
    name: str
    """A pseudonym."""
    path: str
    """The folder that it was read from. It may hold a patient's name."""
    series: Series | None = None
    """None if no slice could be read."""
    faults: list[DnpyError] = field(default_factory=list)

    @property
    def files(self) -> list[str]:
        paths = (slice.path for slice in self.series.slices) if self.series else [self.path]
        return list(dict.fromkeys(map(os.path.abspath, paths)))


class Sources(NamedTuple):
    items: list[Source]
    left_out: Counter[str]
    """How many sound files are not used, by reason. Label files go without saying."""

    @classmethod
    def read(
        cls,
        paths: Sequence[StrPath],
        track: Callable[[list[str]], Iterable[str]] = iter,
    ) -> Self:
        """Read the headers in and under `paths`. `track` may show progress over the files."""
        files = list(dict.fromkeys(list_files(paths)))
        archive = Archive.gather(map(examine, track(files)))
        items = [Source(s.name, _folder(s.slices[0].path), s) for s in archive.series]
        wrecked = filter(_is_wrecked, archive.skipped)
        unread = _share_out_damage([*archive.damaged, *wrecked], items)
        used = {_folder(file) for item in items for file in item.files}
        used |= {*unread, *(_folder(copy.path) for copy, _ in archive.copies)}
        for number, (path, faults) in enumerate((unread | _without_ct(paths, used)).items(), 1):
            items.append(Source(f"unreadable-{number}", path, None, faults))
        left_out = Counter(
            error.message
            for error in archive.skipped
            if not (_is_wrecked(error) or str(error.file).lower().endswith(".xml"))
        )
        left_out.update("repeats another slice" for _ in archive.copies)
        return cls(items, left_out)

    @property
    def series(self) -> list[Series]:
        return [item.series for item in self.items if item.series]

    @property
    def slices(self) -> int:
        return sum(len(series.slices) for series in self.series)


def _share_out_damage(damaged: list[DnpyError], items: list[Source]) -> dict[str, list[DnpyError]]:
    """Give each damaged file to every series in its folder, and return those of other folders."""
    residents = defaultdict(list)
    for item in items:
        for folder in set(map(_folder, item.files)):
            residents[folder].append(item)
    damage = grouped(damaged, lambda error: _folder(str(error.file)))
    for folder, faults in damage.items():
        for item in residents.get(folder, ()):
            item.faults += faults
    return {folder: faults for folder, faults in damage.items() if folder not in residents}


def _without_ct(paths: Sequence[StrPath], used: set[str]) -> dict[str, list[DnpyError]]:
    """The paths that are not, and do not hold, one of the `used` folders."""
    above = {str(parent) for folder in used for parent in PurePath(folder).parents}
    known = {os.path.realpath(folder) for folder in used | above}
    return {
        os.path.abspath(path): [DnpyError("holds no CT slices", path)]
        for path in paths
        if os.path.realpath(_folder(path)) not in known
    }


def _folder(path: StrPath) -> str:
    """A folder itself, or the one that a file is in."""
    whole = os.path.abspath(path)
    return whole if os.path.isdir(whole) else os.path.dirname(whole)


def _is_wrecked(skipped: DnpyError) -> bool:
    """A slice that has lost its first bytes is known only by its name."""
    name = os.path.basename(str(skipped.file))
    if not isinstance(skipped, NotDicom) or name.startswith("."):  # As macOS's ._0001.dcm does.
        return False
    return suffix_of(name) in DICOM_SUFFIXES or bool(_NUMBERED.fullmatch(name))
