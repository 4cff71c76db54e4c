"""Typed cfg keys. A section's class declares each once: its type, default and forks."""

import math
import re
from collections.abc import Callable, Collection, Iterable
from functools import lru_cache
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Self, TypeVar, overload

from darknet_py.cfg.document import Entry, Section
from darknet_py.errors import Finding
from darknet_py.wording import did_you_mean, quoted

T = TypeVar("T")
N = TypeVar("N", int, float)

FORKS = ("alexeyab", "pjreddie", "hank-ai")
NEWER = ("alexeyab", "hank-ai")
OLDER = ("alexeyab", "pjreddie")
ALEXEYAB = ("alexeyab",)
PJREDDIE = ("pjreddie",)

Effect = Literal["shapeless", "wrong", "unsupported", "harmless"]
"""What a fault does to a network.

shapeless    It cannot be built or counted.
wrong        It can be counted, but would not compute what its author meant.
unsupported  It is sound and can be counted, but dnpy does not run it.
harmless     It runs, as Darknet would run it.
"""


class Fault(NamedTuple):
    line: int | None
    code: str
    effect: Effect
    message: str
    help: str

    def finding(self, file: str) -> Finding:
        severity: Literal["error", "warning"] = (
            "error" if self.effect in ("shapeless", "wrong") else "warning"
        )
        return Finding(file, self.line, self.code, severity, self.message, self.help)


Report = Callable[[str, Effect, str, str], None]
"""Takes the code, effect, message and help of a fault in the entry that is being read."""


class Option(Generic[T]):
    """A key whose value is the attribute of the same name, less any trailing underscore."""

    def __init__(self, default: T, forks: Collection[str] = FORKS) -> None:
        self.default, self.forks = default, forks

    def __set_name__(self, owner: type, name: str) -> None:
        self.attribute, self.key = name, name.rstrip("_")

    @overload
    def __get__(self, instance: None, owner: type) -> Self: ...
    @overload
    def __get__(self, instance: object, owner: type) -> T: ...
    def __get__(self, instance: object, owner: type) -> Self | T:
        # A value that was read lies in the instance's own dict, and hides this.
        return self if instance is None else self.default

    def read(self, entry: Entry, report: Report) -> T:
        raise NotImplementedError


class Int(Option[int]):
    """`within` is given where a value outside it leaves the network without a shape."""

    def __init__(
        self, default: int, forks: Collection[str] = FORKS, within: range | None = None
    ) -> None:
        super().__init__(default, forks)
        self.within = within

    def read(self, entry: Entry, report: Report) -> int:
        text = _uncommented(entry, report)
        value = _number(int, text, report)
        if self.within is None or value in self.within:
            return value
        report(
            "out-of-range",
            "shapeless",
            f"{self.key} cannot be {text if text == str(value) else quoted(text)}",
            f"use a value from {self.within[0]} to {self.within[-1]:,}",
        )
        return self.default


POSITIVE = range(1, 1 << 30)
NATURAL = range(1 << 30)


class Flag(Option[bool]):
    def __init__(self, forks: Collection[str] = FORKS, default: bool = False) -> None:
        super().__init__(default, forks)

    def read(self, entry: Entry, report: Report) -> bool:
        return _number(int, _uncommented(entry, report), report) != 0


class Float(Option[float]):
    def read(self, entry: Entry, report: Report) -> float:
        return _number(float, _uncommented(entry, report), report)


class Numbers(Option[tuple[N, ...]]):
    """A list, empty by default. Darknet finds its length by counting commas.

    With `exact` the length matters, and with `comments` Darknet stops counting at a `#`.
    """

    def __init__(
        self,
        kind: type[N],
        forks: Collection[str] = FORKS,
        exact: bool = False,
        comments: bool = True,
    ) -> None:
        super().__init__((), forks)
        self.kind: type[N] = kind
        self.exact, self.comments = exact, comments

    def read(self, entry: Entry, report: Report) -> tuple[N, ...]:
        text = _uncommented(entry, report)
        in_comment = not self.comments and "," in entry.value.partition("#")[2]
        if text.endswith(",") or in_comment:
            report(
                "stray-comma",
                "wrong" if self.exact else "harmless",
                f"Darknet counts every comma, so it reads one more value for {self.key}",
                "move the comment to a line of its own" if in_comment else "remove the last comma",
            )
        return tuple(_number(self.kind, item, report) for item in text.rstrip(",").split(","))


class References(Numbers[int]):
    """Earlier layers: counted back from this one if negative, else from the first."""

    def __init__(self, forks: Collection[str] = FORKS, many: bool = False) -> None:
        super().__init__(int, forks, exact=many, comments=not many)
        self.most = 256 if many else 1

    def read(self, entry: Entry, report: Report) -> tuple[int, ...]:
        values = super().read(entry, report)
        if len(values) > self.most:
            message = f"{self.key} names {len(values)} layers, but takes {self.most} at most"
            report("out-of-range", "wrong", message, "remove the rest")
        return values[: self.most]


class Word(Option[str]):
    """One of `words`. For any other, Darknet goes on with `fallback`, often silently."""

    def __init__(
        self,
        default: str,
        words: Collection[str],
        forks: Collection[str] = FORKS,
        fallback: str | None = None,
        effect: Effect = "wrong",
    ) -> None:
        super().__init__(default, forks)
        self.words, self.fallback, self.effect = words, fallback or default, effect

    def read(self, entry: Entry, report: Report) -> str:
        if entry.value in self.words:
            return entry.value
        word = re.split("[#;]", entry.value)[0]
        if word in self.words:
            message = (
                f"Darknet keeps the comment as part of the value, so it does not read {word} here"
            )
            report("comment-in-value", self.effect, message, "move it to a line of its own")
            return word
        meant = did_you_mean(word, self.words)
        report(
            "unknown-activation" if self.key.endswith("activation") else "unknown-value",
            self.effect,
            f"unknown {self.key} {quoted(entry.value)}; Darknet would use {self.fallback}",
            f"write {self.key}={meant}" if meant else f"use one of {', '.join(self.words)}",
        )
        return self.fallback


class Text(Option[str]):
    """A file name."""

    def __init__(self, forks: Collection[str] = FORKS) -> None:
        super().__init__("", forks)

    def read(self, entry: Entry, report: Report) -> str:
        return entry.value


class Options:
    """A section read through the options that its class declares."""

    options: ClassVar[dict[str, Option[Any]]] = {}

    def __init_subclass__(cls) -> None:
        members = (value for base in reversed(cls.__mro__) for value in vars(base).values())
        cls.options = {value.key: value for value in members if isinstance(value, Option)}

    def __init__(self, section: Section) -> None:
        self.section = section
        self.faults: list[Fault] = []
        self.given: dict[str, Entry] = {}
        """The entries that took effect."""
        for entry in section.entries:
            self._read(entry)

    def line_of(self, *keys: str) -> int:
        """The line of the first of these keys that is given, or else of the header."""
        return next((self.given[key].line for key in keys if key in self.given), self.section.line)

    def changed(self, keys: Iterable[str]) -> list[str]:
        """Those of the keys that are set to something other than their default."""
        given = (self.options[key] for key in keys if key in self.given)
        return [option.key for option in given if getattr(self, option.attribute) != option.default]

    def fault(self, key: str, code: str, effect: Effect, message: str, help: str) -> None:
        self.faults.append(Fault(self.line_of(key), code, effect, message, help))

    def _read(self, entry: Entry) -> None:
        def report(code: str, effect: Effect, message: str, help: str) -> None:
            fault = Fault(entry.line, code, effect, message, help)
            # One message a line and cause, however long a list it holds.
            if not self.faults or self.faults[-1][:2] != fault[:2]:
                self.faults.append(fault)

        key = entry.key
        if key not in self.options:
            meant = _nearest_key(key[:80], tuple(self.options))
            message = f"{quoted(key)} is not a key of [{self.section.name}], and is ignored"
            report("unknown-key", "harmless", message, f"write {meant}" if meant else "remove it")
        elif not entry.value:
            message = f"{key} has no value, and is ignored"
            report("missing-value", "harmless", message, f"write {key}=VALUE, or remove it")
        elif key in self.given:
            message = f"{key} is already set on line {self.given[key].line}, and the first one wins"
            report("duplicate-key", "harmless", message, "remove one of them")
        else:
            self.given[key] = entry
            option = self.options[key]
            setattr(self, option.attribute, option.read(entry, report))


_nearest_key = lru_cache(maxsize=1 << 14)(did_you_mean)

_PREFIXES = {
    int: re.compile(r"[-+]?[0-9]+"),
    float: re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?"),
}
_SPLIT_NUMBER = re.compile(r"[0-9.][ \t]+[0-9.]")


def _uncommented(entry: Entry, report: Report) -> str:
    text = entry.value.partition("#")[0]
    if _SPLIT_NUMBER.search(re.split("[#;]", entry.typed)[0]):
        message = f"Darknet deletes spaces, so it reads {entry.key} as {quoted(text)}"
        report("space-in-number", "wrong", message, "put a comma between numbers")
    return text


def _number(kind: type[N], text: str, report: Report) -> N:
    """The longest numeric prefix, as C's atoi and atof read it."""
    match = _PREFIXES[kind].match(text)
    if not match or not math.isfinite(float(match[0])) or len(match[0]) > 40:
        message = f"{quoted(text)} is not a number that Darknet can read"
        report("not-a-number", "wrong", message, "write a plain number")
        return kind(0)
    if match.end() < len(text):
        message = f"Darknet reads {quoted(text)} as {match[0]}"
        wanted = "a whole number" if kind is int else "a number, with a point for decimals"
        report("junk-after-number", "harmless", message, f"write {wanted}")
    return kind(match[0])
