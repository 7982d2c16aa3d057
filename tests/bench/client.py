"""A client of `runcage serve` on one lasting connection, light enough not to show in a figure."""

import json
import socket
from typing import Any

CODE_PORT, FILES_PORT = 49999, 49983
BLOCK_BYTES = 1 << 20
PATIENCE_SECONDS = 600

# As the server describes a new one.
Sandbox = dict[str, Any]


class Refused(Exception):
    """The answer is not the one that was asked for."""


def fields_for(sandbox: Sandbox, port: int) -> str:
    return (f"E2b-Sandbox-Id: {sandbox['sandboxID']}\r\nE2b-Sandbox-Port: {port}\r\n"
            f"X-Access-Token: {sandbox['envdAccessToken']}\r\n")


class Client:
    def __init__(self, port: int, key: str = "") -> None:
        self.key_field = f"X-API-Key: {key}\r\n"
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")

    def close(self) -> None:
        self.stream.close()
        self.socket.close()

    def send(self, line: str, fields: str, size: int, body: bytes = b"") -> None:
        head = f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\n{fields}Content-Length: {size}\r\n\r\n"
        self.socket.sendall(head.encode() + body)

    def receive_head(self) -> int | None:
        """Returns the size of the body, or None if it comes in chunks."""
        status, size = self.stream.readline(), 0
        is_chunked = False
        while (field := self.stream.readline().lower()).strip():
            is_chunked |= field.startswith(b"transfer-encoding:")
            if field.startswith(b"content-length:"):
                size = int(field.split()[1])
        if not status.startswith(b"HTTP/1.1 2"):
            raise Refused(status, self.stream.read(size))
        return None if is_chunked else size

    def receive(self) -> bytes:
        if (size := self.receive_head()) is not None:
            return self.stream.read(size)
        body = b""
        while size := int(self.stream.readline(), 16):
            body += self.stream.read(size + 2)[:-2]
        self.stream.readline()
        return body

    def ask(self, line: str, fields: str, message: object = None) -> bytes:
        body = b"" if message is None else json.dumps(message).encode()
        self.send(line, fields, len(body), body)
        return self.receive()

    def create(self, template: str) -> Sandbox:
        wishes = {"templateID": template, "timeout": 3600}
        return dict(json.loads(self.ask("POST /sandboxes", self.key_field, wishes)))

    def kill(self, sandbox: Sandbox) -> None:
        self.ask(f"DELETE /sandboxes/{sandbox['sandboxID']}", self.key_field)

    def run(self, sandbox: Sandbox, code: str, value: str) -> None:
        events = self.ask("POST /execute", fields_for(sandbox, CODE_PORT), {"code": code})
        if f'"text":"{value}"'.encode() not in events or b"end_of_execution" not in events:
            raise Refused(events)

    def upload(self, sandbox: Sandbox, path: str, block: bytes, count: int) -> None:
        self.send(f"POST /files?path={path}", fields_for(sandbox, FILES_PORT), len(block) * count)
        for _ in range(count):
            self.socket.sendall(block)
        self.receive()

    def download(self, sandbox: Sandbox, path: str) -> int:
        """Keeps none of it, and returns how many bytes came."""
        self.send(f"GET /files?path={path}", fields_for(sandbox, FILES_PORT), 0)
        size, received, room = self.receive_head() or 0, 0, memoryview(bytearray(BLOCK_BYTES))
        while received < size and (count := self.stream.readinto(room[:size - received])):
            received += count
        return received
