"""process.selinuxLabel and linux.mountLabel, under Debian's policy, enforcing."""

import json
import os
from pathlib import Path

import pytest

from harness import execute

pytestmark = pytest.mark.selinux

PROCESS = "system_u:system_r:container_t:s0:c1,c2"
FILES = "system_u:object_r:container_file_t:s0:c1,c2"
OTHERS_FILES = "system_u:object_r:container_file_t:s0:c3,c4"
OWN_LABEL = "tr -d '\\0' </proc/self/attr/current"


def label_of(path):
    return os.getxattr(path, "security.selinux").rstrip(b"\0").decode()


@pytest.fixture
def labelled(bundle):
    """A bundle as an engine prepares it: the root file system has the container's categories."""
    assert Path("/sys/fs/selinux/enforce").read_text() == "1"
    execute("chcon", "-hR", FILES, bundle.rootfs)
    bundle.process["selinuxLabel"] = PROCESS
    bundle.linux["mountLabel"] = FILES
    return bundle


@pytest.mark.parametrize("profile", ["oci", "untrusted"])
def test_the_process_gets_its_label(runtime, labelled, profile):
    assert runtime.under(profile).sh(labelled, OWN_LABEL) == PROCESS
    runtime.assert_clean()


def test_it_does_in_a_user_namespace(runtime, labelled):
    assert runtime.sh(labelled.user_namespace(), OWN_LABEL) == PROCESS
    queues = Path(f"/proc/{runtime.create(labelled).pid}/root/dev/mqueue")
    assert (queues.stat().st_uid, label_of(queues)) == (100000, FILES)


def test_it_does_for_an_ordinary_user(runtime, labelled, user):
    assert runtime.as_user(user).sh(labelled.rootless(user), OWN_LABEL) == PROCESS


def test_another_containers_files_are_out_of_reach(oci, labelled, tmp_path):
    for name, label in ("own", FILES), ("others", OTHERS_FILES):
        (tmp_path / name).write_text(f"{name}\n")
        execute("chcon", label, tmp_path / name)
        labelled.bind(tmp_path / name, f"/{name}")

    assert oci.sh(labelled, "cat /own /others; true") == "own"
    del labelled.process["selinuxLabel"]
    assert oci.sh(labelled, "cat /own /others") == "own\nothers"


@pytest.mark.parametrize("profile, folders", [
    ("oci", ["dev", "dev/pts", "dev/shm", "dev/mqueue", "sys/firmware"]),
    ("untrusted", ["dev", "dev/pts", "dev/shm", "dev/mqueue", "tmp", "root"]),
])
def test_the_containers_own_mounts_get_the_mount_label(runtime, labelled, profile, folders):
    root = Path(f"/proc/{runtime.under(profile).create(labelled).pid}/root")
    assert {name: label_of(root / name) for name in folders} == dict.fromkeys(folders, FILES)


def test_a_confined_process_can_use_its_writable_folders_and_devices(runtime, labelled):
    script = """set -e
        for folder in /tmp /dev/shm $HOME; do echo $folder >$folder/file; cat $folder/file; done
        cp /bin/busybox /tmp/echo; /tmp/echo ran
        head -c 1 /dev/zero /dev/urandom >/dev/null"""
    assert runtime.sh(labelled, script).split() == ["/tmp", "/dev/shm", "/root", "ran"]


def test_the_queues_of_a_namespace_that_is_joined_keep_their_label(oci, labelled):
    before = label_of("/dev/mqueue")
    oci.run(labelled.namespace("ipc", "/proc/1/ns/ipc"))
    oci.run(labelled.without_namespace("ipc"))
    assert label_of("/dev/mqueue") == before != FILES


def test_empty_labels_are_none(oci, labelled):
    labelled.process["selinuxLabel"] = labelled.linux["mountLabel"] = ""
    assert ":unconfined_t:" in oci.sh(labelled, OWN_LABEL)


def test_a_mount_keeps_a_context_of_its_own(oci, labelled):
    labelled.mount("/other", "tmpfs", "tmpfs", f'context="{OTHERS_FILES}"')
    assert label_of(f"/proc/{oci.create(labelled).pid}/root/other") == OTHERS_FILES


def test_a_terminal_works(runtime, labelled, console):
    labelled.process["terminal"] = True
    runtime.start(labelled.args("tty"), "--console-socket", console.path)
    assert console.accept().read_all() == "/dev/pts/0\n"


def test_exec_gets_the_containers_label_or_the_one_it_names(oci, labelled, tmp_path):
    container = oci.start(labelled.args("sleep", "1000"))
    assert container.sh(OWN_LABEL) == PROCESS

    wider = PROCESS + ",c5"
    named = oci("exec", "--process-label", wider, container.id, "sh", "-c", OWN_LABEL)
    assert named.stdout == wider

    process = tmp_path / "process.json"
    process.write_text(json.dumps(labelled.sh(OWN_LABEL).process))
    assert oci("exec", "--process", process, container.id).stdout == PROCESS


def test_labels_that_the_policy_lacks_are_errors(oci, labelled):
    labelled.process["selinuxLabel"] = "system_u:system_r:missing_t:s0"
    assert "missing_t" in oci.refuses(labelled)

    labelled.process["selinuxLabel"] = PROCESS
    labelled.linux["mountLabel"] = "system_u:object_r:missing_t:s0"
    assert "missing_t" in oci.refuses(labelled)
