"""A kernel that got faster under its old revision would hide a regression from every baseline."""

import hashlib
import re

import pytest

from pytest_tops.kernels import ceilings
from pytest_tops.kernels.families import FAMILIES
from pytest_tops.kernels.gpu import CUDA_FOLDER
from pytest_tops.workloads import bandwidth, driver
from tests.kernels import jetsons

# This table holds each kernel's revision, and a digest of its source and builds. Change a digest
# without its revision only if the existing builds are the same (see scripts/same_cubins.py).
# The digest is not of the cubins, because NVRTC's output can differ between runs.
RELEASED = {
    "ffma_ceiling": (1, "4f562f06709d"),
    "ffma_gemm": (1, "17a5a58fd5fb"),
    "launch_counter": (1, "6d2d092561c5"),
    "mma_ceiling": (1, "0a5136967cb1"),
    "mma_gemm": (1, "81bb7e3491f6"),
    "stream": (1, "cb214b142d69"),
    "wgmma_ceiling": (1, "59a6ed740e14"),
    "wgmma_gemm": (1, "b5a2d6a30e19"),
    "wmma_ceiling": (1, "a31535cb2cae"),
    "wmma_gemm": (1, "2304393f8247"),
}


def code_of(file):
    """Returns the source with its includes, and without comments or spacing."""
    text = (CUDA_FOLDER / file).read_text(encoding="utf-8")
    text = re.sub(r'#include "(.+)"', lambda match: code_of(match[1]), re.sub("//.*", "", text))
    return "".join(text.split())


def builds_of(kernel):
    sources = [each for gpu in jetsons.SHARED_BYTES_PER_BLOCK for each in jetsons.sources_on(gpu)]
    return sorted({repr(sorted(each.constants.items())) for each in sources if each.name == kernel})


def state_of(kernel):
    path, _, kind = kernel.partition("_")
    revision = {
        "gemm": path in FAMILIES and FAMILIES[path].revision,
        "ceiling": ceilings.REVISION,
        "counter": driver.REVISION,
        "": bandwidth.REVISION,
    }
    text = "".join([code_of(f"{kernel}.cu"), *builds_of(kernel)])
    return revision[kind], hashlib.sha256(text.encode()).hexdigest()[:12]


TIMED = sorted({file.stem for file in CUDA_FOLDER.glob("*.cu")} - {"blocking_kernel", "stamp"})


@pytest.mark.parametrize("kernel", TIMED)
def test_a_kernels_code_changes_only_with_its_revision(kernel):
    assert builds_of(kernel)
    assert state_of(kernel) == RELEASED[kernel]
