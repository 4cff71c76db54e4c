"""A scan against its forward passes alone, the size of its report, and memory over many studies.

python -m benchmarks.scan [--slices 200] [--rounds 3]
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import darknet_py as dn
from benchmarks import harness
from converters.phantom import RECIPE, write_study
from darknet_py import tables
from darknet_py.cli.demo import MODEL
from darknet_py.ct.recipe import load_recipe
from darknet_py.ct.scan import ScanFolder, Search, Sources

TABLE_3 = "yolov3-tiny-fire"
BASELINE = "forward passes alone, one on each core"


def time_one_study(folder: Path, slices: int, rounds: int) -> None:
    study, weights, out = folder / "study", folder / "table3.weights", folder / "out"
    write_study(study, 9050, slices=slices, size=512, gap=1.25, labels=False)
    harness.run(*harness.DNPY, "weights", "init", TABLE_3, "--seed", 0, "-o", weights)
    model = dn.load(TABLE_3, weights)
    x = np.random.default_rng(0).random((1, 3, *model.size[::-1]), np.float32)

    def library() -> None:
        shutil.rmtree(out, ignore_errors=True)
        scan = ScanFolder(out, Search(model, load_recipe(RECIPE), model.postprocess()))
        scan.finish(list(scan.scan(Sources.read([study]))))

    def command() -> None:
        shutil.rmtree(out, ignore_errors=True)
        options = "-w", weights, "--recipe", RECIPE, "-o", out
        harness.run(*harness.DNPY, "scan", TABLE_3, study, *options)

    def forward() -> None:
        for _ in model.map(model.forward, [x] * slices):
            pass

    library()  # The engine prepares the network on its first call.
    contenders = {BASELINE: forward, "scan, in Python": library, "dnpy scan, from start": command}
    seconds = harness.race(contenders, rounds, warm_up=False)
    rows = [(name, f"{s:.2f}", f"{s / seconds[BASELINE]:.2f}×") for name, s in seconds.items()]
    print(f"\n### A study of {slices} slices of 512 × 512, with Table 3 on {model.engine}\n")
    print(tables.render((harness.cpu(), "s", "time against the first"), rows, "markdown"))
    print(f"\nThe report has {(out / 'report.html').stat().st_size / 1e6:.1f} MB.", flush=True)


def measure_memory(folder: Path) -> None:
    studies = [
        write_study(folder / f"study-{n}", 9060 + n, size=512, labels=False).folder
        for n in range(20)
    ]
    scan = *harness.DNPY, "scan", MODEL / "phantom.cfg", "-w", MODEL / "phantom.weights"
    peaks = {n: harness.peak_megabytes(*scan, *studies[:n], "-o", folder / str(n)) for n in (2, 20)}
    rows = [(n, f"{peak:.0f}", f"{peak / peaks[2]:.2f}×") for n, peak in peaks.items()]
    print("\n### Peak memory of a scan: studies of 32 slices of 512 × 512, the demo's model\n")
    print(tables.render(("studies", "MB", "against 2"), rows, "markdown"), flush=True)


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slices", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        time_one_study(Path(folder), options.slices, options.rounds)
        measure_memory(Path(folder))


if __name__ == "__main__":
    main(sys.argv[1:])
