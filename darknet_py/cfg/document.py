"""A cfg file as its raw lines, and as the sections and entries that Darknet reads in them."""

import codecs
import io
from typing import NamedTuple, Self

from darknet_py.errors import DnpyError
from darknet_py.files import MIB, StrPath, decode, read_bytes, write_bytes

MAX_BYTES = 4 * MIB
MAX_LINES = 200_000
MAX_KEYS = 1000
"""Different ones. The forks know about 200, and each other one costs a search for its spelling."""

# Darknet deletes these everywhere, also inside keys and values (utils.c, strip).
_BLANKS = str.maketrans("", "", " \t\r\n")


class Entry(NamedTuple):
    """A `key=value` line. `value` is as Darknet sees it: no blanks, and any comment still on."""

    key: str
    value: str
    line: int
    typed: str
    """The value with its inner blanks, as its author typed it."""


class Section(NamedTuple):
    """A header, such as `[net]`, and the entries under it, duplicates included."""

    header: str
    line: int
    entries: tuple[Entry, ...]

    @property
    def name(self) -> str:
        return self.header[1:].partition("]")[0]

    def find(self, key: str) -> Entry | None:
        """The entry that Darknet uses, which is the first. It drops a key with no value."""
        return next((entry for entry in self.entries if entry.key == key and entry.value), None)


class Cfg:
    """An unchanging document; `bytes(cfg)` is exactly what was read. Lines count from 1."""

    def __init__(self, text: str, source: str = "<cfg>", bom: bool = False) -> None:
        self.text, self.source, self.bom = text, source, bom
        self.lines = tuple(io.StringIO(text, newline=""))
        """Each with its own line end."""
        if len(self.lines) > MAX_LINES:
            raise DnpyError(f"has more than the limit of {MAX_LINES:,} lines", source)
        preamble, *sections = _sections(self.lines)
        if len({entry.key for section in sections for entry in section.entries}) > MAX_KEYS:
            message = f"has more than the limit of {MAX_KEYS:,} different keys"
            raise DnpyError(message, source, help="check that this is a cfg")
        self.sections = tuple(sections)
        self.strays = preamble.entries
        """Entries ahead of the first section, which crash Darknet."""

    @classmethod
    def read(cls, path: StrPath) -> Self:
        return cls.from_bytes(read_bytes(path, MAX_BYTES), str(path))

    @classmethod
    def from_bytes(cls, data: bytes, source: str = "<cfg>") -> Self:
        return cls(decode(data, source), source, data.startswith(codecs.BOM_UTF8))

    def write(self, path: StrPath) -> None:
        write_bytes(path, bytes(self))

    def __bytes__(self) -> bytes:
        return self.text.encode("utf-8-sig" if self.bom else "utf-8", "surrogateescape")

    def __str__(self) -> str:
        return self.text


def _sections(lines: tuple[str, ...]) -> list[Section]:
    """Every section, after a nameless one for whatever comes first."""
    found: list[tuple[str, int, list[Entry]]] = [("", 0, [])]
    for number, line in enumerate(lines, 1):
        bare = line.translate(_BLANKS)
        if bare.startswith("["):
            found.append((bare, number, []))
        elif bare and bare[0] not in "#;":
            key, _, value = bare.partition("=")
            found[-1][2].append(Entry(key, value, number, line.partition("=")[2].strip()))
    return [Section(header, number, tuple(entries)) for header, number, entries in found]
