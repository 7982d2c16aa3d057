"""What a server's own processes hold, apart from its sandboxes."""

import contextlib
import os
import re
import threading
from collections.abc import Iterator
from pathlib import Path

from .figures import Sample

PSS = "server's PSS MiB"
ANONYMOUS = "anonymous KiB"
DESCRIPTORS = "descriptors"
PROCESSES = "processes"
OWN = {"runcage-front", "runcage-spare", "runcage-worker", "runcage-reader", "runcage-sweep"}
LOOK_EVERY_SECONDS = 0.1


def read(pid: int | str, file: str) -> str:
    try:
        return Path(f"/proc/{pid}/{file}").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def family(pid: int) -> list[int]:
    children = read(pid, f"task/{pid}/children").split()
    return [pid, *(each for child in children if read(child, "comm").strip() in OWN
                   for each in family(int(child)))]


def pss_mib(pids: list[int]) -> float:
    return sum(int(kib) for pid in pids
               for kib in re.findall(r"^Pss: +(\d+)", read(pid, "smaps_rollup"), re.M)) / 1024


def at_rest(broker: int) -> Sample:
    """A share of a library's pages depends on who else maps them, so this counts only its own."""
    pids = family(broker)
    anonymous = sum(int(kib) for pid in pids
                    for kib in re.findall(r"^RssAnon:\s+(\d+)", read(pid, "status"), re.M))
    return {ANONYMOUS: anonymous, PROCESSES: len(pids),
            DESCRIPTORS: sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)}


@contextlib.contextmanager
def peak(broker: int) -> Iterator[Sample]:
    """Its sample has the most that was seen, once the block is left."""
    most: Sample = {PSS: 0, PROCESSES: 0}
    is_over = threading.Event()

    def watch() -> None:
        # Or it would look least often when the server is busiest.
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), -20)
        while True:
            pids = family(broker)
            most[PSS] = max(most[PSS], pss_mib(pids))
            most[PROCESSES] = max(most[PROCESSES], len(pids))
            if is_over.wait(LOOK_EVERY_SECONDS):
                return

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield most
    finally:
        is_over.set()
        watcher.join()
