"""Sandboxes and cells through `runcage serve`, for Python with numpy and pandas"""

from functools import partial

from bench import WALL, Bench, Sample, Target
from bench.pools import ANSWER, CODE, cold_run
from bench.serving import Serving, timed
from harness import tool


def first_cell(serving: Serving, template: str) -> Sample:
    with serving.connect() as client:
        made = []
        create = timed(lambda: made.append(client.create(template)))[WALL]
        cell = timed(partial(client.run, made[0], f"int({CODE})", ANSWER))[WALL]
        client.kill(made[0])
    serving.wait_until_full()
    return {WALL: create + cell, "the create, ms": create}


def run(bench: Bench) -> None:
    serving = Serving(bench, disk={"pool": 5}, memory={"pool": 5, "storage": "memory"})
    crun, cold = bench.runcage.using(tool("crun")), cold_run(bench)
    bench.compare(
        "A create and a first cell, by the template's storage, beside a cold `crun run`",
        {"disk": partial(first_cell, serving, "disk"),
         "memory": partial(first_cell, serving, "memory"),
         "crun": lambda: bench.timed(*crun.argv(*cold, bench.unique("c")))},
        [Target(WALL, "crun", 1 / 40, "disk"), Target(WALL, "crun", 1 / 40, "memory")], rounds=30)

    client = bench.cleanup.enter_context(serving.connect())
    sandbox = client.create("disk")
    evaluate = partial(serving.runcage.argv, "session", "eval", sandbox["sandboxID"])
    serving.wait_until_full()
    bench.compare(
        "A later cell of 1 + 1, beside `session eval` in the same sandbox",
        {"HTTP": partial(timed, partial(client.run, sandbox, "1 + 1", "2")),
         "session eval": partial(bench.timed, *evaluate("1 + 1"))},
        [Target(WALL, "session eval", 1, "HTTP")])
