"""Each row of the profile table, from inside a container, beside the same action under oci."""

import os
import socket
import stat

import pytest
from harness import is_cgroup2

MIB = 1 << 20
STATUS = "grep -E '^(Cap|NoNewPrivs)' /proc/self/status"


def works(runtime, bundle, action):
    return runtime.sh(bundle, f"({action}) >/dev/null 2>&1 && echo yes || echo no") == "yes"


def cgroup_limits(runtime, bundle):
    """What the container reads in its own cgroup mount, with None for no limit."""
    files = ("memory.max pids.max cpu.max" if is_cgroup2() else
             "memory/memory.limit_in_bytes pids/pids.max cpu/cpu.cfs_quota_us")
    lines = runtime.sh(bundle, f"cd /sys/fs/cgroup; cat {files}").splitlines()
    numbers = [int(line.split()[0].replace("max", "-1")) for line in lines]
    return [number if 0 < number < 1 << 62 else None for number in numbers]


def test_the_hosts_network_is_replaced_or_refused(runtime, oci, bundle):
    bundle.without_namespace("network")
    with socket.create_server(("127.0.0.1", 0)) as server:
        action = f"netstat -ltn | grep :{server.getsockname()[1]}"
        assert works(oci, bundle, action)
        assert not works(runtime, bundle, action)
        assert not works(runtime, bundle.namespace("network", f"/proc/{os.getpid()}/ns/net"),
                         action)
    assert "host's network" in runtime.under("networked").refuses(bundle)
    assert "host's network" in runtime.under("networked").refuses(
        bundle.without_namespace("network"))


def test_networked_joins_the_configs_namespace(runtime, oci, make_bundle):
    holder = oci.start(make_bundle().args("sleep", "600"))
    path = f"/proc/{holder.pid}/ns/net"
    bundle = make_bundle().namespace("network", path)
    script = "readlink /proc/self/ns/net"
    assert runtime.under("networked").sh(bundle, script) == os.readlink(path)
    assert runtime.sh(bundle, script) != os.readlink(path)


def test_loopback_and_low_ports_need_no_capability(runtime, oci, bundle):
    bundle.process["capabilities"] = {}
    action = "httpd -p 127.0.0.1:80 -h /etc && wget -qO- http://127.0.0.1/passwd"
    assert works(runtime, bundle, action)
    assert not works(oci, bundle, action)


def test_the_root_is_read_only(runtime, oci, bundle):
    assert not works(runtime, bundle.writable(), "touch /file")
    assert works(oci, bundle, "touch /file")


@pytest.mark.parametrize("uid, home", [(0, "/root"), (1000, "/home/agent")])
def test_the_usual_folders_are_writable_and_run_programs(runtime, oci, bundle, uid, home):
    bundle.process["user"] = {"uid": uid, "gid": uid}
    script = ("for d in /tmp /var/tmp /run $HOME /dev/shm; do cp /bin/busybox $d/echo; done; "
              "for d in /tmp /var/tmp /run $HOME; do $d/echo $d; done")
    assert runtime.sh(bundle, "set -e; " + script).split() == ["/tmp", "/var/tmp", "/run", home]
    assert not list((bundle.rootfs / "tmp").iterdir())
    assert not works(oci, bundle, "touch /tmp/file")


@pytest.mark.not_in_vm
def test_the_writable_folders_share_256_mib(runtime, bundle):
    script = ("fallocate -l 200M /tmp/a && echo first; fallocate -l 100M /root/b || echo full; "
              "rm /tmp/a; fallocate -l 100M /root/b && echo freed")
    assert runtime.sh(bundle, script).split() == ["first", "full", "freed"]


def test_writable_folders_keep_what_the_image_has_up_to_1_mib(runtime, bundle):
    (bundle.rootfs / "root/.config").mkdir()
    (bundle.rootfs / "root/.config/rc").write_text("kept")
    (bundle.rootfs / "tmp/large").write_bytes(bytes(MIB + 1))
    script = "echo ' and added' >>~/.config/rc; cat ~/.config/rc; touch /tmp/a || ls /tmp"
    assert runtime.sh(bundle, script).splitlines() == ["kept and added", "large"]


def test_a_folder_that_the_config_mounts_is_left_to_it(runtime, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    runtime.sh(bundle.bind(tmp_path / "volume", "/tmp"), "touch /tmp/file")
    assert (tmp_path / "volume/file").exists()


@pytest.mark.parametrize("home", ["/", "/to-root", "/proc/sys", "/to-proc/sys", "/etc/passwd"])
def test_a_hostile_home_opens_nothing_up(runtime, bundle, home):
    (bundle.rootfs / "to-root").symlink_to("../..")
    (bundle.rootfs / "to-proc").symlink_to("/proc")
    bundle.process["env"].append(f"HOME={home}")
    assert runtime.sh(bundle, "touch ~/file /file; ls /file ~/file; ls -d /proc/sys/kernel") == (
        "/proc/sys/kernel")


def test_a_linked_folder_is_mounted_where_it_leads(runtime, bundle):
    (bundle.rootfs / "var").mkdir()
    (bundle.rootfs / "var/tmp").symlink_to("../tmp")
    assert runtime.sh(bundle, "touch /var/tmp/a; ls /tmp; grep -c ' /tmp ' /proc/mounts") == "a\n1"


def test_shared_memory_is_bounded(runtime, oci, bundle):
    shm = next(mount for mount in bundle.config["mounts"] if mount["destination"] == "/dev/shm")
    shm["options"] = ["size=1m", '"size"=0']
    assert not works(runtime, bundle, "fallocate -l 65M /dev/shm/a")
    shm["options"] = []
    assert works(oci, bundle, "fallocate -l 65M /dev/shm/a")
    assert not works(runtime, bundle, "fallocate -l 65M /dev/shm/a")
    bundle.config["mounts"] = []
    assert runtime.sh(bundle, "df -k /dev/shm | awk 'NR > 1 {print $2}'; ls /proc/1/cwd/dev/null"
                      ).split() == ["65536", "/proc/1/cwd/dev/null"]


def test_there_is_no_capability_and_no_new_privilege(runtime, oci, bundle):
    bundle.process["noNewPrivileges"] = False
    bundle.process["capabilities"].update(inheritable=[], ambient=[])
    bundle.grant("CAP_CHOWN", "CAP_SETUID")

    def values(runtime):
        return [int(line.split()[1], 16) for line in runtime.sh(bundle, STATUS).splitlines()]

    assert values(runtime) == [0, 0, 0, 0, 0, 1]
    assert [bool(value) for value in values(oci)] == [True] * 5 + [False]


@pytest.mark.not_in_vm
def test_tasks_stop_at_256(runtime, oci, bundle):
    bundle.resources["pids"] = {"limit": 2048}
    script = "(for i in $(seq 300); do sleep 600 & done); set -- /proc/[0-9]*; echo $#"
    assert int(oci.sh(bundle, script)) > 300
    assert 250 <= int(runtime.sh(bundle, script)) <= 256


@pytest.mark.parametrize("unset", [None, 0, -1])
def test_limits_apply_where_the_config_sets_none(runtime, oci, bundle, unset):
    bundle.resources.update(memory={"limit": unset}, cpu={"quota": unset, "shares": 512})
    assert cgroup_limits(runtime, bundle) == [512 * MIB, 256, 100000]
    assert cgroup_limits(oci, bundle) == [None, None, None]


def test_the_configs_own_limits_are_kept(runtime, bundle):
    bundle.resources.update(memory={"limit": 1024 * MIB}, cpu={"quota": 150000}, pids={"limit": 9})
    assert cgroup_limits(runtime, bundle) == [1024 * MIB, 9, 150000]


def test_unified_is_held_to_the_same_limits(runtime, bundle):
    bundle.resources["unified"] = {"memory.max": "max", "pids.max": "max", "cpu.max": "max 100000"}
    assert cgroup_limits(runtime, bundle) == [512 * MIB, 256, 100000]


@pytest.mark.not_in_vm
def test_memory_runs_out(runtime, oci, bundle):
    action = "dd if=/dev/zero of=/dev/null bs=600M count=1"
    assert works(oci, bundle, action)
    assert not works(runtime, bundle, action)


def test_thread_pools_follow_the_cpu_limit(runtime, oci, bundle):
    script = "echo ${OMP_NUM_THREADS-unset} ${OPENBLAS_NUM_THREADS-unset}"
    assert oci.sh(bundle, script) == "unset unset"
    assert runtime.sh(bundle, script) == "1 1"
    bundle.resources["cpu"] = {"quota": 150000}
    bundle.process["env"].append("OMP_NUM_THREADS=7")
    assert runtime.sh(bundle, script) == "7 2"


def test_a_file_stops_at_1_gib(runtime, oci, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/data")
    assert works(runtime, bundle, f"truncate -s {1 << 30} /data/file")
    assert not works(runtime, bundle, f"truncate -s {(1 << 30) + 1} /data/file")
    assert works(oci, bundle, f"truncate -s {(1 << 30) + 1} /data/file")


def test_system_calls_are_filtered(runtime, oci, bundle):
    assert works(oci, bundle, "unshare -U true")
    assert not works(runtime, bundle, "unshare -U true")


def test_the_kernels_folders_are_guarded_whatever_the_config_lists(runtime, oci, bundle):
    bundle.linux.update(maskedPaths=[], readonlyPaths=[])
    for mount in bundle.config["mounts"]:
        mount["options"] = [option for option in mount["options"] if option != "ro"]
    # systemd mounts v2 with nsdelegate, under which no container can write its own limits.
    cgroup = "mkdir /sys/fs/cgroup/x" if is_cgroup2() else "echo 200 >/sys/fs/cgroup/pids/pids.max"
    for action in ("echo name >/proc/sys/kernel/domainname", "grep . /proc/timer_list",
                   cgroup, "grep '^[^ ]* /sys sysfs rw' /proc/mounts"):
        bundle.resources["pids"] = {"limit": 100}
        assert works(oci, bundle, action), action
        assert not works(runtime, bundle, action), action


def test_a_bind_of_the_bundle_carries_no_unguarded_proc(runtime, bundle):
    bundle.bind(bundle.path, "/bundle").bind(bundle.rootfs / "proc", "/other")
    assert runtime.sh(bundle, "ls /bundle/rootfs/proc; ls /other; ls /bundle/config.json") == (
        "/bundle/config.json")


def test_volumes_are_nosuid_and_nodev(runtime, oci, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    os.mknod(tmp_path / "volume/zero", stat.S_IFCHR | 0o666, os.makedev(1, 5))
    bundle.bind(tmp_path / "volume", "/data", "suid", "dev", "rdev")
    for action in "head -c1 /data/zero", "grep ' /data ' /proc/mounts | grep -v nosuid":
        assert works(oci, bundle, action), action
        assert not works(runtime, bundle, action), action


def test_root_cannot_leave_a_set_id_file_on_a_volume(runtime, oci, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    bundle.bind(tmp_path / "volume", "/data")
    works(runtime, bundle, "cp /bin/busybox /data/hardened; chmod 6755 /data/hardened")
    works(oci, bundle, "cp /bin/busybox /data/plain; chmod 6755 /data/plain")
    assert (tmp_path / "volume/hardened").stat().st_mode & 0o6000 == 0
    assert (tmp_path / "volume/plain").stat().st_mode & 0o6000 == 0o6000


@pytest.mark.parametrize("name", ["hosts", "hostname", "resolv.conf"])
def test_the_name_files_are_read_only(runtime, oci, bundle, tmp_path, name):
    (tmp_path / name).write_text("text")
    bundle.bind(tmp_path / name, f"/etc/{name}", "rw")
    assert runtime.sh(bundle, f"echo more >>/etc/{name}; cat /etc/{name}") == "text"
    assert works(oci, bundle, f"echo more >>/etc/{name}")


def test_the_name_files_are_read_only_in_a_writable_etc(runtime, oci, make_bundle):
    home, volume = make_bundle(), make_bundle()
    home.process["env"].append("HOME=/etc")
    volume.bind(volume.rootfs / "etc", "/etc")
    for bundle in home, volume:
        (bundle.rootfs / "etc/hosts").write_text("text")
        assert works(runtime, bundle, "echo more >>/etc/other")
        assert not works(runtime, bundle, "echo more >>/etc/hosts")
    assert works(oci, volume, "echo more >>/etc/hosts")


def test_the_service_account_token_is_not_mounted(runtime, oci, bundle, tmp_path):
    folder = "/var/run/secrets/kubernetes.io/serviceaccount"
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/token").write_text("key")
    bundle.bind(tmp_path / "secret", folder, "ro")
    assert not works(runtime, bundle, f"cat {folder}/token")
    assert works(runtime.under({"serviceAccountToken": True}), bundle, f"cat {folder}/token")
    assert works(oci, bundle, f"cat {folder}/token")


def test_the_hosts_name_is_out_of_reach(runtime, bundle):
    before = socket.gethostname()
    assert runtime.sh(bundle.namespace("uts", f"/proc/{os.getpid()}/ns/uts"), "hostname") == (
        "runcage")
    assert socket.gethostname() == before


@pytest.mark.parametrize("profile", ["untrusted", {"network": "config"}])
def test_a_rootless_bind_of_sys_is_read_only(runtime, make_bundle, user, profile):
    bundle = make_bundle().rootless(user)
    if profile != "untrusted":
        bundle.namespace("network")
    script = "ls /sys/class/net; awk '$2 == \"/sys\" {print $3, substr($4, 1, 2)}' /proc/mounts"
    lines = runtime.under(profile).as_user(user).sh(bundle, script).splitlines()
    assert "lo" in lines and lines[-1] == "sysfs ro"
