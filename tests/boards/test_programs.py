"""A program on a simulated board, in real time."""

import json
from pathlib import Path

import pytest

from pytest_tops.boards.jetson.sensors import JetsonSensors
from tests.boards.simulated.board import RAIL_VOLTS, RAILS, THROTTLE, meminfo
from tests.boards.test_runs import events, job  # noqa: F401
from tests.programs.made import on_a_dla, trtexec

TEST = "def test_it(tops): tops.run(['sh', 'program.sh'], reader='trtexec')"
GATE = ("--tops-baseline=tops.json", "--tops-rounds=1")
# In the shell, this is the number of sensor readings so far.
SO_FAR = "$(wc -l < readings)"


@pytest.fixture
def run(job, monkeypatch):  # noqa: F811
    read, readings = JetsonSensors.read, Path("readings").absolute()

    def counted(sensors):
        reading = read(sensors)
        with readings.open("a") as file:
            print(file=file)
        return reading

    monkeypatch.setattr(JetsonSensors, "read", counted)

    def run(log, script="", *options, test=TEST):
        readings.write_text("")
        Path("log").write_text(log)
        Path("program.sh").write_text(f"set -e\n{script}\ncat log")
        job.run(test, *GATE, *options)
        (verdict,) = json.loads(Path("r.json").read_text())["verdicts"]
        return verdict["status"], verdict["cause"]

    return run


def setting(board, name, value):
    """The sensors must never read a file that is half written."""
    return f"printf '{value}' > {board.root}/new; mv {board.root}/new {board.root / name}\n"


def waiting_for(readings):
    """Shell code that waits for this many more readings. A busy machine gives fewer in a sleep."""
    return f"end=$(({SO_FAR} + {readings})); until [ {SO_FAR} -ge $end ]; do sleep 0.02; done\n"


def test_the_clocks_are_locked_for_it_and_no_gpu_work_of_ours_runs_beside_it(simulate, run):
    board = simulate()
    before, gpu = board.state, board.root / board.gpu
    assert run(trtexec(), f"cmp {gpu}/min_freq {gpu}/max_freq", "--tops-update") == ("pass", None)
    assert (board.state, events(board)) == (before, [])


@pytest.mark.parametrize(
    ("log", "megahertz", "cause"),
    [
        (trtexec, 1377, "efficiency"),
        (trtexec, 1100, "clock"),
        (lambda median: on_a_dla(median=median), 1100, "unknown"),
    ],
)
def test_the_cause_uses_the_reported_clock_except_on_a_dla(simulate, run, log, megahertz, cause):
    board = simulate()
    run(log(2.0), "", "--tops-update")
    slowed = setting(board, f"{board.gpu}/cur_freq", megahertz * 10**6)
    # Readings at the new clock must outnumber the earlier ones, so that they set the median.
    slowed += waiting_for(f"{SO_FAR} + 4")
    assert run(log(2.5), slowed) == ("regressed", cause)


def test_a_program_that_was_throttled_for_heat_is_not_stored(simulate, run):
    board = simulate()
    script = setting(board, THROTTLE, 1) + waiting_for(3) + setting(board, THROTTLE, 0)
    assert run(trtexec(), script, "--tops-update") == ("error", "not-stored")


def test_energy_and_memory_are_those_under_load(simulate, run, job):  # noqa: F811
    board = simulate()
    idle = setting(board, "proc/meminfo", meminfo(8 << 20, 6 << 20))
    board.write({"proc/meminfo": meminfo(8 << 20, 6 << 20)})
    script = waiting_for(16) + setting(board, "proc/meminfo", meminfo(8 << 20, 5 << 20))
    script += setting(board, f"{RAILS}/curr1_input", 30_000 // RAIL_VOLTS) + waiting_for(8) + idle
    assert run(trtexec(2.0), script, "--tops-update") == ("pass", None)
    metrics = {name: each["value"] for name, each in job.entry["metrics"].items()}
    assert (metrics["joules"], metrics["memory_bytes"]) == pytest.approx((30 * 2e-3, 1 << 30), 1e-4)
    assert job.entry["gate"] == {"memory_bytes": False}
