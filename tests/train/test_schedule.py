import math

import pytest

from darknet_py.train import Settings
from darknet_py.train.method import choose_method
from darknet_py.train.schedule import Moment
from tests.train import nets


def schedule(keys, **settings):
    network = nets.network(net=f"{keys} learning_rate=2 max_batches=1000")
    return choose_method(network, [], Settings(**settings)).schedule


@pytest.mark.parametrize(
    ("keys", "step", "factor"),
    [
        ("", 700, 1),
        ("burn_in=400", 200, 1 / 16),
        ("burn_in=400 power=1 policy=poly", 100, 1 / 4),
        ("policy=steps steps=300,600 scales=.1,.5", 299, 1),
        ("policy=steps steps=300,600 scales=.1,.5", 300, 0.1),
        ("policy=steps steps=300,600 scales=.1,.5", 600, 0.05),
        ("policy=step step=100 scale=.5", 399, 1 / 8),
        ("policy=exp gamma=.99", 10, 0.99**10),
        ("policy=poly power=2", 250, 0.75**2),
        ("policy=sigmoid gamma=.01 step=500", 600, 1 / (1 + math.e)),
        ("policy=sgdr learning_rate_min=0", 500, 0.5),
        ("policy=sgdr learning_rate_min=1 sgdr_cycle=100", 100, 0.5),
        ("policy=sgdr learning_rate_min=1 sgdr_cycle=100", 200, 0.75),
    ],
)
def test_darknets_policies(keys, step, factor):
    assert schedule(keys)(Moment(step, step / 1000)) == pytest.approx(2 * factor)


def test_the_random_policy_varies_and_repeats():
    rates = [schedule("policy=random")(Moment(n, n / 1000)) for n in (1, 2, 1)]
    assert 2 > rates[0] == rates[2] != rates[1] > 0


def test_a_schedule_is_fitted_into_a_shorter_run():
    rate = schedule("burn_in=500 policy=steps steps=800 scales=.1", steps=100)
    assert [rate(Moment(n, n / 100)) for n in (5, 10, 79, 80)] == pytest.approx([1 / 8, 2, 2, 0.2])


@pytest.mark.parametrize("policy", ["poly power=1", "sgdr learning_rate_min=0"])
def test_a_timed_run_anneals_without_max_batches(policy):
    rate = schedule(f"max_batches=0 policy={policy}", minutes=1)
    assert rate(Moment(7, 0.5)) == pytest.approx(1)


def test_cosine_replaces_the_policy():
    rate = schedule("policy=poly", cosine=True, rate=4)
    assert [rate(Moment(n, n / 1000)) for n in (500, 1000)] == pytest.approx([2, 0])
