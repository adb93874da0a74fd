"""A GPU through NVML, found by UUID, since NVML's numbering ignores CUDA_VISIBLE_DEVICES."""

from __future__ import annotations

from typing import Any

import pynvml

from pytest_tops.boards import driver
from pytest_tops.boards.sensors import Reading, TimeLimit

POWER_NOW = 186  # NVML_FI_DEV_POWER_INSTANT
# These are the bits of nvmlClocksThrottleReasons.
SW_POWER_CAP, HW_SLOWDOWN, SW_THERMAL, HW_THERMAL, HW_POWER_BRAKE = 0x4, 0x8, 0x20, 0x40, 0x80
THROTTLE_BITS = {"heat": SW_THERMAL | HW_THERMAL, "power": SW_POWER_CAP | HW_POWER_BRAKE}


class Nvml:
    """Each query returns None if the library, the card or the feature is missing."""

    response_seconds = 0.1

    def __init__(self, uuid: str) -> None:
        self.uuid = uuid
        self._limit = TimeLimit()
        try:
            pynvml.nvmlInit()
            self.handle = pynvml.nvmlDeviceGetHandleByUUID(uuid)
            self.driver_version: str | None = pynvml.nvmlSystemGetDriverVersion()
        except pynvml.NVMLError:
            self.handle = self.driver_version = None

    def top_clock_hz(self) -> float | None:
        return _scaled(self._query_with_time_limit("MaxClockInfo", pynvml.NVML_CLOCK_SM), 1e6)

    def clock_hz(self) -> float | None:
        return _scaled(self._query_with_time_limit("ClockInfo", pynvml.NVML_CLOCK_SM), 1e6)

    def read(self) -> Reading:
        query = self._query
        values = self._limit.read_all(
            {
                "GPU clock": lambda: query("ClockInfo", pynvml.NVML_CLOCK_SM),
                "memory clock": lambda: query("ClockInfo", pynvml.NVML_CLOCK_MEM),
                "temperature": lambda: query("Temperature", pynvml.NVML_TEMPERATURE_GPU),
                "power": self._milliwatts,
                "throttling": lambda: query("CurrentClocksThrottleReasons"),
            }
        )
        reasons = values.get("throttling") or 0
        throttling = tuple(cause for cause, bits in THROTTLE_BITS.items() if reasons & bits)
        # NVML also sets HW_SLOWDOWN with the two reasons that are more specific.
        if reasons & HW_SLOWDOWN and not reasons & (HW_THERMAL | HW_POWER_BRAKE):
            throttling += ("hardware",)
        return Reading(
            gpu_clock_hz=_scaled(values.get("GPU clock"), 1e6),
            memory_clock_hz=_scaled(values.get("memory clock"), 1e6),
            celsius=_scaled(values.get("temperature"), 1),
            watts=_scaled(values.get("power"), 1e-3),
            throttling=throttling,
        )

    def memory_in_use(self) -> float | None:
        memory = self._query_with_time_limit("MemoryInfo")
        return None if memory is None else float(memory.used)

    def throttle_celsius(self) -> float | None:
        threshold = pynvml.NVML_TEMPERATURE_THRESHOLD_SLOWDOWN
        return _scaled(self._query_with_time_limit("TemperatureThreshold", threshold), 1)

    def over_current_events(self) -> int | None:
        return None

    def load(self) -> float | None:
        # Processes are counted, since in a container NVML knows this one by another id.
        # NVML lists this process only after the process has created a CUDA context.
        lists = (
            self._query_with_time_limit("ComputeRunningProcesses"),
            self._query_with_time_limit("GraphicsRunningProcesses"),
        )
        if sum(len(processes or ()) for processes in lists) == 1 and driver.has_context():
            return None
        rates = self._query_with_time_limit("UtilizationRates")
        return None if rates is None else float(rates.gpu) / 100

    def hung(self) -> list[str]:
        return self._limit.hung()

    def _milliwatts(self) -> Any:
        # From Ampere on, PowerUsage is the mean of the last second, and a measurement is shorter.
        fields = self._query("FieldValues", [POWER_NOW])
        if fields is not None and fields[0].nvmlReturn == pynvml.NVML_SUCCESS:
            return fields[0].value.uiVal
        return self._query("PowerUsage")

    def _query_with_time_limit(self, what: str, *arguments: object) -> Any:
        return self._limit.read(f"nvmlDeviceGet{what}", lambda: self._query(what, *arguments))

    def _query(self, what: str, *arguments: object) -> Any:
        if self.handle is None:
            return None
        try:
            return getattr(pynvml, f"nvmlDeviceGet{what}")(self.handle, *arguments)
        except pynvml.NVMLError:
            return None


def _scaled(value: int | None, unit: float) -> float | None:
    return float(value * unit) if value else None
