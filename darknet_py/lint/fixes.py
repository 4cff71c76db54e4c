"""Apply the fixes that have one right answer."""

import io
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence

from darknet_py.errors import Finding
from darknet_py.files import MIB, StrPath, read_bytes, staged
from darknet_py.lint.catalogue import RULES
from darknet_py.lint.rule import Rule
from darknet_py.lint.runner import lint

MAX_BYTES = 256 * MIB
MAX_ROUNDS = 5


def fix_all(
    paths: Sequence[StrPath], weights: StrPath | None = None, fork: str | None = None
) -> list[Finding]:
    """Lint and fix in turn, as one fix can uncover another fault. Returns what was fixed."""
    fixed: list[Finding] = []
    for _ in range(MAX_ROUNDS):
        if not (mended := fix(lint(paths, weights, fork, decode=False))):
            break
        fixed += mended
    return fixed


def fix(findings: Iterable[Finding]) -> list[Finding]:
    """Change the files in place, and return the findings that were fixed."""
    fixed: list[Finding] = []
    to_edit: dict[str, list[Finding]] = defaultdict(list)
    for finding in dict.fromkeys(findings):
        rule = RULES[finding.code]
        if rule.edit is not Rule.edit:
            to_edit[finding.file].append(finding)
        elif rule.repair(finding):
            fixed.append(finding)
    for file, found in to_edit.items():
        fixed += _edit(file, found)
    return fixed


def _edit(file: str, findings: list[Finding]) -> list[Finding]:
    """Every byte that no fix touches stays, the BOM and line ends included."""
    text = read_bytes(file, MAX_BYTES).decode("utf-8", "surrogateescape")
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    lines = dict(enumerate([bom, *io.StringIO(text[len(bom) :], newline="")]))
    fixed: dict[int | None, Finding] = {}
    for finding in findings:
        # A second fault on a line waits for the next round, which sees that line as it then is.
        if finding.line in fixed:
            continue
        edits = RULES[finding.code].edit(lines, finding)
        if any(lines[number] != line for number, line in edits.items()):
            lines.update(edits)
            fixed[finding.line] = finding
    if fixed:
        with staged(file) as temporary:
            temporary.write_bytes("".join(lines.values()).encode("utf-8", "surrogateescape"))
            shutil.copymode(file, temporary)
    return list(fixed.values())
