"""The built-in suite, through the real CUDA back end, on each simulated module."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.boards.simulated.board import MODELS
from tests.simulated_gpu.conftest import FIRST_TESTS, GATE, OPTIONS, SAVE
from tests.simulated_gpu.hardware import MEMORY_CLOCK_FILE

DRAM = [f"test_bandwidth[{kind}]" for kind in ("read", "write", "copy")]
ONE_OF_EACH = ["test_ffma[fp32]", "test_mma[int8]", "test_gemm[fp16]", "test_cublas[int8]", DRAM[2]]
LOWER_MODES = [
    pytest.param(name, number, id=f"{name}-{mode.name}")
    for name, model in MODELS.items()
    for number, mode in enumerate(model.modes)
    if mode.sms * mode.real_mhz == min(each.sms * each.real_mhz for each in model.modes)
]


@pytest.mark.parametrize("name", MODELS)
def test_a_module_is_green_until_it_slows_down(simulate, name):
    it, top = simulate(name), MODELS[name].modes[0]
    before = it.board.state
    saved = it.suite(*SAVE, "-k", FIRST_TESTS)
    assert (saved.status, saved.red) == (0, {})
    assert len(saved.entries) == (20 if MODELS[name].capability >= (8, 0) else 18)
    assert saved.figure("test_ffma[fp32]", "sol") == pytest.approx(0.96, abs=0.005)
    assert saved.figure("test_ffma[fp32]", "clock_hz") == pytest.approx(top.real_mhz * 1e6, 1e-4)
    assert saved.pooled_bytes == 0

    again = it.suite(*GATE, "-k", FIRST_TESTS)
    assert again.status == 0
    assert {verdict["status"] for verdict in again.verdicts.values()} == {"pass"}
    assert again.entries.keys() == saved.entries.keys()
    assert max(abs(verdict["change"]) for verdict in again.verdicts.values()) < 0.002

    # A tenth, as from a worse compiler, passes every floor.
    it.behave(efficiency=0.9)
    slower = it.suite(*GATE, "-k", " or ".join(ONE_OF_EACH))
    assert slower.status == 1
    assert slower.red == dict.fromkeys(ONE_OF_EACH, ("regressed", "efficiency"))
    for test in ONE_OF_EACH:
        assert slower.verdicts[test]["change"] == pytest.approx(-0.1, abs=0.005)

    it.behave()
    assert it.board.state == before
    it.board.write({MEMORY_CLOCK_FILE: round(0.8 * top.memory_mhz * 1e6)})
    starved = it.suite(*GATE, "-k", "copy or l2")
    assert starved.status == 1
    assert starved.red == {DRAM[2]: ("regressed", "memory-clock")}
    assert starved.verdicts["test_bandwidth[l2]"]["status"] == "pass"


def test_the_whole_suite_is_saved_and_gated_in_every_group(simulate):
    it = simulate()
    saved = it.suite(*SAVE)
    assert (saved.status, saved.red, saved.pooled_bytes) == (0, {}, 0)
    again = it.suite(*GATE, "--tops-strict")
    assert (again.status, again.entries.keys()) == (0, saved.entries.keys())
    passed = re.findall(r"(?m)^(\w+) +(\d+) passed$", again.output)
    assert [group for group, _ in passed] == ["silicon", "memory", "libraries", "driver", "host"]
    assert sum(int(count) for _, count in passed) == len(saved.entries)


def test_each_figure_and_method_is_that_of_the_hardware(simulate):
    it = simulate("orin-nx")
    it.behave(shares={"ffma-fp16": 0.78, "mma": 0.9, "dram": 0.75, "gemm": 0.5, "cublas": 0.4})
    outcome = it.suite("-k", FIRST_TESTS)
    assert (outcome.status, outcome.red) == (0, {})
    shares = {
        **{"test_ffma[fp32]": 0.96, "test_ffma[fp16]": 0.78, "test_ffma[int8]": 0.96},
        **{f"test_mma[{kind}]": 0.9 for kind in ("fp16", "int8", "int8-sparse")},
        **{"test_gemm[fp32]": 0.5, "test_gemm[fp16]": 0.5},
        **{"test_cublas[fp32]": 0.4, "test_cublas[fp16]": 0.4},
        **dict.fromkeys(DRAM, 0.75),
    }
    # The gaps between launches cost the rest.
    assert {test: outcome.figure(test, "sol") for test in shares} == pytest.approx(shares, 0.03)
    rates = {
        "test_bandwidth[l2]": 32 * 8 * 918e6,
        "test_host_memory[host-to-device]": 0.75 * 102.4e9 / 2,
        "test_host_memory[device-to-host]": 0.75 * 102.4e9 / 2,
        "test_host_memory[cpu-read-pinned]": 1e9,
    }
    found = {test: outcome.figure(test, "bytes_per_second") for test in rates}
    assert found == pytest.approx(rates, 0.05)
    for test, entry in outcome.entries.items():
        eager = "cublas" in test or "-to-" in test
        method = "host" if "cpu-read" in test else "eager" if eager else "graph"
        assert entry["timing"]["method"] == method
        assert entry["telemetry"]["memory_clock_hz"] == 3199e6
    stack = outcome.entries["test_ffma[fp32]"]["stack"]
    versions = [stack[part] for part in ("cupy", "cuda_driver", "nvrtc", "cublas")]
    assert versions == ["12.3.0", "12.6", "12.6", "12.6.1"]


@pytest.mark.parametrize(("name", "number"), LOWER_MODES)
def test_the_slowest_power_mode_meets_the_floors(simulate, name, number):
    it, mode = simulate(name, number), MODELS[name].modes[number]
    it.behave(shares={"ffma-fp16": 0.78, "dram": 0.75})  # The lowest that owners have published.
    outcome = it.suite(
        f"--tops-power-mode={mode.name}", "-k", "test_ffma[fp or test_mma[fp or copy"
    )
    assert (outcome.status, outcome.red) == (0, {})
    assert outcome.figure("test_ffma[fp32]", "sol") == pytest.approx(0.96, abs=0.015)
    assert outcome.figure("test_mma[fp16]", "clock_hz") == pytest.approx(mode.real_mhz * 1e6, 1e-4)


def test_a_named_mode_is_entered_gated_and_left(simulate):
    it = simulate("xavier", 0)
    options = ("--tops-power-mode=MODE_15W", "-k", "test_ffma[fp32] or test_gemm[fp16]")
    saved = it.suite(*SAVE, *options)
    assert saved.figure("test_gemm[fp16]", "clock_hz") == pytest.approx(675.75e6, 1e-4)
    assert it.board.read("sim/mode") == "0"
    assert it.suite(*GATE, *options).status == 0
    it.behave(shares={"gemm": 0.7})
    assert it.suite(*GATE, *options).red == {"test_gemm[fp16]": ("regressed", "efficiency")}


def test_a_sick_gpu_misses_its_floors_with_no_baseline(simulate):
    it = simulate()
    it.behave(shares={"mma-int8": 0.5, "dram": 0.4})
    outcome = it.suite("-k", "mma or bandwidth")
    assert outcome.status == 1
    assert {test: status for test, (status, _) in outcome.red.items()} == dict.fromkeys(
        (*DRAM, "test_mma[int8]", "test_mma[int8-sparse]"), "below-floor"
    )


def test_slow_host_memory_is_red(simulate):
    it = simulate()
    assert it.suite(*SAVE, "-k", "host_memory").status == 0
    it.behave(cpu_bytes_per_second=0.2e9, shares={"dram": 0.4})
    outcome = it.suite(*GATE, "-k", "host_memory")
    assert [status for status, _ in outcome.red.values()] == ["regressed"] * 3


def test_memory_that_is_capped_below_its_rating_is_red(simulate):
    it = simulate("agx-orin")
    it.board.write({"sim/emc_cap": 2133_000_000})
    outcome = it.suite("-k", "bandwidth")
    assert outcome.status == 1
    assert "2133 MHz" in outcome.output
    assert not outcome.entries


def test_the_run_command_gates_in_a_process_of_its_own(simulate):
    it, chosen = simulate(), ("-k", "copy or test_mma[int8]")
    assert it.suite(*SAVE, *chosen).status == 0
    it.behave(shares={"dram": 0.8})
    run = subprocess.run(
        [sys.executable, "-m", "pytest_tops", "run", *GATE, *OPTIONS, *chosen],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])},
        capture_output=True,
        text=True,
    )
    outcome = it.outcome(run.returncode, run.stdout)
    assert (outcome.status, outcome.red) == (1, {DRAM[2]: ("regressed", "efficiency")})
