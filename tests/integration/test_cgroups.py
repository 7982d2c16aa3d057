"""Where a container's cgroup goes, what its limits become and do, and that none is left."""

import os
import random
import shutil
import time
from pathlib import Path
from subprocess import DEVNULL

import pytest

from harness import BUILD, IN_VM, execute, is_cgroup2, wait_until
from harness.cgroups import ALLOCATE, COUNT_FORKS, MIB, disk, hierarchies, on_this_host, values
from harness.process import is_alive
from harness.runtime import unique


@pytest.fixture
def sleeper(bundle):
    return bundle.args("sleep", "1000")


def relative_base():
    """What a relative path starts from. On v1 the tests run at the top of each hierarchy."""
    own = Path("/proc/self/cgroup").read_text().split("0::")[1]
    return own.rpartition("/")[0] if is_cgroup2() else ""


@pytest.fixture
def path(runtime):
    """A new cgroupsPath, whose folders are removed afterwards."""
    path = "/" + unique("test")
    yield path
    runtime.close()
    for mount in hierarchies():
        for base in "", relative_base():
            for folder, _, _ in os.walk(f"{mount}{base}{path}", topdown=False):
                os.rmdir(folder)


def test_each_resource_reaches_its_file(oci, sleeper):
    device = "{major}:{minor}".format(**disk())
    sleeper.resources.update(
        memory={"limit": 256 * MIB, "swap": 512 * MIB, "reservation": 32 * MIB},
        cpu={"shares": 1024, "quota": 40000, "period": 50000, "burst": 1000, "cpus": "0",
             "mems": "0"},
        pids={"limit": 33},
        blockIO={f"throttle{kind}Device": [{**disk(), "rate": rate}] for kind, rate in
                 (("ReadBps", 9000001), ("WriteBps", 9000002), ("ReadIOPS", 903),
                  ("WriteIOPS", 904))})
    # v1's soft limit is left out: recent kernels take it and forget it.
    expected = on_this_host(
        v1={"memory.limit_in_bytes": 256 * MIB, "memory.memsw.limit_in_bytes": 512 * MIB,
            "cpu.shares": 1024, "cpu.cfs_quota_us": 40000,
            "cpu.cfs_period_us": 50000, "cpu.cfs_burst_us": 1000,
            "blkio.throttle.read_bps_device": f"{device} 9000001",
            "blkio.throttle.write_bps_device": f"{device} 9000002",
            "blkio.throttle.read_iops_device": f"{device} 903",
            "blkio.throttle.write_iops_device": f"{device} 904"},
        v2={"memory.max": 256 * MIB, "memory.swap.max": 256 * MIB, "memory.low": 32 * MIB,
            "cpu.weight": 100, "cpu.max": "40000 50000", "cpu.max.burst": 1000,
            "io.max": f"{device} rbps=9000001 wbps=9000002 riops=903 wiops=904"},
        both={"cpuset.cpus": 0, "cpuset.mems": 0, "pids.max": 33})
    container = oci.start(sleeper)

    assert values(container, expected) == expected
    assert container.sh("grep Cpus_allowed_list /proc/self/status").split()[1] == "0"
    container.delete()
    oci.assert_clean()


@pytest.mark.cgroup1
def test_the_settings_that_only_v1_has(oci, sleeper):
    sleeper.resources.update(
        memory={"swappiness": 7, "disableOOMKiller": True, "kernelTCP": 8 * MIB},
        cpu={"realtimePeriod": 500000, "idle": 1})
    container = oci.start(sleeper)

    expected = {"memory.swappiness": 7, "memory.kmem.tcp.limit_in_bytes": 8 * MIB,
                "cpu.rt_period_us": 500000, "cpu.idle": 1}
    assert values(container, expected) == expected
    assert "oom_kill_disable 1" in (container.cgroup("memory") / "memory.oom_control").read_text()


@pytest.mark.cgroup2
def test_the_settings_that_only_v2_has(oci, sleeper):
    sleeper.resources.update(
        pids={"limit": 33}, cpu={"idle": 1}, blockIO={"weight": 1000},
        hugepageLimits=[{"pageSize": "2MB", "limit": 4 * MIB}],
        unified={"pids.max": "44", "memory.high": "64M", "cgroup.max.depth": "3"})
    container = oci.start(sleeper)

    expected = {"pids.max": 44, "memory.high": 64 * MIB, "cgroup.max.depth": 3, "cpu.idle": 1,
                "hugetlb.2MB.max": 4 * MIB, "hugetlb.2MB.rsvd.max": 4 * MIB}
    assert values(container, expected) == expected
    has_bfq = (container.cgroup() / "io.bfq.weight").exists()
    expected = {"io.bfq.weight": "default 1000"} if has_bfq else {"io.weight": "default 10000"}
    assert values(container, expected) == expected


def test_the_limits_on_tasks_and_memory_bite(oci, bundle):
    assert oci.sh(bundle, f"{ALLOCATE} && {COUNT_FORKS}") == "20"

    bundle.resources.update(pids={"limit": 10}, memory={"limit": 24 * MIB, "swap": 24 * MIB})
    assert 0 < int(oci.sh(bundle, COUNT_FORKS)) < 10
    assert oci.run(bundle.sh(ALLOCATE), check=False).returncode == 137
    oci.assert_clean()


def test_a_cpu_quota_throttles(oci, bundle):
    container = oci.start(bundle.sh("echo up; while :; do :; done"))
    container.wait_for_output("up")

    def throttled():
        return (container.cgroup("cpu") / "cpu.stat").read_text().split("nr_throttled ")[1][0]

    assert throttled() == "0"
    oci("update", "--cpu-quota", "5000", container.id)
    wait_until(lambda: throttled() != "0", "the container to be throttled")


@pytest.mark.parametrize("resources, words", [
    ({"cpu": {"cpus": "9999"}}, "cpuset.cpus"),
    ({"cpu": {"quota": 1}}, "cpu."),
    ({"hugepageLimits": [{"pageSize": "3KB", "limit": 1}]}, "hugetlb.3KB"),
    ({"unified": {"nosuch.max": "1"}}, "nosuch.max" if is_cgroup2() else "needs cgroup v2"),
    ({"memory": {"limit": 64 * MIB, "swap": 32 * MIB}}, "swap"),
])
def test_a_limit_that_cannot_be_applied_is_an_error(oci, bundle, resources, words):
    bundle.resources.update(resources)
    assert words in oci.refuses(bundle)


def test_intel_rdt_without_the_hardware_is_an_error(oci, bundle):
    bundle.linux["intelRdt"] = {"l3CacheSchema": "L3:0=f"}
    assert "resctrl is not mounted" in oci.refuses(bundle)


@pytest.mark.parametrize("form", ["{}/c", ".{}/c", "/../..{}/x/../c", "../..{}//c/"])
def test_a_path_stays_in_each_hierarchy_and_its_parent_outlives_it(oci, sleeper, path, form):
    sleeper.linux["cgroupsPath"] = form.format(path)
    container = oci.create(sleeper)

    path = path if form[0] != "." else relative_base() + path
    lines = Path(f"/proc/{container.pid}/cgroup").read_text().splitlines()
    assert {line.split(":", 2)[2] for line in lines} == {f"{path}/c"}
    container.delete()
    for mount in hierarchies():
        assert Path(f"{mount}{path}").is_dir() and not Path(f"{mount}{path}/c").exists()


@pytest.mark.parametrize("top", ["/", ".", "/a/.."])
def test_the_top_of_the_hierarchy_is_refused(oci, bundle, top):
    bundle.linux["cgroupsPath"] = top
    assert "cgroupsPath" in oci.refuses(bundle)


def test_a_cgroup_in_use_is_refused_and_left_alone(oci, sleeper, path):
    sleeper.linux["cgroupsPath"] = f"{path}/c"
    first = oci.start(sleeper)

    for taken in f"{path}/c", path:
        sleeper.linux["cgroupsPath"] = taken
        assert "in use" in oci.fails("run", "--bundle", sleeper.save(), "second")
    assert first.status == "running"


def test_deleting_a_stopped_container_spares_the_next_at_its_path(oci, bundle, path):
    bundle.linux["cgroupsPath"] = path
    first = oci.start(bundle)
    first.wait_for("stopped")
    second = oci.start(bundle.args("sleep", "1000"))

    oci("kill", "--all", first.id, "KILL", check=False)
    first("delete")
    assert second.sh("echo alive") == "alive"
    second.delete()
    oci.assert_clean()


def test_delete_ends_frozen_processes_in_cgroups_further_down(oci, bundle):
    bundle.without_namespace("pid").sh("sleep 1000 & echo $!; exec sleep 1000")
    container = oci.start(bundle)
    child = int(container.wait_for_output("\n"))
    inner = container.cgroup("freezer") / "a/b"
    inner.mkdir(parents=True)
    (inner / "cgroup.procs").write_text(str(child))
    file, word = ("cgroup.freeze", "1") if is_cgroup2() else ("freezer.state", "FROZEN")
    (inner / file).write_text(word)

    container.delete()
    assert not is_alive(child)
    oci.assert_clean()


@pytest.mark.parametrize("options", [
    pytest.param([], id="cgroupfs"),
    pytest.param(["--systemd-cgroup"], id="systemd", marks=pytest.mark.systemd)])
def test_a_create_that_is_killed_leaves_no_cgroup(oci, sleeper, options):
    runtime = oci.with_options(*options)
    started = time.monotonic()
    container = runtime.create(sleeper)
    duration = time.monotonic() - started
    container.delete()

    rounds = 6 if IN_VM else 100
    for number in range(rounds):
        create = runtime.spawn("create", "--bundle", sleeper.path, "c", stdin=DEVNULL,
                               stdout=DEVNULL, stderr=DEVNULL)
        time.sleep(duration * number / rounds)
        create.kill()
        create.wait()
        runtime("delete", "--force", "c")
        oci.assert_clean()


def test_low_ports_need_no_capability_in_a_network_that_others_made(oci, make_bundle):
    holder = oci.start(make_bundle().args("sleep", "1000"))
    bundle = make_bundle().namespace("network", f"/proc/{holder.pid}/ns/net")
    bundle.process["capabilities"] = {}
    bundle.sh("httpd -p 0.0.0.0:80 && httpd -p [::]:81")

    assert "Permission denied" in oci.run(bundle, check=False).stderr
    assert oci.under("networked").run(bundle).stderr == ""


@pytest.mark.cgroup1
def test_each_thing_that_a_user_cannot_have_gets_its_own_reason(runtime, make_bundle, user):
    runtime = runtime.under("networked").as_user(user)
    holder = runtime.start(make_bundle().rootless(user).namespace("network").args("sleep", "1000"))
    bundle = make_bundle().rootless(user)
    for kind, name in ("user", "user"), ("network", "net"):
        bundle.namespace(kind, f"/proc/{holder.pid}/ns/{name}")
    ports, limits = runtime.run(bundle).stderr.splitlines()
    assert "ports below 1024" in ports
    assert sorted(limits.split("no cgroup for them: ")[1].split(", ")) == ["cpus", "memory", "pids"]


@pytest.mark.systemd
def test_systemd_cannot_take_a_controller_from_a_container_with_no_path(runtime, sleeper):
    container = runtime.start(sleeper)
    execute("systemd-run", "--wait", "--property", "CPUQuota=50%", "true")
    execute("systemctl", "daemon-reload")

    assert values(container, ["cpu.max"]) == {"cpu.max": "100000 100000"}
    container.delete()
    runtime.assert_clean()


@pytest.mark.systemd
def test_the_root_of_a_user_namespace_reaches_its_users_manager(oci, bundle, user):
    """As under rootless Podman, which starts the runtime in a user namespace of its own."""
    bundle.rootless(user).without_namespace("user").sh(COUNT_FORKS)
    del bundle.linux["uidMappings"], bundle.linux["gidMappings"]
    bundle.linux["cgroupsPath"] = "user.slice:libpod:c"
    bundle.resources["pids"] = {"limit": 10}
    argv = oci.as_user(user).argv("--systemd-cgroup", "run", "--bundle", bundle.save(), "c")

    assert 0 < int(user.execute("unshare", "--map-root-user", "--mount", *argv).stdout) < 10
    oci.assert_clean()


def test_exec_joins_a_cgroup_further_down(oci, sleeper):
    container = oci.start(sleeper.without_namespace("cgroup"))
    top = Path(f"/proc/{container.pid}/cgroup").read_text().splitlines()[-1].split(":", 2)[2]
    for mount in hierarchies():
        inner = Path(f"{mount}{top}/inner")
        inner.mkdir()
        for name in ("cpuset.cpus", "cpuset.mems") if mount.name == "cpuset" else ():
            (inner / name).write_text("0")

    def inside(*options):
        lines = oci("exec", *options, container.id, "cat", "/proc/self/cgroup").stdout.split()
        return {line.split(":")[1] for line in lines if line.endswith("/inner")}

    assert inside() == set()
    assert len(inside("--cgroup", "inner")) == len(hierarchies())
    if not is_cgroup2():
        assert inside("--cgroup", "memory,pids:inner") == {"memory", "pids"}
    for bad, words in ("..", "not beneath"), ("missing", "missing"), ("nosuch:inner", "nosuch"):
        assert words in oci.fails("exec", "--cgroup", bad, container.id, "true")


@pytest.mark.cgroup2
def test_exec_follows_an_init_that_has_moved_down(oci, bundle):
    cgroup_mount = next(mount for mount in bundle.config["mounts"] if mount["type"] == "cgroup")
    cgroup_mount["options"].remove("ro")
    container = oci.start(bundle.sh(
        "cd /sys/fs/cgroup && mkdir init && echo 0 >init/cgroup.procs && "
        "echo +memory >cgroup.subtree_control && echo moved && exec sleep 1000"))
    container.wait_for_output("moved")

    assert container.sh("cat /proc/self/cgroup") == "0::/init"
    container.delete()
    oci.assert_clean()


@pytest.mark.cgroup1
@pytest.mark.parametrize("change", [
    pytest.param("umount unified", id="no v2"),
    pytest.param("mkdir odd && mount --bind pids odd && umount pids", id="an unusual place"),
    pytest.param("mkdir pids$0 && echo $$ >pids$0/cgroup.procs && mount --bind pids$0 pids",
                 id="a part of the tree"),
])
def test_other_layouts_of_v1(oci, bundle, path, change):
    bundle.resources["pids"] = {"limit": 10}
    bundle.without_namespace("pid").sh(f"{COUNT_FORKS}; grep pids /proc/self/cgroup")
    script = f'cd /sys/fs/cgroup && {change} && exec "$@"'
    output = execute("unshare", "--mount", "sh", "-c", script, path,
                     *oci.argv("run", "--bundle", bundle.save(), "c"), check=False)
    shutil.rmtree("/sys/fs/cgroup/odd", ignore_errors=True)

    assert output.returncode == 0, output.stderr
    assert 0 < int(output.stdout.split()[0]) < 10
    assert path * 2 not in output.stdout


DEVICES = [(kind, major, minor) for kind in "bc" for major in (60, 61) for minor in (1, 2)]
OPENS = {"r": "<", "w": ">>", "rw": "<>"}


def random_rules(chance):
    """Rules for numbers that no driver has. Only the last may take back, and then it is wide."""
    default = chance.random() < 0.5
    rules = [{"allow": default, "access": "rwm"}]
    for _ in range(5):
        rule = {"allow": not default, "type": chance.choice("abcc"),
                "major": chance.choice([60, 61]), "minor": chance.choice([1, 2, None]),
                "access": chance.choice(["r", "w", "rw"])}
        rules.append(rule)
    return [*rules, {"allow": default, "type": chance.choice("bc"), "major": 61, "access": "w"}]


def allows(rules, device, access):
    """Each letter is up to the last rule that has it. To allow both takes one range of devices."""
    def deciding(letter):
        return [rule for rule in rules if letter in rule["access"]
                and rule.get("type", "a") in ("a", device[0])
                and rule.get("major") in (None, device[1])
                and rule.get("minor") in (None, device[2])]

    if not all(deciding(letter)[-1]["allow"] for letter in access):
        return False
    ranges = [{rule["minor"] for rule in deciding(letter)[1:]} for letter in access
              if not rules[0]["allow"]]
    return not ranges or bool(set.intersection(*ranges))


@pytest.mark.parametrize("seed", range(4))
def test_device_rules_mean_the_same_on_every_host(oci, bundle, seed):
    rules = bundle.resources["devices"] = random_rules(random.Random(seed))
    cases = [(device, access) for device in DEVICES for access in OPENS]
    script = "".join("mknod /dev/{0}{1}{2} {0} {1} {2}; ".format(*device) for device in DEVICES)
    script += "".join("true {}/dev/{}{}{}; ".format(OPENS[access], *device)
                      for device, access in cases)
    answers = oci.run(bundle.grant("CAP_MKNOD").sh(script), check=False).stderr.splitlines()

    expected = [allows(rules, *case) for case in cases]
    assert True in expected and False in expected
    assert ["not permitted" not in answer for answer in answers] == expected, rules


@pytest.mark.parametrize("default", [False, True])
@pytest.mark.parametrize("rule, matches", [
    ({"type": "c", "major": 4000, "minor": 1 << 19}, [2]),
    ({"type": "c", "major": 4000}, [2, 3]),
    ({"type": "b", "minor": 77}, [0]),
    ({"type": "b"}, [0, 1]),
    # No device has these numbers, which in 32 bits would be those of the last.
    ({"type": "c", "major": 4096 + 61, "minor": 77}, []),
    ({"type": "c", "major": 60, "minor": (1 << 20) + 77}, []),
])
def test_a_device_rule_matches_no_other(either_cgroup, oci, bundle, default, rule, matches):
    devices = ["b 4000 77", "b 4000 78", f"c 4000 {1 << 19}", "c 4000 77", "c 61 77"]
    bundle.resources["devices"] = [{"allow": default, "access": "rwm"},
                                   {"allow": not default, "access": "rw", **rule}]
    script = "".join(f"mknod /dev/{i} {device}; true </dev/{i}; "
                     for i, device in enumerate(devices))
    answers = oci.run(bundle.grant("CAP_MKNOD").sh(script), check=False).stderr.splitlines()
    assert len(answers) == len(devices)
    assert [i for i, answer in enumerate(answers)
            if ("not permitted" in answer) == default] == matches


def test_a_container_runs_in_a_container(oci, host_bundle, make_bundle):
    inner = make_bundle().sh(COUNT_FORKS)
    inner.resources["pids"] = {"limit": 10}
    inner.process["capabilities"] = {}
    held = execute("setpriv", "--dump").stdout.split("Capability bounding set: ")[1].split()[0]
    outer = host_bundle.grant(*(f"CAP_{name.upper()}" for name in held.split(",")
                                if not name.startswith("cap_")))
    outer.namespace("cgroup").bind(BUILD, "/build", "ro").bind(inner.save(), "/inner")
    outer.mount("/run", "tmpfs", "tmpfs")
    outer.linux.update(maskedPaths=[], readonlyPaths=[])
    for mount in outer.config["mounts"]:
        if mount["type"] == "cgroup":
            mount["options"].remove("ro")
    make_room = "cd /sys/fs/cgroup; mkdir init; echo 0 >init/cgroup.procs; " * is_cgroup2()

    count = oci.sh(outer, f"{make_room}/build/runcage --profile oci run --bundle /inner c")
    assert 0 < int(count) < 10
    oci.assert_clean()
