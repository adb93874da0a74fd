"""`pytest-tops info`: shows the board, its software and clocks, and how to fix each problem."""

from __future__ import annotations

import argparse
import getpass
import os
import sys
from pathlib import Path

from pytest_tops.boards import discovery
from pytest_tops.boards.jetson import identity
from pytest_tops.boards.jetson.modes import read_modes
from pytest_tops.boards.jetson.tools import Tools
from pytest_tops.cli import bundle
from pytest_tops.cli.bug_report import write_bundle
from pytest_tops.cli.catalogue import load_catalogue, load_settings
from pytest_tops.cli.findings import (
    Findings,
    as_document,
    as_text,
    examine,
    has_jetson_files,
)
from pytest_tops.errors import TopsError
from pytest_tops.text import for_a_log, json_for_a_log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--root",
        metavar="DIR",
        help="read only files: an unpacked bundle, or a Jetson's copied or mounted system",
    )
    parser.add_argument(
        "--bundle",
        metavar="FILE",
        help="also write a .tar.gz for a bug report, with no serial number, host name or user name",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print JSON")
    output.add_argument(
        "--sudoers",
        metavar="USER",
        nargs="?",
        const=True,
        help="print the sudoers rule that lets USER (default: you) lock this Jetson's clocks",
    )


def main(arguments: argparse.Namespace) -> int:
    live = arguments.root is None
    root = discovery.ROOT if live else _copied_root(arguments.root)
    if arguments.sudoers is not None:
        if arguments.bundle is not None:
            raise TopsError("--sudoers prints only the rule, so it cannot be used with --bundle")
        print(_sudoers_rule(arguments.sudoers, root))
        return 0
    found = Findings()
    if arguments.bundle is None:
        settings = load_settings()
        examine(root, live, settings, load_catalogue(settings, found.note), found)
    else:
        write_bundle(bundle.destination(arguments.bundle), root, live, found)
    print(json_for_a_log(as_document(found)) if arguments.json else for_a_log(as_text(found)))
    if arguments.bundle is not None:
        print(f"Wrote {arguments.bundle}. Attach it to your bug report.", file=sys.stderr)
    return 0


def _copied_root(name: str) -> Path:
    root = Path(name).expanduser()
    if not name or not os.path.isdir(root):  # noqa: PTH112 (Path.is_dir can raise)
        advice = ": if it is a bundle, unpack it with `tar xf`" if os.path.isfile(root) else ""  # noqa: PTH113
        raise TopsError(f"--root {name!r} is not a folder{advice}")
    root = bundle.unpacked_in(root)
    if not (has_jetson_files(root) or bundle.read_notes(root)):
        raise TopsError(
            f"{root} has no Jetson's files: none of proc/device-tree/compatible, "
            "etc/nv_tegra_release and etc/nvpmodel.conf can be read there"
        )
    return root


def _sudoers_rule(user: str | bool, root: Path) -> str:
    modes = read_modes(root)
    if not modes and not identity.is_jetson(root):
        raise TopsError("the rule is for a Jetson, and this machine is not one")
    name = user if isinstance(user, str) else os.environ.get("SUDO_USER") or getpass.getuser()
    return Tools(discovery.ROOT).sudoers_rule(name, modes)
