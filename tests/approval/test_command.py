"""Asking a program, in a sandbox and by profile."""

import json

import pytest

from harness import BUILD, TOP, time_limits, tool, wait_until
from harness.engines import Podman, image_archive
from harness.shim import Task, shim_containerd

SCANNER = TOP / "examples/approval/scanner.py"


@pytest.mark.parametrize("rootless", [False, True], ids=["root", "user"])
def test_the_inputs_are_shown_as_they_will_run(runtime, user, approver, shared, rootless):
    (shared / "job").write_text("echo approved\n")
    (shared / "job").chmod(0o666)
    (shared / "blob").write_bytes(b"\0\xff")
    (shared / "large").write_text("x" * (3 << 20))
    (shared / "link").symlink_to("job")
    approver.answers(f"echo 'echo swapped' >{shared}/job")
    result = (runtime.as_user(user) if rootless else runtime)(
        "sandbox", "--approve-with", approver.path, "--input", f"{shared}:in", "--", "sh", "in/job")
    assert (result.stdout, (shared / "job").read_text()) == ("approved\n", "echo swapped\n")
    request, = approver.requests
    assert (request["action"], request["command"]) == ("start", ["sh", "in/job"])
    assert request["files"] == [
        {"path": "in/blob", "bytes": 2, "text": None, "omitted": "binary"},
        {"path": "in/job", "bytes": 14, "text": "echo approved\n", "omitted": None},
        {"path": "in/large", "bytes": 3 << 20, "text": None, "omitted": "too_large"},
        {"path": "in/link", "bytes": None, "text": None, "omitted": "link"}]
    assert "File in/blob: NOT SHOWN (binary)" in request["summary"]


def test_the_allowed_hosts_are_shown(runtime, approver):
    approver.refuses()
    runtime.fails("sandbox", "--approve-with", approver.path, "--allow-host", "a.test:443", "true")
    assert approver.requests[0]["allowed_hosts"] == ["a.test:443"]
    assert "Allowed hosts: a.test:443\n" in approver.requests[0]["summary"]


@pytest.mark.parametrize("script, options, reason", [
    ("echo not today; exit 1", [], "not today"),
    ("kill -KILL $$", [], "signal 9"),
    ("sleep 600", ["--approve-timeout", "200ms"], "no answer in time")])
def test_a_refusal_runs_nothing(runtime, approver, shared, script, options, reason):
    command = ["--approve-with", approver.path, "--json", "--mount", f"{shared}:/shared:rw", "--",
               "touch", "/shared/ran"]
    approver.answers(script)
    result = runtime("sandbox", *options, *command, check=False)
    verdict = json.loads(result.stdout)
    assert (result.returncode, verdict["status"]) == (126, "start_failed")
    assert reason in verdict["message"] and not (shared / "ran").exists()
    runtime.assert_clean()
    approver.answers("exit 0")
    runtime("sandbox", *command)
    assert (shared / "ran").exists()


def test_the_wait_is_not_the_commands_time(runtime, approver):
    for seconds in time_limits(1):
        approver.answers(f"sleep {seconds}.1")
        result = runtime("sandbox", "--approve-with", approver.path, "--timeout", f"{seconds}s",
                         "true", check=False)
        if result.returncode != 124:
            break
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("options, complaint", [
    (["--approve-with", "/nonexistent"], "is not a program"),
    (["--approve-timeout", "1s"], "needs --approve"),
    (["--approve", "--approve-timeout", "0"], "not from 1ms to 24h")])
def test_bad_options(runtime, options, complaint):
    assert complaint in runtime.fails("sandbox", *options, "true")


def test_a_profile_asks_whatever_the_config_says(runtime, approver, bundle, shared):
    asking = runtime.under(approver.profile())
    bundle.bind(shared, "/shared").args("touch", "/shared/ran")
    bundle.config["hooks"] = {"prestart": [{"path": "/bin/touch",
                                            "args": ["touch", shared / "hooked"]}]}
    approver.refuses()
    assert "the start was not approved" in asking.refuses(bundle)
    assert list(shared.iterdir()) == []
    approver.answers("exit 0")
    asking.run(bundle)
    assert sorted(path.name for path in shared.iterdir()) == ["hooked", "ran"]
    assert approver.actions == ["start", "start"]


def test_a_profiles_other_hooks_run_first(runtime, bundle, shared):
    def note(word):
        return [{"path": "/bin/sh", "args": ["sh", "-c", f"echo {word} >>{shared}/log"]}]

    bundle.config["hooks"] = {"createRuntime": note("config")}
    hooks = {"createRuntime": note("profile"), "poststop": note("end")}
    runtime.under({"hooks": hooks}).run(bundle)
    assert (shared / "log").read_text().split() == ["profile", "config", "end"]


def test_each_exec_is_asked_under_the_stored_profile(runtime, approver, bundle):
    container = runtime.under(approver.profile()).start(bundle.args("sleep", "600"))
    approver.refuses()
    assert "the exec was not approved" in runtime.fails("exec", container.id, "touch", "/tmp/ran")
    approver.answers("exit 0")
    assert runtime("exec", container.id, "ls", "/tmp").stdout == ""
    assert [(request["action"], request["command"]) for request in approver.requests] == [
        ("start", ["sleep", "600"]), ("exec", ["touch", "/tmp/ran"]), ("exec", ["ls", "/tmp"])]


def test_an_open_question_does_not_hold_up_delete(runtime, approver, bundle, shared):
    container = runtime.under(approver.profile()).start(bundle.args("sleep", "600"))
    approver.answers(f"until [ -e {shared}/go ]; do sleep 0.02; done")
    child = runtime.spawn("exec", container.id, "true")
    wait_until(lambda: approver.log.read_text().count("\n") == 2, "the question")
    container.delete()
    (shared / "go").touch()
    assert "does not exist" in child.communicate()[1]


def test_it_is_an_ordinary_hook_for_another_runtime(runtime, approver, bundle):
    runc = runtime.using(tool("runc"))
    bundle.args("echo", "ran").config["hooks"] = {"createRuntime": [approver.hook()]}
    assert runc.run(bundle).stdout == "ran\n"
    assert approver.requests[0]["command"] == ["echo", "ran"]
    approver.refuses()
    assert runc.run(bundle, check=False).stdout == ""


def test_podman(runtime, approver, tmp_path, busybox_rootfs):
    wrapper = tmp_path / "runcage-asking"
    profile = runtime.under(approver.profile()).profile
    wrapper.write_text(f'#!/bin/sh\nexec {BUILD}/runcage --profile {profile} "$@"\n')
    wrapper.chmod(0o755)
    podman = Podman(tmp_path / "podman").under(wrapper)
    try:
        podman.load(image_archive(busybox_rootfs, tmp_path / "image.tar"))
        name = podman.start("--network", "none")
        assert podman.exec(name, "echo ran") == "ran"
        approver.refuses()
        assert "not today" in podman.fails("exec", name, "true")
        refused = podman.run("--network", "none", command=["echo", "ran"], check=False)
        assert refused.stdout == "" and "not today" in refused.stderr
        assert approver.actions == ["start", "exec", "exec", "start"]
    finally:
        podman.close()


def test_the_shim(runtime, approver, tmp_path, busybox_rootfs):
    flag = f"--runtime-config-path={runtime.under(approver.profile()).profile}"
    ctr = shim_containerd(tmp_path / "ctr", "1.6", image_archive(busybox_rootfs, tmp_path / "tar"))
    try:
        task = Task(ctr, "sleep 600", flag)
        approver.refuses()
        assert "not today" in ctr.fails("tasks", "exec", "--exec-id=e", task.id, "touch", "/tmp/a")
        assert "not today" in ctr.fails(*ctr.run_args("refused", ["--rm", flag], ["true"]))
        approver.answers("exit 0")
        assert task.sh("ls /tmp; echo ran") == "ran"
        assert approver.actions == ["start", "exec", "start", "exec"]
    finally:
        ctr.close()


@pytest.mark.parametrize("source, complaint", [
    ("import math; print(math.comb(9, 4))", None),
    ("import math\nfrom socket import socket", "job.py:2 imports socket"),
    ("exec('print(126)')", "job.py:1 uses exec")])
def test_the_example_scanner(runtime, tmp_path, source, complaint):
    (tmp_path / "job.py").write_text(source)
    example = (TOP / "examples/approval/profile.json").read_text()
    profile = json.loads(example.replace("/usr/local/libexec/runcage", str(BUILD))
                         .replace("/usr/local/bin", str(SCANNER.parent)))
    result = runtime.under(profile)("sandbox", "--input", tmp_path / "job.py", "--",
                                    "python3", "job.py", check=False)
    assert result.stdout == ("" if complaint else "126\n")
    assert (complaint or "") in result.stderr
