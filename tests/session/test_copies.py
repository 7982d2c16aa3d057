"""Hibernation and forks."""

import json
import shutil

from harness import wait_until
from harness.audit import AuditLog

DRAW = "random.random(), numpy.random.random()"


def test_load_analyse_hibernate_plot_fork_and_fetch(open_session, tmp_path):
    (tmp_path / "data.csv").write_text("day,sold\n1,12\n2,18\n3,12\n")
    session = open_session("--preload", "import numpy, pandas, random", "--timeout", "2m")
    session.call("put", tmp_path / "data.csv")
    session.value("data = pandas.read_csv('data.csv')")
    assert session.value("int(data.sold.sum())") == "42"
    session("pause")
    assert session.paused == "hibernated"

    verdict = session.eval("import matplotlib.pyplot as plt\n"
                           "plt.plot(data.sold); plt.show(); plt.close()\naxes = data.plot()")
    assert [file["path"] for file in verdict["files"]] == ["figure-1.png", "figure-2.png"], verdict
    copy = session.fork()
    assert copy.value("data = data[:1]; len(data)") == "1"
    copy.sh("rm data.csv")
    assert session.value("len(data), len(pandas.read_csv('data.csv'))") == "(3, 3)"
    assert len(set(eval(copy.value(DRAW)) + eval(session.value(DRAW)))) == 4
    assert copy.sh("hostname") != session.sh("hostname")
    session.call("close")
    copy.call("get", "figure-2.png", tmp_path / "plot.png")
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_an_idle_session_hibernates_and_calls_wake_it(open_session):
    session = open_session("--preload", "count = 0", "--idle-pause", "300ms")
    for _ in range(2):
        wait_until(lambda: session.paused == "hibernated")
        callers = [session.spawn("eval", "import time; time.sleep(0.2); count += 1")
                   for _ in range(3)]
        assert [(*caller.communicate(timeout=60), caller.returncode) for caller in callers] == [
            ("", "", 0)] * 3
    assert session.value("count") == "6"


def test_a_session_with_a_large_workspace_hibernates_and_forks(open_session):
    """Its init then has an inotify descriptor, with events that a dump would not take."""
    session = open_session()
    session.sh("touch $(seq 100)")
    for turn in range(5):
        session.sh("true")
        session("exec", "touch", f"unread{turn}")
        assert session("pause").stderr == "" and session.paused == "hibernated"
    assert session.verdict("exec", "--", "true")["files"] == [{"path": "unread4", "bytes": 0}]
    session("exec", "touch", "late")
    assert session.fork().verdict("exec", "--", "true")["files"] == [{"path": "late", "bytes": 0}]


def test_files_outlast_an_image_that_criu_refuses(open_session, tmp_path):
    library = tmp_path / "lib/libm.so"
    library.parent.mkdir()
    shutil.copy(next(path for path in open("/proc/self/maps").read().split()
                     if path.endswith("/libm.so.6")), library)
    session = open_session("--mount", f"{library.parent}:/opt/lib", "--preload", "loaded = 1",
                           "--lifetime", "1h", "--audit", tmp_path / "audit.jsonl")
    session.value("import ctypes; gone = ctypes.CDLL('/opt/lib/libm.so')")
    session.sh("mkdir d; echo a >d/f; ln d/f hard; ln -s d/f soft; echo b >/tmp/t; echo c >~/h")
    record = session.runtime.root / session.id / "state.json"
    ends_at = json.loads(record.read_text())["endsAt"]
    session("pause", "--hibernate")
    with library.open("ab") as upgraded:
        upgraded.write(b"a later version")

    verdict = session.eval("loaded, 'gone' in dir()")
    assert (verdict["result"], verdict["state_lost"]) == ("(1, False)", True)
    assert session.sh("echo d >>hard; cat soft /tmp/t ~/h") == "a\nd\nb\nc"
    assert session.runtime.ids() == [session.id]
    AuditLog(tmp_path / "audit.jsonl").wait_for("exec", id=session.id,
                                                argv=["cat", "soft", "/tmp/t", "/home/sandbox/h"])
    assert json.loads(record.read_text())["endsAt"] == ends_at
    session("pause", "--hibernate")
    assert session.value("loaded") == "1"


def test_a_fork_that_cannot_be_independent_is_refused(open_session, tmp_path):
    (tmp_path / "shared").mkdir()
    session = open_session("--mount", f"{tmp_path}/shared:/shared:rw")
    assert "/shared" in session.fails("fork", "copy")
    other = open_session("--mount", f"{tmp_path}/shared:/shared")
    assert "already exists" in other.fails("fork", session.id)
    assert other.fork().sh("ls -d /shared") == "/shared"
