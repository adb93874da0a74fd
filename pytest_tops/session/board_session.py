"""Manages the board during a run: the GPU lock, the clock lock, cooling, warm-up and sensors."""

from __future__ import annotations

import contextlib
import functools
import math
import statistics
import threading
from dataclasses import dataclass, field
from typing import Callable, ContextManager, Iterator, Protocol

from pytest_tops.boards import discovery, sensors, signals
from pytest_tops.boards.board import Board, BoardState, Clocks
from pytest_tops.boards.locks import GpuLock, SharedClockLock
from pytest_tops.errors import TopsError
from pytest_tops.results.measurement import Telemetry
from pytest_tops.timing.sampling import Clock
from pytest_tops.workloads.backends import Backend

STAYS_WARM_SECONDS = 5.0
NOTICEABLE_PAUSE_SECONDS = 0.5
# A reading is a dozen system calls, and each of them releases the GIL.
SENSOR_INTERVAL_SECONDS = 0.05
PEAK_POWER_QUANTILE, MIN_SHARE_OF_THE_LOAD = 0.98, 0.25


class Progress(Protocol):
    def say(self, news: str) -> None:
        """Tells the user at once."""

    def step(self, name: str) -> ContextManager[None]:
        """Shows the name of a slow step while it runs."""


@dataclass
class SensorLog:
    """What the sensors read during one measurement."""

    readings: list[sensors.Reading] = field(default_factory=list)
    over_current_events: int | None = None
    other_load: str | None = None
    response_seconds: float = 0.0

    def watts(self) -> list[float]:
        """The readings from when the sensor had followed the load."""
        first = math.ceil(self.response_seconds / SENSOR_INTERVAL_SECONDS)
        return [each.watts for each in self.readings[first:] if each.watts is not None]

    def take_readings(self) -> list[sensors.Reading]:
        """Removes and returns the readings so far. The sensors' thread may be adding more."""
        taken = self.readings[:]
        del self.readings[: len(taken)]
        return taken

    def under_load(self) -> SensorLog:
        """Leaves out the readings with nearly idle power, as while a program loads its model."""
        watts = sorted(each.watts for each in self.readings if each.watts)
        if not self.watts():
            return SensorLog(self.readings, response_seconds=self.response_seconds)
        idle, peak = watts[0], watts[int(PEAK_POWER_QUANTILE * len(watts))]
        min_watts = idle + MIN_SHARE_OF_THE_LOAD * (peak - idle)
        return SensorLog([each for each in self.readings if (each.watts or 0) >= min_watts])

    def telemetry(self) -> Telemetry:
        def summarise(name: str, statistic: Callable[[list[float]], float]) -> float | None:
            values = [value for each in self.readings if (value := getattr(each, name)) is not None]
            return float(statistic(values)) if values else None

        return Telemetry(
            gpu_clock_hz=summarise("gpu_clock_hz", statistics.median),
            memory_clock_hz=summarise("memory_clock_hz", statistics.median),
            celsius=summarise("celsius", max),
            watts=_mean_of_the_middle_half(self.watts()),
            throttling=tuple(sorted({why for each in self.readings for why in each.throttling})),
            over_current_events=self.over_current_events,
            other_load=self.other_load,
        )


class BoardSession:
    def __init__(
        self,
        board: Board,
        locks: bool,
        progress: Progress,
        clock: Clock,
        is_a_round: bool = False,
        cools: bool = True,
    ) -> None:
        """The process that starts a round holds the GPU lock for it."""
        self._is_a_round = is_a_round
        self._board, self._progress, self._clock = board, progress, clock
        self._control = board.clock_control() if locks else None
        self._sensors = board.sensors()
        self._gpu_lock = GpuLock(board.key, progress.say)
        self._gpu_lock_error: TopsError | None = None
        self._test = ""
        self._signals = contextlib.ExitStack()
        self.clocks: Clocks | None = None
        """The clock state after `hold_clocks()`; None before."""
        self._held_state: BoardState | None = None
        self._warm_until: dict[Backend, float] = {}
        self._can_cool = cools
        self._load_is_known = False
        self._other_load: str | None = None
        self._hung_sensors: set[str] = set()

    def lock_gpu(self, test: str) -> None:
        if self._gpu_lock_error:  # After one timeout, later tests fail without waiting.
            raise self._gpu_lock_error
        self._test = test
        try:
            if not self._is_a_round and self._gpu_lock.take(test):
                self._warm_until.clear()
        except TopsError as error:
            self._gpu_lock_error = error
            raise

    def unlock_gpu(self) -> None:
        self._gpu_lock.release()
        self._forget_the_load()

    def send_heartbeat(self) -> None:
        """Long work calls this often, so that the runs that wait for it do not give up."""
        self._gpu_lock.send_heartbeat()

    @property
    def response_seconds(self) -> float | None:
        """The power sensor's delay, or None if there are no sensors."""
        return self._sensors.response_seconds if self._sensors else None

    def memory_in_use(self) -> float | None:
        return self._sensors.memory_in_use() if self._sensors else None

    def hold_clocks(self) -> Clocks:
        """Raises unless the board meets its rating, or has been set up to meet it."""
        # Heat can lower the caps, which a lock would then pin. Other heat is left to each job.
        throttled = self._sensors and "heat" in self._sensors.read().throttling
        if throttled and self._board.observed_shortfall():
            self._cool_down()
        if self._control:
            self._signals.enter_context(signals.termination_as_interrupt())
            self.clocks = self._clock_lock.join(self._control, before_waiting=self.unlock_gpu)
            self.lock_gpu(self._test)
        else:
            shortfall = self._board.observed_shortfall()
            if shortfall:
                raise shortfall
            self.clocks = self._board.clocks()
        self._held_state = self._board.state()
        return self.clocks

    def close(self) -> str | None:
        """Restores the clocks if no other run needs them. Returns the reason if it cannot."""
        failure = None
        # The run is ending anyway, so another signal must not stop it from writing its reports.
        with self._signals, contextlib.suppress(KeyboardInterrupt), signals.uninterrupted():
            try:
                if self._control:
                    self._clock_lock.leave()
            except TopsError as error:
                failure = str(error)
            self.unlock_gpu()
        return failure

    def get_ready(self, backend: Backend | None = None, *, cool: bool = True) -> None:
        """Lets the board cool, looks for other load on the GPU, and then warms `backend` up."""
        start = self._clock()
        if cool:
            self._cool_down()
        if self._sensors and not self._load_is_known:
            self._other_load, self._load_is_known = sensors.other_load(self._sensors), True
        if self._clock() > start + NOTICEABLE_PAUSE_SECONDS:
            self._warm_until.clear()
        if backend:
            self.warm_up(backend)

    def warm_up(self, backend: Backend) -> None:
        if backend not in self._warm_until or self._clock() > self._warm_until[backend]:
            with self._progress.step("warming up"):
                backend.warm_up()
            self._warm_until[backend] = self._clock() + STAYS_WARM_SECONDS

    @contextlib.contextmanager
    def sampling_sensors(self, backend: Backend) -> Iterator[SensorLog]:
        """Wraps a measurement on `backend`. Raises if the clocks change before it ends."""
        self._require_the_same_clocks()
        log = SensorLog(other_load=self._other_load, response_seconds=self.response_seconds or 0)
        with sample_during(self._sensors, log) if self._sensors else contextlib.nullcontext():
            yield log
        self._warm_until[backend] = self._clock() + STAYS_WARM_SECONDS
        self._forget_the_load()
        for name in sorted(set(self._sensors.hung() if self._sensors else ()) - self._hung_sensors):
            self._progress.say(f"the {name} sensor does not answer, so the results lack it")
            self._hung_sensors.add(name)
        self._require_the_same_clocks()

    @functools.cached_property
    def _clock_lock(self) -> SharedClockLock:
        return SharedClockLock(
            self._board.key, discovery.restorer(self._board.key), self._progress.say
        )

    def _forget_the_load(self) -> None:
        # A round checks the load only once. Its idle parent would make each check take seconds.
        self._load_is_known &= self._is_a_round

    def _cool_down(self) -> None:
        if self._sensors and self._can_cool:
            self._can_cool = sensors.cool_down(self._sensors, self._progress.say)

    def _require_the_same_clocks(self) -> None:
        if self.clocks and self._held_state:
            held, now = self._held_state, self._board.state()
            if now.mode != held.mode or (held.locked and not now.locked):
                raise TopsError(
                    f"something else changed the clocks during this run, from "
                    f"'{self.clocks.description}' to '{self._board.clocks().description}'"
                )


@contextlib.contextmanager
def polling(read: Callable[[], None], interval_seconds: float) -> Iterator[None]:
    """Calls `read` at intervals, in a thread, until the block ends."""
    done = threading.Event()

    def poll() -> None:
        while not done.wait(interval_seconds):
            read()

    thread = threading.Thread(target=poll, name="pytest-tops sensors", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


@contextlib.contextmanager
def sample_during(source: sensors.Sensors, log: SensorLog) -> Iterator[None]:
    """Reads the sensors into `log` until the block ends."""
    events_before = source.over_current_events()
    with polling(lambda: log.readings.append(source.read()), SENSOR_INTERVAL_SECONDS):
        yield
    if not log.readings:  # The work was shorter than one interval.
        log.readings.append(source.read())
    events = source.over_current_events()
    if events is not None and events_before is not None:
        log.over_current_events = max(events - events_before, 0)


def _mean_of_the_middle_half(values: list[float]) -> float | None:
    """The GPU idles while the work starts, and those readings must not count."""
    quarter = len(values) // 4
    return statistics.fmean(sorted(values)[quarter : len(values) - quarter]) if values else None
