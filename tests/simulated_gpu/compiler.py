"""NVRTC, modules and kernel launches, with the signatures of CuPy 12.3.

A "cubin" is the kernel's signature and its -D options. tests/kernels compiles the real sources.
"""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.simulated_gpu import contract, cuda, kernels
from tests.simulated_gpu.arrays import MemoryPointer, ndarray
from tests.simulated_gpu.errors import CUDADriverError, NVRTCError

COMPILING_SECONDS = 0.5
DEFAULT_SHARED_BYTES, MAX_DYNAMIC_SHARED_SIZE_BYTES = 48 << 10, 8
MAX_THREADS_PER_BLOCK = 1024
ATTRIBUTE = r"__\w+__\([^)]*\)|[A-Z_]+"
SIGNATURE = re.compile(rf'extern "C" __global__ void\s+(?:(?:{ATTRIBUTE})\s+)*(\w+)\((.*?)\)', re.S)
VALUE_BYTES = {"int": 4, "unsigned": 4, "unsigned long long": 8, "TensorMap": 128}


def require(library):
    if library in cuda.machine.hardware.behaviour.missing:
        raise RuntimeError(f"CuPy failed to load lib{library}.so: cannot open shared object file")


def getVersion():
    require("nvrtc")
    return cuda.machine.hardware.cuda_version


def createProgram(src, name, headers, include_names):
    require("nvrtc")
    return cuda.machine.new_handle(SimpleNamespace(source=src, log="", image=None))


def destroyProgram(prog):
    cuda.machine.handles[prog] = None


def compileProgram(prog, options):
    program = cuda.machine.handles[prog]
    cuda.machine.clock.sleep(COMPILING_SECONDS)
    try:
        program.image = _compile(program.source, options)
    except ValueError as error:
        program.log = str(error)
        raise NVRTCError("NVRTC_ERROR_COMPILATION (6)") from None
    cuda.machine.builds.append(program.image["build"])


def getProgramLog(prog):
    return cuda.machine.handles[prog].log


def getPTX(prog):
    return json.dumps(cuda.machine.handles[prog].image).encode()


def getCUBIN(prog):
    """There is none for a virtual architecture."""
    return getPTX(prog) if cuda.machine.handles[prog].image["target"].startswith("sm_") else b""


def _compile(source, options):
    def values_of(flag):
        return [option[len(flag) :] for option in options if option.startswith(flag)]

    for header in re.findall(r'#include "(.+)"', source):
        if not any(Path(folder, header).exists() for folder in values_of("-I")):
            raise ValueError(f'cannot open source file "{header}"')
    entry, parameters = SIGNATURE.search(source).groups()
    names = {theirs: ours for ours, theirs in contract.ENTRY_POINTS.items()}
    assert entry in names, f"add the kernel {entry} to contract.py"
    instruction, _, kind = names[entry].rpartition("-")
    build = {"name": names[entry], "kind": kind, "instruction": instruction}
    defines = dict(define.split("=") for define in values_of("-D"))
    for ours, theirs in contract.DEFINES.items():
        if theirs in defines:
            build[ours] = int(defines[theirs])
    for define in defines:
        if define.startswith(contract.DTYPE_PREFIX):
            build["dtype"] = define[len(contract.DTYPE_PREFIX) :].lower()
    for name in kernels.NEEDS[kind]:
        if name not in build:
            raise ValueError(f'identifier "{contract.DEFINES.get(name, name)}" is undefined')
    (target,) = values_of("-arch=")
    if instruction == "mma" and int(re.sub(r"\D", "", target)) < 80:
        raise ValueError("mma.m16n8 requires .target sm_80 or higher")
    if instruction == "wgmma" and not target.endswith("_90a"):
        raise ValueError("wgmma requires .target sm_90a")
    sizes = [_size_of(parameter, build) for parameter in parameters.split(",")]
    assert len(sizes) == len(contract.ARGUMENTS[kind]), f"update {entry} in contract.py"
    return {"entry": entry, "target": target, "sizes": sizes, "build": build}


def _size_of(parameter, build):
    if "*" in parameter:
        return 8
    words = [word for word in parameter.split()[:-1] if word not in ("const", "__grid_constant__")]
    if words == ["Tiles"]:
        return np.dtype(contract.TILES[build["split_k"]]).itemsize
    return VALUE_BYTES[" ".join(words)]


class Module:
    def load(self, cubin):
        if not cubin:
            raise CUDADriverError("CUDA_ERROR_INVALID_IMAGE: device kernel image is invalid")
        self._image, self._device = json.loads(cubin), cuda.machine.device
        architecture = self._image["target"].split("_")[1].rstrip("a")
        if architecture != "{}{}".format(*cuda.machine.hardware.capability):
            raise CUDADriverError("CUDA_ERROR_NO_BINARY_FOR_GPU: no kernel image is available")

    def get_function(self, name):
        return Function(self, name)


class Function:
    def __init__(self, module, funcname):
        if funcname != module._image["entry"]:
            raise CUDADriverError("CUDA_ERROR_NOT_FOUND: named symbol not found")
        self.module, self.ptr = module, cuda.machine.new_handle(self)
        self._build = SimpleNamespace(**module._image["build"])
        self._max_shared_bytes = DEFAULT_SHARED_BYTES

    def __call__(
        self, grid, block, args, shared_mem=0, stream=None, enable_cooperative_groups=False
    ):
        if not (isinstance(grid, tuple) and isinstance(block, tuple)):
            raise TypeError("grid and block must be tuples")
        (blocks,), (threads,) = grid, block
        if self.module._device is not cuda.machine.device:
            raise CUDADriverError("CUDA_ERROR_INVALID_HANDLE: the kernel is another device's")
        if threads > MAX_THREADS_PER_BLOCK or shared_mem > self._max_shared_bytes:
            raise CUDADriverError("CUDA_ERROR_INVALID_VALUE: invalid argument")
        packed = [_packed(argument) for argument in args]
        # CUDA checks nothing here, and the kernel would read garbage.
        sizes = [len(each) for each in packed]
        assert sizes == self.module._image["sizes"], f"arguments of {sizes} bytes do not fit"
        values = tuple(
            int.from_bytes(each, "little") if len(each) <= 8 else each for each in packed
        )
        queue = cuda.queue_of(stream)
        kernels.launch(
            cuda.machine, queue, self._build, max(1, blocks), threads, shared_mem, values
        )


def _packed(argument):
    if isinstance(argument, ndarray):
        argument = argument.data
    if argument is None or isinstance(argument, MemoryPointer):
        return (argument.ptr if argument else 0).to_bytes(8, "little")
    if not isinstance(argument, (np.ndarray, np.generic, int, float)) or np.size(argument) != 1:
        raise TypeError(f"Unsupported type {type(argument)}")
    return np.asarray(argument).tobytes()


def funcSetAttribute(f, attribute, value):
    limit = cuda.machine.hardware.architecture.shared_bytes_per_block
    if attribute != MAX_DYNAMIC_SHARED_SIZE_BYTES or value > limit:
        raise CUDADriverError("CUDA_ERROR_INVALID_VALUE: invalid argument")
    cuda.machine.handles[f]._max_shared_bytes = value


def occupancyMaxActiveBlocksPerMultiprocessor(func, blockSize, dynamicSMemSize):
    function, architecture = cuda.machine.handles[func], cuda.machine.hardware.architecture
    if dynamicSMemSize > function._max_shared_bytes:
        return 0
    registers_per_thread = min(256, 65536 // blockSize) if function._build.kind == "gemm" else 64
    return min(
        architecture.threads_per_sm // blockSize,
        architecture.shared_bytes_per_block // max(1, dynamicSMemSize),
        65536 // (registers_per_thread * blockSize),
    )
