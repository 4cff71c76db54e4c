"""The settings of training."""

from collections.abc import Iterator

from darknet_py.errors import Finding
from darknet_py.lint.rule import Advice, Rule
from darknet_py.network import Network


class Subdivisions(Advice):
    """`batch` is not a multiple of `subdivisions`.

    Darknet rounds the mini-batch down, so it trains on fewer images a step, or on none. A
    `subdivisions` below 1 crashes it, and is an error.

    ```diff
    --- net.cfg
     [net]
     batch=64
    -subdivisions=24
    +subdivisions=16
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        net, file = network.net, network.cfg.source
        line, help = net.line_of("subdivisions"), f"use a divisor of {net.batch}"
        if net.subdivisions < 1:
            message = f"Darknet divides the batch by {net.subdivisions}"
            yield cls.at(file, line, message, help)._replace(severity="error")
        elif rest := net.batch % net.subdivisions:
            message = (
                f"batch={net.batch} is not a multiple of subdivisions={net.subdivisions}, "
                f"so Darknet trains on {net.batch - rest} images a step"
            )
            yield cls.at(file, line, message, help)


class StepScales(Rule):
    """`policy=steps` lacks `steps`, or a value of `scales` for each of them.

    Darknet stops or crashes as it loads the cfg, even for inference.

    ```diff
    --- net.cfg
     [net]
     max_batches=2000
     policy=steps
     steps=1600,1800
    -scales=.1
    +scales=.1,.1
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        net = network.net
        if net.policy == "steps" and not 0 < len(net.steps) <= len(net.scales):
            message = f"there are {len(net.steps)} steps and {len(net.scales)} scales"
            help = "give policy=steps both keys, with one scale for each step"
            yield cls.at(
                network.cfg.source, net.line_of("scales", "steps", "policy"), message, help
            )


class Schedule(Advice):
    """A step or the end of `burn_in` is never reached, or the steps are out of order.

    This is what lowering `max_batches` alone leaves behind. The learning rate then never drops.

    ```diff
    --- net.cfg
     [net]
     max_batches=6000
     policy=steps
    -steps=400000,450000
    +steps=4800,5400
     scales=.1,.1
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        net, file = network.net, network.cfg.source
        end, steps = net.max_batches, net.steps if net.policy == "steps" else ()
        if end > 0 and (late := [step for step in steps if step > end]):
            message = f"training ends at max_batches={end}, before step {late[0]}"
            help = f"the usual steps are 80% and 90% of it: steps={end * 8 // 10},{end * 9 // 10}"
            yield cls.at(file, net.line_of("steps"), message, help)
        elif list(steps) != sorted(steps):
            message = "Darknet looks no further than the first step that is still ahead"
            yield cls.at(file, net.line_of("steps"), message, "put the steps in rising order")
        if 0 < end <= net.burn_in:
            message = f"training ends at max_batches={end}, while the rate is still warming up"
            yield cls.at(file, net.line_of("burn_in"), message, f"write burn_in={end // 10}")


class DetectorAngle(Advice):
    """`angle` is set in a detector, where it does nothing. Only classifiers rotate their images.

    ```diff
    --- net.cfg
     [net]
    -angle=15
     [convolutional]
     filters=7
     activation=linear
     [yolo]
     anchors=16,16
     classes=2
    ```
    """

    @classmethod
    def check(cls, network: Network) -> Iterator[Finding]:
        if network.heads and network.net.angle:
            message = "angle does nothing in a detector: Darknet rotates only for classifiers"
            help = "remove it; `dnpy convert --augment` writes rotated copies"
            yield cls.at(network.cfg.source, network.net.line_of("angle"), message, help)
