import json
import shutil
from pathlib import Path

import pytest

from pytest_tops import cli
from pytest_tops.results.files import write_run
from pytest_tops.results.run import Header, Run
from tests.results.made import MEMORY, ORIN, entry, steady


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_nights(headers=True, identity="m::test"):
    """Night 7 of 12 is the first slow one."""
    names = [f"night{night}.json" for night in range(1, 13)]
    for night, name in enumerate(names, 1):
        header = Header(f"id{night}", f"2026-03-{night:02}T02:00:00Z", f"c{night}", {}, "0.2.0")
        time, cuda = (1.25, "12.2") if night >= 7 else (1, "11.4")
        entries = (entry(steady(time), id=identity, stack={"cuda": cuda}),)
        write_run(Path(name), Run(entries, header=header if headers else None))
    return names


def changes(capsys, names):
    assert cli.main(["history", *names, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["changes"]


def test_files_are_ordered_by_their_runs_and_not_by_their_names(capsys):
    (change,) = changes(capsys, sorted(write_nights()))
    assert change.pop("run")["commit"] == "c7"
    assert change == {
        **{"id": "m::test", "kind": "step", "file": "night7.json", "change": -0.2},
        **{"metric": "seconds", "device": "orin-nx-16gb", "power_mode": "top", "unit": None},
        "stack": {"cuda": ["11.4", "12.2"]},
    }


def test_files_without_a_header_keep_the_given_order(capsys):
    (change,) = changes(capsys, write_nights(headers=False)[::-1])
    assert (change["file"], change["change"], change["run"]) == ("night6.json", 0.25, None)


def test_one_slow_run_that_is_named_twice_is_still_one_run(capsys):
    names = write_nights()[:7]
    assert changes(capsys, [*names, "night7.json", str(Path("night7.json").resolve())]) == []


def test_a_copy_of_one_slow_run_is_not_a_second_run(capsys):
    names = write_nights()[:7]
    shutil.copy("night7.json", "latest.json")
    assert changes(capsys, [*names, "latest.json"]) == []


def test_the_text_has_the_date_the_commit_and_the_stack(capsys):
    assert cli.main(["history", *write_nights()]) == 0
    title, sentence, ending = capsys.readouterr().out.splitlines()
    assert title == "m::test on orin-nx-16gb"
    assert "20.0% slower at night7.json (2026-03-07, commit c7), with cuda 11.4 -> 12.2" in sentence
    assert ending.startswith("1 change in 12 runs.")


@pytest.mark.parametrize(("count", "words"), [(4, "needs at least 5 runs"), (6, "No change in 6")])
def test_too_few_runs_are_not_called_unchanged(capsys, count, words):
    assert cli.main(["history", *write_nights()[:count]]) == 0
    assert words in capsys.readouterr().out


def said_of(capsys, entries):
    for night, each in enumerate(entries):
        write_run(Path(f"n{night}"), Run((each,)))
    assert cli.main(["history", *(f"n{night}" for night in range(len(entries)))]) == 0
    return capsys.readouterr().out


def test_a_measurement_with_too_few_runs_is_named_among_many_files(capsys):
    said = said_of(capsys, [entry()] * 5 + [entry(target=ORIN._replace(unit="b"))] * 4)
    assert "m::test on orin-nx-16gb (unit b) has too few runs to show a change: 4, not 5." in said
    assert said.count("m::test") == 1


def test_a_changed_workload_is_named_unless_the_old_one_came_back(capsys):
    entries = [entry()] * 5 + [entry(steady(2), MEMORY)] * 5
    assert "m::test on orin-nx-16gb changed its workload at n5" in said_of(capsys, entries)
    assert "m::test" not in said_of(capsys, [*entries, entry()])


def test_the_text_says_that_the_order_of_files_without_a_header_matters(capsys):
    assert "Files with no time (5) keep the given order" in said_of(capsys, [entry()] * 5)


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_an_id_cannot_command_a_ci_server(capsys, options):
    cli.main(["history", *write_nights(identity="::error::a\n::error::b ##[error]"), *options])
    output = capsys.readouterr().out
    assert "error::b" in output
    assert "##[" not in output
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


@pytest.mark.parametrize("text", [None, "", '{"format": "pytest-tops", "vers'])
def test_a_bad_file_is_named_and_gives_no_history(capsys, text):
    if text is not None:
        Path("bad.json").write_text(text)
    assert cli.main(["history", *write_nights(), "bad.json", "--json"]) == 2
    output = capsys.readouterr()
    assert (output.out, "bad.json" in output.err) == ("", True)
