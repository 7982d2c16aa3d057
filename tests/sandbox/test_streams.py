"""Input, output, terminals, and the end of runcage itself."""

import os
import pty
import select
import random
import signal
import time
from pathlib import Path

import pytest

from harness import time_limits, wait_until
from harness.console import SIZE_NOW_AND_NEXT, UsersTerminal
from harness.process import child_named

BACKGROUND = "setsid sleep 600 & (sleep 600 &); echo started; sleep 600"


def test_bytes_pass_through_unchanged(anyones_sandbox):
    data = random.Random(1).randbytes(3 << 20)
    assert anyones_sandbox("cat", input=data, text=False).stdout == data


def test_input_streams_in(sandbox):
    child = sandbox.started("echo ready; while read line; do echo got $line; done")
    for word in "one", "two":
        print(word, file=child.stdin, flush=True)
        assert child.stdout.readline() == f"got {word}\n"
    assert child.communicate() == ("", "") and child.returncode == 0


def test_input_that_nobody_reads(sandbox):
    with open("/dev/zero") as endless:
        assert sandbox.sh("echo fine", stdin=endless) == "fine"


def test_the_streams_can_be_opened_by_name(anyones_sandbox):
    assert anyones_sandbox.sh("echo hello >/dev/stdout; echo >/dev/stderr") == "hello"


def test_any_bytes_make_valid_json(sandbox):
    verdict = sandbox.verdict("printf", r'a\377\000\033"\303\251')
    assert (verdict["stdout"], verdict["stdout_bytes"]) == ('a\ufffd\0\x1b"é', 7)


def test_a_flood_keeps_both_ends_in_bounded_memory(sandbox):
    child = sandbox.started("echo first; head -c 300M /dev/zero; echo last; echo flooded >&2; "
                            "read _", "--max-output", "1K")
    assert child.stderr.readline() == "flooded\n"
    for process in Path(f"/proc/{child.pid}"), child_named(child.pid, "runcage-reader"):
        assert int((process / "status").read_text().split("VmHWM:")[1].split()[0]) < 10_000
    child.stdin.close()
    assert child.stdout.read().endswith("\0last\n")


def test_a_flood_in_the_verdict(sandbox):
    verdict = sandbox.verdict("sh", "-c", "echo first; yes | head -c 20M; echo last; echo few >&2")
    assert (verdict["exit_code"], verdict["limits_hit"]) == (0, ["output"])
    assert (verdict["stdout_bytes"], verdict["stdout_truncated"]) == ((20 << 20) + 11, True)
    assert verdict["stdout"].startswith("first\ny\n") and verdict["stdout"].endswith("y\nlast\n")
    assert "bytes left out]" in verdict["stdout"] and len(verdict["stdout"]) <= 1 << 20
    assert (verdict["stderr"], verdict["stderr_truncated"]) == ("few\n", False)


def test_a_reader_that_stalls_does_not_hold_up_the_time_limit(sandbox):
    for seconds in time_limits(1):
        child = sandbox.runtime.spawn("sandbox", "--timeout", f"{seconds}s", "yes")
        if child.stdout.readline():
            break
    wait_until(lambda: not sandbox.runtime.ids(), "the sandbox to end")
    child.communicate()
    assert child.returncode == 124


def test_nor_does_a_terminal_that_stalls(sandbox):
    for seconds in time_limits(1):
        master, peer = pty.openpty()
        child = sandbox.runtime.spawn("sandbox", "--timeout", f"{seconds}s", "yes", stdout=peer)
        with open(master, "rb", buffering=0), open(peer, "wb", buffering=0):
            def has_written():
                return select.select([master], [], [], 0)[0]

            wait_until(lambda: has_written() or child.poll() is not None)
            wait_until(lambda: not sandbox.runtime.ids(), "the sandbox to end")
            if has_written():
                break
    child.communicate()


def test_a_reader_that_leaves_ends_the_writer(sandbox):
    child = sandbox.started("exec yes")
    child.stdout.close()
    assert child.wait() == 128 + signal.SIGPIPE


def test_output_that_cannot_be_written_is_a_failure(sandbox):
    with open("/dev/full", "w") as full:
        result = sandbox("echo", "lost", stdout=full)
    assert result.returncode == 125 and "No space left" in result.stderr


def test_children_end_with_the_command(anyones_sandbox):
    assert anyones_sandbox.sh("setsid sleep 600 & (sleep 600 &); echo done") == "done"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_everything_and_the_files_come_out(sandbox, folder, number):
    child = sandbox.started(f"trap '' INT TERM HUP; echo half >file; {BACKGROUND}",
                            "--output", folder,
                            preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    child.send_signal(number)
    assert child.wait() == 128 + number
    assert (folder / "file").read_text() == "half\n"


def test_a_signal_during_the_start_runs_nothing(sandbox):
    def signal_early():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        signal.raise_signal(signal.SIGTERM)

    verdict = sandbox.verdict("echo", "ran", preexec_fn=signal_early)
    assert (verdict["signal"], verdict["stdout"], verdict["wall_ms"]) == ("SIGTERM", "", 0)


@pytest.mark.in_vm
def test_a_killed_runcage_leaves_nothing(anyones_sandbox):
    child = anyones_sandbox.started(BACKGROUND, start_new_session=True)
    assert len(anyones_sandbox.runtime.ids()) == 1
    os.killpg(child.pid, signal.SIGKILL)
    child.communicate()


def test_a_kill_at_any_moment_of_the_start_leaves_nothing(sandbox):
    for turn in range(25):
        child = sandbox.runtime.spawn("sandbox", "sleep", "600")
        time.sleep(turn / 2000)
        child.kill()
        child.communicate()


def test_it_is_a_container_like_any_other(sandbox):
    child = sandbox.started(BACKGROUND)
    sandbox.runtime("kill", *sandbox.runtime.ids(), "TERM")
    assert child.wait() == 128 + signal.SIGTERM
    child = sandbox.started(BACKGROUND)
    sandbox.runtime("delete", "--force", *sandbox.runtime.ids())
    assert child.wait() == 128 + signal.SIGKILL


def test_a_terminal_gets_the_end_of_piped_input(sandbox):
    assert sandbox("--tty", "wc", "-l", input="a\nb\n").stdout.split()[-1] == "2"
    assert sandbox("--tty", "wc", "-c", input="abc").stdout.split()[-1] == "abc3"


def test_a_command_that_closes_its_output_runs_on(sandbox):
    verdict = sandbox.verdict("sh", "-c", "echo a; exec >&- <&-; sleep 0.1; echo b >&2; exit 4")
    assert (verdict["stdout"], verdict["stderr"], verdict["exit_code"]) == ("a\n", "b\n", 4)


def test_a_command_that_ends_is_not_timed_out_by_its_reader(sandbox):
    child = sandbox.started("echo; head -c 200K /dev/zero", "--timeout", "20s", text=False)
    wait_until(lambda: not sandbox.runtime.ids(), "the sandbox to end")
    assert (len(child.stdout.read()), child.wait()) == (200 << 10, 0)


def test_a_terminal(anyones_sandbox):
    terminal = UsersTerminal(anyones_sandbox.runtime, "sandbox", "--tty", "--timeout", "1m",
                             "bash", "--norc", size=(30, 100))
    terminal.expect("", b"$ ")
    terminal.expect(SIZE_NOW_AND_NEXT, b"30 100")
    terminal.resize(40, 120)
    terminal.expect("", b"40 120")
    terminal.expect("sh -c 'echo $((6 * 7)); exec sleep 600'\r", b"42\r\n")
    terminal.expect("\x03", b"$ ")
    terminal.write("exit 7\r")
    assert terminal.child.wait() == 7
    assert terminal.modes == terminal.first_modes
