"""Five folds on the soft-tissue sarcoma set: train, then scan and score the patients held out.

python -m benchmarks.sarcoma [--minutes 3] [-o DIR]

The images are cropped around the tumour, so this shows that the chain works, not its accuracy.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import harness
from darknet_py import tables
from darknet_py.ct.keyfile import read_key
from darknet_py.dataset import Dataset

FOLDS = 5
# The best weights are chosen on the very patients that are to be unseen.
WEIGHTS = "last.weights"


def dnpy(*arguments: object) -> str:
    words = [*harness.DNPY, *map(str, arguments)]
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


def scans(data: Path, runs: Path, out: Path) -> Iterator[tuple[object, ...]]:
    """A row for each patient, scanned by the model that did not see them."""
    dataset, sources = Dataset.read(data), read_key(data.parent)["sources"]
    for fold in range(1, FOLDS + 1):
        images = (sample.image for sample in dataset.fold(fold).samples("valid"))
        folders = {Path(sources[i.relative_to(data.parent).as_posix()]).parent for i in images}
        model = runs / f"fold{fold}" / "model.cfg", "-w", runs / f"fold{fold}" / WEIGHTS
        found = json.loads(dnpy("scan", *model, *folders, "-o", out / f"fold{fold}", "--json"))
        for series in found["series"]:
            best = [
                f"{lesion['score']:.2f}, {' × '.join(f'{mm:.0f}' for mm in lesion['size_mm'])} mm"
                for lesion in series["lesions"][:1]
            ]
            yield fold, Path(series["source"]).name, len(series["lesions"]), "".join(best)


def measure(folder: Path, minutes: float, size: int) -> None:
    data, cfg, runs = folder / "dataset" / "obj.data", folder / "net.cfg", folder / "runs"
    source = harness.DATA / "ct-sarcoma"
    dnpy("convert", source, "--recipe", "abdomen", "--folds", FOLDS, "-o", data.parent)
    dnpy("cfg", "set", "ct-nano", "--size", size, "-o", cfg)
    dnpy("train", data, cfg, "--folds", "--preset", "fast", "--minutes", minutes, "-o", runs)

    rows = list(scans(data, runs, folder / "scans"))
    print(f"\n### ct-nano at {size}, {minutes:g} minutes a fold, on {harness.cpu()}\n")
    print(tables.render(("fold", "patient", "lesions", "the best"), rows, "markdown"), end="\n\n")
    model = runs / "fold{fold}" / "model.cfg", "-w", runs / "fold{fold}" / WEIGHTS
    print(dnpy("eval", data, *model, "--froc", "--format", "markdown", "-o", folder / "eval"))


def main(arguments: Sequence[str] = ()) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=3, help="for each fold")
    parser.add_argument("--size", type=int, default=160, help="the network's input")
    parser.add_argument("-o", "--output", type=Path, help="a new folder, to keep the files in")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as scratch:
        measure((options.output or Path(scratch)).resolve(), options.minutes, options.size)


if __name__ == "__main__":
    main(sys.argv[1:])
