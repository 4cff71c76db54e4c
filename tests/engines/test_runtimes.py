import subprocess
import sys
from pathlib import Path

import pytest


def output_of(*lines):
    command = [sys.executable, "-c", "\n".join(lines)]
    return subprocess.check_output(command, text=True, cwd=Path(__file__).parents[2]).strip()


@pytest.mark.parametrize("first", ["pass", "import onnx"])
def test_the_onnx_package_works_beside_its_schema(first):
    assert (
        output_of(
            first,
            "from darknet_py.engines.onnx_writer import to_onnx",
            "from tests.engines import networks",
            "data = to_onnx(networks.model()._graph).SerializeToString()",
            "import onnx",
            "onnx.checker.check_model(model := onnx.load_from_string(data), full_check=True)",
            "print(model.graph.input[0].name)",
        )
        == "images"
    )


def test_ctrl_c_after_openvino_models_are_freed():
    assert (
        output_of(
            "import gc, signal",
            "from tests.engines import networks",
            "signal.signal(signal.SIGINT, lambda *_: print('interrupted'))",
            "first, second = (networks.model(engine='openvino') for _ in range(2))",
            "first.detect(networks.photo()), second.detect(networks.photo())",
            "del first; gc.collect(); del second; gc.collect()",
            "signal.raise_signal(signal.SIGINT)",
        )
        == "interrupted"
    )
