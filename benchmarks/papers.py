"""The papers' experiments, as Markdown tables: `python -m benchmarks.papers [EXPERIMENT...]`.

Runs and scores are kept in a folder. What is finished is not repeated, and a run that was
interrupted goes on. Every row is of the last weights, so none is chosen by its own score.
"""

import json
import subprocess
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import torch

from benchmarks.harness import DATA, DNPY, ROOT, cpu
from benchmarks.phantoms import lesion_patches
from darknet_py import DnpyError, DnpyWarning, Network, tables
from darknet_py.cfg.edit import change
from darknet_py.dataset import Dataset
from darknet_py.files import write_text
from darknet_py.metrics.anchors import fit_anchors
from darknet_py.metrics.summary import percent, span
from darknet_py.train import Settings, train

Figures = dict[str, Any]

SHRANK = {
    "yolov3-tiny-3c": "Table 1: YOLOv3-tiny",
    "yolov3-tiny-fire": "Table 3: fire modules",
    "yolov3-tiny-fire-bn": "Table 3 with batch norm",
}
LARGE = {
    "mip-my": "MIP-MY",
    "mip-my-mip-only": "MIP only",
    "mip-my-mrfb-only": "MRFB only",
    "mobilenetv3-yolov4": "MobileNetV3-YOLOv4",
    "yolov3-5c": "YOLOv3",
}
SIZES = "352,416,480,512,544,608"
PATCH = 64
PATCH_BATCH = 8
PATCH_RATE = 0.002

SCORES = "mAP", "95% interval", "precision", "recall", "mean IoU"


@dataclass(frozen=True)
class Run:
    """A shipped cfg with fitted anchors, trained by the fast preset when it is first needed."""

    folder: Path
    data: Path
    name: str
    settings: Settings
    size: tuple[int, int] | None = None

    def facts(self) -> Figures:
        return self._kept("run", self._train)

    def scores(self, *options: str) -> list[Figures]:
        """A row for each setting that these options of `dnpy eval` ask for."""

        def evaluate() -> Figures:
            self.facts()
            model = self.folder / "model.cfg", "-w", self.folder / "last.weights"
            words = map(str, [*DNPY, "eval", self.data, *model, "--json", *options])
            return json.loads(subprocess.run([*words], stdout=subprocess.PIPE, check=True).stdout)

        return self._kept("".join(["eval", *options]), evaluate)["comparison"]

    def _kept(self, name: str, work: Callable[[], Figures]) -> Figures:
        path = self.folder / f"{name}.json"
        if not path.exists():
            write_text(path, json.dumps(work()))
        return json.loads(path.read_text())

    def _train(self) -> Figures:
        click.echo(f"Training {self.folder}", err=True)
        dataset, source = Dataset.read(self.data), self.folder / "source.cfg"
        cfg = change(Network.read(self.name).cfg, classes=len(dataset.names), size=self.size)
        anchors = fit_anchors(Network.read(cfg), dataset.samples("train")).values
        change(cfg, {"yolo.anchors": anchors}).write(source)
        try:
            steps = f"{train(self.data, source, self.folder, self.settings, resume=True).step:,}"
        except DnpyError as error:
            if "NaN" not in error.message:
                raise
            steps = "diverged"
        network = Network.read(source)
        return {"steps": steps, "bflops": network.total_bflops, "bytes": network.weights_bytes}

    def row(self) -> list[str]:
        (figures,), facts = self.scores(), self.facts()
        for large in ("checkpoint.pt", "best.weights"):
            (self.folder / large).unlink(missing_ok=True)
        cost = f"{facts['bflops']:.3f}", f"{facts['bytes'] / 1e6:.1f}", facts["steps"]
        return [*cost, *scored(figures)]


@dataclass(frozen=True)
class Lab:
    folder: Path
    minutes: float
    small_minutes: float

    def on_kidney(self, name: str) -> Run:
        folder = self.folder / f"{name}-{self.minutes:g}min"
        data = DATA / "ct-kidney" / "obj.data"
        return Run(folder, data, name, Settings("fast", minutes=self.minutes))

    def on_patches(self, name: str, *without: str) -> Run:
        data = self.folder / "patches" / "obj.data"
        if not data.exists():
            lesion_patches(data.parent, PATCH)
        settings = Settings("fast", minutes=self.small_minutes, batch=PATCH_BATCH, rate=PATCH_RATE)
        label = "-without-".join([f"{name}-patches-{self.small_minutes:g}min", *without])
        return Run(
            self.folder / label, data, name, replace(settings, without=without), (PATCH,) * 2
        )

    def compare(self, title: str, runs: dict[str, Run]) -> None:
        header = "network", "BFLOPs", "MB", "steps", *SCORES, "ms"
        show(title, header, [[label, *run.row()] for label, run in runs.items()])

    def compare_on_kidney(self, labels: dict[str, str]) -> None:
        runs = {label: self.on_kidney(name) for name, label in labels.items()}
        self.compare(f"ct-kidney, {self.minutes:g} min a network", runs)


def scored(figures: Figures) -> list[str]:
    counts = (percent(figures[key]) for key in ("precision", "recall", "mean_iou"))
    time = f"{figures['ms_per_image']:.1f}"
    return [percent(figures["map"]), span(figures["map_interval"]), *counts, time]


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"\n### {title}\n\n{tables.render(header, rows, 'markdown')}", flush=True)


def networks(lab: Lab) -> None:
    lab.compare_on_kidney(SHRANK)


def nms(lab: Lab) -> None:
    run, kinds = lab.on_kidney("yolov3-tiny-fire"), ("hard", "soft-linear", "soft-gaussian")
    rows = [
        [kind, threshold, *scored(figures)]
        for threshold in ("0.7", "0.45")
        for kind, figures in zip(
            kinds, run.scores("--nms", ",".join(kinds), "--nms-thresh", threshold), strict=True
        )
    ]
    show("Hard and soft NMS, with Table 3", ("NMS", "threshold", *SCORES, "ms"), rows)


def sizes(lab: Lab) -> None:
    rows = [
        [SHRANK[name], figures["protocol"]["size"][0], *scored(figures)]
        for name in ("yolov3-tiny-3c", "yolov3-tiny-fire")
        for figures in lab.on_kidney(name).scores("--size", SIZES)
    ]
    show("Input sizes, after training around 480", ("network", "size", *SCORES, "ms"), rows)


def losses(lab: Lab) -> None:
    runs = {"MIP-MY": lab.on_patches("mip-my")}
    runs |= {f"no {t} loss": lab.on_patches("mip-my", t) for t in ("box", "class", "confidence")}
    lab.compare(f"Loss terms, on phantom patches, {lab.small_minutes:g} min a row", runs)


def learning(lab: Lab) -> None:
    runs = {label: lab.on_patches(name) for name, label in LARGE.items()}
    lab.compare(f"The large networks, on phantom patches, {lab.small_minutes:g} min each", runs)


def large(lab: Lab) -> None:
    lab.compare_on_kidney(LARGE)


def nano(lab: Lab) -> None:
    lab.compare_on_kidney({"ct-nano": "ct-nano"})


EXPERIMENTS = {f.__name__: f for f in (networks, nms, sizes, losses, learning, large, nano)}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(EXPERIMENTS)))
@click.option("--minutes", default=10.0, show_default=True, help="For a network on ct-kidney.")
@click.option("--small-minutes", default=1.5, show_default=True, help="For one on the phantom.")
@click.option("-o", "--output", type=click.Path(path_type=Path), default=ROOT / "build" / "papers")
def main(names: tuple[str, ...], minutes: float, small_minutes: float, output: Path) -> None:
    """Run the named experiments. By default: all but nano, and large only on a GPU."""
    gpu = torch.cuda.is_available()
    print(torch.cuda.get_device_name() if gpu else cpu())
    warnings.simplefilter("ignore", DnpyWarning)
    for name in names or ["networks", "nms", "sizes", "losses", "learning", *["large"] * gpu]:
        EXPERIMENTS[name](Lab(output, minutes, small_minutes))


if __name__ == "__main__":
    main()
