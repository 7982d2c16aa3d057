"""A cell on ipykernel, through runcage and without it"""

import contextlib
import time
from functools import partial
from typing import Any

from bench import WALL, Bench, Sample, Target
from harness.jupyter import Notebook

CELLS = "1 + 1", "pandas.DataFrame({'a': range(100)}).describe()"


def run_directly(notebook: Any, code: str) -> Sample:
    start = time.perf_counter()
    notebook.run(code)
    return {WALL: (time.perf_counter() - start) * 1000}


def run(bench: Bench) -> None:
    notebook = bench.cleanup.enter_context(contextlib.closing(Notebook(bench.folder)))
    notebook.run("import pandas")
    for id, kind in ("kernel", "--kernel=python3"), ("built-in", "--python"):
        bench.runcage("session", "open", id, kind, "--preload", "import pandas")
    for code in CELLS:
        evaluate = partial(bench.runcage.argv, "session", "eval", "--json")
        bench.compare(
            f"`session eval --json` of {code}, beside jupyter_client with a kernel of its own",
            {"--kernel": partial(bench.timed, *evaluate("kernel", code)),
             "built-in": partial(bench.timed, *evaluate("built-in", code)),
             "jupyter_client": partial(run_directly, notebook, code)},
            [Target(WALL, "jupyter_client", 2, "--kernel")])
