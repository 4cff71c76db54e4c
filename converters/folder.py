"""The output folder: whose it is, whether it is finished, and the key that lies beside it."""

import hashlib
import os
import re
from collections.abc import Iterable, Set
from pathlib import Path

from converters.layout import DATASET_FOLDER, LABELLING_FOLDER, MARKER, SHEET
from converters.naming import secret
from converters.plan import Plan
from darknet_py import __version__
from darknet_py.ct.keyfile import key_path, read_key, write_key
from darknet_py.ct.series import patient_of
from darknet_py.dataset.paths import label_beside
from darknet_py.errors import DnpyError
from darknet_py.files import StrPath, check_folder, write_text

_INDEX = re.compile(
    r"obj\.(data|names)|(train|valid|test)\.txt|dataset\.json|fold\d+(\.data|-train\.txt|-valid\.txt)"
    rf"|{MARKER}|{re.escape(SHEET)}"
)
_HALF_WRITTEN = re.compile(r"(.*/)?\.[0-9a-f]{12}\.partial[.\w]*")


class OutputFolder:
    """The key maps the images to their sources, and so also lists the files that are ours."""

    def __init__(self, path: StrPath, force: bool) -> None:
        self.shown, self.path, self.force = path, Path(path).resolve(), force
        check_folder(path)
        self.key = key_path(path)
        # What can be refused without a plan is refused before the archive is read.
        known = read_key(path)["sources"] or not self.finished
        if not (force or known) and not all(map(_HALF_WRITTEN.fullmatch, self._files())):
            self._refuse("is not empty")

    def claim(self, plan: Plan) -> None:
        """Make the folder ready for a plan: keep what the same plan wrote, and replace the rest."""
        self._protect_sources(plan)
        fingerprint, key, files = _fingerprint(plan), read_key(self.path), self._files()
        ours = _written_by_us(files, key["sources"].keys())
        litter = set(filter(_HALF_WRITTEN.fullmatch, files))
        if self.finished:
            goes_on = not self.force and not ours.isdisjoint(key["sources"])
            replaceable = self.force or files == litter
        else:
            goes_on = True
            replaceable = self.force or files == ours | litter
        if goes_on and key.get("plan") == fingerprint:
            self._remove(litter)
        elif replaceable:
            self.begin()
            in_the_way = files.intersection(p for item in plan.items for p in plan.paths(item))
            self._remove((ours | litter | in_the_way) - {MARKER})
            self._write_key(plan, fingerprint)
        else:
            self._refuse("holds a conversion of other sources or with other options")

    @property
    def finished(self) -> bool:
        return not (self.path / MARKER).exists()

    def begin(self) -> None:
        """From here until `finish`, nothing in the folder can be taken for a dataset."""
        write_text(self.path / MARKER, "Run the same `dnpy convert` again to finish this folder.\n")
        self._remove(p.name for p in self.path.glob("*.data") if _INDEX.fullmatch(p.name))

    def finish(self) -> None:
        (self.path / MARKER).unlink(missing_ok=True)

    def _refuse(self, cause: str) -> None:
        fix = "name a new folder, or give --force to replace the files that convert writes"
        raise DnpyError(cause, self.shown, help=fix)

    def _files(self) -> set[str]:
        return {
            Path(folder, name).relative_to(self.path).as_posix()
            for folder, _, names in os.walk(self.path)
            for name in names
        }

    def _remove(self, files: Iterable[str]) -> None:
        for name in list(files):
            (self.path / name).unlink(missing_ok=True)
        for top in (DATASET_FOLDER, LABELLING_FOLDER):
            for folder in (*self.path.glob(f"{top}/*/"), self.path / top):
                if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
                    folder.rmdir()

    def _protect_sources(self, plan: Plan) -> None:
        for folder in {os.path.dirname(item.source) for item in plan.items}:
            if Path(folder).resolve().is_relative_to(self.path):
                raise DnpyError("holds images to convert", self.shown, help="name another output")

    def _write_key(self, plan: Plan, fingerprint: str) -> None:
        patients = {item.patient: patient_of(item.slice) for item in plan.items if item.series}
        sources = {p: os.path.abspath(item.source) for item in plan.items for p in plan.paths(item)}
        write_key(self.path, sources, plan=fingerprint, patients=patients)


def _written_by_us(files: set[str], images: Set[str]) -> set[str]:
    """An image with XML beside it has become the user's: LabelImg needs it to show the boxes."""
    labels = {label_beside(image) for image in images if image.startswith(DATASET_FOLDER)}
    return {
        file
        for file in files
        if (file in images and f"{os.path.splitext(file)[0]}.xml" not in files)
        or file in labels
        or _INDEX.fullmatch(file)
    }


def _fingerprint(plan: Plan) -> str:
    """Changes whenever a file that the plan writes would."""
    digest = hashlib.sha256(repr((__version__, plan.options, plan.names)).encode())
    for item in plan.items:
        facts = item.path, secret(item), item.boxes, item.split, item.fold, item.model_labelled
        digest.update(ascii(facts).encode())
    # Slabs draw on slices that are not in the plan themselves.
    series = {id(item.series): item.series for item in plan.items if item.series}
    for slice in (slice for one in series.values() for slice in one.slices):
        status = os.stat(slice.path)
        digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()
