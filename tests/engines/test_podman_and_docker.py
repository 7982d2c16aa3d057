"""The commands of Podman, rootless too, and of Docker work, hardened or not."""

import pytest

from harness import wait_until
from harness.engines import IMAGE, Docker

TRAPS_TERM = ("sh", "-c", "trap 'echo ending; exit 7' TERM; echo ready; echo aside >&2; "
                          "sleep infinity & wait")


def on(*engines):
    """Runs a test on each of these fixtures, under plain runcage and under runcage-oci."""
    return pytest.mark.parametrize("engine", [f"{engine}/{runtime}" for engine in engines
                                              for runtime in ("runcage", "runcage-oci")],
                                   indirect=True)


everywhere = on("podman", "rootless_podman", "docker")


@pytest.fixture
def engine(request):
    fixture, runtime = request.param.split("/")
    return request.getfixturevalue(fixture).under(runtime)


@everywhere
def test_run_with_input_user_init_and_volumes(engine, tmp_path):
    (tmp_path / "note").write_text("bound\n")
    script = "cat; id -u; id -g; cat /in/note; echo $PPID; echo kept >/tmp/a; cat /tmp/a; exit 42"
    result = engine.run("--interactive", "--user", "1000:1000", "--init", "--volume",
                        f"{tmp_path}:/in:ro", command=["sh", "-c", script], input="typed\n",
                        check=False)
    assert (result.stdout.split(), engine.errors(result), result.returncode) == (
        ["typed", "1000", "1000", "bound", "1", "kept"], "", 42)


@on("podman", "docker")
def test_a_named_volume_outlives_its_container(engine):
    volume = ["--volume", f"{engine.runtime}:/data"]
    engine.sh("echo saved >/data/file", *volume)
    assert engine.sh("cat /data/file", *volume) == "saved"


@on("podman", "docker")
@pytest.mark.parametrize("command, status", [("absent", 127), ("/etc/passwd", 126)])
def test_a_program_that_cannot_run(engine, command, status):
    result = engine.run(command=[command], check=False)
    assert result.returncode == status and command in result.stderr
    assert engine("exec", engine.start(), command, check=False).returncode in (126, status)


@everywhere
def test_terminals(engine):
    with engine.on_terminal("run", "-it", "--name", "shell", IMAGE) as (terminal, client):
        terminal.read_until("# ")
        terminal.write("until [ \"$(stty size)\" = '40 100' ]; do :; done; tty\n")
        terminal.read_until("/dev/pts/0")
        with engine.on_terminal("exec", "-it", "shell", "sh", "-c", "tty; exit 4") as (second, job):
            assert "/dev/pts/1" in second.read_all() and job.wait() == 4
        terminal.write("exit 3\n")
        terminal.read_all()
        assert client.wait() == 3


@everywhere
def test_exec_logs_stop_and_kill(engine):
    name = engine.start(command=TRAPS_TERM)
    engine.wait_for_log(name, "ready")
    result = engine("exec", "-i", "--user", 1000, "--env", "A=b", "--workdir", "/tmp", name,
                    "sh", "-c", "cat; id -u; echo $A; pwd; exit 5", input="typed\n", check=False)
    assert (result.stdout.split(), result.returncode) == (["typed", "1000", "b", "/tmp"], 5)

    engine("stop", "-t", 50, name)
    logs = engine("logs", name)
    assert (logs.stdout, engine.errors(logs)) == ("ready\nending\n", "aside\n")
    assert engine.inspect(name, "State.ExitCode") == 7

    engine("start", name)
    engine("kill", name)
    assert engine.output("wait", name) == "137"


# Without systemd an ordinary user has no cgroup, and Podman refuses these.
@on("podman", "docker")
def test_pause_update_stats_and_top(engine):
    # Docker gives no figure at all once it misses the interface that it added.
    needs_no_network = isinstance(engine, Docker) and engine.runtime == "runcage"
    name = engine.start(*(["--network", "none"] if needs_no_network else []))
    engine("pause", name)
    assert engine.inspect(name, "State.Status") == "paused"
    assert engine.is_frozen(name)
    engine("unpause", name)
    assert not engine.is_frozen(name)

    engine("update", "--memory", "64m", "--memory-swap", "64m", name)
    assert engine.limit(name, "memory") == 64 << 20
    tasks, memory, *_ = engine.output("stats", "--no-stream", "--format", "{{.PIDs}} {{.MemUsage}}",
                                      name).split()
    assert tasks == "1" and memory != "0B"
    assert engine.output("top", name).split()[-2:] == ["sleep", "infinity"]


@on("podman", "rootless_podman")
def test_the_containers_of_a_pod_share_their_loopback(engine):
    pod = engine.output("pod", "create")
    engine.start("--pod", pod, command=["nc", "-ll", "-p", "80", "-e", "echo", "neighbour"])
    wait_until(lambda: engine.sh("nc 127.0.0.1 80", "--pod", pod, check=False) == "neighbour")
    engine("pod", "rm", "--force", "--time", 0, pod)
