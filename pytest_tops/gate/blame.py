"""Says where a change of time lies: on the host or on the GPU, and in which kernels."""

from __future__ import annotations

import math
import re
import statistics
from typing import Iterator, Mapping, Sequence

from pytest_tops.gate.wording import format_seconds
from pytest_tops.results.measurement import MAX_KERNELS, KernelTime, is_a_program, value_of
from pytest_tops.results.metrics import KERNELS, SECONDS, WALL
from pytest_tops.results.run import Entry

GPU_TIMED_METHODS = ("graph", "eager", "program")
MAX_NAMED = 3
# A kernel is named if its time moved by these shares of itself, and of all kernels' time.
MIN_SHARE_OF_ITSELF, MIN_SHARE_OF_ALL = 0.02, 0.01


def host_is_to_blame(old: Entry, new: Entry, metric: str) -> bool:
    """Whether a time that includes the host's grew, and the GPU's side explains under half of that.

    That must hold both in seconds and as a ratio, since more kernels also take longer to launch.
    """
    timed_on_the_gpu = all(
        each.measurement.timing.method in GPU_TIMED_METHODS for each in (old, new)
    )
    if metric == SECONDS.name and timed_on_the_gpu:
        return False
    # Of the two figures, only the GPU's own timing shows a wait between its kernels.
    sides = [KERNELS.name, *[SECONDS.name] * timed_on_the_gpu]
    known = [pair for name in sides if (pair := _medians(old, new, name))]
    whole = _medians(old, new, metric)
    if not known or not whole:
        on_the_cpu = new.measurement.workload.parameters.get("on") == "cpu"
        return on_the_cpu and _medians(old, new, WALL.name) is not None
    return whole[1] > whole[0] and all(
        after - before < (whole[1] - whole[0]) / 2
        and after / before < math.sqrt(whole[1] / whole[0])
        for before, after in known
    )


def why_launches_block(variables: Mapping[str, str]) -> str | None:
    """Takes the environment or a stack. None if launches return at once, as they should."""
    if not re.match(r"\s*0*[1-9]", variables.get("CUDA_LAUNCH_BLOCKING", "")):
        return None
    return (
        "CUDA_LAUNCH_BLOCKING is set, so each launch waits for its kernel. That slows every CUDA "
        "program. Run `unset CUDA_LAUNCH_BLOCKING`, and remove it from the shell profile, service "
        "or container that sets it"
    )


def launches_differ(old: Entry, new: Entry) -> bool:
    """Whether the work now runs other kernels, which no clock can explain."""
    return any(a is None or b is None or a.count != b.count for a, b in _changes(old, new))


def kernel_changes(old: Entry, new: Entry) -> Iterator[str]:
    """A sentence for each of the largest changes."""
    changes = _changes(old, new)
    gone = [before for before, after in changes if before and not after]
    added = [after for before, after in changes if after and not before]
    # TensorRT's releases fuse and name layers differently, so two of them need not be a pair.
    if gone and added and not is_a_program(new.measurement):
        yield f"{_named(added.pop(0))} replaced {_named(gone.pop(0))}"
    for before, after in [(a, b) for a, b in changes if a and b][:MAX_NAMED]:
        times = " -> ".join(format_seconds(each.seconds) for each in (before, after))
        counts = f", {before.count} -> {after.count} launches" * (before.count != after.count)
        direction = "slower" if after.seconds > before.seconds else "faster"
        yield f"`{after.name}` is {direction} ({times}{counts})"
    yield from (f"{_named(each)} is new" for each in added[:MAX_NAMED])
    yield from (f"{_named(each)} is gone" for each in gone[:MAX_NAMED])


def _changes(old: Entry, new: Entry) -> list[tuple[KernelTime | None, KernelTime | None]]:
    """Pairs of the same kernel before and after, with the largest change first."""
    tables = old.measurement.kernels, new.measurement.kernels
    if not all(tables):
        return []
    before, after = ({each.name: each for each in table} for table in tables)
    min_change = MIN_SHARE_OF_ALL * min(sum(each.seconds for each in table) for table in tables)
    sizes = {}
    for name in sorted({*before, *after}):
        low, high = sorted(_at_most(name, table) for table in tables)
        if high - low > max(min_change, MIN_SHARE_OF_ITSELF * low):
            sizes[name] = high - low
    return [(before.get(name), after.get(name)) for name in sorted(sizes, key=lambda n: -sizes[n])]


def _at_most(name: str, table: Sequence[KernelTime]) -> float:
    """A kernel's time. If a full table lacks it, it may still take as long as the shortest."""
    unlisted = min(each.seconds for each in table) if len(table) >= MAX_KERNELS else 0.0
    return next((each.seconds for each in table if each.name == name), unlisted)


def _named(kernel: KernelTime) -> str:
    return f"`{kernel.name}` ({format_seconds(kernel.seconds)})"


def _medians(old: Entry, new: Entry, metric: str) -> tuple[float, float] | None:
    before, after = (
        [v for each in entry.all_rounds if (v := value_of(each.measurement, metric) or 0) > 0]
        for entry in (old, new)
    )
    return (statistics.median(before), statistics.median(after)) if before and after else None
