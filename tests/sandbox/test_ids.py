"""Each sandbox that root starts has ids of its own on the host."""
# flake8: noqa: F811

import json
import os
from pathlib import Path

import pytest

from harness import execute, wait_until
from harness.sessions import criu, make_pool, open_session, tidy, tier  # noqa: F401

LEASED = range(1885011968, 2147352576)
RANGES = range(LEASED.start, LEASED.start + 4000 * 65536, 65536)
USE_UP_INOTIFY = """
import ctypes, resource
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
count = 0
while ctypes.CDLL(None).inotify_init() >= 0:
    count += 1
"""

kinds = pytest.mark.parametrize("kind", [[], ["--user", "root"]], ids=["one", "range"])


@pytest.fixture(autouse=True)
def leases():
    """An empty folder of leases. It has to be empty again in the end."""
    top = Path("/run/runcage-ids")
    top.mkdir(exist_ok=True)
    execute("mount", "-t", "tmpfs", "tmpfs", top)
    folder = top / Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    folder.mkdir()
    yield folder
    left = os.listdir(folder)
    execute("umount", "--lazy", top)
    assert left == []


def pids_of(session):
    return json.loads(session.runtime("ps", "--format", "json", session.id).stdout)


def host_ids(pid):
    """All user and group ids of a process."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {int(id) for line in lines if line.startswith(("Uid:", "Gid:", "Groups:"))
            for id in line.split()[1:]}


def host_id(pid):
    (id,) = host_ids(pid)
    assert id in LEASED
    return id


def covering(path, text, tmp_path):
    """The start of a command line under which a file of /proc has that text."""
    (tmp_path / "cover").write_text(text)
    return ["unshare", "-m", "sh", "-ec", 'mount --bind "$0" "$1"; shift; exec "$@"',
            tmp_path / "cover", path]


@pytest.mark.smoke
@kinds
def test_no_two_share_an_id(open_session, runtime, tmp_path, leases, kind):
    sessions = [open_session(*kind), open_session(*kind)]
    ids = [host_id(session.pid) for session in sessions]
    assert ids[0] != ids[1] and sorted(map(int, os.listdir(leases))) == sorted(ids)
    for session, id in zip(sessions, ids):
        record = json.loads((runtime.root / session.id / "state.json").read_text())
        assert str(leases / str(id)) in record["leases"]
        assert session.sh("id -u") == ("0" if kind else "65532")
    sessions[0].call("close")
    assert os.listdir(leases) == [str(ids[1])]


def test_the_hosts_files_keep_their_owners(sandbox):
    assert sandbox.sh("stat -c %U /usr/bin/env /etc/passwd /workspace").split() == [
        "root", "root", "sandbox"]


@kinds
def test_no_process_is_the_hosts_root(open_session, tier, kind):
    session = open_session(*kind)
    session.sh("sleep 600 >/dev/null 2>&1 &")
    pids = json.loads(session.runtime("ps", "--format", "json", session.id).stdout)
    assert len(pids) > 1 and all(id in LEASED for pid in pids for id in host_ids(pid))


def test_no_file_on_a_disk_is_the_hosts_roots(open_session, runtime, tier):
    session = open_session("--user", "root", "--storage", "disk")
    session.sh("touch /tmp/new /etc/new; chown 7 /tmp/new; test ! -e put")
    session.call("put", "-", "put", input="from the host")
    assert session.sh("cat put") == "from the host"
    root = Path(json.loads((runtime.root / session.id / "state.json").read_text())["rootfs"])
    owners = [(root / path).stat().st_uid for path in ("etc/new", "workspace/put", "tmp/new")]
    assert [owner - host_id(session.pid) for owner in owners] == [0, 0, 7]


@kinds
def test_it_makes_no_mount_and_no_namespace(sandbox, kind):
    for attempt in "unshare -U true", "unshare -m true", "mount -t tmpfs tmpfs /tmp":
        execute("unshare", "-Urm", "sh", "-c", attempt)
        assert sandbox(*kind, "--", "sh", "-c", attempt).returncode in (1, 32)


@pytest.mark.full_in_vm
@kinds
def test_a_fork_has_other_ids_and_the_same_view(open_session, tmp_path, kind):
    (private := tmp_path / "private").mkdir(0o700)
    (private / "file").write_text("only for its owner")
    (private / "file").chmod(0o600)
    execute("chown", "-R", "1234:1234", private)
    session = open_session(*kind, "--mount", f"{private}:/private")
    session.sh("touch /tmp/own")
    view = "cat /private/file; stat -c %u:%g /private/file /tmp/own /workspace; id"
    before, id = session.sh(view), host_id(session.pid)
    assert before.startswith("only for its owner")

    session.rest()
    copy = session.fork()
    second = copy.fork()
    assert {each.sh(view) for each in (session, copy, second)} == {before}
    assert host_id(session.pid) == id
    assert len({id, host_id(copy.pid), host_id(second.pid)}) == 3


@pytest.mark.parametrize("storage", ["memory", "disk"])
def test_processes_of_several_users_hibernate_and_fork(open_session, storage):
    session = open_session("--user", "root", "--storage", storage)
    session.sh("""for id in 7 1000 65534; do
        setpriv --reuid $id --regid $id --clear-groups sh -c \
            "touch /tmp/$id; exec sleep 600 3</tmp/$id" >/dev/null 2>&1 &
        until grep -q sleep /proc/$!/comm; do :; done
    done""")
    view = "stat -c %u /tmp/*; grep -l sleep /proc/*/comm | xargs dirname | xargs stat -c %u"
    session.rest()
    for each in session, session.fork():
        assert sorted(map(int, each.sh(view).split())) == [7, 7, 1000, 1000, 65534, 65534]
        wait_until(lambda: len(pids_of(each)) == 4, "the call's own processes to end")
        assert {host_id(pid) - host_id(each.pid) for pid in pids_of(each)} == {0, 7, 1000, 65534}


def test_each_member_of_a_pool_has_its_own(make_pool, leases):
    pool = make_pool(2)
    pool.wait_until_full()
    ids = {host_id(pid) for pid in pool.members()}
    assert len(ids) == 2 and set(map(int, os.listdir(leases))) == ids
    assert host_id(pool.claim().pid) in ids


@pytest.mark.parametrize("restored", [False, True], ids=["new", "restored"])
def test_what_the_kernel_counts_by_user_is_its_own(open_session, sandbox, restored):
    most = int(Path("/proc/sys/fs/inotify/max_user_instances").read_text())
    session = open_session("--python")
    if restored:
        session.rest()
    assert int(session.value(USE_UP_INOTIFY + "count")) == most
    one = "import ctypes; assert ctypes.CDLL(None).inotify_init() >= 0"
    assert session.call("exec", "python3", "-c", one, check=False).returncode == 1
    execute("python3", "-c", one)
    assert sandbox("python3", "-c", one).returncode == 0
    session.call("close")


@pytest.mark.parametrize("kind", [[], ["--user", "1000"]], ids=["one", "range"])
def test_the_next_sandbox_can_change_what_one_left_in_a_shared_folder(sandbox, folder, tier, kind):
    options = [*kind, "--isolation", tier, "--mount", f"{folder}:/shared:rw"]
    sandbox.sh("umask 077; echo first >/shared/file", *options)
    sandbox.sh("echo second >>/shared/file", *options)
    assert (folder / "file").read_text() == "first\nsecond\n"
    assert (folder / "file").stat()[4:6] == (65532, 65532)


def test_a_shared_folder_on_a_file_system_that_cannot_map_ids(sandbox, folder):
    execute("mount", "-t", "ramfs", "-o", "mode=777", "ramfs", folder)
    try:
        sandbox.sh("touch /shared/file", "--mount", f"{folder}:/shared:rw")
        assert (folder / "file").stat().st_uid in LEASED
    finally:
        execute("umount", folder)


def test_a_refusal_and_a_kill_return_the_lease(sandbox, leases):
    assert "/missing" in sandbox.refuses("--mount", "/missing:/data", "true")
    assert os.listdir(leases) == []
    child = sandbox.started("echo; sleep 600")
    assert len(os.listdir(leases)) == 1
    child.kill()
    child.communicate()
    wait_until(lambda: os.listdir(leases) == [], "the lease to come back")


def test_only_forgotten_leases_are_taken_back(open_session, make_pool, sandbox, runtime, leases):
    session, pool = open_session("--user", "root"), make_pool(1, "--user", "root")
    pool.wait_until_full()
    in_use = set(os.listdir(leases))
    free = [leases / str(id) for id in RANGES if str(id) not in in_use]
    started = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]

    for lease in free:
        lease.symlink_to(f"{os.getpid()} {started} {runtime.root}")
    assert "no ids are left" in sandbox.refuses("--user", "root", "true")
    assert sandbox.sh("id -u") == "65532"

    for lease in free:
        lease.unlink()
        lease.symlink_to(f"{os.getpid()} 1 {runtime.root}")
    assert sandbox.sh("id -u", "--user", "root") == "0"
    assert set(os.listdir(leases)) == in_use and len(in_use) == 2
    session.call("close")
    pool("delete")


def test_a_host_that_forbids_user_namespaces(sandbox, tmp_path):
    there = covering("/proc/sys/user/max_user_namespaces", "0\n", tmp_path)
    result = execute(*there, *sandbox.runtime.argv("sandbox", "cat", "/proc/self/uid_map"))
    assert result.stdout.split() == ["0", "0", "4294967295"]
    assert "warning: the sandbox shares its host ids" in result.stderr
    as_root = sandbox.runtime.argv("sandbox", "--user", "root", "true")
    result = execute(*there, *as_root, check=False)
    assert result.returncode == 125 and "user.max_user_namespaces is 0" in result.stderr


def test_a_host_whose_proc_is_partly_covered(open_session, tmp_path):
    """As in a systemd service with ProtectKernelTunables."""
    there = covering("/proc/sys/net/ipv4/ip_unprivileged_port_start", "1024\n", tmp_path)
    session = open_session()
    assert execute(*there, *session.runtime.argv("sandbox", "id", "-u")).stdout == "65532\n"
    session.rest()
    execute(*there, *session.runtime.argv("resume", session.id))
    assert session.sh("id -u") == "65532"
