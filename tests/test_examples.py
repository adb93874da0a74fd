import shutil
from pathlib import Path

import pytest

from pytest_tops.results.files import read_run
from tests.programs import made

EXAMPLES = Path(__file__).parent.parent / "examples"


@pytest.fixture
def example(pytester):
    def run(name, *options):
        shutil.copytree(EXAMPLES / name, pytester.path, dirs_exist_ok=True)
        return pytester.runpytest_subprocess(*options, timeout=300)

    return run


@pytest.mark.usefixtures("steady_clock")
def test_the_upgrade_gate_saves_and_then_compares(example):
    options = ("--tops-device=cpu", "-k", "gemm", "--tops-rounds=1")
    example("upgrade_gate", *options, "--tops-update").assert_outcomes(passed=1)
    example("upgrade_gate", *options, "--tops-json=run.json").assert_outcomes(passed=1)
    assert [verdict.change for verdict in read_run(Path("run.json")).verdicts] == [0]


def test_a_device_from_the_hook_can_be_named(example):
    example("own_device", "--tops-device=cpu").assert_outcomes(passed=1)
    result = example("own_device", "--tops-device=example-module")
    assert "must be on example-module" in result.stderr.str()


@pytest.mark.parametrize(("name", "tests"), [("orin_nx", 1), ("xavier", 4)])
def test_a_jetson_gate_has_sound_markers_and_is_red_elsewhere(example, monkeypatch, name, tests):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert f"{tests} test" in example(name, "--collect-only", "-q").outlines[-1]
    assert example(name).ret == pytest.ExitCode.USAGE_ERROR


@pytest.fixture
def stand_in(pytester, monkeypatch):
    """Puts a shell script on the PATH."""
    folder = pytester.mkdir("bin")
    monkeypatch.setenv("PATH", str(folder), prepend=":")

    def write(path, script):
        (folder / path).write_text(f"#!/bin/sh\n{script}")
        (folder / path).chmod(0o755)

    return write


def test_each_release_of_tensorrt_builds_its_engine_once(example, stand_in):
    def install(log):
        Path("log").write_text(log)
        build = 'echo >> builds; touch "${2#--saveEngine=}"'
        stand_in("trtexec", f"case $1 in --onnx=*) {build};; esac; cat log")

    Path("detector.onnx").touch()
    options = ("--tops-device=cpu", "--tops-baseline=tops.json")
    install(made.trtexec(2.0, 8))
    example("tensorrt", *options, "--tops-update").assert_outcomes(passed=1)
    install(made.trtexec(2.5, 10))
    example("tensorrt", *options).stdout.fnmatch_lines(["*trtexec 8.5.2 -> 10.3.0*"])
    assert len(Path("builds").read_text()) == 2


def test_the_configured_programs_run(example, stand_in):
    stand_in("../blur", f"echo '{made.google_benchmark(made.google_row('blur', 1))}'")
    stand_in("llama-bench", f"echo '{made.llama_json(made.llama_row())}'")
    options = ("--pyargs", "pytest_tops.suite", "--tops-device=cpu", "-k", "test_program")
    assert example("programs", *options, "--tops-update").parseoutcomes()["passed"] == 2


def test_the_soak_runs(example, monkeypatch):
    monkeypatch.setenv("SOAK_SECONDS", "0.1")
    example("soak", "--tops-device=cpu").stdout.fnmatch_lines(
        ["*enclosure: sustained*", "*1 passed*"]
    )
