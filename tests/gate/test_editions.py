"""Only a test that the baseline's release did not have is exempt from a strict run."""

import pytest

from pytest_tops.gate.editions import EDITION, edition_stack, is_newer_than_the_baseline
from pytest_tops.results.run import Run
from pytest_tops.session.accepting import choose
from tests.results.made import entry, steady

OLD, NEW, LATER = (f"builtin::test_{name}" for name in ("ffma[fp32]", "cufft", "of_the_future"))


@pytest.mark.parametrize(
    ("stored", "identity", "is_newer"),
    [
        ({OLD: {}}, NEW, True),
        ({OLD: edition_stack(OLD)}, NEW, False),
        ({OLD: {}, "builtin::test_mma[fp16]": edition_stack(OLD)}, NEW, False),
        ({OLD: edition_stack(OLD)}, LATER, True),
        ({OLD: {EDITION: "99"}}, LATER, False),
        ({OLD: {EDITION: "some text"}}, NEW, False),
        ({"m::test": {}}, OLD, False),
        ({OLD: {}}, "m::test", False),
    ],
)
def test_the_stored_edition_decides(stored, identity, is_newer):
    entries = [entry(id=name, stack=stack) for name, stack in stored.items()]
    assert is_newer_than_the_baseline(identity, entries) == is_newer


@pytest.mark.parametrize("stack", [{}, edition_stack(OLD)])
def test_an_accepted_regression_keeps_the_baselines_edition(stack):
    old, new = entry(id=OLD, stack=stack), entry(steady(2), id=OLD, stack=edition_stack(OLD))
    (accepted,) = choose(Run((old,)), Run((new,)), "known").accepted
    assert accepted.entry.stack == stack
