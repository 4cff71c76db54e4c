"""`dnpy lint` against `cat` on 100,000 label files, and against Python's start on a cfg."""

import random
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks import harness
from darknet_py import tables
from darknet_py.dataset import Label, Manifest, write_dataset
from darknet_py.dataset.labels import format_labels
from darknet_py.detect.images import encode_image

IMAGES = 100_000
CLASSES = 20


def write_samples(folder: Path) -> list[str]:
    """Small distinct images, with VOC's two or three boxes each."""
    rng, pixels = random.Random(0), np.random.default_rng(0)
    images = [f"{n // 1000}/{n}.png" for n in range(IMAGES)]
    for image in images:
        path = folder / image
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(encode_image(pixels.integers(0, 256, (16, 16), np.uint8), ".png"))
        boxes = (
            Label(rng.randrange(CLASSES), rng.uniform(0.2, 0.8), rng.uniform(0.2, 0.8), 0.3, 0.2)
            for _ in range(rng.randrange(6))
        )
        path.with_suffix(".txt").write_text(format_labels(boxes))
    return images


def write_lists(folder: Path, images: list[str]) -> Path:
    cut = len(images) * 9 // 10
    splits = {"train": images[:cut], "valid": images[cut:]}
    return write_dataset(folder, [str(n) for n in range(CLASSES)], splits, Manifest())


def time_dataset(folder: Path) -> None:
    images = write_samples(folder)
    memory = []
    for count in (IMAGES // 5, IMAGES):
        lint = (*harness.DNPY, "lint", write_lists(folder, images[:count]))
        memory.append((f"{count:,}", f"{harness.peak_megabytes(*lint):.0f}"))
    labels = "".join(image.replace(".png", ".txt\n") for image in images).encode()

    def cat() -> None:
        command = ["xargs", "cat"]
        subprocess.run(command, input=labels, cwd=folder, stdout=subprocess.DEVNULL, check=True)

    seconds = harness.race({"cat": cat, "dnpy lint": lambda: harness.run(*lint)}, rounds=3)
    harness.report(f"Lint {IMAGES:,} label files, with their images", seconds, "cat")
    print(f"\nlint takes {seconds['dnpy lint'] / seconds['cat']:.1f} times as long as cat.\n")
    print(tables.render(("images", "peak MB"), memory, "markdown"))


def time_cfg() -> None:
    contenders = {"import click": lambda: harness.run(sys.executable, "-c", "import click")}
    for name in ("yolov4-tiny", "yolov4"):
        cfg = harness.DATA / f"upstream-cfg/{name}.cfg"
        contenders[f"dnpy lint {name}.cfg"] = lambda cfg=cfg: harness.run(
            *harness.DNPY, "lint", cfg
        )
    contenders["dnpy flops yolov4.cfg"] = lambda: harness.run(*harness.DNPY, "flops", cfg)
    contenders["dnpy --help"] = lambda: harness.run(*harness.DNPY, "--help")
    harness.report("Commands on a cfg", harness.race(contenders, rounds=15), "import click")


def main() -> None:
    time_cfg()
    with tempfile.TemporaryDirectory() as folder:
        time_dataset(Path(folder))


if __name__ == "__main__":
    main()
