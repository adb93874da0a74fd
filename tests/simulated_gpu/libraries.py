"""The libraries that the product calls without CuPy: the driver, cuBLASLt, CUPTI and NVML."""

import ctypes
import sys
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pynvml

from tests.simulated_gpu import cuda, cufft
from tests.simulated_gpu.cudnn import Cudnn
from tests.simulated_gpu.formats import BITS, decode, encode
from tests.simulated_gpu.memory import Work

SUCCESS, INVALID_VALUE = 0, 1
SWIZZLE_BYTES = {1: 32, 2: 64, 3: 128}
LT_TYPES = {14: "bf16", 28: "fp8", 33: "fp4"}
TRANSPOSE_A, SCALE_POINTERS, SCALE_MODES = 3, (17, 18), (31, 32)


class TensorMap(NamedTuple):
    """The fake's own layout of the 128 bytes. Widths are in bytes."""

    address: int
    width: int
    rows: int
    pitch: int
    box_width: int
    box_rows: int

    @classmethod
    def of(cls, raw):
        return cls(*np.frombuffer(raw, "u8", len(cls._fields)).tolist())


class Driver:
    """libcuda. An output argument is the result of `ctypes.byref`."""

    def cuDeviceGet(self, device, ordinal):
        device._obj.value = ordinal
        return SUCCESS

    def cuDevicePrimaryCtxGetState(self, device, flags, active):
        active._obj.value = cuda.machine.has_context
        return SUCCESS

    def cuTensorMapEncodeTiled(
        self, output, dtype, rank, address, sizes, strides, box, steps, interleave, swizzle,
        promotion, fill,
    ):  # fmt: skip
        if (dtype, rank, list(steps), interleave, fill) != (0, 2, [1, 1], 0, 0):
            raise NotImplementedError("the fake has only plain maps of rows of bytes")
        misaligned = output.value % 64 or address.value % 16 or strides[0] % 16
        if misaligned or max(box) > 256 or box[0] != SWIZZLE_BYTES[swizzle]:
            return INVALID_VALUE
        fields = np.array(TensorMap(address.value, *sizes, strides[0], *box), "u8")
        ctypes.memmove(output, fields.ctypes.data, fields.nbytes)
        return SUCCESS


class CublasLt:
    """Its matrices are column-major. FP8 and FP4 need A transposed, and FP4 needs scales."""

    def cublasLtMatmulDescCreate(self, output, compute_type, scale_type):
        output._obj.value = cuda.machine.new_handle({})
        return SUCCESS if (compute_type, scale_type) == (68, 0) else INVALID_VALUE

    def cublasLtMatmulDescSetAttribute(self, product, attribute, value, size):
        cuda.machine.handles[product.value][attribute] = value._obj.value
        return SUCCESS if size.value == (8 if attribute in SCALE_POINTERS else 4) else INVALID_VALUE

    def cublasLtMatrixLayoutCreate(self, output, dtype, rows, columns, pitch):
        layout = (LT_TYPES[dtype], rows.value, columns.value, pitch.value)
        output._obj.value = cuda.machine.new_handle(layout)
        return SUCCESS

    def cublasLtMatmul(
        self, handle, product, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout,
        algorithm, workspace, workspace_bytes, stream,
    ):  # fmt: skip
        machine, hardware = cuda.machine, cuda.machine.hardware
        layouts = [machine.handles[each.value] for each in (a_layout, b_layout, d_layout)]
        (dtype, k, m, _), (_, b_rows, n, _), (_, *d_shape, _) = layouts
        attributes = machine.handles[product.value]
        has_scales = all(attributes.get(name) for name in (*SCALE_POINTERS, *SCALE_MODES))
        if (attributes.get(TRANSPOSE_A), b_rows, d_shape) != (1, k, [m, n]):
            return INVALID_VALUE
        if dtype not in hardware.architecture.tensor_cores or has_scales != (dtype == "fp4"):
            return INVALID_VALUE
        if beta._obj.value or stream is not None:
            raise NotImplementedError("the fake has only beta = 0, on the default stream")
        machine.memory.span(workspace.value, workspace_bytes.value)
        left, right, output = (
            machine.memory.span(address.value, columns * pitch * BITS[kind] // 8)
            for address, (kind, _, columns, pitch) in zip((a, b, d), layouts)
        )
        scales = [
            machine.memory.span(attributes[name], rows * k // 16)
            for name, rows in zip(SCALE_POINTERS, (m, n))
            if has_scales
        ]

        def answer():
            if any((decode(span.view(), "fp8") != 1).any() for span in scales):
                raise NotImplementedError("the fake has only block scales of 1")
            a_values, b_values = (
                decode(span.view().reshape(rows, -1), dtype)[:, :k]
                for span, rows in ((left, m), (right, n))
            )
            values = encode(alpha._obj.value * b_values @ a_values.T, "bf16")
            return [(output.view("u2").reshape(n, -1)[:, :m], values)]

        rate = hardware.sms * hardware.architecture.tensor_cores[dtype]
        cycles = 2 * m * n * k / (rate * hardware.behaviour.share("cublas", dtype))
        work = machine.work(
            (product.value, d.value),
            lambda: Work("cublas", [left, right, *scales], output, answer, cycles=cycles),
        )
        machine.device.launch(machine.device.default_queue, [work])
        return SUCCESS


def install(machine, patch):
    libraries, load = {"libcuda.so.1": Driver(), "libcublasLt.so.12": CublasLt()}, ctypes.CDLL
    hardware, other_load = machine.hardware, machine.hardware.behaviour.other_load

    cudnn = Cudnn(hardware.behaviour)
    if "cufft" not in hardware.behaviour.missing:
        patch.setitem(sys.modules, "cupy.cuda.cufft", cufft)

    def open_library(name, *arguments, **how):
        if "libcudnn" in str(name):
            return cudnn.open(name)
        if "libcupti" not in str(name):
            return libraries.get(name) or load(name, *arguments, **how)
        # Whatever its path, a real CUPTI on this machine must never be loaded.
        if "cupti" in hardware.behaviour.missing:
            raise OSError(f"{name}: cannot open shared object file: No such file or directory")
        return machine.cupti

    patch.setattr(ctypes, "CDLL", open_library)

    def not_supported(*arguments):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    def megahertz(handle, clock):
        return round(hardware.clock_hz() / 1e6) if clock == pynvml.NVML_CLOCK_SM else 2619

    def processes(handle):
        """NVML lists a process only while it has a CUDA context."""
        return ["ours"] * machine.has_context + ["another"] * (other_load > 0)

    nvml = {name: not_supported for name in dir(pynvml) if name.startswith("nvmlDevice")}
    nvml.update(
        nvmlInit=not_supported if hardware.integrated else lambda: None,
        nvmlSystemGetDriverVersion=lambda: "570.1",
        nvmlDeviceGetHandleByUUID=str,
        nvmlDeviceGetMaxClockInfo=megahertz,
        nvmlDeviceGetClockInfo=megahertz,
        nvmlDeviceGetMemoryInfo=lambda _: SimpleNamespace(used=machine.memory.bytes_in_use),
        nvmlDeviceGetPowerUsage=lambda _: round(1000 * machine.power.watts()),
        nvmlDeviceGetComputeRunningProcesses=processes,
        nvmlDeviceGetUtilizationRates=lambda _: SimpleNamespace(gpu=round(100 * other_load)),
    )
    for name, function in nvml.items():
        patch.setattr(pynvml, name, function)
