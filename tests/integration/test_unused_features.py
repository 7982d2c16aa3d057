"""A feature that is not used costs no system call and no library load."""

import re

import pytest

from harness import execute, program

pytestmark = pytest.mark.not_in_vm

# What shows in a trace. On cgroup v1, one of the hierarchies is named after systemd.
FEATURES = {
    "SELinux": r"selinux|/attr/",
    "AppArmor": r"apparmor",
    "systemd": r"/run/systemd/(?!system\")|/run/dbus|libsystemd",
    "libseccomp": r"libseccomp|/\.filters",
    "CRIU": r"criu",
    "gVisor": r"runsc",
    "resctrl": r"resctrl",
    "egress": r"egress|\bsocket\(AF_INET",
    "audit": r"audit\.jsonl|\bbpf\(BPF_(MAP|RAW|LINK)|fanotify|FLAG_NEW_LISTENER",
    "a terminal": r"ptmx\", \{|TIOCGPTPEER",
    "the time zone": r"\bopenat\(AT_FDCWD, \"/etc/localtime",
}


@pytest.fixture
def trace(runtime, tmp_path):
    """Returns the calls of a command, whose workload is static and so loads nothing."""
    def trace(*args):
        # Each buffer is cut to nothing, and only paths stay.
        execute(program("strace"), "-f", "-s", "0", "-o", tmp_path / "trace", *runtime.argv(*args),
                check=False)
        return (tmp_path / "trace").read_text().replace(str(tmp_path), "")
    return trace


def used(calls):
    return {name for name, pattern in FEATURES.items() if re.search(pattern, calls)}


def libraries(calls):
    return set(re.findall(r'openat\(AT_FDCWD, "[^"]*/(lib[\w-]+)\.so', calls))


@pytest.mark.parametrize("command", ["run", "exec", "sandbox"])
def test_a_plain_start_touches_no_other_feature(runtime, bundle, trace, command):
    static = bundle.rootfs / "bin/true"
    if command == "run":
        calls = trace("run", "--bundle", bundle.save(), "c")
    elif command == "exec":
        calls = trace("exec", runtime.start(bundle.args("sleep", "1000")).id, "true")
    else:
        calls = trace("sandbox", "--mount", f"{static}:/opt/true", "--", "/opt/true")
    assert re.search(r'execve\("/(bin|opt)/true"', calls)
    assert calls.endswith("+++ exited with 0 +++\n")
    assert libraries(calls) - {"libyajl"} == {"libc"}
    assert used(calls) == set()
    assert "PR_CAP_AMBIENT_IS_SET" not in calls


def test_a_cached_filter_needs_no_library(bundle, trace):
    bundle.linux["seccomp"] = {"defaultAction": "SCMP_ACT_ALLOW",
                               "syscalls": [{"names": ["acct"], "action": "SCMP_ACT_ERRNO"}]}
    assert "libseccomp" in libraries(trace("run", "--bundle", bundle.save(), "c"))
    assert "libseccomp" not in libraries(trace("run", "--bundle", bundle.path, "c"))


@pytest.mark.parametrize("feature, process, linux, options", [
    ("SELinux", {"selinuxLabel": "system_u:system_r:container_t:s0"}, {}, []),
    ("AppArmor", {"apparmorProfile": "missing"}, {}, []),
    ("systemd", {}, {}, ["--systemd-cgroup"]),
    ("resctrl", {}, {"intelRdt": {"closID": "missing"}}, ["--profile", "oci"]),
    ("a terminal", {"terminal": True}, {}, [])])
def test_a_feature_that_is_asked_for_shows(bundle, trace, feature, process, linux, options):
    """Even on a host that lacks it, where the start fails."""
    bundle.process.update(process)
    bundle.linux.update(linux)
    assert feature in used(trace(*options, "run", "--bundle", bundle.save(), "c"))


def test_an_audit_and_egress_show(trace, tmp_path):
    assert {"audit", "egress"} <= used(trace("sandbox", "--audit", tmp_path / "audit.jsonl",
                                             "--allow-host", "example.test", "--", "true"))
