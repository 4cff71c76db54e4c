from itertools import islice

import numpy as np
import pytest
import torch

from darknet_py import Network, shipped, weights
from darknet_py.cfg.edit import change
from darknet_py.dataset import Dataset
from darknet_py.engines.torch import Module
from darknet_py.layers.heads import Yolo
from darknet_py.train import Settings
from darknet_py.train.initial import fast_initial
from darknet_py.train.loader import Loader
from darknet_py.train.method import choose_method
from darknet_py.train.optimizers import Muon
from darknet_py.train.schedule import Moment
from darknet_py.train.stepper import Stepper
from darknet_py.train.world import World
from tests.train import nets

YOLO_CFGS = [name for name in shipped.names() if isinstance(Network.read(name).heads[0], Yolo)]


def run(network, data, steps=1, settings=None, dtype=torch.float32):
    """Before the first step and after each: the tensors, and the gradients that led to them."""
    settings = settings or Settings()
    method = choose_method(network, Dataset.read(data).samples("train"), settings)
    start = method.initial()
    stepper = Stepper(network, start, method, World(), dtype, settings.without)
    loader = Loader(method.sampler, network.shape.c, 0, World())
    yield start, None
    for step in range(1, steps + 1):
        moment = Moment(step, step / (steps + 1))
        assert stepper.step(loader.order(moment)(), moment).isfinite()
        stepper.update_average((step - 1) / (steps + 1), moment.progress)
        yield stepper.tensors(), {name: stepper.module[name].grad for name in start}


def moved(before, after):
    return {name for name in before if not np.array_equal(before[name], after[name])}


@pytest.mark.parametrize("name", YOLO_CFGS)
def test_every_shipped_cfg_takes_a_step(name, small_set):
    cfg = change(Network.read(name).cfg, {"net.burn_in": 0}, classes=2, size=(64, 64))
    network = Network.read(cfg)
    (before, _), (after, gradients) = run(network, small_set, 1, Settings(batch=2, sizes=(64,)))
    assert gradients["0.weights"].any()
    assert "0.weights" in moved(before, after)
    assert all(np.isfinite(values).all() for values in after.values())


def test_sgd_is_darknets_update(small_set):
    keys = {"net": "learning_rate=.01 momentum=.8 decay=.1", "second": "learning_rate=.5"}
    (expected, _), *steps = [
        (tensors, gradients and {name: g.clone() for name, g in gradients.items() if g is not None})
        for tensors, gradients in run(nets.network(**keys), small_set, 3)
    ]
    velocity = dict.fromkeys(expected, 0)
    for found, gradients in steps:
        for name, gradient in gradients.items():
            decay = 0.1 * name.endswith("weights")
            velocity[name] -= 4 * gradient.numpy() + decay * 4 * expected[name]
            expected[name] += (0.005 if name.startswith("1.") else 0.01) / 4 * velocity[name]
            velocity[name] *= 0.8
            np.testing.assert_allclose(found[name], expected[name], atol=1e-5)


def test_adams_first_step_is_the_rate(small_set):
    (before, _), (after, _) = run(nets.network(net="adam=1 learning_rate=.01"), small_set)
    assert np.median(abs(after["0.weights"] - before["0.weights"])) == pytest.approx(0.01, 0.01)


def test_subdivisions_do_not_change_the_update(small_set):
    whole, parts = (
        list(run(nets.network(net=f"subdivisions={n}", normalize=0), small_set, 2))[-1][0]
        for n in (1, 4)
    )
    for name in whole:
        np.testing.assert_allclose(parts[name], whole[name], atol=1e-6)


def test_stopbackward_freezes_what_comes_before(small_set):
    (before, _), (after, _) = run(nets.network(net="decay=1", second="stopbackward=1"), small_set)
    assert moved(before, after) == {"1.weights", "1.mean", "1.variance", "2.weights", "2.bias"}
    np.testing.assert_allclose(after["1.weights"], before["1.weights"] * 0.999, rtol=1e-6)


def test_a_larger_stopbackward_lasts_until_that_step(small_set):
    steps = run(nets.network(second="stopbackward=3"), small_set, 3)
    assert [g["0.weights"].any() for _, g in steps if g] == [False, False, True]


@pytest.mark.parametrize("preset", [None, "fast"])
def test_a_larger_stopbackward_is_fitted_into_a_short_run(small_set, preset):
    steps = run(nets.network(second="stopbackward=800"), small_set, 19, Settings(preset, 20))
    assert [g["0.weights"].any() for _, g in islice(steps, 1, 3)] == [False, True]


def test_the_preset_does_not_wear_down_a_frozen_layer(small_set):
    network = nets.network(second="stopbackward=1")
    (before, _), (after, _) = run(network, small_set, 1, Settings("fast"))
    assert moved(before, after) == {"1.mean", "1.variance", "2.weights", "2.bias"}


def test_a_stock_ema_alpha_does_not_undo_half_of_a_short_run(small_set):
    plain, averaged = (
        [tensors["2.bias"] for tensors, _ in run(nets.network(net=keys), small_set, 20)]
        for keys in ("", "ema_alpha=.9998")
    )
    assert 0 < abs(averaged[-1] - plain[-1]).max() < abs(plain[10] - plain[-1]).max() / 10


@pytest.mark.parametrize("preset", [None, "fast"])
@pytest.mark.parametrize(
    ("term", "fields"), [("box", [0, 1, 2, 3]), ("confidence", [4]), ("class", [5, 6])]
)
def test_a_term_can_be_left_out(small_set, preset, term, fields):
    settings = Settings(preset, batch=16, without=(term,))
    _, (_, gradients) = run(nets.network(), small_set, 1, settings)
    idle = ~gradients["2.bias"].reshape(2, 7).any(0)
    assert idle.nonzero().flatten().tolist() == fields


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_mixed_precision_learns(small_set, dtype):
    (before, _), *_, (after, _) = run(nets.network(), small_set, 12, Settings("fast"), dtype)
    assert moved(before, after) == set(before)
    assert all(values.dtype == np.float32 for values in after.values())


@pytest.mark.parametrize("preset", [None, "fast"])
@pytest.mark.parametrize("head", ["iou_loss=mse", "iou_loss=ciou iou_thresh=.2 focal_loss=1"])
def test_the_loss_stays_on_its_device(small_set, preset, head):
    """PyTorch's meta device stands in for a GPU: it too refuses to mix with the CPU's tensors."""
    network, samples = nets.network(head=head), Dataset.read(small_set).samples("train")
    method = choose_method(network, samples, Settings(preset, batch=16))
    (part, *_) = Loader(method.sampler, 1, 0, World()).order(Moment(1, 0))().parts
    stepper = Stepper(network, method.initial(), method, World(torch.device("meta")))
    assert stepper._loss(part, ()).is_meta


def test_muon_steps_about_equally_in_every_direction():
    weights = torch.zeros(8, 4, 3, 3, requires_grad=True)
    noise = torch.randn(8, 4, 3, 3, generator=torch.Generator().manual_seed(0))
    weights.grad = noise * torch.logspace(0, -1.5, 8).reshape(8, 1, 1, 1)
    Muon([{"params": [weights], "lr": 1.0, "weight_decay": 0}]).step()
    singular = torch.linalg.svdvals(weights.detach().flatten(1)) / (0.2 * 6)
    assert 0.6 < singular.min() <= singular.max() < 1.25
    assert ((weights * weights.grad).sum((1, 2, 3)) < 0).all()


def test_the_fast_start_keeps_the_signal_alive_without_batch_norm():
    network = Network.read("yolov3-tiny-fire", (64, 64))
    images = torch.rand(2, 3, 64, 64, generator=torch.Generator().manual_seed(0))

    def spread(tensors):
        return Module(tensors)(images, network.graph())[0].std(0).mean().item()

    assert spread(fast_initial(network, 0)) > 3 * spread(weights.initial(network))
