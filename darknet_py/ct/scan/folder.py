"""The folder that a scan writes."""

import json
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from darknet_py import extras
from darknet_py.ct.scan import report
from darknet_py.ct.scan.findings import UNREADABLE, Entry, Findings, unreadable_entry
from darknet_py.ct.scan.journal import Journal, protect_foreign
from darknet_py.ct.scan.search import Search
from darknet_py.ct.scan.sources import Source, Sources
from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, read_bytes, write_bytes, write_text

VERSION = 1
REPORT, INDEX, TABLE, DOCUMENT = "report.html", "index.html", "lesions.csv", "lesions.json"


class Result(NamedTuple):
    source: Source
    entry: Entry
    faults: list[DnpyError]
    """With their paths, which the entry lacks."""
    reused: bool = False


class ScanFolder:
    """Take every result of `scan`, then give them to `finish`."""

    def __init__(
        self, path: StrPath, search: Search, classes: Sequence[int] = (), dicom: bool = False
    ) -> None:
        """`classes` are those that are lesions; empty means all. `dicom` adds DICOM results."""
        if dicom:
            extras.require("highdicom")
        self.path, self.search, self.classes, self.dicom = Path(path), search, classes, dicom
        names = search.model.names
        self.settings = search.settings | {"classes": [names[i] for i in classes] or list(names)}
        self._journal = Journal(self.path, self.settings)
        protect_foreign(*(self.path / name for name in (DOCUMENT, REPORT, INDEX, TABLE)))

    def scan(
        self, sources: Sources, advance: Callable[[int], None] = lambda slices: None
    ) -> Iterator[Result]:
        """Write each series' files. `advance` is told how many more slices are done."""
        for source in sources.items:
            yield self._scan(source, advance)

    def finish(self, results: Sequence[Result]) -> dict[str, Any]:
        """Write the files over all series, and return what lesions.json holds."""
        entries = [result.entry for result in results]
        document = {"version": VERSION, "settings": self.settings, "series": entries}
        # First, as it marks the others as ours.
        write_text(self.path / DOCUMENT, json.dumps(document, indent=1) + "\n")
        index = report.index_page(entries, self.settings)
        only = entries[0]["report"] if len(entries) == 1 else None
        write_bytes(self.path / INDEX, index)
        write_bytes(self.path / REPORT, read_bytes(self.path / only, 2048 * MIB) if only else index)
        write_text(self.path / TABLE, report.csv(entries))
        return document

    def _scan(self, source: Source, advance: Callable[[int], None]) -> Result:
        series = source.series
        if series is None:
            return Result(source, unreadable_entry(source), source.faults)
        context = series.patient, [fault.message for fault in source.faults]
        if (entry := self._journal.recall(series, context)) and self._is_whole(entry):
            advance(len(series.slices))
            return Result(source, entry, source.faults, reused=True)

        findings = Findings.of(self.search, series, self.classes, source.faults, advance)
        self._journal.forget(series)
        for stale in (f"series/{series.name}.html", f"dicom/{series.name}-*.dcm"):
            for path in self.path.glob(stale):
                path.unlink()
        result = self._write(source, findings)
        # What could not be decoded may be next time, when a decoder has been installed.
        if result.faults == source.faults:
            self._journal.record(series, result.entry, context)
        return result

    def _is_whole(self, entry: Entry) -> bool:
        """Whether a recorded result has all the files that this run would write."""
        files = entry["report"], *entry["dicom"]
        present = all((self.path / name).is_file() for name in files)
        return present and bool(entry["dicom"] or not self.dicom)

    def _write(self, source: Source, findings: Findings) -> Result:
        entry, faults = findings.entry(), list(findings.faults)
        if entry["status"] == UNREADABLE:
            return Result(source, entry, faults)
        if self.dicom:
            from darknet_py.ct.scan.dicom import write_results

            try:
                names = write_results(findings, self.path / "dicom")
                entry["dicom"] = [f"dicom/{name}" for name in names]
            except DnpyError as error:
                faults.append(error)
                entry["notes"].append(f"There are no DICOM results: a source {error.message}.")
        entry["report"] = f"series/{source.name}.html"
        write_bytes(self.path / entry["report"], report.series_page(findings, entry, self.settings))
        return Result(source, entry, faults)
