"""Tasks of a shim of the last release, which goes on running when its program is replaced."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from harness import Snapshot, execute, is_alive, tool, wait_until
from harness.engines import Containerd, image_archive, loaded
from harness.shim import REMEMBER, SHIM, Events, Task, annotated

STATE = Path("/run/runcage")
IMAGES = Path("/var/lib/runcage/hibernated")
CGROUPS = Path("/sys/fs/cgroup")


@pytest.fixture
def ctr(prefix, upgrade, busybox_rootfs, tmp_path):
    """A containerd that takes the shim from where it is installed."""
    for folder in IMAGES, tmp_path / "hibernated":
        folder.mkdir(parents=True, exist_ok=True)
    execute("mount", "--bind", tmp_path / "hibernated", IMAGES)
    programs = tool("containerd").parent
    snapshot = Snapshot()
    ctr = Containerd(tmp_path / "ctr", programs,
                     {"PATH": f"{prefix}/bin:{programs}:{os.environ['PATH']}"})
    ctr.runtime = SHIM
    yield from loaded(ctr, image_archive(busybox_rootfs, tmp_path / "image.tar"))
    for folder in *CGROUPS.glob("default"), *CGROUPS.glob("*/default"):
        folder.rmdir()
    snapshot.assert_nothing_added()
    assert not [*STATE.glob("[!.]*"), *STATE.glob(".shims/*"), *IMAGES.glob("*/*")]
    execute("umount", IMAGES)


@pytest.fixture
def node(prefix):
    return lambda *args: execute(prefix / "bin/runcage", *args).stdout


def remembering(ctr, *flags):
    task = Task(ctr, REMEMBER, *flags)
    task.sh("echo kept >/tmp/file")
    task.assert_remembers()
    return task


def assert_intact(task):
    task.assert_remembers()
    assert task.sh("cat /tmp/file") == "kept"


def test_tasks_go_on_beside_new_ones(ctr, upgrade, node):
    running, limited, asleep = (remembering(ctr), remembering(ctr, *annotated(timeout="1h")),
                                remembering(ctr))
    asleep("pause")
    upgrade()
    ctr.daemon.stop()
    ctr.start_daemon()
    new = remembering(ctr)
    assert [os.readlink(f"/proc/{task.shim_pid}/exe").endswith("(deleted)")
            for task in (running, new)] == [True, False]
    asleep("resume")
    for task in running, limited, asleep, new:
        assert_intact(task)
        task("pause")
        assert json.loads(node("state", task.id))["annotations"][
            "org.runcage.paused"] == "hibernated"
        task("resume")
        assert_intact(task)
        task("kill")
        assert task.exit_status() == 7


def test_the_command_line_and_the_old_shim_share_a_task(ctr, upgrade, node):
    task = remembering(ctr)
    upgrade()
    node("pause", "--hibernate", task.id)
    assert task.status == "PAUSED"
    node("resume", task.id)
    assert_intact(task)
    node("pause", "--hibernate", task.id)
    task("resume")
    assert_intact(task)
    task("pause")
    node("resume", task.id)
    assert node("exec", task.id, "cat", "/tmp/file") == "kept\n"
    node("kill", task.id, "TERM")
    assert task.exit_status() == 7


@pytest.mark.parametrize("is_hibernated", [False, True])
def test_the_new_program_cleans_up_after_the_old_shim(ctr, upgrade, tmp_path, is_hibernated):
    """containerd runs the installed program's `delete` when a shim has died."""
    task = remembering(ctr, *annotated(timeout="1h"))
    init = task.pid
    if is_hibernated:
        task("pause")
    upgrade()
    with contextlib.closing(Events(ctr, tmp_path / "events")) as events:
        os.kill(task.shim_pid, signal.SIGKILL)
        events.topics_until(task.id, "delete")
        assert json.loads(dict(events.of(task.id))["exit"])["exit_status"] == 137
    wait_until(lambda: not (STATE / task.id).exists(), "its state to go")
    assert not is_alive(init) and task.id not in Path("/proc/self/mountinfo").read_text()
