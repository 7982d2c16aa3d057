"""Pods that wake on a request and start warm: a Python web server with pandas loaded"""

import json
import re
import shlex
import shutil
import time
from functools import partial
from pathlib import Path
from typing import Any

from bench import WALL, Bench, Sample, Target
from harness import BUILD, SCRIPTS, execute, wait_until
from harness.engines import image_archive
from harness.leftovers import pids
from harness.pod_network import HOST_PYTHON, WEB_SERVER, Node, get
from harness.shim import Task, annotated, shim_containerd

from ..memory import HOST, growth, settled

SERVER = "import pandas" + WEB_SERVER.replace('print("ready", flush=True)',
                                              'open("/tmp/warm", "w").close()')
PROPORTIONAL = "proportional MiB"
REQUESTS = 200
SLEEPERS = 20


class Pods:
    def __init__(self, bench: Bench) -> None:
        execute(SCRIPTS / "busybox-rootfs", bench.folder / "image")
        image = image_archive(bench.folder / "image", bench.folder / "image.tar")
        self.bench, self.node = bench, Node()
        bench.cleanup.callback(self.node.close)
        self.ctr = shim_containerd(bench.runcage.root.parent / "containerd", "2", image)
        bench.cleanup.callback(self.ctr.close)
        self.profile = bench.folder / "profile.json"
        self.profile.write_text(json.dumps({"extends": "networked", "warmStart": True}))

    def create(self, network: Any, **annotations: str) -> Any:
        """The container alone: containerd has made its root, and there is no task yet."""
        task = Task(self.ctr, None)
        task.address = network.address
        arguments = self.ctr.run_args(task.id, [
            f"--runtime-config-path={self.profile}", network.flag, *HOST_PYTHON,
            *annotated(**annotations)], ["sh", "-c", shlex.join(["exec", "python3", "-c", SERVER])])
        self.ctr("containers", "create", *arguments[1:])
        return task

    def first_answer(self, task: Any) -> None:
        while True:
            try:
                get(self.node.connect(task.address))
                return
            except ConnectionRefusedError:
                time.sleep(0.002)

    def start(self, task: Any) -> Any:
        task("start", "--detach", "--null-io")
        self.first_answer(task)
        return task

    def add(self, **annotations: str) -> Any:
        return self.start(self.create(self.node.add_pod(), **annotations))

    def remove(self, task: Any) -> None:
        task("delete", "--force")
        self.ctr("containers", "delete", task.id)


def hibernation(task: Any) -> dict[str, Any]:
    record = json.loads(Path(f"/run/runcage/{task.id}/state.json").read_text())
    return dict(record.get("hibernation", {}))


def wait_to_doze(task: Any) -> None:
    wait_until(lambda: hibernation(task).get("asleep"))
    time.sleep(0.2)


def since(start: float) -> Sample:
    return {WALL: (time.perf_counter() - start) * 1000}


def wake(pods: Pods, task: Any) -> Sample:
    wait_to_doze(task)
    start = time.perf_counter()
    get(pods.node.connect(task.address))
    sample = since(start)
    # So that its next dump does not disturb the other contender.
    wait_to_doze(task)
    return sample


def resume(pods: Pods, task: Any) -> Sample:
    environment = pods.ctr.env
    execute(BUILD / "runcage", "pause", "--hibernate", task.id, env=environment)
    time.sleep(0.2)
    return {WALL: pods.bench.timed(BUILD / "runcage", "resume", task.id, detaches=True,
                                   env=environment)[WALL]}


def serve(pods: Pods, task: Any) -> Sample:
    start = time.perf_counter()
    for _ in range(REQUESTS):
        get(pods.node.connect(task.address))
    return since(start)


def start_one(pods: Pods, network: Any, **annotations: str) -> Sample:
    task = pods.create(network, **annotations)
    start = time.perf_counter()
    pods.start(task)
    sample = since(start)
    pods.remove(task)
    return sample


def proportional_mib(processes: set[int]) -> float:
    rollups = (Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in processes)
    return sum(map(int, re.findall(r"^Pss: +(\d+)", "".join(rollups), re.M))) / 1024


def sleepers(pods: Pods, count: int) -> Sample:
    networks = [pods.node.add_pod() for _ in range(count)]
    tasks = [pods.create(network, idle_pause="200ms") for network in networks]
    before, known = settled(), set(pids())
    for task in tasks:
        wait_to_doze(pods.start(task))
    return {**growth(before, count), PROPORTIONAL: proportional_mib(set(pids()) - known) / count}


def compare_wakes(pods: Pods) -> None:
    dozing, paused = pods.add(idle_pause="200ms"), pods.add()
    pods.bench.compare("The first request to a pod that hibernates",
                       {"request": partial(wake, pods, dozing),
                        "resume": partial(resume, pods, paused)},
                       [Target(WALL, "resume", 1.3, subject="request")], rounds=20)
    pods.ctr.clear()


def compare_requests(pods: Pods) -> None:
    woken, plain = pods.add(idle_pause="3s"), pods.add()
    wait_to_doze(woken)
    pods.bench.compare(f"{REQUESTS} requests in a row, each on a new connection",
                       {"has woken": partial(serve, pods, woken),
                        "never slept": partial(serve, pods, plain)},
                       [Target(WALL, "never slept", 1.03, subject="has woken")], rounds=60)
    pods.ctr.clear()


def compare_starts(pods: Pods) -> None:
    images = partial(Path("/var/lib/runcage/hibernated").glob, "*/.warm-*/key")
    network = pods.node.add_pod()
    pods.add(warm_start="/tmp/warm")
    key, = wait_until(lambda: list(images()))
    contenders = {"warm": partial(start_one, pods, network, warm_start="/tmp/warm"),
                  "cold": partial(start_one, pods, network)}
    targets = [Target(WALL, "cold", 0.3, subject="warm")]
    title = "From `ctr task start` to the first answer"
    pods.bench.compare(f"{title}, with no other warm pod", contenders, targets, rounds=20)
    pods.add(warm_start="/tmp/warm")
    pods.bench.compare(f"{title}, beside another", contenders, targets, rounds=20)
    pods.ctr.clear()
    shutil.rmtree(key.parent)


def run(bench: Bench) -> None:
    pods = Pods(bench)
    compare_wakes(pods)
    compare_requests(pods)
    compare_starts(pods)
    count = bench.rounds(SLEEPERS)
    bench.report(f"Each of {count} sleeping pods, with its shim, keeper and sentry",
                 {"runcage": [sleepers(pods, count)]},
                 [Target(HOST, at_most=4), Target(PROPORTIONAL, at_most=4)])
