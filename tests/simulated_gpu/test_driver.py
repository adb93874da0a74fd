"""The suite's probes of the driver, of start-up and of the host."""

import os

import pytest

from pytest_tops.workloads import start_up
from tests.simulated_gpu.conftest import GATE, SAVE

MIB = 1 << 20
PROBES = ("-k", "test_driver or test_host[")
START_UP = ("-k", "test_start_up")
KERNEL, CUBLAS = "test_start_up::first-kernel", "test_start_up::first-cublas-call"
LAUNCHES = ["test_driver[launch]", "test_driver[launch-and-wait]", "test_driver[graph-replay]"]
ALLOCATIONS = ["test_driver[device-allocation]", "test_driver[pinned-allocation]"]
COPIES = ["test_driver[pageable-to-device]", "test_driver[pageable-to-host]"]
MANAGED, CORE, MEMORY = "test_driver[cpu-read-managed]", "test_host[core]", "test_host[memory]"


def failed_tests(outcome):
    return {name for name, (_, cause) in outcome.red.items() if cause != "not-judged"}


def test_each_figure_is_that_of_the_hardware(simulate):
    cores, outcome = os.sched_getaffinity(0), simulate().suite(*PROBES)
    assert (outcome.status, outcome.red) == (0, {})
    # A launch takes 6 µs to issue, 4 µs to reach the GPU, and 8 µs to wait for. The gap before a
    # kernel is 2 µs, or 0.8 µs in a graph.
    times = [6e-6, 20e-6, 18e-6 + 32 * 0.8e-6, 100e-6, 1e-3, 0.01, 0.01]
    size = 256 << 10
    expected = dict(zip((*LAUNCHES, *ALLOCATIONS, *COPIES), times))
    expected.update({MANAGED: size / 1e9, CORE: 50_000 / 3e8, MEMORY: MIB / 8e9})
    found = {name: outcome.figure(name, "seconds") for name in outcome.entries}
    assert found == pytest.approx(expected, rel=0.01)
    assert outcome.figure(MEMORY, "bytes_per_second") == pytest.approx(8e9, rel=0.01)
    assert outcome.pooled_bytes == 0
    assert os.sched_getaffinity(0) == cores


def test_each_fault_is_red_in_its_own_probes(simulate):
    it = simulate()
    assert it.suite(*SAVE, *PROBES).status == 0
    assert it.suite(*GATE, *PROBES).status == 0
    slow_device, slow_pinned = {"device": 3e-4, "pinned": 1e-3}, {"device": 1e-4, "pinned": 3e-3}
    faults = [
        ({"launch_seconds": 40e-6, "core_read_rate": 4e9}, [*LAUNCHES, MEMORY]),
        (
            {"allocation_seconds": slow_device, "cpu_bytes_per_second": 2e8},
            [ALLOCATIONS[0], MANAGED],
        ),
        ({"allocation_seconds": slow_pinned, "core_steps_per_second": 1e8}, [ALLOCATIONS[1], CORE]),
        ({"pageable_copy_seconds": 0.03}, COPIES),
    ]
    for fault, tests in faults:
        it.behave(**fault)
        assert it.suite(*GATE, *PROBES).red == dict.fromkeys(tests, ("regressed", "host"))


def test_a_slower_gpu_leaves_the_host_green(simulate):
    it, chosen = simulate(), ("-k", "test_ffma[fp32] or test_host[")
    assert it.suite(*SAVE, *chosen).status == 0
    it.behave(efficiency=0.5)
    assert list(it.suite(*GATE, *chosen).red) == ["test_ffma[fp32]"]


@pytest.mark.parametrize("test", [*ALLOCATIONS[:1], "test_start_up"])
def test_blocking_launches_are_red_even_in_a_probe_that_they_do_not_slow(
    simulate, monkeypatch, test
):
    it = simulate("h100")
    assert it.suite(*SAVE, "-k", test).status == 0
    monkeypatch.setenv("CUDA_LAUNCH_BLOCKING", "1")
    assert it.suite(*GATE, "-k", test).red == {test: ("error", "launch-blocking")}


@pytest.mark.parametrize(
    ("wrong", "tests"),
    [
        (["counter", "jn"], [*LAUNCHES, CORE]),
        (["memcpy"], [*ALLOCATIONS, *COPIES]),
        (["pinned", "memchr"], [ALLOCATIONS[1], MANAGED, MEMORY]),
    ],
)
def test_work_that_was_not_done_is_red(simulate, wrong, tests):
    it = simulate()
    it.behave(wrong=wrong)
    outcome = it.suite(*PROBES)
    assert failed_tests(outcome) == set(tests)
    assert all("gave a wrong answer" in outcome.message(test) for test in tests)


def test_a_failed_allocation_is_red(simulate):
    it = simulate()
    it.behave(allocation_seconds={"device": None, "pinned": 1e-3})
    outcome = it.suite("-k", "allocation")
    assert failed_tests(outcome) == {ALLOCATIONS[0]}
    assert "out of memory" in outcome.message(ALLOCATIONS[0])


def test_once_checks_every_probe_and_times_none(simulate):
    it, chosen = simulate(), ("--tops-once", "-k", f"{PROBES[1]} or {START_UP[1]}")
    outcome = it.suite(*chosen)
    assert (failed_tests(outcome), outcome.entries) == (set(), {})
    it.behave(wrong=["counter"], start_up={"wrong": "cublas"})
    assert failed_tests(it.suite(*chosen)) == {*LAUNCHES, "test_start_up"}


def test_the_cpu_device_has_only_the_hosts_probes(simulate):
    outcome = simulate().suite("--tops-device=cpu", "-k", f"{PROBES[1]} or {START_UP[1]}")
    assert (outcome.status, set(outcome.entries)) == (0, {CORE, MEMORY})
    assert not outcome.launches


@pytest.mark.parametrize("board", ["h100", "orin-nx"])
def test_start_up_has_each_stages_time_and_memory(simulate, board):
    outcome = simulate(board).suite(*START_UP)
    assert outcome.status == 0
    for name, (seconds, *sizes) in {KERNEL: (0.3, 500, 100), CUBLAS: (0.13, 94, 200)}.items():
        assert outcome.figure(name, "seconds") == pytest.approx(seconds, rel=0.01)
        found = [outcome.metric(name, each) / MIB for each in ("memory_bytes", "resident_bytes")]
        assert found == pytest.approx(sizes, abs=0.01)


def test_eager_loading_is_red_against_rounds(simulate, monkeypatch):
    it, chosen = simulate("h100"), (*START_UP, "--tops-rounds=3")
    saved = it.suite(*SAVE, *chosen)
    assert (saved.status, len(saved.entries[CUBLAS]["rounds"])) == (0, 3)
    again = it.suite(*GATE, *chosen)
    assert (again.status, len(again.cupti)) == (0, 1)
    monkeypatch.setenv("CUDA_MODULE_LOADING", "EAGER")
    outcome = it.suite(*GATE, *chosen)
    assert outcome.red == {CUBLAS: ("regressed", "first-call")}
    assert "CUDA_MODULE_LOADING" in outcome.message(CUBLAS)
    assert "its memory went from" in outcome.message(CUBLAS)


def test_one_bad_process_is_never_red(simulate, monkeypatch):
    it, take, faults = simulate("h100"), start_up.take_readings, []
    assert it.suite(*SAVE, *START_UP).status == 0

    def disturbed(*arguments):
        *readings, last = take(*arguments)
        return [*readings, {**last, **faults.pop(0)}]

    monkeypatch.setattr(start_up, "take_readings", disturbed)
    slow, large = {"seconds": 0.27}, {"resident_bytes": 900 * MIB}
    for processes, red in [
        ([{"seconds": 0.25}], {}),
        ([slow, {**slow, **large}, {}], {}),
        ([large, {}, {}], {}),
        ([slow, slow, slow], {CUBLAS: ("regressed", "first-call")}),
        ([large, {}, large], {CUBLAS: ("regressed", "memory")}),
    ]:
        faults += processes
        assert (it.suite(*GATE, *START_UP).red, faults) == (red, [])
    faults += [slow, {"is_right": False}, {}]
    assert "wrong answer" in it.suite(*GATE, *START_UP).message("test_start_up")


@pytest.mark.parametrize("board", ["h100", "orin-nx"])
def test_more_memory_is_red_unless_it_is_the_whole_boards(simulate, board):
    it, red = simulate(board), {KERNEL: ("regressed", "memory")}
    assert it.suite(*SAVE, *START_UP).status == 0
    it.behave(start_up={"context": (0.3, 700, 100)})
    assert it.suite(*GATE, *START_UP).red == (red if board == "h100" else {})
    it.behave(start_up={"context": (0.3, 500, 200)})
    assert it.suite(*GATE, *START_UP).red == red


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"start_up": {"fail_in": "cuInit"}}, "cuInit failed with status 2"),
        ({"start_up": {"fail_in": "cublasCreate_v2"}}, "cublasCreate_v2 failed with status 2"),
        ({"start_up": {"fail_in": "dlopen"}}, "libcuda.so.1: cannot open"),
        ({"start_up": {"crash_in": "cublasSgemm_v2"}}, "was ended by the signal 'Killed'"),
        ({"start_up": {"hang_in": "cuModuleLoadData"}}, "timed out after"),
        ({"start_up": {"wrong": "kernel"}}, "first kernel of a process gave a wrong answer"),
        ({"start_up": {"wrong": "cublas"}}, "first cublas call of a process gave a wrong answer"),
        ({"missing": ["cublas"]}, "cuBLAS cannot be loaded"),
    ],
)
def test_a_process_that_cannot_start_is_red_with_the_reason(simulate, fault, message):
    it = simulate()
    it.behave(**fault)
    outcome = it.suite(*START_UP)
    assert outcome.status == 1
    assert message in outcome.message("test_start_up")
    assert "Traceback" not in outcome.output or "timed out" in message  # It shows where it hung.
    assert "timeout=" not in outcome.output
