"""The group and edition of each built-in test. They follow from its id, even in an old file."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple, get_args

from pytest_tops.results.selection import is_built_in

Group = Literal["programs", "silicon", "memory", "libraries", "driver", "host"]
GROUPS: tuple[Group, ...] = get_args(Group)


class SuiteTest(NamedTuple):
    group: Group
    edition: int
    """The tests that one release adds share a number. Release 0.1.1 has edition 1."""


# There is one row for each function in suite/test_board.py. A program or a soak runs only if the
# user asks for it, so these have edition 1, and a strict run never excuses them.
SUITE = {
    "test_program": SuiteTest("programs", 1),
    "test_ffma": SuiteTest("silicon", 1),
    "test_mma": SuiteTest("silicon", 1),
    "test_gemm": SuiteTest("silicon", 1),
    "test_cublas": SuiteTest("libraries", 1),
    "test_bandwidth": SuiteTest("memory", 1),
    "test_host_memory": SuiteTest("memory", 1),
    "test_cublas_shape": SuiteTest("libraries", 2),
    "test_cudnn": SuiteTest("libraries", 2),
    "test_cufft": SuiteTest("libraries", 2),
    "test_driver": SuiteTest("driver", 2),
    "test_start_up": SuiteTest("driver", 2),
    "test_host": SuiteTest("host", 2),
    "test_soak": SuiteTest("silicon", 1),
}


def group_of(identity: str) -> Group | None:
    """None for a user's test, and for a built-in one from a later release."""
    test = _suite_test(identity)
    return test.group if test else None


def times_built_in_work(identity: str) -> bool:
    """False for a user's test, and for the built-in test that runs a user's program."""
    return group_of(identity) not in (None, "programs")


def edition_of(identity: str) -> float:
    """It is infinite for a test that this release does not know."""
    test = _suite_test(identity)
    return test.edition if test else math.inf


def _suite_test(identity: str) -> SuiteTest | None:
    if not is_built_in(identity):
        return None
    return SUITE.get(identity.partition("::")[2].partition("::")[0].partition("[")[0])
