"""What each release stored, from scripts/upgrade-samples, without its processes or memory."""

import json
from pathlib import Path

import pytest

from harness import TOP, Container, execute
from harness.bundle import copy_root
from harness.sessions import Pool, Session

PLACE = Path("/run/upgrade")
SAMPLES = sorted(TOP.glob("tests/upgrade/samples/*.tar.gz"))


@pytest.fixture(params=SAMPLES, ids=lambda path: path.name.split(".")[0])
def place(request, tmp_path, busybox_rootfs, install, criu):
    """The sample and this build, at the paths that the sample names."""
    PLACE.mkdir(exist_ok=True)
    execute("mount", "--bind", tmp_path, PLACE)
    execute("tar", "-xf", request.param, "-C", PLACE)
    for root in "rootfs", "bundle/rootfs":
        copy_root(busybox_rootfs, PLACE / root)
    install(PLACE / "usr")
    (PLACE / "usr/bin/criu").symlink_to(criu)
    yield PLACE
    execute("umount", "--lazy", PLACE)


@pytest.fixture
def stored(place, runtime, tidy):
    """This build on the sample's state, all of which it has to be able to delete."""
    runtime.root, runtime.binary = place / "state", place / "usr/bin/runcage"
    return runtime


def test_each_container_is_known(stored):
    listed = json.loads(stored("list", "--format=json").stdout)
    assert {each["id"]: each["status"] for each in listed} == {
        "plain": "stopped", "supervised": "stopped", "hibernated": "paused",
        "running-session": "stopped", "hibernated-session": "paused"}
    for id in "plain", "supervised":
        assert Container(stored, id).state()["bundle"] == f"{PLACE}/bundle"
        stored("delete", id)
    stored("session", "close", "running-session")
    assert stored.ids() == ["hibernated", "hibernated-session"]


def test_a_hibernated_session_keeps_its_files_and_its_options(stored, validator):
    session = Session(stored, "hibernated-session", validator)
    assert session.sh("cat folder/file /tmp/file; echo $GIVEN") == "kept\ntoo\nyes"
    assert session.verdict("exec", "--", "seq", 1000)["stdout_truncated"]
    session("pause", "--hibernate")
    assert session.fork().sh("cat folder/file") == "kept"


def test_each_pool_is_filled_again(stored, validator):
    def claim(name):
        pool = Pool(stored, validator)
        pool.name = name
        claimed = pool.claim()
        pool.wait_until_full()
        return claimed

    assert claim("sessions").value("preloaded") == "42"
    assert claim("bundles")("exec", "ls", "/tmp").stdout == "ready\n"


def test_an_image_is_read_as_far_as_its_missing_memory(stored, place):
    for message in (stored.fails("resume", "hibernated"),
                    stored.fails("restore", "--bundle", place / "bundle", "--image-path",
                                 place / "checkpoint", "restored")):
        assert ".img is missing" in message
