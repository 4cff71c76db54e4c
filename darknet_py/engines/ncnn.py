"""The ncnn engine, whose Winograd kernels do a 3×3 convolution in a quarter of the arithmetic."""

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
    names = list(graph.outputs)

    def run(images: Floats) -> list[Floats]:
        extractor = net.create_extractor()
        _check(extractor.input("images", ncnn.Mat(images[0]).clone()))
        outputs = []
        for name in names:
            status, output = extractor.extract(name)
            _check(status)
            outputs.append(np.array(output)[None])
        return outputs

    return one_by_one(run)


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"ncnn failed with status {status}")
