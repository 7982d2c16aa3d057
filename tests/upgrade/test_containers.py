"""Containers and checkpoints that the last release made."""

import contextlib
import json
import os
import signal

import pytest

from harness import is_alive, wait_until
from harness.audit import AuditLog
from harness.checkpoint import count, hibernate, image_of, paused_how, restore, start_counter
from harness.site import Site


@pytest.fixture
def site(tmp_path):
    with contextlib.closing(Site(tmp_path / "site")) as site, site.as_resolver():
        yield site


def counting(runtime, bundle):
    container = start_counter(runtime, bundle)
    count(container, 1)
    container.sh("echo kept >/tmp/file")
    return container


def assert_intact(container, expected):
    count(container, expected)
    assert container.sh("cat /tmp/file /dev/shm/open").split() == [
        "kept", *map(str, range(1, expected + 1))]


def use_to_the_end(container):
    """For a container from counting()."""
    assert_intact(container, 2)
    container("pause", "--freeze")
    assert paused_how(container) == "frozen"
    container("resume")
    assert_intact(container, 3)
    hibernate(container)
    container("resume")
    assert_intact(container, 4)
    container("kill", "TERM")
    container.wait_for("stopped")
    assert container.output().endswith("terminated\n")
    container("delete")


@pytest.mark.parametrize("profile", ["untrusted", "oci"])
def test_a_running_container(upgrade, runtime, bundle, profile):
    container = counting(runtime.under(profile), bundle.mount("/tmp", "tmpfs", "tmpfs"))
    before = container.state()
    upgrade()
    assert before.items() <= container.state().items() and runtime.ids() == [container.id]
    assert container.pid in json.loads(runtime("ps", "--format=json", container.id).stdout)
    runtime("update", "--pids-limit", 77, container.id)
    assert (container.cgroup("pids") / "pids.max").read_text() == "77\n"
    use_to_the_end(container)


def test_a_created_container_starts(upgrade, runtime, bundle):
    container = runtime.under({"limits": {"timeout": "1h"}}).create(bundle.sh("echo ran"))
    upgrade()
    assert container.status == "created"
    container("start")
    container.wait_for("stopped")
    assert container.output() == "ran\n"


@pytest.mark.parametrize("steps", [["pause --freeze"], ["pause --hibernate"],
                                   ["pause --hibernate", "resume"]], ids=" ".join)
def test_a_container_that_was_paused(upgrade, runtime, bundle, steps):
    container = counting(runtime, bundle)
    for step in steps:
        container(*step.split())
    upgrade()
    if "resume" not in steps:
        assert container.status == "paused"
        container("resume")
    use_to_the_end(container)


def test_a_hibernated_container_is_deleted_with_its_image(upgrade, runtime, bundle):
    container = counting(runtime, bundle)
    hibernate(container)
    image = image_of(container)
    assert image.exists()
    upgrade()
    container.delete()
    assert not image.exists()


def test_egress_and_the_audit_log_go_on(site, upgrade, runtime, bundle, tmp_path):
    log = AuditLog(tmp_path / "audit.jsonl")
    container = counting(runtime.under({"allowHosts": ["allowed.test"], "audit": log,
                                        "allowPrivate": [site.range],
                                        "limits": {"timeout": "1h"}}), bundle)
    upgrade()
    for name in "running", "resumed":
        assert container.sh(f"wget -qO /tmp/{name} allowed.test/hello; cat /tmp/{name};"
                            "wget -q other.test 2>/dev/null || echo refused") == "hello\nrefused"
        log.wait_for("exec", argv=["cat", f"/tmp/{name}"])
        hibernate(container)
        container("resume")
    use_to_the_end(container)
    assert log.connections() == {("allowed.test", 80, True), ("other.test", None, False)}
    assert [line["exit_code"] for line in log.wait_for("exit")] == [42]
    assert len(log.lines("pause")) == len(log.lines("resume")) == 4


def test_a_time_limit_still_ends_it(upgrade, runtime, bundle):
    container = runtime.under({"limits": {"timeout": "1s"}}).create(bundle.args("sleep", 600))
    upgrade()
    container("start")
    container.wait_for("stopped")


def test_it_still_does_not_outlive_its_supervisor(upgrade, runtime, bundle):
    container = counting(runtime.under({"limits": {"timeout": "1h"}}), bundle)
    supervisor = runtime.snapshot.added_processes()["runcage-super"]
    upgrade()
    hibernate(container)
    container("resume")
    init = container.pid
    os.kill(supervisor, signal.SIGKILL)
    container.wait_for("stopped")
    wait_until(lambda: not is_alive(init), "the init to end")


def test_a_foreground_run_gets_the_exit_status(upgrade, runtime, bundle):
    script = "trap 'exit 42' TERM; echo ready; while :; do sleep 1000 & wait; done"
    run = runtime.spawn("run", "--bundle", bundle.sh(script).save(), "front")
    assert run.stdout.readline() == "ready\n"
    upgrade()
    runtime("pause", "--hibernate", "front")
    runtime("kill", "front", "TERM")
    assert run.wait(60) == 42


@pytest.mark.parametrize("has_user_namespace", [False, True])
def test_a_checkpoint(upgrade, runtime, bundle, tmp_path, has_user_namespace):
    original = counting(runtime, bundle.user_namespace() if has_user_namespace else bundle)
    runtime("checkpoint", "--image-path", tmp_path / "image", original.id)
    upgrade()
    use_to_the_end(restore(runtime, bundle, tmp_path / "image"))
