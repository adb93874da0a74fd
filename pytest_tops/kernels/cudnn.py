"""Convolutions through cuDNN 8 or 9. CuPy no longer binds it, so it is called through ctypes.

The graph API has no default algorithm with a name, so this uses the API that both versions share.
"""

from __future__ import annotations

import contextlib
import ctypes
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pytest_tops.errors import NotApplicable, TopsError
from pytest_tops.kernels.convolution import (
    DIRECT_ERROR,
    TRANSFORMED_ERROR,
    Convolution,
    ConvolutionCheck,
)
from pytest_tops.kernels.formats import STORAGE, random_values
from pytest_tops.kernels.gpu import Gpu, PreparedKernel

# The parts that libcudnn opens by itself, in the order in which they need each other.
SUB_LIBRARIES = {9: ("graph", "ops", "cnn"), 8: ("ops_infer", "cnn_infer")}
DATA_TYPES = {"fp32": 0, "fp16": 2}
NCHW, CROSS_CORRELATION = 0, 1
DEFAULT_MATH, TENSOR_OP_MATH, FMA_MATH = 0, 1, 3
MATH_NAMES = {TENSOR_OP_MATH: "tensor-op math", 2: "conversion to FP16", FMA_MATH: "FMA math"}
# A transposed convolution is the backward pass of a convolution.
ALGORITHMS = {
    "Forward": (
        *("IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM", "GEMM", "DIRECT"),
        *("FFT", "FFT_TILING", "WINOGRAD", "WINOGRAD_NONFUSED"),
    ),
    "BackwardData": ("ALGO_0", "ALGO_1", "FFT", "FFT_TILING", "WINOGRAD", "WINOGRAD_NONFUSED"),
}
MAX_WORKSPACE_SHARE = 1 / 8
"""Of the device's memory. An algorithm that needs more is left out, as in a framework."""

Pointer = ctypes.c_void_p


class Performance(ctypes.Structure):
    """cudnnConvolutionFwdAlgoPerf_t, and cudnnConvolutionBwdDataAlgoPerf_t."""

    _fields_ = (
        ("algorithm", ctypes.c_int),
        ("status", ctypes.c_int),
        ("time", ctypes.c_float),
        ("memory", ctypes.c_size_t),
        ("determinism", ctypes.c_int),
        ("math", ctypes.c_int),
        ("reserved", ctypes.c_int * 3),
    )


class Algorithm(NamedTuple):
    number: int
    math: int


class CudnnError(TopsError):
    """A call into cuDNN has failed."""


def load_library(system_first: bool) -> Any:
    """A Jetson's frameworks use the system's cuDNN. Elsewhere they use Python's own, if any."""
    folders = [each for root in sys.path for each in sorted(Path(root).glob("nvidia/*/lib"))]
    own = [f"{folder.absolute()}/" for folder in (*folders, Path(sys.prefix, "lib"))]
    for folder in ["", *own] if system_first else [*own, ""]:
        for major, parts in SUB_LIBRARIES.items():
            try:
                library = ctypes.CDLL(f"{folder}libcudnn.so.{major}")
            except OSError:
                continue
            # cuDNN would end the process if a part were missing, or take one from another copy.
            try:
                for part in parts:
                    ctypes.CDLL(f"{folder}libcudnn_{part}.so.{major}")
            except OSError as error:
                raise TopsError(f"cuDNN {major} is incomplete, so reinstall it: {error}") from None
            return library
    package = "libcudnn8 or libcudnn9-cuda-*" if system_first else "nvidia-cudnn-cu*"
    raise NotApplicable(f"cuDNN 8 or 9 is not installed (the package {package})")


class Cudnn:
    def __init__(self, gpu: Gpu, system_first: bool) -> None:
        self.gpu = gpu
        # cuDNN opens cuBLAS by its name, which finds the copy that CuPy has loaded.
        with contextlib.suppress(ImportError, RuntimeError):
            _ = gpu.cublas_handle
        self._library = load_library(system_first)
        self._library.cudnnGetErrorString.restype = ctypes.c_char_p
        parts = [ctypes.c_int() for _ in range(3)]
        for index, part in enumerate(parts):
            self._library.cudnnGetProperty(index, ctypes.byref(part))
        self.version = ".".join(str(part.value) for part in parts)
        self.handle = self.create("")

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self._library, f"cudnn{function}")(*arguments)
        if status:
            reason = self._library.cudnnGetErrorString(status).decode(errors="replace")
            raise CudnnError(f"cuDNN {self.version} fails in cudnn{function}: {reason}")

    def create(self, what: str) -> Pointer:
        handle = Pointer()
        self.call(f"Create{what}", ctypes.byref(handle))
        return handle

    def use_current_stream(self) -> None:
        self.call("SetStream", self.handle, Pointer(self.gpu.cupy.cuda.get_current_stream().ptr))


class Plan:
    """A convolution as cuDNN describes it."""

    def __init__(self, cudnn: Cudnn, layer: Convolution) -> None:
        self._cudnn, self._layer = cudnn, layer
        cudnn.use_current_stream()  # The stream that captured the last graph no longer exists.
        self._direction = "BackwardData" if layer.transposed else "Forward"
        dtype = DATA_TYPES[layer.dtype]
        image, self._output = cudnn.create("TensorDescriptor"), cudnn.create("TensorDescriptor")
        cudnn.call("SetTensor4dDescriptor", image, NCHW, dtype, 1, *layer.input_shape)
        cudnn.call("SetTensor4dDescriptor", self._output, NCHW, dtype, 1, *layer.output_shape)
        filters = cudnn.create("FilterDescriptor")
        cudnn.call("SetFilter4dDescriptor", filters, dtype, NCHW, *layer.filter_shape)
        self._inputs = (filters, image) if layer.transposed else (image, filters)
        self._convolution = cudnn.create("ConvolutionDescriptor")
        cudnn.call(
            *("SetConvolution2dDescriptor", self._convolution, layer.padding, layer.padding),
            *(layer.stride, layer.stride, 1, 1, CROSS_CORRELATION, DATA_TYPES["fp32"]),
        )
        cudnn.call("SetConvolutionGroupCount", self._convolution, layer.groups)
        self._problem = (cudnn.handle, *self._inputs, self._convolution, self._output)

    def ranked_algorithms(self) -> list[Algorithm]:
        """Asks cuDNN's heuristic, which times nothing, with the frameworks' default settings."""
        self._set_math(TENSOR_OP_MATH if self._layer.dtype == "fp16" else DEFAULT_MATH)
        found, count = (Performance * len(ALGORITHMS[self._direction]))(), ctypes.c_int()
        self._cudnn.call(
            f"GetConvolution{self._direction}Algorithm_v7",
            *(*self._problem, len(found), ctypes.byref(count), found),
        )
        return [Algorithm(p.algorithm, p.math) for p in found[: count.value] if p.status == 0]

    def choose(self) -> tuple[Algorithm, int]:
        """Returns the first ranked algorithm that can run, and the bytes of its workspace."""
        limit, size = MAX_WORKSPACE_SHARE * self._cudnn.gpu.memory_bytes, ctypes.c_size_t()
        for algorithm in self.ranked_algorithms():
            with contextlib.suppress(CudnnError):
                self._set_math(algorithm.math)
                self._cudnn.call(
                    f"GetConvolution{self._direction}WorkspaceSize",
                    *(*self._problem, algorithm.number, ctypes.byref(size)),
                )
                if size.value <= limit:
                    return algorithm, size.value
        raise TopsError(f"cuDNN {self._cudnn.version} has no usable algorithm for a {self._layer}")

    def name_of(self, algorithm: Algorithm) -> str:
        names = dict(enumerate(ALGORITHMS[self._direction]))
        name = names.get(algorithm.number, f"ALGO_{algorithm.number}")
        return f"{name} with {MATH_NAMES[algorithm.math]}" if algorithm.math in MATH_NAMES else name

    def run(
        self, algorithm: Algorithm, image: Any, filters: Any, workspace: Any, output: Any
    ) -> None:
        cudnn, (first, second) = self._cudnn, self._inputs
        arrays = (filters, image) if self._layer.transposed else (image, filters)
        a, b, scratch, c = (Pointer(each.data.ptr) for each in (*arrays, workspace, output))
        one, zero = (ctypes.byref(ctypes.c_float(value)) for value in (1, 0))
        cudnn.use_current_stream()
        cudnn.call(
            *(f"Convolution{self._direction}", cudnn.handle, one, first, a, second, b),
            *(self._convolution, algorithm.number, scratch, ctypes.c_size_t(workspace.nbytes)),
            *(zero, self._output, c),
        )

    def _set_math(self, math: int) -> None:
        self._cudnn.call("SetConvolutionMathType", self._convolution, math)


def cudnn_kernel(cudnn: Cudnn, layer: Convolution) -> PreparedKernel:
    """It never repeats a baseline's algorithm, since an upgrade's new choice is what it tests."""
    gpu, plan = cudnn.gpu, Plan(cudnn, layer)
    algorithm, workspace_bytes = plan.choose()
    name = plan.name_of(algorithm)
    operands = [random_values(layer.dtype, s) for s in (layer.input_shape, layer.filter_shape)]
    check = ConvolutionCheck(layer, *operands)
    image, filters = map(gpu.upload, operands)
    workspace = gpu.cupy.empty((max(workspace_bytes, 1),), np.uint8)
    output = gpu.poisoned(layer.output_shape, STORAGE[layer.dtype])
    error = TRANSFORMED_ERROR if name.startswith(("WINOGRAD", "FFT")) else DIRECT_ERROR
    return PreparedKernel(
        launch=lambda: plan.run(algorithm, image, filters, workspace, output),
        verify=lambda: check.verify(f"cuDNN's {layer} ({name})", lambda c: output[c].get(), error),
        ops=layer.ops,
        bytes=layer.bytes,
        parameters={**layer.parameters, "impl": "cudnn"},
        tuning={"algorithm": name},
    )
