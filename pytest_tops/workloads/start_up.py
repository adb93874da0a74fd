"""The time and memory that a fresh process needs for its first kernel and its first cuBLAS call."""

from __future__ import annotations

import json
import os
import re
import statistics
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Mapping, Sequence

from pytest_tops.devices import Device
from pytest_tops.errors import TopsError, WrongAnswer
from pytest_tops.kernels.gpu import Gpu
from pytest_tops.results.measurement import Workload
from pytest_tops.results.metrics import MEMORY, RESIDENT
from pytest_tops.results.timing import Samples
from pytest_tops.workloads.backends import Backend
from pytest_tops.workloads.driver import LAUNCH_COUNTER
from pytest_tops.workloads.job import Job
from pytest_tops.workloads.program import Program

REVISION = 1  # Raise it with any change that can move a figure.
STAGES = ("first-kernel", "first-cublas-call")
COMMAND = (sys.executable, "-I", "-S", Path(__file__).with_name("start_up_script.py"))
START_UP_TIMEOUT_SECONDS = 300
TIMEOUT_ADVICE = "the driver may be compiling a cuBLAS that was not built for this GPU"
# The driver caches what it compiles from PTX, so only the first run after an upgrade would be slow.
VARIABLES = {"CUDA_CACHE_DISABLE": "1"}
MEMORY_MAP = Path("/proc/self/maps")
READINGS_FILE, KERNEL_FILE = "readings.json", "kernel"

Reading = Mapping[str, Any]
"""What the script noted at one moment."""


def take_readings(gpu: Gpu, folder: Path, run: Callable[[Program], None]) -> list[Reading]:
    """Runs the script once. `run` raises if a program fails."""
    gpu.free_memory()
    (folder / KERNEL_FILE).write_bytes(gpu.compile(LAUNCH_COUNTER))
    command = (*COMMAND, READINGS_FILE, KERNEL_FILE, *cublas_files(gpu))
    program = Program.of(command, None, START_UP_TIMEOUT_SECONDS, folder, VARIABLES)
    program = replace(program, timeout_advice=TIMEOUT_ADVICE)
    # The script cannot ask this before it has a context, which already takes memory.
    gpu_free_bytes = gpu.cupy.cuda.runtime.memGetInfo()[0]
    run(program)
    first, *others = json.loads((folder / READINGS_FILE).read_bytes())
    return [{**first, "gpu_free_bytes": gpu_free_bytes}, *others]


def jobs_of(processes: Sequence[list[Reading]], device: Device, backend: Backend) -> dict[str, Job]:
    """Returns a job for each stage, with the fastest time and the median memory."""
    # On a Jetson, the driver counts the files that the system has cached as memory in use.
    gauge = "available_bytes" if device.kind == "jetson" else "gpu_free_bytes"
    return {
        stage: _job(stage, [(each[index], each[index + 1]) for each in processes], gauge, backend)
        for index, stage in enumerate(STAGES)
    }


def cublas_files(gpu: Gpu) -> list[str]:
    """Those that CuPy has loaded, since a wheel's are not on the loader's path. cuBLAS is last."""
    try:
        major = gpu.cublas_version[0]
    except (ImportError, RuntimeError) as error:
        raise TopsError(f"cuBLAS cannot be loaded: {error}") from None
    mapped = os.fsdecode(MEMORY_MAP.read_bytes())
    found = [
        re.search(rf"(?m) (/(?:.*/)?lib{name}\.so\.{major}[.\d]*)$", mapped)
        for name in ("cublasLt", "cublas")
    ]
    if not found[-1]:
        raise TopsError(f"this process has no file libcublas.so.{major} in {MEMORY_MAP}")
    return [each[1] for each in found if each]


def _job(stage: str, pairs: list[tuple[Reading, Reading]], gauge: str, backend: Backend) -> Job:
    def verify() -> None:
        if not all(after["is_right"] for _, after in pairs):
            raise WrongAnswer(f"the {stage.replace('-', ' ')} of a process gave a wrong answer")

    taken = {}
    for metric, name, sign in ((MEMORY, gauge, -1), (RESIDENT, "resident_bytes", 1)):
        if all(reading[name] is not None for pair in pairs for reading in pair):
            change = statistics.median(after[name] - before[name] for before, after in pairs)
            taken[metric.name] = max(0.0, sign * float(change))
    workload = Workload("start-up", parameters={"stage": stage, "revision": REVISION})
    fastest = min(after["seconds"] for _, after in pairs)
    return Job(workload, backend, Samples((fastest,)), "host", verify=verify, taken=taken)
