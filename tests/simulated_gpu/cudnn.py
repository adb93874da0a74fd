"""cuDNN's convolutions, as cudnn_cnn.h declares them. Settings come from `Behaviour.cudnn`."""

import ctypes
import re
import struct
from types import SimpleNamespace

import numpy as np

from tests.simulated_gpu import cuda
from tests.simulated_gpu.memory import Work

SUCCESS, BAD_PARAM, NOT_SUPPORTED = 0, 2000, 3000
DTYPES = {0: np.dtype("f4"), 2: np.dtype("f2")}
PARTS = {8: ("ops_infer", "cnn_infer"), 9: ("graph", "ops", "cnn")}
# algo, status, time, memory, determinism, mathType and reserved.
PERFORMANCE = struct.Struct("@iifNii3i0N")
# A layer takes this long besides its arithmetic, so that the tests' small ones can be timed.
FIXED_CYCLES = 200_000
DEFAULTS = {
    "version": (9, 3, 0),
    "ranking": (1, 0, 2),
    "speeds": {"0": 0.25},
    "workspaces": {"1": 4096},
    "unsupported": (),  # The heuristic says that these algorithms cannot run.
    "refused": (),  # The heuristic offers these, but the other calls refuse them.
    "lost_part": None,
    "create_status": SUCCESS,
}


def convolve(image, filters, padding, stride, groups):
    """A product with the matrix of all windows, in FP64."""
    window = filters.shape[-1]
    padded = np.pad(image.astype("f8"), [(0, 0), (padding, padding), (padding, padding)])
    side, (plane, row, column) = (padded.shape[1] - window) // stride + 1, padded.strides
    windows = np.lib.stride_tricks.as_strided(
        padded,
        (len(padded), window, window, side, side),
        (plane, row, column, row * stride, column * stride),
    )
    left = filters.astype("f8").reshape(groups, len(filters) // groups, -1)
    return (left @ windows.reshape(groups, -1, side * side)).reshape(-1, side, side)


def convolve_transposed(image, filters, padding, stride):
    """Puts zeros between the pixels, and convolves with the reversed filters."""
    channels, side, _ = image.shape
    spread = np.zeros((channels, (side - 1) * stride + 1, (side - 1) * stride + 1))
    spread[:, ::stride, ::stride] = image
    reversed_filters = filters.swapaxes(0, 1)[:, :, ::-1, ::-1]
    return convolve(spread, reversed_filters, filters.shape[-1] - 1 - padding, 1, 1)


def thing(handle):
    return cuda.machine.handles[handle.value]


class Cudnn:
    def __init__(self, behaviour):
        self._behaviour, self._how = behaviour, SimpleNamespace(**{**DEFAULTS, **behaviour.cudnn})

        def error_string(status):
            name = {BAD_PARAM: b"BAD_PARAM", NOT_SUPPORTED: b"NOT_SUPPORTED"}[status]
            return b"CUDNN_STATUS_" + name if error_string.restype is ctypes.c_char_p else 0x7F00

        error_string.restype = ctypes.c_int
        self.cudnnGetErrorString = error_string

    def open(self, name):
        """Only the system has a copy."""
        major = self._how.version[0]
        parts = [f"_{part}" for part in PARTS.get(major, ()) if part != self._how.lost_part]
        found = re.fullmatch(rf"libcudnn(|{'|'.join(parts)})\.so\.{major}", name)
        if not found or "cudnn" in self._behaviour.missing:
            raise OSError(f"{name}: cannot open shared object file: No such file or directory")
        return self

    def cudnnGetProperty(self, which, value):
        value._obj.value = self._how.version[which]
        return SUCCESS

    def cudnnCreate(self, output):
        self._create(output)
        return self._how.create_status

    def _create(self, output):
        output._obj.value = cuda.machine.new_handle(SimpleNamespace(stream=None, math=0, groups=1))
        return SUCCESS

    cudnnCreateTensorDescriptor = cudnnCreateFilterDescriptor = _create
    cudnnCreateConvolutionDescriptor = _create

    def cudnnSetStream(self, handle, stream):
        thing(handle).stream = stream.value
        return SUCCESS

    def cudnnSetTensor4dDescriptor(self, tensor, layout, dtype, n, c, h, w):
        if (layout, n, h) != (0, 1, w):
            raise NotImplementedError("the fake has only one square image, in NCHW")
        vars(thing(tensor)).update(kind="tensor", dtype=DTYPES[dtype], shape=(c, h, w))
        return SUCCESS

    def cudnnSetFilter4dDescriptor(self, filters, dtype, layout, k, c, h, w):
        if (layout, h) != (0, w):
            raise NotImplementedError("the fake has only square filters, in NCHW")
        vars(thing(filters)).update(kind="filter", dtype=DTYPES[dtype], shape=(k, c, h, w))
        return SUCCESS

    def cudnnSetConvolution2dDescriptor(
        self, convolution, pad_h, pad_w, u, v, dilation_h, dilation_w, mode, compute_type
    ):
        if (pad_h, u, dilation_h, dilation_w, mode, compute_type) != (pad_w, v, 1, 1, 1, 0):
            raise NotImplementedError("the fake has only plain cross-correlation, summed in FP32")
        vars(thing(convolution)).update(padding=pad_h, stride=u)
        return SUCCESS

    def cudnnSetConvolutionGroupCount(self, convolution, groups):
        thing(convolution).groups = groups
        return SUCCESS

    def cudnnSetConvolutionMathType(self, convolution, math):
        thing(convolution).math = math
        return SUCCESS

    def cudnnGetConvolutionForwardAlgorithm_v7(self, handle, x, w, conv, y, most, count, found):
        if (thing(handle).stream or 0) != cuda.get_current_stream().ptr:
            raise RuntimeError("the handle's stream may have been destroyed")
        ranking = self._how.ranking[:most]
        count._obj.value = len(ranking)
        for index, algorithm in enumerate(ranking):
            status = NOT_SUPPORTED * (algorithm in self._how.unsupported)
            # Only algorithm 1 uses tensor cores.
            fields = (algorithm, status, -1, 0, 1, thing(conv).math * (algorithm == 1), 0, 0, 0)
            PERFORMANCE.pack_into(found, index * PERFORMANCE.size, *fields)
        return self._status(x, w, conv, y)

    def cudnnGetConvolutionBackwardDataAlgorithm_v7(self, handle, w, dy, conv, dx, *rest):
        return self.cudnnGetConvolutionForwardAlgorithm_v7(handle, dx, w, conv, dy, *rest)

    def cudnnGetConvolutionForwardWorkspaceSize(self, handle, x, w, conv, y, algorithm, size):
        size._obj.value = self._workspace_bytes(algorithm)
        return self._status(x, w, conv, y, algorithm)

    def cudnnGetConvolutionBackwardDataWorkspaceSize(self, handle, w, dy, conv, dx, *rest):
        return self.cudnnGetConvolutionForwardWorkspaceSize(handle, dx, w, conv, dy, *rest)

    def cudnnConvolutionForward(
        self, handle, alpha, x, x_data, w, w_data, conv, algorithm, space, size, beta, y, y_data
    ):
        how = thing(conv)
        return self._status(x, w, conv, y, algorithm) or self._launch(
            *(handle, alpha, beta, how, algorithm, space, size),
            [(x, x_data), (w, w_data), (y, y_data)],
            lambda image, filters: convolve(image, filters, how.padding, how.stride, how.groups),
        )

    def cudnnConvolutionBackwardData(
        self, handle, alpha, w, w_data, dy, dy_data, conv, algorithm, space, size, beta, dx, dx_data
    ):
        how = thing(conv)
        return self._status(dx, w, conv, dy, algorithm) or self._launch(
            *(handle, alpha, beta, how, algorithm, space, size),
            [(dy, dy_data), (w, w_data), (dx, dx_data)],
            lambda image, filters: convolve_transposed(image, filters, how.padding, how.stride),
        )

    def _workspace_bytes(self, algorithm):
        return self._how.workspaces.get(str(algorithm), 0)

    def _status(self, x, w, conv, y, algorithm=None):
        x, w, conv, y = map(thing, (x, w, conv, y))
        if (x.kind, w.kind, y.kind) != ("tensor", "filter", "tensor"):
            return BAD_PARAM
        side = (x.shape[1] + 2 * conv.padding - w.shape[2]) // conv.stride + 1
        fits = y.shape == (w.shape[0], side, side) and x.shape[0] == w.shape[1] * conv.groups
        if not fits or not x.dtype == w.dtype == y.dtype:
            return BAD_PARAM
        return NOT_SUPPORTED * (algorithm in (*self._how.unsupported, *self._how.refused))

    def _launch(self, handle, alpha, beta, how, algorithm, space, size, arrays, compute):
        machine, stream = cuda.machine, thing(handle).stream
        if (alpha._obj.value, beta._obj.value) != (1, 0):
            raise NotImplementedError("the fake has only alpha = 1 and beta = 0")
        if size.value < self._workspace_bytes(algorithm):
            return BAD_PARAM

        def make():
            forms = [thing(descriptor) for descriptor, _ in arrays]
            spans = [
                machine.memory.span(data.value, int(np.prod(form.shape)) * form.dtype.itemsize)
                for form, (_, data) in zip(forms, arrays)
            ]
            *inputs, output = (s.view(f.dtype).reshape(f.shape) for s, f in zip(spans, forms))
            hardware = machine.hardware
            rate = hardware.sms * hardware.architecture.cuda_cores["fp32"]
            cycles = FIXED_CYCLES + 2 * inputs[1].size * output[0].size / rate
            speed = self._how.speeds.get(str(algorithm), 1) * self._behaviour.share("cudnn")
            reads = [*spans[:2], machine.memory.span(space.value, size.value)]
            answer = lambda: [(output, compute(*inputs))]  # noqa: E731
            return Work("cudnn", reads, spans[2], answer, cycles=cycles / speed)

        key = ("cudnn", algorithm, how.math, *(data.value for _, data in arrays))
        queue = machine.handles[stream] if stream else machine.device.default_queue
        machine.device.launch(queue, [machine.work(key, make)])
        return SUCCESS
