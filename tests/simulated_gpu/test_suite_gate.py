"""How the built-in suite treats older baselines, blocking launches and a loss in many tests."""

import json
import shutil

import pytest

from pytest_tops.results.suite import SUITE
from tests.simulated_gpu.conftest import GATE, SAVE
from tests.simulated_gpu.test_jobs import OLD_BASELINE

OLD, NEW = "test_ffma[int8]", "test_cufft"


def test_each_test_has_a_group_and_the_order_keeps_older_baselines_free_of_doubt(
    simulate, pytester
):
    simulate()
    lines = pytester.runpytest_inprocess("--pyargs", "pytest_tops.suite", "--co", "-q").outlines
    tests = [line.partition("::")[2] for line in lines if "::test_" in line]
    functions = list(dict.fromkeys(test.partition("[")[0] for test in tests))
    assert {*functions, "test_program", "test_soak"} == SUITE.keys()
    editions = [SUITE[name].edition for name in functions if name != "test_soak"]
    assert editions == sorted(editions)
    released = {each["id"] for each in json.loads(OLD_BASELINE.read_text())["entries"]}
    assert {f"builtin::{test}" for test in tests[: len(released)]} == released
    assert SUITE[tests[len(released)].partition("[")[0]].edition > 1


def test_a_strict_run_spares_a_newer_test_until_the_next_update(simulate):
    it, chosen = simulate(), ("-k", f"{OLD} or {NEW}")
    shutil.copy(OLD_BASELINE, it.baseline)
    spared = it.suite(*GATE, "--tops-strict", *chosen)
    assert (spared.status, spared.verdicts[NEW]["status"]) == (0, "new")
    assert "not gated until the next update" in spared.message(NEW)
    assert "libraries  1 not gated" in spared.output
    absent = it.suite(*GATE, "--tops-strict", "-k", "test_ffma[fp32]")
    assert absent.red == {"test_ffma[fp32]": ("missing", "no-entry")}

    assert it.suite(*SAVE, *chosen).status == 0
    it.behave(missing=["cufft"])
    assert it.suite(*GATE, *chosen).red.keys() == {NEW}


def test_a_strict_run_does_not_spare_a_test_that_was_only_left_out(simulate):
    it = simulate()
    assert it.suite(*SAVE, "-k", OLD).status == 0
    assert it.suite(*GATE, "--tops-strict", "-k", NEW).red == {NEW: ("missing", "no-entry")}


@pytest.mark.parametrize("options", [(), GATE, SAVE])
def test_blocking_launches_stop_the_suite_in_the_group_driver(simulate, monkeypatch, options):
    it = simulate("h100")
    shutil.copy(OLD_BASELINE, it.baseline)
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    outcome = it.suite(*options)
    assert (outcome.status, outcome.red) == (1, {"test_ffma[fp32]": ("error", "launch-blocking")})
    assert "unset CUDA_LAUNCH_BLOCKING" in outcome.message("test_ffma[fp32]")
    assert "driver     1 of 1 FAILED" in outcome.output
    assert "silicon" not in outcome.output
    assert not outcome.launches
    assert it.baseline.read_bytes() == OLD_BASELINE.read_bytes()


def test_the_variable_stops_nothing_if_it_is_0_or_nothing_is_timed(simulate, monkeypatch):
    it = simulate()
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "0")
    assert it.suite("-k", OLD).status == 0
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    assert it.suite("-k", OLD, "--tops-once").launches


def test_each_red_group_is_confirmed_in_fresh_processes_only_once(simulate):
    it = simulate()
    chosen = ("-k", "test_gemm[fp or test_bandwidth[read] or test_bandwidth[copy]")
    assert it.suite(*SAVE, *chosen).status == 0
    # The simulated GPU has no noise, and an update would count identical rounds as one.
    document = json.loads(it.baseline.read_text())
    for entry in document["entries"]:
        entry["rounds"] *= 5
    it.baseline.write_text(json.dumps(document))
    it.behave(efficiency=0.4)
    outcome = it.suite(*GATE, *chosen, "--tops-rounds=5")
    assert {test: len(entry["rounds"]) for test, entry in outcome.entries.items()} == {
        **{"test_gemm[fp32]": 2, "test_gemm[fp16]": 1},
        **{"test_bandwidth[read]": 2, "test_bandwidth[copy]": 1},
    }
    assert [status for status, _ in outcome.red.values()] == ["regressed"] * 4
    assert "since builtin::test_gemm[fp32] is already red" in outcome.message("test_gemm[fp16]")
