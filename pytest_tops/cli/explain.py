"""`pytest-tops explain`: compares a profiler's output with the device's peaks."""

from __future__ import annotations

import argparse
import math
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Iterable, Mapping

from pytest_tops.cli.catalogue import gpu_named, load_catalogue
from pytest_tops.devices import Device, format_bandwidth, format_ops
from pytest_tops.gate.wording import format_clock, format_seconds
from pytest_tops.profilers.explanation import Explanation, explain
from pytest_tops.profilers.profile import Rating, Work
from pytest_tops.profilers.reading import read_profile
from pytest_tops.text import for_a_log, json_for_a_log, printable

_WIDTH = 80
_LABEL_WIDTH = 14
_MAX_NAME_LINES = 3
_MAX_KERNELS = 20
_PREFIXES = (("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3), ("", 1.0))
_TOOLS = {"ncu": "Nsight Compute", "cutlass_profiler": "cutlass_profiler"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", type=Path, help="output of `ncu --csv` or of cutlass_profiler"
    )
    parser.add_argument(
        "--device",
        metavar="D",
        help="such as orin-nx-16gb, or gpu for this machine's (default: what the export says)",
    )
    parser.add_argument(
        "--wall",
        metavar="SECONDS",
        type=_seconds,
        help="the program's time with no profiler, for whole-program utilisation",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(arguments: argparse.Namespace) -> int:
    catalogue = load_catalogue()
    device = None if arguments.device is None else gpu_named(arguments.device, catalogue)
    profile = read_profile(arguments.file)
    explanation = explain(
        profile, catalogue, device, arguments.wall, printable(arguments.file.stem)
    )
    print(
        json_for_a_log(as_json(explanation)) if arguments.json else for_a_log(as_text(explanation))
    )
    return int(explanation.failed)


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 1e-9 <= seconds <= 1e9:
        raise argparse.ArgumentTypeError(f"expected seconds, such as 2.5, not {text!r}")
    return seconds


def as_json(explanation: Explanation) -> dict[str, object]:
    device = explanation.device
    return {
        "tool": explanation.profile.tool,
        "device": device.name if device and device.clock_hz else None,
        "kernels": [_kernel_json(rating) for rating in explanation.ratings],
        "program": explanation.program,
        "errors": explanation.profile.errors,
        "notes": explanation.notes,
        "missing": explanation.missing,
        "command": explanation.command,
    }


def _kernel_json(rating: Rating) -> dict[str, object]:
    mean, work = rating.mean, rating.work
    return {
        "name": mean.name,
        "shape": mean.shape,
        "launches": len(rating.kernel.launches),
        "seconds": mean.seconds,
        "clock_hz": mean.clock_hz,
        "work": [asdict(kind) for kind in mean.work],
        "dtype": work and work.dtype,
        "sparse": work and work.sparse,
        "ops_per_second": work and mean.seconds and work.ops / mean.seconds,
        "peak_ops_per_second": rating.peak and rating.peak.ops_per_second,
        "sol": rating.sol,
        "efficiency": rating.efficiency,
        "bytes": mean.bytes,
        "dram": rating.dram,
        "roof": rating.roof,
        "bound": rating.bound,
        "sm_throughput": mean.sm_throughput,
        "tensor_active": mean.tensor_active,
        "occupancy": mean.occupancy,
        "theoretical_occupancy": mean.theoretical_occupancy,
        "verified": mean.verified,
        "failure": mean.failure,
    }


def as_text(explanation: Explanation) -> str:
    ncu = explanation.profile.tool == "ncu"
    # Failures come first. Then ncu's kernels are sorted by time, and cutlass_profiler's by speed.
    ratings = sorted(
        explanation.ratings,
        key=lambda r: (not r.mean.failure, -sum(r.kernel.times) if ncu else -_ops_per_second(r)),
    )
    paragraphs = [
        _wrap(_heading(explanation)),
        *(_wrap(f"FAILED: ncu said: {error}") for error in explanation.profile.errors[:5]),
        *(_kernel(rating, explanation.device, ncu) for rating in ratings[:_MAX_KERNELS]),
    ]
    if rest := ratings[_MAX_KERNELS:]:
        paragraphs.append(f"--json also has the other {_plural(len(rest), 'kernel')}.")
    if explanation.program and explanation.wall_seconds:
        paragraphs.append(_program(explanation.program, explanation.wall_seconds))
    paragraphs += map(_wrap, explanation.notes)
    if explanation.command:
        missing = _wrap(f"Missing: {', '.join(explanation.missing)}. To collect every figure:")
        paragraphs += [missing, explanation.command]
    return "\n\n".join(paragraphs)


def _heading(explanation: Explanation) -> str:
    ratings, device = explanation.ratings, explanation.device
    heading = f"{_TOOLS[explanation.profile.tool]}: {_plural(len(ratings), 'kernel')}"
    if failures := sum(bool(rating.mean.failure) for rating in ratings):
        heading += f", {failures} FAILED"
    return f"{heading}, on {device.title}" if device else heading


def _kernel(rating: Rating, device: Device | None, ncu: bool) -> str:
    mean, count = rating.mean, len(rating.kernel.launches)
    if ncu:
        rows = [("launches", _join(f"{count} from ID {mean.id}", mean.shape))]
    else:
        rows = [("problem", _join(mean.shape, f"{count} results" if count > 1 else None))]
    if mean.failure:
        return _block(mean.name, [*rows, ("FAILED", mean.failure)])
    rows += [
        ("time", _time(rating)),
        *(_work(work, mean.seconds) for work in mean.work),
        ("SOL", _sol(rating)),
        ("peak", rating.peak.arithmetic if rating.peak else ""),
        ("DRAM" if ncu else "operands", _memory(rating)),
        ("roofline", _roofline(rating, device)),
        (
            "occupancy",
            _join(
                _share(mean.occupancy, "achieved"),
                _share(mean.theoretical_occupancy, "theoretical"),
            ),
        ),
        (
            "busy",
            _join(
                _share(mean.sm_throughput, "SM throughput"),
                _share(mean.tensor_active, "tensor pipe"),
            ),
        ),
        ("answer", "" if ncu else "verified" if mean.verified else "not verified"),
    ]
    return _block(mean.name, rows)


def _time(rating: Rating) -> str:
    mean, times = rating.mean, rating.kernel.times
    if mean.seconds is None:
        return "unknown"
    clock = f" at {format_clock(mean.clock_hz)}" if mean.clock_hz else ""
    if len(times) == 1:
        return format_seconds(mean.seconds) + clock
    each, shortest, longest, total = map(
        format_seconds, (mean.seconds, min(times), max(times), sum(times))
    )
    return f"{each}{clock} ({shortest} to {longest}), {total} total"


def _work(work: Work, seconds: float | None) -> tuple[str, str]:
    kind = {True: "sparse ", False: "", None: "dense or sparse "}[work.sparse] + work.dtype
    rate = f": {format_ops(work.ops / seconds, work.dtype)}" if seconds else ""
    label = "tensor" if work.unit == "tensor" else "CUDA cores"
    return label, f"{_scaled(work.ops).rstrip()} {kind} operations{rate}"


def _sol(rating: Rating) -> str:
    if rating.sol is not None and rating.peak is None:
        return _share(rating.sol, "of memory bandwidth, with no operations counted")
    peak = rating.peak and format_ops(rating.peak.ops_per_second, rating.peak.dtype)
    sol = _share(rating.sol, f"of {peak}") or "unknown"
    return _join(sol, _share(rating.efficiency, "of peak at the observed clock"))


def _memory(rating: Rating) -> str:
    size, seconds = rating.mean.bytes, rating.mean.seconds
    moved = None if size is None else _scaled(size) + "B"
    if size is not None and seconds:
        moved = f"{moved} at {format_bandwidth(size / seconds)}"
    return _join(_share(rating.dram, "of peak"), moved)


def _roofline(rating: Rating, device: Device | None) -> str:
    if rating.roof is None:
        return ""
    place = f"{rating.bound}-bound, {rating.roof:.1%} of the roof"
    if rating.work and rating.peak and rating.mean.bytes and device and device.bytes_per_second:
        intensity = rating.work.ops / rating.mean.bytes
        ridge = rating.peak.ops_per_second / device.bytes_per_second
        place += f"; {intensity:.4g} ops/byte, ridge {ridge:.4g}"
    return place


def _program(shares: Mapping[str, float | None], wall_seconds: float) -> str:
    busy = shares["busy"]
    rows = [("kernels", _share(busy, f"of the time: {format_seconds((busy or 0) * wall_seconds)}"))]
    for name, label in (("sol", "SOL"), ("sm_throughput", "SM"), ("dram", "DRAM")):
        share = shares[name]
        if busy and share is not None:
            rows.append((label, f"{share:.1%} utilisation ({share / busy:.1%} while kernels run)"))
        else:
            rows.append((label, ""))
    known = [(label, text or "unknown") for label, text in rows]
    return _block(f"Whole program, {format_seconds(wall_seconds)}", known)


def _block(title: str, rows: Iterable[tuple[str, str]]) -> str:
    title, max_length = printable(title), _WIDTH * _MAX_NAME_LINES
    if len(title) > max_length:
        # Template names differ in the function or in the last arguments, so keep both ends.
        title = f"{title[: max_length - _WIDTH - 5]} ... {title[-_WIDTH:]}"
    lines = [title[start : start + _WIDTH] for start in range(0, len(title), _WIDTH)]
    lines += [_wrap(text, f"  {label}".ljust(_LABEL_WIDTH)) for label, text in rows if text]
    return "\n".join(lines)


def _wrap(text: str, label: str = "") -> str:
    return textwrap.fill(
        printable(text[:2000]),
        _WIDTH,
        initial_indent=label,
        subsequent_indent=" " * len(label),
        break_on_hyphens=False,
    )


def _ops_per_second(rating: Rating) -> float:
    return rating.work.ops / rating.mean.seconds if rating.work and rating.mean.seconds else 0


def _share(value: float | None, meaning: str) -> str:
    return "" if value is None else f"{value:.1%} {meaning}"


def _join(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))


def _plural(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def _scaled(value: float) -> str:
    rounded = float(f"{value:.4g}")
    unit, size = next(((unit, size) for unit, size in _PREFIXES if rounded >= size), _PREFIXES[-1])
    return f"{rounded / size:g} {unit}"
