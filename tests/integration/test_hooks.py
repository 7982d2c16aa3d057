"""The six kinds of hooks: their order, their namespaces, their input and their failures."""

import json
import os
import signal

import pytest

from harness import is_alive, wait_until

pytestmark = pytest.mark.not_in_vm

KINDS = ["prestart", "createRuntime", "createContainer", "startContainer", "poststart", "poststop"]


def hook(script, **fields):
    return {"path": "/bin/sh", "args": ["sh", "-c", script], **fields}


@pytest.fixture
def shared(bundle, tmp_path):
    """A folder that has the same path inside the container."""
    (tmp_path / "shared").mkdir()
    bundle.bind(tmp_path / "shared", tmp_path / "shared")
    return tmp_path / "shared"


@pytest.mark.parametrize("profile", ["oci", "untrusted"])
def test_each_runs_when_and_where_it_should(runtime, bundle, shared, profile):
    bundle.config["hooks"] = {kind: [hook(
        f"echo {kind} >>{shared}/order; cat >{shared}/{kind}.json; "
        f"readlink /proc/self/ns/net >{shared}/{kind}.net; "
        f"test -e {bundle.path} && touch {shared}/{kind}.host; true")] for kind in KINDS}
    bundle.config["annotations"] = {"key": "value"}
    container = runtime.under(profile).create(bundle.args("sleep", "1000"))
    pid, network = container.pid, os.readlink(f"/proc/{container.pid}/ns/net")
    assert (shared / "order").read_text().split() == KINDS[:3]
    container("start")
    assert (shared / "order").read_text().split() == KINDS[:5]
    container.delete()
    assert (shared / "order").read_text().split() == KINDS

    states = [json.loads((shared / f"{kind}.json").read_text()) for kind in KINDS]
    assert [(state["status"], state["pid"]) for state in states] == [
        ("creating", pid), ("creating", pid), ("creating", 1), ("created", 1), ("running", pid),
        ("stopped", 0)]
    assert {(s["id"], s["bundle"], s["annotations"]["key"]) for s in states} == {
        (container.id, str(bundle.path), "value")}
    inside = [kind for kind in KINDS if (shared / f"{kind}.net").read_text().strip() == network]
    assert inside == ["createContainer", "startContainer"]
    assert [kind for kind in KINDS if not (shared / f"{kind}.host").exists()] == ["startContainer"]


def test_poststart_sees_the_program_and_may_call_the_runtime(oci, bundle, shared):
    command = " ".join(oci.argv("exec", "hooked", "cat", "/proc/1/comm"))
    bundle.config["hooks"] = {"poststart": [hook(f"{command} >{shared}/name")]}
    oci.start(bundle.args("sleep", "1000"), id="hooked")
    assert (shared / "name").read_text() == "sleep\n"


def test_a_hook_gets_its_own_arguments_and_environment(oci, bundle, shared):
    bundle.config["hooks"] = {"createRuntime": [{
        "path": "/bin/sh", "env": ["ONLY=this"],
        "args": ["sh", "-c", f'echo "$0 $ONLY ${{CALLER-unset}} $PWD" >{shared}/seen', "zero"]}]}
    oci.run(bundle, env={"CALLER": "set"})
    assert (shared / "seen").read_text() == f"zero this unset {bundle.path}\n"


@pytest.mark.parametrize("kind", KINDS[:5])
def test_a_failure_ends_the_container_and_quotes_the_hook(oci, bundle, shared, kind):
    bundle.config["hooks"] = {
        kind: [hook(r"echo out; printf 'no \033[2J' >&2; exit 3"), hook(f"touch {shared}/next")],
        "poststop": [hook(f"touch {shared}/stopped")]}
    message = oci.refuses(bundle.args("sleep", "1000"))
    assert f"{kind} hook /bin/sh: exit status 3: out no \\x1b[2J" in message
    assert [path.name for path in shared.iterdir()] == ["stopped"]


@pytest.mark.parametrize("first", ["true", "pause"])
def test_the_container_is_stopped_when_a_failed_start_returns(oci, bundle, shared, first):
    # An init with much memory and many children takes a while to end.
    bundle.sh(f"for i in $(seq 200); do sleep 1000 & done; text=$(yes | head -c 30000000); "
              f"touch {shared}/ready; wait")
    command = " ".join(oci.argv("pause", "failing")) if first == "pause" else first
    bundle.config["hooks"] = {"poststart": [hook(
        f"until test -e {shared}/ready; do sleep 0.02; done; {command} && exit 3")]}
    container = oci.create(bundle, id="failing")
    pid = container.pid
    assert "exit status 3" in oci.fails("start", container.id)
    assert not is_alive(pid) and container.status == "stopped"


def test_a_failed_poststop_is_a_warning(oci, bundle, shared):
    bundle.config["hooks"] = {"poststop": [{"path": "/missing"}, hook(f"touch {shared}/next")]}
    assert "warning: run the poststop hook /missing" in oci.run(bundle).stderr
    assert (shared / "next").exists()


def test_a_timeout_ends_the_hook_with_its_children(oci, bundle):
    bundle.config["hooks"] = {"createRuntime": [hook("echo slow; sleep 1000 & wait", timeout=1)]}
    assert "timed out" in oci.refuses(bundle)


def test_a_hook_may_flood_and_ignore_a_large_state(oci, bundle):
    bundle.config["annotations"] = {"large": "x" * 1000000}
    bundle.config["hooks"] = {"createRuntime": [hook("seq 1000000; echo end; exit 1")]}
    assert oci.refuses(bundle).endswith(" end\n")


def hanging_hook(kind, bundle, shared):
    bundle.config["hooks"] = {kind: [hook(f"touch {shared}/begun; sleep 1000 & wait")]}
    return bundle.args("sleep", "1000")


def spawn_until_hook(runtime, shared, *args, interrupt=signal.SIG_DFL):
    command = runtime.spawn(*args, preexec_fn=lambda: signal.signal(signal.SIGINT, interrupt))
    wait_until((shared / "begun").exists, "the hook")
    return command


def hang_in(kind, runtime, bundle, shared, command="run"):
    path = hanging_hook(kind, bundle, shared).save()
    return spawn_until_hook(runtime, shared, *command.split(), "--bundle", path, "hanging")


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_forced_delete_does_not_wait_for_one_that_hangs(oci, bundle, shared, kind):
    run = hang_in(kind, oci, bundle, shared)
    oci("delete", "--force", "hanging")
    assert run.wait(60) > 0
    oci.assert_clean()


@pytest.mark.parametrize("command, kind, number", [
    *[("run", kind, signal.SIGINT) for kind in KINDS[:5]],
    *[("run --detach", kind, signal.SIGTERM) for kind in KINDS[2:5]],
    *[("create", kind, signal.SIGINT) for kind in KINDS[1:3]]])
def test_an_interrupt_ends_a_command_that_hangs_in_one(oci, bundle, shared, command, kind, number):
    run = hang_in(kind, oci, bundle, shared, command)
    run.send_signal(number)
    assert run.wait(60) == 1
    assert "interrupted" in run.stderr.read()
    oci.assert_clean()


@pytest.mark.parametrize("kind", KINDS[3:5])
def test_an_interrupted_start_stops_the_container(oci, bundle, shared, kind):
    container = oci.create(hanging_hook(kind, bundle, shared))
    start = spawn_until_hook(oci, shared, "start", container.id)
    start.send_signal(signal.SIGINT)
    assert start.wait(60) == 1
    assert container.status == "stopped"
    container("delete")
    oci.assert_clean()


def test_an_ignored_interrupt_stays_ignored(oci, bundle, shared):
    script = f"touch {shared}/begun; until test -e {shared}/go; do sleep 0.05; done"
    bundle.config["hooks"] = {"poststart": [hook(script)]}
    container = oci.create(bundle.args("sleep", "1000"))
    start = spawn_until_hook(oci, shared, "start", container.id, interrupt=signal.SIG_IGN)
    start.send_signal(signal.SIGINT)
    (shared / "go").touch()
    assert start.wait(60) == 0
    assert container.status == "running"
