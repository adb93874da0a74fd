"""Each module's memory and device-tree names. The catalogue has only what a peak needs."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from pytest_tops.devices import Device

# The 4 GB TX2 has slower memory than the 8 GB one, and shares its entry in the catalogue.
TX2_4GB_BYTES_PER_SECOND = 51.2e9


class Facts(NamedTuple):
    memory_gb: tuple[int, ...] = ()
    bus_bits: int | None = None
    tree_names: tuple[str, ...] = ()
    """The names that older device trees have in place of a part number."""


_FACTS = {
    "nano": Facts((2, 4), 64, ("jetson-nano", "p3450-0000", "p3450-0002", "p3541-0000")),
    "tx1": Facts((4,), 64, ("jetson-cv", "p2371-2180")),
    "tx2": Facts((4, 8), 128, ("quill", "lightning", "p2771-0000", "p2771-0888")),
    "tx2i": Facts((8,), 128, ("storm",)),
    "tx2-nx": Facts((4,), 128),
    "xavier-nx": Facts((8, 16), 128),
    "agx-xavier": Facts((8, 16, 32, 64), 256, ("jetson-xavier", "p2972-0000", "p2972-0006")),
    "agx-xavier-industrial": Facts((32,), 256, ("jetson-xavier-industrial",)),
    "orin-nano-4gb": Facts((4,), 64),
    "orin-nano-8gb": Facts((8,), 128),
    "orin-nx-8gb": Facts((8,), 128),
    "orin-nx-16gb": Facts((16,), 128),
    "agx-orin-32gb": Facts((32,), 256),
    "agx-orin-64gb": Facts((32, 64), 256),
    "agx-orin-industrial": Facts((64,), 256),
    "thor-t4000": Facts((64,), 256),
    "thor-t5000": Facts((128,), 256),
}


def facts_of(module: str) -> Facts:
    return _FACTS.get(module, Facts())


def memory_clock_hz(device: Device) -> float | None:
    """Returns the memory clock that gives the rated bandwidth, at two transfers per clock."""
    bus_bits = facts_of(device.module).bus_bits
    if not (bus_bits and device.bytes_per_second):
        return None
    return round(device.bytes_per_second / (2 * bus_bits / 8), -6)


def with_memory_of(device: Device, memory_bytes: int | None) -> Device:
    if device.module == "tx2" and device.bytes_per_second and 0 < (memory_bytes or 0) <= 4 << 30:
        rated = min(device.bytes_per_second, TX2_4GB_BYTES_PER_SECOND)
        return replace(device, bytes_per_second=rated)
    return device
