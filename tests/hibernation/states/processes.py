"""Processes that are stopped, dead, orphaned, busy or in the middle of a wait."""

import ctypes
import os
import pty
import signal
import threading
from pathlib import Path

from . import ask, counting, in_child, run, spawn, state, status, until
from .kernel import libc

PR_SET_CHILD_SUBREAPER = 36


def stays(pid, letter):
    until(lambda: status(pid) == letter)

    def check():
        until(lambda: status(pid) == letter, 10)
    return check


@state()
def stopped_process(folder):
    pid = int(run("sh", "-c", "sleep 900 >/dev/null 2>&1 & sleep 0.05; kill -STOP $!; echo $!"))
    return stays(pid, "T")


@state()
def bash_with_a_stopped_job(folder):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe("bash", ["bash", "--norc", "--noediting"], {"PS1": "ready> ", "TERM": "dumb"})

    def type_in(keys, expected):
        os.write(terminal, keys)
        shown = b""
        while expected not in shown:
            shown += os.read(terminal, 1)

    type_in(b"", b"ready> ")
    type_in(b"/bin/sh -c 'n=0; echo up$n; while read x; do echo at$((n += 1)); done'\n", b"up0")
    type_in(b"\x1a", b"ready> ")
    calls = []

    def check():
        calls.append(None)
        type_in(b"jobs\n", b"Stopped")
        type_in(b"fg\n.\n", b"at%d" % len(calls))
        type_in(b"\x1a", b"ready> ")
    return check


@state()
def zombie(folder):
    pid = in_child(lambda: os._exit(7))
    until(lambda: status(pid) == "Z")

    def check():
        assert os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT).si_status == 7
    return check


def pid_from(work):
    """Runs `work` in a child, and returns the first pid that anybody tells."""
    reader, writer = os.pipe()

    def tell_and_stay():
        os.write(writer, b"%d" % os.getpid())
        signal.pause()
    in_child(lambda: work(tell_and_stay))
    return int(os.read(reader, 16))


def keeps_its_family(pid):
    def family():
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1:4]
    before = family()

    def check():
        assert family() == before
    return check


@state()
def daemon_whose_session_leader_is_gone(folder):
    pid = int(run("setsid", "-w", "sh", "-c", "sleep 900 >/dev/null 2>&1 & echo $!"))
    return keeps_its_family(pid)


@state()
def orphan_in_its_old_group(folder):
    return keeps_its_family(int(run("sh", "-c", "sleep 900 >/dev/null 2>&1 & echo $!")))


@state()
def child_from_before_its_parents_setsid(folder):
    def work(tell_and_stay):
        reader, writer = os.pipe()
        in_child(lambda: (os.read(reader, 1), tell_and_stay()))
        os.setsid()
        os.write(writer, b".")
        signal.pause()
    return keeps_its_family(pid_from(work))


@state(freezes="session")
def daemon_adopted_by_a_subreaper(folder):
    def work(tell_and_stay):
        reader, writer = os.pipe()
        libc.prctl(PR_SET_CHILD_SUBREAPER, 1)
        os.waitpid(in_child(lambda: (os.setsid(), in_child(
            lambda: (os.read(reader, 1), tell_and_stay())))), 0)
        os.write(writer, b".")
        signal.pause()
    return keeps_its_family(pid_from(work))


@state()
def daemon_whose_session_leader_is_a_zombie(folder):
    def work(tell_and_stay):
        os.setsid()
        leader = os.getpid()
        in_child(lambda: (until(lambda: os.getppid() != leader), tell_and_stay()))
    return keeps_its_family(pid_from(work))


@state(freezes="process group")
def process_whose_group_leader_has_left(folder):
    def work(tell_and_stay):
        old = os.getpgrp()
        os.setpgid(0, 0)
        reader, writer = os.pipe()
        in_child(lambda: (os.read(reader, 1), tell_and_stay()))
        os.setpgid(0, old)
        os.write(writer, b".")
        signal.pause()
    return keeps_its_family(pid_from(work))


@state()
def threads_in_timed_waits(folder):
    asked, answered, count = threading.Semaphore(0), threading.Semaphore(0), [0]

    def serve():
        while asked.acquire(timeout=900):
            count[0] += 1
            answered.release()
    for _ in range(8):
        threading.Thread(target=serve, daemon=True).start()
    return counting(lambda: (asked.release(), answered.acquire(), count[0])[2])


def waits_on(call):
    """A process that ends as soon as `call` returns, as one does that expects no EINTR."""
    return stays(in_child(call), "S")


@state()
def wait_in_poll(folder):
    return waits_on(lambda: libc.poll((ctypes.c_int * 2)(os.pipe()[0], 1), 1, 900000))


@state()
def wait_in_nanosleep(folder):
    return waits_on(lambda: libc.nanosleep((ctypes.c_long * 2)(900), (ctypes.c_long * 2)()))


@state()
def wait_in_usleep(folder):
    return waits_on(lambda: libc.usleep(900 * 1000000))


@state()
def wait_in_sem_timedwait(folder):
    def wait():
        semaphore = (ctypes.c_long * 4)()
        libc.sem_init(semaphore, 0, 0)
        libc.sem_timedwait(semaphore, (ctypes.c_long * 2)(1 << 40))
    return waits_on(wait)


@state()
def wait_in_epoll(folder):
    return waits_on(lambda: libc.epoll_wait(libc.epoll_create1(0), (ctypes.c_int * 3)(), 1, -1))


@state()
def wait_in_sigwaitinfo(folder):
    return waits_on(lambda: libc.sigwaitinfo((ctypes.c_long * 16)(1 << signal.SIGURG - 1), None))


@state()
def wait_that_was_stopped_and_continued(folder):
    pid = in_child(lambda: libc.poll((ctypes.c_int * 2)(os.pipe()[0], 1), 1, -1))
    until(lambda: status(pid) == "S")
    os.kill(pid, signal.SIGSTOP)
    until(lambda: status(pid) == "T")
    os.kill(pid, signal.SIGCONT)
    return stays(pid, "S")


@state()
def shell_that_keeps_starting_programs(folder):
    spawn("dash", "-ec", "while :; do /bin/true; echo >>beats; done", cwd=folder)
    beats = folder / "beats"
    until(beats.exists)

    def check():
        before = beats.stat().st_size
        until(lambda: beats.stat().st_size > before)
    return check


@state()
def pipeline(folder):
    child = spawn("sh", "-c", "cat | sed -u s/a/b/ | cat -n")
    return counting(lambda: ask(child, "a").removesuffix("\tb"))
