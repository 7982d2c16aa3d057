"""Where the programs are, and what this host can do."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
SCRIPTS = TOP / "scripts"
BUILD = Path(os.environ.get("RUNCAGE_BUILD", TOP / "build"))
CACHE = Path(os.environ.get("RUNCAGE_CACHE", "/var/tmp/runcage-cache"))
PROBES = TOP / "tests/probes"
# The VM's security module, "apparmor" or "selinux"; empty outside the VM.
IN_VM = os.environ.get("RUNCAGE_VM", "")
# The tools that the running test has in place of others, by the names of those.
STAND_INS = {}


def require(condition, reason):
    """Skips the test unless the condition holds. CI has to run everything, so there it fails."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must be able to run this test: {reason}", pytrace=False)
    pytest.skip(reason)


def is_cgroup2():
    return os.path.exists("/sys/fs/cgroup/cgroup.controllers")


def program(name):
    """The path of an installed program, which a list in scripts/packages should name."""
    path = shutil.which(name, path="/usr/bin:/usr/sbin") or shutil.which(name)
    require(path, f"{name} is not installed")
    return Path(path)


def tool(name, executable=None):
    """The path of a program from scripts/fetch-tools: tool("criu"), tool("containerd", "ctr")."""
    name, executable = STAND_INS.get(name, name), executable or name
    require((CACHE / f"tools/{name}.stamp").exists(), f"run scripts/fetch-tools {name}")
    return CACHE / "tools" / name / "bin" / executable


def probe(name):
    """The path of tests/probes/NAME.c (or of the given source), compiled as a static program."""
    source = Path(name) if str(name).endswith(".c") else PROBES / f"{name}.c"
    binary = BUILD / "probes" / source.stem
    if not binary.exists() or binary.stat().st_mtime < source.stat().st_mtime:
        binary.parent.mkdir(exist_ok=True)
        draft = binary.with_suffix("." + os.urandom(4).hex())  # suites run side by side
        subprocess.run([program("gcc"), "-static", "-pthread", "-O1", "-D_GNU_SOURCE", "-Wall",
                        "-Wextra", "-Werror", f"-I{TOP}", "-o", draft, source], check=True)
        draft.rename(binary)
    return binary


def compile_probes():
    for source in PROBES.glob("*.c"):
        probe(source)
