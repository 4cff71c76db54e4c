"""The account of what a conversion leaves out or changes, and why."""

from dataclasses import dataclass, field
from typing import NamedTuple

from darknet_py.errors import DnpyError

WITH_ITS_XML = "is in an XML that is left out"


class Entry(NamedTuple):
    """`reason` is the same for all cases of a kind; what differs is in `detail`."""

    file: str
    line: int | None
    reason: str
    detail: str = ""


@dataclass
class Ledger:
    files: int = 0
    boxes: int = 0
    """How many the sources hold."""
    files_left_out: list[Entry] = field(default_factory=list)
    """One entry for a file, or for a frame as `file#number`."""
    boxes_left_out: list[Entry] = field(default_factory=list)
    changes: list[Entry] = field(default_factory=list)
    """What is in the dataset, but not as its XML had it."""
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, file: str, reason: str, detail: str = "") -> None:
        self.files_left_out.append(Entry(file, None, reason, detail))

    def refuse(self, error: DnpyError) -> None:
        self.files_left_out.append(Entry(str(error.file), error.line, error.message, error.help))
