"""When a gated run takes more rounds, and the verdicts that they give."""

import json

import pytest

from pytest_tops import cli
from tests.plugin.rounds.lab import GATE, STEADY, UPDATE

# Once `a` has run in a process, `b` is 11% slower there.
SLOWS_B = {
    "a": "first_use('stream'); work(tops)",
    "b": "work(tops, float(os.environ.get('LOSS', 1)) * (1.11 if 'stream' in State.paid else 1))",
}
# The first test that calls the library pays for loading it, in time and in memory.
LIBRARY = """
kept = []
def library(name="library", seconds=3, size=48 << 20):
    if first_use(name):
        spend(seconds)
        kept.append(b"x" * size)
"""
SHARED = dict.fromkeys("abc", "work(tops, then=library)")


def gist(document):
    fields = ("id", "status", "cause", "change", "resolution", "findings")
    return [[verdict.get(name) for name in fields] for verdict in document["verdicts"]]


def test_a_green_run_starts_no_process(lab):
    lab.saved(**STEADY)
    lab.define(a="work(tops)", b="work(tops, 1.01)", c="work(tops, 0.8)")
    assert (lab.causes(*GATE), lab.fresh) == ([], [])
    statuses = [each["status"] for each in lab.document("run.json")["verdicts"]]
    assert statuses == ["pass", "pass", "improved"]


def test_doubt_is_settled_before_the_call_report_and_compare_agrees(lab, capsys):
    lab.saved(**STEADY)
    lab.conftest("""
        def pytest_runtest_logreport(report):
            if report.when == "call":
                with open("reports.log", "a") as file:
                    print(report.outcome, len(open("runs.log").readlines()), file=file)
    """)
    lab.define(a="work(tops, by_round(3, 1))", b="work(tops)", c="work(tops, 3)")
    assert lab.causes(*GATE, "-v") == ["host"]
    assert lab.fresh == ["a", "a", "c"]
    assert (lab.path / "reports.log").read_text() == "passed 3\npassed 4\nfailed 6\n"
    assert lab.rounds("run.json") == {"a": 3, "b": 1, "c": 2}
    lab.result.stderr.fnmatch_lines(
        ["*: measuring test_it::test_a again, in fresh processes", "*: round 2", "*: round 3"]
    )
    capsys.readouterr()
    assert cli.main(["compare", "tops.json", "run.json", "--json"]) == 1
    assert gist(json.loads(capsys.readouterr().out)) == gist(lab.document("run.json"))


def test_doubt_is_settled_also_if_the_test_skips_after_it_has_measured(lab):
    lab.saved(**STEADY)
    lab.define(**{**STEADY, "b": "work(tops, by_round(3, 1)); pytest.skip()"})
    assert (lab.causes(*GATE), lab.fresh) == ([], ["b", "b"])
    assert "round 2 failed" not in lab.said


@pytest.mark.parametrize("where", ["baseline", "run"])
def test_one_round_on_either_side_is_judged_without_a_process(lab, where):
    lab.saved(**STEADY)
    if where == "baseline":
        assert lab.causes(*UPDATE, "--tops-rounds=1") == []
    lab.define(**{**STEADY, "a": "work(tops, 1.05)"})
    assert lab.causes(*GATE, *["--tops-rounds=1"] * (where == "run")) == ["host"]
    assert lab.fresh == []
    assert ("judged on one round" in lab.message("a")) == (where == "run")


def test_what_is_wrong_in_a_later_round_is_red_though_that_round_is_fast(lab):
    lab.saved(**STEADY)
    doubtful = "work(tops, by_round(1.1, 1)"
    other = "then=lambda: by_round(1, 2), output_tolerance=0.1"
    lab.define(
        a=f"{doubtful}, check=lambda: not FRESH)",
        b=f"{doubtful}, {other})",
        c=f"{doubtful}); work(tops, name='steady', {other})",
    )
    lab.run(*GATE).assert_outcomes(failed=3)
    assert lab.fresh == ["a", "b", "c"]
    assert "its check returned False (in a fresh process)" in lab.message("a")
    assert "test_b gave another output in a fresh process" in lab.message("b")
    assert "test_c::steady gave another output in a fresh process" in lab.message("c")


def test_another_history_means_doubt(lab):
    lab.saved(**STEADY)
    assert (lab.causes(*GATE, "-k", "not test_b"), lab.fresh) == ([], ["c"])


@pytest.mark.parametrize(
    ("loss", "options", "causes"),
    [(1, [], []), (1, ["-k", "test_b"], []), (1.11, ["-k", "test_b"], ["host"])],
    ids=["together", "alone", "hidden-loss"],
)
def test_a_test_that_slows_a_later_one_raises_no_alarm_and_hides_no_loss(
    lab, loss, options, causes
):
    lab.saved(**SLOWS_B)
    lab.slow_down(loss=loss)
    assert lab.causes(*GATE, *options) == causes
    assert bool(lab.fresh) == bool(options)
    assert len(lab.fresh) <= 8


def test_a_new_test_that_slows_a_later_one_raises_no_alarm(lab):
    lab.saved(**STEADY)
    lab.define(new=SLOWS_B["a"], a=SLOWS_B["b"], b="pass", c="pass")
    assert lab.causes(*GATE, "-k", "test_new or test_a") == []
    assert set(lab.fresh) == {"a"}


def test_start_up_costs_that_move_to_a_test_with_k_raise_no_alarm(lab):
    lab.saved(LIBRARY, **SHARED)
    assert lab.causes(*GATE, "-k", "test_b") == []
    assert lab.fresh == ["a b"]
    assert lab.causes(*GATE, "test_it.py::test_b") == []  # Now test_a is not collected.
    assert "earlier tests paid" in lab.message("b")


@pytest.mark.parametrize(
    ("cost", "cause"), [("2, 0", "first-call"), ("0, 96 << 20", "memory")], ids=["time", "memory"]
)
def test_a_real_start_up_cost_is_red_with_k(lab, cost, cause):
    lab.saved(LIBRARY, **SHARED)
    b = f"work(tops, then=lambda: [library(), library('b', {cost})])"
    lab.define(LIBRARY, **{**SHARED, "b": b})
    assert lab.causes(*GATE, "-k", "test_b") == [cause]
    assert lab.fresh == (["a b"] if cause == "first-call" else ["b"])


def test_an_update_of_a_later_test_does_not_make_it_pay_for_an_earlier_one(lab):
    tests = {**SHARED, "a": "first_use('a'); work(tops, then=lambda: library('own', 9, 0))"}
    lab.saved(LIBRARY, **tests)
    assert lab.causes(*UPDATE, "-k", "test_c", "--tops-rounds=1") == []
    lab.define(LIBRARY.replace("seconds=3", "seconds=7"), **tests)
    assert lab.causes(*GATE) == ["first-call"]
    assert lab.fresh == ["b", "a b"]


@pytest.mark.parametrize(
    ("when", "causes"), [("'a' in State.paid", ["first-call"]), ("not FRESH", [])]
)
def test_a_cost_that_earlier_tests_could_explain_is_settled_by_running_them_first(
    lab, when, causes
):
    lab.saved(LIBRARY, **SHARED)
    lab.define(
        LIBRARY,
        a=f"first_use('a'); assert {SHARED['a']}.seconds and not FRESH",
        b=f"work(tops, then=lambda: [library(), library('b', 2 * ({when}), 0)])",
        c=SHARED["c"],
    )
    assert lab.causes(*GATE) == causes
    assert lab.fresh == ["b", "a b"]


def test_the_time_allowed_for_a_round_covers_a_slow_test_that_it_runs_first(lab):
    lab.saved(LIBRARY, **SHARED)
    lab.conftest("""
        start = round_process.RoundProcess.run
        def run(self, tests, references, parent, timeout):
            assert (timeout > 4000) == (len(tests) > 1)
            return start(self, tests, references, parent, timeout)
        @pytest.fixture(autouse=True)
        def watched(monkeypatch): monkeypatch.setattr(round_process.RoundProcess, "run", run)
    """)
    b = "work(tops, then=lambda: [library(), library('b', 2 * (not FRESH), 0)])"
    lab.define(LIBRARY, a=f"{SHARED['a']}; spend(1000)", b=b, c=SHARED["c"])
    assert (lab.causes(*GATE), lab.fresh) == ([], ["b", "a b"])
