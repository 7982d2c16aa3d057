"""runcage's allowlist and the config's own filter, as a process in a container meets them."""

import errno
import fcntl
import json
import os
import platform
import select
import shutil
import socket
import stat
import struct

import pytest

from harness import TIMEOUT, execute, probe, program, receive_fds
from harness.podman_profile import podman_seccomp

IS_X86 = platform.machine() == "x86_64"
NOTIFY_RECEIVE, NOTIFY_SEND = 0xc0502100, 0xc0182101


@pytest.fixture
def bundle(bundle):
    return bundle.install(probe("attempt"))


def outcomes(text):
    return dict(map(str.split, text.splitlines()))


def attempt(runtime, bundle, *names):
    return outcomes(runtime.run(bundle.args("attempt", *names)).stdout)


def with_rules(bundle, *rules, default="ALLOW", **fields):
    """Each rule is (name, action) or (name, action, further fields)."""
    bundle.linux["seccomp"] = {
        "defaultAction": f"SCMP_ACT_{default}", **fields,
        "syscalls": [{"names": [name], "action": f"SCMP_ACT_{action}", **dict(*more)}
                     for name, action, *more in rules]}
    return bundle


def test_the_allowlist_denies_what_works_under_oci(runtime, oci, bundle):
    # Where the call is made with a bad argument, the kernel's own answer shows that it arrived.
    expected = {
        "unshare_user": "ok", "clone_user": "ok", "io_uring": "ok", "keyctl": "ok",
        "userfaultfd": "ok", "socket_uevent": "ok", "socket_high": "ok",
        "socket_other": "EAFNOSUPPORT", "setns": "EBADF", "mount": "EFAULT", "bpf": "EINVAL",
        "perf_event_open": "EINVAL", "tiocsti": "EBADF", "tiocsti_high": "EBADF",
        "tioclinux": "EBADF", **({"i386": "ok"} if IS_X86 else {})}
    assert attempt(oci, bundle, *expected) == expected
    for hardened in runtime, runtime.under("networked"):
        assert attempt(hardened, bundle, *expected) == dict.fromkeys(expected, "EPERM")
    if IS_X86:
        assert attempt(oci, bundle, "x32")["x32"] in ("ok", "ENOSYS")
        assert attempt(runtime, bundle, "x32") == {"x32": "EPERM"}


def test_the_allowlist_allows_and_lets_libc_fall_back(runtime, oci, bundle):
    allowed = ["ptrace", "seccomp", "unshare_files", "socket_unix", "socket_inet", "socket_route"]
    assert attempt(runtime, bundle, *allowed, "clone3", "unassigned") == {
        **dict.fromkeys(allowed, "ok"), "clone3": "ENOSYS", "unassigned": "ENOSYS"}
    assert attempt(oci, bundle, "clone3") == {"clone3": "ok"}


def test_both_filters_hold_for_run_and_exec(runtime, bundle):
    with_rules(bundle, ("getpriority", "ERRNO", {"errnoRet": errno.EXDEV}))
    expected = {"getpriority": "EXDEV", "keyctl": "EPERM", "uname": "ok"}
    assert attempt(runtime, bundle, *expected) == expected
    container = runtime.start(bundle.args("sleep", "infinity"))
    assert outcomes(container("exec", "attempt", *expected).stdout) == expected


def test_a_profile_allows_more_calls(runtime, bundle):
    wider = runtime.under({"allowSyscalls": ["io_uring_setup"]})
    assert attempt(wider, bundle, "io_uring", "keyctl") == {"io_uring": "ok", "keyctl": "EPERM"}
    message = runtime.under({"allowSyscalls": ["io_uring_stup"]}).refuses(bundle)
    assert "allowSyscalls" in message and "io_uring_setup" in message


def test_root_leaves_no_set_id_file_on_a_volume(runtime, oci, bundle, tmp_path):
    def set_id_files():
        return [path for path in volume.iterdir() if path.stat().st_mode & stat.S_ISUID]

    volume = tmp_path / "volume"
    volume.mkdir()
    (volume / "file").touch()
    bundle.bind(volume, "/volume").process["cwd"] = "/volume"
    calls = ["fchmodat", "openat", "tmpfile", "mknodat",
             *(["chmod", "creat", "open", "mknod"] if IS_X86 else [])]

    wider = runtime.under({"allowSyscalls": ["fchmodat", "openat2", "io_uring_setup"]})
    for hardened in runtime, wider:
        assert attempt(hardened, bundle, "chmod_plain", *calls, "fchmodat2", "io_uring",
                       "openat2") == {
            **dict.fromkeys([*calls, "fchmodat2", "io_uring"], "EPERM"),
            "chmod_plain": "ok", "openat2": "ENOSYS"}
    assert not set_id_files()
    assert set(attempt(oci, bundle, *calls, "openat2").values()) == {"ok"}
    assert set_id_files()


@pytest.mark.not_in_vm
def test_users_are_added_and_changed_to_without_the_kernels_audit(runtime, host_bundle):
    capabilities = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SETGID", "CAP_SETUID"]
    program("useradd")
    shutil.copytree("/etc/pam.d", host_bundle.rootfs / "etc/pam.d")
    (host_bundle.rootfs / "etc/security").mkdir()
    for name in "login.defs", "security/pam_env.conf", "security/limits.conf":
        shutil.copy(f"/etc/{name}", host_bundle.rootfs / "etc" / name)
    profile = {"capabilities": capabilities, "writablePaths": ["/etc", "/home"]}
    script = """set -e; groupadd team; useradd -m -G team ada; echo ada:secret | chpasswd
                su ada -c 'id -un'; su - ada -c pwd; runuser -u ada -- id -Gn; userdel ada"""
    assert runtime.under(profile).sh(host_bundle.grant(*capabilities), script).splitlines() == [
        "ada", "/home/ada", "ada team"]


@pytest.mark.not_in_vm
def test_a_tracer_works_under_the_allowlist(runtime, host_bundle):
    program("strace")
    assert "uname(" in runtime.sh(host_bundle, "strace -f --seccomp-bpf -e trace=uname uname 2>&1")


@pytest.mark.not_in_vm
@pytest.mark.parametrize("action, outcome", [
    ("ALLOW", "ok"), ("LOG", "ok"), ("ERRNO", "EPERM"), ("TRACE", "ENOSYS"), ("TRAP", "SYS"),
    ("KILL", "SYS"), ("KILL_THREAD", "SYS"), ("KILL_PROCESS", "SYS")])
def test_actions(oci, bundle, action, outcome):
    with_rules(bundle, ("getpriority", action))
    assert attempt(oci, bundle, "getpriority", "uname") == {"getpriority": outcome, "uname": "ok"}


@pytest.mark.not_in_vm
def test_a_call_newer_than_the_filter_gets_enosys(oci, bundle):
    bundle.linux["seccomp"] = {**podman_seccomp(), "defaultErrnoRet": errno.EPERM}
    for rule in bundle.linux["seccomp"]["syscalls"]:
        rule["names"] = [name for name in rule["names"] if name != "getpriority"]
    assert attempt(oci, bundle, "uname", "getpriority", "unassigned") == {
        "uname": "ok", "getpriority": "EPERM", "unassigned": "ENOSYS"}


def test_no_denial_is_dropped_silently(oci, bundle):
    with_rules(bundle, ("mseal", "ERRNO", {"errnoRet": errno.EXDEV}), ("not_invented", "ERRNO"))
    for _ in range(2):
        result = oci.run(bundle.args("attempt", "mseal"))
        assert result.stdout == "mseal EXDEV\n" and "not_invented" in result.stderr


@pytest.mark.skipif(not IS_X86, reason="the probe makes 32-bit calls only on x86-64")
def test_architectures(oci, bundle):
    assert attempt(oci, with_rules(bundle), "i386") == {"i386": "SYS"}
    assert attempt(oci, with_rules(bundle, architectures=["SCMP_ARCH_X86"]), "i386") == {
        "i386": "ok"}
    with_rules(bundle, ("getpid", "ERRNO"), architectures=["SCMP_ARCH_X86"])
    assert attempt(oci, bundle, "i386") == {"i386": "EPERM"}


@pytest.mark.not_in_vm
def test_flags_reach_the_kernel(oci, bundle, tmp_path):
    flags = [f"SECCOMP_FILTER_FLAG_{name}" for name in ("TSYNC", "LOG", "SPEC_ALLOW")]
    oci.run(with_rules(bundle, flags=flags))
    execute(program("strace"), "-f", "-e", "trace=seccomp", "-o", tmp_path / "trace",
            *oci.argv("run", "--bundle", bundle.path, "traced"))
    assert "SECCOMP_FILTER_FLAG_LOG|SECCOMP_FILTER_FLAG_SPEC_ALLOW," in (
        tmp_path / "trace").read_text()


def test_an_agent_answers_notified_calls(runtime, oci, bundle, tmp_path):
    def answer(child, code):
        message, (listener,) = receive_fds(agent)
        assert select.select([listener], [], [], TIMEOUT)[0]
        request = fcntl.ioctl(listener, NOTIFY_RECEIVE, bytes(80))
        fcntl.ioctl(listener, NOTIFY_SEND, request[:8] + struct.pack("qiI", 0, -code, 0))
        os.close(listener)
        assert child.stdout.readline() == f"getpriority {errno.errorcode[code]}\n"
        return json.loads(message)

    with socket.create_server(str(tmp_path / "agent"), family=socket.AF_UNIX) as agent:
        agent.settimeout(TIMEOUT)
        with_rules(bundle.sh("attempt getpriority; exec sleep infinity"), ("getpriority", "NOTIFY"),
                   listenerPath=tmp_path / "agent", listenerMetadata="hello",
                   flags=["SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV"])
        assert "listenerPath" in runtime.refuses(bundle)
        first = answer(oci.spawn("run", "--bundle", bundle.save(), "c"), errno.EXDEV)
        second = answer(oci.spawn("exec", "c", "attempt", "getpriority"), errno.EDOM)

    pid = json.loads(oci("state", "c").stdout)["pid"]
    for message in first, second:
        assert (message["fds"], message["metadata"]) == (["seccompFd"], "hello")
        assert (message["state"]["id"], message["state"]["pid"]) == ("c", pid)
    assert first["pid"] == pid != second["pid"]


def test_bad_filters_are_refused(oci, bundle, tmp_path):
    absent = {"listenerPath": tmp_path / "absent"}
    assert "write" in oci.refuses(with_rules(bundle, ("write", "NOTIFY"), **absent))
    assert "default" in oci.refuses(with_rules(bundle, default="NOTIFY", **absent))
    assert "absent" in oci.refuses(with_rules(bundle, ("mount", "NOTIFY"), **absent))
    assert "linux.seccomp.syscalls[0]" in oci.refuses(with_rules(bundle, ("mount", "PERHAPS")))


@pytest.mark.not_in_vm
def test_libseccomp_is_loaded_only_for_a_filter_that_is_not_cached(runtime, bundle):
    def compiles(expected):
        result = runtime.run(bundle.args("attempt", "getpriority"), env={"LD_DEBUG": "files"})
        assert result.stdout == f"getpriority {expected}\n"
        return "libseccomp" in result.stderr

    assert not compiles("ok")
    with_rules(bundle, ("getpriority", "ERRNO"))
    assert compiles("EPERM") and not compiles("EPERM")

    (entry,) = runtime.root.glob(".*/[0-9a-f][0-9a-f]")
    entry.write_bytes(entry.read_bytes().replace(struct.pack("I", 0x50000 | errno.EPERM),
                                                 struct.pack("I", 0x7fff0000), 1))
    assert compiles("EPERM") and not compiles("EPERM")
    os.chown(entry, 1000, 1000)
    assert compiles("EPERM") and not compiles("EPERM")
    with_rules(bundle, ("getpriority", "ERRNO", {"errnoRet": errno.EXDEV}))
    assert compiles("EXDEV")
