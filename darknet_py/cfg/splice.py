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
    # By number: what the line itself becomes ("" if it goes), then the lines added after it.
    lines: dict[int, list[str]] = {}
    latest = {(setting.section.line, setting.key): setting for setting in settings}
    for section, key, value in latest.values():
        if value is None:
            for entry in (entry for entry in section.entries if entry.key == key):
                lines.setdefault(entry.line, [""])[0] = ""
        elif entry_in_use := section.find(key):
            line = _with_value(_bare(cfg, entry_in_use.line), str(value))
            lines.setdefault(entry_in_use.line, [""])[0] = line
        else:
            last = _last_entry(section)
            model = _bare(cfg, last)
            indent, equals = model.removesuffix(model.lstrip()), " = " if " = " in model else "="
            lines.setdefault(last, [model]).append(f"{indent}{key}{equals}{value}")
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
    texts = [Cfg(each.text.strip("\r\n"), cfg.source) for each in ordered]
    sizes = [len(text.sections) for text in texts]
    staying, results, firsts = _new_indices(len(cfg.sections[1:]), ordered, sizes)

    lines: dict[int, list[str]] = {}
    handed_on: dict[tuple[int, int], int] = {}
    for each, text, first in zip(ordered, texts, firsts, strict=False):
        last = first + len(text.sections) - 1
        handed_on |= {(reader, each.start - 1): last for reader in each.readers}
        body = [line.rstrip("\r\n") for line in text.lines]
        for offset, section in enumerate(text.sections):
            targets = _Targets(each.start + offset, first + offset, results, each.start)
            for number, line in _renumbered(text, section, targets):
                body[number - 1] = line
        _put(cfg, each, body, lines)

    for old, new in staying.items():
        targets = _Targets(old, new, results, old, handed_on)
        for number, line in _renumbered(cfg, cfg.sections[old + 1], targets):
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
    results: Mapping[int, int]
    group: int
    """The layers from this index on move together with this one."""
    handed_on: Mapping[tuple[int, int], int] = {}

    def follow(self, reference: int) -> int | None:
        """The reference as it must now be written, or None if its layer is gone."""
        target = reference if reference >= 0 else self.old + reference
        if target < 0:  # A faulty reference stays faulty.
            return target - self.new
        if target >= self.group:
            moved = target + self.new - self.old
        else:
            moved = self.handed_on.get((self.old, target), self.results.get(target, -1))
        if moved < 0:
            return None
        return moved if reference >= 0 else moved - self.new


def _new_indices(
    count: int, splices: list[Splice], sizes: list[int]
) -> tuple[dict[int, int], dict[int, int], list[int]]:
    """Where each old layer that stays goes, who gives each old result, and where texts start."""
    staying: dict[int, int] = {}
    results, firsts = {}, []
    done = shift = 0
    for each, size in zip([*splices, Splice(count, count)], [*sizes, 0], strict=True):
        if not done <= each.start <= each.stop <= count:
            raise ValueError(f"layers {each.start} to {each.stop} overlap others, or do not exist")
        staying |= {index: index + shift for index in range(done, each.start)}
        firsts.append(each.start + shift)
        shift += size - (each.stop - each.start)
        done = each.stop
        if each.stop > each.start:
            results[done - 1] = done - 1 + shift
    return staying, results | staying, firsts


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
