"""The writable space on disk: its bound, its copies, and a host that runs out of room."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from harness import execute, tool, wait_until
from harness.audit import AuditLog
from harness.images import file

STORE = Path("/var/lib/runcage")
MIB = 1 << 20


def fill(mebibytes, name="big"):
    return f"dd if=/dev/zero of={name} bs=1M count={mebibytes} 2>/dev/null"


def test_files_on_disk_are_not_memory(sandbox, image):
    def status(storage):
        return sandbox.verdict("--image", image, "--storage", storage, "--memory", "32M", "--disk",
                               "1G", "--", "sh", "-c", f"exec {fill(100, '/big')}")["status"]
    assert (status("disk"), status("memory")) == ("exited", "oom")


@pytest.mark.parametrize("storage", ["disk", "memory"])
@pytest.mark.parametrize("size", [1, 24])
def test_the_bound_is_hard_and_covers_the_whole_root(sandbox, image, storage, size):
    options = "--image", image, "--storage", storage, "--disk", f"{size}M", "--", "sh", "-c"
    fits = sandbox.verdict(*options, f"head -c {size * MIB * 3 // 4} /dev/zero > /etc/big")
    assert (fits["exit_code"], fits["limits_hit"], fits["unenforced"]) == (0, [], [])
    over = sandbox.verdict(
        *options, "cat /dev/zero > /etc/big; cat /dev/zero > /tmp/big; cat /*/big | wc -c")
    assert (over["limits_hit"], "No space left" in over["stderr"]) == (["disk"], True)
    assert size * MIB * 3 // 4 < int(over["stdout"]) <= size * MIB


def test_the_number_of_files_is_bounded(sandbox, image):
    verdict = sandbox.verdict(
        "--image", image, "--disk", "1M", "--", "sh", "-c",
        "mkdir /many; cd /many; seq 9000 | xargs touch 2>/dev/null; ls | wc -l")
    assert 4000 < int(verdict["stdout"]) < 5000
    assert verdict["limits_hit"] == ["disk"]


def test_the_defaults_on_disk(sandbox, image):
    free, file_size = sandbox.sh("stat -f -c %a /; ulimit -f", "--image", image).split()
    assert int(file_size) * 512 == 10 << 30
    assert round(int(free) * 4096 / (1 << 30)) == 10


def test_a_profiles_own_size_holds_on_disk(sandbox, runtime, image):
    sandbox.runtime = runtime.under({"limits": {"disk": "16M"}})
    assert round(int(sandbox.sh("stat -f -c %a /", "--image", image)) * 4096 / MIB) == 16


def test_file_size_on_disk(sandbox, image):
    verdict = sandbox.verdict("--image", image, "--file-size", "1M", "--", "sh", "-c",
                              "trap '' XFSZ; cat /dev/zero > /opt.big; true")
    assert verdict["limits_hit"] == ["file_size"]


def test_the_hosts_programs_with_a_disk(anyones_sandbox):
    script = f"""for folder in . ~ /tmp /var/tmp /run; do touch $folder/x; done; {fill(300)}
                 touch /usr/x 2>/dev/null || python3 -c 'import os; print(os.getuid(), end=" ")'
                 stat -c %s big"""
    assert anyones_sandbox.sh(script, "--storage", "disk") == f"65532 {300 * MIB}"


def test_an_ordinary_user_is_told_that_nothing_bounds_it(users_sandbox, image):
    verdict = users_sandbox.verdict("--image", image, "--disk", "1M", "--", "sh", "-c", fill(4))
    assert (verdict["exit_code"], "disk" in verdict["unenforced"]) == (0, True)
    assert "--disk is not enforced" in verdict["warnings"]
    assert "needs root" in users_sandbox.refuses("--image", image, "--storage", "memory", "true")


def test_an_ordinary_user_with_no_subordinate_ids(users_sandbox, make_image, tmp_path):
    (tmp_path / "none").touch()
    execute("mount", "--bind", tmp_path / "none", "/etc/subuid")
    try:
        script = "id -u; touch /new; chown 5 /new 2>/dev/null || echo refused"
        for user, uid in ("root", 0), ("agent", 1000):
            image = make_image([file("owned", owner=(7, 7))])
            assert users_sandbox.sh(script, "--image", image, "--user", user) == f"{uid}\nrefused"
    finally:
        execute("umount", "/etc/subuid")


def test_a_tree_that_is_hard_to_remove_goes_too(anyones_sandbox, image):
    anyones_sandbox.sh("""mkdir closed; touch closed/f; chown -R agent closed; chmod 0 closed
                          mkdir -p $(yes d | head -400 | tr '\\n' /)""", "--image", image)


def test_a_disk_stays_through_a_hibernation_and_is_not_in_its_image(open_session, runtime, image):
    session = open_session("--image", image, "--memory", "64M")
    session.sh(f"{fill(100)}; rm /bin/vi; chown agent big")
    session.rest()
    dump = json.loads(
        (runtime.root / session.id / "state.json").read_text())["hibernation"]["image"]
    assert int(execute("du", "-sm", dump).stdout.split()[0]) < 10
    assert session.sh("stat -c '%s %U' big; test ! -e /bin/vi") == f"{100 * MIB} agent"


@pytest.mark.parametrize("who", ["namespaces", "gvisor", "user"])
def test_a_session_that_has_stopped_goes_on_with_its_disk(open_session, runtime, user, monkeypatch,
                                                          who):
    monkeypatch.setenv("PATH", f"{tool('runsc').parent}:{os.environ['PATH']}")
    how = {"using": runtime.as_user(user)} if who == "user" else {}
    tier = ["--isolation", "gvisor"] if who == "gvisor" else []
    session, in_memory = open_session("--storage", "disk", "--python", *tier,
                                      **how), open_session(*tier, **how)
    session.value("x = open('work', 'w').write('kept')")
    for each in session, in_memory:
        each("kill", "KILL")
        each.wait_for("stopped")
    assert "is stopped" in in_memory.fails("exec", "--", "true")
    verdict = session.eval("open('work').read()")
    assert (verdict["result"], verdict["state_lost"]) == ("'kept'", True)
    assert "the session had stopped, and goes on with its files" in verdict["warnings"]


@pytest.mark.parametrize("script, left", [("true", "app"), ("echo x > app", "app app.moved")])
def test_it_starts_again_without_its_working_folder(open_session, make_image, script, left):
    session = open_session("--image", make_image(WorkingDir="/tmp/app", User="agent"))
    session.sh(f"cd /tmp; rmdir app; {script}")
    session("kill", "KILL")
    session.wait_for("stopped")
    assert session.sh("touch made; pwd; echo $(ls /tmp)") == f"/tmp/app\n{left}"


@pytest.mark.parametrize("end", [("session", "close"), ("delete", "--force")])
def test_no_call_starts_a_session_again_that_is_being_closed(open_session, runtime, image, end):
    for _ in range(3):
        session = open_session("--image", image)
        callers = [session.spawn("exec", "--", "sleep", "0.01") for _ in range(6)]
        runtime(*end, session.id)
        for caller in callers:
            caller.wait()
        assert runtime.ids() == []


def test_shared_memory_alone_cannot_take_all_of_the_memory(open_session, image):
    session = open_session("--image", image, "--memory", "64M")
    assert session.sh(
        "cat /dev/zero 2>/dev/null > /dev/shm/big || du -m /dev/shm/big").split()[0] == "32"


def test_watches_and_databases_on_a_disk_go_on_after_a_hibernation_and_a_fork(open_session):
    session = open_session("--storage", "disk", "--python")
    session.value("""import ctypes, os, sqlite3
libc = ctypes.CDLL(None); watches = libc.inotify_init(); os.makedirs("src/deep")
libc.inotify_add_watch(watches, b"src/deep", 0x100)
db = sqlite3.connect("db"); db.execute("create table t(a)"); db.commit()""")
    session.rest()
    for each in session.fork(), session:
        assert each.value("""open("src/deep/made", "w").close()
db.execute("insert into t values(1)"); db.commit()
rows = db.execute("select count(*) from t").fetchone()
os.read(watches, 99)[16:20], rows""") == "(b'made', (1,))"


@pytest.mark.parametrize("storage", ["disk", "memory"])
def test_copies_have_disks_of_their_own(open_session, make_pool, image, folder, storage):
    (folder / "file").write_text("first\n")
    options = "--image", image, "--storage", storage, "--disk", "32M", "--input", folder / "file"
    session, pool = open_session(*options), make_pool(2, *options)
    session.sh("rm -r /home; mkdir /home; chown agent /home")
    fork = session.fork()
    assert fork.sh("ls /home; stat -c %U /home") == "agent"
    sessions = [session, fork, pool.claim(), pool.claim()]
    for each in sessions:
        each.sh(f"echo {each.id} >> file")
    for each in sessions:
        assert each.sh("cat file") == f"first\n{each.id}"
        assert each.verdict("exec", "--", "sh", "-c",
                            "cat /dev/zero > /big")["limits_hit"] == ["disk"]


def test_the_audit_log_has_what_changed_on_the_root(sandbox, image, tmp_path):
    log = AuditLog(tmp_path / "audit.log")
    sandbox.sh("echo x > /etc/new; echo x >> /etc/passwd; rm /bin/vi", "--image", image, "--audit",
               log)
    assert {line["path"] for line in log.lines("file")} == {"/etc/new", "/etc/passwd", "/bin/vi"}


def test_either_tier_has_an_image_and_a_bounded_disk(tier, open_session, image):
    session = open_session("--image", image, "--disk", "16M")
    assert session.sh(
        "touch /etc/f; chown agent /etc/f; rm /bin/vi; stat -c %U /etc/f; id -u") == "agent\n0"
    session.rest()
    verdict = session.verdict("exec", "--", "sh", "-c", "echo x > new; cat /dev/zero > /etc/f")
    assert (verdict["limits_hit"], verdict["files"]) == (["disk"], [{"path": "new", "bytes": 2}])


@pytest.fixture
def small_store(tmp_path):
    """The store, on a disk of 256 MiB."""
    execute("truncate", "--size", "256M", tmp_path / "host")
    execute("mke2fs", "-q", "-t", "ext4", "-m", "0", "-b", "4096", tmp_path / "host")
    execute("mount", "-o", "loop", tmp_path / "host", STORE)
    yield
    execute("umount", "--lazy", STORE)


def leave_free(mebibytes):
    space = os.statvfs(STORE)
    execute("fallocate", "--length", space.f_bavail * space.f_frsize - mebibytes * MIB,
            STORE / "other")


def test_a_host_that_fills_up_loses_no_write(small_store, open_session, runtime, image):
    session = open_session("--image", image)
    leave_free(100)
    verdict = session.verdict("exec", "--", "sh", "-c", "cat /dev/urandom > big")
    assert verdict["limits_hit"] == ["disk"]
    assert "the host's disk is full" in verdict["warnings"]
    content = session.sh("md5sum big")
    session.sh("sync big")
    assert "the disk is full" in runtime.fails("session", "open", "another", "--image", image)
    (STORE / "other").unlink()
    session.sh(fill(60, "more"))
    assert session.fork().sh("md5sum big") == content


def test_a_full_host_is_named_though_the_command_cleans_up(small_store, open_session, image):
    session = open_session("--image", image)
    leave_free(100)
    verdict = session.verdict("exec", "--", "sh", "-c", "cat /dev/urandom > big; sleep 1; rm big")
    assert verdict["limits_hit"] == ["disk"]
    assert "the host's disk is full" in verdict["warnings"]


def test_what_is_deleted_comes_back_to_the_host(open_session, image):
    session = open_session("--image", image)
    disk, = STORE.glob("homes/*/disk/files.ext4")
    session.sh(f"{fill(64)}; sync big")
    assert disk.stat().st_blocks * 512 > 64 * MIB
    session.sh("rm big; sync .")
    wait_until(lambda: disk.stat().st_blocks * 512 < 16 * MIB, "the room to come back")


def test_without_mke2fs(sandbox, tmp_path):
    with contextlib.ExitStack() as stack:
        execute("mount", "--bind", tmp_path, "/usr/sbin")
        stack.callback(execute, "umount", "/usr/sbin")
        assert "install e2fsprogs" in sandbox.refuses("--storage", "disk", "true")
