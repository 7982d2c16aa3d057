"""Mounts, their options and their propagation, and devices."""

import os
import resource

import pytest

from harness import execute, program


@pytest.fixture
def volume(tmp_path):
    """A shared tmpfs of the host, with another one at `sub`."""
    path = tmp_path / "volume"
    for folder in path, path / "sub":
        folder.mkdir()
        execute("mount", "-t", "tmpfs", "--make-shared", "tmpfs", folder)
    (path / "late").mkdir()
    (path / "inner").mkdir()
    yield path
    execute("umount", "--recursive", "--lazy", path)


@pytest.fixture
def host_mount(tmp_path):
    """Mounts on a folder of the test's, until its end."""
    def mount(name, *arguments):
        (tmp_path / name).mkdir(parents=True, exist_ok=True)
        execute("mount", *arguments, tmp_path / name)
        made.append(tmp_path / name)
        return made[-1]

    made = []
    yield mount
    for path in reversed(made):
        execute("umount", "--lazy", path)


def options_of(runtime, bundle, *paths):
    lines = [line.split() for line in runtime.sh(bundle, "cat /proc/self/mountinfo").splitlines()]
    found = {fields[4]: set(fields[5].split(",")) for fields in lines}
    return [found.get(path) for path in paths]


@pytest.mark.parametrize("options, top, below", [
    (["bind"], "rw relatime", None),
    (["rbind", "ro", "noexec"], "ro noexec relatime", "rw relatime"),
    (["rbind", "ro", "rw", "noatime"], "rw noatime", "rw relatime"),
    (["rbind", "rro", "rnosuid", "rnodev"], "ro nosuid nodev relatime", "ro nosuid nodev relatime"),
    (["rbind", "rnoexec", "rstrictatime"], "rw noexec", "rw noexec"),
    (["rbind", "rnosymfollow", "rnodiratime"], *["rw nosymfollow nodiratime relatime"] * 2),
])
def test_bind_options(oci, bundle, volume, options, top, below):
    bundle.mount("/v", "none", volume, *options)
    assert options_of(oci, bundle, "/v", "/v/sub") == [
        set(top.split()), below and set(below.split())]


def test_a_read_only_bind_in_a_user_namespace_keeps_locked_flags(oci, bundle, volume):
    execute("mount", "-o", "remount,nosuid,nodev", volume)
    bundle.user_namespace().bind(volume, "/v", "ro")
    assert options_of(oci, bundle, "/v") == [{"ro", "nosuid", "nodev", "relatime"}]


@pytest.mark.parametrize("source, option, locked", [
    ("noatime", "atime", "noatime"), ("noatime", "norelatime", "noatime"),
    ("strictatime", "nostrictatime", ""), ("nodiratime", "diratime", "nodiratime relatime")])
def test_taking_back_a_flag_on_access_times_yields_to_a_lock(oci, bundle, host_mount, source,
                                                             option, locked):
    bundle.bind(host_mount("volume", "-t", "tmpfs", "-o", source, "tmpfs"), "/v", "ro", option)
    assert options_of(oci, bundle, "/v") == [{"ro", "relatime"}]
    assert options_of(oci, bundle.user_namespace(), "/v") == [{"ro", *locked.split()}]


@pytest.mark.parametrize("options", [["relatime"], ["atime", "rw"]])
def test_no_other_option_yields_to_a_lock(oci, bundle, host_mount, options):
    bundle.bind(host_mount("volume", "-t", "tmpfs", "-o", "ro,noatime", "tmpfs"), "/v", *options)
    oci.run(bundle)
    refused = oci.run(bundle.user_namespace(), check=False)
    assert "options: Operation not permitted" in refused.stderr


def test_a_source_that_the_namespaces_root_cannot_reach(oci, bundle, tmp_path):
    (tmp_path / "closed/open").mkdir(parents=True)
    (tmp_path / "closed/open/file").write_text("reached")
    os.chown(tmp_path / "closed", 5, 5)
    (tmp_path / "closed").chmod(0o700)
    bundle.user_namespace().bind(tmp_path / "closed/open", "/v")
    assert oci.sh(bundle, "cat /v/file") == "reached"


def test_relative_paths_spaces_and_accents(oci, make_bundle):
    bundle = make_bundle("a bundle é")
    (bundle.path / "my data").write_text("found")
    assert oci.sh(bundle.bind("my data", "etc/../new place/ü"), "cat '/new place/ü'") == "found"


def test_failures_name_the_mount_and_the_cause(oci, bundle):
    for mount, words in [(("/v", "bind", "/missing"), "/missing on /v: open its source: No such"),
                         (("/v", "tmpfs", "tmpfs", "size=big"), "size"),
                         (("/v", "nosuchfs", "none"), "nosuchfs"),
                         (("/etc", "bind", "/etc/passwd"), "not a directory")]:
        assert words in oci.refuses(bundle.mount(*mount))
        bundle.config["mounts"].pop()


@pytest.mark.parametrize("option", ["readonly", "ro,nosuid", "mode=755"])
def test_an_option_that_a_bind_would_ignore_is_refused(oci, bundle, option):
    oci.run(bundle.bind("rootfs/etc", "/v", "sync"))
    assert f'has no option "{option}"' in oci.refuses(bundle.bind("rootfs/etc", "/w", option))


def test_a_volume_is_judged_by_the_mounts_beneath_it_alone(runtime, bundle, host_mount, tmp_path):
    # These sort just before and just after what lies beneath "a".
    for name in "a-", "a0":
        host_mount(f"{name}/inner", "-t", "tmpfs", "tmpfs")
        bundle.bind(tmp_path / name, f"/{name}")
    host_mount("a/inner", "-t", "tmpfs", "tmpfs")
    host_mount("a/root", "--bind", "/")
    runtime.run(bundle)
    assert "holds the host's root" in runtime.run(bundle.bind(tmp_path / "a", "/a"),
                                                  check=False).stderr


def test_a_link_cannot_make_a_volume_the_containers_dev(runtime, bundle, tmp_path):
    (tmp_path / "empty").mkdir()
    (bundle.rootfs / "data").symlink_to("/dev")
    assert "link to /dev" in runtime.refuses(bundle.bind(tmp_path / "empty", "/data"))
    assert os.listdir(tmp_path / "empty") == []


def test_a_read_only_tmpfs_still_takes_mount_points_and_a_remount(oci, bundle):
    bundle.mount("/v", "tmpfs", "tmpfs", "ro").mount("/v/in", "tmpfs", "tmpfs", "size=1m,mode=700")
    bundle.mount("/v/in", "tmpfs", "tmpfs", "remount", "noexec", "size=2m")
    outer, inner = options_of(oci, bundle, "/v", "/v/in")
    assert "ro" in outer and {"rw", "noexec"} <= inner
    assert oci.sh(bundle, "stat -c %a /v/in; stat -f -c %b /v/in").split() == ["700", "512"]


def overlay_options(folder, layers):
    lower = [folder / f"{number:0100}" for number in range(layers)]
    upper, work = (folder / ("u" * 200) / (name * 100) for name in "uw")
    for number, layer in enumerate([*lower, upper, work]):
        layer.mkdir(parents=True)
        (layer / str(number)).touch()
    return f"lowerdir={':'.join(map(str, lower))}", f"upperdir={upper}", f"workdir={work}"


@pytest.mark.parametrize("user_namespace", [False, True])
def test_long_values_need_nothing_of_linux_6_8(oci, bundle, user_namespace):
    options = overlay_options(bundle.path, 10)
    if user_namespace:
        bundle.user_namespace()
    bundle.mount("/v", "overlay", "s" * 300, "nosuid", "noatime", *options)
    script = "touch /v/new; ls /v | wc -l; grep ' /v ' /proc/mounts"
    count, source, _, _, seen, *_ = oci.sh(bundle, script).split()
    # The kernel shows the layers as it got them, and only Linux 6.8 knows "lowerdir+".
    assert {"rw", "nosuid", "noatime", *options} <= set(seen.split(","))
    assert (count, source) == ("12", "s" * 300)
    bundle.config["mounts"][-1]["options"] = ["ro", options[0]]
    assert options_of(oci, bundle, "/v") == [{"ro", "relatime"}]
    bundle.config["mounts"][-1]["options"] = [options[0] + "/missing"]
    assert "overlay on /v: overlay: No such file" in oci.refuses(bundle)


def test_more_layers_than_fit_a_page(oci, bundle):
    bundle.mount("/v", "overlay", "overlay", overlay_options(bundle.path, 50)[0])
    assert oci.sh(bundle, "ls /v | wc -l") == "50"


def test_tmpcopyup(oci, bundle):
    data = bundle.rootfs / "data"
    (data / "folder").mkdir(parents=True)
    (data / "folder/file").write_text("kept")
    os.chown(data / "folder/file", 7, 8)
    (data / "link").symlink_to("/etc")
    data.chmod(0o750)
    bundle.mount("/data", "tmpfs", "tmpfs", "tmpcopyup")
    script = "cd /data; touch new; stat -c %a .; stat -c %u:%g f*/*; readlink link; cat f*/*"
    assert oci.sh(bundle, script).split() == ["750", "7:8", "/etc", "kept"]
    assert not (data / "new").exists()


@pytest.mark.parametrize("mode, comes_in, goes_out", [
    ("rprivate", False, False), ("rslave", True, False), ("rshared", True, True)])
def test_propagation(oci, bundle, volume, mode, comes_in, goes_out):
    bundle.linux["rootfsPropagation"] = mode
    bundle.grant("CAP_SYS_ADMIN").bind(volume, "/v", mode)
    container = oci.start(bundle.args("sleep", "1000"))
    execute("mount", "-t", "tmpfs", "tmpfs", volume / "late")
    mounts = container.sh("mount -t tmpfs tmpfs /v/inner; cat /proc/mounts")
    assert ("/v/late" in mounts) == comes_in
    assert os.path.ismount(volume / "inner") == goes_out
    assert str(bundle.rootfs) not in open("/proc/self/mountinfo").read()
    container.delete()
    assert os.path.ismount(volume / "sub")


@pytest.mark.parametrize("mode, tag", [("shared", "shared:"), ("unbindable", "unbindable")])
def test_the_roots_own_propagation(oci, bundle, mode, tag):
    script = "awk '$5 == \"/\"' /proc/self/mountinfo"
    assert tag not in oci.sh(bundle, script)
    bundle.linux["rootfsPropagation"] = mode
    assert tag in oci.sh(bundle, script)


@pytest.mark.parametrize("option, below", [("idmap", "65534"), ("ridmap", "0")])
def test_a_mount_idmapped_to_the_containers_namespace(oci, bundle, volume, option, below):
    bundle.user_namespace().bind(volume, "/plain").bind(volume, "/v", option)
    assert oci.sh(bundle, "stat -c %u /plain /v /v/sub").split() == ["65534", "0", below]


def test_a_mount_with_mappings_of_its_own(oci, bundle, volume):
    mappings = [{"containerID": 0, "hostID": 500, "size": 10}]
    bundle.bind(volume, "/v")
    bundle.config["mounts"][-1].update(uidMappings=mappings, gidMappings=mappings)
    assert oci.sh(bundle, "stat -c %u:%g /v") == "500:500"


@pytest.mark.not_in_vm
def test_mounts_with_equal_mappings_share_a_user_namespace(oci, bundle, volume, tmp_path):
    owners = [(500, 500)] * 20 + [(500, 600), (600, 600), (600, 600)]
    for number, ids in enumerate(owners):
        bundle.bind(volume, f"/v/{number:02}").config["mounts"][-1].update({
            key: [{"containerID": 0, "hostID": id, "size": 1}]
            for key, id in zip(("uidMappings", "gidMappings"), ids)})
    result = execute(program("strace"), "-e", "trace=clone3", "-o", tmp_path / "trace",
                     *oci.argv("run", "--bundle", bundle.sh("stat -c %u:%g /v/*").save(), "traced"))
    assert result.stdout.split() == [f"{uid}:{gid}" for uid, gid in owners]
    assert (tmp_path / "trace").read_text().count("CLONE_NEWUSER") == 3


@pytest.mark.not_in_vm
def test_more_mounts_than_the_caller_may_open_files(runtime, bundle, volume):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 1024))

    for number in range(300):
        bundle.bind(volume / "inner", f"/v/{number}").mount(f"/t/{number}", "tmpfs", "tmpfs", "ro")
    del bundle.process["rlimits"]
    script = "grep -c ' /[vt]/' /proc/mounts; ulimit -Sn; ulimit -Hn"
    assert runtime.sh(bundle, script, preexec_fn=limit).split() == ["600", "200", "1024"]


@pytest.mark.parametrize("how", ["plain", "idmap", "own mappings", "closed folder", "link"])
def test_a_source_beneath_an_earlier_mount(oci, bundle, volume, tmp_path, how):
    for folder, text in (bundle.rootfs / "first/inner", "image"), (volume / "inner", "volume"):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "file").write_text(text)
    (tmp_path / "link").symlink_to(bundle.rootfs)
    root = tmp_path / "link" if how == "link" else bundle.rootfs
    bundle.user_namespace().bind(volume, "/first")
    bundle.bind(root / "first/inner", "/second", *(["idmap"] if how in ("idmap", "link") else []))
    if how == "own mappings":
        mappings = [{"containerID": 0, "hostID": 100005, "size": 1}]
        bundle.config["mounts"][-1].update(uidMappings=mappings, gidMappings=mappings)
    if how == "closed folder":
        (bundle.rootfs / "first").rename(tmp_path / "unused")
        volume.chmod(0o700)
    owner = {"idmap": "0", "link": "0", "own mappings": "5"}.get(how, "65534")
    assert oci.sh(bundle, "stat -c %u /second; cat /second/file").split() == [owner, "volume"]


def test_masked_and_read_only_paths(oci, bundle):
    script = "ls /home; cat /etc/group; touch /root/new 2>/dev/null && echo written; true"
    assert {"agent", "root:x:0:", "written"} <= set(oci.sh(bundle.writable(), script).split())
    bundle.linux.update(maskedPaths=["/home", "/etc/group", "/absent"],
                        readonlyPaths=["/root", "/no"])
    assert oci.sh(bundle, script) == ""


@pytest.mark.parametrize("user_namespace", [False, True])
def test_devices(oci, bundle, user_namespace):
    if user_namespace:
        bundle.user_namespace()
    bundle.linux["devices"] = [{"path": "/dev/kmsg", "type": "c", "major": 1, "minor": 11},
                               {"path": "/dev/a/pipe", "type": "p", "fileMode": 0o640, "uid": 3}]
    script = "cd /dev; stat -c %t:%T kmsg zero; stat -c %F:%a:%u a/pipe; head -c 3 zero | wc -c"
    assert oci.sh(bundle, script).split() == ["1:b", "1:5", "fifo:640:3", "3"]


@pytest.mark.parametrize("user_namespace", [False, True])
@pytest.mark.parametrize("profile", ["oci", "untrusted"])
def test_a_mount_takes_the_place_of_a_device(runtime, bundle, profile, user_namespace):
    (bundle.path / "empty").touch()
    (bundle.path / "text").write_text("text")
    if user_namespace:
        bundle.user_namespace()
    bundle.linux["devices"] = [{"path": "/dev/listed", "type": "c", "major": 1, "minor": 8}]
    bundle.bind("/dev/urandom", "/dev/random").bind("/dev/zero", "/dev/listed")
    bundle.bind("empty", "/dev/tty").bind("text", "/dev/full")
    script = "cd /dev; stat -c %t:%T random listed tty; cat full; head -c 3 random | wc -c"
    assert runtime.under(profile).sh(bundle, script).split() == ["1:9", "1:5", "0:0", "text3"]


def test_neither_the_image_nor_a_mount_replaces_the_null_device(oci, bundle):
    assert "not the null device" in oci.refuses(bundle.bind("/dev/zero", "/dev/null"))
    bundle.config["mounts"] = []
    (bundle.rootfs / "dev/null").write_text("text")
    assert "another file is in its place" in oci.refuses(bundle)


def test_no_pivot(oci, bundle):
    container = oci.start(bundle.args("sleep", "1000"), "--no-pivot")
    assert container.sh("ls /home") == "agent"


MOUNT_UNMASKED = """for kind in proc sysfs; do
    unshare -Urmpnf mount -t $kind -o ro,nosuid,nodev,noexec $kind /tmp 2>/dev/null && echo $kind
done; true"""


@pytest.mark.parametrize("user_namespace", [False, True])
def test_no_pivot_leaves_no_procfs_or_sysfs_to_copy(oci, bundle, host_mount, user_namespace):
    def mount_both(folder):
        return [host_mount(f"{folder}/{kind}", "-t", kind, kind) for kind in ("proc", "sysfs")]

    if user_namespace:
        bundle.user_namespace()
    # Mapping the root of its own namespace takes this.
    bundle.grant("CAP_SETFCAP").args("sleep", "1000")
    host_mount("a volume", "-t", "tmpfs", "tmpfs")
    mounted = mount_both("plain") + mount_both("a volume") + mount_both("bundle0/rootfs/beneath")
    bundle.linux["maskedPaths"] += ["/beneath/proc/sys", "/beneath/sysfs/kernel", "/sys/kernel"]
    container = oci.start(bundle, "--no-pivot")
    assert container.sh(MOUNT_UNMASKED) == ""
    mounted += mount_both("late") + mount_both("a volume/late")
    assert container.sh(MOUNT_UNMASKED) == ""
    assert all(map(os.path.ismount, mounted))

    bundle.linux.update(maskedPaths=[], readonlyPaths=[])
    assert oci.start(bundle, "--no-pivot").sh(MOUNT_UNMASKED) == "proc\nsysfs"


def test_no_pivot_with_a_procfs_that_another_mount_hides(oci, bundle, host_mount):
    hidden = host_mount("folder/proc", "-t", "proc", "proc")
    host_mount("folder", "-t", "tmpfs", "tmpfs")
    host_mount("folder/proc", "-t", "proc", "proc")
    bundle.grant("CAP_SETFCAP").linux["maskedPaths"].append("/sys/kernel")
    assert oci.run(bundle.sh(MOUNT_UNMASKED), "--no-pivot").stdout == ""
    refused = oci.run(bundle.user_namespace(), "--no-pivot", check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert f"{hidden} can be neither" in refused.stderr


def test_no_pivot_keeps_volumes_shared_and_the_hosts_mounts(runtime, oci, bundle, volume):
    assert runtime.run(bundle.sh("echo kept >/tmp/f; cat /tmp/f"), "--no-pivot").stdout == "kept\n"
    bundle.linux["rootfsPropagation"] = "rshared"
    container = oci.start(bundle.bind(volume, "/v", "rshared").args("sleep", "1000"), "--no-pivot")
    execute("mount", "-t", "tmpfs", "tmpfs", volume / "late")
    assert {"/v/late", "/v/sub"} <= set(container.sh("cat /proc/mounts").split())
    assert os.path.ismount(volume / "sub") and os.path.ismount("/proc")


def test_without_a_mount_namespace_the_mounts_go_with_the_container(oci, bundle):
    bundle.without_namespace("mount").linux.update(maskedPaths=[], readonlyPaths=[])
    container = oci.start(bundle.args("sleep", "1000"))
    assert container.sh("ls /home; readlink /proc/1/ns/mnt").split() == [
        "agent", os.readlink("/proc/self/ns/mnt")]
    container.delete()
    oci.assert_clean()
