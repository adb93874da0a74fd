"""Sets up the run's context, runs each test in it, and restores the board at the end.

Under xdist, each worker has its own runner.
"""

from __future__ import annotations

import contextlib
import os
from typing import Generator, Iterator, Sequence

import pytest

from pytest_tops.boards.board import Clocks
from pytest_tops.boards.signals import termination_as_interrupt
from pytest_tops.devices import Catalogue
from pytest_tops.errors import NoGpu, TopsError
from pytest_tops.gate.expectation import Expectation
from pytest_tops.plugin import options, workers
from pytest_tops.plugin.catalogue import gather_catalogue
from pytest_tops.plugin.outcomes import TEST_ID, Outcomes
from pytest_tops.plugin.progress import TerminalProgress
from pytest_tops.plugin.project import id_of
from pytest_tops.plugin.reporter import Reporter
from pytest_tops.plugin.resolved import must_measure, require_one_power_mode, settings_of
from pytest_tops.plugin.rounds import Rounds
from pytest_tops.plugin.selection import Collection
from pytest_tops.plugin.workers import WorkerStatus
from pytest_tops.results.document import run_to_document
from pytest_tops.results.run import Entry, Run
from pytest_tops.session.context import Parent, RunContext, Runtime
from pytest_tops.session.measuring import TestMeasurements

RUNTIME = pytest.StashKey[Runtime]()
"""This project's tests put a simulated back end and clock here, in `config.stash`."""
FORK_REFUSAL = (
    "a forked process cannot use this run's GPU, and would leave the board's clocks locked"
)


class Runner:
    """It has no properties, since pytest reads every attribute of a plugin."""

    def __init__(self, config: pytest.Config, pid: int) -> None:
        """`pid` is the process that pytest started in."""
        self._config, self._pid = config, pid
        self._built_in = options.runs_the_built_in_suite(config)
        self._dry_run = options.is_a_dry_run(config)
        given = options.given_options(config)
        self._gate_on_command_line = self._built_in or bool({"device", "baseline"} & {*given})
        self._test = "a test"
        self._refusal: TopsError | None = None
        self._catalogue: Catalogue | None = None
        self._names: tuple[str, ...] | None = None
        self._found: RunContext | TopsError | None = None
        self._progress = TerminalProgress(config)
        self._collection = Collection(config)
        self._outcomes = Outcomes(config)
        self._runtime = config.stash.get(RUNTIME, Runtime())
        self._rounds = Rounds(config, self._runtime.clock)
        parent = options.worker_input(config).get("parent")
        self._parent = Parent(*parent) if parent else None
        self.reporter = None if options.worker_input(config) else Reporter(config)
        for plugin in filter(None, (self._collection, self._outcomes, self._rounds, self.reporter)):
            config.pluginmanager.register(plugin)

    def begin(self) -> None:
        """Checks what the command line names, before the collection takes any time."""
        config = self._config
        has_workers = config.pluginmanager.has_plugin("dsession")
        with self._refuse_on_error():
            if "soak" in options.given_options(config) and not self._built_in:
                raise TopsError("--tops-soak is for `pytest-tops run`: in a test, call tops.soak")
            require_one_power_mode(config)
            if settings_of(config).may_be_compared:
                self._collection.collect_everything()
            if self.reporter and (self._built_in or options.given_options(config)):
                self.reporter.start_reporting()
            if self._gate_on_command_line and not self._dry_run:
                workers.stored_entries(config)
                if not has_workers:  # Workers find their own boards, perhaps on other machines.
                    self._context()
            if has_workers and must_measure(config):
                # If SIGTERM ended the controller at once, its container could end before a restore.
                handling = contextlib.ExitStack()
                config.add_cleanup(handling.close)
                handling.enter_context(termination_as_interrupt())

    def plan(self, session: pytest.Session, items: Sequence[pytest.Item]) -> None:
        """Checks the markers and the board, and says which tests must give a result."""
        for item in items:
            item.stash[TEST_ID] = id_of(item)
        if self._parent:  # The parent has made these checks.
            return
        with self._refuse_on_error():
            defaults = settings_of(self._config).marker_defaults
            if any(value != {} for value in defaults.values()):
                Expectation.read(defaults, self._device_names())
            for item in items:
                self._expectation(item)
            if self._dry_run or not (items or self._must_gate_without_tests(session)):
                return
            if self.reporter:
                self.reporter.start_reporting()
            target = self._context().target if must_measure(self._config) else None
            judged_by = workers.entries_for(self._config, [target])
            stored = [entry for entry in judged_by if entry.target == target]
            self._collection.refuse_shared_ids(items, stored)
            if items and isinstance(self._find_context(), RunContext):
                _refuse_forked_tests(self._config, items)
            planned = [item.stash[TEST_ID] for item in items]
            self._send(WorkerStatus(planned=planned, asked=run_to_document(self._asked(session))))

    def context_for_test(self) -> RunContext:
        """Takes the GPU lock too, in case the test has asked for a fixture by name."""
        if self._refusal:
            raise self._refusal
        try:
            context = self._context()
        except NoGpu as absence:
            pytest.skip(f"no GPU: {absence}; to try without one, pass --tops-device=cpu")
        # Any plugin may fork, even for a test that was not expected to use tops.
        if os.getpid() != self._pid:
            raise TopsError(f"{FORK_REFUSAL}: run this test without forking")
        context.session.lock_gpu(self._test)
        self._send_description(context)
        return context

    def hold_clocks(self) -> Clocks:
        context = self.context_for_test()
        if context.settings.once:
            return context.board.clocks()
        with self._progress.step("preparing the clocks"):
            clocks = context.session.hold_clocks()
        self._send_description(context)
        return clocks

    def get_ready(self, warm_up: bool) -> None:
        context = self.context_for_test()
        if not context.settings.once:
            # A measurement cools the board itself, unless it is a soak.
            context.session.get_ready(cool=warm_up)
        if warm_up:
            context.ready_backend()

    def start_measurements(self, item: pytest.Item) -> TestMeasurements:
        attempt, context = self._outcomes.attempt_of(item), self.context_for_test()
        file = self._collection.project.name_of(item.path)
        attempt.measurements = TestMeasurements(
            context, attempt.test, file, self._rounds.history(), lambda: self._expectation(item)
        )
        return attempt.measurements

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._test = nodeid

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Runs before the test's fixtures, which may use the GPU too."""
        if TEST_ID in item.stash and not self._refusal and not self._dry_run:
            found = self._find_context()
            if isinstance(found, RunContext):
                found.session.lock_gpu(self._test)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        # Other load is looked for before the test starts its own. The GPU may have gone cold
        # since the session's `tops_warm` fixture ran.
        fixtures = getattr(item, "fixturenames", ())
        # A test can have its own parameter or fixture named `tops`, so the name is not enough.
        measures = TEST_ID in item.stash and self._outcomes.attempt_of(item).measurements
        if measures or "tops_warm" in fixtures:
            self.get_ready(warm_up="tops_warm" in fixtures)
        return (yield)

    def pytest_runtest_logfinish(self) -> None:
        if isinstance(self._found, RunContext):
            self._found.session.unlock_gpu()

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        # Ending here gives every plugin's `pytest_sessionfinish` the right exit status.
        result = yield
        self._finish(session)
        return result

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None, object, object]:
        # A fixture's teardown would not do: after Ctrl-C or -x, its failure reaches no report.
        self._finish(session)
        return (yield)

    def _finish(self, session: pytest.Session) -> None:
        self._restore_board()
        self._outcomes.send_all()
        if self.reporter:
            self.reporter.finish(session)

    def _restore_board(self) -> None:
        failure = self._found.session.close() if isinstance(self._found, RunContext) else None
        if failure:
            self._send(WorkerStatus(restore_error=failure))
            if hasattr(self._config, "workerinput"):  # The controller may be gone.
                self._progress.say(failure)

    def _context(self) -> RunContext:
        found = self._find_context()
        if isinstance(found, TopsError):
            raise found
        return found

    def _find_context(self) -> RunContext | TopsError:
        """Looks for the board once, and keeps the answer."""
        config = self._config
        if self._found is not None:
            return self._found
        try:
            settings, stored = settings_of(config), workers.stored_entries(config)
            self._found = RunContext(
                *(settings, self._load_catalogue(), stored, self._built_in, self._progress),
                runtime=self._runtime,
                parent=self._parent,
            )
        except NoGpu as absence:
            refusal = TopsError(f"a baseline is named, but there is no GPU: {absence}")
            self._found = refusal if must_measure(config) else absence
        except TopsError as error:
            self._found = error
        else:
            self._send(WorkerStatus(target=(*self._found.target,)))
            # Another plugin's fault can keep the session from finishing.
            config.add_cleanup(self._restore_board)
        return self._found

    def _load_catalogue(self) -> Catalogue:
        if self._catalogue is None:
            plugins = self._config.pluginmanager
            self._catalogue = gather_catalogue(plugins, settings_of(self._config))
        return self._catalogue

    def _device_names(self) -> tuple[str, ...]:
        if self._names is None:
            found = self._find_context()
            own = found.device.names if isinstance(found, RunContext) else ()
            self._names = (*self._load_catalogue().names(), *own)
        return self._names

    def _must_gate_without_tests(self, session: pytest.Session) -> bool:
        """A gate in the config is not enforced when only the project's other tests are run."""
        if not must_measure(self._config):
            return False
        if self._gate_on_command_line or not self._collection.is_narrowed():
            return True
        selection = self._asked(session).selection if settings_of(self._config).baseline else None
        return selection is not None and any(
            selection.includes(entry.test, entry.file) for entry in self._stored()
        )

    def _asked(self, session: pytest.Session) -> Run:
        # Only a comparison needs the project to be searched.
        searches = settings_of(self._config).may_be_compared
        return self._collection.asked(session, self._stored() if searches else None)

    def _stored(self) -> tuple[Entry, ...]:
        return workers.stored_entries(self._config, needed=False)

    def _expectation(self, item: pytest.Item) -> Expectation:
        """For each keyword, the marker closest to the test decides."""
        markers = list(item.iter_markers("tops"))
        try:
            if any(marker.args for marker in markers):
                raise TopsError("the marker takes keywords only, as in tops(sol=0.5)")
            keywords = {k: v for marker in reversed(markers) for k, v in marker.kwargs.items()}
            return Expectation.read(keywords, self._device_names())
        except TopsError as error:
            raise TopsError(f"{item.nodeid}: {error}") from None

    @contextlib.contextmanager
    def _refuse_on_error(self) -> Iterator[None]:
        try:
            yield
        except TopsError as error:
            self._refusal = self._refusal or error
            if self.reporter:
                self.reporter.refuse(str(error))
            # On a worker a usage error is lost, or restarts it without end.
            self._send(WorkerStatus(refusal=str(self._refusal)))

    def _send_description(self, context: RunContext) -> None:
        device, clocks = context.device, context.session.clocks or context.board.clocks()
        self._send(
            WorkerStatus(description=(device.title, f"({device.name}); {clocks.description}"))
        )

    def _send(self, status: WorkerStatus) -> None:
        workers.send_status(self._config, status)


def _refuse_forked_tests(config: pytest.Config, items: Sequence[pytest.Item]) -> None:
    forks_all = config.getoption("forked", None)  # None without pytest-forked.
    if forks_all:
        raise TopsError(f"{FORK_REFUSAL}: leave out --forked")
    for item in items:
        if forks_all is not None and item.get_closest_marker("forked"):
            raise TopsError(f"{item.nodeid}: {FORK_REFUSAL}: remove the marker `forked`")
