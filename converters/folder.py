"""The output folder: whose it is, whether it is finished, and the key that lies beside it."""

import hashlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from converters.naming import DATASET_FOLDER, LABELLING_FOLDER, secret
from converters.plan import Plan
from darknet_py import __version__
from darknet_py.ct.series import patient_of
from darknet_py.dataset.paths import label_beside
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_text, staged, write_text

KEY_VERSION = 1
MARKER = "INCOMPLETE"
SHEET = "contact-sheet.jpg"

_INDEX = re.compile(
    r"obj\.(data|names)|(train|valid|test)\.txt|dataset\.json|fold\d+(\.data|-train\.txt|-valid\.txt)"
    rf"|{MARKER}|{re.escape(SHEET)}"
)
_HALF_WRITTEN = re.compile(r"(.*/)?\.[0-9a-f]{12}\.partial[.\w]*")


class OutputFolder:
    """The key maps the images to their sources, and so also lists the files that are ours."""

    def __init__(self, path: StrPath, force: bool) -> None:
        self.shown, self.path, self.force = path, Path(path).resolve(), force
        if not self.path.name or (self.path.exists() and not self.path.is_dir()):
            raise DnpyError("cannot be the output folder", path, help="name a new folder")
        self.key = self.path.with_name(f"{self.path.name}.key.json")
        if self.key.exists() and not force and self._read_key() is None:
            fix = "move it, name another output, or give --force"
            raise DnpyError("is in the way of the key to the pseudonyms", self.key, help=fix)
        if not force and not self.key.exists() and any(self.path.glob("*")):
            self._refuse()

    def claim(self, plan: Plan) -> None:
        """Make the folder ready for a plan: keep what the same plan wrote, and replace the rest."""
        inside = f"{self.path}{os.sep}"
        for folder in {os.path.dirname(item.source) for item in plan.items}:
            if f"{os.path.realpath(folder)}{os.sep}".startswith(inside):
                raise DnpyError("holds images to convert", self.shown, help="name another output")
        fingerprint = _fingerprint(plan)
        old, files = self._read_key() or {"images": {}}, self._files()
        images = old["images"].keys()
        labels = {label_beside(image) for image in images if image.startswith(DATASET_FOLDER)}
        ours = {f for f in files if f in images or f in labels or _INDEX.fullmatch(f)}
        litter = set(filter(_HALF_WRITTEN.fullmatch, files))
        started = MARKER in files or not ours.isdisjoint(images)
        resumes = started and old.get("plan") == fingerprint and not self.force
        abandoned = MARKER in files and files == ours | litter
        if files - litter and not (resumes or abandoned or self.force):
            self._refuse()
        self._remove(litter)
        if not resumes:
            self.begin()
            self._remove(
                (ours | (files & {p for i in plan.items for p in plan.paths(i)})) - {MARKER}
            )
            self._write_key(plan, fingerprint)

    @property
    def finished(self) -> bool:
        return not (self.path / MARKER).exists()

    def begin(self) -> None:
        """From here until `finish`, nothing in the folder can be taken for a dataset."""
        write_text(self.path / MARKER, "Run the same `dnpy convert` again to finish this folder.\n")
        self._remove(p.name for p in self.path.glob("*.data") if _INDEX.fullmatch(p.name))

    def finish(self) -> None:
        (self.path / MARKER).unlink(missing_ok=True)

    def _refuse(self) -> None:
        fix = "name a new folder, or give --force to replace the files that convert writes"
        raise DnpyError("holds something other than this conversion", self.shown, help=fix)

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

    def _read_key(self) -> dict[str, Any] | None:
        try:
            key = json.loads(read_text(self.key, 1024 * MIB))
        except (DnpyError, ValueError, RecursionError):
            return None
        sound = isinstance(key, dict) and isinstance(key.get("images"), dict) and "plan" in key
        return dict(key) if sound and key.get("version") == KEY_VERSION else None

    def _write_key(self, plan: Plan, fingerprint: str) -> None:
        key = {
            "version": KEY_VERSION,
            "plan": fingerprint,
            "patients": {i.patient: patient_of(i.slice) for i in plan.items if i.series},
            "images": {p: os.path.abspath(i.source) for i in plan.items for p in plan.paths(i)},
        }
        with staged(self.key) as temporary:
            temporary.touch(0o600)
            with open(temporary, "w", encoding="ascii") as file:
                json.dump(key, file, indent=1)


def _fingerprint(plan: Plan) -> str:
    """Changes whenever a file that the plan writes would."""
    digest = hashlib.sha256(repr((__version__, plan.options, plan.names)).encode())
    for item in plan.items:
        marked = item.annotation and item.annotation.model_labelled
        facts = item.path, secret(item), item.boxes, item.split, item.fold, marked
        digest.update(ascii(facts).encode())
    # Slabs draw on slices that are not in the plan themselves.
    series = {id(item.series): item.series for item in plan.items if item.series}
    for slice in (slice for one in series.values() for slice in one.slices):
        status = os.stat(slice.path)
        digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
    return digest.hexdigest()
