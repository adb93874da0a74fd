"""One piece of work with its timing and sensor readings, compared with the device's peak."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Literal, Mapping, NamedTuple

from pytest_tops.devices import Peak
from pytest_tops.results.fingerprint import Fingerprint
from pytest_tops.results.timing import Samples, Timing

Better = Literal["lower", "higher"]
Bound = Literal["compute", "memory", "unknown"]
# Every GPU's ridge point lies between these, in operations per byte. They are used if no peak is
# known.
MIN_RIDGE, MAX_RIDGE = 0.5, 1200
# A profiler may give operations as a rounded rate, so two counts of the same work can differ.
COUNTING_ERROR = 0.001
MAX_KERNELS = 24
VALUE = "value"
"""The name of the only metric of an entry from `tops.metric`."""
_IDENTITY = ("kind", "dtype", "sparse", "ops", "bytes")


class MetricValue(NamedTuple):
    value: float
    unit: str
    better: Better


@dataclass(frozen=True)
class KernelTime:
    """All launches of one kernel, or all copies in one direction, in one call of the work."""

    name: str
    seconds: float
    count: int = 1


@dataclass(frozen=True)
class Placement:
    """How TensorRT has divided a network between a DLA and the GPU."""

    dla_nodes: int
    """One node can hold many layers."""
    gpu_layers: tuple[str, ...]


@dataclass(frozen=True)
class SoakPoint:
    """One of the equal parts of a soak."""

    at_seconds: float
    """When it ended."""
    seconds: float
    """The mean time of one call."""
    gpu_clock_hz: float | None = None
    celsius: float | None = None
    watts: float | None = None


@dataclass(frozen=True)
class Soak:
    first_minute_seconds: float
    """The mean time of one call at the start."""
    throttled_after_seconds: float | None
    """None if the sensors showed no throttling for heat."""
    total_joules: float | None
    points: tuple[SoakPoint, ...]


@dataclass(frozen=True)
class Telemetry:
    """A sensor that is missing or unreadable is None."""

    gpu_clock_hz: float | None = None
    """The median of what the system reports, which can miss fast throttling."""
    memory_clock_hz: float | None = None
    celsius: float | None = None
    """The highest reading."""
    watts: float | None = None
    """The mean power of the whole module or card."""
    throttling: tuple[str, ...] = ()
    """What held the clock down at any time: "heat", "power" or "hardware"."""
    over_current_events: int | None = None
    other_load: str | None = None
    """What else was seen to use the GPU."""

    @property
    def throttled_abnormally(self) -> bool:
        """Whether heat or the hardware slowed the GPU. A power limit is normal under load."""
        return not {"heat", "hardware"}.isdisjoint(self.throttling)

    @property
    def may_hide_throttling(self) -> bool:
        """Whether the hardware may have run below `gpu_clock_hz`."""
        return bool(self.throttling or self.over_current_events)


@dataclass(frozen=True)
class Workload:
    kind: str
    """The `tops` method that measured it."""
    dtype: str | None = None
    sparse: bool = False
    ops: float | None = None
    bytes: float | None = None
    parameters: Mapping[str, int | str] = field(default_factory=dict)
    tuning: Mapping[str, int | str] = field(default_factory=dict)
    """The choices that the test left to us. A gated run makes the same choices again.

    The exception is "algorithm", which a library chooses anew in each run.
    """
    reach: float | None = None
    """The share of the device's peak that our kernel's instruction can reach, if it is under 1."""
    occupancy: float | None = None
    """The share of an SM's threads that our kernel can keep resident."""

    def differences(self, new: Workload) -> dict[str, tuple[object, object]]:
        """The old and new value of each field that differs. Empty means the same work."""
        before, after = (
            {**each.parameters, **{name: getattr(each, name) for name in _IDENTITY}}
            for each in (self, new)
        )
        if new.kind == "record" and math.isclose(
            self.ops or 0, new.ops or 0, rel_tol=COUNTING_ERROR
        ):
            before["ops"] = new.ops
        found = differences(before, after)
        if self.kind == new.kind == "run":  # A program does not print each option in every run.
            return {name: pair for name, pair in found.items() if name in before and name in after}
        return found


@dataclass(frozen=True)
class Measurement:
    """What each `tops` method returns. A figure that cannot be known is None."""

    samples: Samples = field(repr=False)
    # The rest is for this package alone; the properties below are the public view of it.
    workload: Workload
    timing: Timing
    peak: Peak | None = None
    peak_bytes_per_second: float | None = None
    telemetry: Telemetry = field(default_factory=Telemetry)
    metrics: Mapping[str, MetricValue] = field(default_factory=dict)
    output: Fingerprint | None = field(default=None, repr=False)
    noise: Mapping[str, float] = field(default_factory=dict, repr=False)
    """The noise of each metric that is a percentile, as a fraction of its value."""
    kernels: tuple[KernelTime, ...] = field(default=(), repr=False)
    """The kernels, or a program's layers, that take the most time, longest first."""
    placement: Placement | None = field(default=None, repr=False)
    soak: Soak | None = field(default=None, repr=False)

    @property
    def seconds(self) -> float:
        """The median time of one call."""
        return self.timing.seconds.median

    @property
    def tail_seconds(self) -> float | None:
        """The 99th percentile of single calls."""
        return value_of(self, "tail_seconds") or self.timing.tail_seconds

    @property
    def kernel_seconds(self) -> float | None:
        """The durations of one call's kernels and copies, summed."""
        return value_of(self, "kernel_seconds")

    @property
    def wall_seconds(self) -> float | None:
        """The 1st percentile of single calls, by the host's clock until the GPU is idle."""
        return value_of(self, "wall_seconds")

    @property
    def first_call_seconds(self) -> float | None:
        return value_of(self, "first_call_seconds")

    @property
    def memory_bytes(self) -> float | None:
        """The peak memory that the work adds, from before its first call."""
        return value_of(self, "memory_bytes")

    @property
    def joules(self) -> float | None:
        """The energy of one call, for the whole module or card."""
        return value_of(self, "joules")

    @property
    def occupancy(self) -> float | None:
        """The theoretical occupancy, for our own compute kernels."""
        return self.workload.occupancy

    @property
    def clock_hz(self) -> float | None:
        """The median SM clock observed while the work ran."""
        return self.timing.clock_hz.median if self.timing.clock_hz else None

    @property
    def ops_per_second(self) -> float | None:
        return _ratio(self.workload.ops, self.seconds)

    @property
    def bytes_per_second(self) -> float | None:
        return _ratio(self.workload.bytes, self.seconds)

    @property
    def ops_per_joule(self) -> float | None:
        # A user's work can leave the GPU idle between samples, which lowers their mean power.
        if self.joules or (self.workload.kind == "measure" and "wall_seconds" in self.metrics):
            return _ratio(self.workload.ops, self.joules)
        watts = self.telemetry.watts
        return _ratio(self.ops_per_second, watts) if watts and watts > 0 else None

    @property
    def sol(self) -> float | None:
        """Achieved over peak: of operations when they are counted, else of memory bandwidth."""
        return _bandwidth_share(self) if self.workload.ops is None else _compute_share(self)

    @property
    def efficiency(self) -> float | None:
        """`sol` at the observed clock. For bandwidth it equals `sol`, whatever the SM clock."""
        if self.timing.cycles is None:
            return None
        if self.workload.ops is None:
            return self.sol
        if self.peak is None:
            return None
        ops_per_cycle = self.workload.ops / self.timing.cycles.median
        return ops_per_cycle / (self.peak.sms * self.peak.ops_per_clock)

    @property
    def roof(self) -> float | None:
        """Achieved over the lower of the roofline's two limits."""
        if self.workload.ops is None or self.workload.bytes is None:
            return self.sol
        compute, bandwidth = _compute_share(self), _bandwidth_share(self)
        return None if compute is None or bandwidth is None else max(compute, bandwidth)


def value_of(measurement: Measurement, metric: str) -> float | None:
    found = measurement.metrics.get(metric)
    return found and found.value


def is_timed(measurement: Measurement) -> bool:
    """False for a number from `tops.metric`, whose `seconds` is NaN."""
    return measurement.workload.kind != "metric"


def is_a_program(measurement: Measurement) -> bool:
    """True for a result of `tops.run`."""
    return measurement.workload.kind == "run"


def part_name(measurement: Measurement) -> str:
    """What messages call the items of `kernels`. For a program, these are an engine's layers."""
    return "layer" if is_a_program(measurement) else "kernel"


def speed_change(old: Measurement, new: Measurement) -> float | None:
    """-0.1 is a tenth slower. None means that the two did not time the same work."""
    comparable = is_timed(old) and not old.workload.differences(new.workload)
    return old.seconds / new.seconds - 1 if comparable else None


def algorithm_change(old: Measurement, new: Measurement) -> str:
    """As "WINOGRAD -> FFT". It is empty unless a library, or our tuning, has chosen another."""
    before, after = (_algorithm(each.workload.tuning) for each in (old, new))
    return f"{before} -> {after}" if before and after and before != after else ""


def _algorithm(tuning: Mapping[str, int | str]) -> str:
    name, splits = tuning.get("algorithm", tuning.get("tiling", "")), tuning.get("splits", 1)
    return str(name) if splits == 1 else f"{name} in {splits} parts"


def differences(
    old: Mapping[str, object], new: Mapping[str, object]
) -> dict[str, tuple[object, object]]:
    names = sorted({*old, *new})
    return {
        name: (old.get(name), new.get(name)) for name in names if old.get(name) != new.get(name)
    }


def bound_of(measurement: Measurement) -> Bound:
    """The limit of the roofline that the work reaches first."""
    if measurement.workload.ops is None:
        return "unknown" if measurement.workload.bytes is None else "memory"
    if measurement.workload.bytes is None:
        return "compute"
    compute, bandwidth = _compute_share(measurement), _bandwidth_share(measurement)
    if compute is not None and bandwidth is not None:
        return "compute" if compute >= bandwidth else "memory"
    intensity = measurement.workload.ops / measurement.workload.bytes
    if intensity < MIN_RIDGE:
        return "memory"
    return "compute" if intensity > MAX_RIDGE else "unknown"


def _compute_share(measurement: Measurement) -> float | None:
    peak = measurement.peak
    return _ratio(measurement.ops_per_second, peak.ops_per_second if peak else None)


def _bandwidth_share(measurement: Measurement) -> float | None:
    return _ratio(measurement.bytes_per_second, measurement.peak_bytes_per_second)


def _ratio(top: float | None, bottom: float | None) -> float | None:
    return None if top is None or bottom is None else top / bottom
