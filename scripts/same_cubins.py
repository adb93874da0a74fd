"""Checks that this checkout compiles every build of an older one to the same machine code.

    python scripts/same_cubins.py ../other-checkout

Use it to show that an edit needs no new kernel revision. It needs tests/requirements.txt, and no
GPU. Each checkout lists and compiles its builds with its own Python code. Builds are matched by
their position in that list, so files, kernels and -D constants may have different names.

NVRTC 11.7 and 12.2 do not always give the same code for the same source. So builds that differ are
compiled again, and they count as the same once both checkouts have produced one identical cubin.
The exit status is 0 if all builds are the same, 1 if not, and 2 if the check could not run.
"""

from __future__ import annotations

import argparse
import hashlib
import io
import multiprocessing
import re
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from typing import Any, Sequence, Tuple

from elftools.elf.elffile import ELFFile

Capability = Tuple[int, int]

# Each Jetson's architecture and Hopper's, with the NVRTC major versions that compile for it.
TARGETS: dict[str, tuple[Capability, tuple[int, ...]]] = {
    "sm_53": ((5, 3), (11,)),
    "sm_62": ((6, 2), (11,)),
    "sm_72": ((7, 2), (11,)),
    "sm_87": ((8, 7), (11, 12, 13)),
    "sm_90a": ((9, 0), (12, 13)),
    "sm_110": ((11, 0), (13,)),
}
# These sections hold the instructions, constants, static shared memory and launch attributes.
# The other sections hold names, or the addresses of named constants.
SECTIONS = (".text.", *(f".nv.constant{bank}" for bank in range(4)), ".nv.shared.", ".nv.info.")
# This attribute has an index in the symbol table, which moves when a constant gets a name.
PARAMETER_BANK_SYMBOL = re.compile(rb"\x04\x0a\x08\x00....", re.DOTALL)


def use_checkout(folder: Path) -> None:
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(folder))


def sources_for(target: str) -> Sequence[Any]:
    jetsons = import_module("tests.kernels.jetsons")
    capability = TARGETS[target][0]
    if hasattr(jetsons, "sources_on"):
        return list(jetsons.sources_on(capability))
    # Release 0.1.1 has no sources_on().
    return [
        *(ceiling.source for ceiling in jetsons.ceilings_on(capability)),
        *(tiling.source(8192) for tiling in jetsons.tilings_on(capability)),
        *jetsons.HELPERS,
    ]


def labels_for(target: str) -> list[str]:
    return [
        " ".join([source.name, *(flag for flag in source.options(target) if flag[:2] == "-D")])
        for source in sources_for(target)
    ]


def compile_build(major: int, target: str, index: int) -> str:
    """Returns a digest of the build's machine code, which does not depend on any name."""
    cubin = import_module("tests.kernels.nvrtc").build(major, sources_for(target)[index], target)
    sections = sorted(
        (prefix, _without_symbols(prefix, section.data()))
        for section in ELFFile(io.BytesIO(cubin)).iter_sections()
        for prefix in SECTIONS
        if section.name.startswith(prefix)
    )
    if not any(prefix == ".text." for prefix, _ in sections):
        raise RuntimeError(f"build {index} for {target} has no machine code")
    return hashlib.sha256(repr(sections).encode()).hexdigest()


def _without_symbols(prefix: str, data: bytes) -> bytes:
    return PARAMETER_BANK_SYMBOL.sub(b"", data) if prefix == ".nv.info." else data


def compare_build(
    workers: Sequence[ProcessPoolExecutor], build: tuple[int, str, int], attempts: int
) -> tuple[str, str]:
    """Returns the outcome, and a note on how it was reached."""
    here: set[str] = set()
    there: set[str] = set()
    for attempt in range(1, attempts + 1):
        first, second = [worker.submit(compile_build, *build) for worker in workers]
        here.add(first.result())
        there.add(second.result())
        if here & there:
            return ("same", "") if attempt == 1 else ("same on a retry", f"{attempt} attempts")
    outcome = "DIFFERENT" if len(here) == len(there) == 1 else "UNDECIDED"
    return outcome, f"{attempts} attempts gave {len(here)} cubins here and {len(there)} there"


def compare_target(
    workers: Sequence[ProcessPoolExecutor], target: str, only: str, attempts: int
) -> Counter[str]:
    labels, other_labels = (worker.submit(labels_for, target).result() for worker in workers)
    if len(labels) < len(other_labels):
        print(f"{target}: DIFFERENT: {len(labels)} builds here and {len(other_labels)} there")
        return Counter(["DIFFERENT"])
    outcomes: Counter[str] = Counter()
    for major in TARGETS[target][1]:
        for index, label in enumerate(labels[: len(other_labels)]):
            title = f"{target} NVRTC {major} {label}"
            if only in title:
                outcome, note = compare_build(workers, (major, target, index), attempts)
                outcomes[outcome] += 1
                if note:
                    print(f"{title}: {outcome} ({note})", flush=True)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkout", type=Path, help="the folder of the other checkout")
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="only builds with this text, such as sm_87"
    )
    parser.add_argument(
        "--attempts", type=int, default=12, metavar="N", help="per build (default: %(default)s)"
    )
    arguments = parser.parse_args()
    if arguments.attempts < 2:
        parser.error("--attempts must be at least 2, to notice a compiler whose output varies")
    folders = [Path(__file__).resolve().parents[1], arguments.checkout.resolve()]
    # Without these files, Python would import an installed copy and compare that instead.
    for name in ("pytest_tops/__init__.py", "tests/kernels/jetsons.py"):
        if not (folders[1] / name).is_file():
            parser.error(f"{arguments.checkout} is not a checkout: it has no {name}")
    if folders[0] == folders[1]:
        parser.error(f"{arguments.checkout} is this checkout: name another one")

    # Both checkouts have the same module names, so each needs its own process.
    spawn = multiprocessing.get_context("spawn")
    workers = [ProcessPoolExecutor(1, spawn, use_checkout, (folder,)) for folder in folders]
    outcomes: Counter[str] = Counter()
    try:
        for target in TARGETS:
            outcomes += compare_target(workers, target, arguments.only, arguments.attempts)
    except Exception as error:
        parser.exit(2, f"cannot compile the kernels: {error}\n")
    finally:
        for worker in workers:
            worker.shutdown()
    if not outcomes:
        parser.error(f"no build matches {arguments.only!r}")
    print(", ".join(f"{count} {outcome}" for outcome, count in outcomes.items()))
    return int(bool(outcomes["DIFFERENT"] or outcomes["UNDECIDED"]))


if __name__ == "__main__":
    sys.exit(main())
