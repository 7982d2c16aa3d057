"""Timeouts, idleness, pauses, and a server that is killed or whose host goes down."""

import json
import signal
import threading
from pathlib import Path

import pytest

from harness import wait_until
from harness.reboot import host  # noqa: F401
from harness.server import Server, envelope, read_envelope

QUICKLY_IDLE = {"base": {"idlePause": "200ms"}}


def test_an_idle_sandbox_hibernates_unseen_but_not_while_it_has_work(serve):
    server = serve(templates=QUICKLY_IDLE)
    sleeping, computing, serving, idle = (server.create() for _ in range(4))
    sleeping.start("exec sleep 1000")[0].close()
    computing.value("import _thread; _thread.start_new_thread(exec, ('while True: pass', {}))")
    serving.start("exec python3 -m http.server 8000")[0].close()
    wait_until(lambda: serving("GET", "/", port=8000).status == 200)
    for count in 1, 2:
        assert idle.value("n = globals().get('n', 0) + 1; n") == str(count)
        wait_until(lambda: idle.status == serving.status == "hibernated")
        assert idle.control("GET").json["state"] == "running"
        assert b'{state="idle"} 2' in server("GET", "/metrics").body
        serving("GET", "/", port=8000).expect(200)
    assert sleeping.status == computing.status == "running"


def test_a_timeout_deletes_or_pauses_and_a_call_may_resume(serve):
    server = serve(templates={"short": {"lifetime": "1h"}})
    doomed, paused = server.create(), server.create(autoPause=True)
    resuming = server.create(autoPause=True, autoResume={"enabled": True})
    resuming.value("x = 3")
    stream, _ = paused.start("exec sleep 1000")
    for each in doomed, paused, resuming:
        each.control("POST", "/timeout", {"timeout": 0}).expect(204)
    assert read_envelope(stream)["error"]["code"] == "unavailable"
    wait_until(lambda: (doomed.status, paused.status, resuming.status) == (
        None, "hibernated", "hibernated"))
    assert "paused" in paused("GET", "/health").expect(502).json["message"]
    assert resuming.value("x") == "3" and resuming.control("GET").json["state"] == "running"
    assert "lifetime" in server("POST", "/sandboxes", {"templateID": "short", "timeout": 3601}
                                ).expect(403).json["message"]
    server.create("short", timeout=3600)


def test_a_pause_during_calls_hibernates(serve):
    sandbox = serve().create()
    for turn in range(5):
        code = f"import time; x = {turn}; print(flush=True); time.sleep(1000)"
        with (sandbox.start("exec sleep 1000")[0],
              sandbox.open("POST", "/execute", {"code": code}, port=49999) as cell):
            while json.loads(cell.readline())["type"] != "stdout":
                continue
            sandbox.control("POST", "/pause").expect(204)
        assert sandbox.status == "hibernated"
        sandbox.control("POST", "/connect", {}).expect(200, 201)
        assert sandbox.value("x") == str(turn)


def test_only_the_files_are_kept_if_that_is_asked(serve):
    server = serve(templates={"small": {"storage": "memory"}})
    sandbox = server.create()
    for pause, connect in ({"memory": False}, {}), ({}, {"memory": False}):
        sandbox.events("x = 1; open('file', 'a').write('x')")
        sandbox.control("POST", "/pause", pause).expect(204)
        sandbox.control("POST", "/connect", connect).expect(201)
        assert "NameError" in str(sandbox.events("x"))
    sandbox.value("x = 1")
    snapshot = sandbox.control("POST", "/snapshots", {"memory": False}).expect(201).json
    copy = server.create(snapshot["snapshotID"])
    assert copy.read("file") == b"xx" and "NameError" in str(copy.events("x"))
    small = server.create("small")
    small.control("POST", "/pause", {"memory": False}).expect(400)
    assert small.sh("pwd") == "/home/user"


def test_a_second_try_gets_the_same_sandbox(serve):
    server = serve()

    def create(key=0):
        return server("POST", "/sandboxes", {}, key, {"Idempotency-Key": "once"}).expect(201).json

    first = create()
    assert create() == first and create(key=1)["sandboxID"] != first["sandboxID"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_loses_nothing_that_was_acknowledged(serve, runtime, number):
    server = serve(templates={"warm": {"python": True, "pool": 1}})
    sandbox = server.create("warm", envVars={"A": "1"})
    sandbox.value("x = 5")
    _, pid = sandbox.start("read line; echo $line", stdin=True)
    written, made = [], []

    def repeat(action):
        def run():
            try:
                while True:
                    action()
            except Exception:  # the server has gone
                pass
        return threading.Thread(target=run)

    threads = [repeat(lambda: written.append(sandbox.write(f"f{len(written)}", b"x").expect(200))),
               repeat(lambda: made.append(server.create().id))]
    for thread in threads:
        thread.start()
    wait_until(lambda: made and written)
    server.stop(number)
    for thread in threads:
        thread.join()
    server.start()
    assert {f"f{index}" for index in range(len(written))} <= set(sandbox.sh("ls").split())
    assert {sandbox.id, *made} <= server.ids()
    assert sandbox.value("x, __import__('os').getenv('A')") == "(5, '1')"
    with sandbox.open("POST", "/process.Process/Connect",
                      envelope({"process": {"pid": pid}})) as stream:
        assert read_envelope(stream)["event"] == {"start": {"pid": pid}}
    # What the kill has left half-made is swept.
    wait_until(lambda: set(runtime.ids()) == server.ids())


def test_a_host_that_goes_down_keeps_files_and_with_the_option_memory(host, runtime):  # noqa: F811
    server = Server(runtime, "--hibernate-on-stop")
    sandbox = server.create()
    sandbox.value("x = 5")
    assert server.stop() == 0
    host.reboot()
    server.start()
    assert server.ids() == {sandbox.id} and sandbox.value("x") == "5"
    sandbox.write("file", b"acknowledged").expect(200)
    host.reboot(cleanly=False)
    server.start()
    assert sandbox.read("file") == b"acknowledged"
    assert "variables are lost" in str(sandbox.events("1"))
    server.close()
    assert not host.stored("homes") and not list(host.store.glob("server/*/entries/*"))


def test_one_that_the_operator_deletes_is_gone(serve, runtime):
    server = serve()
    sandbox = server.create()
    assert runtime.ids() == [sandbox.id]
    runtime("session", "close", sandbox.id)
    sandbox("GET", "/health").expect(502)
    assert not server.ids()


def test_an_entry_of_a_newer_release_is_neither_used_nor_removed(serve):
    server = serve()
    sandbox = server.create()
    path, = Path("/var/lib/runcage/server").glob(f"*/entries/{sandbox.id}/entry.json")
    stored = path.read_text()
    path.write_text(json.dumps({**json.loads(stored), "version": 2, "endsAt": 1}))
    server.stop()
    server.start()
    wait_until(lambda: "newer" in server.log.read_text(), "the sweep")
    assert "newer" in sandbox.control("GET").expect(500).json["message"]
    path.write_text(stored)
    assert sandbox.sh("echo whole") == "whole"
