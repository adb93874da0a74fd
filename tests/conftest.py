from pathlib import Path

import pynvml
import pytest
from hypothesis import HealthCheck, settings

# A busy machine must not fail a test, so neither of Hypothesis's time limits applies.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
    max_examples=60,
    database=None,
)
settings.load_profile("seeded")

NVML_WRITERS = [
    name
    for name in dir(pynvml)
    if name.startswith(("nvmlDeviceSet", "nvmlDeviceReset", "nvmlDeviceClear", "nvmlSystemSet"))
]


@pytest.fixture(autouse=True)
def _protect_the_real_machine(monkeypatch):
    """No test may change a real GPU: TOPS_READ_ONLY is set, and NVML's setters raise."""

    def refuse(*args, **kwargs):
        raise AssertionError("a test reached a real NVML setter")

    monkeypatch.setenv("TOPS_READ_ONLY", "1")
    for name in NVML_WRITERS:
        monkeypatch.setattr(pynvml, name, refuse)


@pytest.fixture(autouse=True)
def _keep_out_of_the_real_queue(request, tmp_path_factory, monkeypatch):
    """Only a test on the real GPU takes turns with this machine's other runs."""
    if request.node.get_closest_marker("gpu") is None:
        locks = tmp_path_factory.getbasetemp() / "locks"
        monkeypatch.setenv("TOPS_LOCK_DIR", str(locks))


@pytest.fixture(autouse=True)
def _block_the_same_plugins_in_inner_runs(request, pytestconfig, monkeypatch):
    if "pytester" in request.fixturenames:
        request.getfixturevalue("pytester")  # It clears the variable, so it must come first.
    blocked = [word for word in pytestconfig.getini("addopts") if word.startswith("-pno:")]
    monkeypatch.setenv("PYTEST_ADDOPTS", " ".join(blocked))


@pytest.fixture
def steady_clock(pytester, monkeypatch):
    """For a run in another process. On the real clock, an update may refuse a noisy result."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("compatibility")), prepend=":")
    monkeypatch.setenv("PYTEST_PLUGINS", "steady_clock")
