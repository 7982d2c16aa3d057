"""What a layer's entries become."""

import os
import stat
import struct
import tarfile

import pytest

from harness import execute, program
from harness.images import (
    MTIME, archive, busybox_layer, entry, file, folder, hard_link, opaque, symlink, whiteout)

NET_RAW = struct.pack("<5I", 0x02000001, 1 << 13, 0, 0, 0)
# The owner rw-, the user 1000 rw-, the group r--, the mask rw-, others nothing.
ACL = struct.pack("<I", 2) + b"".join(
    struct.pack("<HHi", *rule)
    for rule in [(1, 6, -1), (2, 6, 1000), (4, 4, -1), (16, 6, -1), (32, 0, -1)])


def names(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))


def facts(root):
    found = {}
    for name in names(root):
        path, about = root / name, (root / name).lstat()
        attributes = {key: os.getxattr(path, key, follow_symlinks=False)
                      for key in os.listxattr(path, follow_symlinks=False)}
        content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        found[name] = (oct(about.st_mode), about.st_uid, about.st_gid, about.st_mtime_ns,
                       path.is_dir() or about.st_nlink, attributes, content)
    return found


def test_the_files_are_those_that_umoci_unpacks(store, tmp_path):
    long = "n" * 200
    reference = store.write(
        [folder("usr"), folder("usr/lib"), symlink("lib", "usr/lib"), symlink("abs", "/usr/lib"),
         folder("home", 0o711),
         folder("home/me", 0o2750, owner=(1000, 50), xattrs={"user.a": b"1"}),
         file("home/me/own", "own", 0o600, owner=(1000, 50), mtime=1234.5),
         file("su", "su", 0o4755), file("shadow", "x", 0), folder("tmp", 0o1777),
         file("ping", "ping", 0o755, owner=(7, 7), xattrs={"security.capability": NET_RAW}),
         file("shared", "acl", 0o660, xattrs={"system.posix_acl_access": ACL, "user.b": b"\0\xff"}),
         file("one", "linked"), hard_link("two", "one"), entry("fifo", tarfile.FIFOTYPE, 0o640),
         symlink("theirs", "nowhere", owner=(9, 9)), file(long, "long"), symlink("far", long),
         file("caf\u00e9"), file("cafe\u0301"), file("latin\udce9"), file("new\nline"),
         folder("gone"), folder("gone/deep"), file("gone/deep/file"), file("removed"),
         folder("emptied"), file("emptied/old"), folder("emptied/sub"), file("emptied/sub/old"),
         folder("to-file"), file("to-file/inner"), file("to-folder"), file("replaced", "old")],
        [whiteout("gone"), whiteout("removed"), whiteout("never-there"),
         folder("emptied", 0o700), opaque("emptied"), file("emptied/new"),
         file("to-file", "file"), folder("to-folder"),
         file("replaced", "new", owner=(65535, 65535)),
         file("lib/through", "link"), file("abs/absolute", "link"), file("home/me/added")],
        [folder("gone"), file("gone/again"),
         folder("home/me", 0o700, mtime=5, xattrs={"user.c": b"2"})])
    store.pull(reference)
    execute(program("umoci"), "raw", "unpack", "--image", reference.removeprefix("oci:"),
            tmp_path / "umoci")
    ours = facts(store.view(reference))
    assert ours == facts(tmp_path / "umoci")
    assert ours["ping"][5] == {"security.capability": NET_RAW} and "gone/deep" not in ours


@pytest.mark.parametrize("compression", ["gzip", "zstd", None])
def test_each_compression_and_empty_layers(store, compression):
    root = store.unpacked([file("a", "content")], [], b"", compression=compression)
    assert names(root) == ["a"] and (root / "a").read_text() == "content"


def test_a_whiteout_spares_its_own_layer_wherever_it_stands(store):
    root = store.unpacked(
        [file("d/old"), file("d/sub/old"), file("d/other/old"), file("f", "old"),
         symlink("l", "d")],
        [file("d/early"), file("l/sub/early"), opaque("d"), file("d/late"), file("f", "new"),
         whiteout("f"), whiteout("missing/name")])
    assert names(root) == ["d", "d/early", "d/late", "d/sub", "d/sub/early", "f", "l"]
    assert (root / "f").read_text() == "new"


def test_a_hard_link_to_a_lower_file_and_folders_that_are_not_listed(store):
    root = store.unpacked(
        [folder("tmp", 0o1777), file("a", "lower", 0o640, owner=(3, 4)),
         symlink("dangling", "x/y")],
        [hard_link("tmp/b", "a"), file("new/deep/file"), file("dangling/file", "there")])
    assert (root / "tmp/b").samefile(root / "a") and (root / "tmp/b").read_text() == "lower"
    assert facts(root)["tmp/b"][:3] == ("0o100640", 3, 4)
    assert facts(root)["tmp"][:4] == ("0o41777", 0, 0, MTIME * 10**9)
    assert facts(root)["new/deep"][:3] == ("0o40755", 0, 0)
    assert (root / "x/y/file").read_text() == "there"


def test_a_sparse_file_keeps_its_holes(store, tmp_path):
    with (tmp_path / "sparse").open("wb") as sparse:
        sparse.seek(20 << 20)
        sparse.write(b"middle")
        sparse.truncate(40 << 20)
    layer = execute("tar", "-cS", "--format=posix", "-C", tmp_path, "sparse", text=False).stdout
    ours = store.unpacked(layer) / "sparse"
    assert ours.read_bytes() == (tmp_path / "sparse").read_bytes()
    assert ours.stat().st_blocks < 100


def test_devices_large_ids_and_foreign_attributes_are_left_out(store):
    overlay = {"user.overlay.opaque": b"y", "trusted.overlay.opaque": b"y", "user.kept": b"1",
               "user.overlay.redirect": b"/secret", "security.selinux": b"label"}
    root = store.unpacked(
        [file("d/lower"), file("secret/file"), file("hidden")],
        [folder("d", xattrs=overlay), entry("disk", tarfile.BLKTYPE, 0o666, devmajor=7),
         entry("hidden", tarfile.CHRTYPE, 0o666, devmajor=1, devminor=3),
         file("large", mode=0o6755, owner=(70000, 1 << 33))])
    assert names(root) == ["d", "d/lower", "large", "secret", "secret/file"]
    assert facts(root)["d"][5] == {"user.kept": b"1"}
    assert facts(root)["large"][:3] == ("0o100755", 65534, 65534)


def test_layers_are_shared_and_go_with_their_last_image(store):
    base = archive([file("base", "1")])
    store.pull(store.write(base, [file("a")]), "a")
    before = (store.layers("a")[0] / "base").stat()
    store.pull(store.write(base, [file("b")], compression="zstd"), "b")
    assert store.layers("a")[0] == store.layers("b")[0]
    assert (store.layers("b")[0] / "base").stat().st_ctime_ns == before.st_ctime_ns

    only_a = store.layers("a")[1]
    store.runtime("image", "delete", "a")
    assert not only_a.exists() and names(store.view("b")) == ["b", "base"]
    store.runtime("image", "delete", "b")
    assert store.entries() == []


def test_the_same_archive_on_another_parent_is_another_layer(store):
    top = [file("lib/file")]
    assert "usr/file" in names(store.unpacked([folder("usr"), symlink("lib", "usr")], top))
    assert "usr/file" not in names(store.unpacked([folder("usr"), folder("lib")], top))


def test_128_layers_run_and_one_more_is_refused(store):
    layers = [busybox_layer(), [file("n/low")], *[[]] * 125, [file("n/high")]]
    reference = store.write(*layers, Env=["PATH=/bin"])
    assert store.runtime("sandbox", "--image", reference, "ls", "/n").stdout == "high\nlow\n"
    assert "129 layers, and may have 1 to 128" in store.refuses(store.write(*layers, []))


LOCKED = [folder("locked", 0, owner=(1000, 1000)),
          file("locked/file", "x", 0o4400, owner=(1000, 7)),
          folder("mine", 0o500), file("mine/file", xattrs={"user.a": b"1"}), file("old")]


def test_an_ordinary_users_files_have_their_subordinate_ids(users_store, user):
    found = facts(users_store.unpacked(LOCKED, [whiteout("old")]))
    first = user.subordinate_start
    assert found["locked/file"][:3] == ("0o104400", first + 999, first + 6)
    assert found["mine/file"][1:3] == (user.uid, user.gid) and "old" not in found
    assert stat.S_IMODE(users_store.path.stat().st_mode) == 0o700
    users_store.runtime("image", "delete", *users_store.list())
    assert users_store.entries() == []


def test_without_subordinate_ids_all_files_are_the_users(users_store, user, tmp_path):
    reference = users_store.write(LOCKED)
    users_store.pull(reference, "with")
    (tmp_path / "none").touch()
    execute("mount", "--bind", tmp_path / "none", "/etc/subuid")
    try:
        users_store.pull(reference, "without")
        owners = {one[1:3] for one in facts(users_store.view("without")).values()}
        assert owners == {(user.uid, user.gid)}
        assert users_store.layers("with") != users_store.layers("without")
        users_store.runtime("image", "delete", "without")
    finally:
        execute("umount", "/etc/subuid")
    assert len(users_store.entries("contents")) == 1 and users_store.entries("drafts") == []
