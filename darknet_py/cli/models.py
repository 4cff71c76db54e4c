"""Options for the commands that run a model."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py import engines
from darknet_py.cli import output
from darknet_py.cli.options import PATH

if TYPE_CHECKING:
    from darknet_py.detect.postprocess import Postprocess
    from darknet_py.model import Model

Command = Callable[..., None]

weights_option = click.option("-w", "--weights", type=PATH, help="The weights of a cfg.")
names_option = click.option("--names", type=PATH, help="Class names, one per line.")
precision_option = click.option(
    "--precision",
    type=click.Choice(engines.PRECISIONS),
    default="float32",
    show_default=True,
    help="bf16 is faster and less exact, on the CPUs that have it.",
)
threads_option = click.option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", help="Cores to use.  [default: all]"
)
thresh_option = click.option(
    "--thresh", type=click.FloatRange(0, 1), default=0.25, show_default=True, help="Lowest score."
)
nms_option = click.option(
    "--nms",
    metavar="KIND",
    help="default (or hard), greedynms, diounms, soft-linear or soft-gaussian.  "
    "[default: the cfg's]",
)


@dataclass(frozen=True)
class Loader:
    weights: Path | None
    names: Path | None
    engine: str
    precision: str = "float32"
    threads: int | None = None

    def __call__(self, path: Path, size: tuple[int, int] | None = None) -> "Model":
        from darknet_py.model import load

        model = load(
            path,
            self.weights,
            self.engine,
            names=self.names,
            size=size,
            precision=self.precision,
            threads=self.threads,
        )
        say_files(model)
        return model


@dataclass(frozen=True)
class Filters:
    nms_thresh: float
    sigma: float
    rules: str | None

    def __call__(self, model: "Model", thresh: float, nms: str | None) -> "Postprocess":
        from darknet_py.detect.rules import Rules

        kind = nms or model.nms.kind
        chosen = replace(model.nms, kind=kind, threshold=self.nms_thresh, sigma=self.sigma)
        rules = Rules.read(self.rules, model.names) if self.rules else None
        return model.postprocess(thresh, chosen, rules)


def say_files(model: "Model") -> None:
    if model.card.files:
        output.note(f"Using {' and '.join(map(str, model.card.files))}")


def model_options(command: Command) -> Command:
    """Add -w, --names and the engine's options. The command receives `load`: a `Loader`."""

    @weights_option
    @names_option
    @click.option(
        "--engine",
        type=click.Choice(["auto", *engines.ENGINES]),
        default=engines.DEFAULT,
        help="What runs the network.  [default: auto, the fastest installed]",
    )
    @precision_option
    @threads_option
    @functools.wraps(command)
    def wrapped(**options: Any) -> None:
        load = Loader(*(options.pop(field.name) for field in fields(Loader)))
        command(load=load, **options)

    return wrapped


def filter_options(command: Command) -> Command:
    """Add --nms-thresh, --sigma and --rules. The command receives `filters`: a `Filters`."""

    @click.option(
        "--nms-thresh",
        type=click.FloatRange(0, 1),
        default=0.45,
        show_default=True,
        help="Overlap above which NMS acts.",
    )
    @click.option("--sigma", default=0.5, show_default=True, help="Width of soft-gaussian NMS.")
    @click.option("--rules", metavar="FILE", help="Context rules: a file, or a shipped name.")
    @functools.wraps(command)
    def wrapped(nms_thresh: float, sigma: float, rules: str | None, **rest: Any) -> None:
        command(filters=Filters(nms_thresh, sigma, rules), **rest)

    return wrapped
