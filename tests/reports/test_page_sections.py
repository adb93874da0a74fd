"""What the page says of metrics, programs, histories, fleets and power modes."""

import itertools
import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_tops.reports import charts, html, markdown, trends
from pytest_tops.reports.data import File, ReportData, report_data
from pytest_tops.reports.fleet import boards_that_differ, power_modes
from pytest_tops.reports.summary import sections_of
from pytest_tops.results.measurement import Workload
from pytest_tops.results.run import Round, Run
from tests.reports import scenes
from tests.reports.pages import Page, judged
from tests.reports.scenes import COMMAND, engine, model, upgrade_of
from tests.results.made import COMPUTE, ORIN, UNCOUNTED, entry, steady


def sections(data):
    """The text under each heading."""
    parts = (part.partition("</h2>") for part in html.render(data).split("<h2>")[1:])
    return {title: " ".join(Page(rest).text.split()) for title, _, rest in parts}


def test_a_pass_shows_the_tolerance_that_allowed_it_and_its_rounds():
    old = entry(steady(1, None))
    old = replace(old, rounds=(Round(old.measurement),) * 5)
    data = upgrade_of([old], [entry(steady(1.25, None), test_tolerance=0.7)])
    page = sections(data)
    assert "tolerance resolution rounds 1test -20.0% 70.0% 70.0% 5 → 1" in page["Change of speed"]
    assert "rounds1.25 ms old rounds1 ms, 1 ms, 1 ms, 1 ms, 1 ms" in page["Speed of light"]
    assert "| -20.0% | 70.0% | 70.0% |" in markdown.render(data)


def test_each_metric_has_its_values_change_and_limits():
    new = model(1.5, 1.5, "direct", limits={"tail_seconds": 0.002})
    text = sections(upgrade_of([model()], [new]))["Other metrics and kernels"]
    assert "memory 400 MiB → 600 MiB 50.0% worse tolerance 10.0% and at least 32 MiB" in text
    assert "1.5 ms → 2.25 ms 50.0% worse tolerance 25.0% resolution 25.0% limit 2 ms" in text
    assert "`direct` (1.25 ms) replaced `implicit_gemm` (800 us)" in text


def test_a_fallback_from_the_dla_names_its_layers():
    text = sections(upgrade_of([engine()], [engine(("softmax", "conv"))]))
    assert "2 layers on the GPU: softmax, conv" in text["Other metrics and kernels"]
    assert "1 layer on the GPU: softmax" in text["Other metrics and kernels"]


@pytest.mark.parametrize("command", [COMMAND, "trtexec --fp16"])
def test_a_command_is_in_its_row_and_not_in_the_stack(command):
    data = upgrade_of([engine()], [engine(command=command)])
    page = sections(data)
    assert "trtexec" not in page["What changed in the stack"] + markdown.render(data)
    assert ("command changed" in page["What changed in the stack"]) == (command != COMMAND)
    assert command in page["Measurements"]
    assert COMMAND in page["Measurements"]


def test_sections_with_nothing_to_show_are_left_out():
    page = sections(ReportData(judged(entry(steady(1, None), UNCOUNTED))))
    assert list(page) == ["Stack", "Measurements"]
    assert "peak" not in page["Measurements"]


@given(st.lists(st.tuples(st.floats(1, 3), st.floats(1, 3)), min_size=1, max_size=24))
@settings(max_examples=20)
def test_every_point_of_the_roofline_has_a_label_of_its_own(points):
    entries = (
        entry(steady(time), replace(COMPUTE, bytes=1e6 * size), id=f"m::{n}")
        for n, (time, size) in enumerate(points)
    )
    chart = charts.roofline(sections_of(ReportData(judged(*entries)))[0].rows)
    numbers = [row.number for row, _ in chart.legend]
    assert sorted(int(label.text) for label in chart.labels) == numbers
    assert len(numbers) == len(points)
    for a, b in itertools.combinations(chart.labels, 2):
        assert a.side != b.side or abs(a.x - b.x) > 2 or abs(a.y - b.y) > 4


def test_a_history_has_dates_a_scale_its_values_and_its_changes():
    data = scenes.nights(30)
    page, summary = sections(data), markdown.render(data)
    assert "+5% 2026-01-01 2026-01-30" in page["History"]
    assert len(re.findall(r"2026-01-\d\d \d\d\.\d\d TOPS", page["History"])) == 3 * 30
    for text in (page["When it changed"], summary):
        assert re.search(r"test_0\W+It became .* at night15.json \(2026-01-16, .*35.4.1", text)
        assert re.search(r"test_1\W+It slowly drifted", text)
    assert "Its largest step came with ` night15.json `, on ` 2026-01-16 `." in summary


def test_a_step_in_another_metric_gets_a_chart():
    runs = (Run((model(memory=1 + (n >= 6)),)) for n in range(12))
    text = sections(report_data([File(f"f{n}", run) for n, run in enumerate(runs)]))["History"]
    assert "test: memory" in text
    assert "run 6 400 MiB +0.0% run 7 800 MiB -100.0%" in text


def test_a_chart_of_kernel_time_shows_the_same_change_as_its_step():
    def run(factor):
        made = model()
        kernels = made.measurement.metrics["kernel_seconds"]._replace(value=factor * 0.4e-3)
        metrics = {**made.measurement.metrics, "kernel_seconds": kernels}
        measurement = replace(made.measurement, metrics=metrics)
        return Run((replace(made, measurement=measurement, rounds=()),))

    page = sections(report_data([File(f"f{n}", run(1 + (n >= 6))) for n in range(12)]))
    assert "Its kernel time became 50.0% worse" in page["When it changed"]
    assert "run 7 800 us -50.0%" in page["History"]


def test_a_long_history_lists_fewer_values_but_keeps_each_step(monkeypatch):
    monkeypatch.setattr(trends, "MAX_VALUES", 10)
    text = sections(scenes.nights(60, tests=1))["History"]
    days = re.findall(r"2026-(\d\d-\d\d) \d\d\.\d\d TOPS", text)
    assert (len(days), days[0], days[-1]) == (12, "01-01", "03-01")
    assert {"01-30", "01-31"} <= set(days)
    assert "one run in 6" in text


def test_the_board_that_differs_is_named_at_the_top():
    data = scenes.fleet(4)
    assert list(map("".join, boards_that_differ(data.run, sections_of(data)))) == [
        "1 of the 4 targets fails: orin-nx-16gb (unit rack-03).",
        "orin-nx-16gb (unit rack-03) lags its twins in 1 measurement, by 20.0%.",
    ]
    assert "-20.0% regressed lagging" in sections(data)["Side by side"]
    assert "rack-03) lags its twins" in html.render(data).partition("</header>")[0]
    assert "rack-03) ` lags its twins" in markdown.render(data).partition("```")[0]


def test_a_lagging_board_is_shown_with_what_differs_in_its_stack():
    run = Run(
        tuple(
            entry(steady(time), target=ORIN._replace(unit=unit), stack={"l4t": l4t})
            for unit, time, l4t in (("a", 1, "36.4"), ("b", 1, "36.4"), ("c", 2, "36.3"))
        )
    )
    (words,) = boards_that_differ(run, sections_of(ReportData(run)))
    assert "".join(words).endswith("differs from a twin's: l4t 36.3 (not 36.4).")


def test_of_two_boards_the_healthy_one_is_not_called_lagging():
    old = [entry(), entry(target=ORIN._replace(unit="b"))]
    data = upgrade_of(old, [old[0], entry(steady(0.8), target=old[1].target)])
    assert not re.search("lags|lagging", html.render(data) + markdown.render(data))


def test_speed_and_energy_by_power_mode():
    data = scenes.power_modes()
    assert (
        "test_gemm MAXN32.77 TOPS100% 24 W24 mJ 15W26.21 TOPS80% 14 W17.5 mJ"
        in sections(data)["Speed and energy by power mode"]
    )
    assert "| ` 15W ` | 26.21 TOPS | 80% | 14 W | **17.5 mJ** |" in markdown.render(data)
    assert "Speed and energy by power mode" not in sections(scenes.fleet(2))


def test_mean_power_gives_no_energy_for_work_that_leaves_the_gpu_idle():
    def made(mode, **taken):
        target = ORIN._replace(power_mode=mode)
        one = entry(workload=Workload("measure"), target=target, sensors={"watts": 10.0})
        return scenes.altered(one, taken={"wall_seconds": 0.002, **taken})

    run = judged(made("10W", joules=0.05), made("15W"))
    rows = power_modes(sections_of(ReportData(run)))["test"]
    assert [(row.energy, row.least_energy) for row in rows] == [("50 mJ", False), ("", False)]
