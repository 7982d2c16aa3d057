"""An image is bounded, lies on a disk, and comes back within the container's limits."""

import os
import signal
from pathlib import Path

import pytest

from harness import TIMEOUT, execute, wait_until
from harness.checkpoint import (
    COUNTER, count, hibernate, image_of, paused_how, record, stalling_criu, start_counter)

SHARE = ("import multiprocessing, os; data = os.urandom(60 << 20); "
         "pool = multiprocessing.Pool({})")


def start_holding(runtime, bundle, mebibytes):
    container = runtime.start(bundle.sh(
        f"head -c {mebibytes << 20} /dev/urandom >/tmp/data\n{COUNTER}"))
    container.wait_for_output("ready")
    return container


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.img"))


def test_memory_that_is_shared_counts_for_each_process(open_session, runtime):
    tight = open_session("--memory", "128M", "--preload", SHARE.format(16))
    for message in tight("pause").stderr, tight.fails("fork", "copy"):
        assert "within its memory limit of 128 MiB" in message
    assert tight.value("pool.map(abs, [-1]), len(data)") == f"([1], {60 << 20})"
    assert size_of(runtime.root) == 0
    roomy = open_session("--memory", "256M", "--preload", SHARE.format(2))
    assert roomy.fork().value("pool.map(abs, [-1])") == "[1]"


def test_a_checkpoint_is_at_most_four_times_the_limit(runtime, make_bundle, tmp_path):
    def checkpoint(workers):
        bundle = make_bundle().host_programs().args(
            "python3", "-uc", f"{SHARE.format(workers)}; print('ready'); os.wait()")
        bundle.resources["memory"] = {"limit": 128 << 20}
        container = runtime.start(bundle)
        container.wait_for_output("ready")
        return runtime("checkpoint", "--leave-running", "--image-path", tmp_path / "image",
                       container.id, check=False)

    refused = checkpoint(16)
    assert "over 512 MiB, 4 times" in refused.stderr and refused.returncode == 1
    assert size_of(tmp_path / "image") == 0
    warned = checkpoint(2)
    assert "might not be restored" in warned.stderr and warned.returncode == 0


def test_deleted_files_on_the_disk_cannot_swell_the_image(runtime, bundle):
    runtime = runtime.under({"readonlyRoot": False})
    bundle.writable().resources["memory"] = {"limit": 8 << 20}
    for name in "456":
        (bundle.rootfs / name).write_bytes(bytes(15 << 20))
    container = runtime.start(bundle.sh(
        f"cd /; exec 4<4 5<5 6<6; rm 4 5 6; trap 'exec 5<&- 6<&-; echo shut' USR2\n{COUNTER}"))
    container.wait_for_output("ready")
    assert "over 32 MiB" in runtime.fails("pause", "--hibernate", container.id)
    assert size_of(runtime.root) == 0
    container("kill", "USR2")
    container.wait_for_output("shut")
    count(container, 1)
    hibernate(container)


def test_the_profile_bounds_all_images_together(runtime, make_bundle, tmp_path):
    store = tmp_path / "store"
    (store / "0ec96a55-6d2f-4f4c-a1a3-1c5b7c3f8f10").mkdir(parents=True)
    runtime = runtime.under({"hibernationDirectory": store, "hibernationLimit": "25M"})
    containers = [start_holding(runtime, make_bundle(), 10) for _ in range(4)]
    pauses = [runtime.spawn("pause", container.id) for container in containers]
    warnings = [pause.communicate(timeout=TIMEOUT)[1] for pause in pauses]
    ways = [paused_how(container) for container in containers]
    assert sorted(ways) == ["frozen"] * 2 + ["hibernated"] * 2
    assert ["hibernationLimit of 25 MiB" in each for each in warnings] == [
        way == "frozen" for way in ways]
    assert 20 << 20 < size_of(store) <= 25 << 20

    containers[ways.index("hibernated")]("resume")
    hibernate(containers[ways.index("frozen")])
    for container in containers:
        container.delete()
    assert size_of(store) == 0 and (store / "0ec96a55-6d2f-4f4c-a1a3-1c5b7c3f8f10").exists()


def test_with_no_limit_stated_images_get_a_quarter_of_the_disk(runtime, make_bundle, tmp_path):
    disk, store = tmp_path / "disk", tmp_path / "store"
    store.mkdir()
    execute("mke2fs", "-q", "-t", "ext4", "-m", 0, disk, "64M")
    execute("mount", "-o", "loop", disk, store)
    try:
        runtime = runtime.under({"hibernationDirectory": store})
        first, second = (start_holding(runtime, make_bundle(), 8) for _ in range(2))
        hibernate(first)
        assert "a quarter of the disk" in second("pause").stderr
        unbounded = runtime.under({"hibernationDirectory": store, "hibernationLimit": 0})
        hibernate(start_holding(unbounded, make_bundle(), 8))
        runtime.close()
    finally:
        execute("umount", "--lazy", store)


def test_a_directory_in_memory_or_of_another_user_is_refused(runtime, bundle, tmp_path):
    in_memory = start_counter(runtime.under({"hibernationDirectory": "/run/images"}), bundle)
    assert "/run/images is in memory" in in_memory("pause").stderr
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    (tmp_path / f"runcage-{boot}").mkdir()
    os.chown(tmp_path / f"runcage-{boot}", 4242, 4242)
    taken = start_counter(runtime.under({"hibernationDirectory": tmp_path}), bundle)
    assert "only root can write to" in taken("pause").stderr


@pytest.mark.parametrize("profile, complaint", [
    ({"hibernationDirectory": "images"}, "not an absolute path"),
    ({"hibernationLimit": "much"}, "hibernationLimit")])
def test_a_bad_key_is_refused(runtime, bundle, profile, complaint):
    assert complaint in runtime.under(profile).refuses(bundle)


def test_the_image_of_a_fork_is_on_a_disk_and_counts(runtime, open_session, tmp_path, criu):
    runtime.root = Path("/run") / tmp_path.name
    in_memory = runtime.with_options()
    session = open_session(using=in_memory)
    fork = in_memory.spawn(*stalling_criu(tmp_path, criu), "session", "fork", session.id, "copy")
    wait_until((tmp_path / "stalled").exists)
    image = image_of(session)
    assert size_of(image) > 0 == size_of(runtime.root)
    assert execute("stat", "-fc", "%T", image).stdout != "tmpfs\n"
    (tmp_path / "go").touch()
    assert fork.wait(TIMEOUT) == 0 and not image.exists()
    bounded = open_session("--python", using=in_memory.under({"hibernationLimit": "1M"}))
    assert "hibernationLimit" in bounded.fails("fork", "another")


def test_a_limit_is_not_lowered_beneath_what_it_needs_to_wake(runtime, bundle):
    container = start_holding(runtime, bundle, 40)
    hibernate(container)
    for update in ["--memory", "20M"], ["-r", "-"]:
        assert "to wake" in runtime.fails("update", *update, container.id,
                                          input='{"memory": {"limit": 20971520}}')
    runtime("update", "--memory", "48M", "--pids-limit", 1, container.id)
    container("resume")
    assert (container.cgroup("pids") / "pids.current").read_text() == "2\n"
    assert (container.cgroup("pids") / "pids.max").read_text() == "1\n"
    os.kill(container.pid, signal.SIGTERM)
    container.wait_for_output("terminated")
    assert not record(container)["hibernation"].get("asleep")
