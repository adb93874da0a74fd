"""The suite's tests of cuDNN, cuFFT and cuBLAS's thin shapes."""

from pathlib import Path

import pytest

from pytest_tops.kernels.cudnn import CudnnError, Plan
from tests.simulated_gpu import cublas
from tests.simulated_gpu.conftest import GATE, SAVE

ROOT = Path(__file__).parents[2]
# These are ids in users' baselines.
CUDNN = [
    f"test_cudnn[{layer}-{dtype}]"
    for layer in ("7x7", "3x3", "1x1", "depthwise", "transposed")
    for dtype in ("fp32", "fp16")
]
SHAPES = [f"test_cublas_shape[{s}]" for s in ("decode", "decode-batch", "attention", "im2col")]
EVERY = [*SHAPES, *CUDNN, "test_cufft"]
CONVOLUTION, TRANSPOSED = "test_cudnn[3x3-fp16]", "test_cudnn[transposed-fp32]"
SLOWER, FAILED = ("regressed", "efficiency"), ("error", "test-failed")


def only(*tests):
    return "-k", " or ".join(tests)


def algorithm(outcome, test=CONVOLUTION):
    return outcome.entries[test]["workload"]["tuning"]["algorithm"]


@pytest.mark.parametrize(("name", "version"), [("xavier", (8, 6, 0)), ("h100", (9, 13, 1))])
def test_each_is_green_until_its_library_slows_down(simulate, name, version):
    it, cudnn = simulate(name), {"version": version}
    it.behave(cudnn=cudnn)
    saved = it.suite(*SAVE, *only(*EVERY))
    assert (saved.status, saved.entries.keys(), saved.pooled_bytes) == (0, {*EVERY}, 0)
    assert saved.entries[CONVOLUTION]["stack"]["cudnn_library"] == "{}.{}.{}".format(*version)
    assert saved.entries["test_cufft"]["stack"]["cufft"] == "11.2.6"
    assert algorithm(saved) == "IMPLICIT_PRECOMP_GEMM with tensor-op math"
    assert algorithm(saved, "test_cudnn[3x3-fp32]") == "IMPLICIT_PRECOMP_GEMM"
    assert algorithm(saved, TRANSPOSED) == "ALGO_1"

    some = [SHAPES[0], CONVOLUTION, TRANSPOSED, "test_cufft"]
    again = it.suite(*GATE, *only(*some))
    assert (again.status, {again.verdicts[test]["status"] for test in some}) == (0, {"pass"})
    it.behave(cudnn=cudnn, shares={"cudnn": 0.9, "cufft": 0.9, "cublas": 0.001})
    slower = it.suite(*GATE, *only(*some))
    assert (slower.status, slower.red) == (1, dict.fromkeys(some, SLOWER))
    assert "algorithm" not in slower.message(CONVOLUTION)


def test_a_wrong_answer_is_red_and_not_stored(simulate):
    it = simulate()
    it.behave(wrong=["cublas", "cudnn", "cufft"])
    outcome = it.suite(*SAVE, *only(*EVERY))
    assert not outcome.entries
    for test in EVERY:
        assert outcome.red[test] == FAILED
        assert "wrong answer" in outcome.message(test)


def test_a_new_algorithm_is_run_and_named_and_only_its_speed_is_judged(simulate):
    it = simulate()
    it.behave(cudnn={"version": (8, 9, 4)})
    assert it.suite(*SAVE, *only(CONVOLUTION)).status == 0
    change = "IMPLICIT_PRECOMP_GEMM with tensor-op math -> "

    it.behave(cudnn={"ranking": [0, 1]})
    slower = it.suite(*GATE, *only(CONVOLUTION))
    assert slower.red == {CONVOLUTION: SLOWER}
    assert f"algorithm {change}IMPLICIT_GEMM" in slower.message(CONVOLUTION)
    assert "cudnn_library 8.9.4 -> 9.3.0" in slower.message(CONVOLUTION)
    assert f"{change}IMPLICIT_GEMM" in " ".join(slower.output.split())

    it.behave(cudnn={"ranking": [6, 1]})
    same = it.suite(*GATE, *only(CONVOLUTION), "--tops-html=page.html")
    assert (same.status, same.verdicts[CONVOLUTION]["status"]) == (0, "pass")
    assert algorithm(same) == "WINOGRAD"
    page = it.baseline.with_name("page.html").read_text(encoding="utf-8")
    assert f"the algorithm changed ({change}WINOGRAD)".replace(">", "&gt;") in page


@pytest.mark.parametrize(
    "fault", [{"unsupported": [1]}, {"refused": [1]}, {"workspaces": {"1": 3 << 30}}], ids=str
)
def test_an_algorithm_that_cannot_run_gives_way_to_the_next(simulate, fault):
    it = simulate()
    it.behave(cudnn={"ranking": [1, 2, 0], **fault})
    assert algorithm(it.suite(*only(CONVOLUTION))) == "GEMM"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"unsupported": [0, 1, 2]}, "9.3.0 has no usable algorithm for a fp16 3x3 convolution"),
        ({"lost_part": "cnn"}, "cuDNN 9 is incomplete, so reinstall it: libcudnn_cnn.so.9"),
        ({"create_status": 3000}, "fails in cudnnCreate: CUDNN_STATUS_NOT_SUPPORTED"),
    ],
    ids=["no-algorithm", "lost-part", "no-handle"],
)
def test_a_broken_cudnn_is_red_only_if_the_baseline_has_its_test(simulate, fault, words):
    it = simulate()
    assert it.suite(*SAVE, *only(CONVOLUTION)).status == 0
    it.behave(cudnn=fault)
    skipped = it.suite(*only(SHAPES[0], CONVOLUTION))
    assert skipped.status == 0
    assert words in skipped.result["skipped"][f"builtin::{CONVOLUTION}"]
    outcome = it.suite(*GATE, *only(CONVOLUTION))
    assert outcome.red[CONVOLUTION] == FAILED
    assert words in outcome.message(CONVOLUTION)


def test_a_cudnn_that_fails_only_when_it_runs_also_skips(simulate, monkeypatch):
    def run(*arguments):
        raise CudnnError("it cannot load its engines")

    monkeypatch.setattr(Plan, "run", run)
    outcome = simulate().suite(*only(SHAPES[0], CONVOLUTION))
    assert outcome.status == 0
    assert "its engines" in outcome.result["skipped"][f"builtin::{CONVOLUTION}"]


def test_a_missing_library_skips_unless_the_baseline_has_its_tests(simulate):
    it, chosen = simulate(), only(SHAPES[0], CONVOLUTION, "test_cufft")
    it.behave(missing=["cudnn", "cufft"])
    for options in (SAVE, (*GATE, "--tops-strict")):
        outcome = it.suite(*options, *chosen)
        assert (outcome.status, list(outcome.entries)) == (0, SHAPES[:1])
        assert "2 skipped" in outcome.output

    it.behave()
    assert it.suite(*SAVE, *chosen).status == 0
    it.behave(missing=["cudnn", "cufft"])
    lost = it.suite(*GATE, *chosen)
    assert lost.status == 1
    assert lost.red == dict.fromkeys((CONVOLUTION, "test_cufft"), ("missing", "skipped"))
    assert "cuDNN 8 or 9 is not installed" in lost.message(CONVOLUTION)
    assert "cuFFT is not installed" in lost.message("test_cufft")


def test_other_tests_neither_load_cudnn_nor_record_it(simulate):
    it = simulate()
    it.behave(cudnn={"lost_part": "graph"})
    assert it.suite(*only(SHAPES[0])).status == 0
    it.behave()
    outcome = it.suite(*only(CONVOLUTION, "test_cufft"))
    assert "cudnn_library" not in outcome.entries["test_cufft"]["stack"]


def test_only_the_suite_runs_a_shape_without_padding(simulate, monkeypatch):
    """Baselines from release 0.1.1 hold the padded time of `tops.gemm`."""
    shapes, gemm_ex = set(), cublas.gemmEx

    def spy(handle, transa, transb, n, m, k, *rest):
        shapes.add((m, n, k))
        gemm_ex(handle, transa, transb, n, m, k, *rest)

    monkeypatch.setattr(cublas, "gemmEx", spy)
    it = simulate()
    it.suite("--tops-once", *only(*SHAPES))
    assert shapes == {(1, 1024, 1024), (8, 1024, 1024), (769, 769, 64), (4096, 64, 147)}
    shapes.clear()
    outcome = it.run("def test_it(tops): tops.gemm('fp16', impl='cublas', m=1, n=1024, k=1023)")
    assert shapes == {(16, 1024, 1024)}
    parameters = outcome.entries["test_it"]["workload"]["parameters"]
    assert parameters == {"impl": "cublas", "m": 1, "n": 1024, "k": 1023, "output": "fp16"}


def test_the_plugin_in_benchmarks_slows_cudnn_in_every_round(simulate, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    it, chosen = simulate(), (*only(CONVOLUTION), "--tops-rounds=2")
    slow = it.suite(*SAVE, *chosen, "-p", "slow_cudnn")
    assert algorithm(slow) == "IMPLICIT_GEMM with FMA math"
    # Two processes have run. Their rounds are identical, and so count as one.
    assert (len(slow.cupti), len(slow.entries[CONVOLUTION]["rounds"])) == (2, 1)

    assert it.suite(*SAVE, *only(CONVOLUTION)).status == 0
    held = it.suite(*GATE, *chosen, "-p", "slow_cudnn")
    assert held.red == {CONVOLUTION: SLOWER}
    assert "-> IMPLICIT_GEMM with FMA math" in held.message(CONVOLUTION)


def test_the_tests_for_a_real_gpu_pass_on_the_simulated_one(simulate, pytester):
    simulate("h100")
    result = pytester.runpytest_inprocess(
        ROOT / "tests/gpu/test_libraries.py",
        *("-p", "tests.simulated_gpu.plugin", "-p", "no:cacheprovider"),
    )
    assert result.ret == 0
    assert "skipped" not in result.parseoutcomes()
