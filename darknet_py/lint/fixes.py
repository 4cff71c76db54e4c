"""Apply the fixes that have one right answer."""

import io
from collections import defaultdict
from collections.abc import Sequence

from darknet_py.errors import Finding
from darknet_py.files import MIB, StrPath, read_bytes, write_text
from darknet_py.lint.catalogue import rule_for
from darknet_py.lint.rule import Lines, Rule
from darknet_py.lint.runner import lint

MAX_BYTES = 256 * MIB
MAX_ROUNDS = 10

ByRule = dict[type[Rule], list[Finding]]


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


def fix(findings: Sequence[Finding]) -> list[Finding]:
    """Change the files in place, and return the findings that were fixed."""
    fixed: list[Finding] = []
    to_edit: dict[str, ByRule] = defaultdict(lambda: defaultdict(list))
    found = {(finding.file, finding.code) for finding in findings}
    for finding in dict.fromkeys(findings):
        rule = rule_for(finding.code)
        in_doubt = any((finding.file, code) in found for code in rule.waits_for)
        if in_doubt or not rule.has_fix(finding.severity):
            continue
        if rule.edit is not Rule.edit:
            to_edit[finding.file][rule].append(finding)
        elif rule.repair(finding):
            fixed.append(finding)
    for file, by_rule in to_edit.items():
        fixed += _edit(file, by_rule)
    return fixed


def _edit(file: str, by_rule: ByRule) -> list[Finding]:
    """Every byte that no fix touches stays, the BOM and line ends included."""
    text = read_bytes(file, MAX_BYTES).decode("utf-8", "surrogateescape")
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    lines = dict(enumerate([bom, *io.StringIO(text[len(bom) :], newline="")]))
    edits: Lines = {}
    fixed: list[Finding] = []
    for rule, findings in by_rule.items():
        changes = {n: new for n, new in rule.edit(lines, findings).items() if new != lines[n]}
        # A rule that meets another on a line waits for the next round.
        if changes and edits.keys().isdisjoint(changes):
            edits |= changes
            fixed += [x for x in findings if x.line in changes or len(findings) == 1]
    if edits:
        write_text(file, "".join((lines | edits).values()))
    return fixed
