"""ONNX Runtime and OpenVINO report usage unless stopped, so the system calls are watched."""

import os
import socket
import subprocess
import sys

import pytest

from darknet_py.engines import ENGINES
from tests.reference.cases import CASES

CFG = CASES[0].with_stem("yolo")

SENDING = "trace=connect,sendto,sendmsg,sendmmsg"

RUN_ENGINE = """
import sys, time, numpy, darknet_py
model = darknet_py.load(*sys.argv[1:])
assert model.forward(numpy.ones(model.network.image.shape))
time.sleep(1)  # Reports are sent from a thread in the background.
"""


@pytest.fixture
def watched(program, tmp_path):
    """Run Python with an empty home folder. Gives its network calls, and what it left at home."""

    def run(*args):
        home, log = tmp_path / "home", tmp_path / "calls"
        home.mkdir()
        # Both libraries keep quiet of their own accord when they think that they are in CI.
        environment = {"HOME": str(home), "PATH": os.environ["PATH"]}
        trace = [program("strace"), "-f", "--seccomp-bpf", "-e", SENDING, "-o", log]
        subprocess.run([*trace, sys.executable, *args], env=environment, cwd=tmp_path, check=True)
        calls = [line for line in log.read_text().splitlines() if "AF_INET" in line]
        left = [path.relative_to(home) for path in home.rglob("*") if path.is_file()]
        return calls, [path for path in left if "dnpy" not in path.parts]

    return run


@pytest.mark.parametrize("engine", ENGINES)
def test_an_engine_stays_offline(watched, engine):
    assert watched("-c", RUN_ENGINE, CFG, CFG.with_suffix(".weights"), engine) == ([], [])


def test_the_demo_stays_offline(watched):
    assert watched("-m", "darknet_py", "demo", "-o", "demo") == ([], [])


def test_the_watch_sees_a_connection(watched):
    with socket.create_server(("127.0.0.1", 0)) as server:
        calls, _ = watched("-c", f"import socket; socket.create_connection({server.getsockname()})")
    assert calls
