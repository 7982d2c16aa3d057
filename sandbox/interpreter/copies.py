"""What lets an interpreter be copied: see docs/copies.md."""

import contextlib
import functools
import gc
import io
import os
import struct
import sys
import time
from typing import Callable

PAGER_WITHIN_SECONDS = 30
MT_WORDS = 624
FULL_COLLECTIONS_SPARED = 8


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
