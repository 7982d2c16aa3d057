"""The node's files and programs, as a container in its PID namespace reaches them."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path("/proc/1/root")
STATE = "/run/runcage"
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
MAX_LINKS = 40


class Failure(Exception):
    """Its text says what is wrong."""


def path(name: str) -> Path:
    """Follows links as the node would, where an absolute one does not lead into this container."""
    found, left, links = ROOT, name.split("/"), 0
    while left:
        part = left.pop(0)
        if part == "..":
            found = found if found == ROOT else found.parent
        elif part and (found / part).is_symlink():
            if (links := links + 1) > MAX_LINKS:
                raise Failure(f"{name} leads through too many links")
            target = os.readlink(found / part)
            found, left = ROOT if target.startswith("/") else found, target.split("/") + left
        else:
            found /= part
    return found


def read_json(file: Path) -> dict[str, Any]:
    """Empty if it has gone meanwhile, or is damaged."""
    try:
        value = json.loads(file.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def write(file: Path, content: bytes) -> None:
    """All or nothing, also if the power fails. A file that exists keeps its owner and mode."""
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.runcage")
    with draft.open("wb") as stream:
        if file.exists():
            old = file.stat()
            os.fchown(stream.fileno(), old.st_uid, old.st_gid)
            os.fchmod(stream.fileno(), old.st_mode)
        stream.write(content)
        stream.flush()
        os.fsync(stream.fileno())
    draft.replace(file)


def remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        if folder.is_dir() and not any(folder.iterdir()) and not folder.is_mount():
            folder.rmdir()


def run(*argv: str, seconds: float = 120) -> str:
    """Runs a program of the node, in the node's namespaces, and returns its output."""
    try:
        ended = subprocess.run(["/usr/bin/nsenter", "--target=1", "--all", "--", *argv],
                               stdin=subprocess.DEVNULL, capture_output=True, text=True,
                               errors="replace", env={"PATH": PATH}, timeout=seconds)
    except subprocess.TimeoutExpired:
        raise Failure(f"`{' '.join(argv)}` took over {seconds} s") from None
    if ended.returncode:
        raise Failure(f"`{' '.join(argv)}` ended with status {ended.returncode}: "
                      + (ended.stderr or ended.stdout).strip())
    return ended.stdout
