"""An approver whose answer a test sets, and a terminal to be asked on."""

import json
import os
import pty

import pytest

from harness import BUILD
from harness.console import Terminal


class Approver:
    """A command that keeps each request, and then runs the script that answers() gave it."""

    def __init__(self, folder):
        self.path, self.log, self.script = (folder / name for name in ("ask", "asked", "answer"))
        self.path.write_text(f"#!/bin/sh\ncat >>{self.log}\n. {self.script}\n")
        self.path.chmod(0o755)
        self.log.touch()
        self.log.chmod(0o666)
        self.answers("exit 0")

    def answers(self, script):
        self.script.write_text(script)

    def refuses(self):
        self.answers("echo not today; exit 1")

    def hook(self, *options):
        return {"path": BUILD / "approve", "args": ["approve", *options, "--", self.path]}

    def profile(self, *options):
        return {"hooks": {"createRuntime": [self.hook(*options)]}}

    @property
    def requests(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    @property
    def actions(self):
        return [request["action"] for request in self.requests]


@pytest.fixture
def approver(tmp_path):
    return Approver(tmp_path)


@pytest.fixture
def on_terminal(runtime):
    """Starts runcage with a controlling terminal, and returns that and the Popen."""
    master, slave = pty.openpty()

    def start(*args, under=runtime, typed_ahead=""):
        def control():
            os.setsid()
            os.close(os.open(os.ttyname(slave), os.O_RDWR))

        os.write(master, typed_ahead.encode())
        return Terminal(master), under.spawn(*args, preexec_fn=control)

    yield start
    os.close(slave)
    os.close(master)


@pytest.fixture
def shared(tmp_path):
    """A folder in which a workload shows that it ran."""
    path = tmp_path / "shared"
    path.mkdir()
    path.chmod(0o777)
    return path
