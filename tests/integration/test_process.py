"""The fields of `process`, and those of `linux` that shape the process."""

import os
import platform

import pytest

from harness import execute

pytestmark = pytest.mark.not_in_vm


def status(runtime, bundle, *names):
    lines = runtime.run(bundle.args("cat", "/proc/self/status")).stdout.splitlines()
    fields = dict(line.split(":", 1) for line in lines)
    return [fields[name].split() for name in names]


def test_user_groups_and_umask(oci, bundle):
    bundle.process["user"] = {"uid": 1000, "gid": 7, "additionalGids": [8, 9], "umask": 0o77}
    assert status(oci, bundle, "Uid", "Gid", "Groups", "Umask") == [
        ["1000"] * 4, ["7"] * 4, ["8", "9"], ["0077"]]


@pytest.mark.parametrize("uid, home", [(0, "/root"), (1000, "/home/agent"), (4242, "/")])
def test_home_comes_from_the_containers_passwd(oci, bundle, uid, home):
    bundle.process["user"]["uid"] = uid
    assert oci.sh(bundle, "echo $HOME") == home


@pytest.mark.parametrize("profile", ["oci", "untrusted"])
def test_a_passwd_that_is_a_fifo_holds_nothing_up(runtime, bundle, profile):
    (bundle.rootfs / "etc/passwd").unlink()
    os.mkfifo(bundle.rootfs / "etc/passwd")
    assert runtime.under(profile).sh(bundle, "echo $HOME") == "/"


def test_the_environment_is_the_configs_alone(oci, bundle):
    bundle.process["env"] = ["A=1", "HOME=/h", "PATH=/bin", "A=2=3", "B="]
    seen = oci.run(bundle.args("env"), env={"CALLER": "set"}).stdout.split()
    assert seen == ["A=2=3", "HOME=/h", "PATH=/bin", "B="]


def test_ambient_capabilities_reach_an_ordinary_user(oci, bundle):
    bundle.process["user"]["uid"] = 1000
    assert status(oci, bundle, "CapEff") == [["0" * 16]]
    bundle.process["capabilities"].update(inheritable=["CAP_KILL"], ambient=["CAP_KILL"])
    assert status(oci, bundle, "CapEff", "CapAmb") == [["0000000000000020"]] * 2


def test_an_unknown_capability_is_a_warning(oci, bundle):
    assert "warning: process.capabilities: CAP_NEW" in oci.run(bundle.grant("CAP_NEW")).stderr


def test_rlimits_and_the_oom_score(oci, bundle):
    bundle.process["rlimits"] = [{"type": "RLIMIT_NOFILE", "soft": 12, "hard": 34}]
    bundle.process["oomScoreAdj"] = 567
    assert oci.sh(bundle, "ulimit -Sn; ulimit -Hn; cat /proc/self/oom_score_adj") == "12\n34\n567"
    bundle.process["rlimits"][0]["hard"] = 1 << 40
    assert "RLIMIT_NOFILE" in oci.refuses(bundle)


def test_scheduler_and_io_priority(oci, bundle):
    bundle.process["scheduler"] = {"policy": "SCHED_BATCH", "nice": 7}
    bundle.process["ioPriority"] = {"class": "IOPRIO_CLASS_BE", "priority": 6}
    pid = oci.start(bundle.args("sleep", "1000")).pid
    assert (os.sched_getscheduler(pid), os.getpriority(os.PRIO_PROCESS, pid)) == (os.SCHED_BATCH, 7)
    assert execute("ionice", "-p", pid).stdout == "best-effort: prio 6\n"


def test_personality(oci, bundle):
    assert oci.sh(bundle, "uname -m") == platform.machine()
    bundle.linux["personality"] = {"domain": "LINUX32"}
    assert oci.sh(bundle, "uname -m") in ("i686", "armv8l")


def test_memory_policy(oci, bundle):
    bundle.linux["memoryPolicy"] = {"mode": "MPOL_BIND", "nodes": "0",
                                    "flags": ["MPOL_F_STATIC_NODES"]}
    assert "bind=static:0" in oci.sh(bundle, "head -1 /proc/self/numa_maps")


def test_the_callers_pinning_is_not_inherited(oci, bundle):
    bundle.args("grep", "Cpus_allowed:", "/proc/self/status")
    pinned = oci.run(bundle, preexec_fn=lambda: os.sched_setaffinity(0, [0])).stdout
    assert pinned in open("/proc/self/status").read()


def test_the_session_keyring_is_new_unless_declined(oci, bundle):
    bundle.linux["maskedPaths"] = []
    bundle.args("cat", "/proc/keys")
    assert "_ses.ringed" in oci.run(bundle, id="ringed").stdout
    assert "_ses.plain" not in oci.run(bundle, "--no-new-keyring", id="plain").stdout


@pytest.mark.parametrize("field, value, words", [
    ("rlimits", [{"type": "RLIMIT_FOO", "soft": 1, "hard": 1}], "RLIMIT_FOO"),
    ("rlimits", [{"type": "RLIMIT_CORE", "soft": 2, "hard": 1}], "RLIMIT_CORE"),
    ("scheduler", {"policy": "SCHED_FOO"}, "SCHED_FOO"),
    ("ioPriority", {"class": "IOPRIO_CLASS_BE", "priority": 8}, "ioPriority.priority"),
    ("execCPUAffinity", {"final": "3-1"}, "execCPUAffinity.final"),
    ("apparmorProfile", "no-such-profile", "process.apparmorProfile"),
    ("selinuxLabel", "no:such:label", "process.selinuxLabel"),
    ("cwd", "/etc/passwd", "process.cwd"),
])
def test_what_cannot_be_applied_is_an_error(oci, bundle, field, value, words):
    bundle.process[field] = value
    assert words in oci.refuses(bundle)
