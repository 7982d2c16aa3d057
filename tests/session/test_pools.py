"""Pools of sessions and of bundles."""

import fcntl
import json
import os
import pty
import signal

import pytest

from harness import execute, is_alive, time_limits, tool, wait_until
from harness.runtime import Container, cgroup_of, unique

CONFINEMENT = """
grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp)' /proc/self/status; cat /proc/self/limits
cut -d ' ' -f 2,4 /proc/mounts | cut -d , -f 1 | sort; cut -d : -f 1 /proc/net/dev
cd /sys/fs/cgroup; cat memory.max pids.max cpu.max memory/memory.limit_in_bytes pids/pids.max \
    cpu*/cpu.cfs_quota_us 2>/dev/null | sort -u
unshare -U true 2>&1 || true"""
SERVER = ("echo warming; mkdir /tmp/www; echo hello >/tmp/www/index.html; "
          "httpd -f -v -p 8080 -h /tmp/www & "
          "until wget -qO /dev/null 127.0.0.1:8080; do :; done; touch /tmp/ready; "
          "until [ -e /tmp/go ]; do usleep 20000; done; echo serving >/dev/stdout; wait")


def test_32_claims_at_once_from_a_pool_of_8(make_pool, runtime):
    pool = make_pool(8, "--preload", "import os, random; used = []", "--memory", "200M")
    assert pool.status() == {"name": pool.name, "size": 8, "ready": 8}
    assert runtime.ids() == []
    first = pool.claim()
    pool.wait_until_full()
    sessions = [first.named(unique("claimed")) for _ in range(32)]
    claims = [runtime.spawn("pool", "claim", pool.name, session.id) for session in sessions]
    for claim in claims:
        assert (claim.communicate(timeout=300)[1], claim.returncode) == ("", 0)

    fresh = runtime("sandbox", "--memory", "200M", "--", "sh", "-c", CONFINEMENT).stdout
    assert "209715200" in fresh and "not permitted" in fresh
    own = []
    for session in sessions:
        assert session.value("used, os.listdir(), os.listdir('/tmp')") == "([], [], [])"
        draw, host = eval(session.value("used.append(1); open('mark', 'w'); open('/tmp/m', 'w');"
                                        "random.random(), os.uname().nodename"))
        # Only a session has a file of its own there, since its host name can change.
        assert session.sh(CONFINEMENT).replace("/etc/hosts ro\n", "") == fresh.rstrip("\n")
        pid = session.pid
        own.append((draw, host, pid, cgroup_of(pid, "memory"),
                    *(os.readlink(f"/proc/{pid}/ns/{kind}") for kind in ("net", "ipc", "mnt"))))
    assert all(len(set(column)) == 32 for column in zip(*own))


def test_delete_spares_what_was_claimed(make_pool, runtime):
    pool = make_pool(1, "--preload", "x = 1")
    session = pool.claim()
    assert "already exists" in runtime.fails("pool", "claim", pool.name, session.id)
    assert "already exists" in runtime.fails("pool", "create", pool.name, "--size", 1)
    assert runtime("pool", "list").stdout.split()[3:5] == [pool.name, "1"]
    pool("delete")
    assert "does not exist" in runtime.fails("pool", "claim", pool.name, "other")
    assert "does not exist" in runtime.fails("pool", "delete", pool.name)
    session("pause", "--hibernate")
    assert session.fork().value("x") == "1"


def test_a_lifetime_counts_from_the_claim(make_pool, open_session, runtime):
    for seconds in time_limits(1):
        pool = make_pool(1, "--lifetime", f"{seconds}s")
        open_session("--lifetime", f"{seconds}s")
        wait_until(lambda: not runtime.ids())
        if pool.claim().call("exec", "--", "echo", "alive", check=False).stdout == "alive\n":
            break
    wait_until(lambda: not runtime.ids())


def test_a_dead_member_is_never_handed_out(make_pool):
    pool = make_pool(2, "--preload", "x = 1")
    init, other = pool.members()
    os.kill(init, signal.SIGKILL)
    interpreter, = open(f"/proc/{other}/task/{other}/children").read().split()
    os.kill(int(interpreter), signal.SIGKILL)
    session = pool.claim()
    assert session.pid not in (init, other) and session.value("x") == "1"
    pool.wait_until_full()
    assert not {init, other} & set(pool.members())


def test_a_damaged_record_spoils_neither_a_pool_nor_a_delete(make_pool):
    pool = make_pool(1)
    member, = pool.folder.glob("ready/*")
    init, = pool.members()
    (member / "state.json").write_text("{")
    session = pool.claim()
    claimed = session.pid
    wait_until(lambda: not is_alive(init) and not member.exists(), "the member to be swept")
    (session.runtime.root / session.id / "state.json").write_text("{")
    session.delete()
    assert not is_alive(claimed)


def test_a_failed_dump_names_no_log_that_is_gone(open_session, runtime):
    connect = ("import socket; server = socket.create_server(('127.0.0.1', 0)); "
               "client = socket.create_connection(server.getsockname())")
    for message in (runtime.fails("pool", "create", "never", "--size", 1, "--preload", connect),
                    open_session("--preload", connect).fails("fork", "never")):
        assert "CRIU failed: a TCP connection" in message and ".log" not in message


def test_a_pool_outlasts_a_reboot(make_pool, runtime, tmp_path):
    """Its processes die, the state root is emptied, and the boot gets another id."""
    runtime.root.mkdir()
    execute("mount", "-t", "tmpfs", "state", runtime.root)
    (tmp_path / "input").write_text("kept")
    (tmp_path / "boot_id").write_text("another\n")
    try:
        pool = make_pool(1, "--preload", "import os; born = os.urandom(8)", "--input", "input",
                         cwd=tmp_path)
        before = pool.claim()
        born = before.value("born")
        before.call("close")
        pool.wait_until_full()
        for member in pool.folder.glob("ready/*"):
            execute(runtime.binary, "--root", member.parent, "delete", "--force", member.name)
        execute("mount", "-t", "tmpfs", "state", runtime.root)
        execute("mount", "--bind", tmp_path / "boot_id", "/proc/sys/kernel/random/boot_id")
        assert runtime("pool", "list", "--quiet").stdout.split() == [pool.name]
        after = pool.claim()
        assert after.value("born") != born and after.sh("cat input") == "kept"
        pool.wait_until_full()
        after.call("close")
        pool("delete")
    finally:
        for path in runtime.root, runtime.root, "/proc/sys/kernel/random/boot_id":
            execute("umount", "--lazy", path, check=False)


def test_a_stale_image_is_made_again(make_pool, runtime, tmp_path):
    (tmp_path / "lib").mkdir()
    library, criu = tmp_path / "lib/library", tmp_path / "criu"
    library.write_text("old")
    criu.write_text(f'#!/bin/sh -p\nexec {tool("criu")} "$@"\n')
    criu.chmod(0o755)
    pool = make_pool(1, "--mount", f"{library.parent}:/opt/lib", "--preload",
                     "import mmap, os; born = os.urandom(8)\n"
                     "mapped = mmap.mmap(os.open('/opt/lib/library', 0), 0, prot=mmap.PROT_READ)",
                     using=runtime.with_options("--criu", criu))

    def after_a_refill(code):
        pool.claim()
        pool.wait_until_full()
        session = pool.claim()
        pool.wait_until_full()
        return session.value(code)
    library.unlink()
    library.write_text("the new one")
    text, born = eval(after_a_refill("mapped[:], born"))
    assert text == b"the new one"
    criu.write_text(criu.read_text() + "# a later version\n")
    assert eval(after_a_refill("born")) != born


def test_a_server_from_a_bundle(make_pool, runtime, bundle, tmp_path):
    pool = make_pool(2, "--bundle", bundle.sh(SERVER).save(), "--ready", "/tmp/ready")
    first = runtime.detach("pool", "claim", pool.name)
    second = Container(runtime, pool.claim("--stdout", tmp_path / "out").id)
    first.sh("echo changed >/tmp/www/index.html")
    assert first.sh("wget -qO- 127.0.0.1:8080") == "changed"
    assert second.sh("touch /tmp/go; wget -qO- 127.0.0.1:8080") == "hello"
    wait_until(lambda: (tmp_path / "out").read_text() == "serving\n")
    assert "serving" not in first.wait_for_output("response:200")
    first("pause", "--hibernate")
    first("resume")
    first.sh("touch /tmp/go")
    assert "warming" not in first.wait_for_output("serving")


def test_a_reader_that_stalls_or_leaves_holds_nothing_up(make_pool, runtime, bundle):
    bundle.sh("touch /tmp/ready; until test -e /tmp/go; do sleep 0.02; done; "
              "seq 1000000 && echo done >&2; sleep 1000")
    for seconds in time_limits(3):
        bundle.config["annotations"] = {"org.runcage.timeout": f"{seconds}s"}
        pool = make_pool(2, "--bundle", bundle.save(), "--ready", "/tmp/ready")
        (stalled, stalled_end), (gone, gone_end) = os.pipe(), os.pipe()
        claimed = [runtime.detach("pool", "claim", pool.name, "--stdout", "-", stdout=end)
                   for end in (stalled_end, gone_end)]
        for fd in stalled_end, gone, gone_end:
            os.close(fd)
        for container in claimed:
            container.sh("touch /tmp/go", check=False)
        wait_until(lambda: "done" in claimed[1].output() or claimed[1].status == "stopped")
        was_in_time = "done" in claimed[1].output() and claimed[0].status == "running"
        claimed[0].wait_for("stopped")
        if was_in_time:
            break
        os.close(stalled)
    claimed[0].delete()
    assert claimed[0].output() == ""
    with open(stalled) as late:
        numbers = late.read().split()[:-1]
    assert len(numbers) > 20000 and numbers == [str(n + 1) for n in range(len(numbers))]


def test_what_cannot_be_pooled_is_refused(runtime, oci, make_bundle, tmp_path):
    def refusal(bundle, *options, using=runtime):
        return using.fails("pool", "create", "never", "--size", 1, "--bundle", bundle.save(),
                           "--ready", "/tmp/ready", *options)
    (tmp_path / "volume").mkdir()
    shared = make_bundle()
    shared.bind(tmp_path / "volume", "/data")
    assert "/data" in refusal(shared)
    assert "root.readonly" in refusal(make_bundle().writable(), using=oci)
    assert "network" in refusal(make_bundle().without_namespace("network"), using=oci)
    assert "no licence" in refusal(make_bundle().sh("echo no licence >&2"))
    assert "--timeout" in refusal(make_bundle().args("sleep", "1000"), "--timeout", "200ms")
    assert "--memory" in refusal(make_bundle(), "--memory", "1G")
    assert "--size" in runtime.fails("pool", "create", "never")
    assert "ZeroDivisionError" in runtime.fails("pool", "create", "never", "--size", 1,
                                                "--preload", "1 / 0")
    assert not list(runtime.root.glob(".pools/*"))
    runtime.assert_clean()


def test_progress_shows_on_a_terminal(make_pool):
    ours, theirs = pty.openpty()
    fcntl.fcntl(ours, fcntl.F_SETFL, os.O_NONBLOCK)
    make_pool(1, stderr=theirs)
    assert b"0 of 1 members ready" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


@pytest.mark.systemd
def test_a_claim_in_a_systemd_scope(make_pool, runtime):
    using = runtime.with_options("--systemd-cgroup")
    pool = make_pool(1, "--preload", "x = 1", "--memory", "64M", "--timeout", "2m", using=using)
    session = pool.claim()
    pool("delete")
    assert session.value("x") == "1"
    session("pause", "--hibernate")
    verdict = session.verdict("exec", "--", "tail", "/dev/zero")
    assert verdict["status"] == "oom" and verdict["cpu_ms"] and verdict["peak_memory_bytes"]
    assert session.value("x") == "1"


def test_a_bundle_with_a_user_namespace_a_cgroup_path_and_a_time_limit(make_pool, runtime, bundle):
    bundle.sh("touch /tmp/ready; exec sleep 1000").user_namespace()
    bundle.linux["cgroupsPath"] = f"/{unique('given')}"
    for seconds in time_limits(2):
        bundle.config["annotations"] = {"org.runcage.timeout": f"{seconds}s"}
        pool = make_pool(2, "--bundle", bundle.save(), "--ready", "/tmp/ready")
        first, second = pool.claim(), pool.claim()
        seen = [each("exec", "cat", "/proc/self/uid_map", check=False).stdout
                for each in (first, second)]
        first.wait_for("stopped")
        if all(seen) and pool.claim().status == "running":
            break
    assert "100000" in seen[0]
    cgroups = [json.loads((runtime.root / each.id / "state.json").read_text())["cgroup"]
               for each in (first, second)]
    paths = [{folder["path"] for folder in cgroup["directories"]} for cgroup in cgroups]
    assert paths[0] and not paths[0] & paths[1]


def test_a_killed_create_can_be_repeated(runtime, tidy):
    create = runtime.spawn("pool", "create", "again", "--size", 1, "--preload", "while True: pass")
    wait_until(lambda: "python3" in runtime.snapshot.added_processes())
    create.kill()
    wait_until(lambda: not runtime.ids())
    runtime("pool", "create", "again", "--size", 1)


def test_a_delete_amid_claims_spares_those_that_succeed(make_pool, runtime):
    pool = make_pool(3)
    claims = {f"c{n}": runtime.spawn("pool", "claim", pool.name, f"c{n}") for n in range(6)}
    wait_until(runtime.ids)
    pool("delete")
    claimed = [id for id, claim in claims.items() if claim.wait(120) == 0]
    assert claimed == runtime.ids()
    for id in claimed:
        runtime("session", "exec", id, "--", "true")


def test_the_root_of_a_member_stays_in_the_cache(make_pool, runtime):
    pool = make_pool(1)
    member, = pool.members()
    for number in range(20):
        runtime("sandbox", "--mount", f"/usr/bin:/other{number}", "--", "true")
    assert len(list(runtime.root.glob(".sandbox-roots/*"))) < 20
    session = pool.claim()
    assert (session.pid, session.sh("whoami")) == (member, "sandbox")
