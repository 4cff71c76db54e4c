"""A record of each finished series, by which a run goes on where the last one stopped."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from darknet_py.ct.series import Series
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, read_text, write_text

VERSION = 1
FOLDER = ".done"


def written_settings(path: Path) -> dict[str, Any] | None:
    """The settings in a lesions.json or pick.json. None if it is absent or someone else's."""
    with suppress(DnpyError, ValueError, RecursionError, TypeError, KeyError):
        settings = dict(json.loads(read_text(path, 1024 * MIB))["settings"])
        return settings if "dnpy" in settings else None
    return None


def protect_foreign(document: Path, *others: Path) -> None:
    """Refuse to replace these files, unless `document` shows that an earlier run wrote them."""
    present = [path for path in (*others, document) if path.exists()]
    if present and written_settings(document) is None:
        raise DnpyError("is not from dnpy and would be lost", present[0], help="use another -o")


class Journal:
    """A record holds only for the same settings and `context`, and unchanged source files."""

    def __init__(self, out: Path, settings: object) -> None:
        self.folder, self._settings = out / FOLDER, settings

    def recall(self, series: Series, context: object = None) -> Any:
        """What `record` was given, or None."""
        with suppress(DnpyError, OSError, ValueError, RecursionError, TypeError, KeyError):
            document = json.loads(read_text(self._path(series), 256 * MIB))
            if document["version"] == VERSION and document["fingerprint"] == self._fingerprint(
                series, context
            ):
                return document["result"]
        return None

    def record(self, series: Series, result: object, context: object = None) -> None:
        """Call it last, when the series' files are all written."""
        fingerprint = self._fingerprint(series, context)
        document = {"version": VERSION, "fingerprint": fingerprint, "result": result}
        write_text(self._path(series), json.dumps(document))

    def forget(self, series: Series) -> None:
        """Call it before any of the series' files is replaced."""
        self._path(series).unlink(missing_ok=True)

    def _path(self, series: Series) -> Path:
        return self.folder / f"{series.name}.json"

    def _fingerprint(self, series: Series, context: object) -> str:
        digest = hashlib.sha256(json.dumps([self._settings, context], sort_keys=True).encode())
        for slice in series.slices:
            status = os.stat(slice.path)
            digest.update(f"{slice.secret.hex()} {status.st_size} {status.st_mtime_ns}".encode())
        return digest.hexdigest()
