"""The interpreter's side of a session: runs cells, one at a time, like a notebook.

Descriptor 3 is a socket to the init. Each message brings a cell's three streams, a pipe with its
text, and one for the reply, whose format reply.h gives. One byte back says that it is done.
The text's first line has a verb, which is cell, preload, tidy or reseed, and the limit on each field.
A message with no descriptors says that the cell under way is being interrupted.
This runs with the workload's rights and at its mercy, so nothing outside relies on it.
"""

# flake8: noqa: E402
import sys

# The workspace is on the path for the cells, and must not stand in for what is imported here.
WORKSPACE_ENTRIES = [entry for entry in sys.path[:1] if not entry]
del sys.path[:len(WORKSPACE_ENTRIES)]

import array
import ast
import builtins
import contextlib
import functools
import gc
import io
import itertools
import linecache
import os
import select
import signal
import socket
import struct
import time
import traceback
import types
from typing import Any, Callable, Dict, List, Optional

REPLY_VERSION = 1
ABSENT = 0xFFFFFFFF
DESCRIPTORS = 5
CO_COROUTINE = 0x80
KILL_ROUNDS = 4
PAGER_WITHIN_SECONDS = 30
MT_WORDS = 624
FULL_COLLECTIONS_SPARED = 8
WORKSPACE = os.getcwd()
BACKEND = "runcage_figures"

Fields = List[Optional[str]]


def save_figures(*_args: object, **_options: object) -> None:
    """Writes each open matplotlib figure to the workspace, and closes it."""
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot is None or not pyplot.get_fignums():
        return
    paths = (f"{WORKSPACE}/figure-{number}.png" for number in itertools.count(1))
    try:
        for number in pyplot.get_fignums():
            path = next(path for path in paths if not os.path.lexists(path))
            pyplot.figure(number).savefig(path, format="png", bbox_inches="tight")
    finally:
        pyplot.close("all")


class CurrentFolder:
    """Each cell starts in what is at the path now, which may have been replaced since the last."""

    path = WORKSPACE
    entered: Optional[os.stat_result] = None

    def __enter__(self) -> None:
        with contextlib.suppress(OSError):
            os.chdir(self.path)
        with contextlib.suppress(OSError):
            self.entered = os.stat(".")

    def __exit__(self, *_error: object) -> None:
        with contextlib.suppress(OSError):
            if not self.entered or not os.path.samestat(self.entered, os.stat(".")):
                self.path = os.getcwd()


class BackendChooser:
    """Finds no module, but makes show() save the figures just before pyplot is imported."""

    @staticmethod
    def find_spec(name: str, _path: object, _target: object = None) -> None:
        if name != "matplotlib.pyplot" or BACKEND in sys.modules:
            return
        backend = sys.modules[BACKEND] = types.ModuleType(BACKEND)
        agg = __import__("matplotlib.backends.backend_agg", fromlist=["FigureCanvasAgg"])
        vars(backend).update(FigureCanvas=agg.FigureCanvasAgg, show=save_figures)
        sys.modules["matplotlib"].rcParams["backend"] = f"module://{BACKEND}"


def reseed() -> None:
    if "random" in sys.modules:
        sys.modules["random"].seed()
    generator = sys.modules.get("numpy.random")
    if generator is None:
        return
    # With no number, seed() runs enough of numpy to copy some sixty shared pages more.
    generator.seed(0)
    key = struct.unpack(f"{MT_WORDS}I", os.urandom(4 * MT_WORDS))
    try:
        generator.set_state({"bit_generator": "MT19937", "state": {"key": key, "pos": MT_WORDS}})
    except (AttributeError, TypeError, ValueError):  # it has been given another algorithm
        generator.seed()


class Inheritance:
    """Keeps the collector off the objects that a copy starts with, for a while.

    A full collection writes to every object that it visits, and so would copy their shared pages.
    """

    def __init__(self) -> None:
        self.collect, self.freeze, self.count_frozen = gc.collect, gc.freeze, gc.get_freeze_count
        self.frozen_at_start = gc.get_freeze_count()
        # Once only, or a line of forks would keep the garbage of each for ever.
        self.may_spare = True
        self.spared_until = 0
        for name in "collect", "freeze", "get_freeze_count", "get_objects", "get_referrers":
            setattr(gc, name, self.seeing_all(getattr(gc, name)))

    def seeing_all(self, function: Callable[..., object]) -> Callable[..., object]:
        @functools.wraps(function)
        def call(*args: object, **options: object) -> object:
            self.release()
            return function(*args, **options)
        return call

    def spare(self) -> None:
        # What the workload has frozen itself could not be told apart later.
        if self.may_spare and self.count_frozen() <= self.frozen_at_start:
            self.freeze()
            self.spared_until = gc.get_stats()[-1]["collections"] + FULL_COLLECTIONS_SPARED
        self.may_spare = False

    def release(self) -> None:
        if self.spared_until:
            self.spared_until = 0
            gc.unfreeze()

    def release_if_due(self) -> None:
        if self.spared_until and gc.get_stats()[-1]["collections"] >= self.spared_until:
            self.release()

    def renew(self) -> None:
        self.release()
        if gc.isenabled():
            self.collect()
        self.may_spare = True


def wait_for_pager() -> None:
    """A child would get its own copy of each page that a session has yet to get back on waking."""
    deadline = time.monotonic() + PAGER_WITHIN_SECONDS
    with contextlib.suppress(OSError):
        while time.monotonic() < deadline:
            with io.FileIO("/proc/self/smaps") as mappings:
                if b" um " not in b"".join(line for line in mappings.readall().splitlines()
                                           if line.startswith(b"VmFlags:")):
                    return
            time.sleep(0.02)


def find_in_libc(name: str) -> Callable[[None], object]:
    try:
        import ctypes
        return ctypes.CDLL(None)[name]
    except (ImportError, OSError, AttributeError):
        return lambda _: None


def kill_subprocesses(since: float) -> None:
    """Those of an interrupted cell that outlast the signal, unless they have left the group."""
    first_tick = int(since * os.sysconf("SC_CLK_TCK"))
    for number in [signal.SIGSTOP] * KILL_ROUNDS + [signal.SIGKILL]:
        for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
                group, started = int(fields[2]), int(fields[19])
                if pid != group == os.getpid() and started >= first_tick:
                    os.kill(pid, number)


def reopen_streams() -> None:
    """exit() closes the standard input, and a cell may close the others."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(getattr(sys, name, None), "closed", False) is True:
            setattr(sys, name, open(number, "w" if number else "r", 1, closefd=False))


def describe(error: BaseException) -> Fields:
    frames = error.__traceback__
    while frames and (frames.tb_frame.f_globals is globals()
                      or frames.tb_frame.f_code is ast.parse.__code__):
        frames = frames.tb_next
    summary = traceback.TracebackException(type(error), error, frames)
    if summary.stack and summary.stack[-1].filename == describe.__code__.co_filename:
        del summary.stack[-1]  # the handler that raised an interrupt
    return [None, type(error).__name__, str(summary), "".join(summary.format())]


def encode_field(text: Optional[str], limit: int) -> bytes:
    if text is None:
        return struct.pack("<I", ABSENT)
    data = text.encode("utf-8", "backslashreplace")
    if len(data) > limit:
        gap = b"\n[...]\n"[:limit]
        half = (limit - len(gap)) // 2
        data = data[:half] + gap + data[len(data) - half:]
    return struct.pack("<I", len(data)) + data


class Driver:
    def __init__(self) -> None:
        self.init = socket.socket(fileno=3)
        self.init.set_inheritable(False)
        self.watch = select.poll()
        self.watch.register(self.init, select.POLLIN)
        self.flush_c = find_in_libc("fflush")
        self.inheritance = Inheritance()
        self.folder = CurrentFolder()
        self.cells = itertools.count(1)
        self.in_cell = False
        self.loop: Any = None
        # This module stays referenced, while pickle finds what the cells define in __main__.
        self.own_module = sys.modules["__main__"]
        sys.modules["__main__"] = types.ModuleType("__main__")
        self.variables: Dict[str, Any] = vars(sys.modules["__main__"])

    def on_interrupt(self, _signal: int, _frame: object) -> None:
        if self.in_cell:
            raise KeyboardInterrupt

    def execute(self, code: types.CodeType) -> object:
        value = eval(code, self.variables)
        if not code.co_flags & CO_COROUTINE:
            return value
        self.loop = self.loop or __import__("asyncio").new_event_loop()
        task = self.loop.create_task(value)
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()  # or an interrupted cell would go on during the next

    def evaluate(self, source: str) -> Optional[str]:
        name = f"<cell {next(self.cells)}>"
        lines = io.StringIO(source + "\n", newline=None).readlines()
        linecache.cache[name] = (len(source), None, lines, name)
        tree = ast.parse(source, name)
        last = tree.body[-1] if tree.body else None
        flags, expression = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, None
        if isinstance(last, ast.Expr):
            expression = compile(ast.Expression(last.value), name, "eval", flags)
            tree.body.pop()
        if tree.body:
            self.execute(compile(tree, name, "exec", flags))
        value = self.execute(expression) if expression else None
        if value is None:
            return None
        vars(builtins)["_"] = value
        return repr(value)

    def run_cell(self, code: bytes) -> Fields:
        try:
            try:
                self.in_cell = True
                result = self.evaluate(code.decode().lstrip("\ufeff"))
                save_figures()
            finally:
                self.in_cell = False
        except BaseException as error:
            with contextlib.suppress(Exception):
                save_figures()
            return describe(error)
        return [result, None, None, None]

    def flush(self) -> None:
        for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
            try:
                stream.flush()
            except Exception:
                pass
        self.flush_c(None)

    def answer(self, streams: List[int], text: int, reply: int) -> None:
        with io.FileIO(text) as file:
            head, _, code = file.readall().partition(b"\n")
        verb, limit = head.split()
        self.flush()
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
            os.close(stream)
        reopen_streams()
        process, started = os.getpid(), time.clock_gettime(time.CLOCK_BOOTTIME)
        if verb == b"reseed":
            self.inheritance.spare()
            reseed()
        elif verb == b"tidy":
            self.inheritance.renew()
            find_in_libc("malloc_trim")(None)
        with self.folder:
            fields = self.run_cell(code)
        self.flush()
        if os.getpid() != process:  # the cell has forked, and this is the child
            os._exit(fields[1] is not None)
        if self.watch.poll(0):
            kill_subprocesses(started)
        with contextlib.suppress(OSError), open(reply, "wb") as out:
            if verb == b"cell":
                out.write(struct.pack("<I", REPLY_VERSION))
                out.write(b"".join(encode_field(field, int(limit)) for field in fields))
            elif fields[1] is not None:
                out.write(f"{fields[1]}: {fields[2]}".encode("utf-8", "replace")[:int(limit)])

    def receive(self) -> List[int]:
        fds = array.array("i")
        room = socket.CMSG_SPACE(DESCRIPTORS * fds.itemsize)
        while not fds:
            message, control, _, _ = self.init.recvmsg(1, room, socket.MSG_CMSG_CLOEXEC)
            if not message:
                raise EOFError
            fds.frombytes(control[0][2] if control else b"")
        return list(fds)

    def serve(self) -> None:
        while True:
            null = os.open(os.devnull, os.O_RDWR)
            for number in range(3):
                os.dup2(null, number)
            if null > 2:
                os.close(null)
            self.init.send(b".")
            signal.signal(signal.SIGINT, self.on_interrupt)  # a cell may have replaced it
            self.inheritance.release_if_due()
            *streams, text, reply = self.receive()
            self.answer(streams, text, reply)


def main() -> None:
    driver = Driver()
    # By lines, so that what a cell prints keeps its place among what its subprocesses do.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True)
    sys.stdin = open(0, closefd=False)
    sys.argv = [""]
    os.register_at_fork(before=wait_for_pager)
    sys.meta_path.insert(0, BackendChooser)
    sys.path[:0] = WORKSPACE_ENTRIES
    try:
        driver.serve()
    finally:
        os._exit(1)  # at once, whatever threads the cells have left


main()
