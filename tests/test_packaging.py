"""The product, installed into empty environments away from the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from pathlib import Path

import pytest

from darknet_py import shipped

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEWEST_PYTHON = os.environ.get("DNPY_NEWEST_PYTHON", "python3.14")


def run(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout + done.stderr


def environment(folder, *requirements, python=sys.executable):
    """The folder of a new environment's programs."""
    run(python, "-m", "venv", folder / "env")
    programs = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    run(programs / "python", "-m", "pip", "install", "-q", *requirements)
    return programs


def main_job(programs, folder):
    def dnpy(*args):
        return run(programs / "dnpy", *args, cwd=folder)

    assert "4.034" in dnpy("flops", "yolov3-tiny-fire")
    assert "report.html" in dnpy("demo", "-o", "demo")
    make_study = "from converters.phantom import write_study; write_study('study')"
    run(programs / "python", "-c", make_study, cwd=folder)
    dnpy("convert", "study", "--recipe", "abdomen", "-o", "dataset")
    dnpy("weights", "init", "yolov3-tiny-fire", "-o", "random.weights")
    dnpy("export", "yolov3-tiny-fire", "-w", "random.weights", "--size", 64, "-o", "model.onnx")
    assert ".png:" in dnpy("detect", "model.onnx", "dataset/train.txt")

    command = [programs / "dnpy", "train", "dataset/obj.data", "ct-nano", "-o", "run"]
    refused = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert "pip install torch" in refused.stderr


def test_wheel(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    (wheel,), (sdist,) = tmp_path.glob("*.whl"), tmp_path.glob("*.tar.gz")
    with zipfile.ZipFile(wheel) as archive, tarfile.open(sdist) as source:
        names, source_names = set(archive.namelist()), source.getnames()
    assert {
        f"{package}/py.typed" for package in ("darknet_py", "converters", "weights_tools")
    } <= names
    assert {f"darknet_py/shipped_cfg/{name}.cfg" for name in shipped.names()} <= names
    assert any(name.endswith("demo_model/phantom.weights") for name in source_names)
    main_job(environment(tmp_path, wheel), tmp_path)


def test_git_url_leaves_an_installed_opencv_alone(tmp_path):
    programs = environment(tmp_path, "opencv-python==4.14.*")
    run(programs / "python", "-m", "pip", "install", "-q", f"git+{ROOT.as_uri()}")
    assert run(programs / "python", "-c", "import cv2; print(cv2.__version__)").startswith("4.14")
    main_job(programs, tmp_path)


def quick_tests(folder, *requirements, python=sys.executable):
    extras = f"{ROOT}[train,fast,report,dev]"
    programs = environment(folder, "torch==2.13.0", "-e", extras, *requirements, python=python)
    return run(programs / "pytest", "-q", "-n", "auto", cwd=ROOT)


def test_lowest_versions_and_opencv4(tmp_path):
    lowest = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]
    assert " passed" in quick_tests(tmp_path, *lowest)


def test_newest_python(tmp_path):
    if not shutil.which(NEWEST_PYTHON):
        pytest.skip(f"{NEWEST_PYTHON} is not installed; set DNPY_NEWEST_PYTHON")
    assert " passed" in quick_tests(tmp_path, python=NEWEST_PYTHON)
