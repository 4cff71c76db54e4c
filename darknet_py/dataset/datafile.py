"""The `.data` file: `key=value` lines that name a dataset's other files."""

import os
import re
from dataclasses import dataclass
from typing import NamedTuple

from darknet_py.dataset.faults import Report, strict
from darknet_py.dataset.lines import numbered_lines
from darknet_py.dataset.lists import where_tried
from darknet_py.dataset.names import MAX_CLASSES
from darknet_py.dataset.paths import find_file
from darknet_py.errors import DnpyError, Finding, Severity
from darknet_py.files import StrPath
from darknet_py.wording import did_you_mean, quoted

SPLITS = ("train", "valid", "test")
PATH_KEYS = (*SPLITS, "difficult", "names", "labels", "backup")
KEYS = (*PATH_KEYS, "classes", "eval", "leaves", "map", "results", "savelast", "saveweights", "top")
MAX_LINES = 10_000

_COMMENT = re.compile(r"\s+[#;].*")


class Entry(NamedTuple):
    value: str
    line: int


@dataclass(frozen=True)
class DataFile:
    path: str
    entries: dict[str, Entry]
    report: Report = strict

    @classmethod
    def read(cls, path: StrPath, report: Report = strict) -> "DataFile":
        data = cls(os.fspath(path), {}, report)
        for number, line in numbered_lines(path):
            if number > MAX_LINES:
                raise DnpyError(f"has more lines than the limit of {MAX_LINES:,}", path)
            if (line := line.strip()) and line[0] not in "#;":
                data._add(number, line)
        return data

    @property
    def folders(self) -> tuple[str, str]:
        """What relative paths are tried against: this file's folder, then the working one."""
        return os.path.dirname(self.path), ""

    def classes(self) -> int | None:
        if not (entry := self.entries.get("classes")):
            return None
        match = re.fullmatch(r"([0-9]{1,9})\s*(?:[#;].*)?", entry.value)
        if match and 0 < int(match[1]) <= MAX_CLASSES:
            return int(match[1])
        message = f"classes is {quoted(entry.value)}, not a number from 1 to {MAX_CLASSES:,}"
        self.fault(entry.line, "data-syntax", "error", message, "write the number of classes")
        return None

    def find(self, key: str) -> str | None:
        """The file that a key names, if the key and the file both exist."""
        entry = self.entries.get(key)
        return find_file(entry.value, self.folders) if entry else None

    def file(self, key: str) -> str | None:
        """As `find`, but a missing file is a fault."""
        if not (found := self.find(key)) and (entry := self.entries.get(key)):
            message = f"there is no file {quoted(entry.value)}"
            help = f"correct the path{where_tried(entry.value, self.folders)}"
            self.fault(entry.line, "missing-file", "error", message, help)
        return found

    def fault(
        self, line: int | None, code: str, severity: Severity, message: str, help: str
    ) -> None:
        self.report(Finding(self.path, line, code, severity, message, help))

    def _add(self, number: int, line: str) -> None:
        key, equals, value = (part.strip() for part in line.partition("="))
        if not equals:
            message = f"{quoted(line)} is not a `key=value` line"
            help = "a .data file has lines such as `classes=2` and `train=train.txt`"
            self.fault(number, "data-syntax", "error", message, help)
        elif key not in KEYS:
            near = did_you_mean(key, KEYS)
            help = f"write `{near}`" if near else f"the keys are {', '.join(KEYS)}"
            message = f"no fork reads the key {quoted(key)}"
            self.fault(number, "data-key", "error" if near else "warning", message, help)
        elif key in self.entries:
            message = f"`{key}` is already set on line {self.entries[key].line}, which wins"
            self.fault(number, "data-key", "warning", message, "remove one of the two")
        elif key in PATH_KEYS and _COMMENT.search(value) and not find_file(value, self.folders):
            message = "Darknet would read the comment as part of the path"
            self.fault(number, "data-comment", "error", message, "move it to a line of its own")
            self.entries[key] = Entry(_COMMENT.sub("", value), number)
        elif value:
            self.entries[key] = Entry(value, number)
