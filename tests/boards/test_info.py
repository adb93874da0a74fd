import json
import shutil
import subprocess

import pytest

from pytest_tops import cli
from pytest_tops.boards import journal, sensors
from pytest_tops.errors import TopsError
from pytest_tops.session import context
from pytest_tops.workloads.backends import CpuBackend
from tests.boards.simulated.board import ZONE, SimulatedBoard


@pytest.fixture
def info(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(context, "open_backend", lambda board, clock: CpuBackend(clock))

    def run(*options):
        assert cli.main(["info", *options]) == 0
        text = capsys.readouterr().out
        return json.loads(text) if "--json" in options else text

    return run


def test_a_board_that_a_run_can_lock_has_no_problem_and_is_not_changed(simulate, info):
    board = simulate()
    before, text = board.state, info()
    assert "Jetson AGX Xavier (agx-xavier)" in text
    assert "8 SMs, 1377 MHz" in text
    assert "MODE_15W, clocks not locked" in text
    assert "No problem was found" in text
    assert board.state == before


def test_every_problem_is_listed_with_its_fix(simulate, info, monkeypatch):
    def broken(board, clock):
        raise TopsError("CuPy does not work: pip install")

    board = simulate("orin-nx")
    board.write({"sim/sudoers": "", f"{ZONE}/temp": 97000, f"{board.gpu}/device/load": 900})
    journal.write("jetson", journal.Record("1"))
    monkeypatch.setattr(context, "open_backend", broken)
    monkeypatch.setattr(sensors, "IDLE_WAIT_SECONDS", 0)
    remedies = ["pip install", "pytest-tops restore", "nvpmodel -m 0", "--sudoers", "fan", "fuser"]
    problems = info("--json")["problems"]
    assert len(problems) == len(remedies)
    assert all(remedy in problem for remedy, problem in zip(remedies, problems))


def test_the_configs_power_mode_is_the_one_that_is_checked(simulate, info, tmp_path):
    simulate("orin-nx")
    (tmp_path / "pyproject.toml").write_text("[tool.tops]\npower_mode = '15w'")
    assert "4 SMs, 612 MHz, 102.4 GB/s, in 15W" in info()
    assert info("--json")["problems"] == []


def test_a_copied_systems_text_cannot_act_on_the_terminal(simulate, info):
    board = simulate("orin-nx")
    board.write({"sys/module/nvidia/version": "1\x1b[2J\n::error::x"})
    assert "1\\x1b[2J\n:\\:error::x" in info("--root", str(board.root))


def test_a_copied_system_is_read_and_none_of_its_programs_run(simulate, info):
    board = simulate("orin-nx")
    found = info("--root", str(board.root), "--json")
    facts = [found[key] for key in ("device", "l4t", "jetpack", "power_mode")]
    assert facts == ["orin-nx-16gb", "36.4.3", "6.2", "15W"]
    shutil.rmtree(board.root / "var")
    assert info("--root", str(board.root), "--json")["power_mode"] is None
    assert board.commands == []


def test_a_module_that_cannot_be_told_still_shows_its_release(simulate, info):
    board = simulate("thor")
    shutil.rmtree(board.root / "proc")
    found = info("--root", str(board.root), "--json")
    assert (found["device"], found["jetpack"], len(found["problems"])) == (None, "7.0", 1)


def test_the_sudoers_rule_is_what_a_run_needs_with_no_wildcard_and_roots_own_home(simulate, info):
    board = simulate()
    rule = info("--sudoers", "ci")
    assert rule.strip() == board.read("sim/sudoers")
    assert not set("*?[") & set(rule)
    assert "always_set_home" in rule


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--root", "nowhere"], "is not a folder"),
        (["--root", ""], "is not a folder"),
        (["--root", "."], "has no Jetson's files"),
        (["--sudoers", "ALL"], "is not a user's name"),
        (["--sudoers", "ci ALL=(ALL) ALL #"], "is not a user's name"),
    ],
)
def test_bad_input_is_refused(simulate, info, capsys, options, message):
    simulate()
    assert cli.main(["info", *options]) == 2
    assert message in capsys.readouterr().err


def test_the_simulated_board_notices_a_command_that_would_prompt(tmp_path):
    board = SimulatedBoard(tmp_path, "orin-nx")
    subprocess.run([board.root / "usr/bin/sudo", "true"], check=False)
    assert board.violations


def test_the_advice_for_a_lock_by_hand_sets_the_mode_first(simulate, info):
    board = simulate("orin-nano")
    board.write({"sim/sudoers": ""})
    [problem] = info("--json")["problems"]
    assert "run `sudo nvpmodel -m 0 && sudo jetson_clocks` first" in problem


def test_observing_finds_slow_memory_that_only_root_can_read(simulate, info, tmp_path):
    board = simulate("orin-nano", 0, firmware_memory_mhz=2133)
    (board.root / "sys/kernel/nvpmodel_clk_cap/emc").unlink()
    (tmp_path / "pyproject.toml").write_text("[tool.tops]\nclocks = 'observe'")
    [problem] = info("--json")["problems"]
    assert "2133 MHz" in problem


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("device = 'agx-xavier'", "must be on agx-xavier"),
        ("device = 'orinnx'", "unknown device"),
        ("baseline = 'absent.json'", "absent.json: No such file"),
    ],
)
def test_a_config_that_a_run_would_refuse_is_a_problem(simulate, info, tmp_path, config, words):
    simulate("orin-nx", 0)
    (tmp_path / "pyproject.toml").write_text(f"[tool.tops]\n{config}")
    [problem] = info("--json")["problems"]
    assert words in problem
