"""A script that starts CUDA, runs one kernel, and then loads cuBLAS and runs one product.

Its arguments are a file for its readings, the kernel's file, and cuBLAS's libraries in their order
of loading. It takes a reading before the first stage, and after each. It uses only the standard
library, so the figures hold no import and no compilation.
"""

from __future__ import annotations

import ctypes
import json
import re
import sys
import time
from ctypes import byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

SIDE, OPERAND = 64, 3.0
Matrix = c_float * (SIDE * SIDE)


class Library:
    def __init__(self, path: str) -> None:
        try:
            self._library = ctypes.CDLL(path)
        except OSError as error:
            sys.exit(str(error))

    def call(self, function: str, *arguments: object) -> None:
        status = getattr(self._library, function)(*arguments)
        if status:
            sys.exit(f"{function} failed with status {status}")

    def create(self, function: str, *arguments: object) -> c_void_p:
        """For a function that returns a handle or an address in its first argument."""
        result = c_void_p()
        self.call(function, byref(result), *arguments)
        return result


def upload(cuda: Library, values: Any) -> c_void_p:
    size = c_size_t(ctypes.sizeof(values))
    address = cuda.create("cuMemAlloc_v2", size)
    cuda.call("cuMemcpyHtoD_v2", address, byref(values), size)
    return address


def download(cuda: Library, address: c_void_p, values: Any) -> Any:
    """It waits for the work that was launched before."""
    cuda.call("cuMemcpyDtoH_v2", byref(values), address, c_size_t(ctypes.sizeof(values)))
    return values


def first_kernel(cuda: Library, image: bytes) -> bool:
    device = c_int()
    cuda.call("cuInit", 0)
    cuda.call("cuDeviceGet", byref(device), 0)
    cuda.call("cuCtxSetCurrent", cuda.create("cuDevicePrimaryCtxRetain", device))
    module = cuda.create("cuModuleLoadData", c_char_p(image))
    kernel = cuda.create("cuModuleGetFunction", module, b"launch_counter")
    counter = upload(cuda, c_uint64(0))
    parameters = (c_void_p * 1)(ctypes.addressof(counter))
    cuda.call("cuLaunchKernel", kernel, *(1, 1, 1), *(1, 1, 1), 0, None, parameters, None)
    return bool(download(cuda, counter, c_uint64()).value == 1)


def first_product(cuda: Library, paths: list[str]) -> bool:
    cublas = [Library(path) for path in paths][-1]
    handle = cublas.create("cublasCreate_v2")
    a, c = upload(cuda, Matrix(*[OPERAND] * (SIDE * SIDE))), upload(cuda, Matrix())
    cublas.call(
        *("cublasSgemm_v2", handle, 0, 0, SIDE, SIDE, SIDE),
        *(byref(c_float(1)), a, SIDE, a, SIDE, byref(c_float(0)), c, SIDE),
    )
    return set(download(cuda, c, Matrix())) == {SIDE * OPERAND**2}


def read_bytes(path: str, name: str) -> int | None:
    found = re.search(rf"{name}:\s*(\d+) kB".encode(), Path(path).read_bytes())
    return 1024 * int(found[1]) if found else None


def reading(cuda: Library | None, **figures: float) -> dict[str, float | None]:
    free, total = c_size_t(), c_size_t()
    if cuda:
        cuda.call("cuMemGetInfo_v2", byref(free), byref(total))
    return {
        **figures,
        "gpu_free_bytes": free.value if cuda else None,
        "available_bytes": read_bytes("/proc/meminfo", "MemAvailable"),
        "resident_bytes": read_bytes("/proc/self/status", "VmRSS"),
    }


def main(readings_file: str, kernel_file: str, *cublas_paths: str) -> None:
    image = Path(kernel_file).read_bytes()
    readings = [reading(None)]

    start = time.perf_counter()
    cuda = Library("libcuda.so.1")
    is_right = first_kernel(cuda, image)
    readings.append(reading(cuda, seconds=time.perf_counter() - start, is_right=is_right))

    start = time.perf_counter()
    is_right = first_product(cuda, list(cublas_paths))
    readings.append(reading(cuda, seconds=time.perf_counter() - start, is_right=is_right))
    Path(readings_file).write_text(json.dumps(readings), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
