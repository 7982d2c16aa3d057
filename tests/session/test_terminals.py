"""`session exec --tty`."""

import termios

import pytest

from harness.console import SIZE_NOW_AND_NEXT, UsersTerminal

pytestmark = pytest.mark.usefixtures("tier")


@pytest.mark.parametrize("options", [[], ["--user", "nobody"]], ids=["one user", "root inside"])
def test_a_terminal(open_session, options):
    session = open_session(*options)
    terminal = UsersTerminal(session.runtime, "session", "exec", session.id, "--tty",
                             "--timeout", "1m", "--", "bash", "--norc", size=(30, 100))
    terminal.expect("", b"$ ")
    assert not terminal.modes[3] & (termios.ICANON | termios.ISIG)
    terminal.expect(SIZE_NOW_AND_NEXT, b"xterm-256color 30 100")
    terminal.resize(40, 120)
    terminal.expect("", b"40 120")
    terminal.expect("sh -c 'echo $((6 * 7)); exec sleep 600'\r", b"42\r\n")
    terminal.expect("\x03", b"$ ")
    terminal.write("exit 7\r")
    assert terminal.child.wait() == 7
    assert terminal.modes == terminal.first_modes
    assert session.sh("tty || true") == "not a tty"
