"""Makes the fake importable as `cupy`."""

import sys
from types import ModuleType

from tests.simulated_gpu import arrays, compiler, cublas, cuda, driver, errors, libraries, start_up
from tests.simulated_gpu.device import Machine

# All that the fake offers. Each name is in CuPy 12.3, and any other raises AttributeError.
API = {
    "cupy": {
        arrays: "ndarray empty zeros asarray add "
        "get_default_memory_pool get_default_pinned_memory_pool"
    },
    "cupy.cuda": {
        cuda: "Device Stream Event Graph get_current_stream get_elapsed_time",
        arrays: "MemoryPointer MemoryHook ManagedMemory alloc_pinned_memory set_allocator",
        compiler: "Module Function",
    },
    "cupy.cuda.runtime": {
        cuda: "getDevice setDevice getDeviceProperties deviceSynchronize driverGetVersion",
        driver: "malloc free hostAlloc freeHost memcpy memGetInfo pointerGetAttributes",
        errors: "CUDARuntimeError",
    },
    "cupy.cuda.driver": {
        compiler: "funcSetAttribute occupancyMaxActiveBlocksPerMultiprocessor",
        driver: "launchKernel",
        errors: "CUDADriverError",
    },
    "cupy.cuda.nvrtc": {
        compiler: "getVersion createProgram destroyProgram compileProgram getProgramLog "
        "getPTX getCUBIN",
        errors: "NVRTCError",
    },
    "cupy.cuda.cublas": {cublas: "create getVersion gemmEx", errors: "CUBLASError"},
}


def install(root, patch):
    """Returns the machine that `import cupy` now gives access to."""
    machine = Machine(root)
    patch.setattr(cuda, "machine", machine)
    machine.clock.install(patch)
    libraries.install(machine, patch)
    driver.install(machine, patch)
    start_up.install(machine, root, patch)
    for name, contents in API.items():
        module = ModuleType(name)
        for source, names in contents.items():
            vars(module).update({each: getattr(source, each) for each in names.split()})
        patch.setitem(sys.modules, name, module)
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(sys.modules[parent], child, module)
    sys.modules["cupy"].__version__ = "12.3.0"
    return machine
