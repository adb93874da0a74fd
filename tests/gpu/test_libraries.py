"""The suite's work for cuDNN, cuBLAS and cuFFT, at full size. Run it with -s to see the choices."""

import time

import pytest

from pytest_tops.errors import NotApplicable, TopsError, WrongAnswer
from pytest_tops.kernels import cudnn
from pytest_tops.kernels.cublas import unpadded_cublas_kernel
from pytest_tops.kernels.cufft import cufft_kernel, cufft_version, load_cufft
from pytest_tops.kernels.gemm import Gemm
from pytest_tops.workloads import libraries

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def library(gpu):
    integrated = gpu.cupy.cuda.runtime.getDeviceProperties(0)["integrated"]
    try:
        found = cudnn.Cudnn(gpu, system_first=bool(integrated))
    except NotApplicable as absence:
        pytest.skip(str(absence))
    print("cuDNN", found.version, found._library)
    return found


def check(gpu, kernel):
    """Its output must be wrong until it runs, by the method that the suite times it with."""
    cuda, launch = gpu.cupy.cuda, kernel.launch
    with pytest.raises(WrongAnswer):
        kernel.verify()
    start = time.perf_counter()
    launch()
    cuda.runtime.deviceSynchronize()
    print(f"{dict(kernel.tuning)}: the first call took {time.perf_counter() - start:.3f} s")
    kernel.verify()
    if kernel.method == "graph":
        with cuda.Stream() as stream:
            stream.begin_capture()
            try:
                kernel.launch()
            finally:
                graph = stream.end_capture()
        launch = graph.launch
    launch()
    events = cuda.Event(), cuda.Event()
    for event in events:
        launch()
        event.record()
    cuda.runtime.deviceSynchronize()
    print(f"one {kernel.method} launch took {1e3 * cuda.get_elapsed_time(*events):.1f} us")
    kernel.verify()


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
@pytest.mark.parametrize("name", libraries.LAYERS)
def test_cudnns_default_algorithm_is_right(gpu, library, name, dtype):
    layer = libraries.layer_of(name, dtype)
    plan = cudnn.Plan(library, layer)
    print("ranked:", [plan.name_of(each) for each in plan.ranked_algorithms()], plan.choose())
    check(gpu, cudnn.cudnn_kernel(library, layer))


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
@pytest.mark.parametrize("name", ["3x3", "transposed"])
def test_any_algorithm_that_an_upgrade_could_choose_passes_the_check(
    gpu, library, monkeypatch, name, dtype
):
    monkeypatch.setattr(libraries, "IMAGE_SIDE", min(libraries.IMAGE_SIDE, 256))
    layer, wrong = libraries.layer_of(name, dtype), []
    ranked = cudnn.Plan(library, layer).ranked_algorithms()
    slow = cudnn.Algorithm(0, cudnn.FMA_MATH)  # As in benchmarks/slow_cudnn.py.
    for algorithm in (*ranked, slow):
        monkeypatch.setattr(cudnn.Plan, "ranked_algorithms", lambda _, only=algorithm: [only])
        try:
            kernel = cudnn.cudnn_kernel(library, layer)
        except TopsError as error:  # An FFT's workspace can be too large for a Jetson.
            print(algorithm, error)
            wrong += [str(error)] * (algorithm == slow)
            continue
        print(kernel.tuning)
        kernel.launch()
        try:
            kernel.verify()
        except WrongAnswer as error:
            wrong.append(str(error))
    assert ranked
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("name", libraries.GEMM_SHAPES)
def test_cublas_is_right_without_padding(gpu, name):
    check(gpu, unpadded_cublas_kernel(gpu, Gemm("fp16", *libraries.GEMM_SHAPES[name])))


def test_cufft_is_right(gpu):
    try:
        cufft = load_cufft()
    except NotApplicable as absence:
        pytest.skip(str(absence))
    print("cuFFT", cufft_version(cufft))
    check(gpu, cufft_kernel(gpu, cufft, libraries.FFT_SIDE))
