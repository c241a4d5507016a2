import gc
import os
import sys
from types import SimpleNamespace

import pytest

import edge_runtime  # noqa: F401  (switches onnxruntime's telemetry off before any test loads it)
from tests.support.shared import Shared

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Or each of the many processes that the tests start would compile the package again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all of torch


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    return Shared(tmp_path_factory.getbasetemp())


@pytest.fixture
def broker(request):
    """A broker on a free loopback `port`: Mosquitto when it is on PATH, else the embedded one."""
    from benchmarks.mosquitto import MOSQUITTO

    if MOSQUITTO:
        yield request.getfixturevalue("mosquitto")
    else:
        from edge_runtime.harness.broker import embedded_broker

        with embedded_broker() as port:
            yield SimpleNamespace(port=port)


@pytest.fixture
def mosquitto():
    from benchmarks.mosquitto import MOSQUITTO, Mosquitto

    if not MOSQUITTO:
        pytest.skip("needs mosquitto on PATH")
    with Mosquitto() as running:
        yield running
