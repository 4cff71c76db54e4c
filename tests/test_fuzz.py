"""Damaged cfgs and weights may be refused, but only with our own error."""

import random
import time
import warnings
from contextlib import suppress

import numpy as np
import pytest

import darknet_py as dn
from darknet_py import summary, weights
from darknet_py.layers import LAYERS
from tests.reference.cases import CASES

VALUES = [
    "",
    "0",
    "1",
    "2",
    "3",
    "7",
    "-1",
    "-2",
    "-9",
    "0.5",
    "1e99",
    "9" * 30,
    "1,",
    "-1,0",
    "x",
    "mish",
]
KEYS = sorted({key for layer in LAYERS.values() for key in layer.options})


def mutated(lines, rng):
    lines = list(lines)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(lines))
        kind = rng.choice(sorted(LAYERS))
        near = [line.strip("[]") for line in lines[:at] if line.strip("[]") in LAYERS]
        keys = sorted(LAYERS[near[-1]].options) if near else KEYS
        lines[at : at + rng.randrange(2)] = rng.choice(
            [
                [f"{lines[at].partition('=')[0]}={rng.choice(VALUES)}"],
                [f"{rng.choice(keys)}={rng.choice(VALUES)}"],
                [f"[{kind}]", f"{rng.choice(sorted(LAYERS[kind].options))}={rng.choice(VALUES)}"],
                [rng.choice(lines)],
                [rng.choice(["", "[", "=", "[]", "[fire]"])],
            ]
        )
    return "\n".join(lines)


def exercise(seed):
    """Whether the damaged network still ran."""
    rng = random.Random(seed)
    case = rng.choice(CASES)
    with suppress(dn.DnpyError), warnings.catch_warnings():
        warnings.simplefilter("ignore", dn.DnpyWarning)
        data = bytearray(case.with_suffix(".weights").read_bytes())
        data[rng.randrange(20)] = rng.randrange(256)
        with suppress(dn.DnpyError):
            weights.from_bytes(
                data[: rng.choice([None, rng.randrange(len(data))])], dn.Network.read(case)
            )

        network = dn.Network.read(dn.Cfg(mutated(case.read_text().splitlines(), rng)))
        summary.table(network), summary.totals(network)
        if max(network.params, *(layer.node.size for layer in network.layers)) < 1e6:
            model = dn.load(network.cfg, weights.initial(network), "numpy")
            x = np.ones(network.image.shape, np.float32)
            declared = [node.shape for node in network.graph().outputs.values()]
            assert [output.shape for output in model.forward(x)] == declared
            return bool(model.decode(x) if network.heads else True)
    return False


def test_a_thousand_damaged_files():
    assert sum(map(exercise, range(1000))) > 100


@pytest.mark.slow
def test_a_minute_of_damaged_files():
    deadline, seed, ran = time.monotonic() + 60, 1000, 0
    while time.monotonic() < deadline:
        ran += exercise(seed := seed + 1)
    assert ran
