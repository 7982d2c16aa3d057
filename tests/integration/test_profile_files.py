"""Choosing a profile, its keys, the annotations, and what it means for exec and explain."""

import json
import os
import re

import pytest
from harness import BUILD, execute, is_cgroup2

pytestmark = pytest.mark.not_in_vm

MIB = 1 << 20
WRITE = "touch /file 2>/dev/null && echo written || echo refused"
CAPABILITIES = "awk '/^CapEff/ {print $2}' /proc/self/status"


def limits(runtime, bundle):
    given = json.loads(runtime("explain", "--json", "-b", bundle.save()).stdout)
    resources = given["linux"]["resources"]
    return [resources.get(kind, {}).get(key) for kind, key in
            [("memory", "limit"), ("cpu", "quota"), ("pids", "limit")]]


def test_the_programs_name_picks_the_profile(runtime, bundle):
    for suffix in "networked", "service", "oci":
        output = runtime.using(BUILD / f"runcage-{suffix}")("explain", "-b", bundle.save()).stdout
        assert f"The profile {suffix} " in output


def test_neither_the_bundle_nor_the_environment_picks_it(runtime, bundle):
    bundle.writable().config["annotations"] = {"org.runcage.profile": "oci"}
    (bundle.path / "untrusted.json").write_text('{"extends": "oci"}')
    assert runtime.sh(bundle, WRITE, cwd=bundle.path, env={"RUNCAGE_PROFILE": "oci"}) == "refused"


class HostFolders:
    """The folders of named profiles, as they look to the commands that are run through this."""

    def __init__(self, tmp_path):
        self.layers = tmp_path / "layers"
        self.etc = self.layers / "etc/runcage/profiles"
        # What `./configure` alone gives as SYSCONFDIR.
        self.local = self.layers / "usr/local/etc/runcage/profiles"
        self.etc.mkdir(parents=True)
        self.local.mkdir(parents=True)

    def __call__(self, runtime, *args):
        script = 'for d in /etc /usr/local; do mount -t overlay -o "lowerdir=$0$d:$d" none $d; done'
        return execute("unshare", "-m", "sh", "-ec", script + '; exec "$@"', self.layers,
                       *runtime.argv(*args), check=False)


@pytest.fixture
def host(tmp_path):
    return HostFolders(tmp_path)


@pytest.mark.parametrize("small, default", [("etc", "etc"), ("local", "local"), ("local", "etc")])
def test_names_and_the_default_come_from_the_hosts_folders(runtime, bundle, host, small, default):
    (getattr(host, small) / "small.json").write_text('{"limits": {"memory": "64M"}}')
    default = getattr(host, default) / "default.json"
    default.write_text('{"extends": "small", "limits": {"pids": 9}}')
    explain = "explain", "-b", bundle.save()

    assert re.search(r"64 MiB(.|\n)*-> 9 ", host(runtime, *explain).stdout)
    assert re.search(r"64 MiB(.|\n)*-> 256 ", host(runtime.under("small"), *explain).stdout)
    assert "512 MiB" in host(runtime.under("untrusted"), *explain).stdout
    assert "/etc/runcage/profiles/other.json" in host(runtime.under("other"), *explain).stderr
    default.write_text("{")
    assert "default.json" in host(runtime, *explain).stderr
    default.unlink()
    default.symlink_to("missing")
    assert "default.json" in host(runtime, *explain).stderr


def test_a_name_in_both_folders_is_refused_unless_it_is_one_file(runtime, bundle, host):
    for folder in host.etc, host.local:
        (folder / "default.json").write_text('{"limits": {"pids": 9}}')
    assert "remove one" in host(runtime, "explain", "-b", bundle.save()).stderr
    (host.local / "default.json").unlink()
    (host.local / "default.json").symlink_to("/etc/runcage/profiles/default.json")
    assert "-> 9 " in host(runtime, "explain", "-b", bundle.path).stdout


def test_service_keeps_six_capabilities_and_the_configs_choice_of_root(runtime, bundle):
    service, script = runtime.under("service"), f"{CAPABILITIES}; {WRITE}"
    bundle.grant(*(f"CAP_{name}" for name in
                   "CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID NET_RAW MKNOD".split()))
    assert service.sh(bundle, script).split() == [f"{0xeb:016x}", "refused"]
    assert service.sh(bundle.writable(), WRITE) == "written"
    assert runtime.under("networked").sh(bundle, script).split() == ["0" * 16, "refused"]
    assert "profile service" in service.refuses(bundle.grant("CAP_SYS_ADMIN"))


def test_an_operators_file_replaces_service_and_may_extend_it(runtime, bundle, host):
    def given(profile):
        config = json.loads(host(runtime.under(profile), "explain", "--json", "-b",
                                 bundle.save()).stdout)
        return config["root"].get("readonly", False), config["linux"]["resources"]["pids"]["limit"]

    bundle.writable()
    assert given("service") == (False, 256)
    (host.etc / "service.json").write_text('{"limits": {"pids": 9}}')
    assert given("service") == given({"extends": "service"}) == (True, 9)
    (host.etc / "service.json").write_text('{"extends": "service", "limits": {"pids": 9}}')
    assert given("service") == given({"extends": "service"}) == (False, 9)


def test_doctor_names_the_folders_and_the_default(runtime, host):
    def finding():
        found = json.loads(host(runtime, "--criu", "/missing", "doctor", "--json").stdout)
        return found["profiles"]["ok"], found["profiles"]["detail"]

    folders = "read from /etc/runcage/profiles and /usr/local/etc/runcage/profiles; "
    assert finding() == (True, folders + "the default is untrusted")
    (host.etc / "default.json").write_text("{}")
    assert finding() == (True, folders + "the default is /etc/runcage/profiles/default.json")
    (host.etc / "default.json").write_text("{")
    assert finding()[0] is False


def test_a_misspelt_key_is_an_error(runtime, bundle):
    assert 'did you mean "writablePaths"' in runtime.under({"writeablePaths": []}).refuses(bundle)


def test_readonly_root(runtime, bundle):
    (bundle.rootfs / "etc/hosts").touch()
    script = WRITE + "; touch /etc/hosts || echo guarded"
    assert runtime.under({"readonlyRoot": False}).sh(bundle.writable(), script).split() == [
        "written", "guarded"]
    assert runtime.under({"extends": "oci", "readonlyRoot": True}).sh(bundle, WRITE) == "refused"


def test_writable_paths_share_the_disk(runtime, bundle):
    profile = {"writablePaths": ["/var/cache/app"], "limits": {"disk": "8M"}}
    script = "fallocate -l 6M /var/cache/app/a && echo ok; fallocate -l 6M /tmp/b || echo full"
    assert runtime.under(profile).sh(bundle, script).split() == ["ok", "full"]
    assert runtime.sh(bundle, script) == ""


def test_capabilities_are_kept_only_if_asked_for(runtime, bundle):
    lenient = runtime.under({"capabilities": ["CAP_CHOWN", "CAP_SETUID", "CAP_SYS_NICE"]})
    assert int(lenient.sh(bundle, CAPABILITIES), 16) == 0
    assert int(lenient.sh(bundle.grant("CAP_CHOWN", "CAP_SYS_NICE"), CAPABILITIES), 16) == (
        1 << 0 | 1 << 23)
    assert "CAP_SYS_ADMIN" in lenient.refuses(bundle.grant("CAP_SYS_ADMIN"))


def test_devices_are_kept_by_number(runtime, bundle, tmp_path):
    execute("mknod", tmp_path / "accelerator0", "c", "240", "1")
    lenient = runtime.under({"devices": [f"{tmp_path}/accelerator*"]})
    device = {"path": f"{tmp_path}/accelerator0", "type": "c", "major": 240, "minor": 1}
    bundle.linux["devices"] = [{**device, "path": "/dev/accelerator0"}]
    assert lenient.sh(bundle, "stat -c %t:%T /dev/accelerator0") == "f0:1"
    bundle.linux["devices"] = [{**device, "minor": 2}]
    assert "240:2" in lenient.refuses(bundle)


def test_allow_syscalls(runtime, bundle):
    script = "unshare -U true && echo allowed || echo denied"
    assert runtime.under({"allowSyscalls": ["unshare"]}).sh(bundle, script) == "allowed"
    assert runtime.sh(bundle, script) == "denied"
    assert "unshore" in runtime.under({"allowSyscalls": ["unshore"]}).refuses(bundle)


def test_limits_fill_in_and_ceilings_cap(runtime, bundle):
    profile = runtime.under({"limits": {"memory": "1.5G", "cpus": 0.5, "pids": 300},
                             "ceilings": {"memory": "2Gi", "cpus": 1.5}})
    assert limits(profile, bundle) == [1536 * MIB, 50000, 300]
    bundle.resources.update(memory={"limit": 1 << 40}, cpu={"quota": 800000}, pids={"limit": 999})
    assert limits(profile, bundle) == [2048 * MIB, 150000, 300]


@pytest.mark.parametrize("reserve", [
    lambda size: {"memory": {"reservation": size}},
    lambda size: {"unified": {"memory.min": str(size)}},
    lambda size: {"unified": {"memory.low": str(size)}}], ids=["reservation", "min", "low"])
def test_the_default_memory_is_never_below_what_the_config_reserves(runtime, bundle, reserve):
    def explained(runtime, size):
        bundle.resources.update(reserve(size * MIB))
        output = runtime("explain", "-b", bundle.save(), check=False).stdout
        return re.search(r"memory.limit: not set -> (.*)", output)[1]

    assert explained(runtime, 64) == "512 MiB (the profile's limit)"
    assert explained(runtime, 2048) == (
        "2 GiB (the profile's limit, raised to what the config reserves)")
    assert explained(runtime.under({"ceilings": {"memory": "1G"}}), 2048) == (
        "1 GiB (the profile's ceiling)")


def test_a_container_can_use_the_memory_that_it_reserves(runtime, bundle):
    small = runtime.under({"limits": {"memory": "16M"}})
    bundle.args("dd", "if=/dev/zero", "of=/dev/null", "bs=32M", "count=1")
    assert small.run(bundle, check=False).returncode == 137
    bundle.resources["memory"] = {"reservation": 64 * MIB}
    small.run(bundle)


def test_a_duration_may_be_compound(runtime, bundle):
    def timeout(runtime):
        config = json.loads(runtime("explain", "--json", "-b", bundle.save()).stdout)
        return config["annotations"]["org.runcage.timeout"]

    limited = runtime.under({"limits": {"timeout": "1h30m"}})
    assert timeout(limited) == "5400s"
    bundle.config["annotations"] = {"org.runcage.timeout": "1h29m59s"}
    assert timeout(limited) == "1h29m59s"
    bundle.config["annotations"] = {"org.runcage.timeout": "1h30m1s"}
    assert timeout(limited) == "5400s"
    stopped = runtime("sandbox", "--timeout", "0m0s50ms", "sleep", "600", check=False)
    assert stopped.returncode == 124
    assert "1h30m" in runtime.fails("sandbox", "--timeout", "1h30", "true")


@pytest.mark.parametrize("profile", ["untrusted", "oci"])
def test_an_unknown_annotation_is_a_warning_that_suggests_the_nearest(runtime, bundle, profile):
    known = {"memory": "1G", "cpus": "1", "pids": "99", "timeout": "1h", "idle-pause": "1h"}
    misspelt = {"Memory": "memory", "cpu": "cpus", "idle_pause": "idle-pause",
                "timeout\x1b[2J": "timeout"}
    bundle.config["annotations"] = {
        "org.runcaged.cpu": "1",
        **{f"org.runcage.{key}": known.get(key, "1") for key in (*known, *misspelt)}}
    warnings = runtime.under(profile).run(bundle.args("true")).stderr
    assert re.findall(r"did you mean org.runcage.(.*)\?", warnings) == [*misspelt.values()]
    assert "annotation org.runcage.cpu is unknown" in warnings and "\x1b" not in warnings


def test_a_profile_that_extends_oci_applies_only_its_own_keys(runtime, bundle):
    profile = runtime.under({"extends": "oci", "network": "none", "ceilings": {"pids": 20}})
    bundle.without_namespace("network").writable().grant("CAP_SYS_ADMIN")
    assert limits(profile, bundle) == [None, None, 20]
    assert profile.sh(bundle, WRITE) == "written"
    assert profile.sh(bundle, "readlink /proc/self/ns/net") != os.readlink("/proc/self/ns/net")


def test_annotations_only_tighten(runtime, oci, bundle):
    def annotate(*values):
        bundle.config["annotations"] = {f"org.runcage.{key}": value for key, value in
                                        zip(["memory", "cpus", "pids"], values)}
        return bundle

    assert limits(runtime, annotate("64M", "0.25", "10")) == [64 * MIB, 25000, 10]
    assert limits(oci, bundle) == [64 * MIB, 25000, 10]
    assert limits(runtime, annotate("64G", "8", "9999")) == [512 * MIB, 100000, 256]
    assert limits(runtime, annotate("max", "0", "-1")) == [512 * MIB, 100000, 256]
    assert "org.runcage.memory" in runtime.refuses(annotate("lots"))


def test_annotations_set_no_systemd_or_criu_property(runtime, oci, bundle):
    asked = {"org.systemd.property.TasksMax": "uint64 9999", "org.criu.config": "/x", "mine": "1"}
    bundle.config["annotations"] = asked
    assert runtime.create(bundle).state()["annotations"] == {"mine": "1"}
    assert oci.create(bundle).state()["annotations"] == asked


def test_exec_regains_nothing_even_through_the_other_program(runtime, oci, bundle, tmp_path):
    script = (CAPABILITIES + "; awk '/^NoNewPrivs/ {print $2}' /proc/self/status; "
              "awk '/^Max (file size|open files)/ {print $5}' /proc/self/limits; "
              "unshare -U true && echo allowed || echo denied")
    asked = {**bundle.process, "args": ["sh", "-c", script], "noNewPrivileges": False,
             "rlimits": [{"type": "RLIMIT_NOFILE", "soft": 2000, "hard": 2000}]}
    (tmp_path / "process.json").write_text(json.dumps(asked))

    def seen(container):
        return oci("exec", "--process", tmp_path / "process.json", container.id).stdout.split()

    bundle.args("sleep", "600")
    hardened = runtime.start(bundle)
    assert seen(hardened) == ["0" * 16, "1", str(1 << 30), "1024", "denied"]
    assert seen(oci.start(bundle)) == ["0000000020000420", "0", "unlimited", "2000", "allowed"]
    assert "profile untrusted" in oci.fails("exec", "--cap", "CAP_SYS_ADMIN", hardened.id, "true")


def test_the_stored_profile_outlives_its_file(runtime, bundle):
    lenient = runtime.under({"capabilities": ["CAP_KILL"]})
    container = lenient.start(bundle.args("sleep", "600"))
    lenient.profile.write_text('{"extends": "oci"}')
    assert int(container.sh(CAPABILITIES), 16) == 1 << 5


def test_update_regains_nothing(runtime, oci, bundle):
    asked = json.dumps({"pids": {"limit": 2048}, "memory": {"limit": -1, "swap": -1}})
    memory_file = "memory.max" if is_cgroup2() else "memory.limit_in_bytes"

    def updated(container):
        oci("update", "--resources", "-", container.id, input=asked)
        return [(container.cgroup("pids") / "pids.max").read_text().strip(),
                (container.cgroup("memory") / memory_file).read_text() == f"{64 * MIB}\n"]

    bundle.args("sleep", "600").resources["memory"] = {"limit": 64 * MIB}
    assert updated(runtime.start(bundle)) == ["256", True]
    assert updated(oci.start(bundle)) == ["2048", False]


def test_explain_says_what_was_asked_what_is_given_and_why(runtime, bundle):
    bundle.writable().resources["pids"] = {"limit": 2048}
    output = runtime("explain", cwd=bundle.save()).stdout
    assert "linux.resources.pids.limit: 2048 -> 256 (the profile's ceiling)" in output
    assert "root.readonly: false -> true" in output
    runtime.assert_clean()

    effective = runtime("explain", "--json", "-b", bundle.path).stdout
    container = runtime.create(bundle)
    (bundle.path / "config.json").unlink()
    assert container("explain").stdout == output
    assert json.loads(container("explain", "--json").stdout) == json.loads(effective)
    assert "does not exist" in runtime.fails("explain", "nonesuch")


def test_explain_lists_every_refusal_as_plain_text(runtime, bundle):
    bundle.grant("CAP_SYS_ADMIN").without_namespace("pid").bind("/", "/\x1b[2J\n")
    result = runtime("explain", "-b", bundle.save(), check=False)
    assert result.returncode == 1
    refused = [line.split(": ")[0] for line in result.stdout.splitlines() if "-> refused" in line]
    assert {"process.capabilities.bounding", "linux.namespaces[pid]",
            "mounts[/\\x1b[2J\\x0a]"} <= set(refused)


def test_the_effective_config_runs_under_oci(runtime, oci, bundle):
    bundle.config = json.loads(runtime("explain", "--json", "-b", bundle.writable().save()).stdout)
    assert oci.sh(bundle, f"touch /tmp/file && {WRITE}") == "refused"
