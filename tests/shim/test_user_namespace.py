"""The profile key userNamespace under the shim."""

import pytest

from harness.shim import REMEMBER, Task
from harness.user_namespace import (
    LEASED, SURVEY, host_uid, leases_of, make_volume, owner, profile_file)


@pytest.fixture
def mapped(tmp_path):
    return f"--runtime-config-path={profile_file(tmp_path / 'profile')}"


@pytest.mark.parametrize("snapshotter", ["overlayfs",
                                         pytest.param("native", marks=pytest.mark.full)])
def test_files_are_as_without_the_key(ctr2, mapped, tmp_path, snapshotter):
    seen = [ctr2.sh(SURVEY, profile, f"--snapshotter={snapshotter}",
                    f"--mount=type=bind,src={make_volume(tmp_path / name)},dst=/data,options=rbind")
            for name, profile in [("plain", "--runtime-config-path=service"), ("mapped", mapped)]]
    assert seen[0] == seen[1]
    assert owner(tmp_path / "mapped/added") == (9, 10)


def test_a_task_keeps_its_ids_through_a_hibernation(ctr2, mapped):
    task = Task(ctr2, "exec 5>/open;" + REMEMBER, mapped)
    task.wait_for_output("0 ")
    before = task.pid
    first = host_uid(before)
    task("pause")
    assert first in LEASED and leases_of(first)
    task("resume")
    task.assert_remembers()
    assert task.pid != before and host_uid(task.pid) == first
    task("delete", "--force")
    assert not leases_of(first)
