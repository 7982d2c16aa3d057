"""Pause, checkpoints and the idle pause."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, is_alive, wait_until
from harness.shim import REMEMBER, Task, annotated, encode

DOZES = annotated(idle_pause="500ms")


def paused_by(node, task):
    state = json.loads(node("state", task.id).stdout)
    return state.get("annotations", {}).get("org.runcage.paused")


def wait_to_doze(node, task):
    wait_until(lambda: paused_by(node, task) == "hibernated", f"{task.id} to hibernate")


def remembering(ctr, *flags):
    task = Task(ctr, REMEMBER, *flags)
    task.wait_for_output("0 ")
    return task


@pytest.mark.in_vm
def test_pause_hibernates_and_is_no_exit(ctr, events, node):
    task = remembering(ctr)
    for _ in range(2):
        pid = task.pid
        task("pause")
        assert (task.status, paused_by(node, task)) == ("PAUSED", "hibernated")
        wait_until(lambda: not is_alive(pid))
        task("resume")
        assert task.status == "RUNNING" and is_alive(task.pid)
    task("kill")
    assert task.exit_status() == 7 and task.log.read_text().endswith("bye\n")
    assert events.topics_until(task.id, "delete") == [
        "create", "start", "paused", "resumed", "paused", "resumed", "exit", "delete"]


@pytest.mark.parametrize("way", ["--hibernate", "--freeze"])
def test_pause_and_resume_on_the_node(ctr2, node, way):
    task = remembering(ctr2)
    node("pause", way, task.id)
    assert task.status == "PAUSED"
    node("resume", task.id)
    assert task.status == "RUNNING"
    task.assert_remembers()
    node("pause", way, task.id)
    task("resume")
    task("kill")
    assert task.exit_status() == 7


def test_a_paused_task_outlives_containerd_and_can_be_killed(ctr):
    task, doomed = remembering(ctr), remembering(ctr)
    task("pause")
    doomed("pause")
    ctr.daemon.stop()
    ctr.start_daemon()
    assert "paused" in ctr.fails("tasks", "exec", "--exec-id=e", task.id, "true")
    task("resume")
    task.assert_remembers()
    doomed("kill", "--signal=KILL")
    assert doomed.exit_status() == 137


def test_delete_cleans_up_a_hibernated_task_of_a_killed_shim(ctr2):
    task = remembering(ctr2)
    task("pause")
    os.kill(task.shim_pid, signal.SIGKILL)
    task.wait_for(None)


def test_a_terminal_lasts_across_a_hibernation(ctr2):
    task = Task(ctr2, None, id="interactive")
    script = "read word; echo $((6 * 7)); read go; echo was $word; exit 4"
    command = ctr2.run_args(task.id, ["--rm", "--tty"], ["sh", "-c", script])
    with ctr2.on_terminal(*command) as (terminal, client):
        terminal.write("kept\n")
        terminal.read_until("42")
        pid = task.pid
        task("pause")
        task("resume")
        assert task.pid != pid
        terminal.write("go\n")
        terminal.read_until("was kept")
        assert client.wait(TIMEOUT) == 4


def test_checkpoint_and_restore(ctr, node):
    task = remembering(ctr)
    word = task.log.read_text().split()[1]
    task.sh("echo stored >/tmp/file")
    image = f"checkpoint/{task.id}"
    ctr("containers", "checkpoint", "--task", "--rw", "--image", task.id, image)
    task.assert_remembers()
    task("delete", "--force", check=False)
    ctr("containers", "delete", task.id)

    clone = Task(ctr, None)
    # ctr 2 stays attached to what it restores, and 1.6 leaves it.
    restore = subprocess.Popen(ctr.argv("containers", "restore", "--live", "--rw", clone.id, image),
                               stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, **ctr.options())
    try:
        wait_until(lambda: clone.status == "RUNNING" or restore.poll(), "the restore")
        assert clone.sh("cat /tmp/file; grep CapBnd /proc/1/status") == (
            "stored\nCapBnd:\t" + "0" * 16)
        with open(f"/proc/{clone.pid}/maps") as maps, open(f"/proc/{clone.pid}/mem", "rb") as mem:
            heap = next(line for line in maps if "[heap]" in line)
            start, end = (int(address, 16) for address in heap.split()[0].split("-"))
            assert word.encode() in os.pread(mem.fileno(), end - start, start)
    finally:
        restore.kill()
        restore.wait()
    clone("kill")
    assert clone.exit_status() == 7


def test_a_checkpoint_can_end_the_task(ctr2, tmp_path):
    task = remembering(ctr2)
    with task.connect() as client:
        client.call("Checkpoint", task.id, tmp_path / "image",
                    encode("containerd.runc.v1.CheckpointOptions", encode(True)))
    assert task.exit_status() == 137 and (tmp_path / "image/inventory.img").exists()


def test_the_checkpoint_of_a_task_pauses_and_resumes_it(ctr, events):
    task = remembering(ctr)
    assert task("checkpoint").stdout.startswith("containerd.io/checkpoint/")
    assert events.topics_until(task.id, "resumed")[2:] == ["paused", "checkpointed", "resumed"]
    task.assert_remembers()


def test_an_idle_task_hibernates_unseen_and_exec_wakes_it(ctr, events, node):
    task = remembering(ctr, *DOZES)
    for _ in range(2):
        wait_to_doze(node, task)
        assert task.status == "RUNNING"
        assert "pids.limit" in task("metrics").stdout
        task.assert_remembers()
    assert not {"paused", "resumed"} & set(dict(events.of(task.id)))
    wait_to_doze(node, task)
    ctr.daemon.stop()
    ctr.start_daemon()
    assert task.status == "RUNNING"
    task.assert_remembers()


def test_sigterm_wakes_a_dozing_task_that_handles_it_and_ends_one_that_does_not(ctr2, node):
    handler, sleeper = remembering(ctr2, *DOZES), Task(ctr2, "exec sleep infinity", *DOZES)
    for task, status in (handler, 7), (sleeper, 137):
        wait_to_doze(node, task)
        task("kill")
        assert task.exit_status() == status


def test_a_time_limit_ends_a_dozing_task(ctr2):
    task = Task(ctr2, "exec sleep infinity", *annotated(idle_pause="100ms", timeout="3s"))
    assert task.exit_status() == 137


def test_a_task_that_is_shutting_down_does_not_doze(ctr2, node):
    task = Task(ctr2, "trap 'sleep 2; exit 7' TERM; sleep infinity & wait", *DOZES)
    wait_to_doze(node, task)
    task("kill")
    assert task.exit_status() == 7


def test_a_task_that_shares_its_pids_runs_on(ctr2):
    owner = Task(ctr2, "exec sleep infinity")
    task = Task(ctr2, "exec sleep infinity", f"--with-ns=pid:/proc/{owner.pid}/ns/pid", *DOZES)
    wait_until(lambda: f"{task.id} is idle, but stays awake" in ctr2.daemon.log.read_text())
    assert (task.status, task.sh("echo awake")) == ("RUNNING", "awake")


def test_a_dozing_task_that_can_never_wake_exits_with_the_reason(ctr2, node):
    task = remembering(ctr2, *DOZES)
    wait_to_doze(node, task)
    record = json.loads(Path(f"/run/runcage/{task.id}/state.json").read_text())
    Path(record["hibernation"]["image"], "inventory.img").unlink()
    assert "inventory.img" in ctr2.fails("tasks", "exec", "--exec-id=e", task.id, "true")
    task.wait_for_output("inventory.img is missing")
    assert task.exit_status() == 137
    assert "could not wake it" in node("explain", task.id).stdout


def test_a_dozing_task_that_cannot_wake_now_wakes_later_or_can_be_stopped(ctr2, node):
    tasks = [remembering(ctr2, *DOZES) for _ in range(2)]
    limits = []
    for task in tasks:
        wait_to_doze(node, task)
        record = json.loads(Path(f"/run/runcage/{task.id}/state.json").read_text())
        limits += [path for each in record["cgroup"]["directories"]
                   if (path := Path(each["path"], "pids.max")).exists()]
        limits[-1].write_text("1")
        assert "CRIU" in ctr2.fails("tasks", "exec", "--exec-id=e", task.id, "true")
        assert task.status == "RUNNING"
    limits[0].write_text("256")
    tasks[0].assert_remembers()
    tasks[1]("kill")
    assert tasks[1].exit_status() == 137


def test_input_wakes_a_dozing_task(ctr2, node):
    task = Task(ctr2, None, id="reader")
    command = ctr2.argv(*ctr2.run_args(task.id, ["--rm", *DOZES], ["head", "-n", "1"]))
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          **ctr2.options()) as client:
        task.wait_for("RUNNING")
        wait_to_doze(node, task)
        assert client.communicate(b"wake up\n", TIMEOUT)[0] == b"wake up\n"


def test_pause_and_resume_of_a_dozing_task(ctr2, node):
    task = remembering(ctr2, *DOZES)
    wait_to_doze(node, task)
    task("pause")
    assert task.status == "PAUSED"
    task("resume")
    task.assert_remembers()
    wait_to_doze(node, task)


def test_what_is_busy_or_can_be_reached_stays_awake(ctr2, node):
    awake = [Task(ctr2, script, *DOZES) for script in (
        "while :; do seq 100000 >/dev/null; sleep 0.02; done",
        "exec syslogd -n -O /tmp/log")]
    awake.append(Task(ctr2, "exec sleep infinity", *DOZES,
                      "--annotation=io.kubernetes.cri.sandbox-id=holder", id="holder"))
    awake.append(in_use := Task(ctr2, "exec sleep infinity", *DOZES))
    ctr2("tasks", "exec", "--detach", "--exec-id=e", in_use.id, "sleep", "infinity")
    awake.append(starved := Task(ctr2, "while :; do :; done", *DOZES))
    node("update", "--cpu-quota", 1000, "--cpu-period", 200000, starved.id)
    pids = [task.pid for task in awake]
    wait_to_doze(node, Task(ctr2, "exec sleep infinity", *annotated(idle_pause="2s")))
    assert [paused_by(node, task) for task in awake] == [None] * len(awake)
    assert all(map(is_alive, pids))
