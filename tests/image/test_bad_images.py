"""Hostile and damaged images: each stays inside, or is refused with one line."""

import gzip
import os
import tarfile
from pathlib import Path

import pytest

from harness import execute
from harness.images import (
    archive, digest_of, file, folder, hard_link, symlink, whiteout, write_layout)


@pytest.fixture(params=["store", "users_store"])
def either_store(request):
    return request.getfixturevalue(request.param)


def test_no_path_or_link_leads_outside(either_store, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    outside.chmod(0o777)
    (outside / "victim").write_text("untouched")
    (outside / "victim").chmod(0o666)
    before = (outside / "victim").stat()
    up = "../" * 20

    assert "link steal to" in either_store.refuses(
        either_store.write([hard_link("steal", f"{up}{outside}/victim")]))
    assert "No such file" in either_store.refuses(
        either_store.write([symlink("out", outside), hard_link("steal", "out/victim")]))
    root = either_store.unpacked(
        [symlink("absolute", outside), symlink("relative", f"{up}{outside}"),
         symlink("file", outside / "victim"), symlink("magic", "/proc/self/root"),
         symlink("etc/passwd", outside / "victim")],
        [whiteout("absolute/victim"), file("absolute/a"), file("relative/b"),
         file(f"{up}{outside}/c"), file(f"{outside}/d"), file("file", "replaced", 0o4777),
         file(f"magic{outside}/e")])
    assert sorted(os.listdir(f"{root}{outside}")) == ["a", "b", "c", "d"]
    assert os.listdir(outside) == ["victim"] and (outside / "victim").stat() == before
    assert [path.read_text() for path in either_store.path.glob("contents/*/passwd")] == [""]


@pytest.mark.parametrize("layer, cause", [
    ([symlink("a", "b"), symlink("b", "a"), file("a/file")], "Too many levels of symbolic links"),
    ([file("d/" * 300 + "file")], "more than 256 folders deep"),
    ([file("d/" * 200 + "f"), symlink("l", "d/" * 200), file("l/" + "d/" * 200 + "f")],
     "256 folders"),
    ([file("n" * 300)], "too long a name"),
    ([file("d/.wh...")], "unpack d/.wh...: Invalid argument"),
    ([file("f"), file("f/\x1b[2J\nx")], r"unpack f/\x1b[2J\x0ax: Not a directory"),
    ([folder("d"), hard_link("l", "d")], "link l to d"),
    ([file("etc/passwd", "x" * (5 << 20))], "/etc/passwd is larger than 4 MiB"),
    (b"no archive" * 200, "no sound tar archive"),
    (archive([file("a", "x" * 5000)])[:2048], "no sound tar archive"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_layer_is_refused(store, layer, cause):
    assert cause in store.refuses(store.write([file("fine")], layer))


def test_a_layer_that_claims_another_digest_is_not_stored(store):
    good, evil = archive([file("a", "good")]), archive([file("a", "evil")])
    liar = write_layout(store.new_folder(), [gzip.compress(evil)], [digest_of(good)])
    assert f"layer 1: it does not match its digest {digest_of(good)}" in store.refuses(liar)
    assert (store.unpacked(good) / "a").read_text() == "good"


def test_damaged_blobs(store):
    layer = archive([file("a", os.urandom(50000))])
    cut = write_layout(store.new_folder(), [gzip.compress(layer)[:20000]], [digest_of(layer)])
    assert "layer 1: it is damaged" in store.refuses(cut)

    path = store.new_folder()
    reference = write_layout(path, [layer], [digest_of(layer)], compression=None)
    blob = path / "blobs" / digest_of(layer).replace(":", "/")
    blob.write_bytes(layer[:9000] + bytes(100) + layer[9100:])
    assert "Digest did not match" in store.refuses(reference)
    blob.unlink()
    assert "no such file" in store.refuses(reference)


@pytest.mark.parametrize("document, cause", [
    ({"architecture": "s390x"}, "it is for linux/s390x"),
    ({"rootfs": {"diff_ids": []}}, "its manifest has 1 layers, and its config 0"),
    ({"rootfs": {"diff_ids": ["sha256:../../../x"]}}, "is not a SHA-256 digest"),
    ({"config": {"Env": ["A=" + "x" * 200000]}}, "Env is larger than 128 KiB"),
    ({"config": {"Env": ["A=\0"]}}, "NUL"),
    ({"config": {"WorkingDir": "/x" * 3000}}, "WorkingDir is longer"),
    ({"config": {"User": "x" * 600}}, "User is longer"),
    ({"padding": "x" * (5 << 20)}, "size"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_config_is_refused(store, document, cause):
    layer = archive([file("a")])
    reference = write_layout(store.new_folder(), [layer], [digest_of(layer)], compression=None,
                             **document)
    assert cause in store.refuses(reference)


def sparse_layer(folder, size):
    execute("truncate", "-s", size, folder / "sparse")
    return execute("tar", "-cS", "-C", folder, "sparse", text=False).stdout


def test_a_bomb_is_refused_before_it_is_written(store, tmp_path):
    bomb = "unpacks to more than 2 GiB plus 100 times its size"
    info = tarfile.TarInfo("zeros")
    info.size = 1 << 40
    assert bomb in store.refuses(store.write(info.tobuf() + bytes(1 << 20)))
    assert bomb in store.refuses(store.write(sparse_layer(tmp_path, "1T")))
    large = sparse_layer(tmp_path, "900M")
    assert bomb in store.refuses(store.write(large, large, large))
    # Each link from a higher layer makes a copy.
    links = [hard_link(name, "sparse") for name in "ab"]
    assert bomb in store.refuses(store.write(large, links[:1], links[1:]))
    store.pull(store.write(large, links))


def test_a_full_disk_keeps_its_reserve_and_the_images_that_it_has(store):
    store.move_to_disk()
    store.pull(store.write([file("a", bytes(20 << 20))]), "kept")
    free = os.statvfs(store.path).f_bavail
    for content in bytes(60 << 20), os.urandom(40 << 20):  # in unpacking, and in downloading
        assert "o space left on device" in store.refuses(store.write([file("b", content)]), "kept")
    almost = free * os.statvfs(store.path).f_frsize - (1 << 20)
    assert "but for a reserve of 2 MiB" in store.refuses(store.write([file("b", bytes(almost))]))
    assert os.statvfs(store.path).f_bavail == free
    assert (store.view("kept") / "a").stat().st_size == 20 << 20


def test_a_bomb_of_inodes(store):
    store.move_to_disk("-N", "1000")
    assert "o space left" in store.refuses(store.write([file(str(n)) for n in range(2000)]))
    store.pull(store.write([file(str(n)) for n in range(500)]))


def test_damage_in_the_store_is_named_and_mended_by_a_pull(store):
    reference = store.write([file("a")])
    store.pull(store.write([file("b")]), "other")
    for damage in (lambda: execute("rm", "-r", store.layers("it")[0]),
                   lambda: Path(store.path, "contents", id, "image.json").write_text("{")):
        store.pull(reference, "it")
        id = store.list()["it"]["id"].removeprefix("sha256:")
        damage()
        assert "image it is damaged" in store.runtime.fails("sandbox", "--image", "it", "true")
        assert "other" in store.list()
    store.pull(reference, "it")
    assert os.listdir(store.view("it")) == ["a"]

    for record in store.entries("names"):
        record.write_text("")
    assert store.list() == {} and len(store.entries("contents")) == 2
    for name in "it", "other":
        store.runtime("image", "delete", name)
    assert store.entries() == []
