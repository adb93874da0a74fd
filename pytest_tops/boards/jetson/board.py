"""A Jetson as a Board: its rating, the check of its state against that, and its clock lock."""

from __future__ import annotations

import contextlib
import functools
from dataclasses import replace
from pathlib import Path

from pytest_tops.boards.board import TOP_MODE, BoardState, Clocks, megahertz
from pytest_tops.boards.driver import CudaGpu
from pytest_tops.boards.jetson import limits, restoring
from pytest_tops.boards.jetson.devfreq import Devfreq
from pytest_tops.boards.jetson.modes import Mode, mode_named, rated_in, read_modes, top_mode
from pytest_tops.boards.jetson.release import release_stack
from pytest_tops.boards.jetson.sensors import JetsonSensors
from pytest_tops.boards.jetson.tools import ShowOutput, Tools
from pytest_tops.boards.journal import Record
from pytest_tops.boards.nvml import Nvml
from pytest_tops.boards.software import package_versions
from pytest_tops.boards.sysfs import boot_id, read_text
from pytest_tops.boards.waiting import wait_until_clear
from pytest_tops.devices import Device
from pytest_tops.errors import NeedsReboot, TopsError


def jetson_stack(root: Path, files_only: bool) -> dict[str, str]:
    """Works even if the module is not identified."""
    present = _present_mode(root, read_modes(root), files_only)
    driver = read_text(root / "sys/module/nvidia/version")  # Before L4T 36, L4T is the driver.
    facts = {"power_mode": present and present.name, "driver": driver}
    known = {name: fact for name, fact in facts.items() if fact}
    return {**release_stack(root), **package_versions(root), **known}


def _present_mode(root: Path, modes: tuple[Mode, ...], files_only: bool) -> Mode | None:
    claimed = Tools(root).mode_id(files_only=files_only) if modes else None
    return next((mode for mode in modes if mode.id == claimed), None)


class JetsonBoard:
    key = "jetson"
    locks_by_default = True

    def __init__(
        self, profile: Device, root: Path, gpu: CudaGpu | None, mode_name: str | None = None
    ) -> None:
        """Without `gpu`, `root` may be a copy of some other board: only its files are read."""
        self.root = root
        self.tools = Tools(root)
        self.devfreq = Devfreq(root)
        self.modes = read_modes(root)
        self._profile = profile
        self._gpu = gpu
        self._top = top_mode(self.modes)
        self._sensors = JetsonSensors(root, lambda: self._nvml.load() if self._nvml else None)
        named = None if mode_name is None else mode_named(self.modes, mode_name)
        self.wanted = named or self._top
        self.power_mode = named.name if named else TOP_MODE
        self.device = self._rated_in(self.wanted) if self.wanted else profile
        if not named:
            # A top mode that is slower than the module means that the wrong modes are installed.
            self.device = replace(self.device, clock_hz=profile.clock_hz)

    @property
    def mode_names(self) -> tuple[str, ...]:
        if self.wanted is None:
            return (TOP_MODE,)
        return (self.wanted.name, TOP_MODE) if self.wanted == self._top else (self.wanted.name,)

    def in_mode(self, name: str) -> JetsonBoard:
        return JetsonBoard(self._profile, self.root, self._gpu, name)

    def present_mode(self) -> Mode | None:
        return _present_mode(self.root, self.modes, files_only=self._gpu is None)

    def state(self) -> BoardState:
        present = self.present_mode()
        return BoardState(self.devfreq.is_locked(), present.name if present else None)

    def stack(self) -> dict[str, str]:
        return jetson_stack(self.root, files_only=self._gpu is None)

    def clocks(self) -> Clocks:
        present, cap_hz = self.present_mode(), self.devfreq.cap_hz()
        mode = f"{present.name}, " if present else ""
        if cap_hz and self.devfreq.is_locked():
            return Clocks(True, f"{mode}GPU clock locked at {megahertz(cap_hz)}")
        return Clocks(False, f"{mode}clocks not locked")

    def can_switch_mode(self) -> bool:
        """Whether the board is in another mode, and can switch and switch back with no reboot."""
        present, wanted = self.present_mode(), self.wanted
        if present is None or wanted is None or present == wanted:
            return False
        return present.masks == wanted.masks and not self.devfreq.is_locked()

    def shortfall(self, shown: ShowOutput | None = None) -> TopsError | None:
        """`shown` adds the memory clock, which only root can read."""
        present, wanted = self.present_mode(), self.wanted
        if present and wanted and present.settings != wanted.settings:
            return self._in_another_mode(present, wanted)
        return self._wrong_limits(self.device, wanted, shown)

    def observed_shortfall(self) -> TopsError | None:
        shown = None
        if limits.memory_cap_hz(self.root) is None:  # Before L4T 36, only root can read it.
            with contextlib.suppress(TopsError):
                shown = self.tools.show()
        return self.shortfall(shown)

    def lock_obstacle(self, shown: ShowOutput | None = None) -> TopsError | None:
        """Returns a fault that a lock could not fix, or could not undo. It changes nothing."""
        present = self.present_mode()
        if present and self.can_switch_mode():
            return self._wrong_limits(self._rated_in(present), present, shown)
        return self.shortfall(shown)

    def clock_control(self) -> JetsonClocks:
        return JetsonClocks(self)

    def sensors(self) -> JetsonSensors:
        return self._sensors

    def reported_clock_hz(self) -> float | None:
        return self._sensors.gpu_clock_hz()

    @functools.cached_property
    def _nvml(self) -> Nvml | None:
        return Nvml(self._gpu.uuid) if self._gpu else None

    def _rated_in(self, mode: Mode) -> Device:
        top = self._top or mode
        device = rated_in(mode, top, self._profile, self.devfreq.steps_hz())
        if mode.masks.get("GPU_PG_MASK") == top.masks.get("GPU_PG_MASK"):
            return device
        # Thor's mask does not say how many SMs it leaves. CUDA does, once it is in force.
        present = self.present_mode()
        if self._gpu and present and present.masks == mode.masks:
            return replace(device, sms=self._gpu.sms)
        return replace(device, sms=0)

    def _wrong_limits(
        self, rated: Device, mode: Mode | None, shown: ShowOutput | None
    ) -> TopsError | None:
        # The SMs are counted by CUDA, since `jetson_clocks --show` can print a wrong TPC count.
        sms = self._gpu.sms if self._gpu else None
        memory_caps = (limits.memory_cap_hz(self.root), shown.memory_cap_hz if shown else None)
        memory_cap_hz = min(filter(None, memory_caps), default=None)
        memory = limits.memory_difference(rated, mode, memory_cap_hz)
        found = [
            *limits.gpu_differences(rated, sms, self.devfreq.cap_hz()),
            *([memory] if memory else ()),
            *(limits.cpu_differences(self.root, mode) if mode else ()),
        ]
        if not found:
            return None
        name = mode.name if mode else "its top power mode"
        firmware = " and has current firmware" if memory else ""
        return TopsError(
            f"the board differs from its rating as {rated.name} in {name}: it has "
            f"{'; '.join(found)}. "
            + self._fix(mode, f"check that the board was flashed for it{firmware}")
        )

    def _in_another_mode(self, present: Mode, wanted: Mode) -> TopsError:
        command = f"`sudo nvpmodel -m {wanted.id}`"
        error: type[TopsError] = NeedsReboot
        if present.masks != wanted.masks:
            fix = f"That needs a reboot: run {command} once, and answer yes"
        elif self.devfreq.is_locked():
            fix = f"A locked board cannot change mode: reboot it, and run {command} before any lock"
        else:
            error, fix = TopsError, f"Run {command}"
        return error(
            f"the board is in power mode {present.name}, and this run needs {wanted.name}. "
            f"{fix}; or gate in the present mode with --tops-power-mode={present.name}"
        )

    def _fix(self, mode: Mode | None, check: str) -> str:
        if self._sensors.is_throttled():
            return "It is throttled for heat, so let it cool"
        if mode is None:
            return (
                f"Set that mode on the host with `sudo nvpmodel`, and {check}; or mount "
                "/etc/nvpmodel.conf and name another with --tops-power-mode"
            )
        return (
            f"That mode's limits are not in force. Run `sudo nvpmodel -m {mode.id}`, and {check}; "
            f"or, if the catalogue is wrong, correct [tool.tops.devices.{self.device.name}]"
        )


class JetsonClocks:
    """Stores the clocks, sets the power mode, and runs jetson_clocks.

    Each step can report success and have no effect, so its result is read back.
    """

    def __init__(self, board: JetsonBoard) -> None:
        self._board = board
        self._tools = board.tools
        self._has_root = False
        self.mode = board.wanted.name if board.wanted else ""

    def refusal(self) -> str | None:
        board, by_hand = self._board, "sudo jetson_clocks"
        # A locked board cannot change its mode without a reboot, so the mode must come first.
        if board.wanted and board.can_switch_mode():
            by_hand = f"sudo nvpmodel -m {board.wanted.id} && {by_hand}"
        refusal = self._tools.refusal(by_hand)
        self._has_root = refusal is None
        return refusal

    def existing_lock(self) -> Clocks | None:
        board = self._board
        if board.devfreq.cap_hz() is None:
            raise TopsError(
                "cannot lock the clocks: the GPU has no readable entry in /sys/class/devfreq to "
                "check a lock with; use --tops-clocks=observe"
            )
        shown = self._tools.show() if self._has_root else None
        if obstacle := board.lock_obstacle(shown):
            raise obstacle
        if not board.devfreq.is_locked() or (shown and shown.memory_locked is False):
            return None
        return self._locked(shown)

    def save_state(self) -> Record:
        board, tools = self._board, self._tools
        tools.store()
        # An old file, perhaps from a locked board, must not be taken for the present state.
        stale = restoring.difference_from_store(board.root, tools)
        if stale:
            raise TopsError(f"`jetson_clocks --store` did not store the present state: {stale}")
        # This changes nothing, and proves before the first change that restoring works.
        tools.restore()
        present = board.present_mode() if board.can_switch_mode() else None
        return Record(
            boot=boot_id(board.root),
            mode=self.mode,
            earlier_mode=present.name if present else self.mode,
            earlier_cap_hz=0 if board.sensors().is_throttled() else board.devfreq.cap_hz() or 0,
            memory_was_locked=bool(tools.show().memory_locked),
        )

    def lock(self) -> Clocks:
        board, tools = self._board, self._tools
        present = board.present_mode()
        if present and board.wanted and board.can_switch_mode():
            tools.set_mode(present)  # This proves that the mode can be restored.
            tools.set_mode(board.wanted)
        # jetson_clocks pins each clock to its cap, so the caps must be in force by then.
        fault = wait_until_clear(board.shortfall)
        if fault is None:
            tools.lock()
            fault = wait_until_clear(self._unpinned)
        if fault:
            raise fault
        return self._locked(tools.show())

    def _unpinned(self) -> TopsError | None:
        if self._board.devfreq.is_locked():
            return self._board.shortfall()
        return TopsError("`jetson_clocks` succeeded, but the clocks are not pinned")

    def _locked(self, shown: ShowOutput | None) -> Clocks:
        """Raises if root can see that the memory clock is not locked at its rating."""
        if shown and (shown.memory_locked is False or shown.memory_at_its_cap is False):
            raise TopsError(
                "`jetson_clocks` has run, but the memory clock is not locked at its cap"
            )
        fault = shown and self._board.shortfall(shown)
        if fault:
            raise fault
        memory_hz = shown.memory_hz if shown else None
        self._board.sensors().locked_memory_hz = memory_hz
        memory = f"memory at {megahertz(memory_hz)}" if memory_hz else "memory clock unverified"
        return Clocks(True, f"{self._board.clocks().description}, {memory}")
