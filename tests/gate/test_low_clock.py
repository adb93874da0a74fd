"""An update's warning about a low clock is true, and every report gives it once."""

from dataclasses import replace
from pathlib import Path

import pytest

from pytest_tops.cli import main
from pytest_tops.devices import Device
from pytest_tops.gate.storing import for_an_update
from pytest_tops.reports import terminal
from pytest_tops.results.files import write_run
from pytest_tops.results.run import Run, Verdict
from tests.results.made import ORIN, entry, steady

HOPPER = Device("card", "card", (), "A card", "gpu", (9, 0), 132, 1980e6, None, "")
AMPERE = replace(HOPPER, compute_capability=(8, 0))
JETSON = replace(HOPPER, kind="jetson", compute_capability=(8, 7))


def judged(device, observed_mhz, reported_mhz, **fields):
    sensors = {"gpu_clock_hz": reported_mhz and 1e6 * reported_mhz}
    made = entry(steady(clock=observed_mhz and observed_mhz / 1e3), sensors=sensors, **fields)
    return made, for_an_update(made, Verdict(made.id, "pass", target=made.target), device)


@pytest.mark.parametrize(
    ("device", "observed", "reported", "warns"),
    [
        (HOPPER, 1789, 1980, False),
        (HOPPER, 1789, None, False),
        (HOPPER, 1980, 1650, False),  # NVML's figure lags.
        (HOPPER, 1800, 1800, True),
        (HOPPER, None, 1800, True),
        (HOPPER, 1600, 1980, True),
        (HOPPER, 1600, None, True),
        (AMPERE, 1789, 1980, True),
        (JETSON, 1789, 1980, True),
        (JETSON, 1980, 1980, False),
    ],
)
def test_only_hoppers_tensor_cores_excuse_a_low_clock(device, observed, reported, warns):
    assert ("of a rated 1980 MHz" in judged(device, observed, reported)[1].message) == warns


def test_each_board_is_warned_once(tmp_path, monkeypatch, capsys):
    pairs = [
        judged(JETSON, 1000 + n, None, id=f"m::t{n}", target=ORIN._replace(unit=unit))
        for unit, count in (("a", 10), ("b", 1))
        for n in range(count)
    ]
    run = Run(*zip(*pairs))
    quiet, usual, verbose = (
        " ".join(line.text for line in terminal.table(run, 200, verbosity=v)) for v in (-1, 0, 1)
    )
    assert verbose.count("of a rated 1980") == 11
    monkeypatch.chdir(tmp_path)
    write_run(Path("run"), run)
    assert main(["report", "run", "--markdown=text"]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    for text in (quiet, usual, printed, Path("text").read_text("utf-8")):
        assert text.count("of a rated 1980") == 2
        assert text.count("(also for 9 more measurements)") == 1
