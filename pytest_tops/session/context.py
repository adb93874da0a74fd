"""What all tests of a run share: the board, its back ends and the baseline."""

from __future__ import annotations

import os
import platform
import time
from typing import Callable, Collection, Mapping, NamedTuple

from pytest_tops.boards import discovery, driver
from pytest_tops.boards.board import Board
from pytest_tops.boards.cupy_wheel import why_cupy_fails
from pytest_tops.boards.software import cuda_variables, imported_versions
from pytest_tops.devices import Catalogue
from pytest_tops.errors import NoGpu, TopsError, unknown_name
from pytest_tops.gate.expectation import Expectation
from pytest_tops.gate.targets import against_unit, how_to_compare, stored_target, what_is_lacking
from pytest_tops.results.run import FRAMEWORKS, Entry, Target
from pytest_tops.results.suite import Group
from pytest_tops.session.board_session import BoardSession, Progress
from pytest_tops.session.settings import Settings
from pytest_tops.timing.sampling import Clock
from pytest_tops.workloads.backends import SECOND_STREAM, Backend, CpuBackend, CudaBackend


def open_backend(board: Board, clock: Clock) -> Backend:
    if board.device.kind == "cpu":
        return CpuBackend(clock)
    try:
        import cupy

        return CudaBackend(cupy, board.device, board.reported_clock_hz, clock)
    except TopsError:
        raise
    except Exception as error:  # A broken install fails in many ways.
        raise TopsError(why_cupy_fails(error, driver.query_gpu(), discovery.ROOT)) from None


class Runtime(NamedTuple):
    """How a run reaches its device and reads the time. This project's tests pass their own."""

    open_backend: Callable[[Board, Clock], Backend] = open_backend
    clock: Clock = time.perf_counter


class Parent(NamedTuple):
    """What a round takes over from the process that started it."""

    second_stream: bool


class RunContext:
    def __init__(
        self,
        settings: Settings,
        catalogue: Catalogue,
        stored: Collection[Entry],
        built_in: bool,
        progress: Progress,
        runtime: Runtime,
        parent: Parent | None = None,
    ) -> None:
        """Raises NoGpu if none is named and there is none, and TopsError for any other fault."""
        self.settings, self.progress, self._runtime = settings, progress, runtime
        found = find_board(settings.device, catalogue, cpu_will_do=built_in)
        self.board = board = discovery.in_power_mode(found, settings.power_mode)
        self.device = board.device
        locks = settings.locks(board.locks_by_default)
        self.session = BoardSession(
            board, locks, progress, runtime.clock, parent is not None, cools=not settings.allow_heat
        )
        self.host = CpuBackend(runtime.clock)
        self._backend: Backend | None = None
        self._stacks: dict[Backend, Mapping[str, str]] = {}
        self._said: set[str] = set()
        self.is_a_round = parent is not None
        self.paid_costs: dict[str, Mapping[str, float]] = {}
        """The start-up costs of this process's measurements so far, by id and metric."""
        self.red_groups: dict[Group, str] = {}
        """For a group of the built-in suite, an id whose regression fresh rounds have confirmed."""
        if self.device.kind != "cpu":
            # CuPy's disk cache could give a user's kernel the binary from before the upgrade.
            os.environ["CUPY_CACHE_IN_MEMORY"] = "1"

        self.target, entries = _target_and_entries(board, settings, stored, built_in, bool(parent))
        self.baseline = {entry.id: entry for entry in entries}
        """The entries to compare with, and whose choices to repeat, by id."""

        # A second stream changes the time of short kernels, so a run must do as its baseline did.
        on_the_gpu = (each.stack for each in entries if "cupy" in each.stack)
        as_stored = settings.compares and all(SECOND_STREAM in stack for stack in on_the_gpu)
        self.second_stream = parent.second_stream if parent else settings.update or as_stored

        known, keywords = (*catalogue.names(), self.device.name), settings.marker_defaults
        self.user_defaults = Expectation.read(keywords, known).on(self.device)
        """The config's and the command line's requirements, which a marker overrides."""
        # The config's `gate` and `limit` are meant for the user's own tests and programs.
        keywords = {**keywords, "gate": {}, "limit": {}}
        self.suite_defaults = Expectation.read(keywords, known).on(self.device)

    def ready_backend(self) -> Backend:
        """The device's back end. It is opened on first use, so `tops.record` needs no CuPy."""
        if self._backend is None:
            self._backend = self._runtime.open_backend(self.board, self._runtime.clock)
        if isinstance(self._backend, CudaBackend):
            self._backend.gpu.require_current()
        if self.second_stream:
            self._backend.use_a_second_stream()
        if not self.settings.once:
            self.session.warm_up(self._backend)
        return self._backend

    def stack(self, backend: Backend) -> dict[str, str]:
        if backend not in self._stacks:
            system = {"python": platform.python_version(), "kernel": platform.release()}
            self._stacks[backend] = {**system, **self.board.stack(), **backend.stack()}
        # A test can import a framework or set a variable at any time, so these are not kept.
        return {
            **self._stacks[backend],
            **imported_versions(FRAMEWORKS),
            **cuda_variables(os.environ),
        }

    def say_once(self, news: str) -> None:
        if news not in self._said:
            self._said.add(news)
            self.progress.say(news)

    def free_memory(self) -> None:
        if self._backend:
            self._backend.free_memory()


def _target_and_entries(
    board: Board, settings: Settings, stored: Collection[Entry], built_in: bool, is_a_round: bool
) -> tuple[Target, list[Entry]]:
    """The run's target, and its entries. A round is given the entries that its parent chose."""
    asked, names = Target(board.device.module, board.power_mode, settings.unit), board.mode_names
    if settings.twin and not is_a_round:
        stored = against_unit(stored, settings.twin, [asked])
    # An update must not write over entries whose name now means another mode.
    measured_in = None if settings.update else names[0]
    target = stored_target(stored, asked, [built_in], names, measured_in)
    if settings.update and not is_a_round:
        return target, []
    lack = what_is_lacking(stored, target, [built_in], str(target))
    if lack and settings.compares and not is_a_round:
        advice = how_to_compare(stored, target)
        raise TopsError(f"the baseline {settings.baseline} has {lack}: {advice}")
    return target, [entry for entry in stored if entry.target == target]


def find_board(wanted: str | None, catalogue: Catalogue, cpu_will_do: bool) -> Board:
    name = wanted and wanted.lower()
    if name == "cpu":
        return discovery.find_cpu(catalogue)
    try:
        board = discovery.find_gpu(catalogue, name)
    except TopsError as error:
        if name is None:
            if cpu_will_do and isinstance(error, NoGpu):
                return discovery.find_cpu(catalogue)
            raise
        if name not in catalogue.names():
            raise unknown_name("device", wanted, catalogue.names()) from None
        found = f"no GPU: {error}" if isinstance(error, NoGpu) else error
        raise TopsError(f"this run must be on {name}, but found {found}") from None
    device = board.device
    if name is None or name in device.names:
        return board
    if name not in catalogue.names():
        raise unknown_name("device", wanted, (*catalogue.names(), device.name))
    raise TopsError(f"this run must be on {name}, but found {device.title} ({device.name})")
