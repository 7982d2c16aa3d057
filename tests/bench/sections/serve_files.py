"""A file of 1 GiB, up and down through `runcage serve`"""

import contextlib
import os
import socket
import subprocess
import sys
from functools import partial
from pathlib import Path

from bench import WALL, Bench, Sample, Target
from bench.client import BLOCK_BYTES, Client, Sandbox
from bench.footprint import PSS, peak
from bench.serving import Serving, timed

BLOCKS = 1024
UP, DOWN = "up, MiB a second", "down, MiB a second"
# One process that does the least: it writes and syncs what it reads, or calls sendfile().
PLAIN_SERVER = """
import os, socket, sys
listener, room = socket.socket(fileno=int(sys.argv[1])), memoryview(bytearray(256 << 10))
while True:
    with listener.accept()[0] as peer, peer.makefile("rb") as stream:
        head = b"".join(iter(stream.readline, b"\\r\\n")).split()
        path, left = head[1].partition(b"=")[2], int(head[-1])
        with open(path, "wb" if left else "rb", buffering=0) as file:
            if left:
                while left:
                    left -= file.write(room[:stream.readinto(room[:left])])
                os.fsync(file.fileno())
                peer.sendall(b"HTTP/1.1 200 OK\\r\\n\\r\\n")
            else:
                peer.sendall(b"HTTP/1.1 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n"
                             % os.path.getsize(path))
                peer.sendfile(file)
"""


def start_plain_server(bench: Bench) -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        fd = listener.fileno()
        process = subprocess.Popen([sys.executable, "-c", PLAIN_SERVER, str(fd)], pass_fds=[fd])
        bench.cleanup.enter_context(process)
        bench.cleanup.callback(process.kill)
        return int(listener.getsockname()[1])


def up_and_down(port: int, sandbox: Sandbox, path: str) -> Sample:
    block, sizes = os.urandom(BLOCK_BYTES), []
    with contextlib.closing(Client(port)) as client:
        up = timed(partial(client.upload, sandbox, path, block, BLOCKS))
    with contextlib.closing(Client(port)) as client:
        down = timed(lambda: sizes.append(client.download(sandbox, path)))
    assert sizes == [BLOCKS * BLOCK_BYTES]
    return {UP: BLOCKS * 1000 / up[WALL], DOWN: BLOCKS * 1000 / down[WALL]}


def compare(bench: Bench, serving: Serving, plain_port: int, storage: str, folder: Path) -> None:
    client = bench.cleanup.enter_context(serving.connect())
    sandbox = client.create(storage)
    serving.wait_until_full()

    def through_server() -> Sample:
        with peak(serving.broker) as most:
            speeds = up_and_down(serving.server.port, sandbox, "file")
        client.run(sandbox, "import os; os.remove('file'); 0", "0")
        return {**speeds, PSS: most[PSS]}

    def plainly() -> Sample:
        speeds = up_and_down(plain_port, sandbox, str(folder / "file"))
        (folder / "file").unlink()
        return speeds

    bench.compare(f"In {storage} storage, beside a plain server with the same on the host",
                  {"runcage": through_server, "plain": plainly},
                  [Target(way, "plain", at_least=0.5) for way in (UP, DOWN)], rounds=7)
    client.kill(sandbox)


def run(bench: Bench) -> None:
    # Room for the file in the page cache, as the plain server has.
    roomy = {"pool": 1, "memory": "3G", "disk": "2G", "idlePause": "1h"}
    serving = Serving(bench, disk=roomy, memory={**roomy, "storage": "memory"})
    plain_port = start_plain_server(bench)
    compare(bench, serving, plain_port, "disk", bench.folder)
    compare(bench, serving, plain_port, "memory", bench.runcage.root.parent)
