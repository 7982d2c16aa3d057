"""`runcage serve` with warm templates of numpy and pandas, for the sections that measure it."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

from harness import tool, wait_until
from harness.server import Server

from .client import Client
from .figures import WALL, Sample
from .pools import FILLS_WITHIN_SECONDS, PRELOAD, runs
from .session import Bench


def timed(work: Callable[[], object]) -> Sample:
    started = time.perf_counter()
    work()
    return {WALL: (time.perf_counter() - started) * 1000}


class Serving:
    """Each keyword is a template, with what it has beside the preload."""

    def __init__(self, bench: Bench, **templates: dict[str, Any]) -> None:
        self.runcage = bench.runcage.with_options("--criu", tool("criu"))
        self.server = Server(self.runcage, templates={
            name: {"preload": PRELOAD, **more} for name, more in templates.items()})
        self.broker: int = self.server.process.pid
        bench.cleanup.callback(self.server.close)

    def connect(self) -> contextlib.closing[Client]:
        return contextlib.closing(Client(self.server.port, self.server.keys[0]))

    def wait_until_full(self) -> None:
        wait_until(lambda: not runs("runcage-refill"), "full pools", FILLS_WITHIN_SECONDS)
