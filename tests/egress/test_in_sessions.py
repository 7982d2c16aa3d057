"""Egress and the audit log in sessions, forks and the members of a pool."""

import json

import pytest

from harness import Container, wait_until
from harness.runtime import unique

pytestmark = pytest.mark.usefixtures("criu")

FETCH = """
import subprocess, urllib.request
def fetch(name):
    try:
        return urllib.request.urlopen(f"http://{name}/hello").read().decode().strip()
    except OSError:
        return "refused"
"""


@pytest.fixture
def options(site, log):
    return ["--python", "--preload", FETCH, "--allow-host", "allowed.test",
            "--allow-private", site.range, "--audit", log]


def new_session(runtime, *words, options=()):
    """`words` is a command that takes the new id last."""
    session = Container(runtime, unique("s"))
    runtime(*words, session.id, *options)
    return session


def fork(session):
    return new_session(session.runtime, "session", "fork", session.id)


def work_and_check(session, log, name):
    before = len(log.lines())
    code = f"subprocess.run(['touch', '{name}']); fetch('allowed.test'), fetch('other.test')"
    verdict = json.loads(session.runtime("session", "eval", session.id, "--json", code).stdout)
    assert verdict["result"] == "('hello', 'refused')", verdict
    session.runtime("session", "exec", session.id, "--", "unshare", "-U", check=False)
    session("exec", "true")  # the monitor catches up before it lets a process in
    new = [line for line in log.lines()[before:] if line["id"] == session.id]
    assert ["touch", name] in [line.get("argv") for line in new]
    assert f"/workspace/{name}" in [line.get("path") for line in new]
    assert "unshare" in [line.get("syscall") for line in new]
    assert {(line["host"], line["allowed"]) for line in new if "host" in line} == {
        ("allowed.test", True), ("other.test", False)}


@pytest.mark.parametrize("more", [[], ["--storage", "disk", "--user", "root"]],
                         ids=["plain", "root"])
def test_a_session_that_hibernates_and_forks(runtime, options, log, more):
    session = new_session(runtime, "session", "open", options=options + more)
    work_and_check(session, log, "fresh")
    session("pause", "--hibernate")
    work_and_check(session, log, "woken")
    copy = fork(session)
    runtime("session", "close", session.id)
    work_and_check(copy, log, "forked")
    copy("pause", "--hibernate")
    work_and_check(fork(copy), log, "forked-again")
    assert log.lines("exit", id=session.id)
    runtime.close()
    runtime.assert_clean()


def test_a_copy_connects_to_an_address_that_was_looked_up_before(runtime, options):
    def by_address(session):
        return runtime("session", "eval", session.id, (
            "urllib.request.urlopen(urllib.request.Request(f'http://{address}/hello', "
            "headers={'Host': 'allowed.test'})).read()")).stdout

    session = new_session(runtime, "session", "open", options=options)
    runtime("session", "eval", session.id,
            "import socket; address = socket.gethostbyname('allowed.test')")
    assert by_address(fork(fork(session))) == by_address(session) == "b'hello\\n'\n"


def test_the_members_of_a_pool(runtime, options, log):
    runtime("pool", "create", "warm", "--size", 1, *options)
    try:
        for name in "first", "refilled":
            wait_until(lambda: json.loads(runtime("pool", "status", "warm", "--json").stdout)[
                "ready"], "a member")
            spares = [path.name for path in runtime.root.glob(".pools/warm/ready/*")]
            assert [line["event"] for line in log.lines(id=spares[0])] == ["start", "pause"]
            member = new_session(runtime, "pool", "claim", "warm")
            work_and_check(member, log, name)
    finally:
        runtime("pool", "delete", "warm")
    member("pause", "--hibernate")
    work_and_check(member, log, "woken")
    work_and_check(fork(member), log, "forked")
    runtime.close()
    runtime.assert_clean()


def test_an_ordinary_users_session(runtime, user, log, options):
    log.path = user.home / "audit.jsonl"
    session = new_session(runtime.as_user(user), "session", "open", options=options)
    work_and_check(session, log, "rootless")


def test_the_limits_of_a_call_are_logged(runtime, log):
    session = new_session(runtime, "session", "open", options=["--audit", log])
    for _ in range(2):
        runtime("session", "exec", session.id, "--timeout", "100ms", "--", "sleep", 600,
                check=False)
    assert [line["limit"] for line in log.lines("limit")] == ["timeout"] * 2
