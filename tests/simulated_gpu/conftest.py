import collections
import json
from dataclasses import asdict

import numpy.random  # noqa: F401  (pytester unloads what a run imports first)
import pytest

from pytest_tops.results.suite import SUITE
from tests.boards.simulated.board import SimulatedBoard, write_files
from tests.simulated_gpu.hardware import BEHAVIOUR_FILE, Behaviour
from tests.simulated_gpu.plugin import LOG_FILE

OPTIONS = [
    *("-p", "tests.simulated_gpu.plugin", "-p", "no:hypothesispytest", "-p", "no:cacheprovider"),
    *("--tops-json=result.json", "--tb=short", "--assert=plain", "--tops-rounds=1"),
]
SAVE = ("--tops-baseline=baseline.json", "--tops-update")
GATE = ("--tops-baseline=baseline.json",)
# This `-k` gives the 20 tests of release 0.1.1. The whole suite is too slow to run many times.
FIRST_TESTS = " or ".join(f"{name}[" for name, test in SUITE.items() if test.edition == 1)


class Outcome:
    """What a user can see of a run, and what its GPU was asked to do. Ids lack their file."""

    def __init__(self, status, output, result, logs):
        self.status, self.output, self.result = status, output, result
        self.entries, self.verdicts = (
            {each["id"].partition("::")[2] or each["id"]: each for each in result[key]}
            for key in ("entries", "verdicts")
        )
        self.builds = [build for log in logs for build in log["builds"]]
        self.pooled_bytes = sum(log["pooled_bytes"] for log in logs)
        self.cupti = [log["cupti"] for log in logs]
        """One for each process."""
        self.launches, self.devices = collections.Counter(), set()
        for device, name, count in (launch for log in logs for launch in log["launches"]):
            self.launches[name] += count
            self.devices.add(device)

    @property
    def red(self):
        return {
            name: (verdict["status"], verdict["cause"])
            for name, verdict in self.verdicts.items()
            if verdict["status"] not in ("pass", "new", "improved")
        }

    def metric(self, name, metric):
        found = self.entries[name]["metrics"].get(metric)
        return found and found["value"]

    def message(self, name):
        return " ".join(self.verdicts[name]["message"].split())

    def figure(self, name, figure):
        return self.entries[name]["figures"].get(figure)


class SimulatedCard:
    """A machine with a Hopper card. It has only a few SMs, so that the tests are quick."""

    violations = ""

    def __init__(self, root):
        self.root, sms = root, 12
        cuda = ["NVIDIA H100", "GPU-0", (9, 0), sms, 80 << 30, 1.98e9, sms * 25e9, (12, 6), False]
        self.write({"sim/cuda": json.dumps(cuda)})

    def write(self, files):
        write_files(self.root, files)


class System:
    """A simulated board with its GPU. Each run starts with a fresh CUDA, as a process does."""

    def __init__(self, pytester, board):
        self._pytester, self.board = pytester, board
        self.baseline = pytester.path / "baseline.json"

    def behave(self, **behaviour):
        """Replaces all that was set before."""
        self.board.write({BEHAVIOUR_FILE: json.dumps(asdict(Behaviour(**behaviour)))})

    def suite(self, *options):
        return self._run("--pyargs", "pytest_tops.suite", *options)

    def run(self, tests, *options):
        return self._run(self._pytester.makepyfile(test_it=tests), *options)

    def outcome(self, status, output):
        result, log = self._pytester.path / "result.json", self.board.root / LOG_FILE
        logs = [json.loads(line) for line in log.read_text().splitlines()]
        outcome = Outcome(status, output, json.loads(result.read_text()), logs)
        log.unlink()
        result.unlink()
        assert not any(each["left_behind"] for each in outcome.cupti)
        return outcome

    def _run(self, *arguments):
        run = self._pytester.runpytest_inprocess(*OPTIONS, *arguments)
        return self.outcome(run.ret, run.stdout.str() + run.stderr.str())


@pytest.fixture
def simulate(pytester, tmp_path, monkeypatch):
    """Builds a Jetson, by default in its first power mode, or the "h100"."""
    boards = []

    def build(name="orin-nx", mode=0):
        root = tmp_path / name
        boards.append(SimulatedCard(root) if name == "h100" else SimulatedBoard(root, name, mode))
        monkeypatch.setenv("SIMULATED_BOARD", str(boards[-1].root))
        monkeypatch.setenv("TOPS_LOCK_DIR", str(tmp_path / "locks"))
        monkeypatch.delenv("TOPS_READ_ONLY", raising=False)
        monkeypatch.delenv("CUPY_CACHE_IN_MEMORY", raising=False)
        return System(pytester, boards[-1])

    yield build
    assert not any(board.violations for board in boards)
