#!/usr/bin/env python3
"""A coding agent's job: set a project up once, try each fix in a copy, and print the good diff.

    agent.py IMAGE [OPTION...]        the options are those of `runcage session open`
"""

import contextlib
import http.client
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator


def runcage(*args: str) -> str:
    return subprocess.check_output(["runcage", *args], stdin=subprocess.DEVNULL, text=True)


def say(*words: object) -> None:
    print(*words, file=sys.stderr)


@contextlib.contextmanager
def opened(*options: str) -> Iterator[str]:
    session = f"agent-{uuid.uuid4().hex}"
    runcage("session", "open", session, *options)
    try:
        yield session
    finally:
        runcage("session", "close", session)


def shell(session: str, script: str) -> str:
    return runcage("session", "exec", session, "--", "sh", "-ec", script)


def passes_tests(session: str) -> bool:
    return shell(session, "sh check.sh >/dev/null 2>&1 && echo passed || true") == "passed\n"


def fetch_page(session: str, port: int) -> str:
    """Through a forward, which prints its address. The server may still be starting."""
    with subprocess.Popen(["runcage", "session", "forward", session, f"0:{port}"], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as forward:
        try:
            assert forward.stdout
            address = forward.stdout.readline().split()[0]
            for _ in range(300):
                with contextlib.suppress(ConnectionError):
                    server = http.client.HTTPConnection(address, timeout=60)
                    server.request("GET", "/")
                    return server.getresponse().read().decode()
                time.sleep(0.1)
            raise RuntimeError(f"nothing answers on port {port}")
        finally:
            forward.terminate()


def proposed_fixes() -> list[str]:
    """Stands in for the model: put the call to yours here."""
    return ["sed -i 's|- discount$|- 2 * discount - 1|' shop.py",
            "sed -i 's|- discount$|* (100 - discount) // 100|' shop.py"]


def first_good_diff(snapshot: str) -> str | None:
    """Each copy starts with what was installed, and sees nothing of the other attempts."""
    for number, fix in enumerate(proposed_fixes(), 1):
        with opened("--snapshot", snapshot) as attempt:
            shell(attempt, fix)
            works = passes_tests(attempt)
            say(f"fix {number}:", "passes" if works else "fails")
            if works:
                return shell(attempt, "git diff")
    return None


def main(image: str, *options: str) -> None:
    with opened("--image", image, "--user", "root", "--memory", "256M", "--timeout", "5m",
                "--idle-pause", "2m", "--lifetime", "1h", *options) as session:
        shell(session, "apt-get update -qq && apt-get install -qq jq")
        say("tests:", "pass" if passes_tests(session) else "fail")
        runcage("session", "exec", session, "--detach", "--", "python3", "shop.py")
        say("page:", fetch_page(session, 8000))
        runcage("session", "snapshot", session, session)
    try:
        print(first_good_diff(session) or sys.exit("no fix passes the tests"), end="")
    finally:
        runcage("snapshot", "delete", session)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
