"""Why a task has ended: in the kubelet's termination message, and from `explain` afterwards."""

import json

import pytest

from harness import wait_until
from harness.endings import HOG, SWARM, end_of, fate
from harness.shim import Task

TASKS = ("reached the task limit of 8 processes and threads, which runcage set under the profile "
         "{} (the profile's limit)")
MEMORY = ("out of memory at 16 MiB, which runcage set under the profile {} (the profile's limit); "
          "the container states no memory limit")
TIME = ("reached the time limit of 500ms, which runcage set under the profile {} "
        "(the profile's time limit)")


@pytest.fixture
def end(ctr2, tmp_path):
    """Runs a task to its end. Returns it, and its message with {} for the profile."""
    def end(limits, script, *flags, left="", access="rw"):
        (profile := tmp_path / "small.json").write_text(json.dumps({"limits": limits}))
        (message := tmp_path / "message").write_text(left)
        message.chmod(0o666)
        task = Task(ctr2, script, f"--runtime-config-path={profile}", *flags,
                    f"--mount=type=bind,src={message},dst=/dev/termination-log,"
                    f"options=rbind:{access}")
        task.exit_status()
        return task, message.read_text().replace(str(profile), "{}")
    return end


@pytest.mark.parametrize("limits, script, expected, words", [
    ({"timeout": "500ms"}, "sleep 600", ("timeout", 137, ["timeout"]), TIME),
    ({"pids": 8}, SWARM, ("exit", 2, ["pids"]), TASKS),
    ({"pids": 8}, f"({SWARM}); exit 0", ("exit", 0, ["pids"]), ""),
    ({"memory": "16M"}, "tail /dev/zero; exit 0", ("exit", 0, ["memory"]), ""),
    ({}, "exit 3", ("exit", 3, []), ""),
], ids=["time", "tasks", "tasks, and a success", "memory, and a success", "no limit"])
def test_a_failure_after_a_limit_is_told(end, node, limits, script, expected, words):
    task, message = end(limits, script)
    assert (message, fate(end_of(node, task.id))) == (words, expected)


def test_running_out_of_memory_is_news_only_at_the_profiles_limit(end, node, ctr2):
    task, message = end({"memory": "16M"}, HOG)
    assert (message, fate(end_of(node, task.id))) == (MEMORY, ("memory", 137, ["memory"]))
    wait_until(lambda: f"task {task.id}: out of memory at 16 MiB, which runcage set"
               in ctr2.daemon.log.read_text(), "the warning")
    assert end({"memory": "16M"}, HOG, f"--memory-limit={16 << 20}")[1] == ""


@pytest.mark.parametrize("left, access, added", [
    ("its own words", "rw", "\n" + TASKS), ('{"result": 1}', "rw", ""), ("x" * 4090, "rw", ""),
    ("", "ro", "")], ids=["words", "JSON", "nearly full", "read-only"])
def test_the_workloads_own_message_stays_whole(end, left, access, added):
    assert end({"pids": 8}, SWARM, left=left, access=access)[1] == left + added
