import os
from types import SimpleNamespace

import pytest

import edge_runtime  # noqa: F401  (switches onnxruntime's telemetry off before any test loads it)

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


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
