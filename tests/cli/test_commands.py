import json
import os
import subprocess
import sys

import pytest

from pytest_tops.cli import main
from pytest_tops.results.files import write_run
from pytest_tops.results.run import Run
from tests.results.made import entry

COMMAND = [sys.executable, "-m", "pytest_tops"]


def test_peak_uses_the_config_of_the_working_directory(pytester, capsys):
    pytester.makepyprojecttoml("[tool.tops.devices.orin-nx-16gb]\nsms = 4")
    assert main(["peak", "Orin-NX-16GB", "--dtype", "int8", "--sparse", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ops_per_second"] == 4 * 8192 * 918e6


def test_bad_input_is_one_line_and_status_2(capsys):
    assert main(["peak", "xaiver-nx"]) == 2
    assert capsys.readouterr().err.startswith("pytest-tops peak: unknown device 'xaiver-nx': did")


@pytest.fixture
def run(pytester, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    return lambda *options: pytester.run(sys.executable, "-m", "pytest_tops", "run", *options)


@pytest.mark.usefixtures("steady_clock")
def test_run_falls_back_on_the_processor_and_says_so(pytester, run):
    pytester.makeconftest("raise SystemExit('the project around the run is not ours')")
    result = run("-k", "gemm", "--tops-baseline", "tops.json", "--tops-update", "--tops-rounds=1")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["No GPU was found, so this run times the cpu device*"])
    [stored] = json.loads((pytester.path / "tops.json").read_text())["entries"]
    assert (stored["device"], stored["id"]) == ("cpu", "builtin::test_gemm[fp32]")


def test_run_never_takes_the_processor_for_a_named_gpu(run):
    result = run("--tops-device=gpu")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    assert "found no GPU" in result.stderr.str()


def test_run_serves_a_fleet_whose_workers_are_in_other_folders(pytester, run):
    boards = [f"--tx=popen//chdir={name}//id={name}" for name in ("left", "right")]
    assert run("-k", "bandwidth and copy", "--dist=each", *boards, "--tops-json=run.json").ret == 0
    entries = json.loads((pytester.path / "run.json").read_text())["entries"]
    assert [(each["unit"], each["id"]) for each in entries] == [
        (name, "builtin::test_bandwidth[copy]") for name in ("left", "right")
    ]


@pytest.mark.parametrize("words", [["peak", "nano"], ["--help"]])
def test_a_closed_pipe_gives_no_traceback(words):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as closed:
        environment = {**os.environ, "PYTHONUNBUFFERED": ""}
        done = subprocess.run(
            [*COMMAND, *words], stdout=closed, stderr=subprocess.PIPE, env=environment
        )
    assert (done.returncode, done.stderr) == (141, b"")


def test_text_that_the_output_cannot_encode_is_spelt_out(tmp_path):
    file = tmp_path / "run.json"
    write_run(file, Run((entry(id="m::größe"),)))
    environment = {**os.environ, "PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output([*COMMAND, "compare", file, file], env=environment)
    assert rb"gr\xf6\xdfe" in output
