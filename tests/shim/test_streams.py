"""Input, output, terminals and loggers."""

import fcntl
import hashlib
import os
import struct
import subprocess
import termios

from harness import TIMEOUT, execute, wait_until
from harness.shim import Task

NUMBERS = "".join(f"{n}\n" for n in range(1, 300001))
LOGGER = """#!/bin/sh
echo "$CONTAINER_NAMESPACE $CONTAINER_ID $*" >"$2.about"
exec 5>&-
cat <&4 >"$2.err" &
cat <&3 >"$2.out"
wait
"""


def test_no_output_is_lost(ctr):
    for _ in range(5):
        assert ctr.sh("echo at once") == "at once"
    assert ctr.run(command=["seq", "300000"]).stdout == NUMBERS
    assert Task(ctr, "sleep infinity").sh("seq 300000") + "\n" == NUMBERS


def test_input_arrives_and_ends(ctr):
    digest = hashlib.md5(NUMBERS.encode()).hexdigest()
    assert ctr.sh("md5sum", input=NUMBERS).split()[0] == digest
    assert Task(ctr, "sleep infinity").sh("md5sum", input=NUMBERS).split()[0] == digest


def test_a_process_gets_no_descriptor_of_a_file_on_the_host(ctr2):
    task = Task(ctr2, "readlink /proc/1/fd/1; readlink /proc/1/fd/2; ls /proc/1/fd; true")
    assert task.exit_status() == 0
    assert [line[:5] for line in task.log.read_text().split()] == ["pipe:", "pipe:", "0", "1", "2"]


def drive_terminal(terminal, client):
    def has_size(size):
        terminal.write("echo size $(stty size) $((mark += 1)).\n")
        marks.append(len(marks) + 1)
        return f"size {size} {marks[-1]}." in terminal.read_until(f" {marks[-1]}.")

    def follows_a_change():
        """ctr sends the first size before it listens for changes, and so may miss one."""
        for rows in 24, 25:
            fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, struct.pack("HHHH", rows, 77, 0, 0))
        return any(has_size("25 77") for _ in range(20))

    marks = []
    terminal.read_until("# ")
    wait_until(lambda: has_size("40 100"), "the first size")
    wait_until(follows_a_change, "the new size")
    terminal.write("echo last $((6 * 7)); exit 4\n")
    terminal.read_until("last 42")
    assert client.wait(TIMEOUT) == 4


def test_terminals_and_their_size(ctr):
    with ctr.on_terminal(*ctr.run_args("interactive", ["--rm", "--tty"], ["sh"])) as session:
        drive_terminal(*session)
    task = Task(ctr, "sleep infinity")
    with ctr.on_terminal("tasks", "exec", "--tty", "--exec-id=e", task.id, "sh") as session:
        drive_terminal(*session)


def test_a_file_is_complete_when_the_task_has_stopped(ctr, tmp_path):
    log = tmp_path / "new folder/log"
    for _ in range(2):
        ctr.run(f"--log-uri={log.as_uri()}", command=["sh", "-c", "seq 300000"])
    assert log.read_text() == NUMBERS * 2


def test_a_log_that_cannot_be_written_is_reported(ctr2):
    Task(ctr2, "echo lost", "--log-uri=file:///dev/full")
    wait_until(lambda: "cannot be written: No space left" in ctr2.daemon.log.read_text())


def test_a_logger_gets_both_streams(ctr, tmp_path):
    logger, log = tmp_path / "logger", tmp_path / "log"
    logger.write_text(LOGGER)
    logger.chmod(0o755)
    ctr(*ctr.run_args("logged", ["--rm", f"--log-uri=binary://{logger}?--to={log}"],
                      ["sh", "-c", "seq 300000; echo oops >&2"]))
    assert log.with_suffix(".about").read_text() == f"default logged --to {log}\n"
    assert log.with_suffix(".out").read_text() == NUMBERS
    assert log.with_suffix(".err").read_text() == "oops\n"
    assert "start the logger /missing" in ctr.fails(
        *ctr.run_args("unlogged", ["--rm", "--log-uri=binary:///missing"], ["true"]))


def test_a_logger_of_the_second_kind_has_to_say_that_it_is_ready(ctr2, tmp_path):
    logger, log = tmp_path / "logger", tmp_path / "log"
    logger.touch(0o755)
    run = ctr2.run_args("logged", ["--rm", f"--log-uri=binary-v2://{logger}?--to={log}"],
                        ["echo", "hello"])
    logger.write_text(LOGGER)
    assert "before it was ready" in ctr2.fails(*run)
    ctr2.clear()
    logger.write_text(LOGGER.replace("exec 5>&-", "printf x >&5"))
    ctr2(*run)
    assert log.with_suffix(".out").read_text() == "hello\n"


def test_a_reader_that_stalls_holds_up_only_its_own_stream(ctr2):
    client = subprocess.Popen(ctr2.argv(*ctr2.run_args("stalled", ["--rm"], ["seq", "300000"])),
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **ctr2.options())
    with client:
        task = Task(ctr2, None, id="stalled")
        task.wait_for("RUNNING")
        wait_until(lambda: "pipe_write" in task.sh("cat /proc/1/wchan"), "the pipes to fill")
        assert task.sh("echo answered") == "answered"
        assert client.stdout.read().decode() == NUMBERS
    assert client.returncode == 0


def test_output_waits_for_a_reader_that_comes_after_the_exit(ctr2, tmp_path):
    os.mkfifo(fifo := tmp_path / "out")
    first_reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    task = Task(ctr2, "until [ -e /tmp/go ]; do sleep 0.05; done; echo last words",
                f"--log-uri=fifo://{fifo}")
    os.close(first_reader)
    task.sh("touch /tmp/go", check=False)
    task.wait_for("STOPPED")
    assert "inotify" not in execute("ls", "-l", f"/proc/{task.shim_pid}/fd", check=False).stdout
    assert subprocess.check_output(["cat", fifo], timeout=TIMEOUT) == b"last words\n"
