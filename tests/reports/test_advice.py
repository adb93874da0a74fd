"""The opening sentence, the order of failures and their causes, in the page and the Markdown."""

import re
from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tops.gate.runs import Rules
from pytest_tops.reports import html, markdown
from pytest_tops.reports.advice import advice_on
from pytest_tops.reports.data import File, ReportData, report_data
from pytest_tops.reports.failures import CAUSES, failures_in
from pytest_tops.reports.summary import sections_of
from pytest_tops.reports.trends import changes_of
from pytest_tops.results.run import Cause, Run, Verdict, refusal
from tests.gate import rounds
from tests.reports import scenes
from tests.reports.pages import Page, judged
from tests.reports.scenes import model, upgrade_of
from tests.results.made import ORIN, entry, steady

TWIN = ORIN._replace(unit="b")
PASSING = judged(entry(), baseline=[entry()])


def opening(data):
    """The page and the Markdown must both open with it."""
    _, decision, reasons = advice_on(data, sections_of(data), changes_of(data))
    text = " ".join([decision, "".join(reasons)]).strip()
    assert text in Page(html.render(data).partition("</header>")[0]).text
    assert re.sub(r"\*\*|` (.*?) `", r"\1", markdown.render(data).splitlines()[6]) == text
    return text


def names_in_order(data):
    return [failure.row.name for failure in failures_in(sections_of(data))]


def test_a_red_run_opens_with_the_worst_loss_and_its_cause():
    assert opening(scenes.red_upgrade()) == (
        "Do not roll this out. The worst loss is in test_detector: it takes 13.8 times as long "
        "(1 ms to 13.8 ms). The clock does not explain it, which points to software, such as a "
        "driver or library. The largest change: direct_conv (12.32 ms) replaced implicit_gemm "
        "(800 us). 4 other results also got worse."
    )


def test_a_green_run_names_its_largest_loss_and_what_allowed_it():
    assert opening(upgrade_of([entry()], [entry(steady(1.25), test_tolerance=0.7)])) == (
        "You can roll this out. In 1 measurement, no loss is past its tolerance. "
        "The largest loss of speed is 20.0%, in test, whose tolerance is 70.0%."
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [(model(), model(0.8)), (replace(entry(), accepted="a known cost"), entry())],
    ids=["gains", "accepted"],
)
def test_a_gain_or_an_accepted_regression_is_no_reason_for_doubt(old, new):
    data = upgrade_of([old], [new])
    assert opening(data).startswith("You can roll this out.")
    assert (old.accepted or "kernel_seconds improved") in Page(html.render(data)).text


def files(*runs, **rules):
    baseline, *others = (File(f"file {n}", run) for n, run in enumerate(runs))
    return report_data(others, Rules(**rules), baseline)


BOTH = Run((entry(), entry(target=TWIN)))
SLOW_TWIN = Run((entry(), entry(steady(1.25), target=TWIN)))


@pytest.mark.parametrize(
    ("data", "decision", "reason"),
    [
        (ReportData(Run()), "This report cannot say", "No measurement has been compared"),
        (ReportData(judged(entry())), "This report cannot say", "No measurement"),
        (ReportData(Run((entry(),))), "This report cannot say", "No measurement"),
        (ReportData(replace(PASSING, update=())), "This run saved a baseline", "does not say"),
        (ReportData(replace(PASSING, left_out=("m::a",))), "Check before", "the run is partial"),
        (upgrade_of([entry()], [entry(), entry(id="m::a")]), "Check before", "1 result had"),
        (upgrade_of([entry()], [entry(steady(0.52))]), "Check before", "1 warning"),
        (upgrade_of([entry()], [entry(steady(2), gate={"seconds": False})]), "Check", "is off"),
        (files(BOTH, judged(entry())), "Check before", "some results are absent"),
        (files(BOTH, judged(entry()), require_all=True), "Do not roll this out yet", "is absent"),
        (files(SLOW_TWIN, SLOW_TWIN), "Check before", "1 board fell behind"),
        (files(SLOW_TWIN, SLOW_TWIN, fail_lagging=True), "Do not roll this out.", "b) lags its"),
        (ReportData(Run(verdicts=(refusal("no GPU"),))), "Do not roll this out yet", "no GPU"),
    ],
)
def test_no_roll_out_is_advised_while_something_is_open(data, decision, reason):
    text = opening(data)
    assert text.startswith(decision)
    assert reason in text


def test_a_metric_that_was_not_judged_is_a_reason_for_doubt():
    old = replace(model(), measurement=entry(workload=model().measurement.workload).measurement)
    assert opening(upgrade_of([old], [model()])).startswith("Check before you roll this out.")


def test_a_drift_within_the_tolerance_is_a_reason_for_doubt():
    runs = (Run((entry(steady(1 + n / 300), test_tolerance=0.5),)) for n in range(30))
    assert "1 measurement slowly got worse" in opening(files(*runs))


def test_a_changed_output_is_worst_and_sizes_compare_across_metrics():
    old = [model(id=f"m::{name}") for name in "abc"]
    new = [
        model(1.5, id="m::a"),
        model(memory=3, id="m::b"),
        model(2.5, id="m::c"),
        entry(id="m::floor", floors={"sol": 1.0}),
        entry(id="m::limit", limits={"seconds": 0.25e-3}),
    ]
    run = judged(*new, baseline=old)
    others = Verdict("m::gone", "missing", "vanished"), Verdict("m::out", "regressed", "output")
    data = ReportData(replace(run, verdicts=(*others, *run.verdicts)))
    assert names_in_order(data) == ["out", "limit", "b", "c", "floor", "a", "gone"]
    assert opening(data).endswith(
        "5 other results also got worse and 1 other result could not be judged."
    )


@given(st.lists(st.integers(11, 99), min_size=2, max_size=10, unique=True))
@settings(max_examples=8)
def test_both_reports_list_failures_worst_first_across_boards(tenths):
    def entries(time):
        return [entry(steady(time(n)), id=f"m::t{n}", target=(ORIN, TWIN)[n % 2]) for n in tenths]

    data = upgrade_of(entries(lambda n: 1), entries(lambda n: n / 10))
    for text in (Page(html.render(data)).text, markdown.render(data)):
        assert list(map(int, re.findall(r"m::t(\d+) regressed", text))) == sorted(tenths)[::-1]


def test_causes_and_timing_methods_are_in_plain_words():
    data = upgrade_of([model()], [model(2, method="drained")])
    for text in (Page(html.render(data).partition("Measurements")[0]).text, markdown.render(data)):
        assert not re.search("efficiency|eager|drained", text)
        assert "the work now waits for the GPU or uses other streams" in text
        assert "look at your own code" not in text


def test_a_tests_own_message_is_not_reworded():
    message = "ValueError: bad; cause: memory\ntiming eager -> drained"
    data = ReportData(Run(verdicts=(Verdict("m::test", "error", "test-failed", message),)))
    assert message in markdown.render(data)


def test_every_cause_of_a_loss_has_plain_words():
    causes = get_args(Cause)
    assert set(causes[: causes.index("noise")]) <= set(CAUSES) <= set(causes)


@pytest.mark.parametrize(("spread", "decision"), [(0.005, "You can"), (0.02, "Check before")])
def test_only_noise_that_could_hide_a_large_loss_holds_back_the_advice(spread, decision):
    old = rounds.saved([1 + step * spread for step in (0, -1, 1, -1.5, 1.5)])
    data = upgrade_of([old], [rounds.of(rounds.taken())])
    assert "noise could hide a loss" in Page(html.render(data)).text
    assert opening(data).startswith(decision)
