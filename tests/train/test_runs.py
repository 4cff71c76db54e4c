import csv
import os
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import darknet_py as dn
from darknet_py import weights
from darknet_py.dataset import Dataset
from darknet_py.train import Settings, loop, train
from darknet_py.train.stepper import Stepper
from tests.train import nets

ONE_THREAD = os.environ | {"OMP_NUM_THREADS": "1"}


class Signaller:
    """A listener that sends its own process a signal after a step."""

    def __init__(self, number, step):
        self.number, self.step = number, step
        self.note = self.linting = lambda *_: None

    def stepped(self, history, _):
        if history.step == self.step:
            signal.raise_signal(self.number)


def after_each_step(monkeypatch, action):
    step = Stepper.step

    def step_and_act(stepper, batch, moment):
        loss = step(stepper, batch, moment)
        action(moment.step)
        return loss

    monkeypatch.setattr(Stepper, "step", step_and_act)


def last(folder):
    return (folder / "last.weights").read_bytes()


def log(folder):
    return list(csv.DictReader((folder / "log.csv").read_text().splitlines()))


def test_a_run_leaves_a_model_that_needs_no_options(small_set, tmp_path, dnpy):
    cfg, out = nets.write(tmp_path), tmp_path / "run"
    result = dnpy("train", small_set, cfg, "-o", out)
    assert "step 6, loss" in result.stderr
    assert not result.stdout
    for own_cfg in (cfg, out / "model.cfg"):
        model = dn.load(own_cfg, out / "best.weights", "numpy")
        assert (model.names, model.recipe.name) == (("cyst", "stone"), "abdomen")
    assert weights.read_header(out / "last.weights").seen == 24
    assert [(row["step"], bool(row["map"])) for row in log(out)][-2:] == [("5", False), ("6", True)]
    assert "validation mAP" in (out / "chart.svg").read_text()


def test_blocks_are_expanded_for_upstream(small_set, tmp_path):
    cfg = nets.write(tmp_path)
    feeder = "[convolutional]\nfilters=14"
    cfg.write_text(cfg.read_text().replace(feeder, f"[fire]\nsqueeze=2\n{feeder}"))
    train(small_set, cfg, tmp_path / "run", Settings(steps=1))
    written = dn.load(tmp_path / "run/model.cfg", tmp_path / "run/last.weights", "numpy")
    assert not written.network.blocks


def test_a_seed_repeats_a_run(small_set, tmp_path):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        train(small_set, nets.write(tmp_path), tmp_path / name, Settings("fast", 3, seed=seed))
    assert last(tmp_path / "a") == last(tmp_path / "b") != last(tmp_path / "c")


@pytest.mark.parametrize("settings", [Settings(steps=8), Settings("fast", steps=8)])
def test_ctrl_c_saves_and_resuming_ends_the_same(small_set, tmp_path, settings):
    cfg = nets.write(tmp_path)
    feeder = "[convolutional]\nfilters=14"
    cfg.write_text(cfg.read_text().replace(feeder, f"[dropout]\n{feeder}"))
    train(small_set, cfg, tmp_path / "alone", settings)
    with pytest.raises(KeyboardInterrupt):
        train(small_set, cfg, tmp_path / "run", settings, listener=Signaller(signal.SIGINT, 3))
    assert log(tmp_path / "run")[-1]["step"] == "4"
    train(small_set, cfg, tmp_path / "run", settings, resume=True)
    assert last(tmp_path / "run") == last(tmp_path / "alone")


def test_ctrl_c_waits_only_for_the_step_in_hand(small_set, tmp_path, monkeypatch):
    after_each_step(monkeypatch, lambda step: step == 2 and signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train(small_set, nets.write(tmp_path), tmp_path)
    assert log(tmp_path)[-1]["step"] == "2"


def test_ctrl_c_at_the_end_of_a_fold_starts_no_other(small_set, tmp_path, monkeypatch, dnpy):
    monkeypatch.setattr(loop, "validation_map", lambda *_: signal.raise_signal(signal.SIGINT))
    dnpy("train", small_set, nets.write(tmp_path), "-o", tmp_path, "--folds", status=130)
    assert [path.parent.name for path in tmp_path.glob("*/best.weights")] == ["fold1"]


def test_a_killed_run_resumes_to_the_same_weights(small_set, tmp_path, dnpy):
    cfg, out = nets.write(tmp_path, net="max_batches=110 batch=16"), tmp_path / "run"
    script = (
        "import signal, sys; from darknet_py.train import train;"
        "from tests.train.test_runs import Signaller;"
        "train(*sys.argv[1:], listener=Signaller(signal.SIGKILL, 105))"
    )
    command = [sys.executable, "-c", script, small_set, cfg, out]
    killed = subprocess.run(command, cwd=Path(__file__).parents[2], env=ONE_THREAD)
    assert killed.returncode == -signal.SIGKILL
    assert "from step 100" in dnpy("train", small_set, cfg, "-o", out, "--resume").stderr
    train(small_set, cfg, tmp_path / "alone")
    for name in ("best.weights", "last.weights"):
        assert (out / name).read_bytes() == (tmp_path / "alone" / name).read_bytes()
    assert [row["loss"] for row in log(out)] == [row["loss"] for row in log(tmp_path / "alone")]
    assert "already finished" in dnpy("train", small_set, cfg, "-o", out, "--resume").stderr


def test_two_processes_give_the_weights_of_one_in_each_fold(small_set, tmp_path, dnpy):
    # An odd batch gives the processes unequal numbers of mini-batches.
    keys = {"net": "batch=5 subdivisions=5 learning_rate=.01", "first": "stopbackward=3"}
    cfg = nets.write(tmp_path, normalize=0, **keys)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    words = "train", small_set, cfg, "--folds", "-o"
    command = [*torchrun, *loopback, "-m", "darknet_py", *words, "two"]
    environment = ONE_THREAD | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert "in 2 processes" in done.stderr
    dnpy(*words, tmp_path / "one")
    network = dn.Network.read(cfg)
    for file in ("fold1/last.weights", "fold2/last.weights"):
        one, two = (weights.read(tmp_path / name / file, network) for name in ("one", "two"))
        assert abs(one["0.weights"] - weights.initial(network)["0.weights"]).max() > 1e-3
        for name in one:
            np.testing.assert_allclose(two[name], one[name], atol=1e-6)


@pytest.fixture
def spent(monkeypatch):
    """Seconds. The run's clock reads their sum."""
    seconds = []
    monkeypatch.setattr(loop, "monotonic", lambda: sum(seconds))
    monkeypatch.setattr("darknet_py.train.run.monotonic", loop.monotonic)
    return seconds


def test_minutes_fit_the_whole_schedule(small_set, tmp_path, monkeypatch, spent):
    after_each_step(monkeypatch, lambda _: spent.append(1))
    cfg = nets.write(
        tmp_path, net="max_batches=9000 burn_in=1000 policy=steps steps=7000 scales=.1"
    )
    history = train(small_set, cfg, tmp_path / "run", Settings(minutes=1))
    assert 45 < history.seconds < 60
    rates = [row.rate for row in history.rows]
    assert (rates[0], max(rates), rates[-1]) == pytest.approx((0, 1e-3, 1e-4), abs=1e-9)


def test_slow_steps_do_not_overrun_the_minutes(small_set, tmp_path, monkeypatch, spent):
    after_each_step(monkeypatch, lambda _: spent.append(22))
    assert train(small_set, nets.write(tmp_path), tmp_path, Settings(minutes=1)).seconds == 44


def test_a_late_validation_does_not_overrun_the_minutes(small_set, tmp_path, monkeypatch, spent):
    after_each_step(monkeypatch, lambda _: spent.append(10))
    # 48 images at 4 a step: a third of their cost in training. One is due at step 192.
    samples = Dataset.read(small_set).samples("train")
    monkeypatch.setattr("darknet_py.train.run._splits", lambda *_: (samples, samples[:1] * 48))
    monkeypatch.setattr(loop, "validation_map", lambda *_: spent.append(40) or 0.5)
    history = train(small_set, nets.write(tmp_path), tmp_path, Settings(minutes=2000 / 60))
    assert history.step > 192
    assert sum(spent) <= 2000


def test_running_out_of_memory_is_explained(small_set, tmp_path, monkeypatch, dnpy):
    after_each_step(monkeypatch, lambda _: torch.empty(1 << 60, dtype=torch.uint8))
    error = dnpy("train", small_set, nets.write(tmp_path), "-o", tmp_path, status=1).stderr
    assert "4 images at once do not fit in memory" in error


def test_nan_stops_the_run_and_keeps_good_weights(small_set, tmp_path, dnpy):
    cfg, out = nets.write(tmp_path, normalize=0), tmp_path / "run"
    assert "NaN" in dnpy("train", small_set, cfg, "-o", out, "--rate", 1e40, status=1).stderr
    assert weights.read(out / "last.weights", dn.Network.read(cfg))


def test_fine_tuning_from_a_backbone_starts_at_step_zero(small_set, tmp_path):
    cfg = nets.write(tmp_path, second="stopbackward=1")
    network = dn.Network.read(cfg)
    backbone = {k: v for k, v in weights.initial(network, 7).items() if k.startswith("0.")}
    weights.write(tmp_path / "net.conv.1", network, backbone, seen=10**9)
    assert train(small_set, cfg, tmp_path / "run", weights=tmp_path / "net.conv.1").step == 6
    trained = weights.read(tmp_path / "run/last.weights", network)
    assert all((trained[name] == values).all() for name, values in backbone.items())


def test_each_fold_is_trained_where_eval_looks(small_set, tmp_path, dnpy):
    cfg = nets.write(tmp_path)
    dnpy("train", small_set, cfg, "-o", tmp_path, "--folds", "--sizes", "32:64:32")
    assert last(tmp_path / "fold1") != last(tmp_path / "fold2")
    dnpy("eval", small_set, cfg, "-w", tmp_path / "fold{fold}/best.weights", "--engine", "numpy")


def test_an_earlier_run_is_never_lost_unasked(small_set, tmp_path, dnpy):
    out = tmp_path / "run"
    command = "train", small_set, nets.write(tmp_path), "-o", out
    dnpy(*command)
    before = last(out)
    assert "--overwrite" in dnpy(*command, status=1).stderr
    assert "--seed: 0, not 1" in dnpy(*command, "--resume", "--seed", 1, status=1).stderr
    own = "-w", out / "best.weights"
    assert "is an input" in dnpy(*command, "--overwrite", *own, status=1).stderr
    assert last(out) == before
    dnpy(*command, "--overwrite", "--seed", 1)
    assert last(out) != before


def test_resuming_needs_the_same_validation_set(small_set, tmp_path, dnpy):
    copy = shutil.copytree(small_set.parent, tmp_path / "data") / small_set.name
    command = "train", copy, nets.write(tmp_path), "-o", tmp_path / "run", "--resume"
    dnpy(*command)
    valid = Dataset.read(copy).data.file("valid")
    assert Path(valid).is_relative_to(tmp_path)
    Path(valid).write_text(Path(valid).read_text().partition("\n")[2])
    assert "another validation set" in dnpy(*command, status=1).stderr


def test_a_checkpoint_is_only_data(small_set, tmp_path, dnpy):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    command = "train", small_set, nets.write(tmp_path), "-o", tmp_path, "--resume"
    for content, message in [(MakesAFolder(), "is damaged"), ({"version": 2}, "format 2")]:
        torch.save(content, tmp_path / "checkpoint.pt")
        assert message in dnpy(*command, status=1).stderr
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("keys", "line", "message"),
    [
        ({"net": "mixup=1"}, "mixup=1", "cannot train with mixup=1"),
        ({"net": "momentum=2"}, "momentum=2", "from 0 to 1"),
        ({"first": "grad_centr=1"}, "grad_centr=1", "cannot train with grad_centr=1"),
        ({"head": "truth_thresh=.5"}, "truth_thresh=.5", "cannot train with truth_thresh"),
        ({"head": "stopbackward=1"}, "stopbackward=1", "no weights to be trained"),
        ({"net": "max_batches=0"}, "[net]", "how long"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_line(small_set, tmp_path, dnpy, keys, line, message):
    cfg = nets.write(tmp_path, **keys)
    error = dnpy("train", small_set, cfg, "-o", tmp_path / "run", status=1).stderr
    assert (
        f"net.cfg:{cfg.read_text().splitlines().index(line) + 1}: " in error.rpartition("error")[2]
    )
    assert message in error
    assert not (tmp_path / "run").exists()


def test_minutes_need_a_length_to_fit_steps_to(small_set, tmp_path, dnpy):
    cfg = nets.write(tmp_path, net="max_batches=0 policy=steps steps=100 scales=.1")
    error = dnpy("train", small_set, cfg, "-o", tmp_path / "run", "--minutes", 1, status=1).stderr
    assert "policy=steps counts steps" in error


def test_the_preset_replaces_such_keys_and_says_so(small_set, tmp_path, dnpy):
    cfg, options = nets.write(tmp_path, net="mixup=1"), ("--preset", "fast", "--steps", 1)
    assert "replaces" in dnpy("train", small_set, cfg, "-o", tmp_path / "run", *options).stderr


def test_other_heads_are_refused_by_name(small_set, tmp_path, dnpy):
    error = dnpy("train", small_set, "yolov2-tiny-3c", "-o", tmp_path, status=1).stderr
    assert "this is a [region]" in error


def test_the_dataset_is_linted_first(small_set, tmp_path, dnpy):
    error = dnpy("train", small_set, "ct-nano", "-o", tmp_path / "run", status=1).stderr
    assert "dnpy cfg set --classes 2" in error
    assert not (tmp_path / "run").exists()
