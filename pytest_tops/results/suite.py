"""What is known about a built-in test from its id alone, so that it holds for any stored file."""

from __future__ import annotations

from typing import Literal, NamedTuple

from pytest_tops.results.selection import is_built_in

Group = Literal["programs", "silicon", "memory", "libraries", "driver", "host"]


class SuiteTest(NamedTuple):
    group: Group
    edition: int
    """The tests that one release adds share a number. Release 0.1.1 has edition 1."""


# One row for each function in suite/test_board.py.
SUITE = {
    "test_program": SuiteTest("programs", 1),
    "test_ffma": SuiteTest("silicon", 1),
    "test_mma": SuiteTest("silicon", 1),
    "test_gemm": SuiteTest("silicon", 1),
    "test_cublas": SuiteTest("libraries", 1),
    "test_bandwidth": SuiteTest("memory", 1),
    "test_host_memory": SuiteTest("memory", 1),
    "test_soak": SuiteTest("silicon", 1),
}


def suite_test(identity: str) -> SuiteTest | None:
    """None for a user's test, and for a built-in one from a later release."""
    if not is_built_in(identity):
        return None
    return SUITE.get(identity.partition("::")[2].partition("::")[0].partition("[")[0])
