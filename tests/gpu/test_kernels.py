"""Every kernel's answer, as compiled for this GPU and as the PTX that each Jetson compiles."""

import pytest

from pytest_tops.devices import Peak
from pytest_tops.errors import WrongAnswer
from pytest_tops.kernels import candidates, own_gemm
from pytest_tops.kernels.ceilings import ceiling_kernel
from pytest_tops.kernels.cublas import cublas_gemm_kernel
from pytest_tops.kernels.families import FAMILIES, FFMA, TENSOR_PATHS, WGMMA
from pytest_tops.kernels.gemm import MAX_K, Gemm, Matrices
from pytest_tops.kernels.gpu import Gpu, poison
from pytest_tops.kernels.own_gemm import Build
from pytest_tops.workloads import bandwidth
from tests.kernels import jetsons, nvrtc

pytestmark = pytest.mark.gpu

SLOW_PEAK = Peak("fp32", False, "cuda", 2, 8, 1e9)  # It keeps the loop of a ceiling short.
JETSONS = [(5, 3), (7, 2), (8, 7)]
SHAPES = [(1, 1, 4), (65, 129, 28), (900, 520, 772)]


class JetsonCode(Gpu):
    """Has the driver translate the PTX that JetPack 5's NVRTC makes for a Jetson."""

    def __init__(self, cupy, capability):
        super().__init__(cupy)
        if self.compute_capability < capability:
            pytest.skip("this GPU is older than that Jetson")
        self._target = "compute_{}{}".format(*capability)

    def compile(self, source):
        return nvrtc.build(11, source, self._target)


def cases(listing):
    native = {repr(each): each for capability in (*JETSONS, (9, 0)) for each in listing(capability)}
    pairs = [(None, each) for each in native.values()]
    pairs += [(capability, each) for capability in JETSONS for each in listing(capability)]
    return [
        pytest.param(
            capability,
            each,
            id="{}-{}-{}{}{}-{}".format(
                "ptx{}{}".format(*capability) if capability else "native",
                each.path,
                each.dtype,
                "-sparse" * each.sparse,
                "-split" * getattr(each, "split_k", False),
                each if hasattr(each, "stages") else "ceiling",
            ),
        )
        for capability, each in pairs
    ]


def target_for(gpu, capability, kernel):
    if not FAMILIES[kernel.path].runs_on(gpu.compute_capability):
        pytest.skip(f"this GPU has no {kernel.path}")
    return JetsonCode(gpu.cupy, capability) if capability else Gpu(gpu.cupy)


@pytest.mark.parametrize(("capability", "tiling"), cases(jetsons.tilings_on))
def test_our_gemm_is_right_on_odd_and_tiny_shapes(gpu, capability, tiling):
    target = target_for(gpu, capability, tiling)
    if tiling.shared_bytes > gpu.shared_bytes:
        pytest.skip("this GPU has too little shared memory")
    for shape in SHAPES:
        gemm = Gemm(tiling.dtype, *shape, tiling.sparse)
        matrices = Matrices(target, gemm, own_gemm.pad(gemm))
        max_splits = min(5, candidates.k_tiles(gemm, tiling)) if tiling.split_k else 1
        # With 5 SMs there are two clusters, and each takes several tiles. More leave room to split.
        for sms, splits in [(5, 1), *[(7, max_splits), (29, max_splits)] * tiling.split_k]:
            target.sms = sms
            check_twice(
                own_gemm.launcher(target, matrices, Build(tiling, 3, splits), 768), matrices
            )


def check_twice(launch, matrices):
    """The first launch has no old partial sums to read. The second needs its counters reset."""
    for _ in range(2):
        poison(matrices.c)
        launch()
        matrices.verify("our")


@pytest.mark.parametrize("path", TENSOR_PATHS)
@pytest.mark.parametrize("dtype", ["fp16", "int8"])
def test_the_deepest_gemm_is_right_in_many_parts(gpu, path, dtype):
    if not FAMILIES[path].runs_on(gpu.compute_capability):
        pytest.skip(f"this GPU has no {path}")
    gemm = Gemm(dtype, 9, 20, MAX_K)
    tiling = FAMILIES[path].tilings_for(dtype, False, gpu.shared_bytes)[-1]
    matrices = Matrices(gpu, gemm, own_gemm.pad(gemm))
    build = Build(tiling, 1, candidates.MAX_SPLITS)
    check_twice(own_gemm.launcher(gpu, matrices, build, gemm.m), matrices)


@pytest.mark.parametrize(("capability", "ceiling"), cases(jetsons.ceilings_on))
def test_a_ceiling_is_right(gpu, capability, ceiling):
    job = ceiling_kernel(target_for(gpu, capability, ceiling), ceiling, 2, SLOW_PEAK)
    job.launch()
    job.verify()


@pytest.mark.parametrize("dtype", ["fp64", "fp32", "tf32", "fp16", "bf16", "fp8", "fp4", "int8"])
def test_cublas_is_right_on_odd_and_tiny_shapes(gpu, dtype):
    oldest = {"fp4": (10, 0), "fp8": (8, 9), "tf32": (8, 0), "bf16": (8, 0)}
    if gpu.compute_capability < oldest.get(dtype, (7, 0)):
        pytest.skip(f"this GPU has no {dtype}")
    for shape in [*SHAPES, (64, 64, 1 << 17)]:
        job = cublas_gemm_kernel(gpu, Gemm(dtype, *shape), 1e11, {})
        job.launch()
        job.verify()


@pytest.mark.parametrize("kind", bandwidth.KINDS)
def test_a_bandwidth_job_is_right_only_once_it_has_run(gpu, kind):
    job = bandwidth.gpu_bandwidth_kernel(gpu, kind)
    with pytest.raises(WrongAnswer):
        job.verify()
    job.launch()
    gpu.cupy.cuda.runtime.deviceSynchronize()
    job.verify()


def test_tuning_is_reused_and_the_winner_must_give_its_own_answer(gpu):
    def last_of(launches):
        for launch in launches:
            launch()
        return len(launches) - 1

    gemm = Gemm("fp32", 600, 600, 64)
    job = own_gemm.own_gemm_kernel(gpu, gemm, FFMA, 1e12, {}, last_of)
    with pytest.raises(WrongAnswer):
        job.verify()
    again = own_gemm.own_gemm_kernel(gpu, gemm, FFMA, 1e12, job.tuning, pytest.fail)
    assert again.tuning == job.tuning
    again.launch()
    again.verify()


def test_without_autotuning_only_one_build_is_compiled(gpu, monkeypatch):
    fresh, compiled = Gpu(gpu.cupy), []
    monkeypatch.setattr(fresh, "compile", lambda each: compiled.append(each) or gpu.compile(each))
    job = own_gemm.own_gemm_kernel(fresh, Gemm("fp32", 600, 600, 64), FFMA, 1e12, {}, None)
    job.launch()
    job.verify()
    assert len(compiled) == 1


def test_a_baseline_that_names_a_retired_build_gets_it_under_its_own_parameters(gpu):
    if not WGMMA.runs_on(gpu.compute_capability):
        pytest.skip("this GPU has no wgmma")
    gemm = Gemm("int8", 4100, 4360, 1412, True)
    stored = {"tiling": "256x256x128B/5/384/0", "band": 8}
    old, new = (own_gemm.own_gemm_kernel(gpu, gemm, WGMMA, 1e15, e, None) for e in (stored, {}))
    for job in (old, new):
        job.launch()
        job.verify()
    assert stored.items() <= old.tuning.items()
    assert old.parameters == {**gemm.parameters, "impl": "tops", "path": "wgmma", "revision": 1}
    assert new.parameters != old.parameters
