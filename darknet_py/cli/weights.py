from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py import tables
from darknet_py.cli import output
from darknet_py.cli.options import PATH, TYPED_PATH, json_option, seed_option
from darknet_py.files import protect_inputs
from darknet_py.network import Network
from darknet_py.summary import label

if TYPE_CHECKING:
    from weights_tools import Outcome

weights_option = click.option(
    "-w", "--weights", "path", type=PATH, required=True, help="The weights to read."
)
out_option = click.option(
    "-o", "--output", "out", type=PATH, required=True, help="The .weights file to write."
)


@click.group("weights")
def command() -> None:
    """Inspect, create, cut and transfer weights."""


@command.command()
@click.argument("file", metavar="CFG|WEIGHTS", type=PATH)
@click.option("-w", "--weights", "path", type=PATH, help="The weights of CFG.")
@json_option
def info(file: Path, path: Path | None, as_json: bool) -> None:
    """Show the header and, given CFG -w WEIGHTS, each layer's statistics."""
    from weights_tools import inspection

    if not path and (file.suffix.lower() == ".cfg" or not (file.suffix or file.exists())):
        raise click.UsageError("give the cfg's weights with -w")
    found = inspection.inspect(path or file, Network.read(file) if path else None)
    if as_json:
        output.show_json(found.to_dict())
    else:
        output.show(found)


@command.command()
@click.argument("cfg", type=TYPED_PATH)
@seed_option
@out_option
def init(cfg: str, seed: int, out: Path) -> None:
    """Write random weights, which run with finite outputs and few boxes."""
    from darknet_py import weights

    network = Network.read(cfg)
    network.warn()
    protect_inputs(out, [network.cfg.source])
    weights.write(out, network, weights.initial(network, seed))
    _wrote(out)


@command.command()
@click.argument("cfg", type=TYPED_PATH)
@weights_option
@click.option("-n", "--layers", type=int, required=True, metavar="N", help="Keep layers 0 to N-1.")
@out_option
def partial(cfg: str, path: Path, layers: int, out: Path) -> None:
    """Keep the first layers, as a backbone to train from."""
    from darknet_py import weights
    from weights_tools import first_layers

    network = Network.read(cfg)
    protect_inputs(out, [network.cfg.source, path])
    tensors = first_layers(network, weights.read(path, network, partial=True), layers)
    weights.write(out, network, tensors)
    _wrote(out)


@command.command()
@click.argument("old", metavar="OLD_CFG", type=TYPED_PATH)
@click.argument("new", metavar="NEW_CFG", type=TYPED_PATH)
@weights_option
@click.option("--names", type=PATH, help="The old class names, if they are not beside the weights.")
@click.option("--classes", metavar="A,B|FILE", help="The new class names, or their .names file.")
@click.option(
    "--pair", type=(int, int), multiple=True, metavar="OLD NEW", help="One layer's two indices."
)
@seed_option
@out_option
@json_option
def transfer(
    old: str,
    new: str,
    path: Path,
    names: Path | None,
    classes: str | None,
    pair: tuple[tuple[int, int], ...],
    seed: int,
    out: Path,
    as_json: bool,
) -> None:
    """Carry the weights of OLD_CFG over to NEW_CFG, and report what was kept."""
    from weights_tools.files import transfer_file

    network = Network.read(new)
    network.warn()
    report = transfer_file(Network.read(old), path, network, out, names, classes, dict(pair), seed)
    for file in report.used:
        output.note(f"Using {file}")
    kept = sum(outcome.kept for outcome in report.outcomes)
    if as_json:
        layers = [_outcome_dict(outcome) for outcome in report.outcomes]
        output.show_json({"params": network.params, "kept": kept, "layers": layers})
    else:
        _show_outcomes(report.outcomes)
        output.show(f"Parameters carried over: {kept:,} of {network.params:,}")
    for file in report.written:
        _wrote(file)


def _show_outcomes(outcomes: list["Outcome"]) -> None:
    if rows := [_outcome_row(outcome) for outcome in outcomes if outcome.status != "kept"]:
        output.show(tables.render(("Old", "New", "Layer", "Weights", ""), rows) + "\n")
    counts = Counter(outcome.status for outcome in outcomes)
    output.show("Layers with weights: " + ", ".join(f"{n} {word}" for word, n in counts.items()))


def _outcome_row(outcome: "Outcome") -> tables.Row:
    old, new = (layer.index if layer else "" for layer in (outcome.old, outcome.new))
    return old, new, label(outcome.layer), outcome.status, outcome.note


def _outcome_dict(outcome: "Outcome") -> dict[str, Any]:
    old, new = (layer.index if layer else None for layer in (outcome.old, outcome.new))
    return outcome._asdict() | {"old": old, "new": new}


def _wrote(path: Path) -> None:
    output.note(f"Wrote {path} ({path.stat().st_size:,} bytes)")
