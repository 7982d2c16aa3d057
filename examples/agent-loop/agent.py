#!/usr/bin/env python3
"""An agent's loop on a warm pool: a session for each conversation, and a cell for each turn.

    agent.py POOL DATA.csv OUTPUT_FOLDER
"""

import contextlib
import json
import subprocess
import sys
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

Verdict = dict[str, Any]


def runcage(*args: object) -> None:
    subprocess.run(["runcage", *map(str, args)], check=True)


@contextlib.contextmanager
def claimed(pool: str) -> Iterator[str]:
    session = f"agent-{uuid.uuid4().hex}"
    runcage("pool", "claim", pool, session)
    try:
        yield session
    finally:
        runcage("session", "close", session)


def evaluate(session: str, code: str) -> Verdict:
    """Code that fails is a verdict like any other. Only a failure of runcage is an exception."""
    done = subprocess.run(["runcage", "session", "eval", session, "--json", "--timeout", "20s"],
                          input=code, stdout=subprocess.PIPE, encoding="utf-8")
    if not done.stdout:
        raise RuntimeError(f"runcage failed with status {done.returncode}")
    verdict: Verdict = json.loads(done.stdout)
    return verdict


def observation(verdict: Verdict) -> str:
    """What the model is told."""
    parts = [verdict["stdout"], verdict["stderr"], verdict["result"]]
    if verdict["error"]:
        parts.append(f"{verdict['error']['type']}: {verdict['error']['message']}")
    parts += [f"[limit hit: {limit}]" for limit in verdict["limits_hit"]]
    parts += [f"[wrote {file['path']}]" for file in verdict["files"]]
    if verdict["state_lost"]:
        parts.append("[the interpreter restarted: variables are gone, files are kept]")
    return "\n".join(part.rstrip("\n") for part in parts if part)


def next_cell(history: list[str]) -> str | None:
    """Stands in for the model: put the call to yours here."""
    script = [
        "import pandas\ndata = pandas.read_csv('data.csv')\ndata.shape",
        "data.agerage()",
        "data.mean(numeric_only=True).round(2).to_dict()",
        "axes = data.plot()",
    ]
    return script[len(history)] if len(history) < len(script) else None


def main(pool: str, data: str, output: str) -> None:
    history: list[str] = []
    with claimed(pool) as session:
        runcage("session", "put", session, data, "data.csv")
        while (code := next_cell(history)) is not None:
            history.append(observation(evaluate(session, code)))
            print(">>>", code.replace("\n", "\n... "), f"\n{history[-1]}")
        runcage("session", "get", session, ".", Path(output))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
