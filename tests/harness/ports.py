"""`session forward` in the background."""

import re
import signal
import socket

from .process import TIMEOUT


class Forward:
    """Has a host port for each rule once it is made. The runtime's clean-up ends it."""

    def __init__(self, session, *rules):
        self.process = session.runtime.spawn(
            "session", "forward", session.id, *rules,
            # A suite that a shell has put in the background ignores it.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
        self.lines = [self.process.stdout.readline() for _ in rules]
        assert all(self.lines), self.process.stderr.read()
        found = [re.fullmatch(r"\[?(.*?)\]?:(\d+) -> \d+\n", line) for line in self.lines]
        self.addresses = [(match[1], int(match[2])) for match in found]
        self.port = self.addresses[0][1]

    def connect(self, number=0):
        return socket.create_connection(self.addresses[number], TIMEOUT)

    def wait(self):
        """Returns its exit status and its warnings."""
        warnings = self.process.communicate(timeout=TIMEOUT)[1]
        return self.process.returncode, warnings

    def stop(self):
        self.process.terminate()
        return self.wait()
