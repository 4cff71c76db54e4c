"""Sort the given files by kind, and run each kind's rules."""

import os
import warnings
from collections.abc import Callable, Iterable

from darknet_py.errors import DnpyError, DnpyWarning, Finding
from darknet_py.files import StrPath
from darknet_py.lint.context import Context, Progress

SHOWN_PER_RULE = 10


def run(
    paths: Iterable[StrPath],
    report: Callable[[Finding], object],
    weights: StrPath | None = None,
    fork: str | None = None,
    decode: bool | None = None,
    progress: Progress = lambda done, total: None,
) -> None:
    from darknet_py.lint.dataset import check_dataset

    context = Context(report, fork, decode, progress)
    for path in map(os.fspath, paths):
        if path.endswith(".data"):
            with context.reading(path):
                check_dataset(path, context)


def lint(
    paths: Iterable[StrPath],
    weights: StrPath | None = None,
    fork: str | None = None,
    decode: bool | None = None,
) -> list[Finding]:
    """All findings, as `dnpy lint` gives them."""
    findings: list[Finding] = []
    run(paths, findings.append, weights, fork, decode)
    return findings


def check(paths: Iterable[StrPath], progress: Progress = lambda done, total: None) -> None:
    """Lint files that dnpy itself is about to use: warn of doubts, and raise on any error.

    What only upstream Darknet would trip over is left out.
    """
    from collections import Counter

    from darknet_py.lint.catalogue import RULES
    from darknet_py.lint.rule import Upstream

    counts: Counter[tuple[str, str]] = Counter()
    errors: list[Finding] = []

    def report(finding: Finding) -> None:
        if issubclass(RULES[finding.code], Upstream):
            return
        counts[finding.severity, finding.code] += 1
        if counts[finding.severity, finding.code] > SHOWN_PER_RULE:
            return
        if finding.severity == "error":
            errors.append(finding)
        else:
            warnings.warn(str(finding), DnpyWarning, stacklevel=2)

    run(paths, report, progress=progress)
    total = sum(count for (severity, _), count in counts.items() if severity == "error")
    if total == 1:
        raise errors[0].error()
    if errors:
        shown = "\n".join(map(str, errors))
        rest = "`dnpy lint --all` shows the rest" if total > len(errors) else ""
        raise DnpyError(f"{total:,} faults must be mended first:\n{shown}", help=rest)
