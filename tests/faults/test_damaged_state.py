"""Whatever happens to the state, `list` and `delete --force` work and spare other containers."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from faults.injection import Injector
from harness import execute, is_alive

FOLDER = "a folder in its place"


@pytest.fixture
def sleeper(bundle):
    return bundle.args("sleep", "1000")


@pytest.mark.parametrize("name", ["state.json", "config.json", "profile.json"])
@pytest.mark.parametrize("content", [None, "", '{"version": 1, "bun', "[]", "\0" * 300, FOLDER])
def test_a_damaged_file(runtime, sleeper, name, content):
    damaged, other = runtime.start(sleeper), runtime.start(sleeper)
    pid, path = damaged.pid, runtime.root / damaged.id / name
    if content in (None, FOLDER):
        path.unlink()
    if content == FOLDER:
        path.mkdir()
    elif content is not None:
        path.write_text(content)
    assert other.id in runtime.ids()
    runtime.fails("exec", damaged.id, "true")
    damaged.delete()
    assert (is_alive(pid), other.status) == (False, "running")
    other.delete()
    runtime.assert_clean()


def test_every_file_damaged(runtime, sleeper):
    damaged = runtime.start(sleeper)
    for path in (runtime.root / damaged.id).glob("*.json"):
        path.write_text("")
    damaged.delete()
    runtime.assert_clean()


def test_a_damaged_record_still_gets_its_poststop_hook(runtime, sleeper, tmp_path):
    sleeper.config["hooks"] = {"poststop": [{"path": "/bin/touch",
                                             "args": ["touch", str(tmp_path / "ran")]}]}
    damaged = runtime.start(sleeper)
    (runtime.root / damaged.id / "state.json").write_text("")
    damaged.delete()
    assert (tmp_path / "ran").exists()


def test_a_newer_format_is_refused_by_name(runtime, sleeper):
    container = runtime.start(sleeper)
    path = runtime.root / container.id / "state.json"
    record = path.read_text()
    path.write_text(json.dumps({**json.loads(record), "version": 99}))
    assert "a newer runcage wrote it" in runtime.fails("delete", "--force", container.id)
    path.write_text(record)
    assert container.status == "running"


def test_a_reused_pid_is_never_signalled(runtime, bundle):
    container = runtime.start(bundle)
    container.wait_for("stopped")
    path = runtime.root / container.id / "state.json"
    record = json.loads(path.read_text())
    with subprocess.Popen(["sleep", "1000"]) as stranger:
        record["init"] = {"pid": stranger.pid, "startTime": record["init"]["startTime"] - 1}
        path.write_text(json.dumps(record))
        assert container.status == "stopped"
        assert "not running" in runtime.fails("kill", container.id, "KILL")
        assert "stopped" in runtime.fails("exec", container.id, "true")
        assert "not running" in runtime.fails("pause", container.id)
        runtime("kill", "--all", container.id, "KILL")
        assert runtime.ids() == [container.id]
        container.delete()
        assert stranger.poll() is None
        stranger.kill()


def test_a_full_state_root(runtime, sleeper):
    runtime.root.mkdir()
    execute("mount", "-t", "tmpfs", "-o", "size=128k", "tmpfs", runtime.root)
    try:
        other = runtime.start(sleeper)
        filler = runtime.root / ".filler"
        execute("dd", "if=/dev/zero", f"of={filler}", check=False)
        # One more page each time, so that each of the files is the one that does not fit.
        while (result := runtime.run(sleeper.args("true"), check=False)).returncode:
            assert "No space left" in result.stderr
            assert runtime.ids() == [other.id]
            execute("truncate", "-s", "-4096", filler)
        execute("dd", "if=/dev/zero", f"of={filler}", check=False)
        assert runtime.ids() == [other.id]
        other.delete()
    finally:
        execute("umount", runtime.root)
    runtime.assert_clean()


def test_a_delete_and_a_create_at_each_step_before_the_lock(runtime, sleeper):
    """The first create may by then have the folder of the second in hand."""
    injector = Injector(runtime, "create", "--bundle", sleeper.save(), "x")
    runtime.create(sleeper).delete()  # fills the caches
    steps = [step for step, _ in injector.trace() if step.process == "1"]
    runtime("delete", "--force", "x")
    lock = next(index for index, step in enumerate(steps) if step.call == "flock")
    for step in steps[lock - 2:lock + 1]:
        with injector.held_at(step, runtime.folder / "log") as first:
            runtime("delete", "--force", "x")
            second = runtime.start(sleeper, id="x")
            pid = second.pid
        assert first.returncode == 1 and (second.status, second.pid) == ("running", pid), step
        second.delete()
    runtime.assert_clean()


def test_a_file_that_appears_just_before_the_folder_goes(runtime):
    """As the mark of a SIGKILL can, which takes no lock."""
    injector = Injector(runtime, "delete", "--force", "x")
    (runtime.root / "x").mkdir(parents=True)
    *_, last = (step for step in injector.changing_steps() if step.call == "unlinkat")
    (runtime.root / "x").mkdir(parents=True)
    with injector.held_at(last, runtime.folder / "log") as delete:
        (runtime.root / "x/killed").touch()
    assert delete.returncode == 0
    runtime.assert_clean()


def test_commands_at_once_on_one_id(runtime, sleeper):
    other = runtime.start(sleeper)
    commands = [("create", "-b", sleeper.path, "x"), ("run", "-d", "-b", sleeper.path, "x"),
                ("start", "x"), ("kill", "x", "KILL"), ("exec", "-d", "x", "true"), ("state", "x"),
                ("pause", "--freeze", "x"), ("resume", "x"), ("delete", "x"),
                ("delete", "-f", "x"), ("list",)]

    def attempt(command):
        always_works = command[0] == "list" or "-f" in command
        with (runtime.folder / "log").open("a") as log:
            status = runtime(*command, check=False, stdout=log, stderr=log).returncode
        assert status == 0 if always_works else status >= 0, command

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(attempt, Random(1).choices(commands, k=400)))
    runtime("delete", "--force", "x")
    assert other.status == "running"
    other.delete()
    runtime.assert_clean()
