"""The suite's probes of the driver, of start-up and of the host, on a real GPU.

The figures are printed: see them with -rA.
"""

import json

import pytest

from pytest_tops.workloads.driver import PROBES
from pytest_tops.workloads.start_up import STAGES

pytestmark = pytest.mark.gpu

SUITE = ("--pyargs", "pytest_tops.suite", "--tops-json=result.json", "--tops-allow-load")
LAUNCH = "test_driver[launch]"
KERNEL, CUBLAS = (f"test_start_up::{stage}" for stage in STAGES)


def run_suite(pytester, chosen, *options):
    """Returns each entry's metrics, and the verdicts."""
    pytester.runpytest_subprocess(
        *SUITE, "--tops-rounds=1", "--durations=0", "-k", chosen, *options
    )
    result = json.loads((pytester.path / "result.json").read_text())
    entries, verdicts = (
        {each["id"].partition("::")[2]: each for each in result[key]}
        for key in ("entries", "verdicts")
    )
    metrics = {
        name: {metric: found["value"] for metric, found in entry["metrics"].items()}
        for name, entry in entries.items()
    }
    for name, entry in entries.items():
        print(name, metrics[name], entry["timing"]["seconds"])
    return metrics, {name: verdict["status"] for name, verdict in verdicts.items()}


def test_every_probe_is_right_and_both_settings_are_seen(cupy, pytester, monkeypatch):
    baseline = "--tops-baseline=baseline.json"
    monkeypatch.setenv("CUDA_MODULE_LOADING", "LAZY")
    chosen = "test_driver or test_start_up or test_host["
    lazy, verdicts = run_suite(pytester, chosen, baseline, "--tops-update")
    names = [*(f"test_driver[{probe}]" for probe in PROBES), KERNEL, CUBLAS]
    assert verdicts == dict.fromkeys((*names, "test_host[core]", "test_host[memory]"), "pass")
    assert min(lazy[stage]["resident_bytes"] for stage in (KERNEL, CUBLAS)) > 0
    assert lazy[KERNEL]["memory_bytes"] > 0

    monkeypatch.setenv("CUDA_MODULE_LOADING", "EAGER")
    _, verdicts = run_suite(pytester, "test_start_up", baseline)
    if cupy.cuda.nvrtc.getVersion() >= (11, 8):  # Before that, cuBLAS always loads everything.
        assert verdicts[CUBLAS] == "regressed"

    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    assert run_suite(pytester, LAUNCH, baseline)[1] == {LAUNCH: "error"}
