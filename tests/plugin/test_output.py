import os
import pty
import subprocess
import sys

import pytest

from pytest_tops.reports import terminal
from pytest_tops.results.run import Run, Verdict
from tests.plugin.project import BASELINE, ONE_TEST, TWO_TESTS
from tests.results.made import entry


def section(result):
    lines = result.outlines
    start = next(n for n, line in enumerate(lines) if " tops " in line and "===" in line) + 1
    end = next(n for n in range(start, len(lines)) if "===" in lines[n] or " in 0." in lines[n])
    return [line for line in lines[start:end] if "generated xml" not in line]


@pytest.mark.parametrize("options", [(), ("-v",), (BASELINE, "--tops-update")])
def test_the_section_fits_80_columns(project, monkeypatch, options):
    monkeypatch.setenv("COLUMNS", "80")
    project.tests(f"def test_{'long' * 30}(tops): record(tops, bytes=1e6)")
    lines = section(project.run("--tops-unit=left-of-the-two-on-the-shelf", *options))
    assert "Jetson Orin NX 16GB" in lines[0]
    assert max(map(len, lines)) <= 80


def test_quiet_leaves_out_what_passed_and_verbose_adds_the_arithmetic(project):
    project.tests(f"{ONE_TEST}\n@pytest.mark.tops(sol=0.9)\ndef test_two(tops): record(tops)")
    quiet, plain, verbose = ("\n".join(section(project.run(*o))) for o in (["-q"], [], ["-v"]))
    assert ["test_one" in text for text in (quiet, plain, verbose)] == [False, True, True]
    assert ["8 SMs x" in text for text in (quiet, plain, verbose)] == [False, False, True]
    assert "BELOW-FLOOR" in quiet


def test_colour_follows_pytests_option(project):
    project.tests(TWO_TESTS)
    assert "\x1b[32m2 passed\x1b[0m" in section(project.run("--color=yes"))
    assert "\x1b" not in project.run("--color=no").stdout.str()


@pytest.mark.parametrize(("size", "roof"), [(1e6, "compute"), (1e8, "memory")])
def test_the_table_and_the_message_say_which_roof_binds(project, size, roof):
    project.tests(f"@pytest.mark.tops(roof=1)\ndef test_one(tops): record(tops, bytes={size})")
    assert f"The {roof} roof binds test_one" in section(project.run())
    assert f"{roof} binds" in project.faults[0]


@pytest.mark.parametrize("verbose", [False, True])
def test_a_log_has_the_steps_only_if_it_is_verbose(project, scripted, verbose):
    scripted(1)
    project.save_baseline()
    scripted(2, 2)
    said = project.run(BASELINE, *["-v"] * verbose).stderr.str()
    assert ["warming up" in said, "measuring again" in said] == [verbose] * 2


@pytest.mark.parametrize("quiet", [False, True])
def test_a_terminal_shows_each_step_and_rubs_it_out(project, quiet):
    project.tests("def test_one(tops, tops_warm): record(tops)")
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "pytest", "--tops-device=cpu", *["-q"] * quiet]
    subprocess.run(command, stdout=theirs, check=True, timeout=60)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    step = b" [warming up]"
    back = b"\b" * len(step)
    assert (step + back + b" " * len(step) + back in shown) != quiet


def test_a_note_that_holds_for_many_rows_is_said_once():
    sensors = [{"throttling": ("power",), "watts": 690 + n} for n in range(5)] + [{}]
    entries = tuple(entry(id=f"m::t{n}", sensors=each) for n, each in enumerate(sensors))
    lines = terminal.table(Run(entries, tuple(Verdict(each.id, "pass") for each in entries)), 80)
    assert [line.text for line in lines if "held back" in line.text] == [
        "5 of the 6 measurements were held back by the power limit (drawing 694 W)"
    ]
