import pytest
import torch

from benchmarks.phantoms import phantom_dataset


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """PyTorch's threads spin as they wait, which is ruinous beside other tests."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def small_set(tmp_path_factory):
    return phantom_dataset(tmp_path_factory.mktemp("small"), 2, 16, folds=2)


@pytest.fixture(scope="session")
def phantom_set(tmp_path_factory):
    return phantom_dataset(tmp_path_factory.mktemp("phantom"), 10, 24, split=(8, 2, 0))
