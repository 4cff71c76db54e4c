"""Training networks with `[yolo]` heads on PyTorch (docs/train.md).

run        checks the inputs and puts the parts together
loop       decides when to step, validate, save and stop
method     what a run does: as the cfg says, or as the fast preset does. It is made of
             jitter or crops (examples), yolo_loss or fast_loss, optimizers, and schedule
stepper    one update of the weights, in one process or several (world)
folder     what a run leaves on disk
"""

from darknet_py.extras import require

require("torch", "matplotlib")

from darknet_py.train.history import History  # noqa: E402
from darknet_py.train.run import Listener, train  # noqa: E402
from darknet_py.train.settings import Scaling, Settings  # noqa: E402

__all__ = ["History", "Listener", "Scaling", "Settings", "train"]
