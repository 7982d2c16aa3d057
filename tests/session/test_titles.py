"""What `ps` on the host shows of the processes that outlive a command."""

from pathlib import Path

from harness import BUILD, execute, wait_until


def command_lines(runtime):
    return {name: Path(f"/proc/{pid}/cmdline").read_text()
            for name, pid in runtime.snapshot.added_processes().items()}


def test_a_keeper_does_not_show_the_call_that_woke_its_session(open_session, runtime):
    session = open_session()
    session("pause", "--hibernate")
    session.call("exec", "--env", "TOKEN=secret", "--", "true")
    assert command_lines(runtime)["runcage-keeper"] == "runcage-keeper\0"


def test_nothing_shows_the_options_of_an_open(open_session, runtime, tier):
    open_session("--env", "TOKEN=secret", "--lifetime", "1h")
    wait_until(lambda: command_lines(runtime).get("runcage-guard") == "runcage-guard\0", "a guard")
    assert command_lines(runtime)["runcage-monitor"] == "runcage-monitor\0"
    assert runtime.snapshot.additions() and "secret" not in str(runtime.snapshot.additions())


def test_a_name_may_be_longer_than_the_command(runtime, criu):
    """In the default state root, since --root would make the command long."""
    def short(*words):
        execute("bash", "-c", 'exec -a r "$@"', "-", BUILD / "runcage", *words)

    short("session", "open", "s")
    try:
        short("--criu", criu, "pause", "--hibernate", "s")
        short("resume", "s")
        assert command_lines(runtime)["runcage-keeper"] == "runcage-keeper\0"
    finally:
        short("delete", "--force", "s")
