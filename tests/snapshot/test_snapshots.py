"""Taking snapshots, and opening sessions and pools from them."""

import json
import os
import shutil

import pytest

from faults.injection import Injector
from harness import BUILD, execute, wait_until
from harness.images import busybox_image

# Each number is in memory and in the file, or in neither.
COUNTER = """
import os, threading
def count():
    global n
    while True:
        with turn:
            n += 1
            os.write(log, b'.')
n, turn, log = 0, threading.Lock(), os.open('log', os.O_WRONLY | os.O_CREAT)
threading.Thread(target=count).start()"""
AGREE = "with turn: same = n == os.path.getsize('log') == open('log').read().count('.') > 0\nsame"


def listed(runtime):
    result = runtime("snapshot", "list", "--json")
    return {item.pop("name"): item for item in json.loads(result.stdout)}


def library_in(tmp_path):
    library = tmp_path / "lib/libm.so"
    library.parent.mkdir()
    shutil.copy(next(path for path in open("/proc/self/maps").read().split()
                     if path.endswith("/libm.so.6")), library)
    return library


@pytest.mark.smoke
def test_sessions_from_a_snapshot_go_their_own_ways(open_session, runtime, host, storage):
    original = open_session("--preload", "import random", *storage)
    original.value("x = [1]; open('file', 'w').write('saved')")
    assert original.call("snapshot", "base").stderr == ""
    original.value("x.append(2); open('file', 'w').write('later')")

    one, other = (open_session("--snapshot", "base") for _ in range(2))
    one.value("x.append(3); open('file', 'w').write('one')")
    assert [each.value("x, open('file').read()") for each in (original, one, other)] == [
        "([1, 2], 'later')", "([1, 3], 'one')", "([1], 'saved')"]
    assert one.value("random.random()") != other.value("random.random()")
    assert one.sh("hostname") == one.id

    base = listed(runtime)["base"]
    assert (base["session"], base["memory"], base["image"]) == (original.id, True, None)
    assert 1 << 20 < base["bytes"] < 64 << 20
    assert runtime("snapshot", "list").stdout.split()[6:9] == ["base", original.id, "memory,files"]
    original.call("close")
    runtime("snapshot", "delete", "base")
    assert listed(runtime) == {} and host.stored("snapshots") == []
    other("pause", "--hibernate")
    assert other.fork().value("x, open('file').read()") == "([1], 'saved')"


def test_memory_and_disk_are_of_one_instant(open_session):
    original = open_session("--python", "--storage", "disk")
    original.value(COUNTER)
    original.call("snapshot", "busy")
    original.call("fork", "one", "two", "three")
    copies = [open_session("--snapshot", "busy"), *map(original.named, ["one", "two", "three"])]
    assert [each.value(AGREE) for each in (original, *copies)] == ["True"] * 5
    for each in copies:
        each.sh("hostname >>mine")
    assert [each.sh("cat mine") for each in copies] == [each.id for each in copies]


def test_a_fork_makes_all_of_its_copies_or_none(open_session, runtime, tmp_path, criu):
    original = open_session("--storage", "disk")
    assert "given twice" in original.fails("fork", "a", "b", "a")
    assert "already exists" in original.fails("fork", "a", original.id)
    counting = tmp_path / "criu"
    # As a zygote it would be run only once.
    counting.write_text(f"""#!/bin/sh -p
        [ -z "$RUNCAGE_ZYGOTE" ] && [ ! -e {runtime.root}/c ] && exec {criu} "$@"\n""")
    counting.chmod(0o755)
    assert "CRIU" in runtime.fails("--criu", counting, "session", "fork", original.id, *"abcd")
    assert runtime.ids() == [original.id]
    runtime("--criu", counting, "session", "fork", original.id, *"ab")
    assert runtime.ids() == ["a", "b", original.id]


def test_mistakes(open_session, runtime, tmp_path):
    session = open_session()
    session.call("snapshot", "base")
    assert "snapshot base already exists" in session.fails("snapshot", "base")
    assert "named like a container" in session.fails("snapshot", "../base")
    assert "does not exist" in session.named("nobody").fails("snapshot", "other")
    assert "snapshot other does not exist" in runtime.fails("snapshot", "delete", "other")
    assert "already exists" in session.fails("open", "--snapshot", "base")
    new = session.named("new")
    assert "snapshot other does not exist" in new.fails("open", "--snapshot", "other")
    for option in ("--env=A=b", "--image=x", "--disk=1G", "--preload=1", "--allow-host=a.test",
                   f"--mount={tmp_path}:/mnt", "--user=root", "--storage=disk"):
        refusal = f"{option.split('=')[0]} cannot go with --snapshot"
        assert refusal in new.fails("open", "--snapshot", "base", option)
    assert "taken under namespaces" in new.fails("open", "--snapshot=base", "--isolation=gvisor")
    assert refusal in runtime.fails("pool", "create", "p", "--size=1", "--snapshot=base", option)
    assert "/mnt" in open_session("--mount", f"{tmp_path}:/mnt:rw").fails("snapshot", "shared")
    assert list(listed(runtime)) == ["base"] and "new" not in runtime.ids()


def test_options_replace_the_snapshots_own(open_session, runtime, tmp_path):
    limit = "cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes || true"
    original = open_session("--max-output", "4", "--memory", "100M", "--env", "KEPT=yes",
                            "--output", tmp_path / "first")
    original.sh("echo old >old")
    original.call("snapshot", "base")
    (tmp_path / "input").write_text("given")

    plain = open_session("--snapshot", "base")
    assert plain.verdict("exec", "--", "sh", "-c", "touch new; echo $KEPT")["stdout"] == "yes\n"
    assert len(plain.verdict("exec", "--", "echo", "too much")["stdout"]) == 4
    assert "without --python" in plain.fails("eval", "1")
    assert sorted(os.listdir(tmp_path / "first")) == ["old"]
    changed = open_session("--snapshot", "base", "--max-output", "1M", "--memory", "700M",
                           "--python", "--input", tmp_path / "input", "--idle-pause", "200ms",
                           "--output", tmp_path / "second")
    assert changed.value("open('new', 'w').write(open('input').read())") == "5"
    assert os.listdir(tmp_path / "second") == ["new"]
    wait_until(lambda: changed.paused == "hibernated")
    assert changed.sh(limit) == str(700 << 20)
    assert plain.call("exec", "--max-output", "1M", "--", "sh", "-c", limit).stdout == "104857600\n"
    brief = open_session("--snapshot", "base", "--lifetime", "100ms")
    wait_until(lambda: brief.id not in runtime.ids())


def test_a_profile_holds_for_what_is_opened_from_a_snapshot(open_session, runtime, tmp_path):
    loose = runtime.under({"allowSyscalls": ["personality"]})
    open_session(using=loose).call("snapshot", "loose")
    assert '"allowSyscalls"' in runtime.fails("session", "open", "new", "--snapshot", "loose")
    open_session("--snapshot", "loose", using=loose).call("snapshot", "again")
    assert '"allowSyscalls"' in runtime.fails("session", "open", "new", "--snapshot", "again")

    open_session("--memory", "1G").call("snapshot", "plain")
    small = runtime.under({"limits": {"memory": "64M"}})
    assert '"limits"' in small.fails("session", "open", "new", "--snapshot", "plain")
    audited = runtime.under({"audit": tmp_path / "audit.jsonl"})
    open_session("--snapshot", "plain", using=audited).sh("/bin/echo watched")
    wait_until(lambda: "watched" in (tmp_path / "audit.jsonl").read_text())


def test_the_approver_is_asked_for_a_snapshot_and_for_each_session(open_session, runtime, tmp_path):
    approver, answer = tmp_path / "ask", tmp_path / "answer"
    approver.write_text(f"#!/bin/sh\ncat >>{tmp_path}/asked\nexit $(cat {answer})\n")
    approver.chmod(0o755)
    answer.write_text("0")
    original = open_session("--approve-with", approver)
    original.call("snapshot", "base")
    copy = open_session("--snapshot", "base")
    answer.write_text("1")
    assert "the snapshot was not approved" in original.fails("snapshot", "refused")
    assert "not approved" in runtime.fails("session", "open", "new", "--snapshot", "base")
    assert "not approved" in copy.call("exec", "--", "true", check=False).stderr
    asked = [json.loads(line)["action"] for line in (tmp_path / "asked").read_text().splitlines()]
    assert asked == ["start", "snapshot", "fork", "snapshot", "fork", "exec"]
    assert list(listed(runtime)) == ["base"] and "new" not in runtime.ids()


def test_the_files_come_back_where_the_memory_cannot(open_session, host, tmp_path, storage):
    library = library_in(tmp_path)
    original = open_session("--mount", f"{library.parent}:/opt/lib", "--preload", "loaded = 1",
                            *storage)
    original.value("import ctypes; gone = ctypes.CDLL('/opt/lib/libm.so')")
    original.sh("echo kept >file")
    original.call("snapshot", "base")
    original("pause", "--hibernate")
    homes = host.stored("homes")

    def open_without_memory(cause):
        copy = original.named(f"{original.id}-{len(cause)}")
        assert cause in copy.call("open", "--snapshot", "base").stderr
        return copy

    with library.open("ab") as upgraded:
        upgraded.write(b"a later version")
    changed = open_without_memory("a file has changed")
    next((host.store / "snapshots/base/memory").glob("pages-*")).write_text("")
    for each in changed, open_without_memory("truncated"), original:
        verdict = each.eval("loaded, 'gone' in dir(), open('file').read()")
        assert (verdict["result"], verdict["state_lost"]) == ("(1, False, 'kept\\n')", True)
        assert verdict["files"] == [] or each is original
    assert (homes[0] in host.stored("homes")) == ("disk" in storage)


def test_the_memory_outlasts_an_upgrade_of_runcage(open_session, runtime, host, tmp_path):
    original = open_session("--python")
    original.value("x = 42")
    original.call("snapshot", "base")
    original("pause", "--hibernate")
    (newer := tmp_path / "newer").mkdir()
    for name in "runcage", "runcage-init", "runcage-tar", "runcage-criu.so":
        shutil.copy(BUILD / name, newer)
    with (newer / "runcage-init").open("ab") as init:
        init.write(b"a later version")
    host.reboot()
    original.runtime = runtime.using(newer / "runcage")
    (copy := original.named("copy")).call("open", "--snapshot", "base")
    assert (original.value("x"), copy.value("x")) == ("42", "42")


def test_without_criu_a_snapshot_has_the_disk_alone(open_session, runtime, user):
    using, options = runtime.as_user(user), ["--python"]
    in_memory = open_session(*options, using=using)
    assert "--storage disk" in in_memory.fails("snapshot", "base")
    original = open_session(*options, "--storage", "disk", using=using)
    original.value("x = 1; open('file', 'w').write('saved')")
    assert "not its processes" in original.call("snapshot", "base").stderr
    assert original.value("open('file', 'w').write('later'); x") == "1"
    assert listed(using)["base"]["memory"] is False
    verdict = open_session("--snapshot", "base", *options, using=using).eval("open('file').read()")
    assert (verdict["result"], verdict["state_lost"]) == ("'saved'", True)
    using("snapshot", "delete", "base")


def test_a_pool_keeps_its_snapshot_and_that_its_image(open_session, make_pool, runtime, host,
                                                      tmp_path):
    runtime("image", "pull", busybox_image(tmp_path / "image"), "base")
    original = open_session("--image", "base")
    original.sh("echo saved >/file; sleep 1000 >/dev/null 2>&1 &")
    original.call("snapshot", "warm")
    original.call("close")
    assert listed(runtime)["warm"]["image"] == "base"
    assert "snapshot warm" in runtime.fails("image", "delete", "base")

    pool = make_pool(1, "--snapshot", "warm")
    assert f"in use by pool {pool.name}" in runtime.fails("snapshot", "delete", "warm")
    first = pool.claim()
    first.sh("echo first >>/file")
    first.call("close")
    pool.wait_until_full()
    host.reboot()
    second = pool.claim()
    assert second.sh("cat /file") == "saved" and "sleep" in second.programs()
    pool.wait_until_full()
    pool("delete")
    runtime("snapshot", "delete", "warm")
    assert second.sh("cat /file") == "saved"
    second.call("close")
    runtime("image", "delete", "base")


@pytest.mark.parametrize("storage", ["memory", "disk"], indirect=True)
def test_a_full_disk_gets_one_line(open_session, host, runtime, storage):
    session = open_session("--python", *storage)
    session.value("x = 1; open('file', 'w').write('.' * 30_000_000)")
    (host.store / "snapshots").mkdir(mode=0o700)
    execute("mount", "-t", "tmpfs", "-o", "mode=700,size=1M", "full", host.store / "snapshots")
    try:
        for size in "1M", "20M" if "disk" in storage else "2M":
            execute("mount", "-o", f"remount,size={size}", host.store / "snapshots")
            message, = session.fails("snapshot", "base").splitlines()
            assert "is full" in message or "No space left" in message
            assert host.stored("snapshots") == [] and session.value("x") == "1"
        execute("mount", "-o", "remount,size=200M", host.store / "snapshots")
        session.call("snapshot", "base")
    finally:
        execute("umount", host.store / "snapshots")


@pytest.mark.parametrize("verb", ["snapshot", "fork", "open"])
def test_a_killed_command_leaves_a_whole_one_or_nothing(open_session, runtime, host, verb):
    original = open_session("--storage", "disk", "--disk", "16M")
    original.sh("echo kept >file")
    original.call("snapshot", "base")
    new = original.named("new")
    injector = Injector(runtime, "session", *{
        "snapshot": ["snapshot", original.id, "new"], "fork": ["fork", original.id, "new"],
        "open": ["open", "new", "--snapshot", "base"]}[verb])

    def check_and_remove():
        runtime.snapshot.wait_for_guards()
        if (host.store / "snapshots/new").exists():
            new.call("open", "--snapshot", "new")
            runtime("snapshot", "delete", "new")
        if "new" in runtime.ids():
            assert new.sh("cat file") == "kept"
            new.call("close")
        assert original.status == "running"
        assert (len(host.stored("homes")), host.stored("hibernated/*")) == (1, [])

    def attempt(step):
        injector.run(step, "kill")
        check_and_remove()

    steps = [step for step in injector.changing_steps() if step.process == "1"]
    check_and_remove()
    injector.each(steps, 5, attempt)
