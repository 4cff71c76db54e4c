"""From a cfg with blocks to one that Darknet can read."""

import warnings

from darknet_py.cfg.document import Cfg, Section
from darknet_py.cfg.splice import Splice, replace_lines, splice
from darknet_py.errors import DnpyWarning
from darknet_py.network import Network


def expand(cfg: Cfg) -> Cfg:
    """Each block gives way to its layers, under its own lines as comments.

    References are renumbered, and every other byte stays.
    """
    blocks = Network.read(cfg).blocks
    # Once a block is gone, nothing could report what was wrong with it.
    for fault in (fault for block in blocks for fault in block.faults):
        finding = fault.finding(cfg.source)
        if fault.effect == "wrong":
            raise finding.error()
        warnings.warn(str(finding), DnpyWarning, stacklevel=2)
    if not blocks:
        return cfg

    index = {section.line: n for n, section in enumerate(cfg.sections[1:])}
    lines: dict[int, list[str]] = {}
    splices = []
    for block in blocks:
        lines |= _commented_out(cfg, block.section)
        n = index[block.section.line]
        splices.append(Splice(n, n + 1, "\n".join(map(str, block.drafts))))
    return splice(replace_lines(cfg, lines), splices)


def _commented_out(cfg: Cfg, section: Section) -> dict[int, list[str]]:
    """The block's lines as comments, then a bare header to hold its place."""
    numbers = [section.line, *(entry.line for entry in section.entries)]
    lines = {number: ["# " + cfg.lines[number - 1].rstrip("\r\n")] for number in numbers}
    last = numbers[-1]
    lines[last].append(section.header)
    if last < len(cfg.lines) and cfg.lines[last].strip():
        lines[last].append("")  # Or a comment right below would go when the header does.
    return lines
