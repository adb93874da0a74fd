"""Result files on disk. A baseline that cannot be read in full is never written over."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Sequence

from pytest_tops.errors import TopsError, missing_baseline
from pytest_tops.results.document import run_from_document, run_to_document
from pytest_tops.results.parsing import MAX_FILE_BYTES, parse
from pytest_tops.results.run import Entry, Key, Run
from pytest_tops.results.update import Changes, merged

CHUNK_BYTES = 1 << 16


def read_run(path: Path) -> Run:
    return run_from_document(_read_document(path))


def read_runs(paths: Iterable[Path]) -> dict[str, Run]:
    """Returns the runs by file name. A file that is named twice is read under its first name."""
    found: dict[str, Path] = {}
    for path in paths:
        found.setdefault(os.path.realpath(path), path)
    return {str(path): read_run(path) for path in found.values()}


def is_a_copy(run: Run, original: Run) -> bool:
    """Equal files are copies, except results of release 0.1: with no header, two runs can match."""
    return run == original and bool(run.header or not run.verdicts)


def copies_among(files: Iterable[tuple[str, Run]]) -> dict[str, str]:
    """Maps the name of each copy to the name of its original.

    A file is compared with the first one that has its run id. Files with no header, such as
    baselines, are compared with the first of them.
    """
    by_id: dict[str | None, tuple[str, Run]] = {}
    copies = {}
    for name, run in files:
        first, original = by_id.setdefault(run.header.id if run.header else None, (name, run))
        if name != first and is_a_copy(run, original):
            copies[name] = first
    return copies


def write_run(path: Path, run: Run) -> None:
    with _writing(path) as real_path:
        _replace(real_path, run_to_document(run))


def merge_entries(path: Path, entries: Sequence[Entry], prune: Iterable[Key] = ()) -> Changes:
    """Writes `entries` into the file, drops the keys in `prune`, and keeps its other entries."""
    with _writing(path) as real_path:
        before = _read_document(path) if real_path.exists() else run_to_document(Run())
        return _merge(real_path, before, entries, prune)


@contextlib.contextmanager
def revising(path: Path) -> Iterator[tuple[Run, list[Entry]]]:
    """Gives the file's run, and a list for the entries to merge into it. Other writers wait."""
    if not path.exists():
        raise missing_baseline(path)
    with _writing(path) as real_path:
        before = _read_document(path)
        entries: list[Entry] = []
        yield run_from_document(before), entries
        _merge(real_path, before, entries, ())


def read_up_to_the_limit(path: Path) -> bytes:
    data = bytearray()
    with path.open("rb") as file:
        # One read of the whole limit would reserve that much memory for the smallest file.
        while len(data) <= MAX_FILE_BYTES and (chunk := file.read(CHUNK_BYTES)):
            data += chunk
    return bytes(data)


def _merge(
    path: Path, before: Mapping[str, Any], entries: Sequence[Entry], prune: Iterable[Key]
) -> Changes:
    after, changes = merged(before, entries, prune)
    # Even if no entry has changed, a result file or an old version is rewritten as a baseline.
    if changes or (entries and after != before):
        _replace(path, after)
    return changes


def _read_document(path: Path) -> dict[str, Any]:
    try:
        return parse(read_up_to_the_limit(path))
    except OSError as error:
        raise TopsError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise TopsError(f"cannot use {path}: {error}") from None


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[Path]:
    """Allows one writer at a time. It locks the folder, since a lock file would end up in git."""
    try:
        if path.exists() and not path.is_file():  # Renaming over /dev/null would destroy it.
            raise TopsError(f"cannot write {path}: it is not a regular file")
        real_path = Path(os.path.realpath(path))
        real_path.parent.mkdir(parents=True, exist_ok=True)
        folder = os.open(real_path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield real_path
        finally:
            os.close(folder)
    except OSError as error:
        raise TopsError(f"cannot write {path}: {error.strerror}") from None


def _replace(path: Path, document: Mapping[str, Any]) -> None:
    data = (json.dumps(document, indent=2) + "\n").encode()
    try:
        parse(data)
    except ValueError as error:
        raise TopsError(f"cannot write {path}, which could not be read back: {error}") from None
    temporary = path.with_name(f".{path.name}.draft")
    try:
        temporary.unlink(missing_ok=True)  # A killed run of another user may have left one.
        with temporary.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
