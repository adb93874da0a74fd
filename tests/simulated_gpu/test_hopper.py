"""A discrete Hopper card: wgmma with its tensor maps, cuBLASLt, and NVML."""

from pathlib import Path

import pytest

from tests.simulated_gpu.conftest import FIRST_TESTS, GATE, SAVE

FFMA = "def test_it(tops): tops.ffma('fp32')"


def test_a_card_is_green_until_it_slows_down(simulate):
    it = simulate("h100")
    saved = it.suite(*SAVE, "-k", FIRST_TESTS)
    assert (saved.status, saved.red, len(saved.entries)) == (0, {}, 20)
    assert saved.figure("test_mma[int8-sparse]", "efficiency") == pytest.approx(0.96, abs=0.005)
    parameters = saved.entries["test_gemm[int8-sparse]"]["workload"]["parameters"]
    assert (parameters["path"], parameters["metadata"]) == ("wgmma", "by-thread")
    it.behave(efficiency=0.9)
    slower = it.suite(*GATE, "-k", "sparse")
    tests = ("test_mma[int8-sparse]", "test_gemm[int8-sparse]")
    assert slower.red == dict.fromkeys(tests, ("regressed", "efficiency"))


def test_the_tests_for_a_real_gpu_pass_on_the_simulated_one(simulate, pytester):
    """This keeps them working between their runs on real hardware. The slowest are left out."""
    simulate("h100")
    chosen = "not (ptx or cublas or deepest) and (not split or wgmma-int8-sparse or wmma-int8)"
    result = pytester.runpytest_inprocess(
        Path(__file__).parents[1] / "gpu/test_kernels.py",
        *("-k", chosen, "-p", "tests.simulated_gpu.plugin", "-p", "no:cacheprovider"),
    )
    assert result.ret == 0
    assert "skipped" not in result.parseoutcomes()


@pytest.mark.parametrize(("name", "dtype"), [("h100", "fp8"), ("thor", "fp8"), ("thor", "fp4")])
def test_cublaslt_is_timed_and_its_answer_is_checked(simulate, name, dtype):
    it = simulate(name)
    test = f"def test_it(tops): tops.gemm('{dtype}', m=300, n=500, k=1000, impl='cublas')"
    outcome = it.run(test)
    assert (outcome.status, outcome.entries["test_it"]["timing"]["method"]) == (0, "eager")
    it.behave(wrong=["cublas"])
    assert "wrong answer" in it.run(test).verdicts["test_it"]["message"]


@pytest.mark.parametrize("load", [0.0, 0.8])
def test_another_process_on_the_card_is_noticed_before_our_context_exists(simulate, load):
    it = simulate("h100")
    it.behave(other_load=load)
    outcome = it.run(FFMA, *SAVE)
    assert (outcome.status, it.baseline.exists()) == ((1, False) if load else (0, True))
    assert ("80% busy" in outcome.output) == bool(load)


def test_other_load_is_stored_with_the_first_measurement(simulate):
    it = simulate("h100")
    it.behave(other_load=0.8)
    assert "80% busy" in it.run(FFMA).entries["test_it"]["telemetry"]["other_load"]
