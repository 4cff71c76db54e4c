"""dnpy beside the other ways to run a Darknet model on a CPU.

    python -m benchmarks.inference [TABLE...] [--networks NAME...] [--images N] [--chart FILE.svg]

"Plain" models have batch norm folded and boxes decoded, and none of our other rewrites. The base
install is `--engine onnxruntime`. Weights are random, except yolo-fastest's. OpenCV 4 is looked
for where `make opencv4` puts it, or in the interpreter that DNPY_OPENCV4 names.
"""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path
from shutil import copyfile
from typing import NamedTuple

import numpy as np

from benchmarks import peers
from benchmarks.harness import DATA, DNPY, ROOT, cpu, peak_megabytes, race, report, run
from darknet_py import tables, weights
from darknet_py.engines.ncnn_writer import to_ncnn
from darknet_py.engines.onnx_writer import to_onnx
from darknet_py.export import export_onnx
from darknet_py.graph.rewrites import folded, trim_pool_padding
from darknet_py.model import load_darknet
from darknet_py.network import Network

OPENCV4 = Path(os.environ.get("DNPY_OPENCV4", ROOT / "build/opencv4/bin/python"))
IMAGES = {"CT": DATA / "ct-kidney/train", "photos": DATA / "voc-100/pics"}


class Case(NamedTuple):
    cfg: Path
    images: int
    """In the table of folders, which would take over an hour with 300 for the large networks."""
    lacking: tuple[str, ...] = ()
    """The peers that cannot read the cfg."""


CASES = {
    "table-3": Case(ROOT / "cfg/yolov3-tiny-fire.cfg", 300),
    "yolov4-tiny": Case(DATA / "upstream-cfg/yolov4-tiny.cfg", 300, ("darknet",)),
    "yolo-fastest": Case(DATA / "models/yolo-fastest-1.1/yolo-fastest-1.1.cfg", 300),
    "yolov4": Case(DATA / "upstream-cfg/yolov4.cfg", 8, ("darknet",)),
    "mip-my": Case(ROOT / "cfg/mip-my.cfg", 50, ("darknet", "opencv4")),
}
OURS = {"dnpy-auto": "dnpy", "dnpy-onnxruntime": "dnpy, base install"}
PEERS = {
    "onnxruntime": "plain export",
    "openvino": "OpenVINO",
    "ncnn": "ncnn",
    "opencv5": "OpenCV 5",
    "opencv4": "OpenCV 4",
    "darknet": "Darknet",
}
NAMES = OURS | PEERS

Seconds = dict[str, float]


class Subject:
    """One network, with its files in every format."""

    def __init__(self, name: str, scratch: Path, count: int | None = None) -> None:
        self.name, self.case, self.scratch = name, CASES[name], scratch
        self.network, self.count = Network.read(self.case.cfg), count or self.case.images

    @cached_property
    def folder(self) -> Path:
        folder, trained = self.scratch / self.name, self.case.cfg.with_suffix(".weights")
        folder.mkdir()
        network = self.network
        tensors = weights.read(trained, network) if trained.exists() else weights.initial(network)
        # Darknet allocates for a whole training batch.
        text = str(network.cfg).replace("[net]", "[net]\nbatch=1\nsubdivisions=1", 1)
        network.cfg.write(folder / "model.cfg")
        (folder / "darknet.cfg").write_text(text)
        weights.write(folder / "model.weights", network, tensors)
        # Other exporters, too, leave out the padding that no window reaches.
        graph = folded(network.graph(decoded=True), tensors).rewritten(trim_pool_padding)
        (folder / "plain.onnx").write_bytes(to_onnx(graph, any_batch=False).SerializeToString())
        layers, values = to_ncnn(graph)
        (folder / "plain.param").write_text(layers)
        (folder / "plain.bin").write_bytes(values)
        return folder

    @property
    def files(self) -> tuple[Path, Path]:
        return self.folder / "model.cfg", self.folder / "model.weights"

    def able(self, *contenders: str) -> list[str]:
        present = {"opencv4": OPENCV4.exists(), "darknet": peers.LIBDARKNET.exists()}
        return [
            who for who in contenders if present.get(who, True) and who not in self.case.lacking
        ]

    def images(self, kind: str, count: int) -> Path:
        folder = self.scratch / f"{kind}-{count}"
        if not folder.exists():
            folder.mkdir()
            for n, path in enumerate(islice(cycle(sorted(IMAGES[kind].glob("*.jpg"))), count)):
                copyfile(path, folder / f"{n:04}.jpg")
        return folder

    def script(self, who: str, images: Path) -> list[object]:
        python = OPENCV4 if who == "opencv4" else sys.executable
        return [python, "-m", peers.__name__, who, self.folder, self.network.shape.w, images]

    def command(self, who: str, images: Path) -> list[object]:
        if who in PEERS:
            return self.script(who, images)
        (cfg, file), engine = self.files, who.removeprefix("dnpy-")
        return [*DNPY, "detect", cfg, "-w", file, images, "--json", "--engine", engine]

    def processes(self, images: Path, *contenders: str) -> dict[str, Callable[[], object]]:
        return {
            NAMES[who]: partial(run, *self.command(who, images)) for who in self.able(*contenders)
        }


def headline(subjects: Sequence[Subject]) -> None:
    """Whole processes on 300 CT images."""
    for subject in subjects:
        if subject.name not in ("table-3", "yolov4-tiny"):
            continue
        images = subject.images("CT", 300)
        contenders = subject.processes(images, *OURS, "onnxruntime")
        if subject.name == "table-3":
            contenders |= subject.processes(images, "opencv4")
        else:
            int8 = subject.folder / "int8.onnx"
            export_onnx(load_darknet(*subject.files), int8, int8=sorted(images.iterdir())[::30])
            contenders["dnpy, int8"] = partial(run, *DNPY, "detect", int8, images, "--json")
            if "amx_bf16" in cpu():
                words = *subject.command("dnpy-auto", images), "--precision", "bf16"
                contenders["dnpy, bf16"] = partial(run, *words)
        seconds = race(contenders, rounds=3, warm_up=False)
        report(f"{subject.name}: 300 CT images, whole process", seconds, "plain export")


def folders(subjects: Sequence[Subject]) -> dict[str, Seconds]:
    """Whole processes. Darknet is left out, as it would take longer than the rest together."""
    rows = {}
    for subject in subjects:
        for kind in IMAGES:
            count = subject.count
            contenders = subject.processes(
                subject.images(kind, count), *(who for who in NAMES if who != "darknet")
            )
            rows[f"{subject.name}, {count} {kind}"] = race(contenders, rounds=1, warm_up=False)
    show("A folder, whole process, ms", rows)
    return rows


def single(subjects: Sequence[Subject]) -> None:
    """Each runtime has a process to itself, since their idle threads spin."""
    rows: dict[str, Seconds] = {}
    for subject in subjects:
        times: dict[str, list[float]] = {who: [] for who in subject.able(*NAMES)}
        # A second of a quick network is short enough to fall within one spell of noise.
        for who in [*times] * (5 if subject.network.total_bflops < 5 else 1):
            words = [*subject.script(who, subject.images("photos", 200)), "--each"]
            done = subprocess.run(list(map(str, words)), check=True, capture_output=True)
            times[who].append(float(done.stdout.split()[-1]))
        rows[subject.name] = {NAMES[who]: statistics.median(times[who]) for who in times}
    show("One photo at a time, from pixels to boxes, ms", rows)


def forward(subjects: Sequence[Subject]) -> None:
    """The network alone, for those that Debian's Darknet runs."""
    for subject in (one for one in subjects if "darknet" not in one.case.lacking):
        x = np.random.default_rng(0).random(subject.network.image.shape, np.float32)
        runners = {
            "default engine": load_darknet(*subject.files).forward,
            "NumPy engine": load_darknet(*subject.files, "numpy").forward,
        }
        for who in subject.able("onnxruntime", "darknet"):
            runners[PEERS[who]] = peers.PEERS[who](subject.folder)
        # In blocks, not in turns: the idle threads of each would take the other's cores.
        seconds: Seconds = {}
        for name, runner in runners.items():
            seconds |= race({name: partial(runner, x)}, rounds=5 if name == "Darknet" else 40)
        report(f"{subject.name}: the network alone", seconds, "plain export")


def memory(subjects: Sequence[Subject]) -> None:
    for subject in subjects:
        if subject.name == "yolo-fastest":
            commands = {
                n: subject.command("dnpy-auto", subject.images("CT", n)) for n in (300, 3000)
            }
            rows = [(n, f"{peak_megabytes(*command):.0f}") for n, command in commands.items()]
            print(f"\n### {subject.name}: peak memory of dnpy detect\n")
            print(tables.render(("images", "MB"), rows, "markdown"), flush=True)


def show(title: str, rows: dict[str, Seconds]) -> None:
    columns = [name for name in NAMES.values() if any(name in row for row in rows.values())]

    def cells(row: Seconds) -> list[str]:
        best = min(took for name, took in row.items() if name in PEERS.values())
        times = [f"{1000 * row[name]:,.1f}" if name in row else "–" for name in columns]
        return [*times, *(f"{took / row['dnpy']:.2f}×" for took in (row["plain export"], best))]

    header = (cpu(), *columns, "against plain", "against the best peer")
    print(f"\n### {title}\n")
    body = [(name, *cells(row)) for name, row in rows.items()]
    print(tables.render(header, body, "markdown"), flush=True)


def draw(rows: dict[str, Seconds], path: Path) -> None:
    """The CT rows of the table of folders, as speeds against the plain export."""
    from darknet_py.metrics.plots import chart, picture

    rows = {name: row for name, row in rows.items() if name.endswith("CT")}
    names = [name for name in NAMES.values() if any(name in row for row in rows.values())]
    colours = ["#1f5fbf", "#8fb4ea", "#444444", "#8a8a8a", "#bdbdbd", "#c9a66b", "#e6d3ae"]
    with chart(9, 3.8) as axes:
        for n, (name, colour) in enumerate(zip(names, colours, strict=False)):
            speeds = [row["plain export"] / row.get(name, np.inf) for row in rows.values()]
            places = np.arange(len(rows)) + (n - (len(names) - 1) / 2) / (len(names) + 1)
            axes.bar(places, speeds, 1 / (len(names) + 1), label=name, color=colour)
        axes.set_xticks(range(len(rows)), [name.replace(", ", "\n") + " images" for name in rows])
        axes.set(ylabel="Speed against the plain export", title=f"Whole process on {cpu()}")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        path.write_bytes(picture(axes))


TABLES = {table.__name__: table for table in (headline, folders, single, forward, memory)}


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--networks", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--images", type=int, help="how many in the table of folders")
    parser.add_argument("--chart", type=Path, help="where to draw the table of folders")
    options = parser.parse_args(arguments)
    if unknown := set(options.tables) - set(TABLES):
        parser.error(f"there is no table {min(unknown)}")
    # As pip has done for the peers. A checkout may have no bytecode.
    compileall.compile_dir(ROOT / "darknet_py", quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        subjects = [Subject(name, Path(scratch), options.images) for name in options.networks]
        for name in options.tables or TABLES:
            rows = TABLES[name](subjects)
            if rows and options.chart:
                draw(rows, options.chart)


if __name__ == "__main__":
    main(sys.argv[1:])
