"""The `dnpy` command. Each subcommand parses its arguments, calls the library and prints.

A subcommand is the function `command` of the module with its name. Modules import the library
inside their functions, so that `--help` and the cfg commands start at once.
"""

import os
import warnings
from importlib import import_module

import click

from darknet_py import __version__
from darknet_py.cli import output
from darknet_py.errors import DnpyError, DnpyWarning

# Kept here, and not read from the commands, so that `dnpy --help` imports none of them.
COMMANDS = {
    "flops": "Count a network's layers, BFLOPs, parameters and bytes.",
    "lint": "Find the faults in cfgs, datasets and weights.",
    "cfg": "Edit, expand, compare and draw cfgs.",
    "weights": "Inspect, create, cut and transfer weights.",
    "export": "Write a model as ONNX or ncnn.",
    "detect": "Find objects in images, video and DICOM.",
    "classify": "Give the top classes of images.",
    "convert": "Make a Darknet dataset from DICOM or images with LabelImg XML.",
    "anchors": "Fit anchors to a dataset.",
    "eval": "Score a detector on a dataset.",
    "train": "Train a detector.",
    "scan": "Find lesions in CT studies and write a report.",
    "pick": "Select and pre-label slices from a CT archive.",
    "bench": "Time the engines on this machine.",
    "demo": "Run the whole job on a built-in phantom.",
}

MAX_IMAGE_PIXELS = 1 << 28


class Dnpy(click.Group):
    """Loads commands on demand, and turns bad input into a message and exit status 1."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> object:
        # OpenCV reads these as it loads. They are not set on import, which would change the
        # OpenCV of a program that uses the library.
        os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_IMAGE_PIXELS))
        os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
        os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", DnpyWarning)
                warnings.showwarning = lambda message, *_, **__: output.warn(message)
                return super().invoke(ctx)
        except DnpyError as error:
            output.error(error)
        except BrokenPipeError:
            raise  # As in `dnpy flops ... | head`, which click ends quietly.
        except OSError as error:
            output.error(DnpyError(error.strerror or str(error), error.filename))
        except MemoryError:
            output.error("out of memory: use a smaller input size, batch or network")
        except ImportError as error:
            if "libGL" not in str(error) and "libglib" not in str(error):
                raise
            output.error(
                "OpenCV needs libGL here: run `apt install libgl1 libglib2.0-0`, or "
                "`pip uninstall opencv-python && pip install opencv-python-headless`"
            )
        raise click.exceptions.Exit(1)


@click.group(cls=Dnpy, name="dnpy", context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="dnpy")
def main() -> None:
    """A Darknet-compatible toolchain: cfgs, weights, datasets, training and inference."""
