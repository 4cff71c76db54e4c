"""The ncnn engine, whose Winograd kernels do a 3×3 convolution in a quarter of the arithmetic."""

import threading
from typing import Any

import numpy as np

from darknet_py.arrays import Floats
from darknet_py.engines import Runner, runtimes
from darknet_py.engines.base import Settings, one_by_one
from darknet_py.engines.ncnn_writer import to_ncnn
from darknet_py.graph.nodes import Graph
from darknet_py.graph.rewrites import expand_mish


def compile(graph: Graph, settings: Settings) -> Runner:
    ncnn = runtimes.ncnn()
    layers, weights = to_ncnn(graph.rewritten(expand_mish))
    net = ncnn.Net()
    net.opt.num_threads = settings.threads or net.opt.num_threads
    # By default ncnn computes in half precision wherever the CPU can.
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    net.opt.use_bf16_storage = False
    _check(net.load_param_mem(layers))
    net.load_model_mem(weights)
    names, own = list(graph.outputs), threading.local()

    def run(images: Floats) -> list[Floats]:
        # The net's own pool would pass buffers from one core's cache to another's.
        if not hasattr(own, "pool"):
            own.pool = ncnn.PoolAllocator()
        with net.create_extractor() as extractor:
            extractor.set_blob_allocator(own.pool)
            extractor.set_workspace_allocator(own.pool)
            image = np.ascontiguousarray(images[0])
            _check(extractor.input("images", ncnn.Mat(image).clone()))
            return [_extract(extractor, name) for name in names]

    return one_by_one(run)


def _extract(extractor: Any, name: str) -> Floats:
    status, output = extractor.extract(name)
    _check(status)
    return np.array(output)[None]


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"ncnn failed with status {status}")
