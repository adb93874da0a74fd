"""A run as plain JSON values, and back. This format is a promise: see docs/baseline.md."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, Mapping, TypeVar

from pytest_tops.devices import Peak
from pytest_tops.results.fingerprint import Fingerprint
from pytest_tops.results.measurement import (
    KernelTime,
    Measurement,
    MetricValue,
    Placement,
    Soak,
    SoakPoint,
    Telemetry,
    Workload,
    bound_of,
    is_timed,
)
from pytest_tops.results.rounding import FRACTION_PLACES, as_stored, significant
from pytest_tops.results.run import FLOORS, Entry, Finding, Header, Round, Run, Target, Verdict
from pytest_tops.results.selection import Selection
from pytest_tops.results.timing import (
    NO_TIMING,
    ClockVariation,
    Estimate,
    Samples,
    SlowPart,
    Timing,
)

T = TypeVar("T")

FORMAT = "pytest-tops"
VERSION = 2
FIGURES = (
    "seconds",
    "tail_seconds",
    "ops_per_second",
    "bytes_per_second",
    "ops_per_joule",
    "clock_hz",
    "sol",
    "efficiency",
    "roof",
    "occupancy",
)
_TIMING_PARTS: dict[str, type] = {
    "seconds": Estimate,
    "clock_hz": Estimate,
    "cycles": Estimate,
    "wander": ClockVariation,
    "slow_part": SlowPart,
}


def figures_of(measurement: Measurement) -> dict[str, float]:
    values = {name: getattr(measurement, name) for name in FIGURES if is_timed(measurement)}
    return {name: significant(value) for name, value in values.items() if value is not None}


def readings_of(telemetry: Telemetry) -> dict[str, Any]:
    """The sensors that gave a reading."""
    return _given({**vars(telemetry), "throttling": list(telemetry.throttling)})


def target_fields(target: Target | None) -> dict[str, str | None]:
    return target._asdict() if target else dict.fromkeys(Target._fields)


def run_to_document(run: Run) -> dict[str, Any]:
    entries = sorted(run.entries, key=lambda entry: entry.key)
    outcome = {
        "verdicts": list(map(verdict_to_document, run.verdicts)),
        "left_out": sorted(run.left_out),
        "selection": run.selection and _from_selection(run.selection),
        "skipped": _sorted(run.skipped),
    }
    return {
        "format": FORMAT,
        "version": VERSION,
        **_given({"run": run.header and asdict(run.header)}),
        "entries": list(map(entry_to_document, entries)),
        **_given(outcome),
        **({} if run.update is None else {"update": list(run.update)}),
    }


def run_from_document(document: Mapping[str, Any]) -> Run:
    """`document` must fit the schema. Version 1 needs no other code, since 2 only adds fields."""
    return Run(
        tuple(map(_to_entry, document["entries"])),
        tuple(map(_to_verdict, document.get("verdicts", ()))),
        tuple(document.get("left_out", ())),
        _to_selection(document["selection"]) if "selection" in document else None,
        document.get("skipped", {}),
        _build(Header, document["run"]) if "run" in document else None,
        tuple(document["update"]) if "update" in document else None,
    )


def verdict_to_document(verdict: Verdict) -> dict[str, Any]:
    findings = [{"metric": each.metric, **_outcome(each)} for each in verdict.findings]
    return {
        "id": verdict.id,
        **_outcome(verdict),
        **target_fields(verdict.target),
        "message": verdict.message,
        **_given({"findings": findings}),
    }


def entry_to_document(entry: Entry) -> dict[str, Any]:
    entry = as_stored(entry)
    measurement, workload = entry.measurement, entry.measurement.workload
    details = {
        "output": measurement.output and asdict(measurement.output),
        "kernels": list(map(asdict, measurement.kernels)),
        "placement": measurement.placement and _from_placement(measurement.placement),
        "soak": measurement.soak and _from_soak(measurement.soak),
        "rounds": list(map(_from_round, entry.rounds)),
    }
    optional = {
        "file": entry.file,
        "unfit": entry.unfit,
        "accepted": None if entry.accepted is None else {"reason": entry.accepted},
        "floors": _sorted(entry.floors),
        "test_tolerance": entry.test_tolerance,
        "run_tolerance": entry.run_tolerance,
        "gate": _sorted(entry.gate),
        "limits": _sorted(entry.limits),
        "metrics": _from_metrics(measurement),
    }
    return {
        **target_fields(entry.target),
        "id": entry.id,
        "test": entry.test,
        "profile": entry.profile,
        **_given(optional),
        "workload": {
            **vars(workload),
            "parameters": _sorted(workload.parameters),
            "tuning": _sorted(workload.tuning),
        },
        "peak": asdict(measurement.peak) if measurement.peak else None,
        "peak_bytes_per_second": measurement.peak_bytes_per_second,
        "bound": bound_of(measurement),
        "figures": figures_of(measurement),
        "timing": asdict(measurement.timing) if is_timed(measurement) else None,
        "telemetry": readings_of(measurement.telemetry),
        "stack": _sorted(entry.stack),
        **_given(details),
    }


def _from_metrics(measurement: Measurement) -> dict[str, Any]:
    return {
        name: {**value._asdict(), **_given({"noise": measurement.noise.get(name)})}
        for name, value in measurement.metrics.items()
    }


def _from_placement(placement: Placement) -> dict[str, Any]:
    return {**vars(placement), "gpu_layers": list(placement.gpu_layers)}


def _from_soak(soak: Soak) -> dict[str, Any]:
    return {**vars(soak), "points": [_given(vars(point)) for point in soak.points]}


def _from_round(taken: Round) -> dict[str, Any]:
    measurement = taken.measurement
    return {
        **{name: value for name, value in vars(taken).items() if value and name != "measurement"},
        "metrics": _from_metrics(measurement),
        "timing": asdict(measurement.timing) if is_timed(measurement) else None,
        "telemetry": readings_of(measurement.telemetry),
    }


def _build(record: type[T], stored: Mapping[str, Any], **converted: object) -> T:
    """Makes a dataclass, and ignores the fields that this release does not know."""
    known = vars(record)["__dataclass_fields__"]
    return record(
        **{name: value for name, value in {**stored, **converted}.items() if name in known}
    )


def _to_entry(stored: Mapping[str, Any]) -> Entry:
    placement, soak = stored.get("placement"), stored.get("soak")
    measurement = Measurement(
        Samples(()),
        _build(Workload, stored["workload"]),
        peak=stored["peak"] and _build(Peak, stored["peak"]),
        peak_bytes_per_second=stored["peak_bytes_per_second"],
        output=_build(Fingerprint, stored["output"]) if "output" in stored else None,
        kernels=tuple(_build(KernelTime, each) for each in stored.get("kernels", ())),
        placement=placement and Placement(placement["dla_nodes"], tuple(placement["gpu_layers"])),
        soak=soak
        and _build(Soak, soak, points=tuple(_build(SoakPoint, p) for p in soak["points"])),
        **_to_figures(stored),
    )
    rounds = tuple(
        _build(Round, each, measurement=replace(measurement, **_to_figures(each)))
        for each in stored.get("rounds", ())
        if "timing" in each
    )
    return _build(
        Entry,
        stored,
        target=_to_target(stored),
        measurement=measurement,
        rounds=rounds,
        floors={name: floor for name, floor in stored.get("floors", {}).items() if name in FLOORS},
        accepted=stored.get("accepted", {}).get("reason"),
    )


def _to_figures(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a measurement that differ between its rounds."""
    timing, readings = stored["timing"] or {}, stored.get("telemetry", {})
    metrics = stored.get("metrics", {}).items()
    parts: dict[str, object] = {
        name: _build(part, timing[name]) for name, part in _TIMING_PARTS.items() if timing.get(name)
    }
    return {
        "timing": _build(Timing, timing, **parts) if timing else NO_TIMING,
        "telemetry": _build(Telemetry, readings, throttling=tuple(readings.get("throttling", ()))),
        "metrics": {
            name: MetricValue(each["value"], each["unit"], each["better"]) for name, each in metrics
        },
        "noise": {name: each["noise"] for name, each in metrics if "noise" in each},
    }


def _outcome(judged: Verdict | Finding) -> dict[str, Any]:
    change = judged.change and round(judged.change, FRACTION_PLACES)
    resolution = _given({"resolution": significant(judged.resolution, 3)})
    return {"status": judged.status, "cause": judged.cause, "change": change, **resolution}


def _to_verdict(stored: Mapping[str, Any]) -> Verdict:
    target = None if stored["device"] is None else _to_target(stored)
    findings = tuple(
        _build(Finding, each, message="", in_doubt=False, replay=False)
        for each in stored.get("findings", ())
    )
    return _build(Verdict, stored, target=target, findings=findings)


def _to_target(stored: Mapping[str, Any]) -> Target:
    return Target(stored["device"], stored["power_mode"] or "top", stored["unit"])


def _from_selection(selection: Selection) -> dict[str, Any]:
    return {
        name: sorted(value) if isinstance(value, frozenset) else value
        for name, value in vars(selection).items()
    }


def _to_selection(stored: Mapping[str, Any]) -> Selection:
    names = {name for name, value in vars(Selection()).items() if isinstance(value, frozenset)}
    return _build(Selection, stored, **{name: frozenset(stored.get(name, ())) for name in names})


def _sorted(values: Mapping[str, Any]) -> dict[str, Any]:
    return dict(sorted(values.items()))


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value not in (None, [], {})}
