"""The rules of docs/threat-model.md. Each was once a published hole in another runtime."""

import ctypes
import fcntl
import os
import pty
import re
import shlex
import shutil
import stat
import subprocess
import termios
from pathlib import Path

import pytest

from harness import BUILD, execute, probe, program, require, wait_until

PR_SET_MDWE, PR_GET_MDWE = 65, 66


@pytest.fixture
def outside(tmp_path):
    """A folder of the host that no container may touch."""
    path = tmp_path / "outside"
    path.mkdir()
    (path / "secret").write_text("host")
    yield path
    assert [(file.name, file.read_text()) for file in path.iterdir()] == [("secret", "host")]


def relink(path, target):
    if path.is_dir():
        shutil.rmtree(path)
    path.symlink_to(target)


def without_mounts(bundle, prefix):
    bundle.config["mounts"] = [mount for mount in bundle.config["mounts"]
                               if not mount["destination"].startswith(prefix)]
    return bundle


@pytest.mark.parametrize("climb", ["", "../" * 20])
def test_a_link_cannot_lead_a_mount_point_out(oci, bundle, outside, tmp_path, climb):
    (tmp_path / "file").write_text("bound")
    (bundle.rootfs / "link").symlink_to(climb + str(outside))
    bundle.mount("/link/folder", "tmpfs", "tmpfs").bind(tmp_path / "file", "/link/new")
    bundle.linux["devices"] = [{"path": "/link/node", "type": "c", "major": 1, "minor": 3}]
    bundle.process["cwd"] = "/link/cwd"
    assert oci.sh(bundle, f"ls {outside}; cat /link/new").split() == [
        "cwd", "folder", "new", "node", "bound"]


@pytest.mark.not_in_vm
def test_a_link_swapped_in_meanwhile_cannot_either(oci, bundle, outside):
    (bundle.rootfs / "a").mkdir()
    (bundle.rootfs / "b").symlink_to(outside)
    swapper = subprocess.Popen([probe("swap"), bundle.rootfs / "a", bundle.rootfs / "b"])
    try:
        for number in range(40):
            bundle.mount(f"/a/{number}/deep", "tmpfs", "tmpfs")
            oci.run(bundle, check=False)
            bundle.config["mounts"].pop()
        assert swapper.poll() is None
    finally:
        swapper.kill()
        swapper.wait()
    assert list((bundle.rootfs / outside.relative_to("/")).iterdir()), "the race was never lost"


@pytest.mark.parametrize("name", ["proc", "sys", "dev"])
def test_a_linked_system_folder_is_refused(oci, bundle, outside, name):
    oci.run(bundle)
    relink(bundle.rootfs / name, outside)
    assert f"/{name} in the root file system is a symbolic link" in oci.refuses(bundle)


def test_nothing_is_mounted_inside_proc_or_over_the_root(oci, bundle, tmp_path):
    (tmp_path / "meminfo").write_text("made up")
    bundle.bind(tmp_path / "meminfo", "/proc/meminfo")
    assert oci.sh(bundle, "cat /proc/meminfo") == "made up"
    bundle.mount("/volume", "tmpfs", "tmpfs")
    for target, words in ("/proc/sys/kernel", "inside /proc"), ("/", "the root itself"):
        (bundle.rootfs / "volume").symlink_to(target)
        assert words in oci.refuses(bundle)
        (bundle.rootfs / "volume").unlink()


def test_a_sysctl_is_not_written_through_the_images_proc(oci, bundle):
    decoy = bundle.rootfs / "proc/sys/kernel/msgmax"
    decoy.parent.mkdir(parents=True)
    decoy.write_text("decoy")
    without_mounts(bundle, "/proc").mount("/real", "proc", "proc")
    bundle.linux["sysctl"] = {"kernel.msgmax": "4321"}
    assert oci.sh(bundle, "cat /real/sys/kernel/msgmax") == "4321"
    assert decoy.read_text() == "decoy"


@pytest.mark.parametrize("fake", ["link", "file", "volume"])
def test_masking_takes_only_the_real_null_device(oci, bundle, outside, fake):
    bundle.linux["maskedPaths"] = ["/etc/passwd"]
    without_mounts(bundle, "/dev")
    assert oci.sh(bundle, "wc -c </etc/passwd") == "0"
    null = bundle.rootfs / "dev/null"
    null.unlink()
    if fake == "link":
        null.symlink_to("/proc/sys/kernel/core_pattern")
    elif fake == "file":
        null.write_text("text")
    else:
        bundle.bind(outside, "/dev")
    assert "/dev/null" in oci.refuses(bundle, input="")


def test_the_terminal_comes_only_from_a_real_devpts(oci, bundle, outside):
    bundle.process["terminal"] = True
    assert oci.sh(bundle, "tty; stat -c %t:%T /dev/console") == "/dev/pts/0\n88:0"
    without_mounts(bundle, "/dev")
    (bundle.rootfs / "dev/pts").mkdir()
    os.mknod(bundle.rootfs / "dev/pts/ptmx", stat.S_IFCHR | 0o666, os.makedev(5, 2))
    (bundle.rootfs / "dev/pts/0").symlink_to("/proc/sysrq-trigger")
    assert "devpts" in oci.refuses(bundle)

    bundle.mount("/dev/pts", "devpts", "devpts", "ptmxmode=0666")
    (bundle.rootfs / "dev/console").symlink_to(outside / "secret")
    assert "/dev/console" in oci.refuses(bundle)


def test_only_the_descriptors_that_were_asked_for_are_passed(oci, bundle, outside):
    def in_shell(*args):
        return execute("sh", "-c", f'exec "$@" 3<{outside} 4<{outside} 9<{outside}', "sh",
                       *oci.argv(*args)).stdout.split()

    script = "ls /proc/$$/fd; true"
    assert in_shell("run", "-b", bundle.sh(script).save(), "a") == ["0", "1", "2"]
    assert in_shell("run", "-b", bundle.path, "--preserve-fds", "1", "a") == ["0", "1", "2", "3"]
    container = oci.start(bundle.args("sleep", "1000"))
    assert in_shell("exec", container.id, "sh", "-c", script) == ["0", "1", "2"]
    assert "descriptor 3 is not open" in oci.fails("exec", "--preserve-fds=1", container.id, "true")


def test_the_working_directory_cannot_be_a_descriptor_of_the_runtime(oci, bundle):
    container = oci.start(bundle.args("sleep", "1000"))
    assert oci("exec", "--cwd", "/etc", container.id, "pwd").stdout == "/etc\n"
    for fd in range(3, 12):
        cwd = bundle.process["cwd"] = f"/proc/self/fd/{fd}"
        assert "process.cwd" in oci.fails("run", "-b", bundle.args("ls").save(), "other")
        assert "process.cwd" in oci.fails("exec", "--cwd", cwd, container.id, "ls")


def test_a_waiting_init_holds_nothing_of_the_host(oci, bundle, user):
    oci.env["SECRET"] = "of the caller"
    bundle.process["user"] = {"uid": user.uid, "gid": user.gid}
    bundle.process["capabilities"] = {}
    container = oci.create(bundle.args("sleep", "1000"))
    proc = Path(f"/proc/{container.pid}")
    assert (proc / "exe").stat().st_size == 0
    assert str(BUILD / "runcage") not in (proc / "maps").read_text()
    assert (proc / "environ").read_bytes() == b""
    assert not [fd for fd in (proc / "fd").iterdir() if fd.is_dir()]

    peek = "readlink /proc/1/exe || echo hidden"
    assert container.sh(peek) == "hidden"
    container("start")
    assert container.sh(peek) == "/bin/sleep"


@pytest.mark.not_in_vm
def test_exec_is_concealed_before_it_enters_and_before_it_drops_its_power(oci, bundle, tmp_path):
    """With fs.suid_dumpable, which no test may set, a change of ids undoes the concealment."""
    container = oci.start(bundle.args("sleep", "1000"))
    execute(program("strace"), "-f", "-o", tmp_path / "trace", "-e", "prctl,setns,setresuid,capset",
            *oci.argv("exec", "--user", "1000", container.id, "true"))
    steps = " ".join(re.findall(r"DUMP_DISABLE|PR_SET_MM_MAP|(?:setns|setresuid|capset)(?=\()",
                                (tmp_path / "trace").read_text()))
    assert re.fullmatch("DUMP_DISABLE setns .*PR_SET_MM_MAP setresuid DUMP_DISABLE capset", steps)


def test_the_home_is_not_looked_up_in_a_file_of_the_kernel(oci, bundle):
    entry = bundle.config["hostname"] = "root:x:0:0::/found:"
    passwd = bundle.rootfs / "etc/passwd"
    (bundle.rootfs / "elsewhere").write_text(entry)
    for target, home in ("/elsewhere", "/found"), ("/proc/sys/kernel/hostname", "/"):
        passwd.unlink()
        passwd.symlink_to(target)
        assert oci.sh(bundle, "echo $HOME") == home


@pytest.mark.not_in_vm
def test_a_volume_is_not_judged_by_a_part_of_the_mount_table(runtime, bundle, outside, tmp_path):
    def traced(*options):
        return execute(program("strace"), "-y", "-o", tmp_path / "trace", "-e", "read", *options,
                       *runtime.argv("run", "-b", bundle.save(), "a"), check=False)

    bundle.bind(outside, "/volume")
    assert traced().returncode == 0
    reads = re.findall(r"^read\(\d+<(.*?)>", (tmp_path / "trace").read_text(), re.MULTILINE)
    number = 1 + [path.endswith("/mounts") for path in reads].index(True)
    assert "read /proc/self/mounts" in traced(f"--inject=read:error=ENOMEM:when={number}").stderr


@pytest.mark.not_in_vm
def test_the_binary_is_let_go_where_memory_may_not_become_executable(oci, bundle):
    """As under a systemd unit with MemoryDenyWriteExecute=yes."""
    def deny_write_execute():
        assert prctl(PR_SET_MDWE, 1, 0, 0, 0) == 0

    prctl = ctypes.CDLL(None).prctl
    require(prctl(PR_GET_MDWE, 0, 0, 0, 0) == 0, "PR_SET_MDWE needs Linux 6.3")
    container = oci.create(bundle.args("sleep", "1000"), preexec_fn=deny_write_execute)
    assert str(BUILD / "runcage") not in Path(f"/proc/{container.pid}/maps").read_text()
    container("start")
    assert container.sh("echo entered", preexec_fn=deny_write_execute) == "entered"


@pytest.mark.not_in_vm
def test_the_binary_is_let_go_where_no_memfd_may_be_executable(oci, bundle):
    """The setting belongs to a PID namespace, so the test makes one."""
    setting = "/proc/sys/vm/memfd_noexec"
    require(os.path.exists(setting), "vm.memfd_noexec needs Linux 6.3")
    runcage = shlex.join(oci.argv())
    script = (f"echo 2 >{setting} && {runcage} create -b {bundle.save()} a && "
              f"pid=$({runcage} state a | jq .pid) && stat -Lc %s /proc/$pid/exe && "
              f"{runcage} exec a echo entered; {runcage} delete --force a")
    result = execute("unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert result.stdout.split() == ["0", "entered"], result.stderr


def test_a_script_cannot_make_the_runtime_its_interpreter(oci, host_bundle):
    """With the host's libraries in reach, the runtime's binary would run if it could be found."""
    for name, interpreter in ("trap", "/proc/self/exe --version"), ("fair", "/usr/bin/echo"):
        (host_bundle.rootfs / name).write_text(f"#!{interpreter}\n")
        (host_bundle.rootfs / name).chmod(0o755)
    assert oci.run(host_bundle.args("/fair")).stdout == "/fair\n"
    assert "Exec format error" in oci.run(host_bundle.args("/trap"), check=False).stderr
    container = oci.start(host_bundle.args("sleep", "1000"))
    assert "Exec format error" in oci.fails("exec", container.id, "/trap")
    assert "Exec format error" in oci.fails("exec", container.id, "/proc/self/exe", "--version")


def test_the_inheritable_set_is_the_configs_alone(oci, bundle):
    def inheritable(*args):
        argv = ("setpriv", "--inh-caps=+kill,+chown", *oci.argv(*args))
        return int(execute(*argv).stdout.split()[1], 16)

    show = ("grep", "CapInh", "/proc/self/status")
    assert inheritable("run", "-b", bundle.args(*show).save(), "a") == 0
    container = oci.start(bundle.args("sleep", "1000"))
    assert inheritable("exec", "--cap", "CAP_CHOWN", container.id, *show) == 0
    bundle.process["capabilities"]["inheritable"] = ["CAP_KILL"]
    assert inheritable("run", "-b", bundle.args(*show).save(), "a") == 1 << 5


@pytest.mark.parametrize("kind", ["root", "cgroup namespace", "rootless"])
def test_a_read_only_cgroup_mount_is_read_only_throughout(oci, bundle, user, kind):
    bundle.without_namespace("cgroup")
    if kind == "cgroup namespace":
        bundle.namespace("cgroup")
    if kind == "rootless":
        bundle.rootless(user)
        oci = oci.as_user(user)
    script = "for d in $(find /sys/fs/cgroup/ -maxdepth 1 -type d); do mkdir $d/x; done 2>&1; true"
    assert {"Read-only" in line for line in oci.sh(bundle, script).splitlines()} == {True}
    if kind != "rootless":
        next(m for m in bundle.config["mounts"] if m["type"] == "cgroup")["options"].remove("ro")
        assert oci.sh(bundle, script) == ""


def test_the_workload_cannot_type_into_the_callers_terminal(oci, bundle):
    master, terminal = pty.openpty()

    def in_terminal(*argv):
        return execute(*argv, stdin=terminal, start_new_session=True, check=False,
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                       preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)).returncode

    assert in_terminal(probe("type")) == 0
    bundle.install(probe("type")).sh("/bin/type; echo $? >/tmp/status").writable()
    assert in_terminal(*oci.argv("run", "--detach", "-b", bundle.save(), "typist")) == 0
    status = bundle.rootfs / "tmp/status"
    assert wait_until(lambda: status.exists() and status.read_text()) == "1\n"
    os.close(terminal)
    os.close(master)


def test_large_values_reach_the_container_whole(oci, bundle):
    """The plan is inherited, not sent, so no length field can wrap."""
    bundle.process["env"].append("LARGE=" + "x" * 100000)
    assert oci.sh(bundle, "echo ${#LARGE}") == "100000"
    bundle.bind("/" + "x" * 70000, "/volume")
    assert len(oci.refuses(bundle)) < 1100
