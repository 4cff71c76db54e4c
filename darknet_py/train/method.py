"""How a network is trained: as its cfg says, or as the fast preset does."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from torch import Tensor
from torch.optim import Optimizer

from darknet_py import weights
from darknet_py.dataset import Sample
from darknet_py.engines.torch import Module
from darknet_py.errors import DnpyError
from darknet_py.network import Network
from darknet_py.train import keys
from darknet_py.train.crops import CropSampler
from darknet_py.train.examples import Images, Sampler
from darknet_py.train.fast_loss import fast_loss
from darknet_py.train.grid import Grid
from darknet_py.train.initial import fast_initial
from darknet_py.train.jitter import JitterSampler
from darknet_py.train.loader import Truths
from darknet_py.train.optimizers import darknet_optimizers, fast_optimizers
from darknet_py.train.schedule import Moment, Schedule, cosine, counts_steps, darknet_policy
from darknet_py.train.settings import Settings
from darknet_py.train.yolo_loss import yolo_loss

FAST_MINUTES = 10
FAST_BATCH = 16
FAST_RATE = 0.004
FAST_FLOOR = 0.15
"""A rate that stays high keeps weights from fitting each label's error. Averaging calms them."""
FAST_BURN_IN = 40
FAST_DECAY, TUNING_DECAY = 0.3, 0.1
"""The first would soon wear given weights away."""
MEMORY, FAST_MEMORY = 1 / 30, 1 / 6
"""The average of the weights reaches back over about this share of the run so far."""
FAST_MEMORY_STEPS = 600
"""At most. Weights further apart than this have drifted too far for their average to work."""


@dataclass(frozen=True)
class Method:
    description: str
    steps: int | None
    seconds: float | None
    """The run's length is given by one of these two."""
    initial: Callable[[], weights.Tensors]
    sampler: Sampler
    loss: Callable[[Sequence[Grid], Truths], dict[str, Tensor]]
    optimizers: Callable[[Module], list[Optimizer]]
    schedule: Schedule
    novelty: Callable[[float, float], float] | None
    """The newest weights' share in their average, from the progress before and after a step."""


def choose_method(
    network: Network, samples: Sequence[Sample], settings: Settings, tuning: bool = False
) -> Method:
    """`tuning` says that the run starts from given weights."""
    images = Images(samples, network.shape.c)
    if settings.preset:
        return _fast(network, images, settings, TUNING_DECAY if tuning else FAST_DECAY)
    return _from_cfg(network, images, settings)


def _from_cfg(network: Network, images: Images, settings: Settings) -> Method:
    keys.check_training_keys(network)
    net, sampler = network.net, JitterSampler(network, images, settings)
    steps = None if settings.minutes else settings.steps or net.max_batches
    if steps == 0:
        help = "add max_batches to [net], or give --steps or --minutes"
        raise DnpyError(
            "does not say how long to train", network.cfg.source, net.section.line, help
        )
    if not (steps or net.max_batches or settings.cosine) and counts_steps(net):
        message = f"policy={net.policy} counts steps, so --minutes needs max_batches to fit it to"
        help = "add max_batches to [net], or give --cosine or --steps"
        raise DnpyError(message, network.cfg.source, net.line_of("policy"), help)
    rate = settings.rate or net.learning_rate
    policy = partial(darknet_policy, net, net.max_batches or steps or 1)

    def novelty(before: float, after: float) -> float:
        # Stock values suit 500,000 steps. A short run would end with its weights of halfway.
        return max(1 - net.ema_alpha, _novelty(MEMORY, before, after)) if after > 0.5 else 1

    return Method(
        f"Training as the cfg says: {'Adam' if net.adam else 'SGD'} at {rate:g}, "
        f"policy {'cosine' if settings.cosine else net.policy}, {sampler.batch} images a step.",
        steps,
        settings.minutes and 60 * settings.minutes,
        partial(weights.initial, network, settings.seed),
        sampler,
        yolo_loss,
        partial(darknet_optimizers, network, batch=sampler.batch),
        Schedule(
            rate,
            cosine if settings.cosine else policy,
            net.burn_in,
            net.power,
            fitted=steps != net.max_batches,
        ),
        novelty if net.ema_alpha else None,
    )


def _fast(network: Network, images: Images, settings: Settings, decay: float) -> Method:
    sampler = CropSampler(network, images, settings.batch or FAST_BATCH)
    rate = settings.rate or FAST_RATE
    sizes = dict.fromkeys([*(size for _, size in sampler.stages), sampler.size])
    return Method(
        "--preset fast replaces the cfg's optimiser, schedule, augmentation and loss. "
        f"It trains at {', then '.join(f'{w}×{h}' for w, h in sizes)}.",
        settings.steps,
        None if settings.steps else 60 * (settings.minutes or FAST_MINUTES),
        partial(fast_initial, network, settings.seed),
        sampler,
        fast_loss,
        partial(fast_optimizers, network, pixels=sampler.plan(Moment(1, 0)).pixels, decay=decay),
        Schedule(rate, partial(cosine, floor=FAST_FLOOR), FAST_BURN_IN, power=1, fitted=True),
        lambda before, after: max(_novelty(FAST_MEMORY, before, after), 1 / FAST_MEMORY_STEPS),
    )


def _novelty(memory: float, before: float, after: float) -> float:
    return 1 - math.pow(before / after, 1 / memory)
