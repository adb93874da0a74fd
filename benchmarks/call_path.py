"""Counts the product's files and functions that one `tops.measure()` passes through.

    python benchmarks/call_path.py [OTHER_CHECKOUT ...]

It needs no GPU. Each checkout gates the same callable against a baseline, on the simulated Orin NX
of this checkout's tests/. The counted test is the second of its run, so one-time set-up is left
out. "The call" is `tops.measure()` alone, with its sensor threads. "The test" adds the fixtures
and pytest's hooks. Lambdas and comprehensions are not counted as functions.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parents[1]
TESTS = """
import cupy, pytest, call_path

@pytest.mark.parametrize("number", [1, 2])
def test_add(tops, number):
    a, b, c = (cupy.zeros(1 << 20, "f4") for _ in range(3))
    call_path.scopes.append("the call")
    tops.measure(lambda: cupy.add(a, b, out=c), bytes=12 << 20)
    call_path.scopes.pop()
"""
scopes = ["the test"]


def trace_one_test(checkout, folder):
    """Runs in a process of its own, since all checkouts have the same module names."""
    sys.path.insert(0, str(HERE))
    import tests  # noqa: F401  (The simulation comes from this checkout.)

    sys.path.insert(0, str(checkout))
    # The product keeps this function as it is imported, so the virtual clock goes in first.
    time.perf_counter = lambda: machine.clock.now
    from tests.boards.simulated.board import SimulatedBoard, plug_in
    from tests.simulated_gpu import contract, modules

    package, patch = checkout / "pytest_tops", pytest.MonkeyPatch()
    if (package / "kernels/cuda/gate.cu").exists():  # This is its name in release 0.1.1.
        contract.ENTRY_POINTS["blocking"] = "gate"
        patch.setattr(modules.start_up, "install", lambda *_: None)  # It has no start-up test.
    board = SimulatedBoard(folder / "board", "orin-nx", 0)
    board.lock_by_hand()
    plug_in(board.root, patch)
    machine = modules.install(board.root, patch)
    seen = {"the call": set(), "the test": set()}

    def note_call(frame, event, argument):
        code = frame.f_code
        if code.co_filename.startswith(f"{package}/") and not code.co_name.startswith("<"):
            for scope in scopes:
                seen[scope].add((code.co_filename[len(f"{package}/") :], code.co_firstlineno))

    class Tracer:
        @pytest.hookimpl(wrapper=True, tryfirst=True)
        def pytest_runtest_protocol(self, nextitem):
            if nextitem is None:
                sys.settrace(note_call)
                threading.settrace(note_call)
            return (yield)

        @pytest.hookimpl(trylast=True)
        def pytest_runtest_logfinish(self):
            sys.settrace(None)
            threading.settrace(None)

    (folder / "test_add.py").write_text(TESTS)
    options = ["test_add.py", "-p", "pytest_tops.plugin", "--tops-baseline=baseline.json"]
    status = pytest.main([*options, "--tops-update"]) or pytest.main(options, [Tracer()])
    counts = {scope: Counter(file for file, _ in seen[scope]) for scope in seen}
    (folder / "counts.json").write_text(json.dumps(counts))
    return status


def count(checkout):
    """Returns the number of functions in each file, by scope."""
    if not (checkout / "pytest_tops/__init__.py").is_file():
        sys.exit(f"{checkout} is not a checkout: it has no pytest_tops/__init__.py")
    program = (
        "import sys, pathlib, call_path\n"
        "sys.exit(call_path.trace_one_test(*map(pathlib.Path, sys.argv[1:])))"
    )
    with tempfile.TemporaryDirectory() as folder:
        environment = {
            **os.environ,
            **{"TOPS_READ_ONLY": "1", "TOPS_LOCK_DIR": folder},
            **{"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            "PYTHONPATH": str(HERE / "benchmarks"),
        }
        command = [sys.executable, "-c", program, str(checkout), folder]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"the test failed in {checkout}:\n{done.stdout}{done.stderr}")
        return json.loads(Path(folder, "counts.json").read_text())


def main(others):
    for checkout in (HERE, *(Path(other).resolve() for other in others)):
        counts = count(checkout)
        print(f"{checkout}")
        for scope, files in counts.items():
            print(f"  {scope}: {len(files)} files, {sum(files.values())} functions")
        print(f"  {'functions in':36}{'the call':>10}{'the test':>10}")
        for file, functions in sorted(counts["the test"].items()):
            print(f"  {file:36}{counts['the call'].get(file, ''):>10}{functions:>10}")


if __name__ == "__main__":
    main(sys.argv[1:])
