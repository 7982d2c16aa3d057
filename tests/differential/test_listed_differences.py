"""Rows of docs/compatibility.md, each shown on both runc and runcage."""

import pytest

from harness import execute


def test_a_path_that_starts_with_the_roots_own(runc, oci, bundle):
    bundle.mount(bundle.rootfs / "inner", "tmpfs", "marked").linux["devices"] = [
        {"path": f"{bundle.rootfs}/dev/pipe", "type": "p"}]
    script = "awk '$1 == \"marked\" { print $2 }' /proc/mounts; "
    script += "find / -xdev -name pipe; find /dev -name pipe"
    assert runc.sh(bundle, script).split() == ["/inner", "/dev/pipe"]
    assert oci.sh(bundle, script).split() == [f"{bundle.rootfs}/inner", f"{bundle.rootfs}/dev/pipe"]


@pytest.mark.parametrize("key", ["uidMappings", "gidMappings"])
def test_id_maps_without_0(runc, oci, bundle, key):
    bundle.user_namespace().linux[key][0]["containerID"] = 1
    bundle.process["user"] = {"uid": 1, "gid": 1}
    assert "no mapping found for" in runc.run(bundle, check=False).stderr
    assert oci.sh(bundle, "id -u; id -g").split() == ["1", "1"]


@pytest.mark.cgroup1
def test_the_access_of_a_device_rule(runc, oci, bundle):
    script = "grep 1:11 /sys/fs/cgroup/devices/devices.list"
    rule = {"allow": True, "type": "c", "major": 1, "minor": 11, "access": "rwa"}
    bundle.resources["devices"].append(rule)
    assert runc.sh(bundle, script) == "c 1:11 rw"
    assert 'the access "rwa" is not made of r, w and m' in oci.refuses(bundle)
    del rule["access"]
    assert "cannot be empty" in runc.run(bundle, check=False).stderr
    assert oci.sh(bundle, script) == "c 1:11 rwm"


def test_taking_back_a_flag_on_access_times(runc, oci, bundle, tmp_path):
    script = "awk '$5 == \"/v\" { print $6 }' /proc/self/mountinfo"
    volume = tmp_path / "volume"
    volume.mkdir()
    execute("mount", "-t", "tmpfs", "-o", "noatime", "tmpfs", volume)
    bundle.bind(volume, "/v", "atime")
    seen = [runtime.sh(bundle, script) for runtime in (runc, oci)]
    seen += [runtime.sh(bundle.user_namespace(), script) for runtime in (runc, oci)]
    execute("umount", volume)
    assert seen == ["rw,noatime", "rw,relatime", "rw,noatime", "rw,noatime"]


def test_a_mount_on_a_devices_path(runc, oci, bundle):
    script = "stat -c %t:%T /dev/random"
    bundle.bind("/dev/urandom", "/dev/random")
    assert runc.sh(bundle, script) == oci.sh(bundle, script) == "1:9"
    bundle.user_namespace()
    assert (runc.sh(bundle, script), oci.sh(bundle, script)) == ("1:8", "1:9")


def with_failing_hook(bundle, kind):
    bundle.config["hooks"] = {kind: [{"path": "/bin/false"}], "poststop": [
        {"path": "/bin/touch", "args": ["touch", bundle.path / "poststop"]}]}
    return bundle.args("sleep", "1000")


def test_a_failed_poststart_hook(runc, oci, bundle):
    container = oci.create(with_failing_hook(bundle, "poststart"))
    assert "poststart hook" in oci.fails("start", container.id)
    assert container.status == "stopped" and not (bundle.path / "poststop").exists()
    container("delete")
    assert (bundle.path / "poststop").exists()
    with pytest.raises(AssertionError, match="error running poststart hook"):
        runc.create(bundle)
    assert runc.ids() == []


def test_a_failed_start_container_hook(runc, oci, bundle):
    container = oci.create(with_failing_hook(bundle, "startContainer"))
    assert "startContainer hook" in oci.fails("start", container.id)
    assert container.status == "stopped"
    runc.start(bundle).wait_for("stopped")
    assert runc.run(bundle, check=False).returncode == 255
