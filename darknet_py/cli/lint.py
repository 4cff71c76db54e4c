"""`dnpy lint`."""

import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import click

from darknet_py.cli import output
from darknet_py.cli.options import PATH, json_option
from darknet_py.errors import DnpyError, Finding
from darknet_py.files import MIB, read_text
from darknet_py.wording import counted, printable

if TYPE_CHECKING:
    from darknet_py.lint import Tally

SHOWN_WIDTH = 120


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=PATH)
@click.option("-w", "--weights", type=PATH, help="Check these weights against the cfg.")
@click.option(
    "--fork",
    type=click.Choice(["alexeyab", "pjreddie", "hank-ai"], case_sensitive=False),
    help="What this fork would reject or misread is an error.",
)
@click.option("--fix", is_flag=True, help="Change the files where a fault has one right answer.")
@click.option(
    "--decode/--no-decode",
    default=None,
    help="Decode every image and compare pixels.  [default: up to 10,000 images]",
)
@click.option("--all", "show_all", is_flag=True, help="Show more than ten findings of a rule.")
@json_option
def command(
    files: tuple[Path, ...],
    weights: Path | None,
    fork: str | None,
    fix: bool,
    decode: bool | None,
    show_all: bool,
    as_json: bool,
) -> None:
    """Find the faults in cfgs, datasets and weights, all in one run.

    FILE is a cfg, a .data file (with all that it names), a names, list or label file, weights, or
    a folder of cfgs and .data files. Files given together are checked against each other.
    """
    from darknet_py.lint import Context, Tally, run

    if fix:
        from darknet_py.lint.fixes import fix_all

        _note_fixed(fix_all(files, weights, fork), show_all)

    tally = Tally()
    kept: list[Finding] = []

    def report(finding: Finding) -> None:
        is_early = tally.add(finding)
        if as_json:
            kept.append(finding)
        elif is_early or show_all:
            output.show(_rendered(finding))

    _lines.cache_clear()
    with _lazy_progress() as progress:
        run(files, Context(report, fork, decode, progress), weights)
    if as_json:
        output.show_json([finding._asdict() for finding in kept])
    else:
        output.note(_summary(tally, show_all, fix))
    if tally.total("error"):
        raise click.exceptions.Exit(1)


@contextmanager
def _lazy_progress() -> Iterator[Callable[[int, int | None], None]]:
    """The bar is set up on first use: a cfg alone needs none, and rich is slow to import."""
    with ExitStack() as stack:
        bar = cache(lambda: stack.enter_context(output.progress("images")))
        yield lambda done, total: bar()(done, total)


def _rendered(finding: Finding) -> str:
    file, line, code, severity, message, help = finding
    colour = "red" if severity == "error" else "yellow"
    place = click.style(_escaped(f"{file}:{line}" if line else file), bold=True)
    kind = click.style(f"{severity}[{code}]", fg=colour, bold=True)
    parts = [f"{place}: {kind} {_escaped(message)}"]
    if line and line <= len(lines := _lines(file)):
        text = lines[line - 1].rstrip("\r\n").expandtabs(4)
        shown = text if len(text) <= SHOWN_WIDTH else f"{text[:SHOWN_WIDTH]}…"
        parts.append(f"{click.style(f'{line:>6} |', dim=True)} {_escaped(shown)}")
    if help:
        parts.append(f"{click.style('  help:', fg='cyan')} {_escaped(help)}")
    return "\n".join(parts) + "\n"


@lru_cache(maxsize=2)
def _lines(file: str) -> list[str]:
    with suppress(DnpyError):
        if Path(file).is_file():  # A pipe cannot be read twice.
            return io.StringIO(read_text(file, 256 * MIB), newline="").readlines()
    return []


def _escaped(text: str) -> str:
    return printable(text, lambda char: repr(char)[1:-1])


def _note_fixed(fixed: list[Finding], show_all: bool) -> None:
    from darknet_py.lint import Tally

    tally = Tally()
    for finding in fixed:
        if tally.add(finding) or show_all:
            place = f"{finding.file}:{finding.line}" if finding.line else finding.file
            output.note(f"fixed {_escaped(place)}: {finding.code}")
    output.note(f"Fixed {counted(len(fixed), 'fault')}.")


def _summary(tally: "Tally", show_all: bool, fixed: bool) -> str:
    if not tally.counts:
        return "No faults found."
    from darknet_py.lint.catalogue import rule_for

    errors, warnings = (counted(tally.total(kind), kind) for kind in ("error", "warning"))
    parts = [f"{errors}, {warnings}."]
    if not show_all and (hidden := tally.hidden()):
        more = ", ".join(f"{count:,} more {code}" for code, count in hidden.items())
        parts.append(f"--all shows {more}.")
    codes = {code for severity, code in tally.counts if rule_for(code).has_fix(severity)}
    if codes and not fixed:
        parts.append(f"--fix may mend {', '.join(sorted(codes))}.")
    return " ".join(parts)
