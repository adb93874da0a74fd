"""Measures start-up in a process of its own. Each round of the test starts one more."""

from __future__ import annotations

import tempfile
from pathlib import Path

from pytest_tops.errors import TopsError
from pytest_tops.session.execution import execute
from pytest_tops.session.figures import Figures
from pytest_tops.session.measuring import ATTEMPTS, TestMeasurements
from pytest_tops.workloads import start_up
from pytest_tops.workloads.job import Job, JobContext
from pytest_tops.workloads.program import Program


def measure_start_up(test: TestMeasurements) -> None:
    """A process gives only one sample, so two more follow if it would be a regression."""
    contexts = {stage: test.new_context(stage) for stage in start_up.STAGES}
    backend = contexts[start_up.STAGES[0]].cuda_backend("CUDA driver")

    def take(step: str) -> list[start_up.Reading]:
        def run(program: Program) -> None:
            with test.run.progress.step(step):
                ending, _, _, last_lines = execute(program, test.run.session.send_heartbeat)
            if ending.failure:
                raise TopsError(f"the fresh process that starts CUDA {ending.failure}{last_lines}")

        with tempfile.TemporaryDirectory(prefix="pytest-tops-") as folder:
            return start_up.take_readings(backend.gpu, Path(folder), run)

    first = take(ATTEMPTS[0])
    jobs = start_up.jobs_of([first], test.run.device, backend)
    if any(_regresses(test, contexts[stage], job) for stage, job in jobs.items()):
        jobs = start_up.jobs_of([first, *map(take, ATTEMPTS[1:])], test.run.device, backend)
    for stage, job in jobs.items():
        test.measure_and_judge(contexts[stage], job)


def _regresses(test: TestMeasurements, context: JobContext, job: Job) -> bool:
    if context.once or context.stored is None:
        return False
    figures = Figures(test.run, context, job, set(), set())
    first = test.first_round(context.id, figures.measure(ATTEMPTS[0]), {})
    _, verdict = test.judge_new(context.id, first, {}, figures.memory_is_the_boards)
    return verdict.status == "regressed"
