"""Egress, the audit log and approval hold in a session, however it came to be."""

import contextlib
import json

import pytest

from harness.audit import AuditLog
from harness.site import Site

FETCH = """import urllib.request
def fetch(name):
    try:
        return urllib.request.urlopen(f"http://{name}/hello").read()
    except OSError:
        return None"""


@pytest.fixture(scope="module")
def site(session_path):
    with contextlib.closing(Site(session_path / "site")) as site, site.as_resolver():
        yield site


def test_egress_and_audit(site, open_session, make_pool, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    options = ["--preload", FETCH, "--allow-host", "allowed.test", "--allow-private", site.range,
               "--audit", log]

    def check(session, step):
        assert session.value("fetch('allowed.test'), fetch('other.test')") == r"(b'hello\n', None)"
        session.call("exec", "--", "touch", step)
        log.wait_for("exec", id=session.id, argv=["touch", step])
        log.wait_for("file", id=session.id, path=f"/workspace/{step}")
        assert log.connections(id=session.id) >= {("allowed.test", 80, True)}

    for session in open_session(*options), make_pool(1, *options).claim():
        check(session, "first")
        session("pause", "--hibernate")
        check(session, "woken")
        check(session.fork(), "forked")
        session.call("close")
        assert log.lines("start", id=session.id) and log.lines("exit", id=session.id)


def test_approval(open_session, make_pool, runtime, tmp_path):
    approver, asked, veto = tmp_path / "approver", tmp_path / "asked", tmp_path / "veto"
    approver.write_text(f"#!/bin/sh\ncat >>{asked}; [ ! -e {veto} ]\n")
    approver.chmod(0o755)
    pool = make_pool(1, "--preload", "x = 1", "--approve-with", approver)
    veto.touch()
    runtime.fails("pool", "claim", pool.name, "refused")
    assert pool.status()["ready"] == 1
    veto.unlink()
    session = pool.claim()
    veto.touch()
    assert session.eval("x = 2")["exit_status"] == 126
    assert session.verdict("exec", "--", "touch", "file")["status"] == "start_failed"
    session.fails("fork", "copy")
    veto.unlink()
    assert session.value("import os; x, os.listdir()") == "(1, [])"
    assert [json.loads(line)["action"] for line in asked.read_text().splitlines()] == [
        "start", "claim", "claim", "eval", "exec", "fork", "eval"]
