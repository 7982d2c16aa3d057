"""`ctr` and containerd's stock shim work under every profile."""

import contextlib

import pytest

from harness import is_cgroup2, tool, wait_until
from harness.engines import Containerd


@pytest.fixture(scope="module")
def newer_containerd(session_path, busybox_image):
    engine = Containerd(session_path / "newer", tool("containerd").parent)
    with contextlib.closing(engine):
        engine.load(busybox_image)
        yield engine


@pytest.fixture(params=["ctr", "newer_containerd"])
def containerd(request):
    engine = request.getfixturevalue(request.param)
    yield engine
    engine.clear()


@pytest.fixture(params=["runcage", "runcage-oci"])
def engine(request, containerd):
    return containerd.under(request.param)


def test_the_example_loads_into_the_cri_plugin(containerd):
    assert containerd.output("plugins", "list", "id==cri").split()[-1] == "ok"
    assert "runcage-networked" in containerd.daemon.log.read_text()


def test_run_with_input_and_a_volume(engine, tmp_path):
    script = "read line; echo $line >/data/file; echo out; echo aside >&2; exit 42"
    result = engine.run("--mount", f"type=bind,src={tmp_path},dst=/data,options=rbind:rw",
                        command=["sh", "-c", script], input="typed\n", check=False)
    assert (result.stdout, result.stderr, result.returncode) == ("out\n", "aside\n", 42)
    assert (tmp_path / "file").read_text() == "typed\n"


def test_a_missing_program_is_named(engine):
    assert "absent" in engine.fails(*engine.run_args("c", ["--rm"], ["absent"]))


def test_terminals(engine):
    with engine.on_terminal(*engine.run_args("shell", ["--tty"], ["sh"])) as (terminal, client):
        terminal.read_until("# ")
        terminal.write("until [ \"$(stty size)\" = '40 100' ]; do :; done; tty\n")
        terminal.read_until("/dev/pts/0")
        with engine.on_terminal("tasks", "exec", "--tty", "--exec-id", "e", "shell",
                                "sh", "-c", "tty; read line; exit 4") as (second, job):
            second.read_until("/dev/pts/1")
            second.write("\n")
            second.read_all()
            assert job.wait() == 4
        terminal.write("exit 3\n")
        terminal.read_all()
        assert client.wait() == 3


def test_exec_logs_and_kill(engine, tmp_path):
    log = tmp_path / "log"
    name = engine.start("--log-uri", f"file://{log}", command=[
        "sh", "-c", "trap 'exit 7' TERM; echo ready; sleep infinity & wait"])
    wait_until(lambda: log.read_text() == "ready\n")
    result = engine("tasks", "exec", "--exec-id", "e", "--user", "1000:1000", "--cwd", "/tmp", name,
                    "sh", "-c", "id -u; pwd; exit 5", check=False)
    assert (result.stdout.split(), result.returncode) == (["1000", "/tmp"], 5)

    engine("tasks", "kill", name)
    engine.wait_for(name, "STOPPED")
    assert "process already finished" in engine.fails("tasks", "kill", name)
    assert "exit code 7" in engine("tasks", "delete", name).stderr


def test_pause_metrics_ps_and_kill_all(engine):
    name = engine.start("--memory-limit", 64 << 20)
    engine("tasks", "pause", name)
    assert engine.tasks()[name][1] == "PAUSED" and engine.is_frozen(name)
    engine("tasks", "resume", name)
    assert not engine.is_frozen(name)

    assert engine.limit(name, "memory") == 64 << 20
    metrics = dict(line.split()[:2] for line in engine.output("tasks", "metrics", name).splitlines()
                   if line.strip())
    assert metrics["pids.current"] == "1"
    assert int(metrics["memory.usage" if is_cgroup2() else "memory.usage_in_bytes"]) > 0
    assert engine.output("tasks", "ps", name).split()[2:] == [str(engine.pid(name)), "-"]

    engine("tasks", "kill", "--all", "--signal", "KILL", name)
    engine.wait_for(name, "STOPPED")
    assert "exit code 137" in engine("tasks", "delete", name).stderr
