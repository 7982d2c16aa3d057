"""Runs a command once for each of its system calls, with a fault injected there by strace."""

import collections
import os
import re
import subprocess

from harness import execute, program

# The loader's and libc's own, or calls that cannot fail.
UNINTERESTING = {"brk", "mmap", "munmap", "mprotect", "arch_prctl", "set_tid_address", "rseq",
                 "set_robust_list", "exit_group", "exit", "getpid", "getppid", "geteuid", "getuid",
                 "getegid", "getgid", "umask", "getrandom", "rt_sigaction", "rt_sigreturn"}
# Calls that change nothing outside the process: dying before one is like dying after it.
READING = {"close", "read", "newfstatat", "statx", "fstatfs", "statfs", "pread64", "access",
           "faccessat", "readlink", "prctl", "fcntl", "getdents64", "fgetxattr", "getxattr"}
# RUNCAGE_EVERY_FAULT=1 tries every call; otherwise only some of those that repeat.
MOST_OF_A_KIND = 10000 if os.environ.get("RUNCAGE_EVERY_FAULT") else 12


def traced(argv, *options):
    """The workload may hold the streams for longer than the command lasts."""
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return execute(program("strace"), "-qq", *options, *argv, check=False, **quiet)


def steps_of(argv, log, *options, leave_out=()):
    """Each step as strace names it: the call, and how often its process has made it by then."""
    assert traced(argv, "-o", log, *options).returncode == 0
    counts = collections.Counter(re.findall(r"^(\d+ +)?(\w+)\(", log.read_text(), re.M))
    most = collections.Counter()
    for (_, name), count in counts.items():
        most[name] = max(most[name], count)
    return [(name, number) for name, count in most.items()
            if name not in UNINTERESTING and name not in leave_out
            for number in range(1, count + 1, -(-count // MOST_OF_A_KIND))]


def injecting(fault, step):
    name, number = step
    return "-o", os.devnull, "-e", f"trace={name}", "-e", f"inject={name}:{fault}:when={number}"
