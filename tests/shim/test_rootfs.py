"""The root file system, which the shim mounts as a snapshotter describes it."""

import contextlib

import pytest

from harness import execute
from harness.runtime import unique
from harness.shim import CallFailed, Task, encode


@pytest.fixture
def run_on(ctr2, tmp_path):
    """Runs a script on a root of these mounts under the profile oci, and returns its output."""
    holder = Task(ctr2, "exec sleep infinity")
    options = encode("runtimeoptions.v1.Options", encode(None, "oci"))

    def run(mounts, script):
        bundle = holder.clone_bundle(tmp_path / unique("b"), "sh", "-c", script)
        with holder.connect() as client:
            client.call("Create", "member", bundle, [encode(*mount) for mount in mounts], None,
                        None, f"file://{bundle}/output", *[None] * 3, options)
            for method in "Start", "Wait", "Delete":
                client.call(method, "member")
        return (bundle / "output").read_text()

    return run


def test_the_native_snapshotter(ctr2):
    assert ctr2.sh("echo bound", "--snapshotter=native") == "bound"


def test_an_image_with_more_layers_than_fit_in_the_mount_options(run_on, busybox_rootfs, tmp_path):
    layers = [tmp_path / ("long" * 20) / str(n) / "fs" for n in range(100)]
    for number, layer in enumerate(layers):
        layer.mkdir(parents=True)
        (layer / f"layer{number}").touch()
    execute("cp", "-a", f"{busybox_rootfs}/.", layers[-1])
    (layers[-1] / "run").mkdir()
    root = "overlay", "overlay", None, "lowerdir=" + ":".join(map(str, layers))
    assert run_on([root], "ls /layer* | wc -l") == "100\n"


@pytest.mark.parametrize("are_mounts", [False, True], ids=["folders", "mounts"])
def test_id_mapped_layers(run_on, bundle, tmp_path, are_mounts):
    """The erofs snapshotter sends a mount for each layer."""
    (bundle.rootfs / "run").mkdir(exist_ok=True)
    (top := tmp_path / "top").mkdir()
    (top / "added").touch()
    layers = [top, bundle.rootfs]
    with contextlib.ExitStack() as stack:
        for number, source in enumerate(layers if are_mounts else []):
            layers[number] = tmp_path / f"snapshots/{number}/fs"
            layers[number].mkdir(parents=True)
            execute("mount", "--bind", "-r", source, layers[number])
            stack.callback(execute, "umount", layers[number])
        root = "overlay", "overlay", None, ["lowerdir=" + ":".join(map(str, layers)),
                                            "uidmap=0:5000:10", "gidmap=0:6000:10"]
        assert run_on([root], "stat -c %u:%g /added /bin/busybox") == "5000:6000\n" * 2


@pytest.mark.parametrize("kind", ["bind", "tmpfs"])
def test_a_second_mount_and_options_as_in_fstab(run_on, bundle, tmp_path, kind):
    def flags(*options):
        mounts = [("bind", bundle.rootfs, None, "rbind"), (kind, tmp_path, "tmp", list(options))]
        return set(run_on(mounts, "grep ' /tmp ' /proc/mounts | cut -d' ' -f4").strip().split(","))

    assert {"ro", "noexec"} <= flags("ro", "noexec")
    assert flags("ro", "noexec", "rw", "exec", "suid", "dev", "atime") == flags("defaults")


def test_a_root_that_cannot_be_mounted_says_why_and_leaves_nothing(run_on, bundle):
    good = "bind", bundle.rootfs, None, "rbind"
    layer = f"lowerdir={bundle.rootfs}"
    for mounts, words in [
        ([("ext4", "/image", None, "loop")], "loop device is not supported"),
        ([good, ("nonsense", "x", "tmp")], r"mount x \(nonsense\) at tmp of the root"),
        ([good, ("tmpfs", "x", "missing")], "at missing of the root: No such file"),
        ([("tmpfs", "x", None, ["size=1m"] * 600)], "options are over 4095 bytes"),
        ([("tmpfs", "x", None, "uidmap=0:1:1")], "only the ids of an overlay's layers"),
        ([("overlay", "x", None, [layer, "uidmap=0:1"])], 'id map "0:1" is invalid'),
        ([("overlay", "x", None, [f"{layer}:/missing", "uidmap=0:1:1", "gidmap=0:1:1"])],
         "ids of the layer /missing: No such file"),
    ]:
        with pytest.raises(CallFailed, match=words):
            run_on(mounts, "true")
