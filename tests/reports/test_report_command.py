import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from pytest_tops.cli import main
from pytest_tops.reports.data import File, report_data
from pytest_tops.results.files import read_run, write_run
from pytest_tops.results.run import RUN_ID, Run, Verdict
from pytest_tops.results.selection import Selection
from tests.reports.pages import Page, judged
from tests.results.made import MEMORY, ORIN, entry, steady

TWIN = ORIN._replace(unit="b")
SLOW = steady(1.25, 0.8)
BOTH_TESTS = frozenset(["m::test", "m::more"])


def shard(run):
    own = frozenset(verdict.id for verdict in run.verdicts)
    selection = Selection(selected=own, deselected=BOTH_TESTS - own)
    return replace(run, selection=selection, left_out=(*BOTH_TESTS - own, "m::third"))


def skipping(run, test, *verdicts):
    verdicts = (*run.verdicts, *verdicts)
    return replace(run, verdicts=verdicts, selection=Selection(), skipped={test: "no camera"})


SKIPPED = Verdict("m::more", "missing", "skipped", target=ORIN)
RUNS = {
    "base": Run((entry(),)),
    "both": Run((entry(), entry(target=TWIN))),
    "two": Run((entry(), entry(id="m::more"))),
    "same": judged(entry()),
    "slow": judged(entry(SLOW)),
    "red": judged(entry(SLOW), baseline=[entry()]),
    "other-work": judged(entry(workload=MEMORY)),
    "more": judged(entry(id="m::more")),
    "twin": judged(entry(target=TWIN)),
    "slow-twin": judged(entry(SLOW, target=TWIN, floors={"sol": 0.45})),
    "refused": Run(verdicts=(Verdict(RUN_ID, "error", "refused", "no GPU"),)),
    "broken": Run(verdicts=(Verdict("m::test", "error", "test-failed", "boom", target=ORIN),)),
    "empty": Run(),
    "shard": shard(judged(entry())),
    "red-shard": shard(judged(entry(SLOW), baseline=[entry()])),
    "other-shard": shard(judged(entry(id="m::more"))),
    "skips-more": skipping(judged(entry()), "m::more"),
    "misses-more": skipping(judged(entry()), "m::more", SKIPPED),
    "skips-test": skipping(judged(entry(id="m::more")), "m::test"),
    "low-more": skipping(judged(entry(id="m::more", floors={"sol": 0.9})), "m::test"),
    "suite": replace(judged(entry(id="builtin::test")), selection=Selection(False)),
    "renamed": replace(judged(entry(id="m::more")), selection=Selection()),
}
TITLES = {
    "pass": "Passed",
    "slower": "Failed: slower",
    "open": "Failed: could not judge",
    "unjudged": "Not judged",
}


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, run in RUNS.items():
        write_run(Path(name), run)


@pytest.mark.parametrize(
    ("words", "kind", "tone"),
    [
        ("same", "run", "pass"),
        ("red", "run", "slower"),
        ("base", "run", "unjudged"),
        ("both", "fleet", "unjudged"),
        ("refused", "run", "open"),
        ("empty", "run", "open"),
        ("base same", "upgrade", "pass"),
        ("base slow", "upgrade", "slower"),
        ("base slow --tolerance 25%", "upgrade", "pass"),
        ("base two --strict", "upgrade", "open"),
        ("base other-work", "upgrade", "open"),
        ("base refused", "run", "open"),
        ("two slow more", "upgrade", "slower"),
        ("two red-shard other-shard", "upgrade", "slower"),
        ("red-shard other-shard", "run", "slower"),
        ("other-shard red-shard", "run", "slower"),
        ("red-shard other-shard twin", "fleet", "slower"),
        ("red-shard other-shard --strict", None, "open"),
        ("shard red-shard", "upgrade", "slower"),
        ("two skips-test skips-more", "upgrade", "pass"),
        ("base low-more skips-more", "upgrade", "slower"),
        ("two skips-test misses-more", "history", "open"),
        ("skips-test skips-more", "run", "open"),
        ("suite shard", None, "open"),
        ("same renamed", "run", "open"),
        ("base same renamed", "history", "open"),
        ("base slow same", "history", "pass"),
        ("base same slow", "history", "slower"),
        ("red ./red", "run", "slower"),
        ("base broken same", "history", "pass"),
        ("base same broken", "upgrade", "open"),
        ("same twin", "fleet", "pass"),
        ("same both", None, "open"),
        ("base twin", None, "open"),
        ("same slow-twin", "fleet", "slower"),
        ("same twin refused", "fleet", "open"),
        ("both slow twin", "fleet", "slower"),
        ("same --strict", None, "open"),
        ("absent", None, "open"),
    ],
)
def test_exit_status_terminal_page_and_summary_agree(words, kind, tone, capsys):
    status = main(["report", *words.split(), "--html", "out/r.html", "--markdown", "r.md"])
    assert status == (2 if kind is None else tone in ("slower", "open"))
    assert Page(Path("out/r.html").read_text("utf-8")).tone == tone
    assert Path("r.md").read_text("utf-8").split("\n")[2].endswith(TITLES[tone])
    if kind:
        said = capsys.readouterr().out
        assert f"{TITLES[tone]} (" in said
        assert f"Wrote the {kind} to" in said


@pytest.mark.parametrize(
    "words", ["base slow", "two same", "two more slow", "both twin", "both slow slow-twin"]
)
def test_an_upgrade_has_the_verdicts_of_compare(words, capsys):
    main(["compare", *words.split(), "--json"])
    expected = json.loads(capsys.readouterr().out)["verdicts"]
    data = report_data([File(name, read_run(Path(name))) for name in words.split()])
    assert [(v.id, v.status, v.message) for v in data.run.verdicts] == [
        (v["id"], v["status"], v["message"]) for v in expected
    ]


def test_shards_are_partial_only_by_what_all_of_them_left_out(capsys):
    assert main(["report", "shard", "other-shard", "--html", "r.html"]) == 0
    assert "2 passed; a partial run, which left out 1 of" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("broken", "m::test: boom"),
        ("both same", "(unit b) is absent: it sent no result after both"),
        ("slow red", "red failed in its own run"),
        ("red same", "red failed in its own run"),
    ],
)
def test_a_broken_test_and_what_goes_unjudged_are_named_at_the_top(words, said, capsys):
    main(["report", *words.split(), "--html", "r.html", "--markdown", "r.md"])
    assert said in capsys.readouterr().out
    assert said in Path("r.html").read_text("utf-8").partition("<h2>")[0]
    assert said in Path("r.md").read_text("utf-8").partition("###")[0]


def test_the_outcome_fits_80_columns(monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", "80")
    main(["report", "shard", "--html", "r.html"])
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 80


def test_only_githubs_summary_is_appended_to(monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(Path("step").resolve()))
    for path, kept in (("step", True), ("other", False)):
        main(["report", "same", "--markdown", path])
        main(["report", "red", "--markdown", path])
        assert ("Passed" in Path(path).read_text("utf-8")) == kept


def test_a_history_marks_the_run_that_was_slow():
    main(["report", "base", "slow", "same", "--html", "r.html"])
    dots = Page(Path("r.html").read_text("utf-8")).find("circle")[1:4]
    assert [dot["class"] for dot in dots] == ["unjudged", "slower", "pass"]
    assert float(dots[1]["cy"][:-1]) > float(dots[0]["cy"][:-1]) == float(dots[2]["cy"][:-1])


@pytest.mark.parametrize(
    "flag", ["--html", "--markdown", "--bencher", "--github-benchmark", "--csv"]
)
@pytest.mark.parametrize("path", ["./cut", "soft", "hard", "new/../cut", "base"])
def test_no_report_touches_an_input_or_any_other_result_file(flag, path):
    Path("cut").write_text('{"format"')
    Path("soft").symlink_to("cut")
    os.link("cut", "hard")
    before = Path("base").read_bytes()
    assert main(["report", "cut", flag, path]) == 2
    assert (Path("cut").read_text(), Path("base").read_bytes()) == ('{"format"', before)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text.replace('"version": 1', '"version": 2').encode(),
        lambda text: text.replace('"entries"', '<<<<<<< HEAD\n"entries"').encode(),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode("utf-16"),
    ],
)
def test_no_report_replaces_a_result_file_in_whatever_state(damage):
    before = damage(Path("base").read_text())
    Path("base").write_bytes(before)
    assert main(["report", "--html", "base", "same"]) == 2
    assert Path("base").read_bytes() == before


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("same --require-all", "need --baseline, or two runs"),
        ("both twin --against b", "--against needs --baseline"),
        ("--baseline base ./base", "no result to judge"),
        ("--baseline base twin", "nothing for orin-nx-16gb (unit b) of twin"),
        ("--baseline base same --csv base", "being read"),
        ("same --html r --bencher ./r", "which is the file of --html"),
        ("same --html .", "cannot write ."),
        ("absent --html .", "cannot read absent"),
        ("same --markdown base/r", "cannot write base/r"),
        ("base twin --html r", "nothing for orin-nx-16gb (unit b) of twin"),
    ],
)
def test_bad_input_is_named(words, said, capsys):
    assert main(["report", *words.split()]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["--bencher .", "--bencher same", "absent --bencher ."])
def test_no_green_report_outlives_bad_input(fault, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step")
    main(["report", "same", "--html", "r.html"])
    assert main(["report", "same", *fault.split(), "--html", "r.html", "--markdown", "step"]) == 2
    assert Page(Path("r.html").read_text("utf-8")).tone == "open"
    assert Path("step").read_text("utf-8").startswith("\n\n## 🟠")


def test_it_imports_neither_cupy_nor_numpy():
    command = [sys.executable, "-X", "importtime", "-m", "pytest_tops", "report", "same"]
    done = subprocess.run([*command, "--html", "r"], capture_output=True, text=True, check=True)
    assert "cupy" not in done.stderr
    assert "numpy" not in done.stderr
