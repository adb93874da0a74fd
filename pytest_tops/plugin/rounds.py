"""Takes rounds in fresh processes: for a test in doubt at once, and for an update at the end."""

from __future__ import annotations

import contextlib
import hashlib
import itertools
import time
import unittest
from typing import Generator, Mapping, Sequence

import pytest

from pytest_tops.boards.sensors import COOLING_SECONDS
from pytest_tops.errors import NotApplicable, TopsError
from pytest_tops.plugin import options, workers
from pytest_tops.plugin.outcomes import measurements_of
from pytest_tops.plugin.project import id_of
from pytest_tops.plugin.round_process import RoundProcess
from pytest_tops.session.context import Parent
from pytest_tops.session.rounds import RoundResult, TestRounds
from pytest_tops.timing.memory import release_cached_memory
from pytest_tops.timing.sampling import Clock

# A test in a round has hung if it takes this much longer than it did here.
TIMEOUT_FACTOR, TIMEOUT_MARGIN_SECONDS = 4, 30.0
# A test that ends with one of these has not failed, so what it has measured counts.
SKIPS = (pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest, NotApplicable)


class Rounds:
    """A plugin that times each test, and starts the rounds that it needs."""

    def __init__(self, config: pytest.Config, clock: Clock) -> None:
        self._config, self._clock = config, clock
        self._process = RoundProcess(config)
        self._history = hashlib.sha256()
        self._measured: dict[str, float] = {}
        """The seconds that each test which measured has taken."""
        self._to_save: dict[str, TestRounds] = {}
        self._test_began = 0.0
        self._start_up_seconds = self._longest_setup_seconds = 0.0

    def history(self) -> str:
        return self._history.hexdigest()[:12]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._start_up_seconds = time.perf_counter() - self._config.stash[options.START_TIME]
        try:
            try:
                result = yield
            except session.Failed:  # After -x, an update still stores the tests that passed.
                self._save_rounds()
                raise
            self._save_rounds()
            return result
        finally:
            for rounds in self._to_save.values():
                rounds.finish_saving()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        result = yield
        self._history.update(ascii(id_of(item)).encode())
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, object, object]:
        self._test_began = self._clock()
        result = yield
        # A test that runs alone must also set up the fixtures that it shares.
        seconds = self._clock() - self._test_began
        self._longest_setup_seconds = max(self._longest_setup_seconds, seconds)
        return result

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        try:
            result = yield
        except SKIPS:
            self._after_round_1(item)
            raise
        except (Exception, pytest.fail.Exception):  # It is red, but has warmed the process too.
            self._rounds_of(item)
            raise
        self._after_round_1(item)
        return result

    def _rounds_of(self, item: pytest.Item) -> TestRounds | None:
        """Also notes the test as one that a later round may have to run first."""
        measurements = measurements_of(item)
        if measurements is None or not measurements.done or measurements.run.is_a_round:
            return None
        seconds = self._measured[measurements.test] = self._clock() - self._test_began
        return TestRounds(measurements, seconds)

    def _after_round_1(self, item: pytest.Item) -> None:
        rounds = self._rounds_of(item)
        if rounds is None:
            return
        settings = rounds.measurements.run.settings
        if settings.compares:
            self._settle_doubt(item, rounds)
        elif settings.may_be_compared and rounds.incomplete():
            self._to_save[rounds.test] = rounds
            workers.send_status(self._config, {"awaiting_rounds": list(self._to_save)})
        elif settings.may_be_compared:
            rounds.finish_saving()

    def _settle_doubt(self, item: pytest.Item, rounds: TestRounds) -> None:
        for number in itertools.count(2):
            kinds = rounds.in_doubt()
            if not kinds:
                return
            if number == 2:
                rounds.measurements.run.progress.say(
                    f"measuring {rounds.test} again, in fresh processes"
                )
                # pytest-timeout's limit is meant for one run of the test. A round has its own.
                cancel_timer = getattr(item.config.hook, "pytest_timeout_cancel_timer", None)
                if cancel_timer:
                    cancel_timer(item=item)
            earlier = rounds.earlier_tests() if "after" in kinds.values() else None
            with rounds.measurements.run.progress.step(f"round {number}"):
                self._take({rounds: list(kinds)}, earlier)

    def _save_rounds(self) -> None:
        for number in itertools.count(2):
            wanted = [(each, ids) for each in self._to_save.values() if (ids := each.incomplete())]
            if not wanted:
                return
            run = wanted[0][0].measurements.run
            run.progress.say(f"round {number}, in a fresh process; tests: {len(wanted)}")
            try:
                run.session.lock_gpu(f"round {number}")
            except TopsError as error:
                for rounds, ids in wanted:
                    rounds.add(ids, RoundResult(failure=str(error)))
                return
            # Rounds 4 and 5 run the tests backwards, which shows if one test slows another.
            self._take(dict(reversed(wanted) if number % 4 < 2 else wanted))
            run.session.unlock_gpu()

    def _take(
        self, wanted: Mapping[TestRounds, Sequence[str]], earlier: Sequence[str] | None = None
    ) -> None:
        """One round. The tests in `earlier` run before it, untimed."""
        by_test = {rounds.test: rounds for rounds in wanted}
        run = next(iter(wanted)).measurements.run
        release_cached_memory()
        run.free_memory()
        usual = self._start_up_seconds + self._longest_setup_seconds
        tests = [*(earlier or ()), *by_test]
        usual += max(self._measured.get(test, 0) for test in tests)
        cooling = COOLING_SECONDS * (run.device.kind != "cpu")
        results = self._process.run(
            tests,
            [entry for rounds in wanted for entry in rounds.references()],
            Parent(run.second_stream),
            TIMEOUT_FACTOR * usual + TIMEOUT_MARGIN_SECONDS + cooling,
        )
        replayed: list[str] = []
        with contextlib.closing(results):
            for test, result in results:
                if test in by_test:
                    by_test[test].add(
                        wanted[by_test[test]], result, None if earlier is None else replayed
                    )
                elif result.has_called:
                    replayed.append(test)
