"""The host's checks of a convolution and an FFT, and the search for cuDNN."""

import ctypes
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tops.errors import NotApplicable, TopsError, WrongAnswer
from pytest_tops.kernels import cudnn
from pytest_tops.kernels.convolution import (
    DIRECT_ERROR,
    TRANSFORMED_ERROR,
    Convolution,
    ConvolutionCheck,
)
from pytest_tops.kernels.cufft import check_fft
from pytest_tops.kernels.formats import STORAGE, random_values
from pytest_tops.workloads import libraries
from tests.simulated_gpu.cudnn import convolve, convolve_transposed


@pytest.fixture(autouse=True)
def seeded(monkeypatch):
    generator = np.random.default_rng(0)
    monkeypatch.setattr(np.random, "default_rng", lambda: generator)


def draw(layer):
    operands = [random_values(layer.dtype, s) for s in (layer.input_shape, layer.filter_shape)]
    return (*operands, ConvolutionCheck(layer, *operands))


def exact(layer, image, filters):
    if layer.transposed:
        return convolve_transposed(image, filters, layer.padding, layer.stride)
    return convolve(image, filters, layer.padding, layer.stride, layer.groups)


def passes(check, output, error):
    try:
        check.verify("it", output.__getitem__, error)
    except WrongAnswer:
        return False
    return True


def winograd_in_fp16(image, filters):
    """F(4x4, 3x3), with each stage stored in FP16. It is cuDNN's least exact algorithm."""
    points = np.array([0, 1, -1, 2, -2.0])
    back, to_filter = (np.vstack([np.vander(points, n, True), np.eye(n)[-1]]) for n in (4, 3))
    to_image = np.linalg.inv(np.vstack([np.vander(points, 6, True), np.eye(6)[-1]])).T

    def both_sides(matrix, tiles):
        return (matrix @ tiles @ matrix.T).astype("f2").astype("f8")

    scale = np.array([4, -6, -6, 24, 24, 1.0])[:, None]
    padded, side = np.pad(image, [(0, 0), (1, 1), (1, 1)]), image.shape[1]
    starts = range(0, side, 4)
    tiles = np.array([[padded[:, r : r + 6, c : c + 6] for c in starts] for r in starts])
    left, right = both_sides(to_filter / scale, filters), both_sides(to_image * scale, tiles)
    products = np.einsum("kcij,yxcij->kyxij", left, right).astype("f2")
    return both_sides(back.T, products).swapaxes(2, 3).reshape(-1, side, side)


@st.composite
def layers(draw):
    kind = draw(st.sampled_from(["plain", "depthwise", "transposed"]))
    channels, window = draw(st.integers(2, 70)), draw(st.integers(1, 7))
    return Convolution(
        *(draw(st.sampled_from(["fp32", "fp16"])), draw(st.integers(7, 12)), channels),
        *(channels if kind == "depthwise" else draw(st.integers(1, 70)), window),
        *(draw(st.integers(1, 2)), kind == "depthwise", kind == "transposed"),
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(layers(), st.integers(0, 1 << 30), st.sampled_from([np.nan, np.inf, 1, -1]))
def test_a_right_convolution_passes_and_one_wrong_output_fails(layer, index, damage):
    image, filters, check = draw(layer)
    output = exact(layer, image, filters).astype(STORAGE[layer.dtype])
    assert output.shape == layer.output_shape
    assert layer.bytes == image.nbytes + filters.nbytes + output.nbytes
    assert passes(check, output, DIRECT_ERROR)
    output.flat[index % output.size] += damage * output.std(dtype="f8")
    assert not passes(check, output, DIRECT_ERROR)


@pytest.mark.parametrize("name", libraries.LAYERS)
def test_tf32_passes_with_room_to_spare_and_usual_faults_fail(monkeypatch, name):
    monkeypatch.setattr(libraries, "IMAGE_SIDE", 64)
    layer = libraries.layer_of(name, "fp32")
    image, filters, check = draw(layer)
    truncated = [(each.view("u4") & np.uint32(0xFFFFE000)).view("f4") for each in (image, filters)]
    output = exact(layer, *truncated)
    assert passes(check, output, DIRECT_ERROR / 3)

    lost_channel, lost_row = image.copy(), output.copy()
    lost_channel[-1] = lost_row[-1, -1] = 0
    faults = [0 * output, 0.9 * output, np.roll(output, 1, 0), np.roll(output, 1, 2)]
    assert not any(passes(check, each, TRANSFORMED_ERROR) for each in faults)
    faults = [0.99 * output, lost_row, exact(layer, lost_channel, filters)]
    assert not any(passes(check, each, DIRECT_ERROR) for each in faults)


def test_winograd_in_fp16_passes_with_room_to_spare():
    image, filters, check = draw(Convolution("fp16", 32, 64, 64, 3))
    output = winograd_in_fp16(image, filters)
    assert passes(check, output, TRANSFORMED_ERROR / 2)
    assert not passes(check, output, DIRECT_ERROR)


def test_operations_are_those_of_the_direct_algorithm():
    assert libraries.layer_of("7x7", "fp16").ops == 2 * 320 * 320 * 64 * 3 * 49
    assert libraries.layer_of("depthwise", "fp16").ops == 2 * 160 * 160 * 144 * 9
    assert libraries.layer_of("transposed", "fp16").ops == 2 * 160 * 160 * 128 * 256 * 4


@pytest.mark.parametrize("damage", [np.nan, 0.01, 0.01j])
def test_an_fft_in_fp32_passes_and_one_wrong_output_fails(damage):
    values = random_values("fp32", (64, 128)).view("c8")
    matrix = np.exp(-2j * np.pi * np.outer(range(64), range(64)) / 64).astype("c8")
    output = matrix @ values @ matrix
    check_fft("it", values, output)
    output[63, 5] += damage
    with pytest.raises(WrongAnswer, match="in 1 of 4096 outputs"):
        check_fft("it", values, output)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Returns what installs a copy of cuDNN, and the list of the files that were loaded."""
    wheel, present, loaded = tmp_path / "a [b]/nvidia/cudnn/lib", set(), []
    wheel.mkdir(parents=True)
    monkeypatch.syspath_prepend(wheel.parents[2])
    folders = {"system": "", "wheel": f"{wheel}/", "conda": f"{sys.prefix}/lib/"}

    def load(name):
        if name not in present:
            raise OSError(f"{name}: cannot open shared object file")
        loaded.append(name)
        return name

    def install(place, major, *parts):
        names = [f"{folders[place]}libcudnn{part}.so.{major}" for part in ("", *parts)]
        present.update(names)
        return names

    monkeypatch.setattr(ctypes, "CDLL", load)
    return install, loaded


NINE, EIGHT = (9, "_graph", "_ops", "_cnn"), (8, "_ops_infer", "_cnn_infer")


@pytest.mark.parametrize(
    ("jetson", "used", "other"),
    [
        (True, ("system", *EIGHT), ("wheel", *NINE)),
        (True, ("system", *NINE), ("system", *EIGHT)),
        (True, ("wheel", *NINE), ("system", 7)),
        (False, ("wheel", *EIGHT), ("system", *NINE)),
        (False, ("conda", *NINE), ("system", *NINE)),
        (False, ("system", *NINE), ("wheel", 7)),
    ],
)
def test_the_frameworks_copy_is_loaded_with_its_own_parts(install, jetson, used, other):
    add, loaded = install
    files = add(*used)
    add(*other)
    assert cudnn.load_library(system_first=jetson) == files[0]
    assert loaded == files


def test_an_incomplete_copy_is_an_error_and_no_other_stands_in(install):
    add, _ = install
    with pytest.raises(NotApplicable):
        cudnn.load_library(system_first=False)
    add("wheel", *NINE[:-1])
    add("system", *NINE)
    with pytest.raises(TopsError, match=r"incomplete.*cudnn/lib/libcudnn_cnn\.so\.9") as error:
        cudnn.load_library(system_first=False)
    assert not isinstance(error.value, NotApplicable)
