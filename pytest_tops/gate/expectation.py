"""What a test declares: floors, tolerances and limits, each one value or a map by device."""

from __future__ import annotations

import functools
import math
import re
from dataclasses import dataclass
from typing import Any, Callable, Collection, Mapping, NamedTuple

from pytest_tops.devices import Device
from pytest_tops.errors import TopsError, is_number, one_of, unknown_name
from pytest_tops.results.metrics import KERNELS, METRICS, SECONDS
from pytest_tops.results.run import FLOORS, Entry

KEYWORDS = (*FLOORS, "tolerance", "gate", "limit", "rounds")
MAX_ROUNDS = 100
DEFAULT_TOLERANCE = 0.02
MAX_LIMIT = 1e30


def tolerance_of(entry: Entry) -> float:
    """The test's tolerance comes first, then the run's, and then the default."""
    choices = (entry.test_tolerance, entry.run_tolerance, DEFAULT_TOLERANCE)
    return next(choice for choice in choices if choice is not None)


def fraction(what: str, value: object) -> float:
    """Reads 0.5, "0.5" or "50%". A bare 50 is refused, since a bare 1 could mean either."""
    number, percent = math.nan, False
    if is_number(value) or isinstance(value, str):
        text = str(value).strip()
        percent = text.endswith("%")
        try:
            number = round(float(text[:-1]) / 100, 12) if percent else float(text)
        except ValueError:
            number = math.nan
    # A floor of 1 asks for the whole peak; a tolerance of 1 would let everything through.
    if 0 <= number < 1 or (number == 1 and what != "tolerance"):
        return number
    if 1 <= number <= 100 and not percent and (number < 100 or what != "tolerance"):
        meant = f"{number / 100:.2f}" if number.is_integer() else f"{number / 100:g}"
        raise TopsError(
            f"{what} is a fraction, not {value}: did you mean {meant} or '{number:g}%'?"
        )
    raise TopsError(f"{what} must be a fraction between 0 and 1, or a percentage, not {value!r}")


@dataclass(frozen=True)
class PerDevice:
    what: str
    values: Mapping[str, float]

    @classmethod
    def read(
        cls,
        what: str,
        value: object,
        device_names: Collection[str],
        parse: Callable[[str, object], float] = fraction,
    ) -> PerDevice:
        if not isinstance(value, Mapping):
            return cls(what, {"default": parse(what, value)})
        values = {
            one_of("device", name, (*device_names, "default")): parse(what, number)
            for name, number in value.items()
        }
        if len(values) < len(value):
            raise TopsError(f"{what} names a device twice: {', '.join(value)}")
        return cls(what, values)

    def on(self, device: Device) -> float:
        for name in (*device.names, "default"):
            if name in self.values:
                return self.values[name]
        raise TopsError(
            f"{self.what} has no value for {device.name}: add one of "
            f"{', '.join(device.names)} or default to its map"
        )


class Requirements(NamedTuple):
    """The values of an `Expectation` for one device."""

    floors: dict[str, float]
    tolerance: float | None
    gate: dict[str, float]
    limits: dict[str, float]
    rounds: int | None = None

    def over(self, defaults: Requirements) -> Requirements:
        """Adds the defaults for the metrics that these requirements do not name."""
        gate = {**defaults.gate, **self.gate}
        if self.tolerance is not None:
            gate.pop(SECONDS.name, None)
        limits = {**defaults.limits, **self.limits}
        limits = {name: limit for name, limit in limits.items() if limit is not False}
        return self._replace(gate=gate, limits=limits, rounds=self.rounds or defaults.rounds)


@dataclass(frozen=True)
class Expectation:
    """A test's marker, or the config's keys of the same names. It is valid on any device."""

    floors: Mapping[str, PerDevice]
    tolerance: PerDevice | None
    gate: Mapping[str, PerDevice]
    limits: Mapping[str, PerDevice]
    rounds: PerDevice | None = None

    @classmethod
    def read(cls, keywords: Mapping[str, object], devices: Collection[str]) -> Expectation:
        for keyword in keywords:
            if keyword not in KEYWORDS:
                raise unknown_name("marker keyword", keyword, KEYWORDS)
        fractions = {
            key: PerDevice.read(key, value, devices)
            for key, value in keywords.items()
            if key not in ("gate", "limit", "rounds")
        }
        tolerance = fractions.pop("tolerance", None)
        gate = _by_metric("gate", keywords.get("gate", {}), devices, metric_tolerance)
        limits = _by_metric("limit", keywords.get("limit", {}), devices, _limit)
        rounds = keywords.get("rounds")
        counts = None if rounds is None else PerDevice.read("rounds", rounds, devices, _rounds)
        return cls(fractions, tolerance, gate, limits, counts)

    def on(self, device: Device) -> Requirements:
        floors, gate, limits = (
            {name: value.on(device) for name, value in values.items()}
            for values in (self.floors, self.gate, self.limits)
        )
        tolerance = self.tolerance.on(device) if self.tolerance else None
        # `tolerance` comes first, so that its flag overrides the config's gate.
        if tolerance is not None:
            gate.pop(SECONDS.name, None)
        elif gate.get(SECONDS.name, False) is not False:
            tolerance = gate.pop(SECONDS.name)
        rounds = int(self.rounds.on(device)) if self.rounds else None
        return Requirements(floors, tolerance, gate, limits, rounds)


def _by_metric(
    keyword: str,
    values: object,
    devices: Collection[str],
    parse: Callable[[str, str, object], float],
) -> dict[str, PerDevice]:
    """`parse` gets the metric's name, the words for an error message, and one value."""
    if not isinstance(values, Mapping):
        raise TopsError(
            f"{keyword} must map metrics, such as tail_seconds, to values: not {values!r}"
        )
    known = [metric.name for metric in METRICS]
    names = {one_of("metric", name, known): value for name, value in values.items()}
    if len(names) < len(values):
        raise TopsError(f"{keyword} names a metric twice: {', '.join(values)}")
    return {
        name: PerDevice.read(
            f"{keyword} for {name}", value, devices, functools.partial(parse, name)
        )
        for name, value in names.items()
    }


def metric_tolerance(metric: str, what: str, value: object) -> float:
    if value is False:
        return False
    # Time's tolerance is a loss of speed. Any other metric can more than double.
    percent = (
        re.fullmatch(r"\s*(\d{1,6}(\.\d*)?)\s*%\s*", value) if isinstance(value, str) else None
    )
    if percent and metric not in (SECONDS.name, KERNELS.name):
        return round(float(percent[1]) / 100, 12)
    try:
        return fraction("tolerance", value)
    except TopsError as error:
        raise TopsError(f"{what} must be a tolerance, or false: {error}") from None


def _rounds(what: str, value: object) -> float:
    if re.fullmatch(r"\s*[0-9]{1,3}\s*", str(value)) and 1 <= int(str(value)) <= MAX_ROUNDS:
        return int(str(value))
    raise TopsError(f"{what} must be a whole number from 1 to {MAX_ROUNDS}, not {value!r}")


def _limit(metric: str, what: str, value: Any) -> float:
    if value is False:
        return False
    if is_number(value) and 0 < abs(value) < MAX_LIMIT:
        return float(value)
    raise TopsError(f"{what} must be a number other than 0, in the metric's unit, not {value!r}")
