"""Volumes keep their flags, and what is in them can change while a container hibernates."""

import json
import os
import shutil

import pytest

from harness import execute, wait_until
from harness.checkpoint import (
    COUNTER, count, hibernate, holder_of, kill_and_wait, paused_how, restore, start_counter)

pytestmark = pytest.mark.usefixtures("private_mounts")
CRIUS = ["4.2", pytest.param("4.1", marks=pytest.mark.criu41)]
FLAGS = "awk '{ print $5, $6 }' /proc/1/mountinfo | sort"


@pytest.fixture
def volume(tmp_path):
    (tmp_path / "volume").mkdir()
    (tmp_path / "volume").chmod(0o777)
    return tmp_path / "volume"


def start(runtime, bundle, first):
    container = runtime.start(bundle.sh(f"{first}\n{COUNTER}"))
    container.wait_for_output("ready")
    return container


@pytest.mark.parametrize("version", CRIUS)
@pytest.mark.parametrize("profile", ["untrusted", "oci"])
def test_the_root_and_each_volume_keep_their_flags(runtime, bundle, volume, profile, version, criu):
    assert f"Version: {version}" in execute(criu, "--version").stdout
    for name in "inner", "sealed":
        (volume / name).mkdir()
    for source, destination in (volume, "/outer"), (volume / "inner", "/inner"):
        bundle.bind(source, destination, "rprivate", "ro", "nosuid", "noexec", "noatime")
    bundle.bind(volume, "/open", "rprivate").linux["readonlyPaths"].append("/open/sealed")
    container = start_counter(runtime.under(profile), bundle)
    before = container.sh(FLAGS)
    hibernate(container)
    container("resume")
    assert container.sh(FLAGS) == before
    assert container.sh("for d in / /outer /inner /open/sealed /open; do "
                        "touch $d/file 2>/dev/null && echo $d; done; true") == "/open"
    count(container, 1)


def test_a_read_only_root_without_tmp_resumes(oci, bundle):
    (bundle.rootfs / "tmp").rmdir()
    container = start_counter(oci, bundle)
    hibernate(container)
    container("resume")
    count(container, 1)


def test_doctor_finds_that_criu_works(runtime):
    assert json.loads(runtime("doctor", "--json").stdout)["CRIU"]["ok"]


def append(path):
    with path.open("a") as file:
        file.write("second\n")


def replace(path):
    path.with_name("new").write_text("of the file that took its place\n")
    path.with_name("new").rename(path)


def rotate(path):
    append(path.rename(path.with_name("old")))
    path.touch()


def link_to_a_secret(path):
    path.unlink()
    path.symlink_to("/proc/1/environ")


@pytest.mark.parametrize("change, rest", [
    (append, "first second"), (replace, "first"), (rotate, "first second"), (os.unlink, "first"),
    (lambda path: path.chmod(0o600), "first"), (lambda path: os.truncate(path, 0), ""),
    (lambda path: shutil.rmtree(path.parent), "first"), (link_to_a_secret, "first"),
], ids="append replace rotate unlink chmod truncate rmtree link".split())
def test_an_open_file_reads_on_as_if_it_had_been_awake(runtime, bundle, volume, change, rest):
    path = volume / "logs/log"
    path.parent.mkdir()
    path.write_text("read\nfirst\n")
    container = start(runtime, bundle.bind(volume, "/volume"), (
        "exec 6</volume/logs/log; read -r line <&6; trap 'echo rest: $(cat <&6).' USR2"))
    hibernate(container)
    change(path)
    assert container("resume").stderr == ""
    container("kill", "USR2")
    container.wait_for_output(f"rest: {rest}.")


def test_a_writer_goes_on_in_its_own_file_and_then_only_freezes(runtime, bundle, volume):
    container = start(runtime, bundle.bind(volume, "/volume"),
                      "exec 6>/volume/log; echo one >&6; trap 'echo two >&6; echo done' USR2")
    hibernate(container)
    (volume / "log").rename(volume / "log.1")
    (volume / "log").write_text("another's\n")
    container("kill", "USR2")
    container.wait_for_output("done")
    assert [(volume / name).read_text() for name in ("log.1", "log")] == [
        "one\ntwo\n", "another's\n"]
    assert "replaced while it hibernated" in container("pause").stderr
    container("resume")
    count(container, 1)


def test_a_working_folder_that_is_removed(runtime, bundle, volume):
    (volume / "folder").mkdir()
    container = start(runtime, bundle.bind(volume, "/volume"), "cd /volume/folder")
    hibernate(container)
    (volume / "folder").rmdir()
    count(container, 1)


def test_a_program_that_is_upgraded(runtime, bundle):
    container = start_counter(runtime, bundle)
    hibernate(container)
    shutil.copytree(bundle.rootfs / "bin", bundle.path / "bin")
    shutil.rmtree(bundle.rootfs / "bin")
    (bundle.path / "bin").rename(bundle.rootfs / "bin")
    count(container, 1)


def test_without_its_keeper_another_file_is_not_taken_for_it(runtime, bundle, volume):
    (volume / "data").write_text("its own")
    container = start(runtime, bundle.bind(volume, "/volume"), "exec 6<>/volume/data")
    hibernate(container)
    kill_and_wait(holder_of(container))
    (volume / "data").rename(volume / "aside")
    (volume / "data").write_text("another")
    assert "/volume/data has been replaced" in runtime.fails("resume", container.id)
    (volume / "aside").rename(volume / "data")
    count(container, 1)


@pytest.mark.parametrize("script, reason", [
    ("exec 6>file; flock 6", "holds a lock on /volume/file"),
    ("mkfifo fifo; exec 6<>fifo", "the FIFO /volume/fifo"),
    ("touch log; tail -f $PWD/log & until grep -q wd: /proc/$!/fdinfo/*; do :; done",
     "inotify watches /volume/log"),
    ("exec 6>gone; rm gone", "/volume/gone, in a volume, is in use, and has been deleted"),
    ("mkdir gone; cd gone; rmdir ../gone; mkdir ../gone", "/volume/gone, in a volume, is in use"),
    ("python3 -c 'import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"call\");"
     " time.sleep(99)' & until [ -S call ]; do :; done", "the socket call is in a volume"),
    ("exec 6>first; ln first second; rm first", "has only its other names left"),
])
def test_what_others_in_a_volume_would_notice_stays_in_memory(runtime, make_bundle, volume, script,
                                                              reason):
    def pause_in(folder):
        bundle = make_bundle().host_programs().bind(volume, "/volume")
        container = start(runtime, bundle, f"cd {folder}; {script}")
        return container("pause").stderr, paused_how(container)

    warning, how = pause_in("/volume")
    assert reason in warning and how == "frozen"
    assert not list(volume.glob("link_remap*"))
    assert pause_in("/tmp") == ("", "hibernated")


@pytest.mark.parametrize("change", [replace, os.unlink, lambda path: path.rename(f"{path}.old")],
                         ids=["replace", "unlink", "rename"])
def test_a_source_that_has_gone_is_seen_before_the_dump(runtime, bundle, volume, change):
    (volume / "file").write_text("as it was mounted")
    container = start_counter(runtime, bundle.bind(volume / "file", "/file"))
    change(volume / "file")
    assert f"{volume}/file has been replaced or removed" in container("pause").stderr
    container("resume")
    assert container.sh("cat /file") == "as it was mounted"


@pytest.mark.parametrize("change", [shutil.rmtree, lambda path: path.rename(f"{path}.old")],
                         ids=["remove", "rename"])
def test_a_source_that_goes_during_the_sleep_is_mounted_all_the_same(open_session, volume, change):
    (volume / "project").mkdir()
    (volume / "project/file").write_text("as it was mounted")
    session = open_session("--preload", "kept = open('/project/file')",
                           "--mount", f"{volume}/project:/project:rw",
                           "--mount", f"{volume}/project/file:/file")
    session("pause", "--hibernate")
    change(volume / "project")
    verdict = session.eval("kept.read()")
    assert (verdict["result"], verdict["state_lost"]) == ("'as it was mounted'", False)
    is_gone = change is shutil.rmtree
    assert ("the source of /project has been deleted" in verdict["warnings"]) == is_gone
    assert session.sh("ls /project; cat /file 2>/dev/null || true") == (
        "" if is_gone else "file\nas it was mounted")
    assert session.sh("touch /project/new 2>/dev/null || echo no") == ("no" if is_gone else "")


@pytest.mark.parametrize("flags", [[], ["ro"]], ids=["writable", "read-only"])
def test_a_mount_point_in_a_volume_is_made_again(runtime, bundle, volume, tmp_path, flags):
    (volume / "a/folder").mkdir(parents=True)
    (volume / "file").touch()
    (tmp_path / "note").write_text("mounted")
    bundle.bind(volume, "/volume", *flags).bind(tmp_path / "note", "/volume/file")
    bundle.mount("/volume/a/folder", "tmpfs", "tmpfs")
    container = start(runtime, bundle, "echo kept >/volume/a/folder/data")
    container("checkpoint", "--image-path", tmp_path / "image")
    shutil.rmtree(volume / "a")
    (volume / "file").unlink()
    restored = restore(runtime, bundle, tmp_path / "image")
    assert restored.sh("cat /volume/a/folder/data /volume/file").split() == ["kept", "mounted"]


def test_a_restore_finds_its_network_device_where_it_was_left(oci, bundle, tmp_path):
    name = f"n{os.urandom(3).hex()}"
    execute("ip", "netns", "add", name)
    try:
        execute("ip", "link", "add", name, "type", "veth", "peer", "name", f"{name}p")
        bundle.namespace("network", f"/run/netns/{name}").linux["netDevices"] = {
            name: {"name": "lan0"}}
        start_counter(oci, bundle)("checkpoint", "--image-path", tmp_path / "image")
        restored = restore(oci, bundle, tmp_path / "image")
        assert restored.sh("ls /sys/class/net | grep lan") == "lan0"
        restored.delete()
        execute("ip", "link", "delete", f"{name}p")
        assert "No such device" in oci.fails("restore", "-d", "-b", bundle.path, "--image-path",
                                             tmp_path / "image", "c")
    finally:
        execute("ip", "netns", "delete", name)


def test_root_on_a_set_gid_volume_keeps_its_helper(runtime, bundle, volume):
    volume.chmod(0o2777)
    container = start(runtime, bundle.bind(volume, "/volume"),
                      "trap 'mkdir /volume/d && chmod 2750 /volume/d' USR2")
    assert "set-gid volume" in container("pause").stderr
    container("resume")
    container("kill", "USR2")
    wait_until(lambda: (volume / "d").exists() and (volume / "d").stat().st_mode & 0o7777 == 0o2750)
