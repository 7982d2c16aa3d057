"""The audit log: what it shows, and that nothing runs without it."""

import json
import os
import resource

import pytest

from harness import execute, probe


@pytest.fixture
def audited(runtime, log):
    return runtime.under({"audit": log})


def changes(log):
    return {(line["change"], line["path"]) for line in log.lines("file")}


@pytest.mark.in_vm
def test_the_life_of_a_container(audited, log, bundle):
    script = "/bin/echo 'a b' ''; echo x >/tmp/made; /bin/mount -t tmpfs x /tmp; exit 3"
    assert audited.run(bundle.sh(script), id="life", check=False).returncode == 3
    lines = log.lines()
    assert {line["id"] for line in lines} == {"life"}
    assert (lines[0]["event"], lines[-1]["event"], lines[-1]["exit_code"]) == ("start", "exit", 3)
    assert [line["argv"] for line in log.lines("exec")] == [
        ["sh", "-c", script], ["/bin/echo", "a b", ""], ["/bin/mount", "-t", "tmpfs", "x", "/tmp"]]
    assert {line["syscall"] for line in log.lines("syscall_denied")} == {"mount"}
    assert {path for _, path in changes(log)} == {"/tmp/made"}
    assert log.path.stat().st_mode & 0o777 == 0o600
    audited.assert_clean()


def test_a_detached_container_and_its_neighbour(audited, runtime, log, bundle, make_bundle):
    container = audited.start(bundle.sh("until [ -e /tmp/end ]; do sleep 0.1; done; exit 4"))
    runtime.sh(make_bundle(), "/bin/echo neighbour")
    container("pause", "--freeze")
    container("resume")
    container("exec", "touch", "/tmp/end")
    assert log.wait_for("exit")[0]["exit_code"] in (4, None)  # Linux before 6.15 may not tell
    assert log.lines("exec", argv=["touch", "/tmp/end"])
    assert log.lines("pause", way="frozen") and log.lines("resume")
    assert "neighbour" not in log.path.read_text()


def test_odd_arguments_stay_text(audited, log, bundle):
    forged = '"]}\n{"time":"0","id":"x","event":"exit"}\n\x1b[2J'
    script = """env -i /bin/true "$0"; /bin/true "$(printf '\\377')" $(seq 2000)
                /bin/true $(seq 20000); touch "/tmp/$0"; exec -a disguise /bin/true"""
    audited.run(bundle.args("sh", "-c", script, forged), check=False)
    plain, many, cut = [line for line in log.lines("exec") if line["argv"][0] == "/bin/true"]
    assert plain["argv"] == ["/bin/true", forged] and "truncated" not in plain
    assert many["argv"][1:] == ["\ufffd", *map(str, range(1, 2001))] and "truncated" not in many
    assert cut["truncated"] and cut["argv"][1] == "1" and cut["argv"][-1] == "20000"
    assert log.lines("exec", argv=["disguise"], name="true")
    assert log.lines("file", path=f"/tmp/{forged}")
    assert len(log.lines("exit")) == 1 and "\x1b" not in log.path.read_text()


def test_changes_to_files(audited, log, bundle, tmp_path):
    volume = tmp_path / "volume"
    (volume / "old/deep").mkdir(parents=True)
    for name in "old/deep/edited", "removed", "renamed", "read", "linked":
        (volume / name).write_text("x")
    audited.sh(bundle.bind(volume, "/my data"), """
        cd '/my data'; echo y >>old/deep/edited; rm removed; mv renamed old/new; cat read
        chmod 600 linked; mkdir -p /tmp/a/b/c; echo z >/tmp/a/b/c/d; echo >/dev/shm/s >/dev/null
        ln -s /bin /tmp/link""")
    assert changes(log) - {("written", "/tmp/a/b/c/d"), ("written", "/dev/shm/s")} == {
        ("written", "/my data/old/deep/edited"), ("deleted", "/my data/removed"),
        ("moved_from", "/my data/renamed"), ("moved_to", "/my data/old/new"),
        ("attributes", "/my data/linked"), ("created", "/tmp/link"), ("created", "/dev/shm/s"),
        *(("created", path) for path in ("/tmp/a", "/tmp/a/b", "/tmp/a/b/c", "/tmp/a/b/c/d"))}


def test_a_change_beyond_the_watches_is_found_at_the_end(audited, log, bundle, tmp_path):
    volume = tmp_path / "volume"
    volume.mkdir()
    execute("mount", "-t", "tmpfs", "tmpfs", volume)
    try:
        for number in range(12000):
            (volume / str(number)).mkdir()
        audited.sh(bundle.bind(volume, "/v"), "for n in $(seq 0 100 11999); do echo >/v/$n/f; done")
    finally:
        execute("umount", volume)
    assert log.lines("limit", limit="audit_watches") and log.lines("file", change="found_changed")
    assert {path for _, path in changes(log)} == {f"/v/{n}/f" for n in range(0, 12000, 100)}


def test_a_flood_is_counted_and_hides_nothing_else(audited, log, bundle):
    audited.sh(bundle.install(probe("denied_calls")), "denied_calls 200000; /bin/echo after")
    assert len(log.lines("syscall_denied")) + log.left_out("syscall_denied") == 200000
    assert log.path.stat().st_size < 4 << 20
    assert log.lines("exec", argv=["/bin/echo", "after"])


def test_every_execution_of_a_burst_is_there(audited, log, bundle):
    audited.sh(bundle, "for n in $(seq 500); do /bin/true $n; done")
    assert [line["argv"][1] for line in log.lines("exec", name="true")] == [
        str(number) for number in range(1, 501)]


@pytest.mark.parametrize("limit, value, name, script", [
    ("memory", "16M", "memory", "tail /dev/zero"),
    ("pids", 8, "pids", "for n in $(seq 20); do sleep 9 & done"),
    ("disk", "1M", "disk", "cat /dev/zero >/tmp/f"),
    ("fileSize", "1M", "file_size", "cat /dev/zero >/tmp/f"),
    ("timeout", "200ms", "timeout", "sleep 600"),
])
def test_a_limit_is_logged(runtime, log, bundle, limit, value, name, script):
    runtime.under({"audit": log, "limits": {limit: value}}).run(bundle.sh(script), check=False)
    assert {line["limit"] for line in log.lines("limit")} == {name}


def test_connections_of_a_networked_container(runtime, site, log, bundle):
    script = f"wget -qO- {site.address}/hello"
    networked = runtime.under({"extends": "networked", "audit": log})
    assert networked.sh(bundle.namespace("network", site.namespace), script) == "hello"
    assert log.connections() == {(site.address, 80, True)}


def test_a_sandbox(runtime, log, tmp_path):
    (tmp_path / "given").write_text("x")
    result = runtime("sandbox", "--json", "--audit", log.path.name, "--input", "given", "--timeout",
                     2, "--", "sh", "-c", "cp given made; unshare -U; sleep 600", cwd=tmp_path,
                     check=False)
    assert json.loads(result.stdout)["denied_syscalls"] == ["unshare"]
    assert log.lines("exec", argv=["cp", "given", "made"])
    assert log.lines("syscall_denied", syscall="unshare")
    assert {path for _, path in changes(log)} == {"/workspace/made"}
    assert [line["limit"] for line in log.lines("limit")] == ["timeout"]
    assert log.lines()[-1]["exit_code"] == 124
    runtime.assert_clean()


def test_a_sandboxs_limit_is_logged_once(runtime, log):
    runtime("sandbox", "--audit", log, "--memory", "32M", "tail", "/dev/zero", check=False)
    assert [line["limit"] for line in log.lines("limit")] == ["memory"]


def test_a_mapped_address_is_logged_as_ipv4(runtime, site, log):
    runtime("sandbox", "--audit", log, "python3", "-c", f"""import socket
socket.socket(socket.AF_INET6).connect_ex(("::ffff:{site.address}", 80))""")
    assert log.connections() == {(site.address, 80, False)}


@pytest.mark.parametrize("path, words", [
    ("missing/log", "No such file"), (".", "Is a directory"), ("/dev/null", "not a regular file")])
def test_without_its_log_a_container_does_not_start(runtime, bundle, tmp_path, path, words):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/v").sh("touch /v/ran")
    assert words in runtime.under({"audit": tmp_path / path}).refuses(bundle)
    assert not (tmp_path / "volume/ran").exists()


@pytest.fixture
def volume(tmp_path):
    """A folder to mount, with links into it and through it."""
    volume = tmp_path / "volume"
    (volume / "logs").mkdir(parents=True)
    (tmp_path / "into").symlink_to(volume / "logs")
    (tmp_path / "dangling").symlink_to("volume/logs/log")
    (tmp_path / "twice").symlink_to("dangling")
    (volume / "out").symlink_to(tmp_path)
    (volume / "hop").symlink_to("../log")
    (tmp_path / "through").symlink_to(volume / "hop")
    return volume


@pytest.mark.parametrize("name", ["volume/logs/log", "into/log", "volume/out/log", "dangling",
                                  "twice", "through", "into/../log"])
def test_a_log_within_the_workloads_reach_is_refused(runtime, make_bundle, volume, name):
    path = volume.parent / name
    audited = runtime.under({"audit": path})
    assert "through its /v;" in audited.refuses(make_bundle().bind(volume, "/v"))
    assert "through its /v;" in runtime.fails("sandbox", "--audit", path,
                                              "--mount", f"{volume}:/v:rw", "true")
    assert "through --output" in runtime.fails("sandbox", "--audit", path,
                                               "--output", volume, "true")
    assert not path.exists()
    audited.run(make_bundle().bind(volume, "/v", "ro"))
    assert '"exit"' in path.read_text()


def test_a_link_to_a_log_out_of_reach_is_followed(runtime, log, volume, tmp_path):
    (tmp_path / "link").symlink_to(log.path)
    runtime("sandbox", "--audit", tmp_path / "link", "--mount", f"{volume}:/v:rw",
            "--output", volume, "true")
    assert log.lines("exit")


def test_a_log_with_a_hard_link_is_refused(runtime, audited, log, bundle, volume):
    log.path.touch()
    os.link(log.path, volume / "second")
    assert "hard link" in audited.refuses(bundle.bind(volume, "/v"))
    assert "hard link" in runtime.fails("sandbox", "--audit", log,
                                        "--mount", f"{volume}:/v:rw", "true")
    (volume / "second").unlink()
    audited.run(bundle)


def test_a_log_in_a_hosts_bind_of_a_part_of_a_volume_is_refused(runtime, volume, tmp_path):
    alias = tmp_path / "alias"
    alias.mkdir()

    def sandbox(mode):
        return execute("unshare", "-m", "sh", "-c", 'mount --bind "$1" "$2"; shift 2; exec "$@"',
                       "sh", volume / "logs", alias,
                       *runtime.argv("sandbox", "--audit", alias / "log",
                                     "--mount", f"{volume}:/v:{mode}", "true"), check=False)

    assert "through its /v;" in sandbox("rw").stderr
    assert sandbox("ro").returncode == 0


def test_a_log_that_is_also_a_stream_is_refused(runtime, audited, log, bundle):
    detached = "run", "--detach", "--bundle", bundle.save(), "c"
    with log.path.open("a") as stream:
        assert "its output" in audited.fails(*detached, stdout=stream)
        assert "its output" in audited.fails("run", "--bundle", bundle.path, "c", stdout=stream)
        assert "its output" in runtime.fails("sandbox", "--audit", log, "echo", stdout=stream)
    with log.path.open() as stream:
        assert "its descriptor 0" in audited.fails(*detached, stdin=stream)
    assert log.path.read_text() == ""


def test_an_ordinary_user_appends_to_a_log(runtime, log, user, bundle):
    log.path = user.home / "audit.jsonl"
    audited = runtime.as_user(user).under({"audit": log})
    for _ in range(2):
        audited("sandbox", "true")
    bundle.args("true").rootless(user)
    for ids in "uidMappings", "gidMappings":
        bundle.linux[ids] = [{"containerID": 0, "hostID": user.subordinate_start, "size": 2000}]
    for uid in 0, 1000:
        bundle.process["user"] = {"uid": uid, "gid": uid}
        audited.run(bundle)
    assert len(log.lines("start")) == 4


def test_a_log_that_cannot_be_written_ends_the_container(audited, log, bundle):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, resource.RLIM_INFINITY))

    bundle.sh("while :; do /bin/true $(seq 200); done")
    assert audited.run(bundle, preexec_fn=limit_file_size, check=False).returncode == 137
    assert log.path.stat().st_size == 1 << 16
    audited.assert_clean()


def test_as_an_ordinary_user(runtime, site, log, user):
    log.path = user.home / "audit.jsonl"
    script = (f"env echo 'a b'; echo >made; unshare -U; curl -s allowed.test/hello;"
              f" curl -s allowed.test:8080; curl -s {site.address}; exit 3")
    result = runtime.as_user(user)(
        "sandbox", "--audit", log, "--allow-host", "allowed.test", "--allow-private", site.range,
        "--", "sh", "-c", script, check=False)
    assert (result.returncode, result.stdout) == (3, "a b\nhello\n"), result
    assert [line["argv"] for line in log.lines("exec")][1:4] == [
        ["sh", "-c", script], ["env", "echo", "a b"], ["echo", "a b"]]
    assert log.lines("syscall_denied", syscall="unshare") and "not permitted" in result.stderr
    assert log.lines("file", path="/workspace/made") and log.lines("exit", exit_code=3)
    assert log.connections() == {
        ("allowed.test", 80, True), ("allowed.test", 8080, False), (site.address, 80, False)}
    runtime.assert_clean()


def test_an_ordinary_users_datagram_from_a_thread(runtime, log, user):
    log.path = user.home / "datagram.jsonl"
    runtime.as_user(user)("sandbox", "--audit", log, "--allow-host", "a.test", "python3", "-c", """
import socket, threading
threading.Thread(target=socket.socket(type=socket.SOCK_DGRAM).connect,
                 args=[("a.test", 443)]).start()""")
    assert log.connections(protocol="udp") == {("a.test", 443, False)}


def test_an_ordinary_users_exec(runtime, log, user, bundle):
    log.path = user.home / "audit.jsonl"
    bundle.rootless(user).args("sleep", 600)
    container = runtime.as_user(user).under({"audit": log}).start(bundle)
    container.sh("/bin/true inner; true")
    container.delete()
    assert [line["argv"] for line in log.lines("exec")] == [
        ["sleep", "600"], ["sh", "-c", "/bin/true inner; true"], ["/bin/true", "inner"]]
    unfiltered = runtime.as_user(user).under({"extends": "oci", "audit": log})
    assert "needs a hardened profile" in unfiltered.refuses(bundle)
