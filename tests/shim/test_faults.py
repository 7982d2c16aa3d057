"""containerd and the shim die, and clients send what they should not."""

import contextlib
import ctypes
import json
import os
import random
import resource
import signal
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import BUILD, TIMEOUT, execute, is_alive, wait_until
from harness.process import process_status
from harness.shim import REMEMBER, CallFailed, Client, Task, decode, encode, exec_request

INVALID, LATE, NOT_FOUND, EXISTS, EXHAUSTED, PRECONDITION, UNIMPLEMENTED = 3, 4, 5, 6, 8, 9, 12
CREATED, RUNNING = 1, 2


def code_of(action, *args, **options):
    with pytest.raises(CallFailed) as failure:
        action(*args, **options)
    return failure.value.code


def crash(ctr):
    ctr.daemon.process.kill()
    ctr.daemon.process.wait()


def test_containers_outlive_containerd(ctr, node):
    survivor, ending = Task(ctr, REMEMBER), Task(ctr, REMEMBER)
    ending.wait_for_output("0 ")
    pid = ending.pid
    crash(ctr)
    node("kill", ending.id, "TERM")
    wait_until(lambda: not is_alive(pid))
    ctr.start_daemon()
    survivor.assert_remembers()
    assert ending.exit_status() == 7


def run_action(bundle, action, **env):
    result = execute(BUILD / "containerd-shim-runcage-v2", "-namespace", "default", "-id", "lone",
                     action, cwd=bundle.save(), env=env, text=False)
    assert not result.stderr
    return result.stdout


def start_by_hand(bundle, **env):
    """Returns a connection to a shim that no containerd knows of."""
    return Client(run_action(bundle, "start", **env).decode().removeprefix("unix://"))


def test_events_wait_for_a_containerd_that_is_away(ctr2, bundle, tmp_path):
    def next_topic(connection):
        size, stream, _, _ = struct.unpack(">IIBB", connection.read(10))
        envelope = decode(decode(decode(connection.read(size))[3])[1])
        return envelope[3].decode(), struct.pack(">IIBB", 0, stream, 2, 0)

    with start_by_hand(bundle, TTRPC_ADDRESS=str(tmp_path / "events")) as client:
        client.call("Create", "lone", bundle.path)
        for method in "Start", "Wait", "Delete", "Shutdown":
            client.call(method, "lone")
    with socket.create_server(str(tmp_path / "events"), family=socket.AF_UNIX) as listener:
        listener.settimeout(TIMEOUT)
        with Client(fileno=listener.accept()[0].detach()) as crashing:
            assert next_topic(crashing)[0] == "/tasks/create"
        with Client(fileno=listener.accept()[0].detach()) as connection:
            for expected in "create", "start", "exit", "delete":
                topic, acknowledgement = next_topic(connection)
                assert topic == f"/tasks/{expected}"
                connection.sendall(acknowledgement)


def test_a_shim_that_never_gets_a_task_ends(ctr2, bundle):
    with start_by_hand(bundle) as client:
        shim = client.call("Connect", "lone")[1]
    wait_until(lambda: not is_alive(shim), "the shim to end", timeout=TIMEOUT / 2)


def test_a_second_start_does_not_end_a_shim_that_awaits_its_first_call(ctr2, bundle):
    address = run_action(bundle, "start").decode().removeprefix("unix://")
    socket_file = os.stat(address)
    for _ in range(3):
        assert run_action(bundle, "start").decode().endswith(address)
    assert os.stat(address).st_ctime_ns == socket_file.st_ctime_ns
    with Client(address) as client:
        client.call("Shutdown", "lone")


@pytest.mark.parametrize("is_in_a_job", [False, True])
def test_a_shim_that_containerd_has_given_up_on_ends(ctr2, bundle, tmp_path, is_in_a_job):
    """containerd does so after five seconds without an answer, and may keep its connection."""
    os.mkfifo(gate := tmp_path / "gate")
    if is_in_a_job:
        hook = {"path": "/bin/sh", "args": ["sh", "-c", f"read go <{gate}"]}
        bundle.config["hooks"] = {"poststart": [hook]}
    with start_by_hand(bundle.args("sleep", "infinity")) as client:
        shim, pid = client.call("Connect")[1], client.call("Create", "lone", bundle.path)[1]
        client.sendall(client.request("Start", "lone"))
        with gate.open("w") if is_in_a_job else contextlib.nullcontext(client.reply()):
            assert decode(run_action(bundle, "delete"))[1] == pid
        wait_until(lambda: not is_alive(shim), "the shim to end")


def test_core_scheduling_is_used_or_reported_missing(ctr2, bundle):
    def cookie_of(pid):
        cookie, core_scheduling = ctypes.c_uint64(), 62
        ctypes.CDLL(None).prctl(core_scheduling, *map(ctypes.c_ulong, (0, pid, 0)),
                                ctypes.byref(cookie))
        return cookie.value

    (log := bundle.path / "log").touch()
    for wanted in "", "1":
        with start_by_hand(bundle, SCHED_CORE=wanted) as client:
            pid = client.call("Create", "lone", bundle.path)[1]
            is_heeded = bool(cookie_of(pid)) or "core scheduling is not" in log.read_text()
            for method in "Delete", "Shutdown":
                client.call(method, "lone")
        assert is_heeded == bool(wanted)


def test_delete_cleans_up_after_a_killed_shim(ctr, events):
    task = Task(ctr, REMEMBER)
    ctr("tasks", "exec", "--detach", "--exec-id=e", task.id, "sleep", "infinity")
    pid = task.pid
    os.kill(task.shim_pid, signal.SIGKILL)
    events.topics_until(task.id, "delete")
    ended = json.loads(dict(events.of(task.id))["exit"])
    assert (ended["pid"], ended["exit_status"]) == (pid, 137)
    assert not is_alive(pid) and task.id not in Path("/proc/self/mountinfo").read_text()


def test_the_warnings_of_delete_reach_the_log_of_containerd(ctr2, bundle):
    bundle.config.update(hooks={"poststop": [{"path": "/bin/false"}]}, root={"path": bundle.rootfs})
    ctr2("run", "--detach", "--null-io", "--runtime", ctr2.runtime, "--config",
         bundle.args("sleep", "infinity").save() / "config.json", "hooked")
    os.kill(Task(ctr2, None, id="hooked").shim_pid, signal.SIGKILL)
    wait_until(lambda: "/bin/false" in ctr2.daemon.log.read_text(), "the warning")


def test_delete_cleans_up_after_a_shim_killed_during_a_create(ctr2, bundle, tmp_path):
    hook = {"path": "/bin/sh", "args": ["sh", "-c", f"touch {tmp_path}/reached; exec sleep 2"]}
    bundle.config.update(hooks={"createRuntime": [hook]}, root={"path": bundle.rootfs})
    with ThreadPoolExecutor() as pool:
        run = pool.submit(ctr2.fails, "run", "--rm", "--runtime", ctr2.runtime, "--config",
                          bundle.save() / "config.json", "halfway")
        wait_until((tmp_path / "reached").exists)
        os.kill(Task(ctr2, None, id="halfway").shim_pid, signal.SIGKILL)
        run.result()


def test_bad_requests_get_errors_on_a_connection_that_goes_on(ctr2):
    task = Task(ctr2, REMEMBER)
    with task.connect() as client:
        for frame, code in [
            (client.frame(b"\xff\xff\xff"), INVALID),
            (client.frame(encode("containerd.task.v2.Task", "State", b"\x0a\x7f")), INVALID),
            (struct.pack(">IIBB", 0, 2, 1, 0), INVALID),
            (client.frame(bytes((4 << 20) + 1)), EXHAUSTED),
            (client.frame(b"ignored", kind=3) + client.request("Nonsense"), UNIMPLEMENTED),
            (client.request("State", service="other"), UNIMPLEMENTED),
            (client.request("State", "nobody"), NOT_FOUND),
            (client.request("State", task.id, b"no\xffbody"), NOT_FOUND),
            (client.request("Create", task.id, "/"), EXISTS),
            (client.request("Create", "../escape", "/"), INVALID),
            (client.request("Create", "new", "relative"), INVALID),
            (client.request("Exec", task.id, "e"), INVALID),
            (client.request("Kill", task.id, None, 1000), INVALID),
            (client.request("ResizePty", task.id, None, 1 << 20, 1), INVALID),
            (client.request("Start", task.id), PRECONDITION),
            (client.request("Delete", task.id), PRECONDITION),
        ]:
            client.sendall(frame)
            assert code_of(client.reply) == code, frame[:60]
        client.call("Shutdown", task.id)
        assert client.call("State", task.id, service="containerd.task.v3.Task")[4] == RUNNING
    task.assert_remembers()


def test_a_process_that_never_ran_can_be_killed_or_deleted(ctr2):
    task = Task(ctr2, "exec sleep infinity")
    with task.connect() as client, task.connect() as waiter:
        for name in "killed", "deleted":
            client.call("Exec", *exec_request(task.id, name, "true"))
        assert code_of(client.call, "Exec", *exec_request(task.id, "killed", "true")) == EXISTS
        client.call("Kill", task.id, "killed", signal.SIGTERM)
        assert client.call("Wait", task.id, "killed")[1] == 143
        assert code_of(client.call, "Start", task.id, "killed") == PRECONDITION

        waiter.sendall(waiter.request("Wait", task.id, "deleted"))
        waiter.call("Connect")
        client.call("Delete", task.id, "deleted")
        assert code_of(waiter.reply) == NOT_FOUND


def test_bad_streams_and_checkpoints_say_why(ctr2):
    task = Task(ctr2, REMEMBER)
    with task.connect() as client:
        for field, name, words in [
            (3, "/dev/null", "input /dev/null is no FIFO"),
            (4, "/missing/fifo", "open the output /missing/fifo"),
            (4, "file:///dev/null/log", "open the log /dev/null/log"),
            (4, "npipe://x", "only fifo://, file://, binary://"),
            (5, "binary:///bin/cat", "must take the output too"),
        ]:
            request = list(exec_request(task.id, "e", "true"))
            request[field] = name
            client.call("Exec", *request)
            with pytest.raises(CallFailed, match=words):
                client.call("Start", task.id, "e")
            assert client.call("Delete", task.id, "e")[2] == 128
        for fields, words in [(["relative"], "not absolute"),
                              (["/unused", encode("other.Options", "x")], "cannot be read")]:
            with pytest.raises(CallFailed, match=words):
                client.call("Checkpoint", task.id, *fields)
    task.assert_remembers()


def test_noise_and_cut_frames_do_no_harm(ctr2):
    task, noise = Task(ctr2, REMEMBER), random.Random(1)
    for _ in range(200):
        with task.connect() as client:
            method = noise.choice(["State", "Pids", "Stats", "Exec", "CloseIO", "Create"])
            frame = client.frame(encode("containerd.task.v2.Task", method,
                                        encode(task.id) + noise.randbytes(noise.randrange(12))))
            client.sendall(frame + noise.choice([frame[:-3], noise.randbytes(40)]))
    task.assert_remembers()


def test_a_client_that_never_reads_neither_blocks_nor_bloats_the_shim(ctr2):
    task = Task(ctr2, REMEMBER)
    shim = task.shim_pid
    with task.connect() as deaf, task.connect() as halting:
        halting.sendall(halting.request("State", task.id)[:15])
        deaf.settimeout(1)
        with pytest.raises(TimeoutError):
            for _ in range(1000):
                deaf.sendall(deaf.request("Connect", task.id) * 1000)
        task.assert_remembers()
        assert int(process_status(shim)["RssAnon"].split()[0]) < 4096


def add_slow_exec(client, task, folder, *argv):
    """Adds the process "slow", whose Start lasts until a line is written to the FIFO returned."""
    os.mkfifo(gate := folder / "gate")
    logger = folder / "logger"
    logger.write_text(f"#!/bin/sh\nread go <{gate}\nexec cat <&3 5>&-\n")
    logger.chmod(0o755)
    request = list(exec_request(task.id, "slow", *argv))
    request[4] = f"binary://{logger}"
    client.call("Exec", *request)
    return gate


@contextlib.contextmanager
def out_of_descriptors(task):
    """Fills the gaps among the shim's descriptors with clients, and lets it have no more.

    A lower limit would not do: poll() refuses to watch more descriptors than the limit allows.
    """
    with contextlib.ExitStack() as stack:
        while True:
            shim = stack.enter_context(task.connect()).call("Connect", task.id)[1]
            held = [int(name) for name in os.listdir(f"/proc/{shim}/fd")]
            if max(held) < len(held):
                break
        limits = resource.prlimit(shim, resource.RLIMIT_NOFILE)
        resource.prlimit(shim, resource.RLIMIT_NOFILE, (len(held), limits[1]))
        stack.callback(resource.prlimit, shim, resource.RLIMIT_NOFILE, limits)
        yield


def test_an_exec_that_the_shim_cannot_take_over_does_not_run_on(ctr2, tmp_path):
    task = Task(ctr2, "exec sleep infinity")
    with task.connect() as client:
        gate = add_slow_exec(client, task, tmp_path, "sleep", "4321")
        client.sendall(client.request("Start", task.id, "slow"))
        with gate.open("w") as go, out_of_descriptors(task):
            assert client.call("State", task.id, "slow")[4] == CREATED
            print("go", file=go, flush=True)
            with pytest.raises(CallFailed, match="Too many open files"):
                client.reply()
    wait_until(lambda: "sleep 4321" not in task.sh("ps -o args"), "the process to end")


def test_replies_overtake_a_wait_and_a_slow_job(ctr2, tmp_path):
    task = Task(ctr2, REMEMBER)
    task.wait_for_output("0 ")
    with task.connect() as client:
        gate = add_slow_exec(client, task, tmp_path, "true")
        client.sendall(client.request("Wait", task.id))
        waiting = client.stream
        client.sendall(client.request("Start", task.id, "slow"))
        assert client.call("State", task.id, "slow")[4] == CREATED
        client.call("Kill", task.id, None, signal.SIGTERM)
        assert client.reply()[1] == 7 and client.answered == waiting
        gate.write_text("go\n")
        code_of(client.reply)


def test_a_call_is_not_kept_or_carried_out_after_its_deadline(ctr2, tmp_path):
    task = Task(ctr2, "exec sleep infinity")
    with task.connect() as client:
        assert code_of(client.call, "Wait", task.id, timeout_ns=1000) == LATE
        gate = add_slow_exec(client, task, tmp_path, "true")
        client.sendall(client.request("Start", task.id, "slow"))
        assert code_of(client.call, "Pause", task.id, timeout_ns=1000) == LATE
        gate.write_text("go\n")
        client.reply()
        client.call("Wait", task.id, "slow", timeout_ns=(1 << 63) - 1)
        client.call("Delete", task.id, "slow")
    assert task.status == "RUNNING"


def test_waits_that_nobody_wants_any_more_do_not_keep_a_task_from_being_killed(ctr2):
    """ttrpc cannot cancel a call, so those of containerd's past clients pile up."""
    task = Task(ctr2, "exec sleep infinity")
    with task.connect() as client:
        client.sendall(b"".join(client.request("Wait", task.id) for _ in range(4096)))
        assert code_of(client.call, "Wait", task.id) == EXHAUSTED
        client.call("Kill", task.id, None, signal.SIGKILL)
        assert {client.reply()[1] for _ in range(4096)} == {137}


def test_a_full_log_pipe_does_not_block_the_shim(ctr2, tmp_path):
    holder = Task(ctr2, REMEMBER)
    # Under the profile oci, this annotation gets a warning.
    bundle = holder.clone_bundle(tmp_path / "bundle", "true", **{"org.runcage.idle-pause": "1s"})
    options = encode("runtimeoptions.v1.Options", encode(None, "oci"))

    def create_and_delete():
        with holder.connect() as client:
            client.call("Create", "member", bundle, holder.root_mount, *[None] * 6, options)
            assert client.call("Delete", "member")[2] == 137

    create_and_delete()
    wait_until(lambda: "has no effect" in ctr2.daemon.log.read_text(), "the warning")
    crash(ctr2)
    log = os.open(holder.bundle / "log", os.O_WRONLY | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        while os.write(log, b"\n" * 64):
            pass
    os.close(log)
    create_and_delete()
