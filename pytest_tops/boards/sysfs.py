"""Reads the kernel's small files. A missing, forbidden or power-gated file reads as None."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator


@dataclass
class Recording:
    """The files that this module has read or listed, for a bug report."""

    texts: dict[Path, str] = field(default_factory=dict)
    matches: set[Path] = field(default_factory=set)
    links: dict[Path, Path] = field(default_factory=dict)
    """Maps the target of each link that `within` has followed to that link."""


# A context variable would not work, since sensors are read in other threads.
_recordings: list[Recording] = []


@contextlib.contextmanager
def recording() -> Iterator[Recording]:
    _recordings.append(Recording())
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


def read_text(path: Path) -> str | None:
    try:
        # Read bytes, since a power-gated sensor answers EAGAIN, which breaks a text-mode read.
        with path.open("rb", buffering=0) as file:
            data: bytes | None = file.read()
    except OSError:
        return None
    if data is None:
        return None
    text = data.decode("utf-8-sig", "replace").strip("\0 \t\r\n")
    for seen in _recordings:
        seen.texts[path] = text
    return text


def read_number(path: Path) -> int | None:
    try:
        return int(read_text(path) or "")
    except ValueError:
        return None


def matching(folder: Path, pattern: str) -> list[Path]:
    try:
        paths = sorted(folder.glob(pattern))
    except OSError:
        return []
    for seen in _recordings:
        seen.matches.update(paths)
    return paths


def within(root: Path, name: str) -> Path:
    """Returns `root / name`. An absolute link is resolved inside `root`, which may be a copy."""
    try:
        target = os.readlink(root / name)
    except OSError:
        return root / name
    if not target.startswith("/"):
        return root / name
    path = root / target.lstrip("/")
    for seen in _recordings:
        seen.links[path] = root / name
    return path


def boot_id(root: Path) -> str:
    return read_text(root / "proc/sys/kernel/random/boot_id") or ""
