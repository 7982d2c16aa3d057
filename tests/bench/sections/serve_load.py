"""500 sandboxes and 100 clients of `runcage serve`, and then many sandboxes in a row"""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bench import Bench, Sample, Target
from bench.client import Client, Refused, Sandbox
from bench.footprint import ANONYMOUS, DESCRIPTORS, PSS, at_rest, peak
from bench.pools import ANSWER, CODE
from bench.serving import Serving
from harness import wait_until

SANDBOXES, CLIENTS = 500, 100
ERRORS = "errors"
SMALL_FILE = bytes(64 << 10)
# The allocator's own ups and downs. A leak of 27 bytes a sandbox would pass it in 10,000.
NOISE_KIB = 256


def by_all_clients(serving: Serving, work: Callable[[Client, Any], object],
                   items: Sequence[Any]) -> Sample:
    errors: list[str] = []

    def be_client(number: int) -> None:
        for item in items[number::CLIENTS]:
            try:
                with serving.connect() as client:
                    work(client, item)
            except (Refused, OSError, ValueError) as error:
                errors.append(repr(error))

    started = time.monotonic()
    with peak(serving.broker) as most, ThreadPoolExecutor(CLIENTS) as clients:
        list(clients.map(be_client, range(CLIENTS)))
    for error, count in Counter(errors).most_common(5):
        print(f"  {count} times: {error}")
    return {ERRORS: len(errors), **most, "a second": len(items) / (time.monotonic() - started)}


def use(client: Client, sandbox: Sandbox) -> None:
    client.run(sandbox, f"int({CODE})", ANSWER)
    client.upload(sandbox, "file", SMALL_FILE, 1)
    if client.download(sandbox, "file") != len(SMALL_FILE):
        raise Refused("the file is cut short")


def live(client: Client, _: int) -> None:
    sandbox = client.create("pandas")
    client.run(sandbox, "1 + 1", "2")
    client.kill(sandbox)


def rest(serving: Serving) -> Sample:
    wait_until(lambda: not serving.server.children("runcage-worker"), "the workers to end")
    serving.wait_until_full()
    time.sleep(1)  # for the front to see that its clients have gone
    return at_rest(serving.broker)


def run(bench: Bench) -> None:
    serving = Serving(bench, pandas={"pool": 5})
    made: list[Sandbox] = []
    stages = {"create": [by_all_clients(serving, lambda client, _: made.append(
                  client.create("pandas")), range(min(SANDBOXES, bench.sandboxes)))],
              "cell and file": [by_all_clients(serving, use, made)],
              "kill": [by_all_clients(serving, Client.kill, made)]}
    bench.report(f"{len(made)} sandboxes, with {CLIENTS} clients at once", stages,
                 [Target(figure, at_most=most, subject=stage)
                  for stage in stages for figure, most in ((ERRORS, 0), (PSS, 32))])

    before = rest(serving)
    lives = by_all_clients(serving, live, range(bench.sandboxes))
    bench.report(f"{bench.sandboxes} times a create, a cell and a kill, by the same clients",
                 {"runcage": [lives]}, [Target(ERRORS, at_most=0), Target(PSS, at_most=32)])
    after = rest(serving)
    growth = {figure: after[figure] - before[figure] for figure in after}
    bench.report("The server at rest, before and after those",
                 {"after": [after], "growth": [growth], "before": [before]},
                 [Target(ANONYMOUS, at_most=NOISE_KIB, subject="growth"),
                  Target(DESCRIPTORS, at_most=0, subject="growth")])
