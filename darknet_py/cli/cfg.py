import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from darknet_py import shipped
from darknet_py.cfg import diff, edit
from darknet_py.cfg.document import Cfg
from darknet_py.cfg.expand import expand
from darknet_py.cfg.fire import replace_with_fire
from darknet_py.cfg.selection import checked, listing, select
from darknet_py.cli import output
from darknet_py.cli.options import PATH, TYPED_PATH, format_option, json_option, size_option
from darknet_py.errors import DnpyError
from darknet_py.files import protect_inputs, read_text, write_bytes
from darknet_py.network import Network, Size

COUNT = click.IntRange(1, 10**9)
_BEFORE_KEY = re.compile(r"(?<=\S) +(?=\w+ *=)")

out_option = click.option(
    "-o", "--output", "out", type=PATH, help="The file to write. Without it, the result is printed."
)
force_option = click.option("--force", is_flag=True, help="Write even a network that is broken.")
channels_option = click.option("--channels", type=COUNT, help="The input's channels.")


@click.group("cfg")
def command() -> None:
    """Edit, expand, compare and draw cfgs.

    Edits keep comments, spacing and line ends, and renumber references. Layers count from 0,
    and a block counts as one, as `list` shows. LAYERS is an index, a range, a kind or several:
    12, 3-7, yolo, 2,5.
    """


def edits(function: Callable[..., Cfg]) -> Callable[..., None]:
    """Make a command of a function from a document to a document."""

    @click.argument("source", metavar="CFG", type=TYPED_PATH)
    @out_option
    @click.option("-i", "--in-place", is_flag=True, help="Write over CFG itself.")
    @wraps(function)
    def run(source: str, out: Path | None, in_place: bool, **options: Any) -> None:
        path = shipped.find(source)
        if in_place and out:
            raise click.UsageError("give either -o or --in-place")
        if in_place and path != Path(source):
            raise DnpyError("comes with dnpy, and is not changed", source, help="use -o")
        if out and out.exists() and path.exists() and out.samefile(path):
            raise DnpyError("is the input", out, help="to write over it, use --in-place for -o")
        old = Cfg.read(path)
        new = function(old, **options)
        _deliver(bytes(new), path if in_place else out)
        before, after = Network(old), Network(new)
        if before.complete and after.complete:
            output.show(diff.totals(before, after), err=not (out or in_place))

    return run


@command.command("list")
@click.argument("cfg", type=TYPED_PATH)
def list_(cfg: str) -> None:
    """Show each layer's number and line."""
    output.show(listing(Network.read(cfg)))


@command.command("set")
@edits
@click.argument("values", metavar="[LAYERS.KEY=VALUE]...", nargs=-1)
@click.option("--classes", type=COUNT, help="For every head, and the filters before it.")
@size_option
@channels_option
@force_option
def set_(cfg: Cfg, values: tuple[str, ...], **options: Any) -> Cfg:
    """Set values, and keep those that depend on them in step.

    Write 12.filters=64, yolo.random=0 or net.batch=32. An empty VALUE removes the key.
    """
    if not values and not any(options[name] for name in ("classes", "size", "channels")):
        raise click.UsageError("give --classes, --size, --channels or LAYERS.KEY=VALUE")
    pairs = [value.partition("=") for value in values]
    for target, equals, _ in pairs:
        if not equals:
            raise click.UsageError(f"{target!r} is not LAYERS.KEY=VALUE, such as 12.filters=64")
    return edit.change(cfg, {key: value.strip() or None for key, _, value in pairs}, **options)


@command.command()
@edits
@click.argument("words", metavar="[SECTION [KEY=VALUE]...]...", nargs=-1)
@click.option("--after", type=int, metavar="N", help="The layer to insert after.")
@click.option("--before", type=int, metavar="N", help="The layer to insert before.")
@click.option("--from", "file", type=PATH, help="A file with the sections to insert.")
@click.option("--reroute", is_flag=True, help="All that read the layer before read the new one.")
@force_option
def insert(
    cfg: Cfg,
    words: tuple[str, ...],
    after: int | None,
    before: int | None,
    file: Path | None,
    **options: bool,
) -> Cfg:
    """Add layers.

    For example: --after 12 convolutional filters=256 activation=leaky
    """
    if (after is None) == (before is None):
        raise click.UsageError("give either --after or --before")
    if bool(words) == bool(file):
        raise click.UsageError("give either a SECTION or --from")
    if file and (out := click.get_current_context().params["out"]):
        protect_inputs(out, [file])
    index = checked(cfg, before or 0) if after is None else checked(cfg, after) + 1
    return edit.insert(cfg, index, read_text(file) if file else _sections(words), **options)


@command.command()
@edits
@click.argument("layers", nargs=-1, required=True)
@force_option
def remove(cfg: Cfg, layers: tuple[str, ...], force: bool) -> Cfg:
    """Take layers out."""
    return edit.remove(cfg, _selected(cfg, layers), force)


@command.command()
@edits
@click.argument("layers", nargs=-1)
@click.option(
    "--style",
    type=click.Choice(["parallel", "chain"]),
    default="parallel",
    help="A parallel module (the default) keeps the channels, and a chain halves them.",
)
@click.option("--squeeze", type=COUNT, help="Squeeze filters; by default, an eighth of the old.")
@click.option("--blocks", is_flag=True, help="Write [fire] sections, not plain Darknet.")
@force_option
def fire(cfg: Cfg, layers: tuple[str, ...], **options: Any) -> Cfg:
    """Replace convolutions with fire modules, and print the saving.

    With no LAYERS, all 3×3 convolutions of 128 filters or more that would shrink are replaced.
    """
    return replace_with_fire(cfg, _selected(cfg, layers) if layers else None, **options)


@command.command("expand")
@edits
def expand_(cfg: Cfg) -> Cfg:
    """Turn blocks into plain Darknet layers."""
    return expand(cfg)


@command.command()
@click.argument("template", type=TYPED_PATH)
@click.option("--classes", type=COUNT, required=True, help="How many classes there are.")
@size_option
@channels_option
@click.option("--images", type=COUNT, default=1, help="Training images: the fewest batches.")
@out_option
def new(template: str, out: Path | None, **options: Any) -> None:
    """Start a cfg for training.

    TEMPLATE is a shipped cfg, such as yolov4-tiny, or a file.
    """
    # Where upstream's cfg for training differs from the one for its weights, that one ships.
    custom = f"{template.removesuffix('.cfg')}-custom"
    use_custom = custom in shipped.names() and not Path(template).is_file()
    network = Network.read(custom if use_custom else template)
    cfg = expand(edit.new(network.cfg, **options))
    _deliver(bytes(cfg), out, network.cfg.source)
    made = Network(cfg)
    output.note(f"Input {made.shape}, {made.net.max_batches:,} batches of {made.net.batch}.")
    if made.heads:
        output.note("The anchors are the template's; `dnpy anchors` fits them to a dataset.")


@command.command("diff")
@click.argument("old", type=TYPED_PATH)
@click.argument("new", type=TYPED_PATH)
@click.option("--all", "everything", is_flag=True, help="List the unchanged layers too.")
@size_option
@format_option
@json_option
def diff_(
    old: str, new: str, everything: bool, size: Size | None, format: str, as_json: bool
) -> None:
    """Compare two networks, layer by layer and in cost."""
    changes = diff.Diff(Network.read(old, size), Network.read(new, size))
    if as_json:
        return output.show_json(changes.to_dict())
    table = changes.table(everything, format)
    if format != "text":
        return output.show(table)
    output.show(table or "The networks are the same.")
    return output.show(f"\n{diff.totals(changes.old, changes.new)}")


@command.command()
@click.argument("cfg", type=TYPED_PATH)
@size_option
@click.option("--columns", type=COUNT, help="By default, as many as suit a page.")
@click.option("--title", help="In place of the file's name.")
@out_option
def draw(
    cfg: str, size: Size | None, columns: int | None, title: str | None, out: Path | None
) -> None:
    """Draw the network as SVG, with its shapes, routes and costs."""
    from darknet_py.cfg.draw import draw

    if out and out.suffix.lower() != ".svg":
        raise DnpyError("the drawing is SVG", out, help=f"name it {out.stem}.svg")
    network = Network.read(cfg, size)
    network.warn()
    _deliver(draw(network, title, columns).encode(), out, network.cfg.source)


def _sections(words: tuple[str, ...]) -> str:
    """Cfg text. A section and its keys may also be quoted together, as one word."""
    parts = (
        part for word in words for part in ([word] if "\n" in word else _BEFORE_KEY.split(word))
    )
    return "\n".join(part if "=" in part else f"\n[{part.strip('[] ')}]" for part in parts)


def _selected(cfg: Cfg, layers: tuple[str, ...]) -> list[int]:
    return select(cfg, ",".join(word.strip(",") for word in layers))


def _deliver(data: bytes, out: Path | None, source: str | None = None) -> None:
    if out:
        protect_inputs(out, [source])
        write_bytes(out, data)
    else:
        click.echo(data, nl=False)
