"""The entry point. Every pytest run loads it, so the rest is imported only for runs that gate."""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING, Any, Generator, Iterator, Mapping, cast

import pytest

from pytest_tops.plugin import hooks, options
from pytest_tops.plugin.exit_status import ExitStatusGuard
from pytest_tops.text import for_a_log

if TYPE_CHECKING:
    from pytest_tops import Clocks, Device, Tops
    from pytest_tops.plugin.runner import Runner

FIXTURES = frozenset(("tops", "tops_device", "tops_clocks", "tops_warm"))
_RUNNER: pytest.StashKey[Runner] = pytest.StashKey()
_PID = pytest.StashKey[int]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hooks)
    config = cast(pytest.Config, pluginmanager.get_plugin("pytestconfig"))
    config.stash[options.START_TIME] = time.perf_counter()
    if request := os.environ.get(options.ROUND_VARIABLE):
        from pytest_tops.plugin.round_child import RoundChild

        pluginmanager.register(RoundChild(config, request), "tops-round")
    # If a conftest.py loads this plugin, `pytest_load_initial_conftests` has already run.
    _guard_the_exit_status(pluginmanager)


def pytest_addoption(parser: pytest.Parser) -> None:
    options.add_options(parser)


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> Generator[None, object, object]:
    try:
        result = yield
    except BaseException as error:  # Such as `import cupy`, after an upgrade that broke it.
        message = f"pytest could not start: {type(error).__name__}: {error}"
        if _refuse_if_gating(early_config, message) and isinstance(error, SystemExit):
            raise pytest.UsageError(for_a_log(f"pytest-tops: {message}")) from None
        raise
    _guard_the_exit_status(early_config.pluginmanager)
    return result


def pytest_configure(config: pytest.Config) -> None:
    config.stash[_PID] = os.getpid()
    config.addinivalue_line(
        "markers",
        "tops(sol, efficiency, roof, tolerance, gate, limit, rounds): the least fraction of peak "
        "that the test's measurements must reach, and the loss against the baseline that fails "
        "them; gate and limit map metrics to tolerances and to bounds; rounds is as --tops-rounds",
    )
    if config.getoption("help", False):  # pytest has not read the rest of the command line.
        return
    junitxml = config.getoption("xmlpath", None)
    # A name that is not that of an XML file may be a baseline's, even in a run that has no gate.
    if junitxml and (not junitxml.endswith(".xml") or options.may_use_tops(config)):
        from pytest_tops.plugin.report_files import guard_against_junitxml

        guard_against_junitxml(config)
    if options.is_a_fleet(config) and _asks_for_a_gate(config):
        # A restarted worker has another id, and with --dist each, xdist can wait for it for ever.
        config.option.maxworkerrestart = "0"


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    from pytest_tops.plugin import workers

    workers.configure_worker(node)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    # An earlier hook would not do: a refusal before the session starts leaves no JUnit file.
    if _asks_for_a_gate(session.config):
        _runner(session.config).begin()


@pytest.hookimpl(tryfirst=True)  # Before a worker tells its controller that it is ready.
def pytest_collection_finish(session: pytest.Session) -> None:
    items = [item for item in session.items if _uses_tops(item)]
    if items or _RUNNER in session.config.stash:
        _runner(session.config).plan(session, items)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_node_collection_finished(node: Any) -> None:
    from pytest_tops.plugin import workers

    # xdist's controller collects nothing, so it learns of our tests from its workers.
    if _RUNNER in node.config.stash or any(workers.statuses_of(node.config).values()):
        reporter = _runner(node.config).reporter
        if reporter:
            reporter.check_workers()


@pytest.hookimpl(tryfirst=True)
def pytest_report_from_serializable(config: pytest.Config, data: dict[str, Any]) -> None:
    # The collection does not show a test that asks for a fixture with `getfixturevalue`.
    if "tops" in data:
        _runner(config)


@pytest.hookimpl(trylast=True)
def pytest_tops_devices() -> Mapping[str, Mapping[str, Any]]:
    from pytest_tops.devices import builtin_tables

    return builtin_tables()


@pytest.fixture(scope="session")
def tops_device(pytestconfig: pytest.Config) -> Device:
    """The device under test, as it is rated."""
    return _runner(pytestconfig).context_for_test().device


@pytest.fixture(scope="session")
def tops_clocks(pytestconfig: pytest.Config, tops_device: Device) -> Clocks:
    """Locks a Jetson's clocks until the run ends, and gives the state that they are in."""
    return _runner(pytestconfig).hold_clocks()


@pytest.fixture(scope="session")
def tops_warm(pytestconfig: pytest.Config, tops_clocks: Clocks) -> None:
    """Loads the GPU until its clock has settled."""
    _runner(pytestconfig).get_ready(warm_up=True)


@pytest.fixture
def tops(request: pytest.FixtureRequest, tops_clocks: Clocks) -> Iterator[Tops]:
    """Times built-in kernels or your own, and fails the test if they are too slow."""
    from pytest_tops.session.tops import Tops

    measurements = _runner(request.config).start_measurements(request.node)
    yield Tops(measurements)
    measurements.run.free_memory()


def _asks_for_a_gate(config: pytest.Config) -> bool:
    if not options.may_use_tops(config):
        return False
    from pytest_tops.plugin import resolved

    return resolved.asks_for_a_gate(config)


def _refuse_if_gating(config: pytest.Config, message: str) -> bool:
    """Returns whether the run is refused."""
    has_a_parent = hasattr(config, "workerinput") or options.ROUND_INPUT in config.stash
    if has_a_parent or options.is_a_dry_run(config):
        return False
    if not _asks_for_a_gate(config):
        return False
    from pytest_tops.plugin.report_files import refuse_before_the_session

    refuse_before_the_session(config, message)
    return True


def _guard_the_exit_status(plugins: pytest.PytestPluginManager) -> None:
    name = "tops-exit-status"
    if plugins.has_plugin(name):
        plugins.unregister(name=name)
    plugins.register(ExitStatusGuard(_is_red), name)


def _is_red(config: pytest.Config, stopped: bool) -> bool:
    if _RUNNER in config.stash:
        reporter = config.stash[_RUNNER].reporter
        return reporter is not None and reporter.is_red()
    # Another plugin's start-up comes before any hook of ours that would replace old reports.
    return stopped and _refuse_if_gating(config, "pytest crashed or was stopped as it started")


def _uses_tops(item: pytest.Item) -> bool:
    marked = "tops" in item.keywords and item.get_closest_marker("tops") is not None
    return marked or not FIXTURES.isdisjoint(getattr(item, "fixturenames", ()))


def _runner(config: pytest.Config) -> Runner:
    from pytest_tops.plugin.runner import Runner

    if _RUNNER not in config.stash:
        config.stash[_RUNNER] = Runner(config, config.stash[_PID])
        config.pluginmanager.register(config.stash[_RUNNER], "tops-runner")
    return config.stash[_RUNNER]
