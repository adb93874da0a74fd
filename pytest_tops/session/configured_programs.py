"""The programs in `[tool.tops.programs]`, which `pytest-tops run` gates."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, NamedTuple

from pytest_tops.errors import TopsError, with_known_keys

RUN_KEYS = ("command", "reader", "timeout", "cwd", "env")
MARKER_KEYS = ("tolerance", "gate", "limit", "rounds")


class ConfiguredProgram(NamedTuple):
    arguments: Mapping[str, Any]
    """Those of `tops.run`."""
    marker: Mapping[str, Any]


def configured_programs(tables: object, folder: Path) -> dict[str, ConfiguredProgram]:
    """`folder` is the config's, in which the programs run."""
    if not isinstance(tables, Mapping) or not all(isinstance(t, Mapping) for t in tables.values()):
        raise TopsError("each program needs a table with its name, as in [tool.tops.programs.NAME]")
    programs = {}
    for name, table in tables.items():
        try:
            programs[name] = _program(table, folder)
        except TopsError as error:
            raise TopsError(f"programs.{name}: {error}") from None
    return programs


def _program(table: Mapping[str, Any], folder: Path) -> ConfiguredProgram:
    from pytest_tops.workloads.program import Program  # It imports every reader.

    values = with_known_keys(table, (*RUN_KEYS, *MARKER_KEYS))
    if "command" not in values:
        raise TopsError('it needs a command, as in command = ["trtexec", "--loadEngine=a.plan"]')
    arguments = {key: value for key, value in values.items() if key in RUN_KEYS}
    Program.of(**arguments)
    arguments["cwd"] = folder / str(values.get("cwd", ""))
    return ConfiguredProgram(arguments, {k: v for k, v in values.items() if k in MARKER_KEYS})
