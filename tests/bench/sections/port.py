"""A download, and a short request, through `session forward`"""

import os
import signal
import socket
import subprocess
import time
from functools import partial

from bench import WALL, Bench, Sample, Target
from harness import program
from harness.ports import Forward
from harness.sessions import Session

# /N is N MiB.
SERVER = """
import os, socket
listener = socket.create_server(("127.0.0.1", 8000))
if os.fork() == 0:
    mebibyte = os.urandom(1 << 20)
    while True:
        with listener.accept()[0] as peer:
            size = int(peer.recv(9999).split()[1][1:])
            peer.sendall(b"HTTP/1.0 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n" % (size << 20))
            for _ in range(size):
                peer.sendall(mebibyte)
"""


def request(port: int) -> Sample:
    start = time.perf_counter()
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(b"GET /0 HTTP/1.0\r\n\r\n")
        assert server.recv(99).startswith(b"HTTP/1.0 200")
    return {WALL: (time.perf_counter() - start) * 1000}


def run(bench: Bench) -> None:
    direct = subprocess.Popen([program("python3"), "-c", SERVER], start_new_session=True)
    bench.cleanup.callback(os.killpg, direct.pid, signal.SIGKILL)
    assert direct.wait() == 0
    bench.runcage("session", "open", "web")
    bench.runcage("session", "exec", "web", "--", "python3", "-c", SERVER)
    ports = {"runcage": Forward(Session(bench.runcage, "web", None), "0:8000").port, "direct": 8000}

    bench.compare(
        "curl of 1 GiB from a server in a session, and from the same on the host's loopback",
        {name: partial(bench.timed, program("curl"), "-fso", "/dev/null", "--noproxy", "*",
                       f"127.0.0.1:{port}/1024") for name, port in ports.items()},
        [Target(WALL, "direct", 2)], rounds=10)
    bench.compare("A new connection, a request and its answer",
                  {name: partial(request, port) for name, port in ports.items()}, rounds=100)
