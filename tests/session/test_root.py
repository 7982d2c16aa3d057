"""A session's root survives a hibernation."""

import shutil


def test_a_writable_path_over_the_roots_own_folder(runtime, open_session, busybox_rootfs, tmp_path):
    root = tmp_path / "root"
    shutil.copytree(busybox_rootfs / "bin", root / "bin", symlinks=True)
    (root / "data").mkdir()
    for name in "kept", "removed":
        (root / "data" / name).touch()
    session = open_session("--rootfs", root, using=runtime.under({"writablePaths": ["/data"]}))
    session.sh("cd /data; rm -f removed; touch made")
    runtime("pause", "--hibernate", session.id)
    assert session.paused == "hibernated"
    for each in session, session.fork():
        assert each.sh("ls /data; ls /sys/devices/system/cpu/online").split() == [
            "kept", "made", "/sys/devices/system/cpu/online"]
