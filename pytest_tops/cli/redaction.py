"""Removes from a bug report whatever identifies a board, a machine or a person."""

from __future__ import annotations

import contextlib
import os
import pwd
import re
import socket
from pathlib import Path
from typing import Any, Iterable

from pytest_tops.boards.software import DPKG_STATUS, PACKAGES, installed_package_pattern
from pytest_tops.boards.sysfs import read_text, within

REMOVED = "[removed]"
# A name that is made of these words identifies nobody, and removing it would damage the files.
# A Jetson's user is often called nvidia.
COMMON_WORDS = {
    *("root", "user", "localhost", "ubuntu", "linux", "nvidia", "jetson", "tegra", "cuda"),
    *("agx", "orin", "xavier", "thor", "nano", "nx", "super", "gpu", "cpu"),
    *("4gb", "8gb", "16gb", "32gb", "64gb"),
}
PRIVATE_FILE = re.compile(r"serial|uuid|ecid|boot_id|machine-id|hostname|address")
# Of these files, only the matching parts are kept.
NEEDED_PARTS = {
    "chosen/ids": r"(?<![^\s\0])\d{4}-\d{4}(?:-\w{3}\b)?",
    "etc/nv_boot_control.conf": r"(?m)^TNSPEC\s+\S+",
    "etc/nv_tegra_release": r"(?im)^.*R\d+ \(release\).*",
    "etc/nvpmodel.conf": r"(?m)^[^#\n]+",
    "proc/meminfo": r"(?m)^MemTotal:.*",
    DPKG_STATUS: installed_package_pattern("|".join(["nvidia-l4t-core", *PACKAGES.values()])),
}
# A folder's name can have spaces, so up to three words count if a slash follows them.
_REST_OF_A_PATH = r"[^\s'\"`]*(?:(?: [^\s'\"`/]+){1,3}/[^\s'\"`]*)*"
_PRIVATE_TEXT = (
    r"(?<![\w.-])/(?:var/|data/|export/)?(?:home|media|mnt|root)/" + _REST_OF_A_PATH,
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",  # A UUID.
    r"\b[0-9a-f]{2}(?::[0-9a-f]{2}){5}\b",  # A MAC address.
)


class Redactor:
    def __init__(self, root: Path) -> None:
        trees = (within(root, "proc/device-tree"), root / "sys/firmware/devicetree/base")
        serials = {read_text(tree / "serial-number") or "" for tree in trees}
        hosts = {socket.gethostname(), read_text(root / "etc/hostname") or ""}
        names = {*hosts, *(host.partition(".")[0] for host in hosts), *_user_names()}
        private = {name for name in names if not COMMON_WORDS.issuperset(_words(name))}
        private = {name for name in private if not name.isdigit()}  # That would match versions.
        homes = {os.path.expanduser("~")} - {"/", "~"}  # noqa: PTH111
        patterns = (
            *(rf"(?<![\w.-]){re.escape(each)}(?![\w-]){_REST_OF_A_PATH}" for each in homes),
            *_PRIVATE_TEXT,
            *(re.escape(serial) for serial in serials if len(serial) > 4),
            *(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])" for name in _longest_first(private)),
        )
        self._private = re.compile("|".join(patterns), re.IGNORECASE)

    def text(self, text: str) -> str:
        return self._private.sub(REMOVED, text)

    def document(self, value: Any) -> Any:
        """Returns a JSON value with each string value redacted."""
        if isinstance(value, dict):
            return {key: self.document(each) for key, each in value.items()}
        if isinstance(value, (list, tuple)):
            return [self.document(each) for each in value]
        return self.text(value) if isinstance(value, str) else value

    def allows(self, name: str) -> bool:
        """Whether a file of that name may be in the report at all."""
        _, in_ids, eeprom_name = name.partition("plugin-manager/ids/")
        if in_ids:
            return bool(re.fullmatch(NEEDED_PARTS["chosen/ids"], eeprom_name))
        return not PRIVATE_FILE.search(name)

    def file(self, name: str, text: str) -> str:
        pattern = next((each for end, each in NEEDED_PARTS.items() if name.endswith(end)), None)
        lines = map("".join, re.findall(pattern, text)) if pattern else text.split("\n")
        return "\n".join(line if _is_a_setting(line) else self.text(line) for line in lines)


def _is_a_setting(line: str) -> bool:
    """Matches a number, or a line such as `GPU MAX_FREQ -1`. A user "max" must not damage it."""
    return bool(re.fullmatch(r"\s*(?:[A-Z0-9_]+\s+[A-Z0-9_]+\s+)?-?\d{1,12}\s*", line))


def _user_names() -> set[str]:
    names = {os.environ.get(variable, "") for variable in ("USER", "LOGNAME", "SUDO_USER")}
    with contextlib.suppress(KeyError):  # A container's user may have no name.
        names.add(pwd.getpwuid(os.getuid()).pw_name)
    return names


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.lower())


def _longest_first(texts: Iterable[str]) -> list[str]:
    """Puts the longest first, since a regular expression takes the first match that it finds."""
    return sorted(texts, key=len, reverse=True)
