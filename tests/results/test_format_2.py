"""Version 1 files migrate with nothing lost, and fields of later releases survive."""

import copy
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from pytest_tops.cli import main
from pytest_tops.results.document import run_from_document, run_to_document
from pytest_tops.results.files import merge_entries, read_run, write_run
from pytest_tops.results.parsing import parse
from pytest_tops.results.run import Run, Target, Verdict
from pytest_tops.results.update import merged
from tests.results.made import ORIN, entry, steady

HERE = Path(__file__).parent
VERSION_1 = [HERE / "version-1.json", HERE.parent / "compatibility/project/baseline.json"]
VERSION_2 = HERE / "version-2.json"


@pytest.mark.parametrize("source", VERSION_1, ids=["every-field", "written-by-0.1.1"])
def test_an_update_migrates_version_1_and_leaves_its_other_entries_as_they_were(source, tmp_path):
    path = Path(shutil.copy(source, tmp_path))
    before = json.loads(path.read_bytes())["entries"]
    merge_entries(path, [entry(target=Target("zzz"))])
    after = json.loads(path.read_bytes())
    assert (after["version"], after["entries"][:-1]) == (2, before)
    assert after["entries"][-1]["metrics"] == {
        "seconds": {"value": 1e-3, "unit": "s", "better": "lower"}
    }


def test_the_second_released_format_still_opens_with_every_field():
    """version-2.json stands for users' files. Never change it: make the reader cope."""
    run = read_run(VERSION_2)
    [measured], [verdict] = run.entries, run.verdicts
    assert (run.header.labels, run.header.version) == ({"jetpack": "6.2"}, "0.2.0")
    assert (measured.file, measured.unfit) == ("perf/test_m.py", "it failed")
    assert measured.measurement.metrics["mAP"] == (0.5, "", "higher")
    assert measured.measurement.timing.slow_part.p80_seconds == 1e-3
    assert (measured.gate, measured.limits) == (
        {"seconds": False, "tail_seconds": 0.25},
        {"tail_seconds": 0.03},
    )
    assert measured.measurement.output.layout == "result: number"
    assert [(each.metric, each.change) for each in verdict.findings] == [("seconds", -0.01)]
    assert run.selection.includes("m::test[2]")
    assert not run.selection.includes("m::test[2]", "other/test_m.py")
    assert (run.selection.maybe_present, run.update) == ({"n::test": "n.py"}, ("removed m::old",))


OPEN_MAPS = (
    *("stack", "parameters", "tuning", "labels", "skipped", "figures", "metrics"),
    *("gate", "limits", "maybe_present"),
)


def objects_in(value, name=None, open_maps=False):
    """The JSON objects with fixed fields, or else the open maps, in which a new name is data."""
    if isinstance(value, dict) and (name in OPEN_MAPS) == open_maps:
        yield value
    if isinstance(value, (dict, list)):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from objects_in(inner, key, open_maps)


@given(st.sets(st.integers(0, 99)), st.none() | st.integers(0, 9) | st.lists(st.text()))
@example(set(range(100)), 0.5)
def test_unknown_fields_are_ignored_by_a_reader_and_kept_by_an_update(places, value):
    document = json.loads(VERSION_2.read_bytes())
    objects = list(objects_in(document))
    for place in places:
        objects[place % len(objects)]["from_a_later_release"] = value
    document = parse(json.dumps(document).encode())
    assert run_from_document(document) == read_run(VERSION_2)
    after, _ = merged(document, [entry(target=Target("zzz"))], ())
    assert after["entries"][:-1] == document["entries"]
    assert ("from_a_later_release" in after) == ("from_a_later_release" in document)


@pytest.mark.parametrize("value", [0.5, "text", None, {"value": 1, "unit": "", "better": "lower"}])
def test_a_new_name_in_an_open_map_gives_a_verdict_or_a_clear_error(tmp_path, capsys, value):
    path, page = tmp_path / "later.json", tmp_path / "page.html"
    original = json.loads(VERSION_2.read_bytes())
    for place in range(len(list(objects_in(original, open_maps=True)))):
        document = copy.deepcopy(original)
        list(objects_in(document, open_maps=True))[place]["from_a_later_release"] = value
        path.write_text(json.dumps(document))
        for command in (["compare", VERSION_2], ["report", "--html", page]):
            status = main([*map(str, command), str(path)])
            assert ("later.json" in capsys.readouterr().err) == (status == 2)


def test_an_entry_that_is_measured_again_keeps_a_note_but_not_its_old_rounds():
    document = run_to_document(Run((entry(),)))
    document["entries"][0].update(note="ours", rounds=[{}], accepted={"reason": "known"})
    [after] = merged(document, [entry(steady(2))], ())[0]["entries"]
    assert after["note"] == "ours"
    assert not {"rounds", "accepted"} & after.keys()


def test_an_update_of_a_result_file_remembers_which_entries_failed(tmp_path):
    path, failure = tmp_path / "run.json", Verdict("bad", "error", "test-failed", target=ORIN)
    write_run(path, Run((entry(id="bad::x", test="bad"), entry(id="good")), (failure,)))
    merge_entries(path, [entry(id="new")])
    assert [bool(each.unfit) for each in read_run(path).as_baseline()] == [True, False, False]
    merge_entries(path, [entry(id="bad::x", test="bad")])
    assert not any(each.unfit for each in read_run(path).as_baseline())
