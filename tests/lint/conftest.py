import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from darknet_py.cli import main
from darknet_py.errors import Finding
from tests.lint.project import write_project


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, holding the files of `write_project`."""
    write_project(tmp_path)
    monkeypatch.chdir(tmp_path)
    return Path()


@pytest.fixture(scope="session")
def findings():
    """What `dnpy lint --json` finds. The exit status must agree with it."""

    def run(*args):
        words = ["lint", "--json", *map(str, args)]
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        found = [Finding(**finding) for finding in json.loads(result.stdout)]
        assert result.exit_code == any(finding.severity == "error" for finding in found)
        return found

    return run
