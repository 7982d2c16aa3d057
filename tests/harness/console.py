"""Terminals, and the engine's end of --console-socket and other sockets that carry descriptors."""

import errno
import fcntl
import os
import pty
import select
import socket
import struct
import termios
import time

from .process import TIMEOUT


def receive_fds(listener):
    """Accepts one connection, and returns the bytes and descriptors of its first message."""
    connection, _ = listener.accept()
    with connection:
        connection.settimeout(TIMEOUT)
        data, fds, _, _ = socket.recv_fds(connection, 1 << 16, 8)
    return data, fds


class Terminal:
    """The master side of a terminal. `text` is all that was read, with plain line ends."""

    def __init__(self, fd):
        self.fd = fd
        self.received = b""

    @property
    def text(self):
        return self.received.decode(errors="replace").replace("\r\n", "\n")

    def write(self, text):
        os.write(self.fd, text.encode())

    def read_until(self, expected):
        deadline = time.monotonic() + TIMEOUT
        while expected not in self.text:
            assert self._read(deadline), f"the terminal closed before {expected!r}: {self.text!r}"
        return self.text

    def read_all(self):
        deadline = time.monotonic() + TIMEOUT
        while self._read(deadline):
            pass
        return self.text

    def _read(self, deadline):
        ready, _, _ = select.select([self.fd], [], [], max(0, deadline - time.monotonic()))
        assert ready, f"the terminal fell silent after {self.text!r}"
        try:
            data = os.read(self.fd, 4096)
        except OSError as error:
            if error.errno != errno.EIO:  # how a master reads the end of file
                raise
            return False
        self.received += data
        return bool(data)


# For a shell. A key may overtake a resize, and readline may write the old size back at a prompt.
SIZE_NOW_AND_NEXT = ('now=$(stty size); echo $TERM $now; '
                     'while [ "$(stty size)" = "$now" ]; do sleep 0.05; done; stty size\r')


class UsersTerminal(Terminal):
    """Runs the runtime as a shell would: with a new terminal as its controlling one."""

    def __init__(self, runtime, *arguments, size):
        master, peer = pty.openpty()
        super().__init__(master)
        self.resize(*size)
        self.first_modes = termios.tcgetattr(peer)
        self.child = runtime.spawn(
            *arguments, stdin=peer, stdout=peer, stderr=peer, start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))
        os.close(peer)

    @property
    def modes(self):
        return termios.tcgetattr(self.fd)

    def resize(self, rows, columns):
        fcntl.ioctl(self.fd, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, typed, expected):
        """Types, waits for exactly these bytes, and forgets what was read."""
        self.write(typed)
        deadline = time.monotonic() + TIMEOUT
        while expected not in self.received:
            assert self._read(deadline), f"the terminal closed before {expected!r}: {self.text!r}"
        self.received = b""


class ConsoleSocket:
    """Listens at `path`. Call accept() once the runtime has been given that path."""

    def __init__(self, path):
        self.path = path
        self.terminals = []
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.settimeout(TIMEOUT)
        self.listener.bind(str(path))
        self.listener.listen()
        path.chmod(0o666)

    def accept(self):
        _, (fd,) = receive_fds(self.listener)
        self.terminals.append(Terminal(fd))
        return self.terminals[-1]

    def close(self):
        self.listener.close()
        for terminal in self.terminals:
            os.close(terminal.fd)
