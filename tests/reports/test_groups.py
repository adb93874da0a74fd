"""Every report shows the built-in suite by group, and says what it leaves open."""

from dataclasses import replace
from pathlib import Path

import pytest

from pytest_tops.cli import main
from pytest_tops.results.files import read_run, write_run
from pytest_tops.results.run import Run, Target
from pytest_tops.results.suite import SUITE, group_of
from tests.reports.pages import Page
from tests.results.made import ORIN, entry, steady

RELEASE_0_1_1 = Path(__file__).parents[1] / "simulated_gpu" / "baseline-0.1.1.json"
FFMA, CUBLAS, COPY = "test_ffma[fp32]", "test_cublas[fp16]", "test_bandwidth[copy]"
NEW, ALSO_NEW = [name for name, test in SUITE.items() if test.edition > 1][:2]
NOT_COVERED = "A pass does not cover your own models, video decoding or the DLA."
NOT_GATED = "1 built-in test: newer than the baseline, so not gated until the next update."


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")


def write(name, *tests, slow=(), target=ORIN):
    entries = (entry(steady(1 + (t in slow)), id=f"builtin::{t}", target=target) for t in tests)
    write_run(Path(name), Run(tuple(entries)))


@pytest.mark.parametrize("command", ["compare old new", "report --baseline old new"])
def test_the_terminal_has_rows_by_group_and_ends_with_the_groups(command, capsys):
    write("old", COPY, CUBLAS, FFMA, "test_gemm[fp16]")
    write("new", COPY, CUBLAS, FFMA, "test_gemm[fp16]", slow=[CUBLAS])
    assert main(command.split()) == 1
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines[lines.index("silicon:") :][:7]] == [
        *("silicon:", FFMA, "test_gemm[fp16]", "memory:", COPY, "libraries:", CUBLAS)
    ]
    assert lines[-5:-2] == [
        "silicon    2 passed",
        "memory     1 passed",
        "libraries  1 of 1 FAILED",
    ]
    assert "1 slower, 3 passed" in lines[-2]
    assert lines[-1] == NOT_COVERED


def test_the_page_and_the_markdown_begin_with_the_groups():
    write("old", CUBLAS, FFMA)
    write("new", CUBLAS, FFMA, slow=[CUBLAS])
    assert main(["report", "--baseline=old", "new", "--html=page", "--markdown=text"]) == 1
    page, text = (Path(name).read_text("utf-8") for name in ("page", "text"))
    header = Page(page.partition("</header>")[0])
    assert "silicon 1 passed libraries 1 of 1 failed" in " ".join(header.text.split())
    assert len(header.find("span", "card slower")) == len(header.find("span", "card pass")) == 1
    assert NOT_COVERED in header.text
    assert len(Page(page).find("h3", "group")) == 4  # Two tables have both.
    opening, _, rest = text.partition("```")
    assert "| silicon | libraries |\n|---|---|\n| 🟢 1 passed | 🔴 1 of 1 FAILED |" in opening
    assert NOT_COVERED in opening
    assert rest.index(f"| silicon | ` {FFMA}") < rest.index(f"| libraries | ` {CUBLAS}")


def test_a_fleet_names_the_red_groups_of_each_board(capsys):
    a, b = (Target("orin-nx-16gb", unit=unit) for unit in "ab")
    write("a", CUBLAS, FFMA, target=a)
    write("b", CUBLAS, FFMA, slow=[FFMA], target=b)
    assert main(["compare", "a", "a", "b", "--against=a"]) == 1
    failed = [x for x in capsys.readouterr().out.splitlines() if x.startswith("Failed on")]
    assert failed == [f"Failed on {b}: silicon"]


def test_each_id_of_release_0_1_1_has_a_group():
    groups = {group_of(each.id) for each in read_run(RELEASE_0_1_1).entries}
    assert groups == {"silicon", "memory", "libraries"}


def test_programs_may_cover_more_and_other_tests_get_no_such_line(capsys):
    write("ours", FFMA, "test_program[detector]::program")
    assert main(["compare", "ours", "ours"]) == 0
    assert "or the DLA, unless your programs use them.\n" in capsys.readouterr().out
    write_run(Path("theirs"), Run((entry(id=f"m::{FFMA}"),)))
    assert main(["compare", "theirs", "theirs"]) == 0
    said = capsys.readouterr().out
    assert "silicon" not in said
    assert "DLA" not in said


@pytest.mark.parametrize("command", ["compare old new", "report --baseline old new"])
@pytest.mark.parametrize("more", ["", "--require-all", "--against=a"])
@pytest.mark.parametrize(
    ("stored", "measured", "status"),
    [
        ([FFMA], [FFMA, NEW], 0),
        ([FFMA], [FFMA, "test_of_a_later_release"], 0),
        ([FFMA], [FFMA, NEW, COPY], 1),
        ([FFMA], [FFMA, "test_program[detector]::program"], 1),
        ([FFMA, NEW], [FFMA, NEW, ALSO_NEW], 1),
        ([FFMA, NEW], [FFMA], 1),
    ],
)
def test_strict_spares_only_a_newer_test(command, more, stored, measured, status, capsys):
    write("old", *stored, target=ORIN._replace(unit="a"))
    write("new", *measured, target=ORIN._replace(unit="b" if "against" in more else "a"))
    assert main([*command.split(), "--strict", *more.split()]) == status
    if status == 0:
        said = capsys.readouterr().out
        assert (said.count(NOT_GATED), said.count("newer than")) == (1, 1)


def test_each_target_has_its_own_age():
    other = Target("agx-orin-64gb")
    entries = [entry(id=f"builtin::{test}") for test in (FFMA, NEW)]
    moved = [replace(each, target=other) for each in entries]
    write_run(Path("old"), Run((*entries, moved[0])))
    write_run(Path("new"), Run((*entries, *moved)))
    assert main(["compare", "old", "new", "--strict"]) == 0
