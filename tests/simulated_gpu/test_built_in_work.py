"""Answers, tuning and --tops-once for the built-in kernels, and a CUDA stack that is at fault."""

import json
import math

import pytest

from pytest_tops.cli import main
from pytest_tops.kernels import candidates
from tests.simulated_gpu.conftest import FIRST_TESTS, GATE, SAVE

FP16_GEMM = "def test_it(tops): tops.gemm('fp16', m=500, n=500, k=4000)"
THIN_GEMM = "def test_it(tops): tops.gemm('fp16', m=3, n=60, k=4000)"
LARGE = {"tile_m": 256, "k_tile_bytes": 128}
SMALL = {"tile_m": 128}
FAILED = ("error", "test-failed")


def gemm_builds(outcome):
    return [build for build in outcome.builds if build["kind"] == "gemm"]


def tuning(outcome):
    return outcome.entries["test_it"]["workload"]["tuning"]


@pytest.mark.parametrize(
    ("fast", "winner"), [(LARGE, "256x128x128B/3/256/0"), (SMALL, "128x128x64B/4/128/0")]
)
def test_autotuning_stores_the_fastest_build(simulate, fast, winner):
    it = simulate()
    it.behave(fast_tiling=fast)
    outcome = it.run(FP16_GEMM, *SAVE)
    assert tuning(outcome)["tiling"] == winner
    assert len(gemm_builds(outcome)) == 3


def test_a_gated_run_repeats_the_stored_tuning(simulate):
    """Tuning again would hide that the compiler has slowed the stored build."""
    it = simulate()
    it.behave(fast_tiling=SMALL)
    saved = it.run(FP16_GEMM, *SAVE)
    it.behave(fast_tiling=LARGE)
    gated = it.run(FP16_GEMM, *GATE)
    assert gated.red == {"test_it": ("regressed", "efficiency")}
    assert tuning(gated) == tuning(saved)
    assert [build["tile_m"] for build in gemm_builds(gated)] == [128]
    assert tuning(it.run(FP16_GEMM, *SAVE))["tiling"].startswith("256x128x128B")


def parameters(outcome):
    return outcome.entries["test_it"]["workload"]["parameters"]


@pytest.mark.parametrize("name", ["xavier", "orin-nx", "h100"])
def test_a_thin_gemm_is_split_and_a_gated_run_repeats_the_split(simulate, name):
    it = simulate(name)
    saved = it.run(THIN_GEMM, *SAVE)
    assert int(tuning(saved)["tiling"].partition("x")[0]) <= 64
    assert tuning(saved)["splits"] > 1
    assert parameters(saved)["tiles"] == "by-shape"
    gated = it.run(THIN_GEMM, *GATE)
    assert (gated.status, tuning(gated), len(gemm_builds(gated))) == (0, tuning(saved), 1)


def test_a_baseline_from_before_the_thin_tiles_keeps_its_build(simulate, monkeypatch):
    """The faster build would hide a regression."""
    it = simulate()
    with monkeypatch.context() as older:
        older.setattr(candidates, "MIN_GAIN", math.inf)
        saved = it.run(THIN_GEMM, *SAVE)
    assert "tiles" not in parameters(saved)
    gated = it.run(THIN_GEMM, *GATE)
    assert (gated.status, tuning(gated), parameters(gated)) == (0, tuning(saved), parameters(saved))


@pytest.mark.parametrize("changed", [FP16_GEMM, THIN_GEMM.replace("fp16", "int8")])
def test_a_changed_problem_is_tuned_again(simulate, changed):
    it = simulate()
    it.run(THIN_GEMM, *SAVE)
    assert len(gemm_builds(it.run(changed, *GATE))) > 1


def test_a_loss_between_two_tuned_runs_names_both_builds(simulate, pytester, capsys):
    it = simulate()
    builds = []
    for name, fast in (("old.json", {"tile_m": 32}), ("new.json", {"tile_m": 0})):
        it.behave(fast_tiling=fast)
        outcome = it.run(THIN_GEMM)
        outcome.result["entries"][0]["workload"]["tuning"]["splits"] += len(builds)
        builds.append("{tiling} in {splits} parts".format(**tuning(outcome)))
        (pytester.path / name).write_text(json.dumps(outcome.result))
    capsys.readouterr()
    assert main(["compare", "old.json", "new.json"]) == 1
    assert " -> ".join(builds) in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("splits", [0, -1, 1000, "two"])
def test_a_stored_split_that_cannot_run_is_not_used(simulate, splits):
    it = simulate()
    saved = it.run(THIN_GEMM, *SAVE)
    baseline = json.loads(it.baseline.read_text())
    baseline["entries"][0]["workload"]["tuning"]["splits"] = splits
    it.baseline.write_text(json.dumps(baseline))
    assert tuning(it.run(THIN_GEMM, *GATE)) == tuning(saved)


@pytest.mark.parametrize(
    "arguments", ["'fp32'", "'fp16', sparse=True", "'int8', sparse=True", "'int8', impl='cublas'"]
)
def test_a_stored_panel_splits_the_launch_and_the_answer_stays_right(simulate, arguments):
    it, test = simulate(), f"def test_it(tops): tops.gemm({arguments}, m=600, n=300, k=520)"
    assert it.run(test, *SAVE).status == 0
    baseline = json.loads(it.baseline.read_text())
    baseline["entries"][0]["workload"]["tuning"]["panel"] = 256
    it.baseline.write_text(json.dumps(baseline))
    outcome = it.run(test, *GATE, "--tops-once")
    assert {cause for _, cause in outcome.red.values()} == {"not-judged"}
    assert sum(n for name, n in outcome.launches.items() if name != "memset") == 3


def test_another_candidates_answer_does_not_hide_a_wrong_one(simulate):
    it = simulate()
    it.behave(fast_tiling=SMALL, idle_tiling=SMALL)
    outcome = it.run(FP16_GEMM)
    assert outcome.red == {"test_it": FAILED}
    assert "wrong answer" in outcome.output


@pytest.mark.parametrize(
    ("name", "options"), [("orin-nx", ()), ("xavier", ("--tops-once",))], ids=["timed", "once"]
)
def test_a_wrong_answer_from_any_kernel_is_red_and_not_stored(simulate, name, options):
    it = simulate(name)
    kernels = [f"{path}-{kind}" for path in ("ffma", "wmma", "mma") for kind in ("ceiling", "gemm")]
    it.behave(wrong=[*kernels, "cublas", "stream", "host-to-device", "device-to-host"])
    outcome = it.suite("-k", f"({FIRST_TESTS}) and not cpu-read", *(options or SAVE))
    tests = [test for test in outcome.verdicts if test.startswith("test_")]
    assert len(tests) == (19 if name == "orin-nx" else 17)
    for test in tests:
        assert outcome.red[test] == FAILED
        assert "wrong answer" in outcome.verdicts[test]["message"]
    assert not outcome.entries


def test_once_launches_each_workload_once(simulate):
    it = simulate("thor")
    outcome = it.suite("--tops-once", "-k", FIRST_TESTS)
    assert outcome.status == 1
    assert {cause for _, cause in outcome.red.values()} == {"not-judged"}
    assert not outcome.entries
    del outcome.launches["memset"]
    # A ceiling's check adds a short run.
    assert outcome.launches == {
        **{"ffma-ceiling": 6, "mma-ceiling": 6, "ffma-gemm": 1, "mma-gemm": 3, "cublas": 3},
        **{"stream": 4, "host-to-device": 1, "device-to-host": 1},
    }
    assert not any("--store" in line for line in it.board.commands)


def test_work_beyond_the_suite_gives_right_answers(simulate):
    calls = [
        *(f"gemm('{dtype}', m=130, n=70, k=100)" for dtype in ("tf32", "bf16", "int4", "fp64")),
        *(f"gemm('{dtype}', m=9, n=7, k=5, impl='cublas')" for dtype in ("tf32", "bf16", "int8")),
        *(f"mma('{dtype}')" for dtype in ("tf32", "bf16", "int4")),
        "gemm('bf16', m=70, n=300, k=68, sparse=True)",
        "gemm('int8', m=300, n=70, k=33, path='wmma')",
        "mma('fp16', sparse=True)",
        "mma('fp16', path='wmma')",
        "ffma('fp64')",
        "bandwidth('cpu-read-managed')",
    ]
    tests = "\n".join(f"def test_{n}(tops): tops.{call}" for n, call in enumerate(calls))
    outcome = simulate().run(tests, "--tops-once")
    assert {cause for _, cause in outcome.red.values()} == {"not-judged"}
    assert f"{len(calls)} passed" in outcome.output


def test_a_board_without_cublas_fails_only_its_tests(simulate):
    it = simulate()
    it.behave(missing=["cublas"])
    outcome = it.suite("-k", f"({FIRST_TESTS}) and fp32")
    assert outcome.red == {"test_cublas[fp32]": FAILED}
    assert "cublas" not in outcome.entries["test_gemm[fp32]"]["stack"]


def test_a_board_without_nvrtc_is_red(simulate):
    it = simulate()
    it.behave(missing=["nvrtc"])
    outcome = it.suite("-k", "test_ffma[fp32]")
    assert outcome.status != 0
    assert outcome.red
    assert "nvrtc" in outcome.output.lower()


def test_nothing_runs_if_another_device_is_current(simulate):
    it = simulate()
    it.behave(devices=2, current_device=1)
    outcome = it.suite("-k", "test_ffma[fp32]")
    assert outcome.status != 0
    assert "current device is 1" in outcome.output
    assert not outcome.launches


def test_a_test_that_switches_the_device_is_red(simulate):
    it = simulate()
    it.behave(devices=2)
    calls = ["ffma('fp32')", "gemm('fp16')", "bandwidth('read')", "measure(lambda: None)"]
    tests = [
        f"def test_{n}(tops):\n    with cupy.cuda.Device(1): tops.{call}"
        for n, call in enumerate(calls)
    ]
    outcome = it.run("\n".join(["import cupy", *tests, "def test_back(tops): tops.ffma('fp32')"]))
    assert outcome.red == {f"test_{n}": FAILED for n in range(len(calls))}
    assert all("current device is 1" in outcome.verdicts[test]["message"] for test in outcome.red)
    assert outcome.devices == {0}
    assert list(outcome.entries) == ["test_back"]
