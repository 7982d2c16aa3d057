"""Standard streams, terminals, socket activation and readiness."""

import fcntl
import json
import os
import pty
import signal
import socket
import struct
import sys
import termios

import pytest

from harness import TIMEOUT, Terminal, execute, is_alive, wait_until

pytestmark = pytest.mark.not_in_vm

SEND_READY = ("import os, socket, time; s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); "
              "s.sendto(b'MAINPID=1\\nREADY=1', os.environ['NOTIFY_SOCKET']); time.sleep(1000)")


@pytest.mark.parametrize("user_namespace", [False, True])
def test_an_ordinary_user_opens_dev_stdout(oci, bundle, user_namespace):
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    if user_namespace:
        bundle.user_namespace()
    assert oci.sh(bundle, "echo hi >/dev/stdout") == "hi"


def test_the_hosts_null_device_is_left_alone(oci, bundle):
    before = os.stat("/dev/null")
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    assert oci.sh(bundle, "stat -L -c %d /dev/stdin") != str(before.st_dev)
    assert os.stat("/dev/null").st_uid == before.st_uid


def test_files_are_relayed_whole_in_order_and_out_of_reach(oci, bundle, tmp_path):
    data = os.urandom(3 << 20)
    (tmp_path / "in").write_bytes(data)
    bundle.sh("cat; echo 1 >&2; echo 2; echo 3 >&2; chmod 4777 /dev/stdin /dev/stdout")
    with open(tmp_path / "in") as source, open(tmp_path / "out", "w") as sink:
        oci.run(bundle, stdin=source, stdout=sink, stderr=sink)
    assert (tmp_path / "out").read_bytes() == data + b"1\n2\n3\n"
    assert [(tmp_path / name).stat().st_mode & 0o4000 for name in ("in", "out")] == [0, 0]


def test_a_terminal_with_input_from_a_file(oci, bundle, tmp_path):
    (tmp_path / "in").write_text("one\ntwo")
    bundle.process["terminal"] = True
    with open(tmp_path / "in") as source:
        assert "<7>" in oci.sh(bundle, 'test -t 0 && echo "<$(wc -c)>"', stdin=source)


def test_a_foreground_terminal_follows_the_callers(runtime, bundle):
    def resize(rows, columns):
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    master, peer = pty.openpty()
    terminal, modes = Terminal(master), termios.tcgetattr(peer)
    resize(30, 90)
    bundle.process["terminal"] = True
    bundle.sh("trap 'stty size' WINCH; trap 'exit 5' INT; stty size; while :; do sleep 0.05; done")
    run = runtime.spawn("run", "-b", bundle.save(), "tty", stdin=peer, stdout=peer, stderr=peer)
    terminal.read_until("30 90\n")
    resize(50, 120)
    run.send_signal(signal.SIGWINCH)
    terminal.read_until("50 120\n")
    terminal.write("\x03")
    assert run.wait() == 5
    assert termios.tcgetattr(peer) == modes


def test_a_terminal_is_hung_up_when_nobody_takes_its_output(runtime, bundle):
    bundle.process["terminal"] = True
    run = runtime.spawn("run", "-b", bundle.sh("while echo more; do :; done; exit 7").save(), "a")
    assert run.stdout.readline() == "more\n"
    run.stdout.close()
    assert run.wait(TIMEOUT) == 7
    runtime.assert_clean()


@pytest.mark.parametrize("terminal", [False, True])
def test_output_that_cannot_be_written_gets_a_warning(oci, bundle, tmp_path, terminal):
    bundle.sh("echo text").process["terminal"] = terminal
    with (tmp_path / "out").open("w") as file, open("/dev/full", "w") as full:
        assert oci.run(bundle, stdout=file).stderr == ""
        assert "output was lost: write to standard output: No space left" in oci.run(
            bundle, stdout=full, check=False).stderr


def test_a_full_output_that_does_not_block_is_waited_for(oci, bundle):
    def waiting():
        return struct.unpack("i", fcntl.ioctl(reader, termios.FIONREAD, bytes(4)))[0]

    bundle.config["annotations"] = {"large": "x" * (4 << 20)}
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    explain = oci.spawn("explain", "--json", "-b", bundle.save(), stdout=writer)
    os.close(writer)
    wait_until(waiting, "the first output")
    os.set_blocking(reader, True)
    with open(reader) as output:
        assert json.load(output)["annotations"] == bundle.config["annotations"]
    assert explain.wait(TIMEOUT) == 0


def test_the_console_socket_gets_the_terminal(runtime, bundle, console):
    bundle.process.update(terminal=True, consoleSize={"height": 24, "width": 81})
    bundle.process["user"] = {"uid": 1000, "gid": 1000}
    bundle.sh("stty size; stat -c %u $(tty); read line; echo got $line")
    assert "--console-socket" in runtime.refuses(bundle, "--detach")
    runtime.start(bundle, "--console-socket", console.path)
    terminal = console.accept()
    terminal.read_until("24 81\n1000\n")
    terminal.write("it\n")
    terminal.read_until("got it")


def test_socket_activation(runtime, bundle, tmp_path):
    (tmp_path / "passed").write_text("content")
    bundle.sh("echo $LISTEN_FDS $LISTEN_PID $LISTEN_FDNAMES; cat <&3")
    launcher = f'LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=web exec "$@" 3<{tmp_path}/passed'
    result = execute("sh", "-c", launcher, "sh", *runtime.argv("run", "-b", bundle.save(), "a"))
    assert result.stdout == "1 1 web\ncontent"


@pytest.mark.parametrize("detach", [False, True])
def test_readiness_is_passed_on(runtime, host_bundle, tmp_path, detach):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(TIMEOUT)
        host_bundle.args(sys.executable, "-c", SEND_READY)
        run = runtime.spawn("run", f"--detach={str(detach).lower()}", "-b", host_bundle.save(),
                            "service", env={"NOTIFY_SOCKET": str(tmp_path / "notify")})
        message = manager.recv(100).decode()
    main = int(runtime("list").stdout.splitlines()[1].split()[1]) if detach else run.pid
    assert message == f"READY=1\nMAINPID={main}\n"
    if detach:
        assert wait_until(lambda: run.poll() is not None) and run.returncode == 0


@pytest.mark.parametrize("terminal", [False, True])
def test_signals_are_forwarded_while_nobody_reads_the_output(oci, bundle, terminal):
    def waiting():
        return struct.unpack("i", fcntl.ioctl(reader, termios.FIONREAD, bytes(4)))[0]

    bundle.process["terminal"] = terminal
    bundle.sh("trap 'exit 9' 64; yes & wait")
    reader, writer = socket.socketpair()
    with reader, writer:
        writer.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        run = oci.spawn("run", "-b", bundle.save(), "a", stdout=writer)
        wait_until(waiting, "the first output")
        init = json.loads(oci("state", "a").stdout)["pid"]
        run.send_signal(signal.SIGRTMAX)  # which also ends the waits of runcage's own writes
        wait_until(lambda: not is_alive(init), "its end")
    assert run.wait(TIMEOUT) == 9
