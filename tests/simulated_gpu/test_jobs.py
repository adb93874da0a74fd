"""What a job takes from the baseline, what it needs of CuPy, and how it treats a hot board."""

import json
import shutil
from pathlib import Path

import pytest

from tests.boards.simulated.board import THROTTLE
from tests.simulated_gpu.conftest import FIRST_TESTS, GATE, SAVE

# Release 0.1.1 saved it on these simulated boards. Only its line breaks have been changed.
OLD_BASELINE = Path(__file__).with_name("baseline-0.1.1.json")


@pytest.mark.parametrize(("name", "chosen"), [("h100", "test"), ("orin-nx", "int8 or copy")])
def test_a_baseline_of_release_0_1_1_gates_green(simulate, name, chosen):
    it = simulate(name)
    shutil.copy(OLD_BASELINE, it.baseline)
    outcome = it.suite(*GATE, "-k", f"({FIRST_TESTS}) and ({chosen})")
    assert outcome.status == 0
    assert {verdict["status"] for verdict in outcome.verdicts.values()} == {"pass"}
    assert max(abs(verdict["change"]) for verdict in outcome.verdicts.values()) < 0.005
    stored = {
        entry["id"].partition("::")[2]: entry["workload"]
        for entry in json.loads(OLD_BASELINE.read_text())["entries"]
        if entry["device"].startswith(name)
    }
    assert outcome.entries.keys() == stored.keys()
    for test, workload in stored.items():
        assert workload.items() <= outcome.entries[test]["workload"].items()


@pytest.mark.parametrize("call", ["mma('fp16'{})", "gemm('fp16', m=256, n=256, k=512{})"])
def test_a_gated_run_takes_its_path_from_the_baseline(simulate, call):
    it, test = simulate(), f"def test_it(tops): tops.{call}"

    def path(outcome):
        assert outcome.status == 0
        return outcome.entries["test_it"]["workload"]["parameters"]["path"]

    assert path(it.run(test.format(", path='wmma'"), *SAVE)) == "wmma"
    assert path(it.run(test.format(""), *GATE)) == "wmma"
    assert path(it.run(test.format(""), *SAVE)) == "mma"


@pytest.mark.parametrize(
    ("call", "options", "cools"),
    [
        ("ffma('fp32')", (), True),
        ("ffma('fp32')", ("--tops-allow-heat",), False),
        ("soak(seconds=0.2)", (), False),
    ],
)
def test_a_hot_board_cools_and_is_not_stored_unless_heat_is_allowed(simulate, call, options, cools):
    it = simulate()
    it.board.write({THROTTLE: 1})
    outcome = it.run(f"def test_it(tops): tops.{call}", *SAVE, *options)
    assert outcome.entries["test_it"]["telemetry"]["throttling"] == ["heat"]
    assert ("for it to cool" in outcome.output) == cools
    assert (outcome.status, it.baseline.exists()) == (int(cools), not cools)
    assert ("WARNING: heat held it back" in outcome.output) == bool(options)


@pytest.mark.parametrize("name", ["orin-nx", "h100"])
def test_only_gpu_work_imports_cupy(simulate, name):
    tests = """
        import sys
        sys.modules["cupy"] = None  # An import of it now fails.

        def test_record(tops): tops.record([1e-3] * 20)
        def test_cpu(tops, virtual_clock): tops.measure(lambda: virtual_clock.sleep(1e-3), on="cpu")
        def test_gpu(tops): tops.ffma("fp32")
    """
    outcome = simulate(name).run(tests)
    assert list(outcome.entries) == ["test_cpu", "test_record"]
    assert "CuPy" in outcome.verdicts["test_gpu"]["message"]
    assert not outcome.launches
