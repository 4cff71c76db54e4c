"""`dnpy convert`."""

import re
from pathlib import Path
from typing import Any

import click

from darknet_py import tables
from darknet_py.cli import output
from darknet_py.cli.options import PATH, json_option, seed_option
from darknet_py.cli.recipes import recipe_options


def _split(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    words = [word.strip() for word in re.split("[:/]", text)]
    if len(words) not in (2, 3) or not all(re.fullmatch(r"\d{0,9}\.?\d{1,9}", w) for w in words):
        raise click.BadParameter(f"{text!r} is not train:valid:test, such as 8:1:1")
    shares = (*map(float, words), 0.0)[:3]
    if not any(shares):
        raise click.BadParameter("at least one share must be above 0")
    return shares


def _classes(ctx: click.Context, param: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    from darknet_py.dataset.names import names_file, read_names

    if file := names_file(text):
        return tuple(read_names(file))
    return tuple(text.strip().removesuffix(",").split(","))


@click.command()
@click.argument("sources", metavar="SRC...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", "out", required=True, type=PATH, metavar="OUT", help="The folder.")
@recipe_options
@click.option("--classes", metavar="A,B|FILE", callback=_classes, help="The classes, in order.")
@click.option("--split", metavar="8:1:1", callback=_split, help="Shares of train, valid and test.")
@click.option("--folds", metavar="K", type=click.IntRange(2, 1000), help="Also make K folds.")
@seed_option
@click.option(
    "--group-by",
    metavar="folder|file|REGEX",
    help="What tells patients apart where no header does, such as '^(.+?)_'.",
)
@click.option("--augment", is_flag=True, help="Add three rotations and two flips to train.")
@click.option("--negatives", is_flag=True, help="Take images with no XML as free of lesions.")
@click.option("--all", "unlabelled", is_flag=True, help="Write slices with no XML, for labelling.")
@click.option("--one-based", is_flag=True, help="Read boxes as VOC's pixels counted from 1.")
@click.option("--keep-names", is_flag=True, help="Let ordinary images keep their file names.")
@click.option(
    "--to",
    type=click.Choice(["darknet", "voc", "coco"], case_sensitive=False),
    default="darknet",
    help="The format of OUT. For voc and coco, SRC may be a Darknet dataset.",
)
@click.option("-j", "--workers", type=click.IntRange(1), metavar="N", help="Default: all cores.")
@click.option("--strict", is_flag=True, help="Fail if any file or box is left out.")
@click.option("--force", is_flag=True, help="Replace an earlier conversion; other files stay.")
@click.option("-v", "--verbose", is_flag=True, help="Name every file that is left out.")
@json_option
def command(
    sources: tuple[Path, ...],
    out: Path,
    to: str,
    workers: int | None,
    strict: bool,
    force: bool,
    verbose: bool,
    as_json: bool,
    **choices: Any,
) -> None:
    """Make a Darknet dataset from DICOM or images with LabelImg XML.

    SRC is any number of folders or files, as they were exported. Patients are never divided
    between splits. An interrupted run goes on when it is repeated.
    """
    from converters import export
    from converters.convert import NotConverted, convert
    from converters.options import Options
    from darknet_py.cpu import cores

    if choices["negatives"] and choices["unlabelled"]:
        raise click.UsageError("slices with no XML are either --negatives or, with --all, unknown")
    options = Options(**choices)
    if to != "darknet" and len(sources) == 1 and (data := export.find_data_file(sources[0])):
        if options != Options():
            raise click.UsageError(f"{data} is a finished dataset: --to takes it as it is")
        _show_export(export.export(data, out, to, output.progress), out, as_json)
        return
    run: dict[str, Any] = {
        "workers": workers or cores(),
        "strict": strict,
        "progress": output.progress,
    }
    try:
        if to == "darknet":
            summary = convert(sources, out, options, force=force, **run)
        else:
            summary = export.convert_to(to, sources, out, options, **run)
    except NotConverted as error:
        _show(error.summary, verbose, as_json)
        raise
    _show(summary, verbose, as_json)


def _show_export(counts: dict[str, Any], out: Path, as_json: bool) -> None:
    if as_json:
        output.show_json({"output": str(out), "splits": counts})
    else:
        rows = [(split, part["images"], part["boxes"]) for split, part in counts.items()]
        output.show(f"{tables.render(('', 'images', 'boxes'), rows)}\n\nWrote {out}.")


def _show(summary: dict[str, Any], verbose: bool, as_json: bool) -> None:
    from converters.summary import describe

    if as_json:
        output.show_json(summary)
    else:
        output.show(describe(summary, verbose))
    for warning in summary["warnings"]:
        output.warn(warning)
