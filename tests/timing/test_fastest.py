import os
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tops.timing.fastest import FASTEST_SECONDS, MAX_CORES, SAMPLE_COUNT, fastest_samples


class Host:
    def __init__(self, patch, cores):
        self.now, self.cores, self.visited = 0.0, set(cores), []
        patch.setattr(os, "sched_getaffinity", lambda pid: self.cores)
        patch.setattr(os, "sched_setaffinity", self._move)

    def _move(self, pid, cores):
        self.cores = set(cores)
        self.visited.append(self.cores)

    def spend(self, seconds):
        self.now += seconds

    def samples(self, call, before=None, count=1):
        return fastest_samples(call, before, count, lambda: self.now).seconds


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sets(st.integers(0, 255), min_size=1), st.floats(1e-4, 2.0))
def test_any_work_on_any_cores_gives_its_own_time_and_restores_the_cores(cores, seconds):
    with pytest.MonkeyPatch.context() as patch:
        host = Host(patch, cores)
        found = host.samples(lambda: host.spend(seconds), lambda: host.spend(seconds), count=4)
    assert found == pytest.approx([seconds / 4] * SAMPLE_COUNT)
    assert host.cores == cores
    assert len(host.visited) <= MAX_CORES + 1
    assert set().union(*host.visited) <= cores
    assert host.now <= FASTEST_SECONDS + 2 * seconds * (SAMPLE_COUNT + 1)


def test_slow_cores_and_frequent_interruptions_do_not_move_the_samples(monkeypatch):
    host, chance = Host(monkeypatch, range(4)), random.Random(0)

    def call():
        host.spend(1e-4 * (1 if host.cores == {2} else 1.6) * chance.choice((1, 1.3, 2, 5)))

    assert host.samples(call) == pytest.approx([1e-4] * SAMPLE_COUNT)


def test_a_loss_that_spares_some_calls_is_missed_as_the_manual_says(monkeypatch):
    host, chance = Host(monkeypatch, [0]), random.Random(0)
    found = host.samples(lambda: host.spend(5e-4 if chance.random() < 0.9 else 1e-4))
    assert found == pytest.approx([1e-4] * SAMPLE_COUNT)


def test_one_fast_call_does_not_hide_a_loss(monkeypatch):
    host = Host(monkeypatch, [0])
    found = sorted(host.samples(lambda: host.spend(2e-4 if host.now else 1e-4)))
    assert found[1:] == pytest.approx([2e-4] * (SAMPLE_COUNT - 1))


def test_a_call_that_raises_leaves_the_thread_on_all_its_cores(monkeypatch):
    host = Host(monkeypatch, range(4))
    with pytest.raises(ZeroDivisionError):
        host.samples(lambda: 1 / 0)
    assert host.cores == set(range(4))
