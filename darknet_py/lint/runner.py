"""Run each file's own rules, and then those that compare the files."""

import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable

from darknet_py import shipped
from darknet_py.cfg.document import Cfg
from darknet_py.errors import DnpyError, DnpyWarning, Finding
from darknet_py.files import StrPath
from darknet_py.lint.catalogue import rule_for
from darknet_py.lint.cfg import check_cfg
from darknet_py.lint.context import Context, Progress, no_progress
from darknet_py.lint.inputs import Kind, files_of, kind_of
from darknet_py.lint.rule import OWNERS, Upstream
from darknet_py.network import Network

SHOWN_PER_RULE = 10


def run(paths: Iterable[StrPath], context: Context, weights: StrPath | None = None) -> None:
    """Report each finding as it is made, so that none need be kept."""
    if context.fork not in (None, *OWNERS):
        raise DnpyError(f"unknown fork {context.fork!r}", help=f"use one of {', '.join(OWNERS)}")
    files: dict[Kind, list[str]] = defaultdict(list)
    for path in paths:
        with context.reading(str(path)):
            for file in files_of(path):
                files[kind_of(file)].append(file)
    stored = files.pop("weights", []) + ([str(weights)] if weights else [])

    networks = []
    for file in dict.fromkeys(files.pop("cfg", ())):
        with context.reading(file):
            networks.append(Network(Cfg.read(shipped.find(file))))
            context.report_all(check_cfg(networks[-1], context.fork))
    # The other rules are imported only when needed, so that a cfg is answered at once.
    if files:
        from darknet_py.lint.data import check_data_files

        check_data_files(files, networks, context)
    if stored:
        from darknet_py.lint.rules.weights import check_weights

        for file in dict.fromkeys(stored):
            with context.reading(file):
                training = "data" in files
                context.report_all(check_weights(file, networks, training, context.fork))


def lint(
    paths: Iterable[StrPath],
    weights: StrPath | None = None,
    fork: str | None = None,
    decode: bool | None = None,
) -> list[Finding]:
    """All findings, as `dnpy lint --json` gives them."""
    findings: list[Finding] = []
    run(paths, Context(findings.append, fork, decode), weights)
    return findings


def check(paths: Iterable[StrPath], progress: Progress = no_progress) -> None:
    """Lint files that dnpy itself is about to use: warn of doubts, and raise on any error.

    What only upstream Darknet would trip over is left out.
    """
    tally = Tally()
    errors: list[Finding] = []

    def report(finding: Finding) -> None:
        if issubclass(rule_for(finding.code), Upstream) or not tally.add(finding):
            return
        if finding.severity == "error":
            errors.append(finding)
        else:
            warnings.warn(str(finding), DnpyWarning, stacklevel=2)

    run(paths, Context(report, progress=progress))
    total = tally.total("error")
    if total == 1:
        raise errors[0].error()
    if total:
        shown = "\n".join(map(str, errors))
        rest = "`dnpy lint --all` shows the rest" if total > len(errors) else ""
        raise DnpyError(f"{total:,} faults must be mended first:\n{shown}", help=rest)


class Tally:
    """Counts findings. One wrong export puts a fault on every line, so only a few are shown."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[str, str]] = Counter()

    def add(self, finding: Finding) -> bool:
        """Whether this one is among the first of its rule."""
        self.counts[finding.severity, finding.code] += 1
        return self.counts[finding.severity, finding.code] <= SHOWN_PER_RULE

    def total(self, severity: str) -> int:
        return sum(count for key, count in self.counts.items() if key[0] == severity)

    def hidden(self) -> dict[str, int]:
        """By code, how many came after the first few."""
        over = ((code, count - SHOWN_PER_RULE) for (_, code), count in self.counts.items())
        return {code: count for code, count in over if count > 0}
