"""Runs a program once, within its limits of time and output."""

from __future__ import annotations

import contextlib
import io
import os
import selectors
import subprocess
import tempfile
import time
from typing import IO, Callable, NamedTuple

from pytest_tops.errors import TopsError
from pytest_tops.gate.wording import format_duration
from pytest_tops.session.processes import Ending, has_ended, process_tree
from pytest_tops.workloads.program import Program

MAX_OUTPUT_BYTES, MAX_OUTPUT_LINES = 64 << 20, 2_000_000
TICK_SECONDS = 0.05
END_BYTES, END_LINES, MAX_LINE_LENGTH = 64 << 10, 15, 300


class Execution(NamedTuple):
    ending: Ending
    text: str
    """The standard output, if the program has a reader."""
    errors: str
    """The end of the standard error."""
    last_lines: str
    """The end of both outputs, to add to a message."""


class _Stream:
    """Keeps its end in memory, and all of it in `file`, if there is one."""

    def __init__(self, name: str, file: IO[bytes] | None = None) -> None:
        self._name, self._file, self._end, self._size = name, file, b"", 0
        self._lines = 0

    def add(self, data: bytes) -> None:
        self._end, self._size = (self._end + data)[-END_BYTES:], self._size + len(data)
        self._lines += data.count(b"\n")
        if self._size > MAX_OUTPUT_BYTES or self._lines > MAX_OUTPUT_LINES:
            limit = f"{MAX_OUTPUT_BYTES >> 20} MiB or {MAX_OUTPUT_LINES:,} lines"
            raise TopsError(f"wrote more than the limit of {limit} to its {self._name}")
        if self._file:
            self._file.write(data)

    @property
    def end(self) -> str:
        return self._end.decode(errors="replace")

    def last_lines(self) -> str:
        lines = self.end.strip().splitlines()[-END_LINES:]
        shown = "".join(f"\n  | {line[:MAX_LINE_LENGTH]}" for line in lines)
        return shown and f"\n  the end of its {self._name}:{shown}"


def execute(program: Program, tick: Callable[[], None]) -> Execution:
    """Calls `tick` at intervals. Raises if the program had to be stopped."""
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(tempfile.TemporaryFile())
            output = _Stream("standard output", file if program.reader else None)
            streams = [output, _Stream("standard error")]
            ending = _follow(program, streams, tick)
            file.seek(0)
            with io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace") as decoded:
                text = decoded.read()
        except OSError as error:
            raise TopsError(f"{program} could not be run: {error}") from None
        except TopsError as error:
            raise TopsError(f"{program} {error}{_last_lines(streams)}") from None
    return Execution(ending, text, streams[1].end, _last_lines(streams))


def _follow(program: Program, streams: list[_Stream], tick: Callable[[], None]) -> Ending:
    environment, pipe = {**os.environ, **program.variables}, subprocess.PIPE
    next_tick = start = time.monotonic()
    # With a file in place of a pipe, a program that opens /dev/stdout would overwrite its own text.
    with process_tree(
        program.command, program.folder, environment, pipe, pipe
    ) as tree, selectors.DefaultSelector() as selector:
        for source, stream in zip((tree.supervisor.stdout, tree.supervisor.stderr), streams):
            assert source
            selector.register(source, selectors.EVENT_READ, stream)
        while selector.get_map():
            has_already_ended, ready = has_ended(tree, 0), selector.select(TICK_SECONDS)
            if has_already_ended and not ready:  # A process that cannot be killed holds a pipe.
                break
            for key, _ in ready:
                if data := os.read(key.fd, 1 << 16):
                    key.data.add(data)
                else:
                    selector.unregister(key.fd)
            if (now := time.monotonic()) >= next_tick:
                tick()
                next_tick = now + TICK_SECONDS
            if now - start > program.timeout_seconds and not has_already_ended:
                limit = format_duration(program.timeout_seconds)
                raise TopsError(
                    f"timed out after {limit}, and was stopped; {program.timeout_advice}"
                )
    return tree.ending


def _last_lines(streams: list[_Stream]) -> str:
    return "".join(stream.last_lines() for stream in streams)
