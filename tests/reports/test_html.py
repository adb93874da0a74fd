import math
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pytest_tops.reports import charts, html
from pytest_tops.reports.data import File, ReportData, report_data
from pytest_tops.reports.summary import sections_of
from pytest_tops.results.files import read_run
from pytest_tops.results.measurement import Workload
from pytest_tops.results.run import Round, Run, Target, Verdict
from pytest_tops.results.timing import Samples
from pytest_tops.text import printable
from tests.gate import rounds
from tests.reports.pages import Page, judged
from tests.results.made import COMPUTE, MEMORY, entry, steady

HOSTILE = '</title></style><script>alert(1)</script>"><img src=x>{{7*7}}\x1b\u202e\ud800&lt;'
MAGNITUDES = st.floats(-30, 30).map(lambda power: 10.0**power)


def rows_of(run, baseline=()):
    return sections_of(ReportData.of_run(run, baseline))[0].rows


def test_the_page_keeps_its_order_and_needs_nothing_else(tmp_path):
    work = replace(COMPUTE, bytes=1e6)
    old = entry(workload=work, stack={"l4t": "35.4.1"})
    new = entry(steady(1.25), work, stack={"l4t": "36.4.3"}, sensors={"celsius": 61.0})
    html.write_report(tmp_path / "r.html", ReportData.of_run(judged(new, baseline=[old]), [old]))
    markup = (tmp_path / "r.html").read_text("utf-8")
    page = Page(markup)
    parts = ["takes 1.25 times as long", "35.4.1 → 36.4.3", "Change of speed", "Speed of light"]
    places = [page.text.index(part) for part in (*parts, "Roofline", "Highest temperature")]
    assert places == sorted(places)
    assert not [word for word in ("<script", "src=", "href=", "url(", "@import") if word in markup]


def test_the_verdicts_of_a_finished_run_stand():
    assert Page.of(judged(entry(steady(2))), [entry()]).tone == "pass"
    assert Page.of(Run((entry(),), (Verdict("m::test", "regressed"),)), [entry()]).tone == "slower"


def test_an_entry_with_no_verdict_keeps_the_page_from_passing():
    run = replace(judged(entry()), entries=(entry(), entry(id="m::more")))
    assert Page.of(run).tone == "unjudged"
    assert Page.of(Run()).tone == "unjudged"
    assert "Passed" not in Page.of(Run(run.entries)).text


def test_a_pass_says_so_if_nothing_was_compared():
    assert "nothing was compared" in Page.of(judged(entry())).text
    assert "nothing was compared" not in Page.of(judged(entry(), baseline=[entry()])).text


def test_a_bar_is_as_long_as_sol_and_a_floor_stands_where_it_would_be_met():
    page = Page.of(judged(entry(steady(1.25, 0.8), floors={"sol": 0.3, "efficiency": 0.75})))
    assert page.find("rect", "sol")[0]["width"] == "40.0%"
    assert page.find("rect", "efficiency")[0]["width"] == "50.0%"
    assert [line["x1"] for line in page.find("line", "floor")] == ["30.0%", "60.0%"]


@pytest.mark.parametrize(
    ("workload", "samples", "parts"),
    [
        (COMPUTE, steady(1.25, 0.8), (-0.2, 0)),
        (COMPUTE, steady(1.25), (0, -0.2)),
        (COMPUTE, steady(2.5, 0.8), (-0.2, -0.5)),
        (MEMORY, steady(1, 0.8), (0, 0)),
        (COMPUTE, steady(1.25, None), None),
    ],
)
def test_a_change_is_split_into_clock_and_efficiency(workload, samples, parts):
    old = [entry(workload=workload)]
    (row,) = rows_of(judged(entry(samples, workload), baseline=old), old)
    assert row.parts == (parts and pytest.approx(parts))


def test_the_parts_are_those_of_the_round_that_was_compared():
    times = (1.05, 1.01, 1.01, 1.01, 1.01)
    taken = [Round(entry(steady(time, 1 / time)).measurement, "usual", {}) for time in times]
    old = [rounds.of(*taken)]
    (row,) = rows_of(judged(entry(), baseline=old), old)
    assert row.change == pytest.approx(0.01)
    assert row.parts == pytest.approx((0.01, 0), abs=1e-4)


@pytest.mark.parametrize(("tolerance", "places"), [(0.02, ["30.0%"]), (0.1, [])])
def test_a_tolerance_is_drawn_only_in_its_true_place(tolerance, places):
    run = judged(entry(steady(1.01, None), test_tolerance=tolerance), baseline=[entry()])
    assert [line["x1"] for line in Page.of(run).find("line", "limit")] == places


def test_a_point_lies_under_its_own_roof_by_its_share():
    chart = charts.roofline(rows_of(judged(entry(workload=replace(COMPUTE, bytes=1e6)))))
    (dot,), (_, flat, stem) = chart.dots, chart.strokes
    decade = chart.y_ticks[1].place - chart.y_ticks[0].place
    assert stem.y2 == flat.y1
    assert dot.y - flat.y1 == pytest.approx(decade * math.log10(2), abs=0.02)
    assert dot.x > flat.x1


def test_an_upgrade_shows_the_new_run_in_the_order_measured():
    entries = [entry(id=f"m::{n}", sensors={"celsius": 40.0 + i}) for i, n in enumerate("cab")]
    old = judged(*reversed(entries), entry(id="m::0"))
    (section,) = sections_of(report_data([File("old", old), File("new", judged(*entries))]))
    assert [row.name for row in section.rows] == list("cab0")
    assert [dot.title for dot in charts.temperatures(section.rows).dots] == [
        "c: 40 C",
        "a: 41 C",
        "b: 42 C",
    ]
    assert "not in the order measured" in Page.of(Run(tuple(entries))).text


def test_every_field_of_the_format_can_be_shown():
    run = read_run(Path(__file__).parents[1] / "results" / "version-1.json")
    page = Page.of(run, run.entries)
    assert all(entry.id in page.text for entry in run.entries)


def everywhere(text):
    """The history of a fleet, with `text` in each place that a user can fill."""
    work = replace(COMPUTE, bytes=1e6, parameters={"path": text}, reach=0.6)
    runs = [
        judged(
            *(
                entry(
                    steady(time),
                    work,
                    id=f"m::{text}",
                    target=Target(text, text, unit + text),
                    stack={f"x{text}": f"{time}{text}"},  # Some keys have their own meaning.
                    sensors={"other_load": text, "throttling": (text,), "celsius": 50.0},
                )
                for unit in "ab"
            )
        )
        for time in (1, 2, 3)
    ]
    return report_data([File(text, run) for run in runs])


@given(st.text(min_size=1).filter(lambda text: "\n" not in text and text != "top"))
@example(HOSTILE)
@settings(max_examples=10)
def test_users_text_stays_text(text):
    markup = html.render(everywhere(text))
    page, plain = Page(markup), Page(html.render(everywhere("x")))
    assert [(tag, *attributes) for tag, attributes in page.elements] == [
        (tag, *attributes) for tag, attributes in plain.elements
    ]
    assert printable(text) in page.text
    assert markup.replace("\n", "").isprintable()


@given(
    st.lists(st.tuples(MAGNITUDES, st.none() | MAGNITUDES), min_size=3, max_size=3),
    st.tuples(st.none() | MAGNITUDES, st.none() | MAGNITUDES),
    st.none() | st.floats(-1e30, 1e30),
)
@settings(max_examples=25)
def test_any_figures_give_charts_that_stay_in_their_boxes(timings, counts, celsius):
    work, sensors = Workload("record", "int8", False, *counts), {"celsius": celsius}
    runs = [
        Run((entry(Samples((time,), clock and (clock,)), work, sensors=sensors),))
        for time, clock in timings
    ]
    page = Page(html.render(report_data([File("f", run) for run in runs])))
    places = [v for _, found in page.elements for v in found.values() if v and v.endswith("%")]
    assert all(0 <= float(place[:-1]) <= 100 for place in places)
    assert page.find("svg", "chart trend")
