"""The address space. Every access by the GPU must lie inside one live allocation."""

import bisect
import math
import sys
from typing import NamedTuple

import numpy as np

from tests.simulated_gpu.errors import illegal_address

ALIGNMENT = 512
SYSTEM_BYTES = 500 << 20


class Allocation:
    def __init__(self, size):
        self.bytes = np.zeros(size, np.uint8)
        self.size, self.address = size, self.bytes.ctypes.data
        self.freed = False
        self.version = 0
        self.writers = {}
        """The work whose answer each range of bytes holds now."""

    def changed(self, start=0, stop=math.inf):
        self.version += 1
        self.writers = {(a, b): w for (a, b), w in self.writers.items() if b <= start or stop <= a}


class Span(NamedTuple):
    allocation: Allocation
    start: int
    stop: int

    def view(self, dtype=np.uint8):
        return self.allocation.bytes[self.start : self.stop].view(dtype)


class AddressSpace:
    def __init__(self, clock, cpu_bytes_per_second):
        self._clock, self._cpu_bytes_per_second = clock, cpu_bytes_per_second
        self._addresses, self._on_the_device = [], {}
        self._next_address = 1 << 60  # No host address is this high, and none is used twice.
        self.shared = []
        """Pinned and managed allocations, which the host can change at any time."""
        self.pooled_bytes = 0
        """Freed, but not yet given back to the system."""
        self.split_bytes = 0
        """What the pool cannot give back, since it shares a block with an array. A test sets it."""
        self.used_bytes = 0
        """Of CuPy's pool."""
        self.foreign_bytes = 0
        """Taken from the driver by a library, or by another process. A test can set it."""

    @property
    def bytes_in_use(self):
        """What the driver or the system shows."""
        return SYSTEM_BYTES + self.used_bytes + self.pooled_bytes + self.foreign_bytes

    @property
    def is_used(self):
        return bool(self._addresses)

    def allocate(self, size):
        self.used_bytes += size
        self.pooled_bytes -= size if size <= self.pooled_bytes else 0
        allocation = Allocation(size)
        allocation.address = self._next_address
        self._next_address += (size // ALIGNMENT + 2) * ALIGNMENT
        self._addresses.append(allocation.address)
        self._on_the_device[allocation.address] = allocation
        return allocation

    def allocate_shared(self, size):
        self.shared.append(Allocation(size))
        sys.setprofile(self._charge_for_sums)
        return self.shared[-1]

    def free(self, allocation):
        allocation.freed = True
        if self._on_the_device.pop(allocation.address, None):
            self.used_bytes -= allocation.size
            self.pooled_bytes += allocation.size
        else:
            self.shared.remove(allocation)
            if not self.shared:
                self.stop_watching_the_cpu()

    def shared_at(self, address):
        return next((a for a in self.shared if 0 <= address - a.address < a.size), None)

    def span(self, address, size):
        index = bisect.bisect_right(self._addresses, address)
        found = self._on_the_device.get(self._addresses[index - 1]) if index else None
        allocation = found or self.shared_at(address)
        if allocation is None or address + size > allocation.address + allocation.size:
            raise illegal_address(f"no allocation holds {size} bytes at {address:#x}")
        start = address - allocation.address
        return Span(allocation, start, start + size)

    def stop_watching_the_cpu(self):
        if sys.getprofile() == self._charge_for_sums:
            sys.setprofile(None)

    def _charge_for_sums(self, frame, event, function):
        """The CPU reads shared memory with plain NumPy, which only a profile hook can see."""
        if event == "c_call" and function.__name__ == "sum":
            array = function.__self__
            if isinstance(array, np.ndarray) and self.shared_at(array.ctypes.data):
                self._clock.sleep(array.nbytes / self._cpu_bytes_per_second)


class Work:
    """A kernel or a copy: what it costs, and what it writes."""

    def __init__(self, name, reads, output, answer, *, cycles=0.0, traffic=None):
        """`answer` returns pairs of a view of `output`, and the values to put there."""
        self.name, self.cycles = name, cycles
        self._output, self._answer = output, answer
        self._inputs = [span.allocation for span in reads]
        self.allocations = frozenset((*self._inputs, output.allocation))
        self.footprint = sum(span.stop - span.start for span in (*reads, output))
        self.traffic = self.footprint if traffic is None else traffic
        self._versions = self._parts = None

    def forget_the_answer(self):
        self._versions = None

    def run(self, wrong):
        """The answer is computed again only if an input changed, and written only if it is gone."""
        target, start, stop = self._output
        versions = [allocation.version for allocation in self._inputs]
        if versions != self._versions:
            self._versions, self._parts = versions, self._answer()
        elif target.writers.get((start, stop)) is self:
            return
        for view, values in self._parts:
            view[...] = values
        if self.name in wrong:
            self._output.view()[:16] ^= 0x40
        target.changed(start, stop)
        target.writers[start, stop] = self


class Increment(Work):
    """Adds one to a counter at every run."""

    def __init__(self, name, counter):
        super().__init__(name, [], counter, None)

    def run(self, wrong):
        self._output.view("u8")[0] += self.name not in wrong
