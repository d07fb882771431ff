import shutil
from importlib.util import find_spec

import pytest

from eureca.projector.devices import probe_cuda
from support import host_cuda


@pytest.fixture
def stand_in_gpu(monkeypatch, tmp_path):
    """Call it to put the host stand-in in CuPy's place."""
    if shutil.which("g++") is None:
        pytest.skip("running the CUDA kernels on the host needs g++")

    def install(**options):
        host_cuda.install(monkeypatch, tmp_path, **options)
        probe_cuda.cache_clear()

    yield install
    probe_cuda.cache_clear()


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    """Each device in turn. Without CuPy, cuda is its kernels compiled for the host."""
    if request.param == "cuda" and find_spec("cupy") is None:
        request.getfixturevalue("stand_in_gpu")()
    return request.param
