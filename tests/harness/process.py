"""Running programs, as root or as an ordinary user, and waiting for things to happen."""

import os
import pwd
import shlex
import subprocess
import time
from pathlib import Path

from .host import IN_VM, require

# Only a hang should reach this, even on a loaded machine or under emulation.
TIMEOUT = 180 if IN_VM else 60
# Under emulation, each look takes the one thread from what is being waited for.
FIRST_PAUSE, LONGEST_PAUSE = (0.03, 0.3) if IN_VM else (0.002, 0.1)


def wait_until(condition, what=None, timeout=TIMEOUT):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + timeout
    pause = FIRST_PAUSE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what or condition}"
        time.sleep(pause)
        pause = min(pause * 1.5, LONGEST_PAUSE)
    return value


def time_limits(seconds):
    """Ever longer limits, for a test whose work has to be done before a real limit strikes.

    Leave the loop on evidence that the work was done in time, and make the assertions after it.
    """
    while seconds < TIMEOUT:
        yield seconds
        seconds *= 3
    raise AssertionError("the work was never done within its time limit")


def is_alive(pid):
    """Whether the process exists and is no zombie."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] not in b"ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def process_status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def child_named(pid, name):
    """The folder in /proc of that child of the process, once it has one."""
    def find():
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
        return [folder for child in children
                if ((folder := Path("/proc", child)) / "comm").read_text() == f"{name}\n"]
    wait_until(find, name)
    return find()[0]


def execute(*argv, check=True, timeout=TIMEOUT, **options):
    """subprocess.run that captures text, gives no input, and shows the output of a failure."""
    argv = [str(arg) for arg in argv]
    defaults = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    if "input" not in options:
        defaults["stdin"] = subprocess.DEVNULL
    if options.get("text", True):
        defaults.update(encoding="utf-8", errors="replace")
    result = subprocess.run(argv, timeout=timeout, **{**defaults, **options})
    assert not check or result.returncode == 0, (
        f"{shlex.join(argv)} exited with {result.returncode}\n"
        f"stdout: {result.stdout}\nstderr: {result.stderr}")
    return result


class User:
    """An ordinary user with subordinate ids and, in the VM, a running systemd manager."""

    name = "runcage-test"
    subordinate_start = 2000000
    subordinate_count = 65536

    def __init__(self, home):
        entry = next((entry for entry in pwd.getpwall() if entry.pw_name == self.name), None)
        require(entry, "the ordinary user exists only under scripts/pytest and scripts/vm")
        self.uid, self.gid, self.home = entry.pw_uid, entry.pw_gid, home
        self.runtime_dir = Path(f"/run/user/{self.uid}")
        for folder in home, self.runtime_dir:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.chown(folder, self.uid, self.gid)
        self.env = {"PATH": "/usr/bin:/usr/sbin", "HOME": str(home), "USER": self.name,
                    "XDG_RUNTIME_DIR": str(self.runtime_dir)}
        if IN_VM:
            self.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={self.runtime_dir}/bus"

    def options(self):
        """The arguments with which subprocess starts a program as this user."""
        return {"user": self.uid, "group": self.gid, "extra_groups": [], "env": self.env,
                "cwd": self.home}

    def execute(self, *argv, **options):
        return execute(*argv, **{**self.options(), **options})

    def own(self, path):
        execute("chown", "-hR", f"{self.uid}:{self.gid}", path)
