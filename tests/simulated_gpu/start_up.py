"""Runs the real start-up script, in a real process, on a fake driver and a fake cuBLAS.

The arguments are the fake's settings as JSON, and then the script with its own. It imports little,
since each run of the suite starts it.
"""

import ctypes
import json
import os
import runpy
import sys
import time
from pathlib import Path

MIB = 1 << 20
SUCCESS, NOT_INITIALIZED, INVALID_CONTEXT, NOT_FOUND = 0, 3, 201, 500
# Each cost is seconds, MiB on the GPU, and MiB in the process.
DEFAULTS = {
    "context": (0.3, 500, 100),
    "cublas": (0.13, 94, 200),
    "eager_cublas": (2.3, 510, 900),
    "crash_in": None,
    "fail_in": None,
    "hang_in": None,
    "wrong": None,
}
CUBLAS_FOLDER = "/opt/a folder/nvidia/lib"


def install(machine, root, patch):
    """Call it in the process that starts the script."""
    from pytest_tops.workloads import start_up

    hardware = machine.hardware
    major = hardware.cuda_version[0]
    maps = root / f"sim/maps-{os.getpid()}"
    names = (f"libcublas.so.{major}.6.1", f"libcublasLt.so.{major}", "libcublas.so.9")
    lines = (f"7f00-7f01 r--p 00000000 08:01 42      {CUBLAS_FOLDER}/{name}\n" for name in names)
    maps.write_text("".join(lines))
    patch.setattr(start_up, "MEMORY_MAP", maps)

    class Command:
        """The free memory is that of the moment when the script starts."""

        def __iter__(self, real=start_up.COMMAND):
            free = hardware.memory_bytes - machine.memory.bytes_in_use
            settings = {**hardware.behaviour.start_up, "free": free, "major": major}
            return iter((*real[:-1], __file__, json.dumps(settings), real[-1]))

    patch.setattr(start_up, "COMMAND", Command())
    if "hang_in" in hardware.behaviour.start_up:  # Only readings move the virtual clock meanwhile.
        patch.setattr(start_up, "START_UP_TIMEOUT_SECONDS", 1e-6)


class Process:
    """Both libraries. Device memory is host memory here."""

    def __init__(self, settings):
        self.settings = {**DEFAULTS, **settings}
        self.now, self.free, self.resident = 100.0, settings["free"], 10 * MIB
        self.loaded, self.buffers = [], []
        self.has_started = self.has_context = False

    def pay(self, name):
        seconds, on_the_gpu, resident = self.settings[name]
        # Rounds that are exactly alike would count as one.
        self.now += seconds * (1 + os.getpid() % 997 * 2e-6)
        self.free -= on_the_gpu * MIB
        self.resident += resident * MIB

    def load(self, path):
        major = self.settings["major"]
        order = ["libcuda.so.1", f"{CUBLAS_FOLDER}/libcublasLt.so.{major}"]
        order.append(f"{CUBLAS_FOLDER}/libcublas.so.{major}.6.1")
        if path != order[len(self.loaded)] or self.settings["fail_in"] == "dlopen":
            raise OSError(f"{path}: cannot open shared object file: No such file or directory")
        self.loaded.append(path)
        return Library(self, "cublas" if "libcublas.so" in path else "cu")

    def read_bytes(self, path, real=Path.read_bytes):
        texts = {
            "/proc/meminfo": f"MemFree: 5 kB\nMemAvailable:  {self.free >> 10} kB\n",
            "/proc/self/status": f"VmHWM: 5 kB\nVmRSS:\t{self.resident >> 10} kB\n",
        }
        return texts[str(path)].encode() if str(path) in texts else real(path)

    def cuInit(self, flags):
        self.has_started = True

    def cuDeviceGet(self, device, ordinal):
        return SUCCESS if self.has_started else NOT_INITIALIZED

    def cuDevicePrimaryCtxRetain(self, context, device):
        self.pay("context")
        context._obj.value = 0xC0

    def cuCtxSetCurrent(self, context):
        self.has_context = context.value == 0xC0

    def cuModuleLoadData(self, module, image):
        self.entry = json.loads(image.value)["entry"]
        return SUCCESS if self.has_context else INVALID_CONTEXT

    def cuModuleGetFunction(self, function, module, name):
        return SUCCESS if name.decode() == self.entry else NOT_FOUND

    def cuMemGetInfo_v2(self, free, total):
        free._obj.value = self.free
        return SUCCESS if self.has_context else INVALID_CONTEXT

    def cuMemAlloc_v2(self, address, size):
        self.buffers.append(ctypes.create_string_buffer(size.value))
        address._obj.value = ctypes.addressof(self.buffers[-1])

    def cuMemcpyHtoD_v2(self, target, source, size):
        ctypes.memmove(target, source, size.value)

    cuMemcpyDtoH_v2 = cuMemcpyHtoD_v2

    def cuLaunchKernel(self, function, gx, gy, gz, bx, by, bz, shared, stream, parameters, extra):
        if self.settings["wrong"] != "kernel":
            address = ctypes.c_void_p.from_address(parameters[0]).value
            ctypes.c_uint64.from_address(address).value += gx * gy * gz * bx * by * bz

    def cublasCreate_v2(self, handle):
        self.pay("eager_cublas" if os.environ.get("CUDA_MODULE_LOADING") == "EAGER" else "cublas")

    def cublasSgemm_v2(self, handle, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc):
        left, right, output = ((ctypes.c_float * (m * n)).from_address(x.value) for x in (a, b, c))
        assert m == n == k == lda == ldb == ldc, "the fake has only squares"
        assert len({*left, *right}) == 1, "the fake has only constant matrices"
        count = m * n - (self.settings["wrong"] == "cublas")
        output[:count] = [alpha._obj.value * k * left[0] * right[0]] * count


class Library:
    def __init__(self, process, prefix):
        self._process, self._prefix = process, prefix

    def __getattr__(self, name):
        assert name.startswith("cublas") == (self._prefix == "cublas"), f"it has no {name}"
        settings = self._process.settings
        if name == settings["crash_in"]:
            os.kill(os.getpid(), 9)
        if name == settings["hang_in"]:
            time.sleep(60)
        if name == settings["fail_in"]:
            return lambda *arguments: 2
        return getattr(self._process, name)


if __name__ == "__main__":
    process = Process(json.loads(sys.argv[1]))
    ctypes.CDLL, Path.read_bytes = process.load, lambda path: process.read_bytes(path)
    time.perf_counter = lambda: process.now
    del sys.argv[:2]
    runpy.run_path(sys.argv[0], run_name="__main__")
