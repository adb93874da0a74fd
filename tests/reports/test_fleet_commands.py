"""What `compare` and `report` make of fleets, shards and many nights."""

import csv
import json
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_tops.cli import main
from pytest_tops.gate.runs import Rules
from pytest_tops.reports.data import File, report_data
from pytest_tops.results.files import write_run
from pytest_tops.results.run import Header, Run, Target, Verdict, refusal
from pytest_tops.results.selection import Selection
from tests.reports.pages import judged
from tests.results.made import ORIN, entry, steady

BOTH = pytest.mark.parametrize("command", ["compare", "report --baseline"])
TESTS = "xy"


def entries(unit, tests=TESTS, **times):
    target = ORIN._replace(unit=unit)
    return tuple(entry(steady(times.get(t, 1)), id=f"m::{t}", target=target) for t in tests)


def header(hours, commit="c0ffee"):
    time = datetime(2026, 1, 1, tzinfo=timezone.utc) + timedelta(hours=hours)
    return Header(f"run-{hours}", time.isoformat(timespec="milliseconds"), commit, {}, "0.2.0")


def result(unit, tests=TESTS, hours=0, commit="c0ffee", **times):
    """As a run that was asked for `tests` writes it."""
    own, every = (frozenset(f"m::{t}" for t in names) for names in (tests, TESTS))
    return replace(
        judged(*entries(unit, tests, **times)),
        selection=Selection(selected=own, deselected=every - own),
        header=header(hours, commit),
    )


def baseline(units, **times):
    return Run(tuple(each for unit in units for each in entries(unit, **times)))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Writes the files, and gives the exit status and all that was printed, in one line."""
    monkeypatch.chdir(tmp_path)

    def run(words, **files):
        for name, content in files.items():
            write_run(Path(name), content)
        status = main(words.split())
        return status, " ".join("".join(capsys.readouterr()).split())

    return run


@BOTH
@pytest.mark.parametrize(("flag", "status"), [("--strict", 0), ("--require-all", 1)])
def test_absent_boards_and_shards_are_always_named(run, command, flag, status):
    found, said = run(f"{command} base a {flag}", base=baseline("abc"), a=result("a", "x"))
    assert found == status
    for words in ("(unit b) is absent", "(unit c) is absent", "(unit a) has no result for m::y"):
        assert said.count(words) == 1


@BOTH
def test_a_complete_fleet_of_shards_passes(run, command):
    files = {"ax": result("a", "x"), "ay": result("a", "y"), "b": result("b")}
    status, said = run(f"{command} base ax b ay --require-all", base=baseline("ab"), **files)
    assert (status, "4 passed" in said, "result" in said) == (0, True, False)


@BOTH
def test_a_board_that_was_refused_is_absent_too(run, command):
    refused = Run(verdicts=(refusal("no GPU"),), header=header(0))
    status, said = run(f"{command} base a", base=baseline("a"), a=refused)
    assert (status, "no GPU" in said, "(unit a) is absent" in said) == (1, True, True)


def test_what_is_absent_reaches_json_junit_the_page_and_the_summary(run):
    files = {"base": baseline("ab"), "a": result("a", "x")}
    absent = json.loads(run("compare base a --json", **files)[1])["absent"]
    assert [(each["unit"], each["ids"]) for each in absent] == [
        ("a", ["m::y"]),
        ("b", ["m::x", "m::y"]),
    ]
    run("compare base a --require-all --junit r.xml")
    assert ElementTree.parse("r.xml").getroot().get("errors") == "2"
    for flag in ("", "--require-all"):
        run(f"report --baseline base a --html r.html --markdown r.md {flag}")
        for name in ("r.html", "r.md"):
            assert "(unit b) is absent" in Path(name).read_text("utf-8")


def test_a_board_with_only_a_file_from_before_the_upgrade_is_absent(run):
    files = {"a0": result("a"), "b0": result("b"), "a1": result("a", hours=1)}
    status, said = run("report a0 b0 a1 --require-all", **files)
    assert (status, "(unit b) is absent: it sent no result after b0" in said) == (1, True)


@BOTH
@pytest.mark.parametrize(("flag", "status"), [("", 0), ("--fail-lagging", 1)])
def test_a_unit_that_was_always_slow_fails_only_if_asked(run, command, flag, status):
    old = Run((*baseline("ab").entries, *entries("c", x=1.25)))
    files = {"base": old, "a": result("a"), "b": result("b"), "c": result("c", x=1.25)}
    found, said = run(f"{command} base a b c {flag}", **files)
    assert (found, "(unit c) lags its twins" in said) == (status, True)
    assert ("by 20.0%; cause: lagging" in said) == bool(flag)


@BOTH
@pytest.mark.parametrize("own", [(), entries("b", x=1.25)], ids=["new-unit", "known-unit"])
def test_a_reflashed_board_is_judged_by_its_twin(run, command, own):
    files = {"base": Run((*entries("a"), *own)), "same": result("b"), "slow": result("b", x=1.25)}
    status, said = run(f"{command} base same --against a --require-all", **files)
    assert (status, "Judged against the baseline of unit a" in said) == (0, True)
    status, said = run(f"{command} base slow --against a")
    assert (status, "m::x regressed" in said) == (1, True)


@BOTH
@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("b --against z", "nothing for orin-nx-16gb (unit z) to judge against"),
        ("nano --against a", "nothing for nano (unit a) to judge against"),
        ("b --against=", "must name a unit"),
    ],
)
def test_a_twin_that_the_baseline_lacks_is_bad_input(run, command, words, message):
    files = {"base": baseline("ab"), "b": result("b"), "nano": judged(entry(target=Target("nano")))}
    status, said = run(f"{command} base {words}", **files)
    assert (status, message in said) == (2, True)


def test_thirty_nights_are_ordered_by_their_runs_and_not_by_their_names(run):
    nights = {f"night{n}": result("a", hours=24 * n, x=1 + (n > 15) / 4) for n in range(1, 31)}
    status, said = run(f"report {' '.join(sorted(nights))} --csv r.csv", **nights)
    assert (status, "Failed: slower" in said) == (1, True)
    rows = csv.DictReader(Path("r.csv").read_text().splitlines())
    assert list(dict.fromkeys(row["file"] for row in rows)) == list(nights)


def test_it_says_so_if_the_first_file_is_not_the_baseline(run):
    said = run("report old new", old=result("a", hours=1), new=result("a", x=2))[1]
    assert "Judged against new, whose run began first" in said
    assert run("report --baseline old new")[0] == 1


def test_with_no_output_the_table_and_the_verdict_are_printed(run):
    status, said = run("report a", a=result("a"))
    assert (status, "x 32.77 TOPS" in said, "Passed (2 passed" in said) == (0, True, True)
    assert [path.name for path in Path().iterdir()] == ["a"]


@pytest.mark.parametrize("later", [{"hours": 24}, {"hours": 1, "commit": "decade"}])
def test_an_earlier_run_does_not_stand_in_for_a_lost_shard_or_board(run, later):
    files = {"ax": result("a", "x"), "ay": result("a", "y"), "b": result("b")}
    files.update(base=baseline("ab"), new=result("a", "x", **later))
    status, said = run("report --baseline base ax ay b new --require-all", **files)
    assert status == 1
    assert "(unit a) has no result for m::y in the newest run; its last is in ay" in said
    assert "(unit b) is absent: it sent no result in the newest run" in said
    assert run("report --baseline base ax ay b new")[0] == 0


@pytest.mark.parametrize(("y", "status"), [(1, 0), (2, 1)])
def test_a_rerun_of_one_test_replaces_only_that_test(run, y, status):
    files = {"base": baseline("a"), "full": result("a", x=2, y=y), "again": result("a", "x", 1)}
    assert run("report --baseline base full again --require-all", **files)[0] == status


def test_every_shard_of_the_first_run_is_the_baseline(run):
    files = {f"{t}{n}": result("a", t, 24 * n, y=1 + n) for n in (0, 1) for t in TESTS}
    status, said = run(f"report {' '.join(files)}", **files)
    assert (status, "1 slower, 1 passed" in said) == (1, True)


@pytest.mark.parametrize(("hours", "status"), [(24, 0), (48, 1), (72, 1)])
def test_a_refused_night_counts_only_until_the_next_run(run, hours, status):
    files = {"first": result("a"), "second": result("a", hours=2), "last": result("a", hours=48)}
    refused = Run(verdicts=(refusal("no GPU"),), header=header(hours))
    assert run("report first second last refused", refused=refused, **files)[0] == status


@BOTH
@pytest.mark.parametrize("later", [{"hours": 24, "commit": None}, {"hours": 1, "commit": "decade"}])
def test_a_file_that_a_dead_board_left_behind_is_absent(run, command, later):
    files = {"ax": result("a", "x", **later), "ay": result("a", "y"), "b": result("b")}
    status, said = run(f"{command} base ax ay b --require-all", base=baseline("ab"), **files)
    assert status == 1
    assert "has no result for m::y in the newest run; its last is in ay (2026-01-01 00:00" in said
    status, said = run(f"{command} base ax ay b")
    assert (status, "(unit b) is absent" in said) == (0, True)


def upgraded(run):
    return replace(run, entries=tuple(replace(e, stack={"l4t": "99"}) for e in run.entries))


def labelled(run):
    return replace(run, header=replace(run.header, labels={"build": "2"}))


@BOTH
@pytest.mark.parametrize("change", [upgraded, labelled])
def test_a_board_that_an_upgrade_bricked_on_the_same_day_is_absent(run, command, change):
    files = {"a0": result("a"), "b0": result("b", hours=1), "a1": change(result("a", hours=5))}
    status, said = run(f"{command} base a0 b0 a1 --require-all", base=baseline("ab"), **files)
    assert (status, "(unit b) is absent" in said) == (1, True)
    later = change(result("b", hours=11))
    assert run(f"{command} base a0 b0 a1 b1 --require-all", b1=later)[0] == 0


def test_the_retry_of_a_repaired_board_is_no_new_run(run):
    red = replace(result("a"), verdicts=(refusal("no driver"),))
    files = {"a0": red, "b0": result("b"), "a1": upgraded(result("a", hours=5))}
    assert (
        run("report --baseline base a0 b0 a1 --require-all", base=baseline("ab"), **files)[0] == 0
    )


def test_unlabelled_twins_with_different_software_are_one_run(run):
    files = {"base": baseline([None]), "a": result(None), "b": upgraded(result(None, hours=1))}
    assert run("compare base a b --require-all", **files)[0] == 0


@pytest.mark.parametrize(("unit", "status"), [("a", 0), (None, 1)])
def test_files_of_one_labelled_board_may_overlap(run, unit, status):
    files = {"base": baseline([unit]), "all": result(unit), "again": result(unit, "x")}
    assert run("compare base all again --require-all", **files)[0] == status


@BOTH
def test_the_baseline_does_not_stand_in_for_a_board(run, command):
    files = {"base": baseline("ab"), "a": result("a")}
    status, said = run(f"{command} base a base --require-all", **files)
    assert (status, "(unit b) is absent" in said) == (1, True)
    status, said = run(f"{command} base base --require-all")
    assert (status, "(unit a)" in said, "(unit b)" in said) == (2, True, True)
    assert run("compare base base")[0] == 0


@pytest.mark.parametrize("last", [baseline("a"), replace(result("a"), header=None)])
def test_a_file_with_no_time_does_not_hide_the_newest_nights(run, last):
    files = {"n1": result("a"), "n2": result("a", hours=24, x=2), "last": last}
    status, said = run("report n1 n2 last", **files)
    assert (status, "last does not say when it ran" in said) == (2, True)
    assert run("report --baseline base n1 n2 last", base=baseline("a", y=1.01))[0] == 2
    assert run("report last n1 n2")[0] == 1
    assert run("report n1 last")[0] == 0
    red = replace(files["n2"], verdicts=(Verdict("m::x", "regressed"),))
    assert run("report red last", red=red)[0] == 2


def test_a_board_that_joins_in_the_newest_run_is_not_absent(run):
    files = {"a0": result("a"), "a1": result("a", hours=24), "b1": result("b", hours=24)}
    assert run("report a0 a1 b1 --require-all", **files)[0] == 0
    assert run("report a0 a1 b1 a2 --require-all", a2=result("a", hours=48))[0] == 1


def test_a_rerun_of_one_test_does_not_hide_that_another_skipped(run):
    skipped = Verdict("m::y", "missing", "skipped", target=ORIN._replace(unit="a"))
    full = replace(result("a", "x"), selection=Selection(), skipped={"m::y": "no TensorRT"})
    files = {"full": replace(full, verdicts=(*full.verdicts, skipped)), "x": result("a", "x", 1)}
    assert run("report --baseline base full x", base=baseline("a"), **files)[0] == 1
    assert run("report --baseline base full x y", y=result("a", "y", 2))[0] == 0


@pytest.fixture
def summary(run):
    def summary(words, **files):
        run(f"report {words} --markdown r.md", **files)
        return Path("r.md").read_text("utf-8")

    return summary


def test_a_run_that_is_compared_with_the_baseline_it_saved_gets_no_advice_to_roll_out(summary):
    saved = replace(result("a", x=2), update=())
    text = summary("--baseline base saved", base=baseline("a", x=2), saved=saved)
    assert "Check before" in text
    assert "saved saved this baseline, so it was compared with itself" in text
    assert "You can roll" in summary("--baseline old saved", old=baseline("a", x=2.01))


@pytest.mark.parametrize("words", ["compare", "report --baseline", "report"])
def test_a_copy_of_the_earlier_result_does_not_stand_for_a_new_one(run, words):
    status, said = run(f"{words} before after --require-all", before=result("a"), after=result("a"))
    assert status == 2
    assert ("after is a copy of before" if words == "report" else "or a copy of it") in said


@pytest.mark.parametrize("words", ["compare", "report --baseline", "report"])
def test_a_board_whose_only_new_file_is_a_copy_is_absent(run, words):
    before = replace(judged(*entries("a"), *entries("b")), header=header(0))
    files = {"before": before, "stale": before, "a": result("a", hours=1)}
    status, said = run(f"{words} before stale a --require-all", **files)
    assert (status, "(unit b) is absent" in said) == (1, True)


def test_a_copy_keeps_a_red_result_red_and_is_named(run):
    red = replace(result("a"), verdicts=(Verdict("m::x", "regressed", "clock", "slow"),))
    status, said = run("report before after", before=red, after=red)
    assert (status, "after is a copy of before" in said) == (1, True)


@pytest.mark.parametrize("option", ["--strict", "--tolerance 5%"])
def test_a_first_run_may_be_reported_beside_its_own_copy(summary, option):
    text = summary(f"before after {option}", before=result("a"), after=result("a"))
    assert ("Passed" in text, "after is a copy of before" in text) == (True, True)
    assert "You can roll" not in text


@pytest.mark.parametrize("words", ["compare", "report --baseline", "report"])
def test_a_copy_of_the_baseline_does_not_hide_a_slow_run(run, words):
    files = {"base": baseline("a"), "slow": result("a", x=2), "copy": baseline("a")}
    assert run(f"{words} base slow copy --require-all", **files)[0] == 1
    assert run(f"{words} base copy --require-all")[0] == 2
    assert run(f"{words} base slow copy")[0] != 0


@BOTH
def test_equal_results_with_no_header_may_be_two_runs(run, command):
    old = replace(result("a"), header=None)
    assert run(f"{command} one two --require-all", one=old, two=old)[0] == 0
    assert run(f"{command} one ./one --require-all")[0] == 2


@pytest.mark.parametrize("again", ["copy", "./slow"])
def test_a_lagging_board_is_not_its_own_twin(run, again):
    files = {"one": result(None), "two": result(None, hours=1), "slow": result(None, hours=2, x=2)}
    words = f"compare base one two slow {again} --fail-lagging"
    status, said = run(words, base=baseline([None], x=2), copy=files["slow"], **files)
    assert (status, "lags its twins by 50.0%" in said) == (1, True)


def test_a_copy_of_the_newest_run_changes_nothing(summary):
    files = {"old": result("a"), "new": result("a", hours=24), "latest": result("a", hours=24)}
    assert summary("old new latest", **files) == summary("old new")


def test_a_gain_that_a_wrong_clock_may_have_made_is_a_reason_for_doubt(summary):
    files = {"old": result("a"), "new": result("a", hours=-9999, x=1.25)}
    assert "Check before" in summary("old new", **files)
    assert "You can roll" in summary("new old")


def test_the_order_among_boards_needs_no_remark(summary):
    files = {f"{u}{n}": result(u, hours=24 * n + (u == "a")) for n in (0, 1) for u in "ab"}
    assert "began first" not in summary(" ".join(files), **files)


def test_a_history_that_ignores_an_update_says_so(summary):
    files = {f"n{n}": result("a", hours=24 * n, x=1 + bool(n)) for n in range(3)}
    files["n1"] = replace(files["n1"], update=())
    assert "Judged against n0, though n1 saved a newer baseline" in summary("n0 n1 n2", **files)


def test_every_shard_of_the_newest_run_is_listed(summary):
    files = {f"{t}{n}": result("a", t, 24 * n) for n in (0, 1) for t in TESTS}
    text = summary(f"--baseline base {' '.join(files)}", base=baseline("a"), **files)
    assert [name for name in files if f"{name}: run of" in text] == ["x1", "y1"]


def test_an_absent_board_is_told_once_and_in_plain_words(summary):
    text = summary("--baseline base a", base=baseline("ab"), a=result("a"))
    assert "but some results are absent." in text
    text = summary("--baseline base a --require-all")
    assert "judged: ` orin-nx-16gb (unit b) is absent: it sent no result `. Check that" in text
    assert "On orin" not in text


def test_a_time_that_cannot_be_read_is_bad_input(run):
    odd = replace(result("a", "y"), header=replace(header(0), time="yesterday"))
    status, said = run("report --baseline base x y", base=baseline("a"), x=result("a", "x"), y=odd)
    assert (status, "'yesterday'" in said) == (2, True)


JOBS = st.tuples(st.sampled_from("ab"), st.sampled_from(["x", "y", "xy"]), st.booleans())


@given(st.lists(JOBS, min_size=1, max_size=6), st.randoms(), st.sampled_from([1, 24]))
def test_each_newest_result_counts_in_whatever_order_the_files_are_given(jobs, chance, hours):
    files, newest = [], {}
    for number, (unit, tests, slow) in enumerate(jobs):
        times = dict.fromkeys(tests, 1 + slow)
        files.append(File(str(number), result(unit, tests, number * hours, **times)))
        newest.update({(unit, f"m::{test}"): slow for test in tests})
    chance.shuffle(files)
    old = File("base", baseline("ab"))
    verdicts = report_data(files, Rules(), old).run.verdicts
    assert {(each.target.unit, each.id): each.failed for each in verdicts} == newest
    required = report_data(files, Rules(require_all=True), old).run.verdicts
    complete = len(newest) == 4 and hours == 1
    assert any(each.cause == "absent" for each in required) != complete
