"""The three ways to copy a session, behind one face."""

import ast
import re
from pathlib import Path

from harness import probe
from harness.runtime import unique
from harness.sessions import Pool, Session

DEEDS = Path(__file__).with_name("deeds")
# Leaves room for jemalloc's thread-local variables.
TUNABLES = "glibc.rtld.optional_static_tls=16384"


def options_for(preload):
    return ["--input", DEEDS, "--input", probe("memory_rules"), "--timeout", "50s", "--cpus", "2",
            "--env", f"GLIBC_TUNABLES={TUNABLES}", "--env", "OPENBLAS_NUM_THREADS=1",
            "--preload", f"import deeds\n{preload}"]


def ask(session, code):
    """The value of the cell, in an interpreter that has neither ended nor been started again."""
    verdict = session.eval(code)
    assert (verdict["error"], verdict["state_lost"]) == (None, False), "\n".join(
        f"{key}: {value}" for key, value in verdict.items() if value)
    return ast.literal_eval(verdict["result"] or "None")


def complaints(findings):
    assert findings
    return "".join(f"{name} {text}" for name, text in findings.items() if text)


def shared_kib(process):
    """Of its written pages, those that another has too. `process` is its folder in /proc."""
    return int(re.search(r"Shared_Dirty:\s+(\d+)", (process / "smaps_rollup").read_text())[1])


def opened(runtime, validator, *options):
    session = Session(runtime, unique("session"), validator)
    session.call("open", *options)
    return session


class FromPool:
    original = None

    def __init__(self, runtime, validator, *options):
        self.pool = Pool(runtime, validator)
        self.pool("create", "--size", 1, *options)

    def copies(self, count):
        return [self.pool.claim() for _ in range(count)]

    def remove(self):
        self.pool("delete")


class FromFork:
    def __init__(self, runtime, validator, *options):
        self.original = opened(runtime, validator, *options)

    def copies(self, count):
        ids = [unique("fork") for _ in range(count)]
        self.original.call("fork", *ids)
        return [self.original.named(id) for id in ids]

    def remove(self):
        self.original.call("close")


class FromSnapshot:
    def __init__(self, runtime, validator, *options):
        self.original, self.name = opened(runtime, validator, *options), unique("snapshot")
        self.original.call("snapshot", self.name)

    def copies(self, count):
        return [opened(self.original.runtime, self.original.validator, "--snapshot", self.name)
                for _ in range(count)]

    def remove(self):
        self.original.call("close")
        self.original.runtime("snapshot", "delete", self.name)


ORIGINS = {"pool": FromPool, "fork": FromFork, "snapshot": FromSnapshot}
