"""Starts pytest again for one round, and reads what each test gave. `round_child.py` answers."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Callable, Generator, Iterator, Mapping, Sequence

import pytest

from pytest_tops.plugin import options, resolved
from pytest_tops.results.document import run_from_document, run_to_document
from pytest_tops.results.run import Entry, Run
from pytest_tops.session.context import Parent
from pytest_tops.session.processes import Ending, has_ended, process_tree
from pytest_tops.session.rounds import RoundResult

POLL_SECONDS, EXIT_SECONDS = 0.1, 5.0
MAX_REASON_LENGTH = 200
# The child gets this process's `sys.path`, which `python -m pytest` and xdist both change.
START_PYTEST = "import sys; sys.path[:] = {!a}; import pytest; sys.exit(pytest.main())"
# These options act before any hook of ours could change them, and would overwrite this run's files.
OVERRIDES = {
    "cov_source": "--no-cov",
    "debug": f"--debug={os.devnull}",
    "report_log": f"--report-log={os.devnull}",
}


class RoundProcess:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        # A test or its fixtures may change these later.
        self._start_pytest = START_PYTEST.format([str(folder) for folder in sys.path])
        self._environment = {k: v for k, v in os.environ.items() if not k.startswith("COV_CORE_")}

    def run(
        self, tests: Sequence[str], references: Sequence[Entry], parent: Parent, timeout: float
    ) -> Generator[tuple[str, RoundResult], None, None]:
        """Gives a result for each test, in order. Only the tests of `references` are timed.

        If a test ends its process, or takes over `timeout` seconds, a new one runs the rest.
        """
        file = resolved.config_file_of(self._config)
        request = {
            "options": json.dumps(options.given_options(self._config)),
            "config": file and json.dumps(file, default=str),
            "baseline": json.dumps(run_to_document(Run(tuple(references)))),
            "parent": parent,
        }
        left = list(tests)
        while left:
            try:
                with tempfile.TemporaryDirectory(prefix="pytest-tops-") as folder:
                    yield from self._start(Path(folder), request, left, timeout)
            except OSError as error:
                while left:
                    yield left.pop(0), RoundResult(failure=f"it could not start ({error})")

    def _start(
        self, folder: Path, request: Mapping[str, Any], left: list[str], timeout: float
    ) -> Iterator[tuple[str, RoundResult]]:
        """Removes each test from `left` as it gives its result."""
        answers, log = folder / "answers", folder / "output"
        answers.touch()
        request = {**request, "tests": left, "answers": str(answers)}
        (folder / "request").write_text(json.dumps(request), encoding="ascii")
        environment = {**self._environment, options.ROUND_VARIABLE: str(folder / "request")}
        here, started, silence = self._config.invocation_params.dir, False, 0.0
        with log.open("wb") as output, answers.open("rb") as file, process_tree(
            self._command(folder), here, environment, output, scratch=folder
        ) as child:
            read_lines, ended = _line_reader(file.read), False
            while left and not ended and silence < timeout:
                ended, silence = has_ended(child, POLL_SECONDS), silence + POLL_SECONDS
                for answer in map(json.loads, read_lines()):
                    started, silence = True, 0.0
                    if "results" in answer:
                        entries = run_from_document(answer["results"]).entries
                        yield (
                            left.pop(0),
                            RoundResult(
                                entries, answer["wrong"], answer["failure"], answer["called"]
                            ),
                        )
            if not left:
                has_ended(child, EXIT_SECONDS)
                return
        failure = _how_it_ended(child.ending, log) if ended else f"it hung for {timeout:.0f} s"
        # A process that cannot even collect the tests would fail in the same way again.
        for _ in range(1 if started else len(left)):
            yield left.pop(0), RoundResult(failure=failure)

    def _command(self, folder: Path) -> list[str]:
        config = self._config
        words = [str(word) for word in config.invocation_params.args]
        ours = [
            *(flag for name, flag in OVERRIDES.items() if config.getoption(name, None)),
            *[f"--log-file={os.devnull}"] * config.pluginmanager.has_plugin("logging"),
            f"--basetemp={folder / 'tmp'}",
        ]
        # Flags such as -O and -X change what a test does. multiprocessing passes them on so too.
        flags = vars(subprocess)["_args_from_interpreter_flags"]()
        return [sys.executable, *flags, "-c", self._start_pytest, *options.with_more(words, ours)]


def _line_reader(read: Callable[[], bytes]) -> Callable[[], list[bytes]]:
    """The function that it returns gives the lines that have been completed since its last call."""
    rest = b""

    def read_lines() -> list[bytes]:
        nonlocal rest
        *lines, rest = (rest + read()).split(b"\n")
        return lines

    return read_lines


def _how_it_ended(ending: Ending, log: Path) -> str:
    if ending.error or ending.status < 0:
        return f"its process {ending.failure}"
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - MAX_REASON_LENGTH))
        last_line = file.read().decode(errors="replace").strip().rpartition("\n")[2]
    return f"its process {ending.description}" + (f" ({last_line})" if last_line else "")
