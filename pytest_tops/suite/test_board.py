"""Qualifies a board. These names are the ids in users' baselines, so they never change."""

from __future__ import annotations

import os
from typing import Callable

import pytest

from pytest_tops import Device, Tops
from pytest_tops.errors import LaunchesBlock
from pytest_tops.gate.blame import why_launches_block
from pytest_tops.plugin.resolved import usable_settings
from pytest_tops.results.suite import SUITE
from pytest_tops.session.configured_programs import ConfiguredProgram
from pytest_tops.session.start_up import measure_start_up
from pytest_tops.suite.floors import ceiling_floor, memory_floor
from pytest_tops.workloads import bandwidth, driver, host, libraries
from pytest_tops.workloads.job import Job

# To add a test:
# - Write a new function, just before test_soak. A new case of an old function would count as old,
#   and would fail a strict run against an older baseline. A new test before an old one would
#   put the old one in doubt against every older baseline, which costs a process.
# - Give it a row in SUITE (results/suite.py), with its group and the edition of the next release.
# - Run a workload that has no method in `Tops` with `_measure(tops, module.prepare, *arguments)`.
# - Mark it `@host_bound` if the host's speed decides its time. Any tolerance has that meaning.
# - An update takes five rounds of a job, unless its method is "recorded" or "soak".

# This tolerance is for a baseline with one round, and for a shared host; see gate/host_noise.py.
host_bound = pytest.mark.tops(tolerance=0.30)


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "program" in metafunc.fixturenames:
        programs = usable_settings(metafunc.config).programs.items()
        cases = [
            pytest.param(p, id=name, marks=pytest.mark.tops(**p.marker)) for name, p in programs
        ]
        metafunc.parametrize("program", cases)


@pytest.fixture(autouse=True)
def launches_must_not_block(request: pytest.FixtureRequest, tops_device: Device) -> None:
    """The timers queue work behind a kernel that waits, so no later test could be timed either."""
    group, reason = SUITE[request.function.__name__].group, why_launches_block(os.environ)
    times_the_gpu = tops_device.kind != "cpu" and group not in ("programs", "host")
    if reason and times_the_gpu and not usable_settings(request.config).once:
        request.session.shouldfail = "stopping, since CUDA_LAUNCH_BLOCKING is set"
        raise LaunchesBlock(reason)


# It comes first, so that no other test has made a CUDA context yet.
def test_program(tops: Tops, program: ConfiguredProgram) -> None:
    tops.run(**program.arguments)


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "int8"])
def test_ffma(request: pytest.FixtureRequest, tops: Tops, tops_device: Device, dtype: str) -> None:
    request.applymarker(ceiling_floor(tops_device, "cuda", dtype, False))
    tops.ffma(dtype)


@pytest.mark.parametrize("kind", ["fp16", "int8", "int8-sparse"])
def test_mma(request: pytest.FixtureRequest, tops: Tops, tops_device: Device, kind: str) -> None:
    dtype, sparse = _split(kind)
    stored = tops._test.new_context(None).stored
    request.applymarker(ceiling_floor(tops_device, "tensor", dtype, sparse, stored))
    tops.mma(dtype, sparse=sparse)


@pytest.mark.parametrize("kind", ["fp32", "fp16", "int8", "int8-sparse"])
def test_gemm(tops: Tops, kind: str) -> None:
    dtype, sparse = _split(kind)
    tops.gemm(dtype, sparse=sparse)


@pytest.mark.parametrize("dtype", ["fp32", "fp16", "int8"])
def test_cublas(tops: Tops, dtype: str) -> None:
    tops.gemm(dtype, impl="cublas")


@pytest.mark.parametrize("kind", ["read", "write", "copy", "l2"])
def test_bandwidth(
    request: pytest.FixtureRequest, tops: Tops, tops_device: Device, kind: str
) -> None:
    if kind != "l2" and tops_device.bytes_per_second:
        request.applymarker(memory_floor(tops_device))
    tops.bandwidth(kind)


@host_bound
@pytest.mark.parametrize("kind", ["host-to-device", "device-to-host", "cpu-read-pinned"])
def test_host_memory(
    request: pytest.FixtureRequest, tops: Tops, tops_device: Device, kind: str
) -> None:
    # One core of a server can read twice as fast in one run as in the next.
    if kind == "cpu-read-pinned" and tops_device.kind == "gpu":
        request.node.add_marker(pytest.mark.tops(tolerance=0.70), append=False)
    _measure(tops, bandwidth.prepare_host_bound, kind)


@pytest.mark.parametrize("shape", libraries.GEMM_SHAPES)
def test_cublas_shape(tops: Tops, shape: str) -> None:
    _measure(tops, libraries.prepare_gemm, shape)


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
@pytest.mark.parametrize("layer", libraries.LAYERS)
def test_cudnn(tops: Tops, layer: str, dtype: str) -> None:
    _measure(tops, libraries.prepare_convolution, layer, dtype)


def test_cufft(tops: Tops) -> None:
    _measure(tops, libraries.prepare_fft)


@host_bound
@pytest.mark.parametrize("probe", driver.PROBES)
def test_driver(tops: Tops, probe: str) -> None:
    _measure(tops, driver.prepare, probe)


# Each round is a single sample, so it may take twice as long, like any first call.
@host_bound(tolerance=0.50)
def test_start_up(tops: Tops) -> None:
    measure_start_up(tops._test)


@host_bound
@pytest.mark.parametrize("probe", ["core", "memory"])
def test_host(tops: Tops, probe: str) -> None:
    _measure(tops, host.prepare, probe)


# It comes last, since it leaves the board hot.
def test_soak(pytestconfig: pytest.Config, tops: Tops) -> None:
    tops.soak(seconds=usable_settings(pytestconfig).soak or 0)


def _measure(tops: Tops, prepare: Callable[..., Job], *arguments: object) -> None:
    """`prepare` gets a `JobContext` and the arguments."""
    context = tops._test.new_context(None)
    tops._test.measure_and_judge(context, prepare(context, *arguments))


def _split(kind: str) -> tuple[str, bool]:
    dtype, _, sparse = kind.partition("-")
    return dtype, bool(sparse)
