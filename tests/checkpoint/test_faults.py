"""Whatever goes wrong, the container runs on or an image resumes."""

import contextlib
import json
import os
import signal
import subprocess

import pytest

from harness import TIMEOUT, execute, is_alive, wait_until
from harness.checkpoint import (
    COUNTER, count, hibernate, holder_of, image_of, kill_and_wait, paused_how, record, restore,
    stalling_criu, start_counter)


def refusal(runtime, bundle, image):
    return runtime.fails("restore", "-b", bundle.save(), "--image-path", image, "c")


@pytest.fixture
def small_disk(tmp_path):
    """An ext4 of 16 MiB."""
    disk, folder = tmp_path / "disk", tmp_path / "mounted"
    folder.mkdir()
    execute("mke2fs", "-q", "-t", "ext4", "-m", 0, disk, "16M")
    execute("mount", "-o", "loop", disk, folder)
    yield folder
    execute("umount", "--lazy", folder)


@pytest.mark.parametrize("filler", [
    "ballast=$(head -c 20000000 /dev/zero | tr '\\0' x)",
    "head -c 20000000 /dev/urandom >/tmp/data"])
def test_a_full_disk_leaves_it_running(runtime, bundle, small_disk, filler):
    runtime.root = small_disk / "state"
    runtime = runtime.with_options()
    container = runtime.start(bundle.sh(f"{filler}\n{COUNTER}"))
    container.wait_for_output("ready")
    for command in ["pause", "--hibernate"], ["checkpoint", "--image-path", small_disk / "image"]:
        assert "the disk is full" in runtime.fails(*command, container.id)
        assert container.status == "running" and not list(small_disk.glob("**/*.img"))
    count(container, 1)
    assert "the disk is full" in container("pause").stderr
    assert paused_how(container) == "frozen"
    container.delete()


def stall(runtime, tmp_path, criu, *args):
    """Starts a command, and returns it and CRIU's process once that is half-way."""
    command = runtime.spawn(*stalling_criu(tmp_path, criu), *args, start_new_session=True)
    wait_until((tmp_path / "stalled").exists, "CRIU to run tar")
    return command


def children(pid):
    return [int(child) for child in open(f"/proc/{pid}/task/{pid}/children").read().split()]


def find_keeper():
    """The one that is at work: CRIU is its first child."""
    for pid in filter(str.isdigit, os.listdir("/proc")):
        try:
            if open(f"/proc/{pid}/comm").read() == "runcage-keeper\n" and children(pid):
                return int(pid)
        except (FileNotFoundError, ProcessLookupError):
            pass
    raise AssertionError("there is no keeper")


def kill_half_way(victim, command, tmp_path):
    keeper = find_keeper()
    criu = children(keeper)[0]
    if victim == "command":
        os.killpg(command.pid, signal.SIGKILL)
    for pid in {"command": [], "keeper": [keeper], "criu": [criu], "all": [keeper, criu]}[victim]:
        with contextlib.suppress(ProcessLookupError):  # a restore ends with its keeper
            kill_and_wait(pid)
    (tmp_path / "go").touch()
    wait_until(lambda: command.poll() is not None and not is_alive(criu), "CRIU to end")


@pytest.mark.parametrize("victim", ["command", "keeper", "criu", "all"])
def test_a_kill_during_a_hibernation_loses_nothing(runtime, bundle, tmp_path, criu, victim):
    container = start_counter(runtime, bundle)
    count(container, 1)
    command = stall(runtime, tmp_path, criu, "pause", "--hibernate", container.id)
    kill_half_way(victim, command, tmp_path)
    if victim == "command":
        container("resume")  # waits for the keeper, which finishes the job
    elif victim == "keeper":
        assert paused_how(container) == "frozen"
        container("resume")
    elif victim == "criu":
        assert "killed by SIGKILL" in command.stderr.read()
    assert container.status == "running"
    count(container, 2)
    hibernate(container)
    container("resume")
    count(container, 3)
    container.delete()
    runtime.assert_clean()


@pytest.mark.parametrize("victim", ["command", "keeper", "criu", "all"])
def test_a_kill_during_a_resume_loses_nothing(runtime, bundle, tmp_path, criu, victim):
    container = start_counter(runtime, bundle)
    count(container, 1)
    hibernate(container)
    kill_half_way(victim, stall(runtime, tmp_path, criu, "resume", container.id), tmp_path)
    if victim == "command":
        container.wait_for("running")
    else:
        assert paused_how(container) == "hibernated"
        container("resume")
    count(container, 2)
    container.delete()
    runtime.assert_clean()


def test_the_lock_lasts_as_long_as_a_criu_that_was_left_alone(runtime, bundle, tmp_path, criu):
    container = start_counter(runtime, bundle)
    command = stall(runtime, tmp_path, criu, "pause", container.id)
    for pid in command.pid, find_keeper():
        kill_and_wait(pid)
    lock = ["flock", "--nonblock", runtime.root / container.id, "true"]
    assert execute(*lock, check=False).returncode == 1
    (tmp_path / "go").touch()
    container("resume")
    count(container, 1)


@pytest.mark.parametrize("step", ["pause", "resume"])
def test_sigkill_half_way_waits_for_nothing_and_is_final(runtime, bundle, tmp_path, criu, step):
    container = start_counter(runtime, bundle)
    if step == "resume":
        hibernate(container)
    command = stall(runtime, tmp_path, criu, step, container.id)
    container("kill", "KILL")
    (tmp_path / "go").touch()
    assert command.wait(TIMEOUT) != 0, command.stderr.read()
    container.wait_for("stopped")
    assert "stopped" in runtime.fails("resume", container.id)
    container("delete")
    runtime.assert_clean()


def test_a_signal_during_a_hibernation_is_not_lost(runtime, bundle, tmp_path, criu):
    container = start_counter(runtime, bundle)
    stall(runtime, tmp_path, criu, "pause", container.id)
    sender = runtime.spawn("kill", container.id, "USR1")
    wait_until(lambda: f" {sender.pid} " in open("/proc/locks").read(), "it to wait for the lock")
    (tmp_path / "go").touch()
    container.wait_for_output("count 1")


def test_a_killed_checkpoint_leaves_no_usable_image(runtime, bundle, tmp_path, criu, image):
    container = start_counter(runtime, bundle)
    container("checkpoint", "--leave-running", "--image-path", image)
    command = stall(runtime, tmp_path, criu, "checkpoint", "--image-path", image, container.id)
    kill_half_way("all", command, tmp_path)
    count(container, 1)
    assert "did not finish" in refusal(runtime, bundle, image)
    container("checkpoint", "--image-path", image)
    count(restore(runtime, bundle, image), 2)


def test_a_killed_restore_is_cleaned_up_by_delete(runtime, bundle, tmp_path, criu, image):
    start_counter(runtime, bundle)("checkpoint", "--image-path", image)
    flags = ["--bundle", bundle.path, "--image-path", image]
    command = stall(runtime, tmp_path, criu, "restore", *flags, "c")
    command.kill()
    command.wait()
    runtime("delete", "--force", "c")
    runtime.assert_clean()
    count(restore(runtime, bundle, image), 1)


def test_it_resumes_without_its_holder(runtime, bundle):
    container = start_counter(runtime, bundle)
    count(container, 1)
    hibernate(container)
    kill_and_wait(holder_of(container))
    assert paused_how(container) == "hibernated"
    assert "was killed" in container("resume").stderr
    count(container, 2)
    assert container.sh("ls /sys/class/net") == "lo"


def test_delete_finds_the_holder_and_the_image_without_the_record(runtime, bundle):
    runtime.root.mkdir()
    execute("mount", "-t", "tmpfs", "state", runtime.root)
    try:
        container = start_counter(runtime, bundle)
        hibernate(container)
        image, holder = image_of(container), holder_of(container)
        assert not image.is_relative_to(runtime.root) and image.exists()
        (runtime.root / container.id / "state.json").write_text("{")
        container.delete()
        assert not image.exists()
        wait_until(lambda: not is_alive(holder), "the holder to end")
    finally:
        execute("umount", "--lazy", runtime.root)
    runtime.assert_clean()


def test_a_state_root_with_no_room_for_a_file(runtime, bundle):
    runtime.root.mkdir()
    execute("mount", "-t", "tmpfs", "-o", "nr_inodes=64", "state", runtime.root)
    try:
        resumed, asleep = start_counter(runtime, bundle), start_counter(runtime, bundle)
        for container in resumed, asleep:
            hibernate(container)
        resumed("resume")
        image = image_of(asleep)
        execute("touch", *(runtime.root / f".{number}" for number in range(64)), check=False)
        assert "No space left" in runtime.fails("pause", "--hibernate", resumed.id)
        assert "No space left" in runtime.fails("resume", asleep.id)
        count(resumed, 1)
        resumed("kill", "KILL")
        resumed.wait_for("stopped")
        assert runtime.ids() == sorted([resumed.id, asleep.id])
        for container in asleep, resumed:
            container.delete()
        assert not image.exists()
    finally:
        execute("umount", "--lazy", runtime.root)
    runtime.assert_clean()


def test_a_reused_pid_of_a_holder_is_never_signalled(runtime, bundle):
    container = start_counter(runtime, bundle)
    hibernate(container)
    stored = record(container)
    holder = stored["hibernation"]["holder"]
    kill_and_wait(holder["pid"])
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        holder.update(pid=stranger.pid, startTime=holder["startTime"] - 1)
        (runtime.root / container.id / "state.json").write_text(json.dumps(stored))
        container("resume")
        container.delete()
    assert stranger.returncode == 0


def test_commands_at_once_on_one_that_hibernates(runtime, bundle):
    """Each signal arrives, whichever way the container is going."""
    container = start_counter(runtime, bundle)
    hibernate(container)
    for number in range(1, 4):
        commands = [runtime.spawn(*words) for words in (
            ("resume", container.id), ("pause", container.id), ("kill", container.id, "USR1"),
            ("pause", "--hibernate", container.id), ("resume", container.id), ("list",))]
        statuses = [command.wait(TIMEOUT) for command in commands]
        assert statuses[2] == statuses[5] == 0 and min(statuses) >= 0
        container("resume", check=False)
        container.wait_for_output(f"count {number}\n")
    commands = [runtime.spawn(*words, container.id) for words in (
        ("pause",), ("delete", "--force"), ("resume",), ("delete", "--force"))]
    assert [command.wait(TIMEOUT) for command in commands][1::2] == [0, 0]
    runtime.assert_clean()


def test_a_monitor_outlasts_killed_keepers(runtime, bundle):
    script = "trap 'exit 5' TERM; echo ready; while :; do sleep 1000 & wait; done"
    child = runtime.spawn("run", "--bundle", bundle.sh(script).save(), "c")
    assert child.stdout.readline() == "ready\n"
    runtime("pause", "c")
    state = runtime.root / "c/state.json"
    kill_and_wait(json.loads(state.read_text())["hibernation"]["holder"]["pid"])
    runtime("resume", "c")
    assert child.poll() is None
    runtime("kill", "c", "TERM")
    assert child.wait() == 5
    runtime.assert_clean()


def test_a_failed_resume_names_the_changed_program_and_keeps_the_image(runtime, bundle):
    program = bundle.rootfs / "bin/busybox"
    original = program.read_bytes()
    container = start_counter(runtime, bundle)
    hibernate(container)
    program.write_bytes(original + b"written over in place")
    message = runtime.fails("resume", container.id)
    assert "a file has changed since the dump" in message and "bin/sh" in message
    assert "restore.log" in message and len(message.splitlines()) == 1
    assert paused_how(container) == "hibernated"
    program.write_bytes(original)
    container("resume")
    count(container, 1)
    container.delete()
    runtime.assert_clean()


def test_a_failed_restore_leaves_only_its_log(runtime, bundle, image):
    start_counter(runtime, bundle)("checkpoint", "--image-path", image)
    with (bundle.rootfs / "bin/busybox").open("ab") as program:
        program.write(b"upgraded")
    message = refusal(runtime, bundle, image)
    assert "File bin/sh " in message and f"{image}/restore.log" in message
    assert "bad size" in (image / "restore.log").read_text()
    runtime.assert_clean()


def test_a_link_swapped_in_for_a_volume_is_not_followed(runtime, bundle, tmp_path):
    volume = tmp_path / "volume"
    volume.mkdir()
    (tmp_path / "secret").mkdir()
    container = start_counter(runtime, bundle.bind(volume, "/volume"))
    hibernate(container)
    volume.rename(tmp_path / "moved")
    volume.symlink_to(tmp_path / "secret")
    assert "symbolic links" in runtime.fails("resume", container.id)
    volume.unlink()
    (tmp_path / "moved").rename(volume)
    container("resume")


def test_a_live_exec_is_never_dropped(runtime, bundle, image):
    container = start_counter(runtime, bundle)
    child = runtime.spawn("exec", container.id, "sh", "-c", "echo up; read -r line; echo $line")
    assert child.stdout.readline() == "up\n"
    assert "`exec`" in runtime.fails("checkpoint", "--image-path", image, container.id)
    assert "`exec`" in runtime.fails("pause", "--hibernate", container.id)
    assert "`exec`" in container("pause").stderr and paused_how(container) == "frozen"
    container("resume")
    assert child.communicate("alive\n")[0] == "alive\n"
    hibernate(container)


def test_what_an_exec_left_to_the_init_is_kept(runtime, bundle):
    container = start_counter(runtime, bundle)
    container.sh("setsid sleep 777 </dev/null >/dev/null 2>&1 &")
    hibernate(container)
    container("resume")
    assert "sleep 777" in container.sh("ps")


def test_a_damaged_image_is_refused_by_name(runtime, bundle, image):
    start_counter(runtime, bundle)("checkpoint", "--image-path", image)
    manifest = image / "runcage.json"
    text = manifest.read_text()
    os.truncate(image / "pages-1.img", 4096)
    assert "pages-1.img is truncated" in refusal(runtime, bundle, image)
    (image / "pages-1.img").unlink()
    assert "pages-1.img is missing" in refusal(runtime, bundle, image)
    manifest.write_text(json.dumps({**json.loads(text), "version": 2}))
    assert "format 2" in refusal(runtime, bundle, image)
    manifest.write_text(text[:100])
    assert "runcage.json" in refusal(runtime, bundle, image)
    runtime.assert_clean()


def test_a_truncated_hibernation_is_refused_and_kept(runtime, bundle):
    container = start_counter(runtime, bundle)
    hibernate(container)
    pages = image_of(container) / "pages-1.img"
    whole = pages.read_bytes()
    pages.write_bytes(whole[:-1])
    assert "pages-1.img is truncated" in runtime.fails("resume", container.id)
    assert record(container)["hibernation"]["asleep"]
    pages.write_bytes(whole)
    container("resume")
    count(container, 1)


def test_a_folder_with_other_images_is_left_alone(runtime, bundle, image):
    image.mkdir()
    (image / "disk.img").write_text("precious")
    container = start_counter(runtime, bundle)
    assert "disk.img" in runtime.fails("checkpoint", "--image-path", image, container.id)
    assert (image / "disk.img").read_text() == "precious" and container.status == "running"


@pytest.mark.parametrize("loose, key", [
    ("oci", "extends"), ("networked", "network"), ({"readonlyRoot": False}, "readonlyRoot"),
    ({"allowSyscalls": ["keyctl"]}, "allowSyscalls"),
    ({"capabilities": ["CAP_KILL"]}, "capabilities"), ({"limits": {"fileSize": "2G"}}, "limits")])
def test_a_looser_checkpoint_is_refused(runtime, bundle, image, loose, key):
    loose = runtime.under(loose)
    start_counter(loose, bundle)("checkpoint", "--image-path", image)
    assert f'looser in "{key}"' in refusal(runtime, bundle, image)
    runtime.assert_clean()
    count(restore(loose, bundle, image), 1)


def test_a_checkpoint_keeps_its_profile_under_a_looser_one(runtime, oci, bundle, image):
    start_counter(runtime, bundle.writable())("checkpoint", "--image-path", image)
    restored = restore(oci, bundle, image)
    assert restored.sh("awk '/CapBnd/ { print $2 }' /proc/self/status") == "0" * 16
    assert (restored.cgroup("pids") / "pids.max").read_text() == "256\n"


def test_the_processes_are_checked_not_only_the_manifest(runtime, oci, bundle, image, tmp_path):
    start_counter(runtime, bundle)("checkpoint", "--image-path", image)
    tight = json.loads((image / "runcage.json").read_text())["profile"]
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/volume")
    container = oci.start(bundle.sh("echo ready; while :; do : >/volume/ran; done"))
    container.wait_for_output("ready")
    container("checkpoint", "--image-path", image)
    written = (tmp_path / "volume/ran").stat().st_mtime_ns
    manifest = json.loads((image / "runcage.json").read_text())
    (image / "runcage.json").write_text(json.dumps({**manifest, "profile": tight}))
    assert "more capabilities" in refusal(runtime, bundle, image)
    assert (tmp_path / "volume/ran").stat().st_mtime_ns == written
    runtime.assert_clean()


def test_a_volume_that_is_now_read_only_is_not_restored_writable(runtime, bundle, image, tmp_path):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/volume")
    start_counter(runtime, bundle)("checkpoint", "--image-path", image)
    bundle.config["mounts"][-1]["options"].append("ro")
    assert "/volume mounted ro" in refusal(runtime, bundle, image)
    runtime.assert_clean()
