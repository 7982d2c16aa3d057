"""Each build of the programs has a folder of its own on the node, and a link `current` names one.

containerd knows only the link, so an upgrade does not restart it. A shim finds its helpers and CRIU
beside its real path, and a hibernated container's record has the real path of its CRIU.
"""

import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

import node

SOURCE = Path("/programs")
BUILD = re.compile(r"build-[0-9a-f]{16}(\.draft)?")


def this_build() -> str:
    return (SOURCE / "name").read_text().strip()


def relocate(program: Path, libraries: str) -> None:
    """Patched, not wrapped: the programs look at /proc/self/exe."""
    loader, = (SOURCE / "lib" / Path(libraries).name).glob("ld-linux*")
    for change in (["--force-rpath", "--set-rpath", libraries],
                   ["--set-interpreter", f"{libraries}/{loader.name}"]):
        subprocess.run(["patchelf", *change, program], check=True)


def unpack(directory: str) -> str:
    """Returns the folder of this image's build, which is there whole or not at all."""
    folder = f"{directory}/{this_build()}"
    final, draft = node.path(folder), node.path(f"{folder}.draft")
    if final.exists():
        return folder
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(SOURCE, draft, symlinks=True, copy_function=shutil.copy)
    for line in (SOURCE / "linked").read_text().splitlines():
        program, libraries = line.split()
        relocate(draft / program, f"{folder}/{libraries}")
    for file in draft.rglob("*"):
        if file.is_file() and not file.is_symlink():
            with file.open("rb") as stream:
                os.fsync(stream.fileno())
    draft.rename(final)
    return folder


def make_current(directory: str) -> None:
    draft = node.path(directory) / "current.draft"
    draft.unlink(missing_ok=True)
    draft.symlink_to(this_build())
    draft.replace(draft.with_name("current"))


def mentions() -> str:
    """Has the name of every build from which a process runs, or that a container's record names."""
    found = []
    for program in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found.append(os.readlink(program / "exe"))
    for record in node.path(node.STATE).glob("*/state.json"):
        with contextlib.suppress(FileNotFoundError):
            found.append(record.read_text(errors="replace"))
    return "\n".join(found)


def remove_unused(directory: str) -> None:
    top = node.path(directory)
    current = node.path(f"{directory}/current")
    others = [each for each in top.glob("build-*")
              if BUILD.fullmatch(each.name) and each != current]
    used = mentions() if others else ""
    for folder in others:
        if f"/{folder.name}/" not in used:
            # By way of another name, so that no part of a build is taken for the whole.
            shutil.rmtree(folder.rename(folder.with_suffix(".draft")))
            print(f"removed {directory}/{folder.name}, which nothing uses")
