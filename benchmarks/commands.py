"""The commands that have no benchmark of their own, on a small and a large input.

python -m benchmarks.commands [WORD...] times those whose name holds one of the words.
"""

import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import DATA, DNPY, cpu, race, run
from converters.phantom import write_study
from darknet_py import Network, tables, weights
from darknet_py.cfg.edit import change
from darknet_py.cli.demo import MODEL
from darknet_py.dataset import Manifest, write_dataset

PHANTOM = MODEL / "phantom.cfg", "-w", MODEL / "phantom.weights"
CLASSIFIER = DATA / "models/tiny-darknet-imagenet"


class Size(NamedTuple):
    cfg: str
    labelled: int
    """Images whose labels alone are read."""
    images: int
    slices: int


SIZES = {"small": Size("yolov4-tiny", 100, 10, 16), "large": Size("yolov4", 50_000, 1000, 400)}


def dataset(folder: Path, count: int) -> Path:
    """ct-kidney's slices, over and over."""
    folder.mkdir()
    names = [f"{n}.jpg" for n in range(count)]
    slices = islice(cycle(sorted((DATA / "ct-kidney/train").glob("*.jpg"))), count)
    for name, source in zip(names, slices, strict=True):
        (folder / name).symlink_to(source)
        shutil.copyfile(source.with_suffix(".txt"), (folder / name).with_suffix(".txt"))
    return write_dataset(folder, ["stone"], {"train": names, "valid": names}, Manifest())


def model(path: Path, network: Network) -> tuple[object, ...]:
    network.cfg.write(path)
    weights.write(path.with_suffix(".weights"), network, weights.initial(network))
    return path, "-w", path.with_suffix(".weights")


def commands(folder: Path, size: Size) -> Iterator[tuple[str, Sequence[object]]]:
    out, network = folder / "out", Network.read(DATA / f"upstream-cfg/{size.cfg}.cfg")
    cfg, _, file = stock = model(folder / "stock.cfg", network)
    change(network.cfg, classes=1).write(edited := folder / "edited.cfg")
    nano = model(folder / "nano.cfg", Network.read("ct-nano"))
    labelled = dataset(folder / "labelled", size.labelled)
    images = dataset(folder / "images", size.images)
    study = write_study(folder / "study", 9050, slices=size.slices, size=512, labels=False).folder
    classifier = next(CLASSIFIER.glob("*.cfg")), "-w", next(CLASSIFIER.glob("*.weights"))

    yield "cfg set", (cfg, "--classes", 3)
    yield "cfg diff", (cfg, edited)
    yield "cfg draw", (cfg,)
    yield "weights info", stock
    yield "weights init", (cfg, "-o", out / "new.weights")
    yield "weights transfer", (cfg, edited, "-w", file, "-o", out / "new.weights")
    yield "export", (*stock, "-o", out / "net.onnx")
    yield "export --format ncnn", (*stock, "-o", out / "net.param")
    yield "export --size 416 --int8", (DATA / "photos", *stock, "-o", out / "net.onnx")
    yield "anchors", (labelled, cfg)
    yield "classify", (*classifier, images.parent)
    yield "eval", (images, *nano)
    yield "eval -o", (out, images, *nano)
    yield "detect -o", (out, *nano, images.parent)
    yield "pick", (*PHANTOM, study, "--require", "cyst", "-o", out)


def afresh(out: Path, *words: object) -> None:
    shutil.rmtree(out, ignore_errors=True)
    run(*DNPY, *words)


def main(wanted: Sequence[str] = ()) -> None:
    rows: dict[str, list[str]] = {}
    for size in SIZES.values():
        with tempfile.TemporaryDirectory() as scratch:
            contenders = {
                name: partial(afresh, Path(scratch, "out"), *name.split(), *words)
                for name, words in commands(Path(scratch), size)
                if not wanted or any(word in name for word in wanted)
            }
            for name, seconds in race(contenders, rounds=1, warm_up=False).items():
                rows.setdefault(name, []).append(f"{seconds:.2f}")
    print("\n### Other commands: seconds for the whole process\n")
    body = [(f"dnpy {name}", *cells) for name, cells in rows.items()]
    print(tables.render((cpu(), *SIZES), body, "markdown"), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
