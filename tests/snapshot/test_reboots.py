"""What outlasts a reboot, and what is cleared away. tests/vm has one that is real."""

import contextlib
import json
import os
import shutil
import signal
import time

import pytest

from faults.injection import Injector
from harness import BUILD, execute, tool, wait_until
from harness.audit import AuditLog
from harness.leftovers import mounts
from harness.site import Site


@pytest.fixture
def site(tmp_path):
    """Ask for it before the host, so that it outlasts the reboots."""
    with contextlib.closing(Site(tmp_path / "site")) as site, site.as_resolver():
        yield site


def hibernated(open_session, *options):
    session = open_session("--preload", "import random", *options)
    session.value("x = 1; open('file', 'w').write('kept')")
    session("pause", "--hibernate")
    return session


@pytest.mark.smoke
def test_a_hibernated_session_comes_back_as_it_was(open_session, runtime, host, storage, tmp_path):
    session = open_session("--preload", "import random; random.seed(1)", "--idle-pause", "1h",
                           "--output", tmp_path / "out", "--memory", "200M", *storage)
    job = session.call("exec", "--detach", "--", "sh", "-c", "echo up; sleep 1000").stdout.strip()
    runtime("update", "--memory", "150M", session.id)
    created = session.state()["created"]
    for boot in range(2):
        session.value(f"x = {boot}; open('file', 'a').write('{boot}')")
        session("pause", "--hibernate")
        host.reboot(cleanly=boot == 0)
        assert runtime.ids() == []
        verdict = session.eval("x")
        assert (verdict["result"], verdict["state_lost"], verdict["warnings"]) == (
            str(boot), False, "")

    assert session.value("random.random() == random.Random(1).random()") == "True"
    assert session.sh("cat file; hostname; touch new") == "01sandbox"
    assert (tmp_path / "out/new").exists()
    assert session.call("logs", job).stdout == "up\n" and "sleep" in session.programs()
    assert session.state()["created"] == created
    stats = json.loads(session("events", "--stats").stdout)
    assert stats["data"]["memory"]["usage"]["limit"] == 150 << 20
    record = json.loads((runtime.root / session.id / "state.json").read_text())
    assert record["idlePauseMs"] == 3_600_000
    assert host.stored("hibernated/*") == []


def test_the_keeper_holds_up_no_shutdown(open_session, runtime, host):
    session = hibernated(open_session)
    os.kill(runtime.snapshot.added_processes()["runcage-keeper"], signal.SIGTERM)
    wait_until(lambda: "runcage-keeper" not in runtime.snapshot.added_processes(),
               "the keeper to end")
    assert session.value("x") == "1"


def test_egress_and_the_audit_log_go_on(site, open_session, host, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    session = open_session("--preload", "import socket; from urllib.request import urlopen",
                           "--allow-host", "allowed.test", "--allow-private", site.range,
                           "--audit", log)
    session.value("address = socket.gethostbyname('allowed.test')")
    session.call("snapshot", "base")
    session("pause", "--hibernate")
    host.reboot()
    for each in session, open_session("--snapshot", "base"):
        assert each.value("socket.gethostbyname('allowed.test') == address, "
                          "urlopen('http://allowed.test/hello').read()") == "(True, b'hello\\n')"
        assert each.eval("urlopen('http://other.test/hello')")["error"]["type"] == "URLError"
        wait_until(lambda: {(line["host"], line["allowed"]) for line in log.lines()
                            if line["id"] == each.id and "host" in line} == {
            ("allowed.test", True), ("other.test", False)})


def test_an_injected_header_is_read_again(site, open_session, host, tmp_path):
    def set_key(key):
        (site.folder / "key").write_text(key)
        (tmp_path / "headers").write_text(f"Authorization: {key}")

    set_key("old")
    session = open_session("--preload", "import ssl, urllib.request as r",
                           "--inject-header", f"allowed.test={tmp_path}/headers",
                           "--egress-ca", site.public / "certificate.pem",
                           "--allow-private", site.range)
    session.value("trust = ssl.create_default_context()")
    session("pause", "--hibernate")
    set_key("new")
    host.reboot()
    assert session.value("r.urlopen('https://allowed.test/hello', context=trust).status") == "200"


def test_the_files_come_back_to_an_upgraded_host(open_session, runtime, host, tmp_path, bundle):
    """Its programs have gained a folder and lost one, and then its runcage-init is replaced."""
    (bundle.rootfs / "old").mkdir()
    (installed := tmp_path / "installed").mkdir()
    for path in BUILD.glob("runcage*"):
        shutil.copy(path, installed)
    session = open_session("--rootfs", bundle.rootfs, using=runtime.using(installed / "runcage"))
    session.sh("echo kept >file; ls /old")
    session("pause", "--hibernate")
    host.reboot()
    (bundle.rootfs / "old").rename(bundle.rootfs / "new")
    (bundle.rootfs / "new/file").write_text("added")
    assert session.sh("cat file /new/file") == "kept\nadded"

    session.sh("sleep 1000 >/dev/null 2>&1 &")
    session("pause", "--hibernate")
    host.reboot()
    with (installed / "runcage-init").open("ab") as init:
        init.write(b"a later version")
    result = session.call("exec", "--", "cat", "file")
    assert result.stdout == "kept\n" and "runcage-init" in result.stderr
    assert "sleep" not in session.programs()


def test_forks_claims_and_sessions_from_snapshots_come_back(open_session, make_pool, host, runtime):
    original = open_session("--preload", "x = 1")
    original.call("snapshot", "base")
    pool = make_pool(1, "--preload", "x = 1")
    copies = original.fork(), pool.claim(), open_session("--snapshot", "base")
    for each in copies:
        each("pause", "--hibernate")
    pool.wait_until_full()
    host.reboot()

    # This removes the dumps of earlier boots, but for theirs.
    fresh = open_session("--snapshot", "base")
    fresh("pause", "--hibernate")
    assert len(host.stored("homes")) == 4
    listed = json.loads(runtime("session", "list", "--json").stdout)
    assert {item["id"] for item in listed} == {each.id for each in (fresh, *copies)}
    callers = [copies[0].spawn("eval", "x += 1") for _ in range(4)]
    assert [(*caller.communicate(timeout=60), caller.returncode) for caller in callers] == [
        ("", "", 0)] * 4
    assert copies[1].status == "running"
    copies[2]("resume")
    assert [each.value("x") for each in (*copies, fresh)] == ["5", "1", "1", "1"]
    assert "does not exist" in original.fails("eval", "x")


@pytest.mark.parametrize("who", ["root", "user", "gvisor"])
def test_an_awake_session_keeps_its_disk(open_session, runtime, host, user, who):
    using = runtime.as_user(user) if who == "user" else runtime
    if who == "user":
        host.keep_in_memory(using.root)
        runtime.snapshot.objects |= mounts()
    if who == "gvisor":
        using.env["PATH"] = f"{tool('runsc').parent}:{os.environ['PATH']}"
    session = open_session("--preload", "loaded = 1", "--storage", "disk", "--isolation",
                           "gvisor" if who == "gvisor" else "namespaces", using=using)
    session.value("x = 1")
    if who == "root":
        session("pause", "--hibernate")
    session.value("open('file', 'w').write('kept')")
    host.reboot()
    assert "already exists" in session.fails("open")
    verdict = session.eval("loaded, 'x' in dir(), open('file').read()")
    assert (verdict["result"], verdict["state_lost"]) == ("(1, False, 'kept')", True)
    assert "not its processes" in verdict["warnings"]
    session.call("close")
    assert not list(user.home.glob(".local/share/runcage/homes/*"))


def test_a_damaged_dump_costs_only_the_memory(open_session, host, storage):
    session = hibernated(open_session, *storage)
    host.reboot()
    next(host.store.glob("hibernated/*/*/pages-*")).write_text("")
    verdict = session.eval("'x' in dir(), open('file').read()")
    assert (verdict["result"], verdict["state_lost"]) == ("(False, 'kept')", True)
    assert "truncated" in verdict["warnings"]


def test_a_cause_that_passes_costs_nothing(open_session, runtime, host, tmp_path):
    (tmp_path / "data").mkdir()
    session = hibernated(open_session, "--mount", f"{tmp_path}/data:/data", "--storage", "disk")
    host.reboot()
    (tmp_path / "data").rename(tmp_path / "away")
    assert f"{tmp_path}/data" in session.fails("eval", "x")
    (tmp_path / "away").rename(tmp_path / "data")
    assert "CRIU is missing" in runtime.fails("--criu", tmp_path / "none", "state", session.id)
    # With no CRIU on PATH, it takes the one that made the dump.
    assert session.call("eval", "x", env={"PATH": "/nonexistent"}).stdout == "1\n"


def test_its_id_is_taken_until_it_is_closed(open_session, runtime, host, bundle, tmp_path):
    closed, deleted = hibernated(open_session), hibernated(open_session, "--storage", "disk")
    owing = open_session("--output", tmp_path / "out")
    owing("exec", "touch", "late")
    owing("pause", "--hibernate")
    host.reboot()
    assert "already exists" in closed.fails("open")
    assert "already exists" in runtime.fails("run", "--bundle", bundle.save(), closed.id)
    assert "already exists" in open_session().fails("fork", closed.id)
    assert "not stopped" in runtime.fails("delete", deleted.id)

    closed.call("close")
    deleted.delete()
    owing.call("close")
    assert (tmp_path / "out/late").exists()
    assert len(host.stored("homes")) == 1 and host.stored("hibernated/*") == []
    for each in closed, deleted:
        assert "does not exist" in each.fails("exec", "--", "true")
    closed.call("open")


def test_a_lifetime_goes_on_by_the_wall_clock(open_session, runtime, host):
    lasting, named, unnamed = (hibernated(open_session, "--lifetime", "1h") for _ in range(3))
    host.reboot()
    for session, minutes in (lasting, 50), (named, 61), (unnamed, 61):
        path, = host.store.glob(f"sessions/*/{session.id}/home.json")
        note = json.loads(path.read_text())
        assert note["endsAt"] / 1000 - time.time() == pytest.approx(3600, abs=600)
        path.write_text(json.dumps({**note, "endsAt": note["endsAt"] - minutes * 60_000}))

    assert "lifetime" in named.fails("eval", "x")
    assert lasting.value("x") == "1"
    ends_at = json.loads((runtime.root / lasting.id / "state.json").read_text())["endsAt"]
    assert 0 < ends_at / 1000 - time.monotonic() < 600
    runtime("session", "list")
    assert [path.name for path in host.stored("sessions/*")] == [lasting.id]


@pytest.mark.parametrize("storage", ["memory", "disk"], indirect=True)
def test_a_state_root_on_disk(open_session, runtime, host, tmp_path, storage):
    on_disk = runtime._variant(root=tmp_path / "lasting")
    session = open_session("--preload", "x = 1", "--lifetime", "1h", *storage, using=on_disk)
    session("pause", "--hibernate")
    host.reboot()
    verdict = session.eval("x")
    assert (verdict["result"], verdict["state_lost"], verdict["warnings"]) == ("1", False, "")


def test_a_killed_command_leaves_it_waiting_or_back(open_session, runtime, host):
    session = open_session("--storage", "disk", "--disk", "16M")
    session.sh("echo kept >file; sleep 1000 >/dev/null 2>&1 &")
    injector = Injector(runtime, "state", session.id)

    def check_and_reboot():
        runtime.snapshot.wait_for_guards()
        assert session.sh("cat file") == "kept" and "sleep" in session.programs()
        session("pause", "--hibernate")
        host.reboot()

    def attempt(step):
        injector.run(step, "kill")
        check_and_reboot()

    check_and_reboot()
    steps = [step for step in injector.changing_steps() if step.process == "1"]
    check_and_reboot()
    injector.each(steps, 6, attempt)
    session.call("close")


def test_what_is_live_in_another_mount_namespace_is_left_alone(open_session, runtime, host):
    asleep = hibernated(open_session)
    awake = open_session("--storage", "disk")
    awake.sh("echo kept >file")
    awake("pause", "--hibernate")
    awake("resume")
    script = f"mount -t tmpfs other {runtime.root}; r() {{ {' '.join(runtime.argv())} \"$@\"; }}\n"
    for id in asleep.id, awake.id:
        script += f"r session exec {id} -- true; r delete --force {id}; r session list\n"
    script += f"r session open {asleep.id} && r session close {asleep.id}"
    errors = execute("unshare", "--mount", "sh", "-c", script).stderr
    assert errors.count("does not exist") == 2, errors
    assert asleep.value("x") == "1" and awake.sh("cat file") == "kept"
    asleep("pause", "--hibernate")
    host.reboot()
    assert asleep.value("x") == "1" and awake.sh("cat file") == "kept"


def test_what_nothing_refers_to_is_cleared_away(open_session, runtime, host, bundle):
    def one_shot():
        command = runtime.spawn("sandbox", "--storage", "disk", "--", "sh", "-c", "echo; sleep 99")
        command.stdout.readline()
        return command

    open_session()
    one_shot()
    runtime.start(bundle.args("sleep", "1000"))("pause", "--hibernate")
    (host.store / "snapshots/half/memory").mkdir(parents=True)
    host.reboot(cleanly=False)
    earlier = host.stored("homes") + host.stored("hibernated") + host.stored("snapshots")
    assert len(earlier) == 4
    runtime("sandbox", "--", "true")
    assert all(path.exists() for path in earlier), "a plain start looks at none of it"

    live = one_shot()
    runtime("snapshot", "list")
    assert not any(path.exists() for path in earlier) and len(host.stored("homes")) == 1
    # With its guards, as when a cgroup is killed.
    host.kill_processes()
    live.wait()
    runtime("session", "list")
    assert host.stored("homes") == []
