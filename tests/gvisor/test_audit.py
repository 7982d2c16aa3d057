"""The audit log under gVisor, which comes from its trace points."""

import contextlib
import json
import os
import signal

import pytest

from harness import probe
from harness.audit import AuditLog
from harness.site import Site, local_server

SANDBOX = ["sandbox", "--isolation", "gvisor"]
# 192.0.2.1 is no host's, and the sandbox has no route.
WORK = """
/bin/echo 'a b' ''; echo x >made; mkdir d; echo y >>made; chmod 600 made
mv made moved; rm moved; ln -s /bin /tmp/link; echo >/var/tmp/s; touch /usr/x
cd /etc; echo >y; python3 -c '
import ctypes, socket
ctypes.CDLL(None).acct(None)
socket.socket().connect_ex(("192.0.2.1", 80))
socket.socket().connect_ex(("127.0.0.1", 80))
socket.socket(socket.AF_INET6, socket.SOCK_DGRAM).connect_ex(("::ffff:192.0.2.1", 53))'
exit 3"""


@pytest.fixture
def log(tmp_path):
    return AuditLog(tmp_path / "audit.jsonl")


@pytest.fixture
def audited(runtime, log):
    return runtime.under({"isolation": "gvisor", "audit": log})


def programs(log, **fields):
    return [line["argv"] for line in log.lines("exec", **fields)]


def by_event(log):
    """Without what differs from run to run."""
    found = {}
    for line in log.lines():
        found.setdefault(line["event"], []).append(
            {key: line[key] for key in line.keys() - {"time", "id", "bundle", "rules"}})
    return found


@pytest.mark.smoke
def test_a_sandboxs_log_is_as_in_the_other_tier(runtime, log, tmp_path):
    usual = AuditLog(tmp_path / "usual.jsonl")
    runtime("sandbox", "--audit", usual, "sh", "-c", WORK, check=False)
    result = runtime(*SANDBOX, "--json", "--audit", log, "sh", "-c", WORK, check=False)
    assert json.loads(result.stdout)["exit_code"] == 3
    assert by_event(log).keys() == {
        "start", "exec", "file", "write_denied", "syscall_denied", "connect", "exit"}
    for event, lines in by_event(usual).items():
        assert by_event(log)[event] == lines
    runtime.assert_clean()


def test_egress_is_logged_once(runtime, log, tmp_path):
    site = Site(tmp_path / "site")
    with contextlib.closing(site), site.as_resolver(), local_server() as port:
        result = runtime(*SANDBOX, "--audit", log, "--allow-host", "allowed.test",
                         "--allow-host", f"localhost:{port}", "--allow-private", site.range,
                         "--allow-private", "127.0.0.1", "sh", "-c", f"""
            curl -s allowed.test:8080 other.test {site.address} allowed.test/hello
            curl -s localhost:{port}""")
    assert result.stdout == "hello\nlocal"
    found = [(line["host"], line["port"], line["allowed"]) for line in log.lines("connect")]
    # A name is looked up for each kind of address.
    assert ("other.test", None, False) in found
    assert sorted(each for each in found if each[1]) == [
        (site.address, 80, False), ("allowed.test", 80, True), ("allowed.test", 8080, False),
        ("localhost", port, True)]


def test_a_root_on_disk(runtime, log):
    runtime(*SANDBOX, "--audit", log, "--storage", "disk", "sh", "-c", "echo >made; mv made moved")
    assert [(line["change"], line["path"]) for line in log.lines("file")] == [
        ("created", "/workspace/made"), ("moved_from", "/workspace/made"),
        ("moved_to", "/workspace/moved")]


def test_a_bundle_and_an_exec(runtime, log, bundle):
    audited = runtime.under({"extends": "oci", "isolation": "gvisor", "audit": log})
    (bundle.rootfs / "old").touch()
    container = audited.start(bundle.writable().args("sleep", 600))
    script = "/bin/chown 1 /bin; echo x >>/old"
    container.sh(script)
    log.wait_for("file", path="/old", change="written")
    container("pause", "--freeze")
    assert programs(log) == [["sleep", "600"], ["sh", "-c", script], ["/bin/chown", "1", "/bin"]]
    assert {line["path"] for line in log.lines("file")} == {"/old"}
    assert log.lines("capability_denied", capability="CAP_CHOWN", name="chown")
    container("resume")
    container.delete()
    assert [line["event"] for line in log.lines()][-3:] == ["pause", "resume", "exit"]
    audited.assert_clean()


def test_what_gvisor_cannot_send_still_has_a_line(audited, log, bundle):
    forged = '"]}\n{"time":"0","id":"x","event":"exit"}\n\x1b[2J'
    audited.run(bundle.args("sh", "-c", """
        odd=$(printf '\\377'); big=$(printf %100000s)
        /bin/true "$0"; A=$odd /bin/true odd; A=$big B=$big C=$big /bin/true big
        /bin/true $(seq 20000); /bin/true $odd; /bin/true "$big" "$big" "$big"
        echo >/$odd; /bin/missing; /bin/true last""", forged))
    lines = [line for line in log.lines("exec")[1:] if line["name"] in ("true", None)]
    plain, odd, big, cut, *unknown, last = lines
    assert [line["argv"][1] for line in (plain, odd, big, last)] == [forged, "odd", "big", "last"]
    assert cut["truncated"] and cut["argv"][1] == "1" and cut["argv"][-1] == "20000"
    assert [(line["argv"], line["truncated"]) for line in unknown] == [([], True)] * 2
    assert log.left_out("report") == 3
    assert [(line["path"], line["name"]) for line in log.lines("write_denied")] == [(None, "sh")]
    assert len(log.lines("exit")) == 1 and "\x1b" not in log.path.read_text()


def test_a_flood_is_counted_to_the_last_call(audited, log, bundle):
    audited.sh(bundle.install(probe("denied_calls")), "denied_calls 20000; /bin/echo after")
    assert log.left_out("syscall_denied") > 0 and log.left_out("report") == 0
    assert len(log.lines("syscall_denied")) + log.left_out("syscall_denied") == 20000
    assert log.lines("exec", argv=["/bin/echo", "after"])


def test_the_reader_has_no_privileges_and_its_death_ends_the_container(audited, log, bundle):
    container = audited.start(bundle.args("sleep", 600))
    reader = audited.snapshot.added_processes()["runcage-audit"]
    with open(f"/proc/{reader}/status") as status:
        facts = {line.split()[0]: line.split()[1:] for line in status}
    assert (facts["Uid:"], facts["CapPrm:"], facts["Seccomp:"]) == (
        ["65534"] * 4, ["0" * 16], ["2"])
    os.kill(reader, signal.SIGKILL)
    container.wait_for("stopped")
    assert log.wait_for("exit")[0]["reason"] == "the audit could not go on: runcage-audit died"
    container.delete()
    audited.assert_clean()


def test_a_broken_report_ends_the_container(runtime, log, bundle, wrap_runsc):
    wrap_runsc("""exec python3 -c '
import signal, socket
sink = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
sink.connect("/run/sink")
sink.send(b"hello")
sink.recv(100)
sink.send(bytes([8, 0, 3, 0, 0, 0, 0, 0, 255]))
signal.pause()'""")
    audited = runtime.under({"isolation": "gvisor", "audit": log})
    assert audited.run(bundle, check=False).returncode != 0
    assert log.lines("exit")[0]["reason"].endswith("gVisor sent a broken report")
    audited.assert_clean()


def test_a_sessions_log_goes_on_after_gvisor_was_killed(runtime, log):
    runtime("session", "open", "s", "--isolation", "gvisor", "--audit", log, "--memory", "128M")
    runtime("session", "exec", "s", "--", "tail", "/dev/zero", check=False)
    runtime("session", "exec", "s", "--", "touch", "after")
    runtime("session", "close", "s")
    assert programs(log) == [["/.runcage-init"], ["tail", "/dev/zero"],
                             ["/.runcage-init"], ["touch", "after"]]
    assert log.lines("limit", limit="memory") and log.lines("file", path="/workspace/after")
    runtime.assert_clean()


def test_the_log_goes_on_after_a_hibernation_and_in_a_fork(runtime, log):
    runtime("session", "open", "s", "--isolation", "gvisor", "--audit", log)
    runtime("pause", "--hibernate", "s")
    runtime("session", "exec", "s", "--", "mkdir", "woken")
    runtime("session", "fork", "s", "copy")
    for name in "copy", "s":
        runtime("session", "exec", name, "--", "mkdir", name)
        runtime("session", "close", name)
    story = [line.get("argv", line["event"]) for line in log.lines(id="s") if "path" not in line]
    assert story == [
        "start", ["/.runcage-init"], "pause", "resume", ["mkdir", "woken"], ["mkdir", "s"], "exit"]
    assert programs(log, id="copy") == [["mkdir", "copy"]]
    assert [(line["id"], line["path"]) for line in log.lines("file")] == [
        ("s", "/workspace/woken"), ("copy", "/workspace/copy"), ("s", "/workspace/s")]
    runtime.assert_clean()


def test_a_pools_member_is_logged_under_the_id_of_its_claim(runtime, log):
    runtime("pool", "create", "p", "--size", 1, "--isolation", "gvisor", "--audit", log)
    runtime("pool", "claim", "p", "mine")
    runtime("session", "exec", "mine", "--", "touch", "claimed")
    runtime("session", "close", "mine")
    runtime("pool", "delete", "p")
    assert programs(log, id="mine") == [["touch", "claimed"]]
    assert log.lines("file", id="mine", path="/workspace/claimed")
    runtime.assert_clean()


def test_refusals(runtime, log, bundle, tmp_path):
    assert "through its /v;" in runtime.fails(
        *SANDBOX, "--audit", log, "--mount", f"{tmp_path}:/v:rw", "true")
    dry = runtime.under({"isolation": "gvisor", "audit": log, "enforce": False})
    assert "gvisor does not support a dry run" in dry.refuses(bundle)
    assert not log.path.exists()
