"""When queued work starts and ends. Its answer appears only once the host has waited for it."""

import collections
import os
import random
import threading

from tests.simulated_gpu.clock import VirtualClock
from tests.simulated_gpu.cupti import Cupti
from tests.simulated_gpu.errors import CUDARuntimeError, illegal_address
from tests.simulated_gpu.hardware import L2_BYTES_PER_SM_CLOCK, Hardware
from tests.simulated_gpu.memory import AddressSpace
from tests.simulated_gpu.power import PowerSensor

# In seconds: from a launch to its start on an idle GPU, and the gap before each kernel.
LATENCY, EAGER_GAP, GRAPH_GAP = 4e-6, 2e-6, 0.8e-6
# On an H200, every gap is longer by this once a kernel has run on a second stream.
SECOND_STREAM_GAP = 0.18e-6
WAKE_UP_SECONDS = 8e-6
JETSON_SENSOR_SECONDS, CARD_SENSOR_SECONDS = 0.6, 0.1
WATCHDOG_SECONDS = 5.0
CLOCK_READING_SECONDS = 0.03  # How often the board's files are read.
JITTER = 0.0005


class Queue:
    """One CUDA stream. One that is `blocking` takes turns with the default stream."""

    def __init__(self, blocking):
        self.blocking = blocking
        self.ends = 0.0
        self.captured = None
        """While it is capturing, the work that it was given."""
        self.capture_failed = False


class Device:
    def __init__(self, machine, number):
        self.number = number
        self._machine, self._clock, self._hardware = machine, machine.clock, machine.hardware
        self.default_queue = Queue(blocking=True)
        self._queues = [self.default_queue]
        self._sms_free_at = 0.0
        self._pending = []
        self._extra_gap = 0.0
        self._in_l2 = frozenset()
        self._random = random.Random(number)
        self._clock_hz = self._dram_rate = self._clocks_read_at = self._cycles_then = 0.0

    def new_queue(self, blocking):
        self._queues.append(Queue(blocking))
        return self._queues[-1]

    def launch(self, queue, works, gap=EAGER_GAP):
        """Each of `works` fills the GPU, so those of different streams do not overlap."""
        self._clock.sleep(self._hardware.behaviour.launch_seconds)
        if queue.captured is not None:
            queue.captured += works
            return
        if any(allocation.freed for work in set(works) for allocation in work.allocations):
            raise illegal_address("the work uses memory that has been freed")
        moment = max(self.next_start(queue), self._sms_free_at)
        pace = (1 + JITTER * self._random.random()) / self._hardware.behaviour.efficiency
        gap = self._gap_on(queue, gap)
        for work in works:
            start = moment + gap * pace
            moment = start + self._seconds(work) * pace
            self._machine.cupti.ran(work.name, start, moment)
            self._machine.power.ran(start, moment)
            self._pending.append((moment, work))
            self._machine.launches[self.number, work.name] += 1
        queue.ends = self._sms_free_at = moment
        self._wait_if_launches_block(queue)

    def launch_small(self, queue, seconds, *, fills_the_gpu=False, work_at=None):
        """For the timer's own kernels. `work_at` makes the work from the moment of its start."""
        self._clock.sleep(self._hardware.behaviour.launch_seconds)
        if queue.captured is not None:
            raise NotImplementedError("the fake cannot capture a kernel that reads the clock")
        start = max(self.next_start(queue), self._sms_free_at * fills_the_gpu)
        start += self._gap_on(queue, EAGER_GAP)
        queue.ends = start + _within_the_watchdog(seconds)
        self._machine.cupti.ran("instrument", start, queue.ends)
        if fills_the_gpu:
            self._sms_free_at = queue.ends
        if work_at:
            self._pending.append((queue.ends, work_at(start)))
        self._wait_if_launches_block(queue)

    def next_start(self, queue):
        if self._clock.now > self._clocks_read_at + CLOCK_READING_SECONDS:
            self._read_the_clocks()
        earliest = max(self._clock.now + LATENCY, queue.ends)
        if queue is not self.default_queue:
            return max(earliest, self.default_queue.ends) if queue.blocking else earliest
        blocking = [each for each in self._queues if each.blocking]
        self.refuse_during_capture(blocking, "cudaErrorStreamCaptureImplicit")
        return max(earliest, *(each.ends for each in blocking))

    def cycles_at(self, moment):
        return self._cycles_then + (moment - self._clocks_read_at) * self._clock_hz

    def synchronize(self, queue=None):
        queues = self._queues if queue is None else [queue]
        if queue is self.default_queue:
            queues = [each for each in self._queues if each.blocking]
        self.refuse_during_capture(queues, "cudaErrorStreamCaptureUnsupported")
        self.wait_until(max(each.ends for each in queues))

    def wait_until(self, moment):
        self._clock.advance_to(max(moment, self._clock.now) + WAKE_UP_SECONDS)
        for allocation in self._machine.memory.shared:
            allocation.changed()
        now, wrong = self._clock.now, self._hardware.behaviour.wrong
        done = [each for each in self._pending if each[0] <= now]
        self._pending = [each for each in self._pending if each[0] > now]
        for _, work in sorted(done, key=lambda each: each[0]):
            work.run(wrong)

    def refuse_during_capture(self, queues, error):
        for queue in queues:
            if queue.captured is not None:
                queue.capture_failed = True
                raise CUDARuntimeError(f"{error}: not permitted while a stream is capturing")

    def switch_process(self):
        """Another process has used the GPU, which ends the effect of a second stream."""
        self._extra_gap = 0.0

    def _wait_if_launches_block(self, queue):
        if self._machine.launches_block:
            self.wait_until(queue.ends)

    def _gap_on(self, queue, gap):
        if queue is not self.default_queue:
            self._extra_gap = SECOND_STREAM_GAP
        return gap + self._extra_gap

    def _read_the_clocks(self):
        now = self._clock.now
        self._cycles_then, self._clocks_read_at = self.cycles_at(now), now
        self._clock_hz = self._hardware.clock_hz()
        self._dram_rate = self._hardware.dram_bytes_per_second(self._clock_hz)

    def _seconds(self, work):
        """The slowest of the arithmetic, the cache and the memory decides."""
        l2_bytes = self._hardware.architecture.l2_bytes
        if work.footprint > l2_bytes:
            from_dram, self._in_l2 = work.traffic, frozenset()
        elif work.allocations <= self._in_l2:
            from_dram = 0
        else:
            both = self._in_l2 | work.allocations
            fits = sum(allocation.size for allocation in both) <= l2_bytes
            from_dram, self._in_l2 = work.footprint, both if fits else work.allocations
        cycles = max(work.cycles, work.traffic / (L2_BYTES_PER_SM_CLOCK * self._hardware.sms))
        return _within_the_watchdog(max(cycles / self._clock_hz, from_dram / self._dram_rate))


class Machine:
    """All the state of CUDA in one process."""

    def __init__(self, root):
        self.clock, self.hardware = VirtualClock(), Hardware(root)
        behaviour = self.hardware.behaviour
        self.memory = AddressSpace(self.clock, behaviour.cpu_bytes_per_second)
        self.devices = [Device(self, number) for number in range(behaviour.devices)]
        self.cupti = Cupti(lambda: self.clock.now, **behaviour.cupti)
        delay = JETSON_SENSOR_SECONDS if self.hardware.integrated else CARD_SENSOR_SECONDS
        self.power = PowerSensor(self.clock, behaviour.busy_watts, delay)
        self.launches_block = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"
        self.lock = threading.RLock()
        self.thread = _PerThread()
        self.thread.device = behaviour.current_device
        self.handles = {}
        self.works = {}
        """By all that defines a launch, so that a repeated launch is the same work."""
        self.launches = collections.Counter()
        self.builds = []

    @property
    def device(self):
        return self.devices[self.thread.device]

    @property
    def has_context(self):
        """CUDA makes the context at the first call that needs it."""
        return bool(self.handles or self.launches) or self.memory.is_used

    def new_handle(self, thing):
        handle = 0x1000 + len(self.handles)
        self.handles[handle] = thing
        return handle

    def work(self, key, make):
        if key not in self.works:
            self.works[key] = make()
        return self.works[key]


class _PerThread(threading.local):
    def __init__(self):
        self.device = 0
        self.outer_devices = []
        self.streams = {}
        self.memory_hooks = {}
        self.entered_streams = collections.defaultdict(list)


def _within_the_watchdog(seconds):
    if seconds > WATCHDOG_SECONDS:
        raise CUDARuntimeError("cudaErrorLaunchTimeout: the launch timed out and was terminated")
    return seconds
