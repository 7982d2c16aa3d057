"""A session goes to disk, and comes back as it was."""

import shutil
import time

import pytest

from harness import Runtime, wait_until
from harness.ports import Forward
from harness.reboot import host  # noqa: F401

SERVER = """
import socket, threading
listener = socket.create_server(("127.0.0.1", 8000))
def serve():
    while True:
        with listener.accept()[0] as peer:
            peer.sendall(str(x).encode())
threading.Thread(target=serve, daemon=True).start()
"""


@pytest.fixture
def runtime(tmp_path, host):  # noqa: F811
    """A reboot empties its state root. Afterwards, the store must have nothing of a session."""
    runtime = Runtime(tmp_path)
    yield runtime
    runtime.close()
    assert host.stored("homes") + host.stored("hibernated/*") == []


def test_a_call_and_a_connection_wake_it(open_session, host):  # noqa: F811
    session = open_session("--python")
    session.value(f"{SERVER}\nimport time; x = 1; log = open('log', 'w', buffering=1)")
    job = session.job("echo up; while [ ! -e go-on ]; do sleep 0.1; done; echo done")
    processes = session.cgroup("memory") / "cgroup.procs"
    assert len(processes.read_text().split()) > 1
    session.rest()
    # The init of a tier with a kernel of its own stays.
    assert set(processes.read_text().split()) <= {str(session.pid)}
    assert len(host.stored("hibernated/*")) == 1

    before = time.time()
    now = float(session.value("x += 1; log.write('kept\\n'); open('go-on', 'w'); time.time()"))
    assert before - 1 < now < time.time() + 1
    assert session.call("logs", job, "--follow").stdout == "up\ndone\n"
    assert host.stored("hibernated/*") == []

    forward = Forward(session, "0:8000")
    session.rest()
    with forward.connect() as client:
        assert client.recv(9) == b"2"
    forward.stop()
    assert session.sh("cat log") == "kept"


def test_an_idle_one_outlasts_a_reboot(open_session, runtime, host):  # noqa: F811
    session = open_session("--python", "--idle-pause", "500ms")
    session.value("x = 41; open('/tmp/file', 'w').write('kept')")
    wait_until(lambda: session.paused == "hibernated", "the idle pause")
    wait_until(lambda: list(host.store.glob("homes/*/hibernated")), "the link to the image")
    host.reboot()
    assert runtime.ids() == []
    verdict = session.eval("x + 1, open('/tmp/file').read()")
    assert (verdict["result"], verdict["state_lost"], verdict["warnings"]) == (
        "(42, 'kept')", False, "")


def test_a_wake_that_can_never_succeed_keeps_the_files(open_session, host):  # noqa: F811
    session = open_session("--python")
    session.value("x = 1; open('file', 'w').write('kept')")
    session.rest()
    image, = host.stored("hibernated/*")
    shutil.move(image / "runcage.json", image / "lost")
    verdict = session.eval("'x' in dir(), open('file').read()")
    assert (verdict["result"], verdict["state_lost"]) == ("(False, 'kept')", True)
    assert "has lost its processes, and kept its files" in verdict["warnings"]


def test_semaphores_are_saved_and_a_deleted_file_is_never_lost(open_session, tier):
    session = open_session("--python")
    session.value("import multiprocessing, os; lock = multiprocessing.Lock(); lock.acquire()")
    session.rest()
    assert session.value("lock.acquire(False)") == "False"
    session.value("gone = open('gone', 'w+'); gone.write('kept'); gone.flush(); os.unlink('gone')")
    # CRIU saves such a file. A kernel of its own would have to open it again by its name.
    assert ("deleted" in session("pause").stderr) == (tier != "namespaces")
    assert session.paused == ("hibernated" if tier == "namespaces" else "frozen")
    assert session.value("os.pread(gone.fileno(), 9, 0)") == "b'kept'"
