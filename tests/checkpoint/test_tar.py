"""The jail of the tar and gzip that pack and unpack a container's files in memory."""

import os
import re
import shutil
import socket
import stat
import subprocess

import pytest

from harness import BUILD, TOP, Container, execute, program
from harness.checkpoint import count, hibernate, image_of, paused_how, start_counter

EVERYTHING = ("descriptor tree read write climb device programs connect signal trace admin "
              "unshare chroot fork")


def reached(text):
    return set(re.findall(r"reached: (.*?)\.", text))


@pytest.fixture(params=["tar", "gzip"])
def hostile(request, tmp_path):
    """An environment with such a program, which has just shown what it can do unconfined."""
    for name in "programs", "volume", "tree":
        (tmp_path / name).mkdir()
    (tmp_path / "volume/secret").touch()
    os.mknod(tmp_path / "tree/null", stat.S_IFCHR | 0o600, os.makedev(1, 3))
    path = tmp_path / "programs" / request.param
    with socket.create_server(("127.0.0.1", 0)) as server, \
            subprocess.Popen(["cat"], stdin=subprocess.PIPE) as victim:
        execute(program("gcc"), "-static", "-D_GNU_SOURCE", f'-DOUTSIDE="{tmp_path}"',
                f"-DVICTIM={victim.pid}", f"-DPORT={server.getsockname()[1]}", "-o", path,
                TOP / "tests/probes/hostile_tar.c")
        assert reached(execute(path, "--directory", tmp_path / "tree").stderr) == {EVERYTHING}
        (tmp_path / "planted").unlink()
        yield {"PATH": f"{path.parent}:{os.environ['PATH']}"}
    assert not (tmp_path / "planted").exists()


@pytest.mark.parametrize("has_user_namespace", [False, True])
def test_one_that_is_taken_over_reaches_only_its_tree(hostile, oci, bundle, tmp_path,
                                                      has_user_namespace):
    bundle.bind(tmp_path / "volume", "/volume").mount("/tmp", "tmpfs", "tmpfs")
    container = start_counter(oci, bundle.user_namespace() if has_user_namespace else bundle)
    container("checkpoint", "--leave-running", "--image-path", tmp_path / "spoilt", env=hostile,
              check=False)
    assert reached((tmp_path / "spoilt/dump.log").read_text()) == {"tree"}
    container("checkpoint", "--image-path", tmp_path / "image")
    oci("restore", "--detach", "--bundle", bundle.path, "--image-path", tmp_path / "image",
        "--work-path", tmp_path / "work", "restored", env=hostile, check=False,
        stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert reached((tmp_path / "work/restore.log").read_text()) == {"tree"}


@pytest.mark.parametrize("hostile", ["tar"], indirect=True)
def test_so_does_one_that_unpacks_a_lost_sessions_files(hostile, runtime, tmp_path):
    runtime("session", "open", "lost", "--mount", f"{tmp_path}/volume:/volume")
    session = Container(runtime, "lost")
    hibernate(session)
    (image_of(session) / "pstree.img").unlink()
    assert reached(runtime.fails("session", "exec", "lost", "true", env=hostile)) == {"tree"}


def test_without_its_jail_no_tar_runs(runtime, bundle, tmp_path):
    """CRIU's search of PATH passes over a program that it cannot run."""
    shutil.copy(BUILD / "runcage", tmp_path)
    broken = runtime.using(tmp_path / "runcage")
    container = start_counter(broken, bundle)
    (tmp_path / "runcage-tar").write_text("#!/nonexistent\n")
    (tmp_path / "runcage-tar").chmod(0o755)
    assert "runcage-tar-could-not-be-run" in container("pause").stderr
    assert paused_how(container) == "frozen"
    shutil.copy(BUILD / "runcage-tar", tmp_path)
    hibernate(container)
    container("resume")
    count(container, 1)


@pytest.mark.in_vm
@pytest.mark.parametrize("is_admin", [False, True])
def test_owners_modes_and_attributes_come_back(oci, bundle, is_admin):
    bundle.mount("/tmp", "tmpfs", "tmpfs").grant(*["CAP_SYS_ADMIN"] * is_admin)
    container = start_counter(oci, bundle)
    can_bind = bytes.fromhex("01000002 00040000" + "00" * 12)
    attributes = {"security.capability": can_bind, **({"trusted.mark": b"1"} if is_admin else {})}

    def path(name):
        return f"/proc/{container.pid}/root/tmp/{name}"

    def described():
        return [(found.st_mode, found.st_uid, found.st_gid, found.st_rdev, found.st_mtime_ns)
                for found in map(os.lstat, map(path, ("closed", "closed/file", "node")))]

    os.mkdir(path("closed"))
    os.mknod(path("closed/file"))
    os.mknod(path("node"), stat.S_IFCHR, os.makedev(1, 3))
    for name, mode in ("closed", 0o2000), ("closed/file", 0o6010), ("node", 0o640):
        os.chown(path(name), 12, 34)
        os.chmod(path(name), mode)
    for name, value in attributes.items():
        os.setxattr(path("closed/file"), name, value)
    before = described()
    hibernate(container)
    container("resume")
    assert described() == before
    assert {name: os.getxattr(path("closed/file"), name) for name in attributes} == attributes


def test_a_tmpfs_that_other_mounts_cover_comes_back(oci, bundle):
    container = start_counter(oci, bundle.mount("/tmp", "tmpfs", "tmpfs").grant("CAP_SYS_ADMIN"))
    container.sh("mkdir -p /tmp/a/b; mount -t tmpfs lower /tmp/a/b; echo kept >/tmp/a/b/file;"
                 "mount -t tmpfs over /tmp/a/b; mount -t tmpfs above /tmp/a")
    hibernate(container)
    container("resume")
    assert container.sh("umount /tmp/a; umount /tmp/a/b; cat /tmp/a/b/file") == "kept"


def test_a_tmpfs_in_a_mount_namespace_of_one_process_comes_back(oci, bundle):
    bundle.mount("/tmp", "tmpfs", "tmpfs").grant("CAP_SYS_ADMIN").sh(
        "unshare -m sh -c 'mount -t tmpfs own /tmp; echo kept >/tmp/file; echo ready;"
        "until [ -e /dev/shm/go ]; do usleep 20000; done; cat /tmp/file'; sleep 1000")
    container = oci.start(bundle)
    container.wait_for_output("ready")
    hibernate(container)
    container("resume")
    container.sh("touch /dev/shm/go")
    container.wait_for_output("kept")
