"""create, start, run, state, list, kill and delete, as runc's users know them."""

import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import execute, is_alive, receive_fds, wait_until

SLEEPER = "echo started; while :; do sleep 100; done"


def test_a_container_goes_through_its_states(runtime, bundle, tmp_path):
    bundle.config["annotations"] = {"note": "\x1b[2J é"}
    container = runtime.create(bundle.sh(SLEEPER), "--pid-file", tmp_path / "pid")
    state = container.state()
    assert (state["status"], state["bundle"]) == ("created", str(bundle.path))
    assert state["annotations"]["note"] == "\x1b[2J é"
    assert "\x1b" not in container("state").stdout
    assert (tmp_path / "pid").read_text() == str(state["pid"])
    assert container.output() == ""

    container("start")
    assert container.status == "running"
    container.wait_for_output("started")
    assert "running" in runtime.fails("start", container.id)
    assert "not stopped" in runtime.fails("delete", container.id)

    container("kill", "KILL")
    container.wait_for("stopped")
    assert container.pid == 0
    assert "container not running" in runtime.fails("kill", container.id)
    container("delete")
    assert "does not exist" in runtime.fails("state", container.id)
    assert "does not exist" in runtime.fails("delete", container.id)
    container.delete()
    runtime.assert_clean()


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 42", 42), ("kill -USR1 $$", 138)])
def test_run_exits_as_its_program_does(oci, bundle, script, status):
    assert oci.run(bundle.without_namespace("pid").sh(script), check=False).returncode == status
    oci.assert_clean()


def test_a_created_container_is_deleted_without_force(runtime, bundle):
    container = runtime.create(bundle.sh("echo ran"))
    container("delete")
    assert container.output() == ""
    runtime.assert_clean()


def test_keep_leaves_the_stopped_container(runtime, bundle):
    runtime.run(bundle, "--keep", id="kept")
    assert json.loads(runtime("state", "kept").stdout)["status"] == "stopped"


def test_list(runtime, bundle):
    assert runtime("list", "--format", "json").stdout == "null\n"
    runtime.create(bundle, id="b")
    runtime.detach("run", "--detach", "--bundle", bundle.sh(SLEEPER).save(), id="a")
    listed = json.loads(runtime("list", "-f", "json").stdout)
    assert [(c["id"], c["status"], c["owner"]) for c in listed] == [
        ("a", "running", "root"), ("b", "created", "root")]
    table = [line.split() for line in runtime("list").stdout.splitlines()]
    assert table[0] == ["ID", "PID", "STATUS", "BUNDLE", "CREATED", "OWNER"]
    assert table[1][:4] == ["a", str(listed[0]["pid"]), "running", str(bundle.path)]
    assert runtime("list", "-q").stdout == "a\nb\n"


@pytest.mark.parametrize("id", ["", "..", ".hidden", "a/b", "a b", "x" * 256])
def test_a_bad_id_is_refused(runtime, bundle, id):
    assert "invalid container id" in runtime.fails("run", "--bundle", bundle.save(), id)
    runtime.assert_clean()


def test_the_longest_id_works(runtime, bundle):
    runtime.run(bundle, id="x" * 255)
    runtime.assert_clean()


def test_of_many_creates_of_one_id_exactly_one_wins(runtime, bundle):
    argv = ("create", "--bundle", bundle.save(), "same")
    with open(os.devnull, "w") as null, ThreadPoolExecutor(8) as pool:
        quiet = {"check": False, "stdout": null, "stderr": null}
        results = pool.map(lambda _: runtime(*argv, **quiet), range(8))
        assert sorted(result.returncode for result in results) == [0] + [1] * 7
    runtime("start", "same")
    runtime("delete", "--force", "same")
    runtime.assert_clean()


@pytest.mark.parametrize("program, words", [
    ("missing", "executable file not found in $PATH"),
    ("/bin/missing", "no such file or directory"),
    ("/etc/passwd", "permission denied"),
    ("/etc", "permission denied"),
])
def test_a_program_that_cannot_run_fails_the_create(runtime, bundle, program, words):
    assert words in runtime.refuses(bundle.args(program))


def test_a_program_that_the_kernel_refuses_gives_255(runtime, bundle):
    (bundle.rootfs / "bin/text").write_text("no interpreter\n")
    (bundle.rootfs / "bin/text").chmod(0o755)
    result = runtime.run(bundle.args("text"), check=False)
    assert (result.returncode, "Exec format error" in result.stderr) == (255, True)
    runtime.assert_clean()


def test_a_config_without_a_process_is_created_but_not_started(runtime, bundle):
    del bundle.config["process"]
    container = runtime.create(bundle)
    assert "no process" in runtime.fails("start", container.id)


@pytest.mark.parametrize("name", ["USR1", "SIGUSR1", "usr1", "10"])
def test_kill_takes_each_spelling(runtime, bundle, name):
    container = runtime.start(bundle.sh("trap 'echo caught' USR1; echo ready; sleep 100 & wait"))
    container.wait_for_output("ready")
    assert "unknown signal" in runtime.fails("kill", container.id, "10x")
    container("kill", name)
    container.wait_for_output("caught")


def test_without_a_pid_namespace_nothing_outlives_the_container(oci, bundle):
    container = oci.start(bundle.without_namespace("pid").sh("sleep 100 & echo $!; wait"))
    child = int(container.wait_for_output("\n"))
    container("kill", "KILL")
    wait_until(lambda: not is_alive(child))
    oci.run(bundle.sh("sleep 100 >/dev/null 2>&1 &"))
    container.delete()
    oci.assert_clean()


def test_kill_reaches_what_has_outlived_the_init(oci, bundle):
    container = oci.start(bundle.without_namespace("pid").sh("sleep 100 & echo $!"))
    child = int(container.wait_for_output("\n"))
    container.wait_for("stopped")
    assert is_alive(child)
    container("kill", "KILL")
    wait_until(lambda: not is_alive(child))


@pytest.mark.parametrize("has_process", [True, False])
def test_a_created_container_ends_on_sigterm(runtime, bundle, has_process):
    if not has_process:
        del bundle.config["process"]
    container = runtime.create(bundle)
    container("kill")
    container.wait_for("stopped")


def test_run_forwards_signals_and_survives_sigwinch(runtime, bundle):
    bundle.sh("trap 'exit 7' TERM; echo ready; sleep 100 & wait")
    run = runtime.spawn("run", "--bundle", bundle.save(), "signalled")
    assert run.stdout.readline() == "ready\n"
    run.send_signal(signal.SIGWINCH)
    run.send_signal(signal.SIGTERM)
    assert run.wait() == 7
    runtime.assert_clean()


def test_the_workload_inherits_no_signal_setting(runtime, bundle):
    def ignore_and_block():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])

    bundle.args("grep", "-E", "Sig(Blk|Ign)", "/proc/self/status")
    masks = runtime.run(bundle, preexec_fn=ignore_and_block).stdout.split()[1::2]
    assert masks == ["0" * 16] * 2


def test_a_death_for_memory_is_explained(runtime, bundle):
    bundle.resources["memory"] = {"limit": 16 << 20, "swap": 16 << 20}
    result = runtime.run(bundle.args("dd", "if=/dev/zero", "of=/dev/null", "bs=64M"), check=False)
    assert (result.returncode, "memory limit" in result.stderr) == (137, True)


def test_pidfd_socket(runtime, bundle, tmp_path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "pidfd"))
        listener.listen()
        container = runtime.start(bundle.sh(SLEEPER), "--pidfd-socket", tmp_path / "pidfd")
        _, (pidfd,) = receive_fds(listener)
    signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    os.close(pidfd)
    container.wait_for("stopped")


def test_a_pid_file_replaces_only_a_regular_file(runtime, bundle, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "pid").write_text("old")
    (tmp_path / "link").symlink_to("pid")
    for name in "fifo", "link":
        assert "not a regular file" in runtime.refuses(bundle, "--pid-file", tmp_path / name)
    runtime.run(bundle, "--pid-file", tmp_path / "pid")
    assert (tmp_path / "pid").read_text().isdigit()


def test_a_failure_after_the_launch_leaves_nothing(runtime, bundle):
    assert "pid file" in runtime.refuses(bundle, "--pid-file", "/missing/pid")


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_failure_is_also_in_the_log(runtime, tmp_path, log_format):
    logged = runtime.with_options("--log", tmp_path / "log", f"--log-format={log_format}")
    assert logged.fails("state", "absent") == "runcage: container absent does not exist\n"
    line = (tmp_path / "log").read_text()
    assert "container absent does not exist" in line
    if log_format == "json":
        assert json.loads(line)["level"] == "error"


@pytest.mark.not_in_vm
def test_every_command_has_help(runtime):
    commands = runtime("--help").stdout.split("Commands:\n")[1].split("\n\n")[0].splitlines()
    assert len(commands) >= 10
    for name in (line.split()[0] for line in commands):
        assert runtime(name, "--help").stdout.startswith(f"Usage: runcage {name} ")
    assert runtime("--version").stdout.startswith("runcage version ")
    assert 'did you mean "delete"' in runtime.fails("delte")
    assert "no option --bundel" in runtime.fails("run", "--bundel", "x", "id")
    assert "usage: runcage state" in runtime.fails("state")


def test_flags_and_help_take_runcs_spellings(runtime):
    assert runtime("list", "--quiet=1").stdout == ""
    assert runtime("list", "--quiet=F").stdout.startswith("ID")
    assert "not true or false" in runtime.fails("list", "--quiet=yes")
    assert runtime("h", "list").stdout == runtime("list", "--help").stdout


@pytest.mark.parametrize("taken", ["true", "mkdir -m 777", "ln -s /var/tmp"])
def test_a_state_root_in_tmp_must_be_the_users_own(runtime, user, taken):
    script = (f"mount -t tmpfs tmpfs /tmp && {taken} /tmp/runcage-{user.uid} && "
              f"env -u XDG_RUNTIME_DIR setpriv --reuid {user.uid} {runtime.binary} list")
    result = execute("unshare", "--mount", "sh", "-c", script, check=False)
    assert (result.returncode, "not this user's folder" in result.stderr) == (
        (0, False) if taken == "true" else (1, True))
