"""`session exec --tty`."""

import fcntl
import os
import pty
import struct
import termios

import pytest

pytestmark = pytest.mark.usefixtures("tier")


@pytest.mark.parametrize("options", [[], ["--user", "nobody"]], ids=["one user", "root inside"])
def test_a_terminal(open_session, options):
    session = open_session(*options)
    master, peer = pty.openpty()
    seen = bytearray()

    def resize(rows, columns):
        fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(typed, text):
        os.write(master, typed)
        while text not in seen:
            seen.extend(os.read(master, 4096))
        seen.clear()

    resize(30, 100)
    before = termios.tcgetattr(peer)
    child = session.runtime.spawn(
        "session", "exec", session.id, "--tty", "--timeout", "1m", "--", "bash", "--norc",
        stdin=peer, stdout=peer, stderr=peer, start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))
    os.close(peer)
    expect(b"", b"$ ")
    assert not termios.tcgetattr(master)[3] & (termios.ICANON | termios.ISIG)
    expect(b"echo $TERM $(stty size)\r", b"xterm-256color 30 100")
    resize(40, 120)
    expect(b"stty size\r", b"40 120")
    expect(b"sh -c 'echo $((6 * 7)); exec sleep 600'\r", b"42\r\n")
    expect(b"\x03", b"$ ")
    os.write(master, b"exit 7\r")
    assert child.wait() == 7
    assert termios.tcgetattr(master) == before
    assert session.sh("tty || true") == "not a tty"
