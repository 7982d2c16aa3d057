"""Runs a command once for each system call of it and its forks, with a fault injected there."""

import contextlib
import os
import platform
import re
import subprocess
from typing import NamedTuple

from harness import TIMEOUT, TOP, execute, probe, wait_until

# The loader's and libc's own, or calls that cannot fail.
UNINTERESTING = {"brk", "mmap", "munmap", "mprotect", "arch_prctl", "set_tid_address", "rseq",
                 "set_robust_list", "exit_group", "exit", "getpid", "getppid", "geteuid", "getuid",
                 "getegid", "getgid", "umask", "getrandom", "rt_sigaction", "rt_sigreturn"}
# Calls that change nothing outside the process: dying before one is like dying after it.
READING = {"close", "read", "newfstatat", "fstat", "statx", "fstatfs", "statfs", "pread64",
           "access", "faccessat", "faccessat2", "readlink", "readlinkat", "prctl", "fcntl",
           "getdents64", "fgetxattr", "getxattr", "pidfd_open", "openat2", "madvise",
           "prlimit64", "capget", "getcwd", "lseek", "fsync", "sync_file_range"}


def call_numbers():
    table = (TOP / "runtime/linux/seccomp/calls.def").read_text()
    column = 1 if platform.machine() == "aarch64" else 0
    return {name: int(numbers[column])
            for name, *numbers in re.findall(r"^CALL\((\w+), (-?\d+), (-?\d+)\)", table, re.M)}


NUMBERS = call_numbers()
NAMES = {number: name for name, number in NUMBERS.items()}


class Step(NamedTuple):
    """The command is process "1", and its second child "1.2". Each counts its own calls."""

    process: str
    call: str
    number: int


class Injector:
    """With `until="all"`, it also waits for what the command leaves in the background."""

    def __init__(self, runtime, *args, until="first"):
        self.argv, self.log, self.until = runtime.argv(*args), runtime.folder / "trace", until
        self.errors = runtime.folder / "errors"

    def words(self, step, fault):
        where = step.process, NUMBERS[step.call], step.number
        return [str(word) for word in (probe("fault"), self.log, self.until, *where, fault,
                                       *self.argv)]

    def run(self, step, fault):
        """Returns the status as a shell would. The workload may hold the streams for longer."""
        with self.errors.open("w") as errors:
            return execute(*self.words(step, fault), check=False, stdout=subprocess.DEVNULL,
                           stderr=errors).returncode

    @property
    def reached(self):
        return self.log.read_text().endswith("reached\n")

    def trace(self):
        """Runs the command unharmed, and yields each step with its third argument."""
        assert self.run(Step("none", "read", 0), "kill") == 0, self.errors.read_text()
        for process, call, number, third in map(str.split, self.log.read_text().splitlines()):
            if NAMES[int(call)] not in UNINTERESTING:
                yield Step(process, NAMES[int(call)], int(number)), int(third)

    def changing_steps(self):
        return [step for step, flags in self.trace() if step.call not in READING
                and (step.call != "openat" or flags & (os.O_CREAT | os.O_TRUNC))]

    def each(self, steps, most, attempt):
        """Calls attempt(step) for `most` of the steps or, with RUNCAGE_EVERY_FAULT=1, for all."""
        def is_reached(step):
            try:
                attempt(step)
            except (AssertionError, subprocess.TimeoutExpired) as error:
                raise AssertionError(f"with a fault at {step}: {error}") from None
            return self.reached

        chosen = steps = sorted(steps, key=lambda step: step.process)
        if not os.environ.get("RUNCAGE_EVERY_FAULT") and len(steps) > most:
            chosen = [steps[(2 * index + 1) * len(steps) // (2 * most)] for index in range(most)]
        reached = sum(map(is_reached, chosen))
        # On a busy machine, most steps can be of a loop that waits, and those may not come again.
        firsts = [step for step in steps if step.number == 1]
        enough = min(len(chosen), len(firsts)) // 3 + 1
        for step in firsts:
            if reached < enough and step not in chosen:
                reached += is_reached(step)
        print(f"{reached} faults were injected")
        assert reached >= enough

    @contextlib.contextmanager
    def held_at(self, step, output):
        """The command waits before the step until the block ends, and then runs to its end."""
        self.log.write_text("")
        with output.open("a") as log, subprocess.Popen(
                self.words(step, "hold"), stdin=subprocess.PIPE, stdout=log, stderr=log) as command:
            wait_until(lambda: self.reached, step)
            yield command
            command.communicate(timeout=TIMEOUT)
