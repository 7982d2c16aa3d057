"""`checkpoint` and `restore`: what survives, and runc's options."""

import contextlib
import json
import os
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import execute, is_alive, wait_until
from harness.checkpoint import COUNTER, count, hibernate, paused_how, restore, start_counter

# What a process can see of its confinement. Only the ids of mounts and the state differ by right.
VIEW = r"""
grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Umask|Cpus_allowed:)' /proc/1/status
cat /proc/1/limits /proc/1/oom_score_adj /proc/1/uid_map
cat /proc/sys/net/ipv4/ip_unprivileged_port_start
awk '{ for (i = 7; $i != "-"; i++); print $5, $6, $(i + 1) }' /proc/1/mountinfo | sort
ls -ln /dev /proc/kcore /proc/keys | awk '!/mqueue/ { print $1, $3, $4, $NF }'
ls /sys/class/net /sys/firmware; cat /sys/class/net/lo/flags; hostname
df /tmp /dev/shm | awk '{ print $2 }'
for name in pids.max pids/pids.max memory.max memory/memory.limit_in_bytes; do
    cat /sys/fs/cgroup/$name 2>/dev/null
done
touch /file 2>&1; true
"""


@pytest.mark.parametrize("profile, user_namespace", [
    pytest.param("untrusted", False, marks=pytest.mark.in_vm), ("untrusted", True), ("oci", False),
    ("oci", True)])
def test_a_restored_container_is_like_a_fresh_one(runtime, bundle, image, tmp_path, profile,
                                                  user_namespace):
    runtime = runtime.under(profile)
    (tmp_path / "volume").mkdir()
    (tmp_path / "file").write_text("from the host\n")
    bundle.bind(tmp_path / "volume", "/volume").bind(tmp_path / "file", "/etc/file", "ro")
    bundle.mount("/data", "tmpfs", "tmpfs", "size=1m").namespace("cgroup")
    bundle.process.update(oomScoreAdj=300, user={"uid": 1000, "gid": 1000, "additionalGids": [5]})
    bundle.linux["sysctl"] = {"net.ipv4.ip_unprivileged_port_start": "77"}
    if user_namespace:
        bundle.user_namespace()
    container = start_counter(runtime, bundle)
    count(container, 1)
    container.sh("echo kept >/data/file; touch -d '2020-01-01 01:02:03' /data/file")
    fresh = container.sh(VIEW)
    container("checkpoint", "--image-path", image)
    runtime.assert_clean()

    restored = restore(runtime, bundle, image)
    count(restored, 2)
    assert restored.sh(VIEW) == fresh
    (tmp_path / "volume/new").write_text("new\n")
    assert restored.sh("cat /data/file /dev/shm/open /etc/file /volume/new; date -r /data/file +%T"
                       ).split("\n") == ["kept", "1", "2", "from the host", "new", "01:02:03"]
    assert restored.sh("cut -d: -f3 /proc/1/cgroup | sort -u") == "/"
    hibernate(restored)
    restored("resume")
    count(restored, 3)
    assert restored.sh(VIEW) == fresh
    if profile == "oci" and user_namespace:
        execute("ip", "link", "add", "of-checkpoint", "netns", restored.pid, "type", "veth",
                "peer", "its-peer", "netns", restored.pid)
        assert "back to its network" in restored.runtime.fails("pause", "--hibernate", restored.id)
    restored.delete()
    runtime.assert_clean()


def test_the_filter_and_the_empty_network_hold_after_a_restore(runtime, oci, bundle, image):
    """The dumped process itself tries, since one from `exec` is confined anew."""
    bundle.without_namespace("network")
    bundle.sh("trap 'unshare -U true 2>&1 && echo unshared; readlink /proc/self/ns/net' USR2\n"
              + COUNTER)
    host = os.readlink("/proc/self/ns/net")
    for under, confined in (runtime, True), (oci, False):
        container = under.start(bundle)
        container.wait_for_output("ready")
        container("checkpoint", "--image-path", image)
        restored = restore(under, bundle, image)
        restored("kill", "USR2")
        output = restored.wait_for_output("net:")
        assert ("unshared" not in output, host not in output) == (confined, confined)


@pytest.mark.apparmor
def test_an_apparmor_profile_stays_or_is_replaced(runtime, bundle, image):
    def label(container):
        return Path(f"/proc/{container.pid}/attr/current").read_text()

    execute("apparmor_parser", "--replace", "--skip-cache", input="".join(
        f"profile {name} flags=(attach_disconnected) {{ file, capability, network, signal, }}\n"
        for name in ("dumped", "other")))
    bundle.process["apparmorProfile"] = "dumped"
    start_counter(runtime, bundle)("checkpoint", "--image-path", image)
    assert label(restore(runtime, bundle, image)) == "dumped (enforce)\n"
    replaced = restore(runtime, bundle, image, "--lsm-profile", "apparmor:other")
    assert label(replaced) == "other (enforce)\n"


def test_an_image_is_private_and_has_a_versioned_manifest(runtime, bundle, image):
    start_counter(runtime, bundle)("checkpoint", "--image-path", image, umask=0)
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [image, *image.iterdir()])
    manifest = json.loads((image / "runcage.json").read_text())
    assert manifest["version"] == 1
    assert {file["name"] for file in manifest["files"]} == {p.name for p in image.glob("*.img")}


def test_one_image_restores_many_times_at_once(runtime, bundle, image):
    container = start_counter(runtime, bundle)
    count(container, 1)
    container("checkpoint", "--leave-running", "--image-path", image)
    bundle.config["hostname"] = "clone"
    bundle.save()
    bundle.config = None
    before = {path: path.stat().st_mtime_ns for path in image.iterdir()}
    with ThreadPoolExecutor(8) as pool:
        clones = list(pool.map(lambda _: restore(runtime, bundle, image), range(8)))
    for clone in container, *clones:
        count(clone, 2)
        assert clone.sh("cat /dev/shm/open").split() == ["1", "2"]
    assert {clone.sh("hostname") for clone in clones} == {"clone"}
    assert len({os.readlink(f"/proc/{clone.pid}/ns/net") for clone in clones}) == 8
    assert len({clone.cgroup("pids") for clone in clones}) == 8
    assert {path: path.stat().st_mtime_ns for path in image.iterdir()} == before


def test_a_foreground_restore_has_the_streams_and_the_exit_status(runtime, bundle, image):
    script = 'echo ready; read -r line; echo "out $line"; echo err >&2; exit 7'
    child = runtime.spawn("run", "--bundle", bundle.sh(script).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("checkpoint", "--image-path", image, "c")
    assert child.wait() == 137
    result = runtime("restore", "-b", bundle.path, "--image-path", image, "c", input="new\n",
                     check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("out new\n", "err\n", 7)
    runtime.assert_clean()


def test_what_wrote_to_pipes_appends_to_a_file_and_outlives_the_restore(runtime, bundle, image):
    child = runtime.spawn("run", "--bundle", bundle.sh(COUNTER).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("checkpoint", "--image-path", image, "c")
    (runtime.folder / "copy.log").write_text("earlier\n")
    restored = restore(runtime, bundle, image, id="copy")
    count(restored, 1)
    assert restored.output() == "earlier\ncount 1\n"


def test_a_terminal_and_a_pipeline_survive(runtime, bundle, image, console, tmp_path):
    bundle.process.update(terminal=True, consoleSize={"height": 40, "width": 100})
    script = ("(echo buffered; read -r line; echo $line; sleep 1000) | "
              "(echo ready; until [ -e /tmp/go ]; do sleep 0.05; done; cat)")
    container = runtime.start(bundle.sh(script), "--console-socket", console.path)
    console.accept().read_until("ready")
    container("checkpoint", "--shell-job", "--image-path", image)
    restored = restore(runtime, bundle, image, "--shell-job", "--console-socket", console.path,
                       "--pid-file", tmp_path / "pid")
    terminal = console.accept()
    assert int((tmp_path / "pid").read_text()) == restored.pid
    assert restored.sh("touch /tmp/go; stty size </dev/console") == "40 100"
    terminal.read_until("buffered\n")
    terminal.write("typed\n")
    terminal.read_until("typed\ntyped\n")
    bundle.process["terminal"] = False
    assert "process.terminal" in runtime.fails("restore", "-b", bundle.save(), "--image-path",
                                               image, "other")


@pytest.mark.parametrize("way", ["--freeze", "--hibernate"])
def test_a_paused_container_is_dumped_and_stays_paused(runtime, bundle, image, way):
    container = start_counter(runtime, bundle)
    count(container, 1)
    container("pause", way)
    before = paused_how(container)
    container("checkpoint", "--leave-running", "--image-path", image)
    assert paused_how(container) == before
    count(restore(runtime, bundle, image), 2)
    container("checkpoint", "--image-path", image)
    assert container.id not in runtime.ids()
    count(restore(runtime, bundle, image), 2)


def test_exec_has_the_clock_of_a_restored_time_namespace(oci, bundle, image):
    bundle.namespace("time").linux["timeOffsets"] = {"boottime": {"secs": 10_000_000}}
    start_counter(oci, bundle)("checkpoint", "--image-path", image)
    restored = restore(oci, bundle, image)
    assert float(restored.sh("cat /proc/uptime").split()[0]) > 10_000_000
    assert restored.sh("readlink /proc/self/ns/time") == restored.sh("readlink /proc/1/ns/time")


def test_a_volume_comes_back_with_the_mounts_in_it_and_from_a_new_place(oci, bundle, image,
                                                                        tmp_path):
    for name in "old", "new":
        (tmp_path / name / "in ner").mkdir(parents=True)
        execute("mount", "-t", "tmpfs", "tmpfs", tmp_path / name / "in ner")
        (tmp_path / name / "in ner/file").write_text(name)
    try:
        (bundle.rootfs / "link").symlink_to("/tmp")
        container = start_counter(oci, bundle.bind(tmp_path / "old", "/link/volume"))
        container("checkpoint", "--image-path", image)
        bundle.config["mounts"][-1]["source"] = str(tmp_path / "new")
        assert restore(oci, bundle, image).sh("cat '/tmp/volume/in ner/file'") == "new"
        del bundle.config["mounts"][-1]
        assert "bind mount on /link/volume" in oci.fails(
            "restore", "-b", bundle.save(), "--image-path", image, "other")
    finally:
        execute("umount", tmp_path / "old/in ner", tmp_path / "new/in ner")


def test_an_idmapped_volume_stays_mapped(oci, bundle, image, tmp_path):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/volume", "idmap").user_namespace()
    start_counter(oci, bundle)("checkpoint", "--image-path", image)
    assert restore(oci, bundle, image).sh("stat -c %u /volume") == "0"


def test_a_restore_runs_the_hooks_of_a_creation(oci, bundle, image, tmp_path):
    start_counter(oci, bundle)("checkpoint", "--image-path", image)
    bundle.config["hooks"] = {kind: [{"path": "/bin/sh", "args": [
        "sh", "-c", f"cat >{tmp_path}/{kind}"]}] for kind in ("prestart", "createRuntime")}
    restored = restore(oci, bundle, image)
    for kind in bundle.config["hooks"]:
        assert json.loads((tmp_path / kind).read_text())["pid"] == restored.pid
    restored.delete()
    bundle.config["hooks"] = {"createRuntime": [{"path": "/bin/false"}]}
    assert "/bin/false" in oci.fails("restore", "-b", bundle.save(), "--image-path", image, "c")
    oci.assert_clean()


CONNECTED = """
import fcntl, signal, socket, sys
if sys.argv[1] == "lock":
    held = open("/tmp/lock", "w")
    fcntl.flock(held, fcntl.LOCK_EX)
    def check():
        try:
            fcntl.flock(open("/tmp/lock"), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("intact", flush=True)
elif sys.argv[1] == "tcp":
    server = socket.create_server(("127.0.0.1", 0))
    client = socket.create_connection(server.getsockname())
    peer = server.accept()[0]
    client.send(b"int")
    def check():
        client.send(b"act")
        print(peer.recv(6, socket.MSG_WAITALL).decode(), flush=True)
else:
    outside = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
    outside.connect(sys.argv[1])
    def check():
        outside.send(b"intact")
        print("intact", flush=True)
signal.signal(signal.SIGUSR1, lambda *_: check())
print("ready", flush=True)
while True:
    signal.pause()
"""


@pytest.mark.parametrize("kind, flag, complaint", [
    ("lock", "--file-locks", "holds a file lock"),
    ("tcp", "--tcp-established", "a TCP connection is open"),
    ("unix", "--ext-unix-sk", "External socket"),
])
def test_what_needs_an_option_survives_with_it(runtime, host_bundle, image, tmp_path, kind, flag,
                                               complaint):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as outside:
        if kind == "unix":
            kind = tmp_path / "shared/socket"
            kind.parent.mkdir()
            outside.bind(str(kind))
            host_bundle.bind(kind.parent, kind.parent).without_namespace("network")
            runtime = runtime.under("oci")
        container = runtime.start(host_bundle.args("python3", "-c", CONNECTED, kind))
        container.wait_for_output("ready")
        message = runtime.fails("checkpoint", "--image-path", image, container.id)
        assert complaint in message and f"{image}/dump.log" in message
        assert len(message.splitlines()) == 1 and container.status == "running"
        container("checkpoint", flag, "--image-path", image)
        restored = restore(runtime, host_bundle, image, flag)
        restored("kill", "USR1")
        restored.wait_for_output("intact")


@pytest.mark.parametrize("mode", ["ignore", "soft", "full"])
def test_cgroup_modes_and_the_work_path(runtime, bundle, image, tmp_path, mode):
    flags = ["--manage-cgroups-mode", mode, "--empty-ns", "network",
             "--work-path", tmp_path / "work"]
    container = start_counter(runtime, bundle)
    old = container.cgroup("pids")
    container("checkpoint", "--image-path", image, *flags)
    restored = restore(runtime, bundle, image, *flags)
    count(restored, 1)
    assert (restored.cgroup("pids") / "pids.max").read_text() == "256\n" and not old.exists()
    assert (tmp_path / "work/dump.log").exists() and (tmp_path / "work/restore.log").exists()
    restored.delete()
    runtime.assert_clean()


@pytest.mark.in_vm
def test_soft_keeps_the_cgroups_inside(oci, bundle, image):
    container = oci.start(bundle.sh("sleep infinity & wait"))
    inner = container.cgroup("pids") / "inner"
    inner.mkdir()
    wait_until(lambda: len((inner.parent / "cgroup.procs").read_text().split()) == 2, "its sleep")
    for pid in (inner.parent / "cgroup.procs").read_text().split():
        if int(pid) != container.pid:
            (inner / "cgroup.procs").write_text(pid)
    container("checkpoint", "--manage-cgroups-mode", "soft", "--image-path", image)
    restored = restore(oci, bundle, image)
    assert len((restored.cgroup("pids") / "inner/cgroup.procs").read_text().split()) == 1
    restored.delete()
    oci.assert_clean()


def test_a_profile_can_allow_tcp_connections(runtime, host_bundle, image):
    runtime = runtime.under({"checkpointTcp": True})
    container = runtime.start(host_bundle.args("python3", "-c", CONNECTED, "tcp"))
    container.wait_for_output("ready")
    container("checkpoint", "--image-path", image)
    restored = restore(runtime, host_bundle, image)
    restored("kill", "USR1")
    restored.wait_for_output("intact")


def test_tcp_close_brings_a_connection_back_closed(runtime, host_bundle, image):
    container = runtime.start(host_bundle.args("python3", "-c", CONNECTED, "tcp"))
    container.wait_for_output("ready")
    container("checkpoint", "--tcp-close", "--image-path", image)
    restored = restore(runtime, host_bundle, image)
    restored("kill", "USR1")
    restored.wait_for_output("BrokenPipeError")


def test_link_remap_keeps_a_file_that_lost_its_name(oci, bundle, image):
    script = "echo linked >/one; ln /one /two; exec 6</one; rm /one; trap 'cat <&6' USR2\n"
    container = oci.start(bundle.writable().sh(script + COUNTER))
    container.wait_for_output("ready")
    assert "link-remap" in oci.fails("checkpoint", "--image-path", image, container.id)
    container("checkpoint", "--link-remap", "--image-path", image)
    restored = restore(oci, bundle, image)
    restored("kill", "USR2")
    restored.wait_for_output("linked")


@pytest.mark.parametrize("flags, complaint", [
    (["--manage-cgroups-mode", "hard"], '"hard"'), (["--empty-ns", "ipc"], '"ipc"'),
    (["--page-server", "nowhere"], "ADDRESS:PORT"), (["--parent-path", "../none"], "none"),
    (["--parent-path", "."], "its own parent"), (["--status-fd", "99"], "--status-fd"),
])
def test_a_bad_option_leaves_it_running(runtime, bundle, image, flags, complaint):
    container = start_counter(runtime, bundle)
    assert complaint in runtime.fails("checkpoint", "--image-path", image, *flags, container.id)
    count(container, 1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def pages_size(image):
    return sum(path.stat().st_size for path in image.glob("pages-*.img"))


def start_with_ballast(runtime, bundle):
    container = runtime.start(bundle.sh(
        "ballast=$(head -c 4000000 /dev/zero | tr '\\0' x); trap 'echo size ${#ballast}' USR2\n"
        + COUNTER))
    container.wait_for_output("ready")
    return container


def assert_has_ballast(container):
    container("kill", "USR2")
    container.wait_for_output("size 4000000\n")


def test_a_page_server_takes_the_memory(runtime, bundle, image, criu, tmp_path):
    container = start_with_ballast(runtime, bundle)
    port, remote = free_port(), tmp_path / "remote"
    remote.mkdir()
    execute(criu, "page-server", "--daemon", "--pidfile", tmp_path / "pid", "-D", remote,
            "--address", "127.0.0.1", "--port", port,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    container("checkpoint", "--page-server", f"127.0.0.1:{port}", "--image-path", image)
    wait_until(lambda: not is_alive(int((tmp_path / "pid").read_text())), "the server to end")
    assert pages_size(image) == 0
    for file in remote.glob("page*.img"):
        file.rename(image / file.name)
    assert_has_ballast(restore(runtime, bundle, image))


@contextlib.contextmanager
def lazy_pages_daemon(criu, image, *options):
    """Expects it to end by itself, with all pages handed over."""
    daemon = subprocess.Popen([criu, "lazy-pages", "-D", image, *options])
    try:
        wait_until((image / "lazy-pages.socket").exists)
        yield
        wait_until(lambda: daemon.poll() is not None, "all pages to be sent")
        assert daemon.returncode == 0
    finally:
        daemon.kill()
        daemon.wait()


def test_lazy_pages_come_from_the_image(runtime, bundle, image, criu):
    start_with_ballast(runtime, bundle)("checkpoint", "--image-path", image)
    with lazy_pages_daemon(criu, image, "-v4", "-o", "lazy.log"):
        assert_has_ballast(restore(runtime, bundle, image, "--lazy-pages"))
    assert "#PF" in (image / "lazy.log").read_text()


# CRIU's page server needs a larger pipe than a root without CAP_SYS_RESOURCE can have.
@pytest.mark.cgroup2
def test_lazy_pages_come_from_the_dumping_side(runtime, bundle, image, criu):
    container = start_with_ballast(runtime, bundle)
    port = free_port()
    served, status = os.pipe()
    dumping = runtime.spawn("checkpoint", "--lazy-pages", "--page-server", f"127.0.0.1:{port}",
                            "--status-fd", status, "--image-path", image, container.id,
                            pass_fds=[status])
    os.close(status)
    assert os.read(served, 1) == b"\0", dumping.stderr.read()
    assert pages_size(image) < 1_000_000
    server = ["--page-server", "--address", "127.0.0.1", "--port", str(port)]
    with lazy_pages_daemon(criu, image, *server):
        assert_has_ballast(restore(runtime, bundle, image, "--lazy-pages"))
    assert dumping.wait() == 0


@pytest.mark.soft_dirty
def test_a_dump_after_a_pre_dump_holds_only_what_changed(runtime, bundle, tmp_path):
    first, last = tmp_path / "first", tmp_path / "last"
    container = start_with_ballast(runtime, bundle)
    container("checkpoint", "--pre-dump", "--image-path", first)
    count(container, 1)
    assert "pre-dump" in runtime.fails("restore", "-b", bundle.path, "--image-path", first, "c")
    container("checkpoint", "--parent-path", "../first", "--image-path", last)
    assert pages_size(last) < pages_size(first) / 4
    restored = restore(runtime, bundle, last)
    count(restored, 2)
    assert_has_ballast(restored)
    pages = max(first.glob("pages-*.img"), key=lambda path: path.stat().st_size)
    os.truncate(pages, 4096)
    assert f"{pages.name} is truncated" in runtime.fails(
        "restore", "-b", bundle.path, "--image-path", last, "c")


def test_the_default_image_is_in_the_working_directory(runtime, bundle):
    start_counter(runtime, bundle)("checkpoint", cwd=bundle.path)
    assert Path(bundle.path / "checkpoint/runcage.json").exists()
    count(runtime.detach("restore", "--detach", cwd=bundle.path), 1)
