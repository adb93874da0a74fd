from dataclasses import replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from pytest_tops.reports import terminal
from pytest_tops.reports.notes import in_table_order
from pytest_tops.results.document import run_to_document
from pytest_tops.results.run import Run, Verdict
from pytest_tops.results.update import Update, merged
from tests.gate.runs import compare_runs
from tests.results.made import COMPUTE, ORIN, entry, steady

A, B = entry(id="m::a"), entry(id="m::b")


def shown(old, new):
    run = compare_runs(Run(old), {"new": Run(new)})
    return "\n".join(line.text for line in terminal.table(run, 80))


def test_the_table_gives_figures_verdicts_causes_notes_and_totals():
    hot = entry(steady(1.25, 0.8), id="m::a", sensors={"throttling": ("heat",)})
    assert shown((A, B), (hot, entry(id="m::c"))).splitlines() == [
        "measurement    achieved    SOL   eff.   MHz  change  verdict",
        "a            26.21 TOPS  40.0%  50.0%   800  -20.0%  REGRESSED",
        "  cause: clock",
        "b                                                    MISSING",
        "  cause: vanished",
        "c            32.77 TOPS  50.0%  50.0%  1000          new",
        "a was held back by heat",
        "Not in the baseline, so not compared: c",
        "1 slower, 1 could not be judged, 1 not in the baseline",
    ]


def test_each_target_has_its_own_rows_and_a_laggard_is_named():
    fleet = tuple(
        entry(steady(time), target=ORIN._replace(unit=unit)) for unit, time in (("x", 1), ("y", 2))
    )
    lines = shown(fleet, fleet).splitlines()
    assert (lines[1], lines[3]) == ("-- orin-nx-16gb (unit x) --", "-- orin-nx-16gb (unit y) --")
    assert (lines[2].split()[1], lines[4].split()[1]) == ("32.77", "16.38")
    assert lines[5].startswith("orin-nx-16gb (unit y) lags its twins in test: 50.0% slower")


def test_an_implausible_improvement_is_flagged():
    assert "implausibly large" in shown((A,), (entry(steady(0.5), id="m::a"),))


def test_a_partial_run_says_so():
    *_, totals = terminal.table(Run((A,), (Verdict("m::a", "pass"),), ("m::b",)), 80)
    assert totals == ("1 passed; a partial run, which left out 1 of the baseline's entries", False)


def test_an_update_is_shown_an_entry_a_line():
    new = (entry(steady(2), id="m::a"), entry(id="m::c"))
    _, changes = merged(run_to_document(Run((A, B))), new, [B.key])
    update = Update(Path("tops.json"), changes, 2, (), 0)
    assert [line.text for line in terminal.update(update, 100)] == [
        "added m::c on orin-nx-16gb: 32.77 TOPS",
        "changed m::a on orin-nx-16gb: 32.77 TOPS -> 16.38 TOPS (-50.0%)",
        "  accepted: m::a regressed: it takes 2.00 times as long (1 ms to 2 ms); cause: efficiency",
        "removed m::b on orin-nx-16gb: 32.77 TOPS",
        "tops.json: stored 2, removed 1",
    ]


def test_many_plain_changes_are_counted_and_a_loss_is_still_listed():
    new = (entry(steady(2), id="m::a"), entry(steady(1.01), id="m::b"))
    added = tuple(entry(id=f"m::new{n}") for n in range(4))
    _, changes = merged(run_to_document(Run((A, B))), (*new, *added), [])
    update = Update(Path("tops.json"), changes, 6, (), 0)
    loss, _, *counts = (line.text for line in terminal.update(update, 100))
    assert loss.startswith("changed m::a")
    assert counts == [
        *("entries added: 4", "entries changed that would have passed: 1", "tops.json: stored 6")
    ]
    assert len(list(terminal.update(update, 100, verbosity=1))) == 8


def test_other_metrics_keep_the_tables_order_and_a_roof_is_never_only_counted():
    entries = tuple(entry(workload=replace(COMPUTE, bytes=1e3), id=f"m::t{n}") for n in range(4))
    run = Run(entries, tuple(Verdict(each.id, "pass") for each in reversed(entries)))
    assert in_table_order(run) == list(reversed(entries))
    usual, verbose = (str(list(terminal.table(run, 80, verbosity=v))) for v in (0, 1))
    assert "roof binds" not in usual
    assert "roof binds t0, t1, t2, t3" in verbose


@given(st.text(max_size=200), st.floats(1e-9, 1e9))
def test_any_name_and_figure_fit_80_columns_with_no_control_character(name, time):
    new = entry(steady(time), id=f"\x1b[2J{name}", sensors={"other_load": name})
    run = compare_runs(Run((replace(A, id=new.id),)), {"new": Run((new,))})
    for line in (*terminal.table(run, 80), *terminal.failures(run, 80)):
        assert len(line.text) <= 80
        assert line.text.isprintable()
