"""Restores a Jetson to the state in the journal. It is safe to run after any step of a lock."""

from __future__ import annotations

from pathlib import Path
from typing import Callable

from pytest_tops.boards.board import megahertz, same_clock
from pytest_tops.boards.jetson.devfreq import Devfreq
from pytest_tops.boards.jetson.modes import Mode, read_modes
from pytest_tops.boards.jetson.sensors import JetsonSensors
from pytest_tops.boards.jetson.tools import STORE, Tools
from pytest_tops.boards.journal import Record
from pytest_tops.boards.sysfs import boot_id, read_text
from pytest_tops.boards.waiting import wait_until_clear
from pytest_tops.errors import TopsError


def restore_clocks(root: Path, record: Record) -> None:
    tools = Tools(root)
    modes = {mode.name: mode for mode in read_modes(root)}
    earlier = modes.get(record.earlier_mode) if record.earlier_mode != record.mode else None
    if record.boot != boot_id(root):
        # The reboot ended the lock but kept our mode. Undo it, unless somebody has set another.
        our_mode = modes.get(record.mode)
        if earlier and our_mode and tools.mode_id() == our_mode.id:
            tools.set_mode(earlier)
            _raise_if(_wrong_mode(tools, earlier))
        return

    tools.wait_for_old_commands()
    failures: list[str] = []

    def attempt(step: Callable[[], None]) -> None:
        # If one step fails, the others must still run.
        try:
            step()
        except TopsError as error:
            failures.append(str(error))

    # Unlock first, since a cap cannot be set below a pinned minimum.
    attempt(tools.restore)
    if earlier:
        attempt(lambda: tools.set_mode(earlier))
        if difference_from_store(root, tools):  # A mode sets minimums of its own.
            attempt(tools.restore)
    fault = wait_until_clear(
        lambda: (
            difference_from_store(root, tools)
            or _wrong_mode(tools, earlier)
            or _wrong_cap(root, record)
        )
    )
    if fault is None and tools.show().memory_locked and not record.memory_was_locked:
        fault = "the memory clock is still locked"
    _raise_if(fault and "; ".join((*dict.fromkeys(failures), fault)))


def difference_from_store(root: Path, tools: Tools) -> str | None:
    stored = tools.stored()
    if not any("devfreq" in name and name.endswith("/min_freq") for name in stored):
        return f"/{STORE} is missing, unreadable or lacks the GPU's clock"
    for name, value in stored.items():
        now = read_text(root / name)
        if now is None or now == value:
            continue
        is_a_clock = "min_freq" in name and now.isdecimal()
        if not (is_a_clock and _is_throttled(root, int(now), int(value))):
            return f"/{name} is {now}, not {value} as stored"
    return None


def _is_throttled(root: Path, now: int, before: int) -> bool:
    """Whether heat explains that a limit is lower than it was."""
    return now < before and JetsonSensors(root).is_throttled()


def _wrong_mode(tools: Tools, earlier: Mode | None) -> str | None:
    if earlier is None or tools.mode_id() == earlier.id:
        return None
    return f"the power mode is not back at {earlier.name}"


def _wrong_cap(root: Path, record: Record) -> str | None:
    now, before = Devfreq(root).cap_hz(), record.earlier_cap_hz
    if not (now and before) or same_clock(now, before) or _is_throttled(root, now, before):
        return None
    return f"the GPU's cap is {megahertz(now)}, not {megahertz(before)} as before"


def _raise_if(fault: str | None) -> None:
    if fault:
        raise TopsError(fault)
