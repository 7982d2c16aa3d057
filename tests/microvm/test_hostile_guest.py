"""A guest whose kernel has been taken over gets the right verdict, and harms nothing."""

import shutil

import pytest

from harness import BUILD, probe


@pytest.fixture
def guest_that(sandbox, tmp_path):
    """runcage takes the agent that lies beside it."""
    for name in "runcage", "runcage-init", "runcage-vmm":
        shutil.copy(BUILD / name, tmp_path)
    shutil.copy(probe("hostile_agent"), tmp_path / "runcage-agent")
    sandbox.base = sandbox.base.using(tmp_path / "runcage")
    return lambda deed, *options: sandbox.verdict(*options, "--", deed)


def test_one_that_panics_has_reached_only_the_sandboxs_files(guest_that, tmp_path):
    verdict = guest_that("panics", "--output", tmp_path / "out")
    assert verdict["message"].startswith(
        "the sandbox was ended: the microVM crashed: Kernel panic - not syncing: Attempted to kill")
    assert (verdict["signal"], verdict["exit_status"]) == ("SIGKILL", 137)
    assert (tmp_path / "out/reached").read_text() == "root/usr/bin/env\n"


def test_one_that_lies(guest_that):
    verdict = guest_that("lies")
    assert verdict["message"] == "the sandbox was ended: the microVM crashed: it broke the protocol"
    assert verdict["exit_status"] == 137


@pytest.mark.parametrize("deed", ["floods", pytest.param("hangs", marks=pytest.mark.full)])
def test_the_time_limit_does_not_depend_on_it(guest_that, deed):
    verdict = guest_that(deed, "--timeout", "500ms")
    assert (verdict["status"], verdict["limits_hit"], verdict["stdout"]) == (
        "timeout", ["timeout"], "")
