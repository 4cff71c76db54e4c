"""Changing a cfg in place: values, lines and runs of layers. All other bytes stay as they are.

Nothing here builds the network, so a block counts as one layer, and a faulty cfg can be changed.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from darknet_py.cfg.document import Cfg, Entry, Section
from darknet_py.cfg.options import References
from darknet_py.errors import DnpyError
from darknet_py.layers import LAYERS

_ENTRY = re.compile(r"(?P<key>[^=]*=[ \t]*)(?P<value>[^#;]*)(?P<comment>.*)")
_INTEGER = re.compile(r"([-+][ \t]*)?[0-9]+")


class Setting(NamedTuple):
    """A value for a key of one of the cfg's sections. `None` removes the key."""

    section: Section
    key: str
    value: object


class Splice(NamedTuple):
    """The sections of `text` take the place of layers `start` to `stop - 1`.

    References in `text` are written as if it alone stood at `start`. A reference to the last
    replaced layer goes to the last new one or, if `text` is empty, to the layer before.
    """

    start: int
    stop: int
    text: str = ""
    readers: Collection[int] = ()
    """Later layers whose references to layer `start - 1` go to the last new layer as well."""


def set_values(cfg: Cfg, settings: Iterable[Setting]) -> Cfg:
    """Spacing and trailing comments are kept. A new key follows the section's last entry."""
    lines: dict[int, list[str]] = {}
    latest = {(setting.section.line, setting.key): setting for setting in settings}
    for section, key, value in latest.values():
        entries = [entry for entry in section.entries if entry.key == key]
        if value is None:
            for entry in entries:
                lines.setdefault(entry.line, [""])[0] = ""
        elif entry_in_use := section.find(key):
            line = _with_value(_bare(cfg, entry_in_use.line), str(value))
            lines.setdefault(entry_in_use.line, [""])[0] = line
        else:
            last = _last_entry(section)
            indent = re.match(r"[ \t]*", _bare(cfg, last))
            equals = " = " if " = " in _bare(cfg, last) else "="
            line = f"{indent[0] if indent else ''}{key}{equals}{value}"
            lines.setdefault(last, [_bare(cfg, last)]).append(line)
    return replace_lines(cfg, {n: list(filter(None, new)) for n, new in lines.items()})


def replace_lines(cfg: Cfg, lines: Mapping[int, Iterable[str]]) -> Cfg:
    """Each numbered line gives way to any number of others, which take its line end."""
    pieces, end = [], "\n"
    for number, line in enumerate(cfg.lines, 1):
        bare = line.rstrip("\r\n")
        end = line[len(bare) :] or end
        pieces += [new + end for new in lines.get(number, [bare])]
    if pieces and not cfg.text.endswith(("\r", "\n")):
        pieces[-1] = pieces[-1].rstrip("\r\n")
    return Cfg("".join(pieces), cfg.source, cfg.bom)


def splice(cfg: Cfg, splices: Iterable[Splice]) -> Cfg:
    """Apply splices that do not overlap. Every reference still names the layer that it named."""
    ordered = sorted(splices, key=lambda each: each[:2])
    layers = cfg.sections[1:]
    texts = [Cfg(each.text.strip("\r\n"), cfg.source) for each in ordered]
    own, result = _new_indices(len(layers), ordered, [len(text.sections) for text in texts])
    lines: dict[int, list[str]] = {}

    handed_on, shift = {}, 0
    for each, text in zip(ordered, texts, strict=True):
        first, size = each.start + shift, len(text.sections)
        shift += size - (each.stop - each.start)
        handed_on |= {(reader, each.start - 1): first + size - 1 for reader in each.readers}
        new = {}
        for offset, section in enumerate(text.sections):
            targets = _Targets(each.start + offset, first + offset, result, each.start, first)
            new |= dict(_renumbered(text, section, targets))
        body = [new.get(n, _bare(text, n)) for n in range(1, len(text.lines) + 1)]
        _put(cfg, each, body, lines)

    for index, section in enumerate(layers):
        if index in own:
            targets = _Targets(index, own[index], result, index, own[index], handed_on)
            for number, line in _renumbered(cfg, section, targets):
                lines.setdefault(number, [line])[0] = line
    return replace_lines(cfg, lines)


def references(section: Section) -> Iterator[tuple[Entry, tuple[int, ...]]]:
    """The entries that name other layers, each with its numbers as they are written."""
    options = LAYERS[section.name].options if section.name in LAYERS else {}
    for key in dict.fromkeys(entry.key for entry in section.entries):
        if isinstance(option := options.get(key), References) and (entry := section.find(key)):
            yield entry, option.read(entry, lambda *_: None)


class _Targets(NamedTuple):
    """Where the references of one layer lead after the splices."""

    old: int
    new: int
    result: Mapping[int, int]
    old_start: int
    """From here on, layers move together with this one, the first of them to `new_start`."""
    new_start: int
    handed_on: Mapping[tuple[int, int], int] = {}

    def follow(self, reference: int) -> int | None:
        """The reference as it must now be written, or None if its layer is gone."""
        target = reference if reference >= 0 else self.old + reference
        if target < 0:  # A faulty reference stays faulty.
            return target - self.new
        if target >= self.old_start:
            moved = target - self.old_start + self.new_start
        else:
            moved = self.handed_on.get((self.old, target), self.result.get(target, -1))
        if moved < 0:
            return None
        return moved if reference >= 0 else moved - self.new


def _new_indices(
    count: int, splices: list[Splice], sizes: list[int]
) -> tuple[dict[int, int], dict[int, int]]:
    """By old index: where each remaining layer goes, and which layer now gives each result."""
    own: dict[int, int] = {}
    result: dict[int, int] = {}
    done = shift = 0
    for each, size in zip([*splices, Splice(count, count)], [*sizes, 0], strict=True):
        if not done <= each.start <= each.stop <= count:
            raise ValueError(f"layers {each.start} to {each.stop} overlap others, or do not exist")
        own |= {index: index + shift for index in range(done, each.start)}
        shift += size - (each.stop - each.start)
        done = each.stop
        if each.stop > each.start:
            result[done - 1] = done - 1 + shift
    return own, result | own


def _renumbered(cfg: Cfg, section: Section, targets: _Targets) -> Iterator[tuple[int, str]]:
    for entry, numbers in references(section):
        line = _bare(cfg, entry.line)
        items = re.split("[#;]", entry.typed)[0].strip().split(",")
        for place, number in enumerate(numbers[: len(items)]):
            new = targets.follow(number)
            if new is None:
                message = f"layer {targets.old} reads a layer that would be gone"
                help = f"first change {entry.key}={entry.value}, or remove this layer too"
                raise DnpyError(message, cfg.source, entry.line, help)
            if new != number:
                items[place] = _INTEGER.sub(str(new), items[place], count=1)
        yield entry.line, _with_value(line, ",".join(items))


def _put(cfg: Cfg, each: Splice, body: list[str], lines: dict[int, list[str]]) -> None:
    """Record the lines that one splice changes. One blank line comes and goes with a layer."""
    if each.start == each.stop and body:
        last = _last_line(cfg, cfg.sections[each.start])
        lines.setdefault(last, [_bare(cfg, last)]).extend(["", *body])
    for section in cfg.sections[each.start + 1 : each.stop + 1]:
        first, last = section.line, _last_line(cfg, section)
        if not body and not cfg.lines[first - 2].strip():
            first -= 1
        lines |= {number: [] for number in range(first, last + 1)}
        lines[first], body = body, []


def _last_line(cfg: Cfg, section: Section) -> int:
    """Comments right under a section's entries are its own, unless they touch the next header."""
    last = end = _last_entry(section)
    while end < len(cfg.lines) and cfg.lines[end].lstrip().startswith(("#", ";")):
        end += 1
    return last if end < len(cfg.lines) and cfg.lines[end].strip() else end


def _last_entry(section: Section) -> int:
    return section.entries[-1].line if section.entries else section.line


def _bare(cfg: Cfg, number: int) -> str:
    return cfg.lines[number - 1].rstrip("\r\n")


def _with_value(line: str, value: str) -> str:
    match = _ENTRY.match(line)
    assert match, "an entry with a value has an equals sign"
    gap = match["value"][len(match["value"].rstrip(" \t")) :]
    return match["key"] + value + gap + match["comment"]
