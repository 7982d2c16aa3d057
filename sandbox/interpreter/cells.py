"""The built-in interpreter: runs Python cells in its own process, like a notebook."""

import __future__
import ast
import builtins
import contextlib
import io
import itertools
import linecache
import os
import select
import signal
import sys
import types
from typing import Any, Callable, Dict, List, Optional

from .copies import Inheritance, reseed, wait_for_pager
from .display import Display
from .errors import describe
from .imports import watch_imports
from .outputs import Outputs
from .protocol import INIT, Answer, serve
from .tasks import Tasks
from .variables import Changes

CO_COROUTINE = 0x80
# The first feature's flag is one that any nested function has.
FUTURE_FLAGS = sum(getattr(__future__, name).compiler_flag
                   for name in __future__.all_feature_names[1:])


class CurrentFolder:
    """Each cell starts in what is at the path now, which may have been replaced since the last."""

    path = os.getcwd()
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


def find_in_libc(name: str) -> Callable[[None], object]:
    try:
        import ctypes
        return ctypes.CDLL(None)[name]
    except (ImportError, OSError, AttributeError):
        return lambda _: None


def reopen_streams() -> None:
    """exit() closes the standard input, and a cell may close the others."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(getattr(sys, name, None), "closed", False) is True:
            setattr(sys, name, open(number, "w" if number else "r", 1, closefd=False))


def split_lines(source: str) -> List[str]:
    """Without the indentation of the first, as code has it that was cut from a longer text."""
    lines = io.StringIO(source + "\n", newline=None).readlines()
    if not source[:1].isspace():
        return lines
    first = next((line for line in lines if line.strip()), "")
    margin = "" if first.lstrip().startswith("#") else first[:len(first) - len(first.lstrip())]
    return [line[len(margin):] if line.startswith(margin) else line for line in lines]


def ends_in_semicolon(statement: Any, lines: List[str]) -> bool:
    rest = lines[statement.end_lineno - 1].encode()[statement.end_col_offset:]
    return bool(rest.lstrip().startswith(b";"))


class Cells:
    def __init__(self) -> None:
        self.flush_c = find_in_libc("fflush")
        self.init = select.poll()
        self.init.register(INIT, select.POLLIN)
        self.inheritance, self.folder = Inheritance(), CurrentFolder()
        self.display, self.tasks = Display(), Tasks()
        self.numbers = itertools.count(1)
        self.flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        self.is_interruptible = False
        self.results = ["", "", ""]
        # So that pickle finds what the cells define.
        sys.modules["__main__"] = types.ModuleType("__main__")
        self.variables: Dict[str, Any] = vars(sys.modules["__main__"])
        self.variables["__builtins__"] = builtins

    def on_interrupt(self, _signal: int, _frame: object) -> None:
        if self.is_interruptible:
            raise KeyboardInterrupt

    def attempt(self, step: Callable[[], Optional[str]]) -> Answer:
        """For whatever runs the workload's code, which may raise anything, or never end."""
        try:
            try:
                self.is_interruptible = True
                return Answer(step())
            finally:
                self.is_interruptible = False
        except BaseException as error:
            return Answer(error=describe(error))

    def compile(self, tree: Any, name: str, mode: str, flags: int = 0) -> Any:
        return compile(tree, name, mode, self.flags | flags, dont_inherit=True)

    def execute(self, parts: List[types.CodeType]) -> object:
        """Returns the value of the last. If any awaits, all of them run in one task."""
        async def run_awaiting() -> object:
            for part in parts:
                value = eval(part, self.variables)
                if part.co_flags & CO_COROUTINE:
                    value = await value
            return value

        if any(part.co_flags & CO_COROUTINE for part in parts):
            return self.tasks.complete(run_awaiting)
        for part in parts:
            value = eval(part, self.variables)
        return value

    def evaluate(self, source: str) -> Optional[str]:
        self.tasks.choose_loop()
        name, lines = f"<cell {next(self.numbers)}>", split_lines(source)
        linecache.cache[name] = (len(source), None, lines, name)
        tree = self.compile("".join(lines), name, "exec", ast.PyCF_ONLY_AST)
        last = tree.body[-1] if tree.body else None
        has_result = isinstance(last, ast.Expr) and not ends_in_semicolon(last, lines)
        expression = ast.Expression(tree.body.pop().value) if has_result else None
        parts = []
        if tree.body or not expression:
            parts.append(self.compile(tree, name, "exec"))
            self.flags |= parts[0].co_flags & FUTURE_FLAGS
        if expression:
            parts.append(self.compile(expression, name, "eval"))
        value: Any = self.execute(parts)
        if value is None:
            return None
        self.results = [value, *self.results[:2]]
        vars(builtins).update(zip(("_", "__", "___"), self.results))
        return self.display.show_result(value)

    def run(self, code: str, outputs: Outputs) -> Answer:
        reopen_streams()
        # Or a warning would be shown only by the first cell that has it on some line.
        self.variables.pop("__warningregistry__", None)
        self.display.outputs = outputs
        with self.folder:
            answer = self.attempt(lambda: self.evaluate(code))
            drawn = self.attempt(self.display.show_figures)
        self.flush_c(None)
        return drawn if drawn.error and not answer.error else answer

    def set_variables(self, changes: Changes) -> None:
        for name, value in changes.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value

    def rest(self) -> None:
        self.display.outputs = Outputs()
        signal.signal(signal.SIGINT, self.on_interrupt)  # a cell may have replaced it
        self.inheritance.release_if_due()
        # A task can stop the loop, or raise SystemExit.
        while self.tasks.asyncio:
            answer = self.attempt(lambda: self.tasks.run_until_readable(INIT.fileno()))
            if self.init.poll(100 if answer.error else 0):
                return

    def tidy(self) -> None:
        self.inheritance.renew()
        find_in_libc("malloc_trim")(None)

    def reseed(self) -> None:
        self.inheritance.spare()
        reseed()


def main(path: List[str]) -> None:
    """`path` is what the loader has taken off sys.path."""
    cells = Cells()
    # By lines, so that what a cell prints keeps its place among what its subprocesses do.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True)
    sys.stdin = open(0, closefd=False)
    sys.argv = [""]
    os.register_at_fork(before=wait_for_pager)
    vars(builtins)["display"] = cells.display.display
    watch_imports({
        "asyncio": cells.tasks.adapt_asyncio,
        "matplotlib.pyplot": cells.display.adapt_matplotlib,
        "PIL.ImageShow": cells.display.adapt_pil,
        "plotly.io._renderers": cells.display.adapt_plotly,
        # The first has them since IPython 8.
        "IPython.core.display_functions": cells.display.adapt_ipython,
        "IPython.core.display": cells.display.adapt_ipython,
    })
    sys.path[:0] = path
    try:
        serve(cells)
    finally:
        os._exit(1)  # at once, whatever threads the cells have left
