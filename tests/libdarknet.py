"""pjreddie's Darknet, from Debian's `darknet` package, through ctypes."""

import ctypes as c
import os

import numpy as np

from tests.conftest import need

PATH = "/usr/lib/darknet/libdarknet.so"


class Darknet:
    def __init__(self, cfg, weights):
        need(os.path.exists(PATH), "Debian's darknet package is not installed")
        self.lib = c.CDLL(PATH)
        self.lib.load_network.restype = c.c_void_p
        self.lib.network_predict.restype = c.POINTER(c.c_float)
        self.net = c.c_void_p(self.lib.load_network(os.fsencode(cfg), os.fsencode(weights), 0))
        self.lib.set_batch_network(self.net, 1)

    def predict(self, x, size):
        """The first `size` values of the last layer, for one C×H×W image."""
        x = np.ascontiguousarray(x, np.float32)
        output = self.lib.network_predict(self.net, x.ctypes.data_as(c.POINTER(c.c_float)))
        return np.ctypeslib.as_array(output, (size,)).copy()
