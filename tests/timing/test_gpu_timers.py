"""The choice of method, against a GPU that is only arithmetic."""

import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tops.errors import TopsError
from pytest_tops.timing.event_timer import BatchTiming, checked_clock
from pytest_tops.timing.gpu import GpuTimers

CLOCK = 1e9
EVENTS, LAUNCH, GAP, WAKING = 2e-6, 5e-6, 1e-6, 8e-6


class SimulatedGpu:
    def __init__(self):
        self.log = []
        self.overhead, self.sleeps = 0.0, False
        self._clear()

    def _clear(self):
        self.host = self.stream = self.elsewhere = 0.0
        self.waited = False

    def kernel(self, seconds, *, on_the_stream=True, waits=False):
        self.log.append("kernel")
        self.host += LAUNCH + seconds * waits
        self.stream += (seconds + GAP) * on_the_stream
        self.elsewhere += seconds * (not on_the_stream)
        self.waited |= waits

    def synchronize(self):
        self.log.append("drain")

    def time_batch(self, enqueue, hold_seconds):
        self._clear()
        enqueue()
        stream = EVENTS + self.stream
        host = self.host + self.overhead
        waking = WAKING + 100e-6 * (self.sleeps and hold_seconds + stream > 3e-3)
        in_time = host < hold_seconds and not self.waited
        return BatchTiming(
            host, in_time, stream, stream + self.elsewhere + waking, stream, (CLOCK,)
        )

    def capture(self, enqueue):
        self._clear()
        enqueue()
        seconds = self.stream - GAP * round(self.host / LAUNCH)
        return lambda: self.kernel(seconds - GAP)


@pytest.fixture
def gpu():
    return SimulatedGpu()


@pytest.fixture
def timers(gpu):
    return GpuTimers(gpu, lambda: None, time.perf_counter)


@pytest.mark.parametrize(("method", "seconds"), [("graph", 2e-6), ("eager", 3e-6)])
def test_short_kernels_are_batched_so_that_events_and_host_time_vanish(
    gpu, timers, method, seconds
):
    timer = timers.timer_for(lambda: gpu.kernel(2e-6), method)
    assert timer.method == method
    assert timer.take() == (pytest.approx(seconds, rel=0.01), CLOCK)


@pytest.mark.parametrize("method", ["graph", "eager"])
def test_a_slow_host_that_sleeps_while_it_waits_keeps_the_clock_reading(gpu, timers, method):
    gpu.overhead, gpu.sleeps = 2e-3, True
    timer = timers.timer_for(lambda: gpu.kernel(8e-3), method)
    assert (timer.method, timer.take().clock_hz) == (method, CLOCK)


@pytest.mark.parametrize("how", [{"waits": True}, {"on_the_stream": False}])
def test_work_that_cannot_be_held_is_drained_and_has_no_clock(gpu, timers, how):
    timer = timers.timer_for(lambda: gpu.kernel(1e-3, **how), "eager")
    assert timer.method == "drained"
    assert timer.take() == (pytest.approx(1e-3, rel=0.01), None)
    with pytest.raises(TopsError, match="cannot be captured"):
        timers.timer_for(lambda: gpu.kernel(1e-3, **how), "graph")


@pytest.mark.parametrize("method", ["eager", "graph", "drained", "end-to-end"])
def test_a_callable_that_launches_nothing_is_refused(timers, method):
    with pytest.raises(TopsError, match="launched no work"):
        timers.timer_for(lambda: None, method)


@pytest.mark.parametrize("method", ["eager", "drained", "end-to-end"])
def test_set_up_runs_and_drains_before_every_single_call(gpu, timers, method):
    timer = timers.timer_for(lambda: gpu.kernel(1e-5), method, lambda: gpu.log.append("set-up"))
    gpu.log.clear()
    timer.take()
    assert gpu.log == ["set-up", "drain", "kernel", *["drain"] * (method == "end-to-end")]


def test_autotuning_finds_the_fastest(gpu, timers):
    assert timers.fastest_of([lambda s=s: gpu.kernel(s) for s in (3e-4, 2e-4, 2.1e-4)]) == 1


@pytest.mark.parametrize("stalled", range(8))
def test_one_stall_changes_neither_the_batches_nor_the_hold_of_tuning(gpu, timers, stalled):
    time_batch, holds = gpu.time_batch, []

    def stalling(enqueue, hold_seconds):
        holds.append(hold_seconds)
        timing = time_batch(enqueue, hold_seconds)
        stall = 0.1 * (len(holds) == stalled + 1)
        host, stream = timing.host_seconds + stall, timing.stream_seconds + stall
        return replace(timing, host_seconds=host, stream_seconds=stream)

    gpu.time_batch = stalling
    assert timers.fastest_of([lambda s=s: gpu.kernel(s) for s in (3e-6, 2e-6, 4e-6)]) == 1
    assert 20 * LAUNCH < holds[-1] < 1e-3
    assert len(gpu.log) > 3 * 7 * 20


GOOD = BatchTiming(1e-4, True, 4e-3, 4.1e-3, 4.01e-3, (CLOCK,) * 8)


@pytest.mark.parametrize(
    ("batch", "reported", "believed"),
    [
        (GOOD, None, True),
        (GOOD, 1.01 * CLOCK, True),
        (GOOD, 1.3 * CLOCK, False),  # The counters stopped while the GPU idled.
        (replace(GOOD, stamped_seconds=2.46e-3), None, False),  # A Nano's slow timer.
        (replace(GOOD, queued_in_time=False), None, False),
        (replace(GOOD, stamped_seconds=None, stamped_clocks_hz=()), None, False),
        (replace(GOOD, stream_seconds=1e-5, stamped_seconds=1.2e-5), None, False),
    ],
)
def test_a_clock_reading_counts_only_if_others_confirm_it(batch, reported, believed):
    assert checked_clock(batch, reported) == (CLOCK if believed else None)


def clock_of(sms_by_megahertz, reported=None):
    clocks = tuple(1e6 * mhz for mhz, sms in sms_by_megahertz.items() for _ in range(sms))
    hz = checked_clock(replace(GOOD, stamped_clocks_hz=clocks), reported)
    return hz and hz / 1e6


@pytest.mark.parametrize(
    ("sms_by_megahertz", "megahertz"),
    [
        # As read on an H100: tensor work on 8 SMs, on most of them, and on all at the power limit.
        ({1842: 16, 2070: 116}, 1842),
        ({1860: 96, 1977: 36}, 1860),
        ({1572: 16, 1575: 64, 1581: 18, 1596: 16, 1602: 18}, 1575),
        ({600: 100, 1980: 32}, None),
        ({-5: 132}, None),
    ],
)
def test_the_clock_is_that_of_the_sms_that_did_the_work(sms_by_megahertz, megahertz):
    assert clock_of(sms_by_megahertz) == megahertz


def test_a_jetsons_gated_sm_does_not_discard_a_reading_that_the_board_confirms():
    assert clock_of({500: 1, 918: 7}, reported=918e6) == 918


@given(st.floats(1801, 2200), st.integers(1, 131))
def test_idle_sms_never_make_the_clock_jump(idle, busy):
    before, after = (clock_of({1800: busy, mhz: 132 - busy}) for mhz in (idle, idle + 1))
    assert abs(after - before) <= 1.001
    assert 1800 <= after <= 1836.001
