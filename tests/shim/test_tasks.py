"""The task API as ctr uses it."""

import json
import re
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, execute, is_alive, is_cgroup2, program, wait_until
from harness.engines import image_archive
from harness.process import process_status
from harness.shim import SHIM, CallFailed, Task, annotated, decode, encode

IDLE = "echo ready; exec sleep infinity"
PROBE = "grep CapBnd /proc/self/status | cut -f2; touch /file 2>/dev/null && echo written || true"
NO_CAPABILITIES = "0" * 16


def test_output_errors_and_exit_status(ctr):
    result = ctr.run(command=["sh", "-c", "echo out; echo err >&2; exit 42"], check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("out\n", "err\n", 42)


def test_the_config_path_chooses_the_profile(ctr, tmp_path):
    (tmp_path / "writable.json").write_text('{"readonlyRoot": false}')
    assert ctr.sh(PROBE) == NO_CAPABILITIES
    assert ctr.sh(PROBE, "--runtime-config-path=oci").split() == ["00000000a80425fb", "written"]
    assert ctr.sh(PROBE, f"--runtime-config-path={tmp_path}/writable.json").split() == [
        NO_CAPABILITIES, "written"]
    assert "nowhere" in ctr.run("--runtime-config-path=nowhere", command=["true"],
                                check=False).stderr


def test_options_that_name_no_profile_are_not_passed_over_in_silence(ctr2, tmp_path):
    holder = Task(ctr2, IDLE)
    bundle = holder.clone_bundle(tmp_path / "bundle", "true")

    def create(client, *options):
        client.call("Create", "member", bundle, holder.root_mount, *[None] * 6, encode(*options))

    with holder.connect() as client:
        with pytest.raises(CallFailed, match="of type other.Options, cannot be read"):
            create(client, "other.Options", encode(None, "oci"))
        create(client, "runtimeoptions.v1.Options", encode(None, None, 'Profile = "oci"'))
        client.call("Delete", "member")
    wait_until(lambda: "have no ConfigPath" in ctr2.daemon.log.read_text(), "the warning")


def test_each_of_runcs_options_that_has_no_effect_gets_a_warning(ctr2, tmp_path):
    holder = Task(ctr2, IDLE)
    bundle = holder.clone_bundle(tmp_path / "bundle", "true")

    def warned_of(*fields):
        before = len(ctr2.daemon.log.read_text())
        with holder.connect() as client:
            client.call("Create", "member", bundle, holder.root_mount, *[None] * 6,
                        encode("containerd.runc.v1.Options", encode(*fields, "/last")))
            client.call("Delete", "member")
        wait_until(lambda: "/last" in ctr2.daemon.log.read_text()[before:], "the last warning")
        return re.findall(r"option (\w+) \(", ctr2.daemon.log.read_text()[before:])

    assert warned_of(None, 1, *[None] * 5) == ["CriuPath"]
    assert warned_of(None, None, "/shims", None, None, "/bin/runc", "/state") == [
        "BinaryName", "Root", "ShimCgroup", "CriuPath"]
    for name in ("runcage", "/nowhere/runcage-oci"):
        assert warned_of(*[None] * 5, name, None) == ["CriuPath"]


def test_under_runcs_options_the_binary_name_chooses_the_profile(ctr2, tmp_path):
    holder = Task(ctr2, IDLE)
    bundle = holder.clone_bundle(tmp_path / "bundle", "true")

    def capabilities_under(name):
        with holder.connect() as client:
            made = client.call("Create", "member", bundle, holder.root_mount, *[None] * 6,
                               encode("containerd.runc.v1.Options", encode(*[None] * 5, name)))
            bounding = process_status(made[1])["CapBnd"]
            client.call("Delete", "member")
        return bounding

    for name in ("runcage-oci", "/nowhere/runcage-oci"):
        assert capabilities_under(name) == "00000000a80425fb"
    for name in ("runcage", "/runcage-oci/runc"):
        assert capabilities_under(name) == NO_CAPABILITIES
    with pytest.raises(CallFailed, match='profile "missing"'):
        capabilities_under("runcage-missing")


@pytest.mark.parametrize("flags, command, words", [
    (["--privileged"], "true", "untrusted"),
    ([], "no-such-program", "no-such-program"),
    (annotated(idle_pause="soon"), "true", "org.runcage.idle-pause"),
])
def test_a_failed_start_says_why(ctr, flags, command, words):
    assert words in ctr.fails(*ctr.run_args("failing", ["--rm", *flags], [command]))


def test_exec(ctr):
    task = Task(ctr, IDLE)
    assert task.sh(PROBE) == NO_CAPABILITIES
    assert task.sh("id -u; echo again >/dev/stdout", "--user=1000") == "1000\nagain"
    assert ctr("tasks", "exec", "--exec-id=e", task.id, "sh", "-c", "exit 3",
               check=False).returncode == 3
    assert "no-such-program" in ctr.fails("tasks", "exec", "--exec-id=e", task.id,
                                          "no-such-program")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: task.sh(f"echo {n}"), range(8))) == list("01234567")


def test_pids_and_the_kill_of_one_exec(ctr):
    task = Task(ctr, IDLE)
    ctr("tasks", "exec", "--detach", "--exec-id=sleeper", task.id, "sleep", "infinity")
    rows = task("ps").stdout.splitlines()[1:]
    assert len(rows) == 2 and sum("sleeper" in row for row in rows) == 1
    task("kill", "--exec-id=sleeper")
    with task.connect() as client:
        assert client.call("Wait", task.id, "sleeper")[1] == 143
    assert task.status == "RUNNING"


def test_signals_and_the_deletion_of_what_runs(ctr):
    task = Task(ctr, "trap 'exit 5' HUP; echo ready; sleep infinity & wait")
    task.wait_for_output("ready")
    assert "running" in ctr.fails("tasks", "delete", task.id)
    task("kill", "--signal=HUP")
    task.wait_for("STOPPED")
    assert "already finished" in ctr.fails("tasks", "kill", task.id)
    assert task.exit_status() == 5


def test_the_init_takes_the_rest_along_in_a_shared_pid_namespace(ctr2):
    owner = Task(ctr2, IDLE)
    task = Task(ctr2, "sleep 4321 & echo ready; wait", f"--with-ns=pid:/proc/{owner.pid}/ns/pid")
    wait_until(lambda: "sleep 4321\n" in owner.sh("ps -o args; echo"))
    task("kill", "--signal=KILL")
    wait_until(lambda: "sleep 4321\n" not in owner.sh("ps -o args; echo end"))


def test_events_come_in_order(ctr, events):
    task = Task(ctr, IDLE, "--runtime-config-path=oci")
    task.sh("true")
    for command in "pause", "resume":
        task(command)
    task("kill", "--signal=KILL")
    assert task.exit_status() == 137
    assert events.topics_until(task.id, "delete") == [
        "create", "start", "exec-added", "exec-started", "exit", "paused", "resumed", "exit",
        "delete"]
    assert json.loads(events.of(task.id)[-2][1])["exit_status"] == 137


def test_an_exit_never_overtakes_its_start(ctr, events):
    with ThreadPoolExecutor(4) as pool:
        names = [f"quick{n}" for n in range(12)]
        list(pool.map(lambda name: ctr(*ctr.run_args(name, ["--rm"], ["true"])), names))
    for name in names:
        assert events.topics_until(name, "delete") == ["create", "start", "exit", "delete"]


@pytest.mark.in_vm
def test_running_out_of_memory_is_an_event_before_the_exit(ctr, events):
    task = Task(ctr, "exec tail /dev/zero", f"--memory-limit={16 << 20}")
    assert task.exit_status() == 137
    topics = events.topics_until(task.id, "delete")
    assert topics.index("oom") < topics.index("exit")


@pytest.mark.in_vm
def test_statistics(ctr):
    task = Task(ctr, "head -c 9000000 /dev/zero >/tmp/full; " + IDLE, f"--memory-limit={64 << 20}")
    task.wait_for_output("ready")

    def settled():
        """The kernel adds up memory.stat lazily."""
        stats = json.loads(task("metrics", "--format=json").stdout)
        return stats["memory"].get("shmem" if is_cgroup2() else "cache", 0) >= 8 << 20 and stats

    stats = wait_until(settled, "the ballast to show")
    memory, cpu = stats["memory"], stats["cpu"]
    assert stats["pids"] == {"current": 1, "limit": 256}
    if is_cgroup2():
        usage, limit = memory["usage"], memory["usage_limit"]
        assert cpu["usage_usec"] > 0
    else:
        usage, limit = memory["usage"]["usage"], memory["usage"]["limit"]
        assert cpu["usage"]["total"] > 0
    assert 8 << 20 <= usage < limit == 64 << 20


@pytest.mark.systemd
def test_the_systemd_cgroup_driver(ctr):
    task = Task(ctr, IDLE, "--cgroup=system.slice:shim:driven", f"--memory-limit={64 << 20}")
    assert "/system.slice/shim-driven.scope" in Path(f"/proc/{task.pid}/cgroup").read_text()
    shown = execute("systemctl", "show", "--property=MemoryMax", "shim-driven.scope").stdout
    assert shown == f"MemoryMax={64 << 20}\n"
    assert task.sh("echo inside") == "inside"


def update(ctr, task, **resources):
    """ctr has no command for this, so curl makes the gRPC call. Returns the reply's headers."""
    kind = "types.containerd.io/opencontainers/runtime-spec/1/LinuxResources"
    request = encode(task.id, encode(kind, json.dumps(resources)))
    return execute(
        program("curl"), "--silent", "--show-error", "--noproxy", "*", "--http2-prior-knowledge",
        "--unix-socket", ctr.address, "--header", "content-type: application/grpc", "--header",
        "containerd-namespace: default", "--data-binary", "@-", "--dump-header", "-",
        "http://localhost/containerd.services.tasks.v1.Tasks/Update",
        input=struct.pack(">BI", 0, len(request)) + request, text=False).stdout.decode()


def test_update_is_held_to_the_profile(ctr):
    task = Task(ctr, IDLE)
    assert "grpc-status: 0" in update(ctr, task, memory={"limit": 32 << 20}, pids={"limit": 2048})
    assert (ctr.limit(task.id, "memory"), ctr.limit(task.id, "pids")) == (32 << 20, 256)
    assert "memory.limit" in update(ctr, task, memory={"limit": "much"})


@pytest.mark.parametrize("by_profile", [False, True])
def test_a_time_limit_ends_the_whole_container(ctr2, tmp_path, by_profile):
    (tmp_path / "limited.json").write_text('{"limits": {"timeout": "1s"}}')
    flags = [f"--runtime-config-path={tmp_path}/limited.json"] if by_profile else annotated(
        timeout="1s")
    assert Task(ctr2, "trap '' TERM; sleep infinity & wait", *flags).exit_status() == 137


def test_one_shim_serves_a_pod_whose_holder_has_no_time_limit(ctr2):
    flags = ["--annotation=io.kubernetes.cri.sandbox-id=holder", *annotated(timeout="2s")]
    holder = Task(ctr2, IDLE, *flags, id="holder")
    member, stranger = Task(ctr2, IDLE, *flags), Task(ctr2, IDLE)
    assert holder.shim_pid == member.shim_pid != stranger.shim_pid
    assert member.exit_status() == 137
    assert holder.sh("echo alive") == "alive"


def test_the_command_line_sees_tasks_also_of_one_id_in_two_namespaces(ctr2, node, busybox_rootfs,
                                                                      tmp_path):
    other = ("--namespace", "other")
    ctr2(*other, "images", "import", image_archive(busybox_rootfs, tmp_path / "image.tar"))
    task = Task(ctr2, IDLE, id="twin")
    ctr2(*other, *ctr2.run_args("twin", ["--detach", "--null-io"], ["sleep", "infinity"]))
    assert node("list", "--quiet").stdout.split() == ["twin", "twin.other"]
    ctr2(*other, "tasks", "delete", "--force", "twin", check=False)
    ctr2(*other, "containers", "delete", "twin")
    assert node("list", "--quiet").stdout.split() == ["twin"]
    assert "Container twin.other was deleted" in node("explain", "twin.other").stdout
    assert "has not ended" in node("explain", "--ending", "twin", check=False).stderr
    assert json.loads(node("state", "twin").stdout)["pid"] == task.pid
    node("kill", "twin", "KILL")
    assert task.exit_status() == 137


def test_an_idle_shim_has_one_thread_and_never_wakes(ctr2):
    task = Task(ctr2, IDLE)
    task.wait_for_output("ready")
    shim = task.shim_pid

    def sleeps_through_a_second():
        before = process_status(shim)["voluntary_ctxt_switches"]
        subprocess.run(["sleep", "1"])
        return process_status(shim)["voluntary_ctxt_switches"] == before

    wait_until(sleeps_through_a_second, timeout=10)
    assert process_status(shim)["Threads"] == "1"
    task("delete", "--force", check=False)
    wait_until(lambda: not is_alive(shim), "the shim to end")


def test_the_program_describes_itself():
    shim = BUILD / "containerd-shim-runcage-v2"
    options = encode("runtimeoptions.v1.Options", encode(None, "oci"))
    assert decode(execute(shim, "-info", input=options, text=False).stdout)[3] == options
    info = decode(execute(shim, "-info", text=False).stdout)
    assert info[1] == SHIM.encode() and 3 not in info
    assert json.loads(decode(info[4])[2]) == json.loads(
        execute(BUILD / "runcage", "features").stdout)
    assert re.search(r"version \d", execute(shim, "-v").stdout)
    for words in [], ["-nonsense"], ["-namespace", "n", "-id", "i", "serve"]:
        result = execute(shim, *words, check=False)
        assert result.returncode == 1 and "usage:" in result.stderr
