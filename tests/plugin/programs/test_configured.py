"""`pytest-tops run` with programs in the config, and with a soak."""

import pytest

from pytest_tops.results.files import read_run
from tests.plugin.project import BASELINE
from tests.programs.made import trtexec

SUITE = ("--pyargs", "pytest_tops.suite", "--tops-device=cpu")
DETECTOR = """
[tool.tops.programs.Detector]
command = ["sh", "program.sh"]
reader = "trtexec"
"""
ONLY_PROGRAMS = (*SUITE, "-k", "test_program")


def collected(project, *options):
    lines = project.run(*SUITE, "--collect-only", "-q", *options).outlines
    return [line.rpartition("::")[2] for line in lines if "::" in line]


def test_the_suite_has_programs_first_and_a_soak_last_and_only_if_asked(project):
    usual = collected(project)
    project.write("pyproject.toml", DETECTOR)
    assert collected(project, "--tops-soak=5") == ["test_program[Detector]", *usual, "test_soak"]


def test_a_program_is_gated_in_the_configs_folder_with_no_python_written(stand_in, monkeypatch):
    stand_in.project.write("pyproject.toml", DETECTOR)
    stand_in.save(trtexec(2.0), options=ONLY_PROGRAMS)
    assert stand_in.project.stored() == ["test_program[Detector]::program"]
    assert stand_in.gate(trtexec(2.2), options=(*ONLY_PROGRAMS, BASELINE)) == ["unknown"]
    (stand_in.path / "sub").mkdir()
    monkeypatch.chdir("sub")
    stand_in.prints(trtexec(2.0))
    assert stand_in.project.run(*ONLY_PROGRAMS, "--tops-baseline=../tops.json").ret == 0


@pytest.mark.parametrize(
    ("before", "after", "causes"),
    [
        ("", 'tolerance = "20%"', []),
        ("", 'tolerance = "20%"\nlimit = { tail_seconds = 0.002 }', ["tail"]),
        ('[tool.tops]\ntolerance = "20%"\nlimit = { tail_seconds = 0.002 }', "", ["tail"]),
    ],
)
def test_the_markers_keys_apply_to_a_program(stand_in, before, after, causes):
    stand_in.project.write("pyproject.toml", DETECTOR)
    stand_in.save(trtexec(2.0), options=ONLY_PROGRAMS)
    stand_in.project.write("pyproject.toml", before + DETECTOR + after)
    assert stand_in.gate(trtexec(2.2), options=(*ONLY_PROGRAMS, BASELINE)) == causes


def test_the_configs_gate_on_seconds_does_not_widen_the_suites_tolerance(stand_in):
    stand_in.project.write("pyproject.toml", '[tool.tops]\ngate = { seconds = "60%" }' + DETECTOR)
    stand_in.prints(trtexec())
    options = ("-k", "test_program or test_soak", "--tops-soak=0.01", "--tops-json=run.json")
    stand_in.project.run(*SUITE, *options)
    entries = read_run(stand_in.path / "run.json").entries
    assert {entry.test: entry.run_tolerance for entry in entries} == {
        "builtin::test_program[Detector]": 0.6,
        "builtin::test_soak": None,
    }


def test_a_program_that_leaves_the_config_has_vanished(stand_in):
    stand_in.project.write("pyproject.toml", DETECTOR + DETECTOR.replace("Detector", "other"))
    stand_in.save(trtexec(), options=ONLY_PROGRAMS)
    stand_in.project.write("pyproject.toml", DETECTOR)
    assert stand_in.gate(trtexec(), options=(*ONLY_PROGRAMS, BASELINE)) == ["vanished"]


def test_a_run_without_the_soak_is_partial_and_prunes_no_soak(stand_in):
    stand_in.project.write("pyproject.toml", DETECTOR)
    options = (*SUITE, "-k", "test_program or test_soak")
    stand_in.save(trtexec(), options=(*options, "--tops-soak=0.01"))
    assert stand_in.gate(trtexec(), options=(*options, BASELINE)) == []
    assert "a partial run, which left out 1" in stand_in.said
    stand_in.save(trtexec(), options=(*options, "--tops-prune"))
    assert "test_soak" in stand_in.project.stored()


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("[tool.tops.programs]\ncommand = ['a']", "each program needs a table with its name"),
        ("[[tool.tops.programs]]\ncommand = ['a']", "each program needs a table with its name"),
        ("[tool.tops.programs.a]\nreader = 'trtexec'", "programs.a: it needs a command"),
        ("[tool.tops.programs.a]\ncommand = 'a -b'", "programs.a: command must be a list"),
        (f"{DETECTOR}timout = 5", "did you mean timeout?"),
        (f"{DETECTOR}tolerance = 5", "tolerance is a fraction, not 5"),
        ("[tool.tops]\nsoak = '10m'", "soak must be seconds"),
        ("[tool.tops]\nsoak = true", "soak must be seconds"),
    ],
)
def test_a_faulty_config_refuses_the_run(project, config, words):
    project.write("pyproject.toml", config)
    result = project.run(*SUITE)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert words in " ".join(result.stderr.str().split())


def test_the_soak_option_is_refused_where_it_would_do_nothing(project):
    project.tests("def test_one(tops): record(tops)")
    result = project.run("--tops-soak=5")
    assert (result.ret, "in a test, call tops.soak" in result.stderr.str()) == (4, True)
