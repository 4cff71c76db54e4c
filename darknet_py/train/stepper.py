"""The weights under training, and one update of them."""

from collections.abc import Collection, Mapping
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from darknet_py.arrays import Floats
from darknet_py.engines.torch import Module
from darknet_py.errors import DnpyError
from darknet_py.graph import ops
from darknet_py.graph.nodes import Graph
from darknet_py.network import Network, Size
from darknet_py.train import keys
from darknet_py.train.grid import Grid
from darknet_py.train.loader import Batch, MiniBatch
from darknet_py.train.method import Method
from darknet_py.train.schedule import Moment
from darknet_py.train.world import World
from darknet_py.weights import Tensors


class Stepper:
    def __init__(
        self,
        network: Network,
        tensors: Mapping[str, Floats],
        method: Method,
        world: World,
        dtype: torch.dtype = torch.float32,
        without: Collection[str] = (),
    ) -> None:
        self.network, self.method, self.world = network, method, world
        self.heads, self.dtype, self.without = keys.yolo_heads(network), dtype, without
        self._graphs: dict[Size, Graph] = {}
        self._stops = [layer for layer in network.layers if layer.stopbackward > 0]
        self.module = Module(tensors).to(world.device)
        self._momentum = self.module.momentum
        self._freeze()
        self.average = Module(tensors).to(world.device) if method.novelty else self.module
        self.optimizers = method.optimizers(self.module)
        self.scaler = torch.GradScaler(world.device.type, enabled=dtype == torch.float16)
        self._shared = self._share() if world.size > 1 else None

    def step(self, batch: Batch, moment: Moment) -> Tensor:
        """Update the weights. Gives the loss per image, once averaged over the processes."""
        self.module.momentum = max(self._momentum, 4 / (moment.step + 3))  # Forget the start soon.
        self.module.zero_grad(set_to_none=False)
        detached, total = self._detached(moment), torch.zeros((), device=self.world.device)
        for part in batch.parts:
            alone = self._shared if part is not batch.parts[-1] else None
            with alone.no_sync() if alone else nullcontext():
                loss = self._loss(part, detached) * self.world.size / batch.plan.images
                self.scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
            total += loss.detach()
        rate = self.method.schedule(moment)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = rate * group["factor"]
            self.scaler.step(optimizer)
        self.scaler.update()
        return total

    def update_average(self, before: float, after: float) -> None:
        """For a step that took the run's progress from `before` to `after`."""
        if self.method.novelty:
            with torch.no_grad():
                old, new = ([*m.parameters(), *m.buffers()] for m in (self.average, self.module))
                torch._foreach_lerp_(old, new, self.method.novelty(before, after))

    def tensors(self) -> Tensors:
        """A copy of the weights that are the run's result: the average, if one is kept."""
        names = (stored.name for stored in self.network.stored)
        return {name: self.average[name].numpy(force=True).copy() for name in names}

    def state_dict(self) -> list[Any]:
        return [part.state_dict() for part in self._stateful()]

    def load_state_dict(self, states: list[Any]) -> None:
        # A scaler has state only under float16, and a run may go on at another precision.
        for part, state in zip(self._stateful(), states, strict=True):
            if state:
                part.load_state_dict(state)

    def _stateful(self) -> list[Any]:
        return [self.module, self.average, *self.optimizers, self.scaler]

    def _loss(self, part: MiniBatch, detached: Collection[str]) -> Tensor:
        device, size = self.world.device, part.truths.size
        images = torch.from_numpy(part.images).to(device).permute(0, 3, 1, 2) / 255
        with torch.autocast(device.type, self.dtype) if self.dtype.itemsize < 4 else nullcontext():
            outputs = (self._shared or self.module)(images, self._graph(size), detached)
        grids = [Grid(head, x, size) for head, x in zip(self.heads, outputs, strict=True)]
        terms = self.method.loss(grids, part.truths)
        return torch.stack([terms[name] for name in terms if name not in self.without]).sum()

    def _graph(self, size: Size) -> Graph:
        if size not in self._graphs:
            network = self.network.resized(size)
            self._graphs[size] = network.graph()
        return self._graphs[size]

    def _freeze(self) -> None:
        """Fix the layers ahead of a `stopbackward=1`, and those that no head reads."""
        used = {node.op for node in self.network.graph().nodes if isinstance(node.op, ops.Stored)}
        first = max((stop.index for stop in self._stops if stop.stopbackward == 1), default=0)
        for layer in self.network.layers:
            for stored in layer.stored:
                if layer.index < first or stored not in used:
                    self.module[stored.name].requires_grad_(False)
        learning = {stored.name for stored in used if self.module[stored.name].requires_grad}
        if learning <= self._detached(Moment(0, 0)):
            line = self._stops[-1].line_of("stopbackward") if self._stops else None
            raise DnpyError("leaves no weights to be trained", self.network.cfg.source, line)
        # A layer that is denied its gradient still decays, and optimisers skip what has none.
        for tensor in self.module.parameters():
            tensor.grad = torch.zeros_like(tensor) if tensor.requires_grad else None

    def _detached(self, moment: Moment) -> set[str]:
        """A `stopbackward` above 1 holds until that step, which is fitted as burn-in is."""
        holding = (
            stop.index
            for stop in self._stops
            if stop.stopbackward == 1 or self.method.schedule.through(stop.stopbackward, moment) < 1
        )
        layers = self.network.layers[: max(holding, default=-1) + 1]
        return {stored.name for layer in layers for stored in layer.stored}

    def _share(self) -> DistributedDataParallel:
        return DistributedDataParallel(
            self.module,
            # Processes may differ in their number of mini-batches, so forward must not wait.
            broadcast_buffers=False,
            find_unused_parameters=bool(self._stops),
        )
