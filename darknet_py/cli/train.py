import re
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from darknet_py.cli import output
from darknet_py.cli.options import PATH, seed_option

if TYPE_CHECKING:
    from rich.status import Status

    from darknet_py.train import History

_ABOVE_ZERO = click.FloatRange(0, min_open=True)
_INTERRUPTED = 130


def _sizes(_: click.Context, __: click.Parameter, text: str | None) -> tuple[int, ...]:
    bare, number = "".join((text or "").split()), r"[1-9]\d{0,3}"
    if re.fullmatch(f"({number}(,{number})*)?", bare):
        return tuple(map(int, re.findall(number, bare)))
    if re.fullmatch(f"{number}:{number}:{number}", bare):
        first, last, step = map(int, bare.split(":"))
        if first <= last:
            return tuple(range(first, last + 1, step))
    raise click.BadParameter("write a list such as 320,416 or a range such as 224:608:32")


@click.command("train")
@click.argument("data", type=PATH)
@click.argument("cfg", type=PATH)
@click.option("-o", "--output", "out", type=PATH, required=True, help="The run's folder.")
@click.option("-w", "--weights", type=PATH, help="Weights to start from, whole or partial.")
@click.option("--preset", type=click.Choice(["fast"]), help="Replace the cfg's training settings.")
@click.option("--minutes", type=_ABOVE_ZERO, help="Fit the whole schedule into this time.")
@click.option("--steps", type=click.IntRange(1), help="Fit it into this many steps.")
@seed_option
@click.option("--folds", is_flag=True, help="Train each fold, into fold1, fold2…")
@click.option("--resume", is_flag=True, help="Go on from the folder's checkpoint.")
@click.option("--overwrite", is_flag=True, help="Replace the run that the folder holds.")
@click.option("--batch", type=click.IntRange(1), help="Images a step, over all processes.")
@click.option("--rate", type=_ABOVE_ZERO, help="The learning rate.")
@click.option("--cosine", is_flag=True, help="Anneal the rate to 0, in place of the cfg's policy.")
@click.option(
    "--sizes",
    callback=_sizes,
    metavar="A,B|FIRST:LAST:STEP",
    help="Draw the input's side from these, in place of `random`.",
)
@click.option(
    "--scaling",
    type=(float, float, float),
    metavar="CHANCE LOW HIGH",
    help="Change the aspect ratio and mirror with this chance, in place of `jitter`.",
)
@click.option(
    "--without",
    type=click.Choice(["box", "class", "confidence"]),
    multiple=True,
    help="Leave a term out of the loss.",
)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto")
@click.option("--mixed/--no-mixed", default=None, help="Mixed precision.  [default: where it pays]")
def command(
    data: Path,
    cfg: Path,
    out: Path,
    weights: Path | None,
    folds: bool,
    resume: bool,
    overwrite: bool,
    device: str,
    mixed: bool | None,
    scaling: tuple[float, float, float] | None,
    **choices: Any,
) -> None:
    """Train CFG on the dataset DATA, and write best.weights, last.weights and model.cfg.

    \b
      dnpy train obj.data ct-nano --preset fast --minutes 20 -o run
      dnpy train obj.data yolov4-tiny.cfg -w yolov4-tiny.conv.29 -o run
    """
    if choices["steps"] and choices["minutes"]:
        raise click.UsageError("give --steps or --minutes, not both")
    if resume and overwrite:
        raise click.UsageError("give --resume or --overwrite, not both")
    from rich.console import Console

    from darknet_py.train import Scaling, Settings, train

    settings = Settings(scaling=Scaling(*scaling) if scaling else None, **choices)
    for dataset, folder in _fold_runs(data, out) if folds else [(data, out)]:
        try:
            with Console(stderr=True).status("Checking the dataset") as status:
                train(
                    dataset,
                    cfg,
                    folder,
                    settings,
                    weights=weights,
                    resume=resume,
                    overwrite=overwrite,
                    device=device,
                    mixed=mixed,
                    listener=_Display(status, folder),
                )
        except KeyboardInterrupt:
            output.note("Interrupted. To go on, repeat the command with --resume.")
            sys.exit(_INTERRUPTED)


def _fold_runs(data: Path, out: Path) -> list[tuple[Path, Path]]:
    from darknet_py.dataset import Dataset

    dataset = Dataset.read(data)
    # With no folds, asking for the first gives the error that says how to make them.
    numbers = range(1, max(dataset.folds, 1) + 1)
    return [(dataset.fold(number).path, out / f"fold{number}") for number in numbers]


class _Display:
    """A line that changes in place on a terminal, and elsewhere is printed now and then."""

    def __init__(self, status: "Status", folder: Path) -> None:
        self._status, self._folder, self._shown = status, folder, time.monotonic()

    def note(self, message: str) -> None:
        output.note(message)

    def linting(self, done: int, total: int | None) -> None:
        self._show(f"Checking the dataset: {done:,} images")

    def stepped(self, history: "History", seconds_left: float) -> None:
        maps = history.maps
        score = f"mAP {maps[-1]:.3f} (best {max(maps):.3f})" if maps else "no mAP yet"
        state = f"step {history.step:,}, loss {history.loss:.4g}, {score}"
        if history.progress < 1:
            self._show(f"{history.progress:4.0%}  {state}, {_clock(seconds_left)} left")
        else:
            output.note(f"Done in {_clock(history.seconds)}: {state}. Wrote {self._folder}")

    def _show(self, line: str) -> None:
        on_terminal = self._status.console.is_terminal
        if time.monotonic() - self._shown >= (0.2 if on_terminal else output.QUIET_SECONDS):
            self._shown = time.monotonic()
            (self._status.update if on_terminal else output.note)(line)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
