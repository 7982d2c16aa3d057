"""A volume as Kubernetes leaves it for `fsGroup`: folders stay set-gid, and no file becomes so."""

import os
import signal
import stat

import pytest

from harness import execute, probe, wait_until

GROUP = 2000
PYTHON = """
import ctypes, errno, os
libc = ctypes.CDLL(None, use_errno=True)
def attempt(call, *args, **options):
    try:
        call(*args, **options)
        print("ok")
    except OSError as error:
        print(errno.errorcode[error.errno])
def fchmodat2(*args):
    if libc.syscall(452, *args) < 0:
        raise OSError(ctypes.get_errno(), "")
"""


@pytest.fixture
def volume(tmp_path):
    path = tmp_path / "volume"
    path.mkdir()
    os.chown(path, 0, GROUP)
    path.chmod(0o2777)
    return path


@pytest.fixture
def pod(host_bundle, volume):
    host_bundle.process["user"]["additionalGids"] = [GROUP]
    host_bundle.process["cwd"] = "/volume"
    return host_bundle.bind(volume, "/volume")


def modes(folder):
    return {str(path.relative_to(folder)): stat.S_IMODE(path.lstat().st_mode)
            for path in folder.rglob("*") if not path.is_symlink()}


def attempts(runtime, pod, script):
    return runtime.run(pod.args("python3", "-c", PYTHON + script)).stdout.split()


@pytest.mark.not_in_vm
@pytest.mark.parametrize("who", ["root", "group 0", "user namespace"])
def test_folders_are_changed_and_copied(runtime, pod, volume, who):
    if who == "group 0":
        pod.process["user"]["uid"] = 1000
    if who == "user namespace":
        pod.user_namespace().config["mounts"][-1]["options"].append("idmap")
    script = """set -e; mkdir d d/sub t; touch d/file; chmod 750 d; chmod -R o= d/sub; cp -a d e
                tar -c d | tar -xpC t; chmod g+s d/file 2>&1 || true"""
    assert "Operation not permitted" in runtime.sh(pod, script)
    assert modes(volume) == {"t": 0o2755, **{
        top + name: mode for top in ("d", "e", "t/d")
        for name, mode in (("", 0o2750), ("/sub", 0o2750), ("/file", 0o644))}}
    assert (volume / "e/sub").stat().st_gid == GROUP
    runtime.assert_clean()


@pytest.mark.not_in_vm
def test_each_way_to_name_a_folder_works_and_none_for_a_file(runtime, oci, pod, volume):
    (volume / "folder").mkdir()
    (volume / "file").touch()
    script = """
for name in "folder", "file":
    os.symlink(name, link := f"link{len(os.listdir())}")
    fd, here = os.open(name, os.O_RDONLY), os.open(".", os.O_PATH)
    for target in name, f"/volume/{name}", f"../../volume/{name}", link, fd, f"/proc/self/fd/{fd}":
        attempt(os.chmod, target, 0o2711)
    attempt(os.chmod, name, 0o2711, dir_fd=here)
    attempt(fchmodat2, fd, b"", 0o2711, 0x1000)
    attempt(fchmodat2, here, name.encode(), 0o2711, 0x100)
"""
    assert attempts(runtime, pod, script) == ["ok"] * 9 + ["EPERM"] * 9
    assert modes(volume) == {"folder": 0o2711, "file": 0o644}
    assert attempts(oci, pod, script) == ["ok"] * 18
    assert modes(volume)["file"] == 0o2711


@pytest.mark.not_in_vm
def test_a_call_fails_where_the_kernel_would_fail_it(runtime, oci, pod, volume, tmp_path):
    for name in "outside", "volume/foreign", "volume/closed", "volume/closed/own":
        (tmp_path / name).mkdir(mode=0o700)
    for name in "foreign", "closed":
        os.chown(volume / name, 5, 5)
    (volume / "link").symlink_to(tmp_path / "outside")
    script = """
for target in "foreign", "closed/own", "link", "/etc", "missing", "", 99, "x" * 5000:
    attempt(os.chmod, target, 0o2755)
attempt(fchmodat2, -100, None, 0o2755, 0)
attempt(fchmodat2, -100, b".", 0o2777, 1)
"""
    assert attempts(runtime, pod, script) == attempts(oci, pod, script) == [
        "EPERM", "EACCES", "ENOENT", "EROFS", "ENOENT", "ENOENT", "EBADF", "ENAMETOOLONG", "EFAULT",
        "EINVAL"]
    assert (modes(tmp_path)["outside"], modes(volume)["foreign"]) == (0o700, 0o2700)


@pytest.mark.not_in_vm
def test_the_callers_present_credentials_count(runtime, pod, volume):
    (volume / "foreign").mkdir()
    os.chown(volume / "foreign", 5, GROUP)
    capabilities = ["CAP_FOWNER", "CAP_SETUID"]
    script = """
attempt(os.chmod, "foreign", 0o2750)
os.setuid(6)
attempt(os.chmod, "foreign", 0o2777)
"""
    granting = runtime.under({"capabilities": capabilities})
    assert attempts(granting, pod.grant(*capabilities), script) == ["ok", "EPERM"]
    script = 'assert libc.unshare(0x10000000) == 0; attempt(os.chmod, "foreign", 0o2777)'
    assert attempts(runtime.under({"allowSyscalls": ["unshare"]}), pod, script) == ["EPERM"]
    assert modes(volume) == {"foreign": 0o2750}


def test_a_monitor_comes_with_such_a_volume_and_nothing_runs_without_it(runtime, bundle, volume):
    (volume / "file").touch()
    bundle.install(probe("attempt")).bind(volume, "/volume").process["cwd"] = "/volume"
    bundle.process["user"]["additionalGids"] = [GROUP]
    container = runtime.start(bundle.args("sleep", "1000"))
    monitor = runtime.snapshot.monitored_processes()["runcage-monitor"]
    assert container.sh("mkdir folder; chmod 2750 folder; attempt fchmodat") == "fchmodat EPERM"
    # The worker that has answered bears the same name until it ends.
    wait_until(lambda: runtime.snapshot.monitored_processes()["runcage-monitor"] == monitor)
    os.kill(monitor, signal.SIGKILL)
    container.wait_for("stopped")
    assert modes(volume) == {"file": 0o644, "folder": 0o2750}
    container.delete()
    runtime.assert_clean()

    execute("chmod", "g-s", volume)
    plain = runtime.start(bundle.args("sleep", "1000"))
    assert "not permitted" in plain.sh("chmod 2700 folder 2>&1; true")
    assert "runcage-monitor" not in runtime.snapshot.added_processes()

    # An `exec` that finds the bit set since the start has a monitor for as long as it lasts.
    execute("chmod", "g+s", volume)
    assert plain.sh("chmod 2700 folder; attempt fchmodat") == "fchmodat EPERM"
    assert modes(volume) == {"file": 0o644, "folder": 0o2700}
    wait_until(lambda: "runcage-monitor" not in runtime.snapshot.added_processes())
