"""Where a run takes place: its device, and the other processes that `torchrun` started."""

import atexit
import ctypes
import os
import platform
from dataclasses import dataclass, field
from datetime import timedelta

import torch
from torch import distributed

from darknet_py.errors import DnpyError

PATIENCE = timedelta(hours=2)
"""How long the other processes wait while the first one validates."""


@dataclass(frozen=True)
class World:
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        """Whether this is the process that validates and writes."""
        return self.rank == 0

    def mean(self, *values: float) -> list[float]:
        """Over all processes, each of which must call it."""
        if self.size == 1:
            return list(values)
        totals = torch.tensor(values, dtype=torch.float64, device=self.device)
        distributed.all_reduce(totals)
        means: list[float] = (totals / self.size).tolist()
        return means

    def fastest_dtype(self) -> torch.dtype:
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
            return torch.bfloat16 if native else torch.float16
        has = torch.cpu.get_capabilities()
        return torch.bfloat16 if has.get("amx_bf16") or has.get("avx512_bf16") else torch.float32


def join(device: str = "auto") -> World:
    """This process's place. `device` is auto, cpu or cuda."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    chosen = torch.device(device)
    if chosen.type == "cuda":
        number = int(os.environ.get("LOCAL_RANK", chosen.index or 0))
        if number >= torch.cuda.device_count():
            raise DnpyError(f"PyTorch finds no CUDA device {number}", help="use --device cpu")
        chosen = torch.device("cuda", number)
        torch.cuda.set_device(chosen)
    _keep_freed_memory()
    if "TORCHELASTIC_RUN_ID" in os.environ and not distributed.is_initialized():
        backend = "nccl" if chosen.type == "cuda" else "gloo"
        distributed.init_process_group(backend, timeout=PATIENCE)
        # Kept for later runs, such as folds: a new group would read the old one's addresses.
        atexit.register(distributed.destroy_process_group)
    if distributed.is_available() and distributed.is_initialized():
        return World(chosen, distributed.get_rank(), distributed.get_world_size())
    return World(chosen)


def _keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so every step would fault them in anew."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for setting in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(setting, 1 << 30)
