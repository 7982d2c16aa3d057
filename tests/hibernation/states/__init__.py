"""Real programs and awkward states, to be put into a session.

A state is a function that sets something up and returns a check. The check asserts that all is as
it was left and still works, and can be called any number of times, in the original and in a fork.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable, NamedTuple, Optional


class State(NamedTuple):
    make: Callable
    # Part of the warning with which `pause` freezes it; None if it hibernates.
    freezes: Optional[str]
    # Whether it can be forked all the same.
    forks: bool
    # Whether it is left out of the random mixes, for the time or the memory that it takes.
    heavy: bool


STATES = {}
checks = []


def state(freezes=None, forks=False, heavy=False):
    def register(make):
        STATES[make.__name__] = State(make, freezes, forks, heavy)
        return make
    return register


def enter(name):
    checks.append(STATES[name].make(Path(tempfile.mkdtemp(prefix=name[:20], dir="/workspace"))))


def check():
    for each in checks:
        each()
    return len(checks)


def until(condition, seconds=50):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)
    return value


def status(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def spawn(*argv, **options):
    return subprocess.Popen([str(word) for word in argv], **{
        "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT,
        "text": True, "bufsize": 1, **options})


def run(*argv, **options):
    result = subprocess.run([str(word) for word in argv], capture_output=True, text=True, **options)
    assert result.returncode == 0, result
    return result.stdout.strip()


def ask(child, line=""):
    print(line, file=child.stdin, flush=True)
    return child.stdout.readline().strip()


def counting(step):
    """A check that `step` returns 1, 2, 3 and so on. It is called once here."""
    calls = [0]

    def check():
        calls[0] += 1
        found = step()
        assert str(found) == str(calls[0]), f"{found!r} at call {calls[0]}"
    check()
    return check


def in_child(work):
    """Forks. The child does `work` and ends."""
    if (pid := os.fork()) == 0:
        try:
            work()
        finally:
            os._exit(0)
    return pid


from . import files, kernel, processes, programs, sockets  # noqa: E402, F401
