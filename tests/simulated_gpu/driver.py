"""CuPy's direct bindings of the driver's calls, and the loops of the C library."""

import ctypes
from types import SimpleNamespace

import numpy as np

from tests.simulated_gpu import arrays, cuda
from tests.simulated_gpu.errors import CUDARuntimeError

UNREGISTERED, PINNED, DEVICE = 0, 1, 2
TO_DEVICE, TO_HOST, BY_ADDRESS = 1, 2, 4


def launchKernel(
    f, grid_dim_x, grid_dim_y, grid_dim_z, block_dim_x, block_dim_y, block_dim_z,
    shared_mem_bytes, stream, kernel_params, extra,
):  # fmt: skip
    if (grid_dim_y, grid_dim_z, block_dim_y, block_dim_z, extra) != (1, 1, 1, 1, 0):
        raise NotImplementedError("the fake has one dimension, and no `extra`")
    function = cuda.machine.handles[f]
    sizes = function.module._image["sizes"]
    addresses = (ctypes.c_void_p * len(sizes)).from_address(kernel_params)
    values = [np.void(ctypes.string_at(*each)) for each in zip(addresses, sizes)]
    on = SimpleNamespace(ptr=stream, device_id=cuda.getDevice())
    function((grid_dim_x,), (block_dim_x,), values, shared_mem_bytes, on)


def malloc(size):
    _pay_for_an_allocation("device")
    return cuda.machine.memory.allocate(size).address


def free(ptr):
    memory = cuda.machine.memory
    allocation = _allocation_at(ptr, DEVICE)
    memory.free(allocation)
    memory.pooled_bytes -= allocation.size  # It was never the pool's.


def hostAlloc(size, flags):
    _pay_for_an_allocation("pinned")
    return cuda.machine.memory.allocate_shared(size).address


def freeHost(ptr):
    cuda.machine.memory.free(_allocation_at(ptr, PINNED))


def pointerGetAttributes(ptr):
    is_unpinned = "pinned" in cuda.machine.hardware.behaviour.wrong and _type_of(ptr) == PINNED
    return SimpleNamespace(type=UNREGISTERED if is_unpinned else _type_of(ptr))


def memGetInfo():
    total = cuda.machine.hardware.memory_bytes
    return total - cuda.machine.memory.bytes_in_use, total


def memcpy(dst, src, size, kind):
    to_device, to_host = (_type_of(each) == DEVICE for each in (dst, src))
    if kind not in (BY_ADDRESS, TO_DEVICE * to_device + TO_HOST * to_host):
        raise CUDARuntimeError("cudaErrorInvalidValue: invalid argument")
    if "memcpy" in cuda.machine.hardware.behaviour.wrong:
        size -= 1
    if to_device or to_host:
        arrays._copy(*((src, dst) if to_host else (dst, src)), size, cuda.Stream.null, to_host)
    else:
        ctypes.memmove(dst, src, size)


def _type_of(address):
    return DEVICE if address >= 1 << 60 else PINNED * bool(cuda.machine.memory.shared_at(address))


def _allocation_at(address, memory_type):
    allocation = cuda.machine.memory.span(address, 0).allocation
    if (allocation.address, _type_of(address)) != (address, memory_type):
        raise CUDARuntimeError("cudaErrorInvalidValue: invalid argument")
    return allocation


def _pay_for_an_allocation(kind):
    seconds = cuda.machine.hardware.behaviour.allocation_seconds[kind]
    if seconds is None:
        raise CUDARuntimeError("cudaErrorMemoryAllocation: out of memory")
    cuda.machine.clock.sleep(seconds)


class _Loop:
    """A real function of the C library, which also takes virtual time."""

    def __init__(self, function, seconds_for):
        vars(self).update(function=function, seconds_for=seconds_for)

    def __setattr__(self, name, value):
        setattr(self.function, name, value)

    def __call__(self, *arguments):
        cuda.machine.clock.sleep(self.seconds_for(*arguments))
        is_wrong = self.function.__name__ in cuda.machine.hardware.behaviour.wrong
        return self.function(*arguments) - is_wrong


def install(machine, patch):
    load, behaviour = ctypes.CDLL, machine.hardware.behaviour

    def reading_seconds(address, value, size):
        is_shared = machine.memory.shared_at(address)
        return size / (behaviour.cpu_bytes_per_second if is_shared else behaviour.core_read_rate)

    def open_library(name, *arguments, **how):
        library = load(name, *arguments, **how)
        if name is None:
            library.memchr = _Loop(library.memchr, reading_seconds)
            library.jn = _Loop(library.jn, lambda n, x: n / behaviour.core_steps_per_second)
        return library

    patch.setattr(ctypes, "CDLL", open_library)
