"""`tops.run`: an outside program, and the measurements that its output gives."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping

from pytest_tops.errors import TopsError, checked_seconds
from pytest_tops.programs.readers import Reader, reader_for
from pytest_tops.programs.report import Benchmark
from pytest_tops.results.measurement import Measurement, Telemetry, Workload
from pytest_tops.results.metrics import ENERGY, TAIL, with_metrics
from pytest_tops.results.timing import MIN_RECORDED_FOR_A_TAIL, Estimate, Samples, Timing, tail_of

DEFAULT_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class Program:
    command: tuple[str, ...]
    reader: Reader | None
    reader_name: str
    timeout_seconds: float
    folder: Path
    variables: Mapping[str, str]
    """They are added to this process's environment."""
    timeout_advice: str = "timeout= sets that limit"

    @classmethod
    def of(
        cls,
        command: Any,
        reader: Any = None,
        timeout: object = DEFAULT_TIMEOUT_SECONDS,
        cwd: object = None,
        env: Any = None,
    ) -> Program:
        """Checks the arguments of `tops.run`."""
        if not isinstance(command, (list, tuple)) or not command:
            raise TopsError(
                "command must be a list of arguments, since no shell is used: "
                f'as in ["trtexec", "--loadEngine=model.plan"], not {command!r}'
            )
        if env is not None and not isinstance(env, Mapping):
            raise TopsError("env must map the names of variables to their values")
        limit = DEFAULT_TIMEOUT_SECONDS if timeout is None else timeout
        return cls(
            tuple(_text("an argument of command", word) for word in command),
            None if reader is None else reader_for(reader),
            "none" if reader is None else "function" if callable(reader) else "built-in",
            checked_seconds("timeout", limit),
            Path("." if cwd is None else _text("cwd", cwd)).absolute(),
            {_text("a name in env", k): _text(f"{k} in env", v) for k, v in (env or {}).items()},
        )

    def __str__(self) -> str:
        return shlex.join(self.command)


def measurement_of(
    program: Program,
    benchmark: Benchmark,
    telemetry: Telemetry,
    watts: float | None,
    memory: Mapping[str, float],
    stored: Measurement | None,
) -> Measurement:
    """The sensors and the memory are those of the whole program."""
    samples = Samples(benchmark.samples)
    timing = Timing.of(samples, "program")
    timing = replace(timing, seconds=benchmark.summary or timing.seconds)
    taken: dict[str, Estimate | float | None] = {**memory, **benchmark.metrics}
    # A program that runs for a fixed time gives fewer samples when it is slower.
    enough = timing.sample_count >= MIN_RECORDED_FOR_A_TAIL or (stored and stored.tail_seconds)
    if enough and not benchmark.summary:
        taken[TAIL.name] = tail_of(samples.seconds)
    taken[ENERGY.name] = watts and watts * timing.seconds.median
    if benchmark.options.get("on", "gpu") != "gpu":  # The GPU's clock then explains nothing.
        telemetry = replace(telemetry, gpu_clock_hz=None)
    measurement = Measurement(
        samples,
        Workload("run", parameters={"reader": program.reader_name, **benchmark.options}),
        timing,
        telemetry=telemetry,
        kernels=benchmark.layers,
        placement=benchmark.placement,
    )
    return with_metrics(measurement, taken)


def _text(what: str, value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if type(text) in (int, float):
        return str(text)
    if not isinstance(text, str) or "\0" in text:
        raise TopsError(f"{what} must be text, a path or a number, not {value!r}")
    return text
