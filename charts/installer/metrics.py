"""Writes the node's figures to a file, in Prometheus's text format. Another pod serves it."""

import contextlib
import fcntl
import json
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import node
import profiles

FILE = "/run/runcage-metrics/runcage.prom"
STATES = "creating", "created", "running", "frozen", "hibernated", "stopped"
WAKE_BUCKETS_MS = 50, 100, 250, 500, 1000, 2500, 10000
CRI = "io.kubernetes.cri."
# What follows the metric's name, its labels, and its value.
Sample = tuple[str, dict[str, str], float]


def quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def metric(name: str, kind: str, meaning: str, samples: Iterable[Sample]) -> str:
    lines = [f"# HELP runcage_{name} {meaning}", f"# TYPE runcage_{name} {kind}"]
    for suffix, labels, value in samples:
        pairs = ",".join(f"{key}={quoted(text)}" for key, text in labels.items())
        lines.append(f"runcage_{name}{suffix}{{{pairs}}} {value}")
    return "\n".join(lines) + "\n"


def by_state(containers: list[dict[str, Any]]) -> Iterator[Sample]:
    states = [each["annotations"]["org.runcage.paused"] if each["status"] == "paused"
              else each["status"] for each in containers]
    return (("", {"state": state}, states.count(state)) for state in STATES)


def awake(containers: list[dict[str, Any]]) -> Iterator[Sample]:
    # By their labels, since a series may appear only once.
    reasons = {}
    for each in containers:
        names = tuple(each.get("annotations", {}).get(CRI + key, "")
                      for key in ("sandbox-namespace", "sandbox-name", "container-name"))
        with contextlib.suppress(OSError):
            word = node.path(f"{node.STATE}/{each['id']}/awake").read_bytes().strip()
            if each["status"] == "running" and re.fullmatch(b"[a-z]{1,32}", word):
                reasons[names] = word.decode()
    for names, reason in reasons.items():
        yield "", dict(zip(("namespace", "pod", "container", "reason"), (*names, reason))), 1


def read_counters() -> dict[str, int]:
    """See runtime/state/counters.h."""
    file = node.path(f"{node.STATE}/.counters")
    if not file.exists():
        return {}
    with file.open("rb") as stream:
        # Whoever has it is writing a line. The caller tries again later.
        fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
        counters = node.read_json(file)
    return counters if counters.get("version") == 1 else {}


def wakes(counters: dict[str, int]) -> Iterator[Sample]:
    for ms in WAKE_BUCKETS_MS:
        yield "_bucket", {"le": str(ms / 1000)}, counters.get(f"wakesWithin{ms}Ms", 0)
    yield "_bucket", {"le": "+Inf"}, counters.get("wakes", 0)
    yield "_sum", {}, counters.get("wakeMs", 0) / 1000
    yield "_count", {}, counters.get("wakes", 0)


def size_of(folders: Iterable[Path]) -> int:
    total = 0
    for top in folders:
        for folder, _, files in os.walk(top):
            for name in files:
                with contextlib.suppress(FileNotFoundError):
                    about = os.lstat(f"{folder}/{name}")
                    total += about.st_blocks * 512 if stat.S_ISREG(about.st_mode) else 0
    return total


def on_disk() -> Iterator[Sample]:
    """See runtime/lifecycle/hibernation/image_store.c. A chosen folder may hold other things."""
    default = node.path("/var/lib/runcage/hibernated")
    files = [node.path(f"{profiles.FOLDER}/{file.name}")
             for file in node.path(profiles.FOLDER).glob("*.json")]
    chosen = {node.path(str(name)) for file in files
              if (name := node.read_json(file).get("hibernationDirectory"))}
    stores = {node.path(f"{node.STATE}/.hibernated"), *default.glob("*-*"),
              *(store for folder in chosen for store in folder.glob("runcage-*"))}
    images = [image for store in stores for image in store.glob("*")]
    warm = {image for image in images if image.name.startswith(".warm-")}
    yield "", {"kind": "hibernated"}, size_of(set(images) - warm)
    yield "", {"kind": "warm"}, size_of(warm)


def publish(runcage: str) -> None:
    containers = [each for each in json.loads(node.run(runcage, "list", "--format=json")) or []
                  if each.get("annotations", {}).get(CRI + "container-type") != "sandbox"]
    counters = read_counters()
    node.write(node.path(FILE), "".join([
        metric("containers", "gauge", "Containers, without the pods' pause containers.",
               by_state(containers)),
        metric("container_awake", "gauge", "Why a container that may hibernate does not.",
               awake(containers)),
        metric("hibernations_total", "counter", "Hibernations that worked.",
               [("", {}, counters.get("hibernations", 0))]),
        metric("wake_seconds", "histogram", "Wakes that worked, and how long they took.",
               wakes(counters)),
        metric("failures_total", "counter", "Hibernations and wakes that failed.",
               [("", {"action": "hibernate"}, counters.get("failedHibernations", 0)),
                ("", {"action": "wake"}, counters.get("failedWakes", 0))]),
        metric("disk_bytes", "gauge", "Memory images on disk.", on_disk()),
    ]).encode())
