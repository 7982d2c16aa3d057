"""`pause`, `resume` and their keepers are killed at each step. Nothing is lost or left."""

from pathlib import Path

import pytest

from faults.injection import Injector, Step
from harness import TOP, execute, wait_until
from harness.checkpoint import count, hibernate, paused_how, start_counter
from harness.host import CACHE

ID = "victim"
KEEPERS_COMMIT = Step("1.1.1", "renameat", 1)


@pytest.fixture(scope="module", autouse=True)
def own_tmp():
    """The box shares /tmp with other suites, so it gets its own unless the tests live there."""
    is_possible = not any(path.resolve().is_relative_to("/tmp") for path in (TOP, CACHE))
    if is_possible:
        execute("mount", "-t", "tmpfs", "tmpfs", "/tmp")
    yield
    if is_possible:
        execute("umount", "--lazy", "/tmp")


def criu_folders():
    return {*Path("/tmp").glob(".criu*"), *Path("/tmp").glob("crtools*")}


@pytest.mark.parametrize("then", ["goes_on", "deleted"])
@pytest.mark.parametrize("command", ["pause", "resume"])
@pytest.mark.parametrize("way, most", [("--freeze", 8), ("--hibernate", 4)])
def test_at_each_step(runtime, bundle, way, most, command, then):
    def set_up():
        (runtime.folder / f"{ID}.log").unlink(missing_ok=True)
        container = start_counter(runtime, bundle, id=ID)
        count(container, 1)
        if command == "resume":
            container("pause", way)
        return container

    def attempt(step):
        container = set_up()
        injector.run(step, "kill")
        if then == "goes_on":
            # This waits for a keeper that outlives its command, and finds it paused or running.
            container("resume", check=False)
            assert container.status == "running"
            count(container, 2)
            container("pause", way)
        container.delete()
        runtime.assert_clean()
        wait_until(lambda: criu_folders() <= before, "CRIU's folders to leave /tmp")

    injector = Injector(runtime, *(["pause", way] if command == "pause" else ["resume"]), ID)
    container, before = set_up(), criu_folders()
    steps = injector.changing_steps()
    container.delete()
    injector.each(steps, most, attempt)


def test_what_a_killed_keeper_has_not_recorded_never_runs(runtime, bundle, tmp_path):
    (tmp_path / "volume").mkdir()
    mark = tmp_path / "volume/mark"
    # A folder, since a file could be open at the dump, and the restore would then miss it.
    bundle.bind(mark.parent, "/volume").sh("while :; do mkdir -p /volume/mark; usleep 1000; done")
    container = runtime.start(bundle, id=ID)
    wait_until(mark.exists)
    cgroup, before = container.cgroup("pids"), criu_folders()
    hibernate(container)
    mark.rmdir()
    injector = Injector(runtime, "resume", ID)
    assert injector.run(KEEPERS_COMMIT, "kill") == 1 and injector.reached, \
        injector.errors.read_text()
    assert (cgroup / "cgroup.procs").read_text() == ""
    assert paused_how(container) == "hibernated" and not mark.exists()
    wait_until(lambda: criu_folders() <= before, "CRIU's folders to leave /tmp")
    container("resume")
    wait_until(mark.exists)
