import os
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from darknet_py.cli import main


def need(present, reason):
    """Skip for want of something outside the project, or fail where it was promised."""
    if not present:
        (pytest.fail if "DNPY_TEST_DATA" in os.environ else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder that holds `data/` and `reference/`."""
    default = Path(__file__).parents[2] / "shared"
    folder = Path(os.environ.get("DNPY_TEST_DATA", default)).resolve()
    need((folder / "reference").is_dir(), f"no test data in {folder}; set DNPY_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def program():
    """Find a program on PATH: `program("darknet")`."""

    def find(name):
        path = shutil.which(name)
        need(path, f"the {name} program is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def dnpy():
    """Run the command line in this process, and check its exit status."""

    def run(*args, status=0):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
