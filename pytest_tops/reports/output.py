"""Writes a report's file. `results/overwriting.py` has checked that it may be replaced."""

from __future__ import annotations

import os
from pathlib import Path

from pytest_tops.errors import TopsError
from pytest_tops.results.overwriting import same_file


def is_step_summary(path: Path) -> bool:
    """Whether this is GitHub's step summary, which holds other tools' text too."""
    summary = os.environ.get("GITHUB_STEP_SUMMARY", "")
    return bool(summary) and same_file(path, Path(summary))


def write(path: Path, text: str, mode: str = "w") -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode, encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise TopsError(f"cannot write {path}: {error.strerror}") from None
