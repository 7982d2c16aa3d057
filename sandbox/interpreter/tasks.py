"""The event loop of the cells. It runs a cell that awaits, and its tasks go on between cells.

It stands still during any other cell, so that asyncio.run() works there as in a script. Nothing
here costs anything until a cell imports asyncio.
"""

import _thread
import contextvars
import functools
import os
from typing import Any, Awaitable, Callable


class Tasks:
    def __init__(self) -> None:
        self.asyncio: Any = None
        self.loop: Any = None
        self.thread = _thread.get_ident()

    def adapt_asyncio(self, asyncio: Any) -> None:
        usual = asyncio.create_task

        @functools.wraps(usual)
        def create_task(coroutine: object, **options: object) -> Any:
            if asyncio._get_running_loop() or _thread.get_ident() != self.thread:
                return usual(coroutine, **options)
            return self.choose_loop().create_task(coroutine, **options)

        self.asyncio, asyncio.create_task = asyncio, create_task
        os.register_at_fork(after_in_child=self.leave_to_parent)
        if _thread.get_ident() == self.thread:
            self.choose_loop()

    def leave_to_parent(self) -> None:
        """Closing it in a child would take the parent's descriptors out of their shared epoll."""
        self.parents_loop, self.loop = self.loop, None
        self.choose_loop()

    def choose_loop(self) -> Any:
        """Anew each time, since asyncio.run() leaves none chosen, and a cell may close it."""
        if self.asyncio:
            if not self.loop or self.loop.is_closed():
                self.loop = self.asyncio.new_event_loop()
            self.asyncio.set_event_loop(self.loop)
        return self.loop

    def complete(self, work: Callable[[], Awaitable[object]]) -> object:
        """A task has a context of its own, whose variables the later cells have to see."""
        left = contextvars.Context()

        async def run() -> object:
            nonlocal left
            try:
                return await work()
            finally:
                left = contextvars.copy_context()

        __import__("asyncio")
        task = self.choose_loop().create_task(run())
        try:
            return self.loop.run_until_complete(task)
        finally:
            task.cancel()  # or an interrupted cell would go on
            for variable, value in left.items():
                variable.set(value)

    def run_until_readable(self, fd: int) -> None:
        loop = self.choose_loop()
        loop.add_reader(fd, loop.stop)
        try:
            loop.run_forever()
        finally:
            loop.remove_reader(fd)
