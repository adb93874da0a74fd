"""Measures start-up in a process of its own. Each round of the test starts one more."""

from __future__ import annotations

import tempfile
from pathlib import Path

from pytest_tops.errors import TopsError
from pytest_tops.session.execution import execute
from pytest_tops.session.measuring import ATTEMPTS, TestMeasurements
from pytest_tops.workloads import start_up
from pytest_tops.workloads.program import Program


def measure_start_up(test: TestMeasurements) -> None:
    def run(program: Program) -> None:
        with test.run.progress.step(ATTEMPTS[0]):
            ending, _, _, last_lines = execute(program, test.run.session.send_heartbeat)
        if ending.failure:
            raise TopsError(f"the fresh process that starts CUDA {ending.failure}{last_lines}")

    contexts = {stage: test.new_context(stage) for stage in start_up.STAGES}
    with tempfile.TemporaryDirectory(prefix="pytest-tops-") as folder:
        jobs = start_up.prepare(contexts[start_up.STAGES[0]], Path(folder), run)
    for stage, job in jobs.items():
        test.measure_and_judge(contexts[stage], job)
