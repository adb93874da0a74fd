"""The results of a run: its entries, and a verdict on each."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Final, Literal, Mapping, NamedTuple, Sequence, Tuple

from pytest_tops.results.measurement import Measurement
from pytest_tops.results.selection import Selection
from pytest_tops.text import printable

Status = Literal[
    "pass", "improved", "new", "regressed", "below-floor", "inconclusive", "changed", "missing",
    "error",
]  # fmt: skip
# docs/verdicts.md explains each cause.
Cause = Literal[
    # These say why a measurement moved.
    "clock", "memory-clock", "efficiency", "unknown", "output", "host", "memory", "first-call",
    "tail", "energy", "metric", "throughput", "fallback",
    # These say why a measurement could not be judged.
    "noise", "workload", "vanished", "skipped", "no-entry", "unfit-entry", "above-peak",
    "unknown-figure", "test-failed", "needs-reboot", "launch-blocking", "not-stored",
    # These are about the run as a whole.
    "nothing-measured", "refused", "not-collected", "interrupted", "lost-worker", "not-written",
    "not-restored", "not-judged", "absent", "lagging",
]  # fmt: skip
PASSING: Final = ("pass", "improved", "new")
SLOWER: Final = ("regressed", "below-floor")
FLOORS = ("sol", "efficiency", "roof")
RUN_ID = "pytest-tops"
"""The id of a verdict on the run as a whole."""
TEST_FAILED: Final = "test-failed"
NEEDS_REBOOT: Final = "needs-reboot"
LAUNCH_BLOCKING: Final = "launch-blocking"
# Each name in the stack, with the Python module that gives its version.
FRAMEWORKS = {
    **{name: name for name in ("torch", "jax", "jaxlib", "onnxruntime", "triton", "tensorflow")},
    "tensorrt_python": "tensorrt",
}
# These are in a stack only if the run had loaded them, so their absence is not a change.
LOADED_ON_DEMAND = ("cupy", "cuda_driver", "nvrtc", "cublas", *FRAMEWORKS)
NO_HISTORY = "e3b0c44298fc"
"""The hash of an empty history, which a round has if its test was the first in its process."""

Key = Tuple[str, str, str, str]


class Target(NamedTuple):
    """What an entry was measured on. It omits profile and software, which upgrades change."""

    device: str
    """The module."""
    power_mode: str = "top"
    """The name that the user asked for, which may differ from the board's own."""
    unit: str | None = None

    def __str__(self) -> str:
        mode = "" if self.power_mode == "top" else f" in {self.power_mode}"
        return printable(self.device + mode + ("" if self.unit is None else f" (unit {self.unit})"))


def key_of(target: Target | None, identity: str) -> Key:
    """A key is unique in a file, and entries are sorted by it."""
    device, power_mode, unit = target or ("", "", None)
    return (device, power_mode, unit or "", identity)


@dataclass(frozen=True)
class Round:
    """One measurement in one process."""

    measurement: Measurement
    history: str | None = None
    """A hash of the tests that ran before it in its process, or None if that is unknown."""
    earlier_costs: Mapping[str, float] = field(default_factory=dict)
    """The start-up costs that earlier measurements in its process had paid, by metric."""
    own_costs: Mapping[str, float] = field(default_factory=dict)
    """The start-up costs that this measurement paid, by metric."""
    position: int = 0
    """How many measurements came before it in its process."""
    replayed: bool = False
    """Whether the tests that came before it in the baseline ran first, untimed."""


@dataclass(frozen=True)
class Entry:
    target: Target
    id: str
    test: str
    profile: str
    stack: Mapping[str, str]
    measurement: Measurement
    # The test's requirements are stored, so that `compare` can judge the file without the test.
    floors: Mapping[str, float] = field(default_factory=dict)
    test_tolerance: float | None = None
    """The tolerance from the test's marker."""
    run_tolerance: float | None = None
    """The tolerance from the command line or the config."""
    gate: Mapping[str, float] = field(default_factory=dict)
    """A tolerance for each metric that the user named. It is False, and not 0, to turn one off."""
    limits: Mapping[str, float] = field(default_factory=dict)
    file: str | None = None
    """The test's file, relative to the project. None in version 1, and for installed tests."""
    unfit: str | None = None
    """Why this entry cannot serve as a baseline, if it cannot."""
    rounds: tuple[Round, ...] = ()
    """The first one holds `measurement`, from pytest's own process. Older files have none."""
    accepted: str | None = None
    """The user's reason, if `pytest-tops accept` took this regression into a baseline."""

    @property
    def key(self) -> Key:
        return key_of(self.target, self.id)

    @property
    def all_rounds(self) -> tuple[Round, ...]:
        return self.rounds or (Round(self.measurement),)

    @property
    def is_version_1(self) -> bool:
        """Only version 1 has no metrics. It also has no file, and fewer names in its stack."""
        return not self.measurement.metrics

    @property
    def facts(self) -> dict[str, str]:
        return {"profile": self.profile, **self.stack}

    def facts_before(self, new: Entry) -> dict[str, str]:
        """This entry's facts, for a comparison with those of `new`."""
        unknown = (name for name in new.stack if self.is_version_1 or name in LOADED_ON_DEMAND)
        facts = {**dict.fromkeys(unknown, "not recorded"), **self.facts}
        return {k: v for k, v in facts.items() if k in new.stack or k not in LOADED_ON_DEMAND}


@dataclass(frozen=True)
class Finding:
    """The outcome for one metric or floor of a measurement."""

    metric: str
    status: Status
    cause: Cause | None = None
    change: float | None = None
    """The relative change against the baseline. It is negative if the metric got worse."""
    message: str = field(default="", compare=False)
    """Files do not keep this, since the verdict's message includes it."""
    resolution: float | None = None
    """The smallest loss that would have been caught, as the metric's tolerance counts it."""
    in_doubt: bool = field(default=False, compare=False)
    """Whether another round could change the status. Files keep neither this nor `replay`."""
    replay: bool = field(default=False, compare=False)
    """Whether that round must first run the tests that came before this one in the baseline."""


@dataclass(frozen=True)
class Verdict:
    id: str
    status: Status
    cause: Cause | None = None
    message: str = ""
    change: float | None = None
    """The change of speed against the baseline: -0.1 is a tenth slower."""
    target: Target | None = None
    """None stands for every target of its run."""
    findings: tuple[Finding, ...] = ()
    resolution: float | None = None
    """The smallest loss of speed that would have been caught."""

    @property
    def headline(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def failed(self) -> bool:
        return self.status not in PASSING

    @property
    def fails_without_a_baseline(self) -> bool:
        return self.status in ("below-floor", "error") or self.cause == "nothing-measured"

    @property
    def of_a_failed_test(self) -> bool:
        """Whether it is about a test's own failure, and not about a measurement."""
        return self.cause in (TEST_FAILED, NEEDS_REBOOT, LAUNCH_BLOCKING)


def refusal(reason: object) -> Verdict:
    """The verdict on a run that could not begin."""
    return Verdict(RUN_ID, "error", "refused", str(reason))


@dataclass(frozen=True)
class Header:
    """Identifies the run that wrote a result file. A baseline has no header."""

    id: str
    time: str
    """When the run began, in UTC and ISO 8601."""
    commit: str | None
    labels: Mapping[str, str]
    version: str
    """The release of pytest-tops."""

    @property
    def time_and_commit(self) -> str:
        commit = f", commit {self.commit[:12]}" if self.commit else ""
        return f"{self.time[:16].replace('T', ' ')} UTC{commit}"


@dataclass(frozen=True)
class Run:
    entries: tuple[Entry, ...] = ()
    verdicts: tuple[Verdict, ...] = ()
    left_out: tuple[str, ...] = ()
    """Ids in the baseline whose tests the user did not ask for."""
    selection: Selection | None = None
    """What the user asked for. None means everything."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    """The reason, for each test or whole module that skipped."""
    header: Header | None = None
    update: tuple[str, ...] | None = None
    """If the run updated a baseline, the changes that the page and the Markdown must show."""

    @property
    def failed(self) -> bool:
        return any(verdict.failed for verdict in self.verdicts)

    @property
    def targets(self) -> list[Target]:
        found = {item.target for item in self.entries} | {item.target for item in self.verdicts}
        return sorted(filter(None, found), key=lambda target: key_of(target, ""))

    def judged(self) -> list[tuple[Target | None, Verdict, Entry | None]]:
        """Each verdict with its target, if that is known, and its entry, if it has one."""
        entries, targets = {entry.key: entry for entry in self.entries}, self.targets
        sole = targets[0] if len(targets) == 1 else None
        return [
            (target, verdict, entries.get(key_of(target, verdict.id)))
            for verdict in self.verdicts
            for target in [verdict.target or sole]
        ]

    def unjudged(self) -> list[Entry]:
        """The entries that have no verdict, such as all those of a baseline."""
        judged = {entry.key for _, _, entry in self.judged() if entry}
        return [entry for entry in self.entries if entry.key not in judged]

    def as_baseline(self) -> tuple[Entry, ...]:
        """The entries, with a reason on each one that an update would not have stored."""
        faults = {
            key_of(target, entry.test if entry else verdict.id): verdict
            for target, verdict, entry in self.judged()
            if verdict.fails_without_a_baseline
        }

        def marked(entry: Entry) -> Entry:
            fault = faults.get(key_of(entry.target, entry.test))
            if fault:
                return replace(
                    entry, unfit=f"its test failed ({fault.status}, cause: {fault.cause})"
                )
            if self.selection and entry.test in self.selection.deselected:
                return replace(entry, unfit="its test was interrupted")
            # Version 2 marks such an entry as it is measured.
            if (
                self.verdicts
                and entry.is_version_1
                and entry.measurement.telemetry.throttled_abnormally
            ):
                return replace(entry, unfit="heat or a hardware slowdown held it back")
            return entry

        return tuple(map(marked, self.entries))


def joined(parts: Sequence[Run]) -> Run:
    """Joins the runs of several targets into one."""
    updates = [part.update for part in parts if part.update is not None]
    return Run(
        tuple(entry for part in parts for entry in part.entries),
        tuple(verdict for part in parts for verdict in part.verdicts),
        tuple(identity for part in parts for identity in part.left_out),
        next((part.selection for part in parts if part.selection), None),
        {test: reason for part in parts for test, reason in part.skipped.items()},
        update=tuple(line for lines in updates for line in lines) if updates else None,
    )
