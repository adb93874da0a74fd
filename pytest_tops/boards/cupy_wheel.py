"""Which CuPy and NumPy suit this machine, and what to do when CuPy fails."""

from __future__ import annotations

import ctypes.util
import importlib.metadata
import re
import shlex
import sys
import traceback
from pathlib import Path

from pytest_tops.boards.driver import CudaGpu
from pytest_tops.devices import TEGRA_CAPABILITIES

NEWEST_CUDA = 13
FIRST_CAPABILITY_OF_CUDA_13 = (7, 5)
TOOLKIT_LIBRARIES = "usr/local/cuda/lib64"
MIN_NUMPY = (1, 22)
# For the Python of JetPack 5, 6 and 7, this is the NumPy that suits CuPy and apt's packages.
# NumPy 1.24 breaks TensorRT 8.5, SciPy 1.8 warns from 1.25, and nothing from apt loads with 2.
# The extras in pyproject.toml have the same ranges, and tests/test_extras.py compares them.
NUMPY_RANGES = {
    (3, 8): "numpy>=1.22,<1.24",
    (3, 10): "numpy>=1.22,<1.25",
    (3, 12): "numpy>=1.26,<2",
}
ANY_NUMPY_1 = "numpy>=1.22,<2"
# CuPy needs fastrlock, whose release 0.8.4 claims to support Python 3.8 but does not compile there.
FASTRLOCK_FOR_PYTHON_38 = "fastrlock<0.8.4"

CUPY_DISTRIBUTION = re.compile(r"cupy(-cuda\d+x?)?")
CUDA_LIBRARY = re.compile(
    r"\blib(?:nvrtc|nvJitLink|cu(?:dart|blas|fft|rand|sparse|solver))\w*\.so(?:\.\d+)*"
)
NUMPY_FAULT = re.compile(r"\bnumpy\b", re.IGNORECASE)


def toolkit_major(root: Path) -> int | None:
    """The CUDA toolkit that CuPy would load, known by its NVRTC."""
    installed = [path.name for path in (root / TOOLKIT_LIBRARIES).glob("libnvrtc.so.*")]
    library = min(installed) if installed else ctypes.util.find_library("nvrtc")
    match = re.search(r"\.so\.(\d+)", library or "")
    return int(match[1]) if match else None


def cupy_requirements(gpu: CudaGpu, toolkit: int | None, replace_numpy: bool = False) -> list[str]:
    """What to hand to `pip install`. The installed NumPy stays if CuPy can use it."""
    python, numpy = sys.version_info[:2], _numpy_version()
    major = _cuda_major(gpu, toolkit)
    wheel = _wheel_name(major)
    others = [FASTRLOCK_FOR_PYTHON_38] if python == (3, 8) else []
    # On JetPack 5 even a NumPy that CuPy can use may be too new for TensorRT.
    if replace_numpy or numpy < MIN_NUMPY or (python == (3, 8) and _is_jetson(gpu)):
        return [f"{wheel}<14", NUMPY_RANGES.get(python, ANY_NUMPY_1), *others]
    if numpy < (2, 0):
        return [f"{wheel}<14", *others]  # CuPy 14 would bring NumPy 2.
    if major != toolkit and _libraries_are_on_pypi(gpu, major):
        return [f"{wheel}[ctk]>=14"]
    return [wheel]


def why_cupy_fails(error: BaseException, gpu: CudaGpu, root: Path) -> str:
    """The whole message for an error from importing CuPy, or from its first use of a library."""
    # CuPy wraps the real error in a page of general advice.
    while error.__cause__:
        error = error.__cause__
    summary = f"{type(error).__name__}: {str(error).strip()}".splitlines()[0]
    cause, commands = _diagnose(error, gpu, root)
    lines = [f"CuPy does not work on {gpu.name} ({summary}).", cause]
    return "\n".join([*lines, *(f"    {command}" for command in commands)])


def _diagnose(error: BaseException, gpu: CudaGpu, root: Path) -> tuple[str, list[str]]:
    """The cause, and the commands that fix it."""
    toolkit = toolkit_major(root)
    major = _cuda_major(gpu, toolkit)
    installed = _installed_cupys()
    wanted = cupy_requirements(gpu, toolkit)
    has_libraries = major == toolkit or "[ctk]" in wanted[0]
    add_toolkit = [] if has_libraries else [_apt_command(gpu, major)]
    remove = [_pip("uninstall", "--yes", *installed)] if installed else []
    reinstall = [*add_toolkit, *remove, _pip("install", *wanted)]

    if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
        return "CuPy is not installed. Run:", reinstall
    if len(installed) > 1:
        return "Several CuPy packages are installed, and they conflict. Run:", reinstall

    # CuPy 14 names each version of the library that it would accept.
    libraries = CUDA_LIBRARY.findall(str(error))
    if libraries or "cudaErrorInsufficientDriver" in str(error):
        if installed and installed[0] not in ("cupy", _wheel_name(major)):
            return f"{installed[0]} is not for this machine's CUDA {major}. Run:", reinstall
        if not libraries:
            return "The NVIDIA driver is too old for this CuPy's CUDA. Upgrade the driver.", []
        library = libraries[0].split(".")[0]
        if any((root / TOOLKIT_LIBRARIES / name).exists() for name in libraries):
            export = f'export LD_LIBRARY_PATH="/{TOOLKIT_LIBRARIES}:$LD_LIBRARY_PATH"'
            return f"{library} is installed, but not on the library path. Run:", [export]
        missing = f"The CUDA toolkit's {library} is not installed. Run"
        if _is_jetson(gpu):  # JetPack's own libraries are the ones to test.
            return f"{missing}:", [_apt_command(gpu, major)]
        if "[ctk]" in wanted[0]:
            return f"{missing}:", [_pip("install", *wanted)]
        return f"{missing}, with NVIDIA's CUDA repository enabled:", [_apt_command(gpu, major)]

    if NUMPY_FAULT.search(str(error)):
        numpy = f"NumPy {importlib.metadata.version('numpy')}"
        # CuPy imports SciPy if it is installed. NumPy must then match SciPy's version.
        in_scipy = _raised_in("scipy", error)
        if in_scipy and not (_is_jetson(gpu) and sys.version_info[:2] in NUMPY_RANGES):
            upgrade = _pip("install", "--upgrade", "scipy")
            return f"{numpy} does not suit SciPy, which CuPy imports. Run:", [upgrade]
        install = _pip("install", *cupy_requirements(gpu, toolkit, replace_numpy=in_scipy))
        package = "SciPy, which CuPy imports" if in_scipy else "this CuPy"
        return f"{numpy} does not suit {package}. Run:", [*add_toolkit, *remove, install]
    if type(error).__name__ in ("CUDARuntimeError", "CUDADriverError", "OutOfMemoryError"):
        return "CuPy is installed, but CUDA fails. Stop other programs on the GPU, or reboot.", []
    return "The cause is not a known one. To reinstall CuPy, run:", reinstall


def _cuda_major(gpu: CudaGpu, toolkit: int | None) -> int:
    """The toolkit's version if the driver and GPU support it, or else the newest that they do."""
    usable = min(gpu.cuda_version[0], NEWEST_CUDA)
    if gpu.compute_capability < FIRST_CAPABILITY_OF_CUDA_13:
        usable = min(usable, 12)
    return toolkit if toolkit and toolkit <= usable else usable


def _wheel_name(major: int) -> str:
    return "cupy-cuda102" if major == 10 else f"cupy-cuda{major}x"


def _is_jetson(gpu: CudaGpu) -> bool:
    return gpu.compute_capability in TEGRA_CAPABILITIES


def _libraries_are_on_pypi(gpu: CudaGpu, major: int) -> bool:
    """Whether CuPy 14's `ctk` extra works. Before CUDA 13 its libraries suit no Jetson."""
    return sys.version_info[:2] >= (3, 10) and major >= (13 if _is_jetson(gpu) else 12)


def _apt_command(gpu: CudaGpu, major: int) -> str:
    # A Jetson's driver and toolkit come from one JetPack, so they have the same version.
    exact = major == gpu.cuda_version[0]
    version = "{}-{}".format(*gpu.cuda_version) if exact else major
    return f"sudo apt update && sudo apt install cuda-toolkit-{version}"


def _pip(*arguments: str) -> str:
    """Names this Python, because `pip` on the path may belong to another."""
    return shlex.join([sys.executable, "-m", "pip", *arguments])


def _numpy_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", importlib.metadata.version("numpy"))[:2]))


def _installed_cupys() -> list[str]:
    names = (package.metadata["Name"] or "" for package in importlib.metadata.distributions())
    normalised = {name.lower().replace("_", "-") for name in names}
    return sorted(filter(CUPY_DISTRIBUTION.fullmatch, normalised))


def _raised_in(package: str, error: BaseException) -> bool:
    frames = traceback.walk_tb(error.__traceback__)
    return any(frame.f_globals.get("__name__", "").split(".")[0] == package for frame, _ in frames)
