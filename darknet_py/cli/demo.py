"""`dnpy demo`."""

import shlex
from pathlib import Path

import click

from darknet_py.cli import output
from darknet_py.cli.options import PATH
from darknet_py.errors import DnpyError
from darknet_py.files import write_bytes, write_text

MODEL = Path(__file__).parents[1] / "demo_model"
SEED = 9000
"""The shipped weights were trained on other seeds."""
MARKER = ".dnpy-demo"


@click.command("demo")
@click.option(
    "-o", "--output", "out", type=PATH, metavar="DIR", default="dnpy-demo", show_default=True
)
def command(out: Path) -> None:
    """Run the whole job on a synthetic CT study, and show each command."""
    from converters.phantom import RECIPE, write_study
    from darknet_py import summary
    from darknet_py.ct.scan.folder import REPORT
    from darknet_py.network import Network

    _claim(out)
    study, model, onnx = out / "study", out / "model" / "phantom", out / "phantom.onnx"

    _step("1. Count a network: the fire-module YOLOv3-tiny (`dnpy flops yolov3-tiny-fire`)")
    output.show("\n".join(summary.totals(Network.read("yolov3-tiny-fire"))[:3]))

    _step("2. Make a CT phantom that the demo's model has never seen")
    phantom = write_study(study, SEED, slices=80)
    output.show(f"{study} has {len(phantom.boxes)} slices as DICOM with LabelImg XML, and in them:")
    for lesion in phantom.lesions:
        size = " x ".join(f"{mm:.0f}" for mm in lesion.size_mm)
        centre = ", ".join(f"{mm:.1f}" for mm in lesion.center_mm)
        output.show(f"  a {lesion.name} of {size} mm at {centre}")

    _step("3. Convert it to a Darknet dataset")
    _run("convert", study, "--recipe", RECIPE, "--split", "0:1", "--force", "-o", out / "dataset")

    _step("4. Export a small trained model to ONNX")
    for file in MODEL.iterdir():
        write_bytes(model.with_name(file.name), file.read_bytes())
    _run("export", model.with_suffix(".cfg"), "-w", model.with_suffix(".weights"), "-o", onnx)

    _step("5. Detect on one slice")
    busiest = max(range(len(phantom.boxes)), key=lambda index: len(phantom.boxes[index]))
    _run("detect", onnx, sorted(study.glob("*.dcm"))[busiest], "-o", out / "detected")

    _step("6. Scan the study for lesions in 3-D")
    _run("scan", onnx, study, "-o", out / "scan")

    _step(f"Open the report: {(out / 'scan' / REPORT).resolve()}")


def _claim(out: Path) -> None:
    """The demo replaces its files, so it takes only a folder that is empty or its own."""
    if out.exists() and not (out / MARKER).exists() and (out.is_file() or any(out.iterdir())):
        raise DnpyError("holds something other than the demo", out, help="give -o a new folder")
    write_text(
        out / MARKER, "`dnpy demo` made this folder, and replaces its files when run again.\n"
    )


def _step(title: str) -> None:
    output.show(click.style(f"\n{title}", bold=True))


def _run(*arguments: object) -> None:
    from darknet_py.cli import main

    words = list(map(str, arguments))
    output.show(click.style(f"$ dnpy {shlex.join(words)}", dim=True))
    if status := main(words, prog_name="dnpy", standalone_mode=False):
        raise click.exceptions.Exit(status)
