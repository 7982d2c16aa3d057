"""`runcage serve` on a free port, and a plain client of it."""

import base64
import contextlib
import http.client
import json
import os
import secrets
import signal
import socket
import struct
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from .process import TIMEOUT, wait_until
from .runtime import unique


def new_key():
    return f"e2b_{secrets.token_hex(20)}"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def envelope(message):
    text = json.dumps(message).encode()
    return struct.pack(">BI", 0, len(text)) + text


def read_envelope(stream):
    _, size = struct.unpack(">BI", stream.read(5))
    return json.loads(stream.read(size))


class Answer:
    def __init__(self, response):
        self.status, self.headers, self.body = response.status, response.headers, response.read()

    @property
    def json(self):
        return json.loads(self.body)

    def expect(self, *statuses):
        assert self.status in statuses, self.body
        return self


class Server:
    """Call it as server("POST", "/sandboxes", {...}). The first of `keys` is sent by default."""

    def __init__(self, runtime, *options, templates=None, keys=None, port=0, tls=None):
        self.runtime, self.port, self.tls = runtime, port, tls
        self.keys = keys or [new_key(), new_key()]
        self.folder = runtime.folder / unique("server")
        (self.folder / "templates").mkdir(parents=True)
        (self.folder / "keys").write_text("".join(f"{key}\n" for key in self.keys))
        for name, template in (templates or {}).items():
            (self.folder / f"templates/{name}.json").write_text(json.dumps(template, default=str))
        self.options = ["--keys", self.folder / "keys", "--templates", self.folder / "templates",
                        *options]
        self.log = self.folder / "log"
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = self.runtime.spawn("serve", "--listen", self.port, *self.options,
                                              stderr=log)
        line = self.process.stdout.readline()
        assert line.startswith("listening on "), self.log.read_text()
        self.url = line.split()[-1]
        self.port = urlsplit(self.url).port

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        status = self.process.wait(TIMEOUT)
        wait_until(lambda: not self.is_listening(), "the front to end")
        return status

    def is_listening(self):
        with contextlib.suppress(ConnectionError), self.connect():
            return True
        return False

    def children(self, name):
        pid = self.process.pid
        found = []
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if Path(f"/proc/{child}/comm").read_text() == f"{name}\n":
                    found.append(int(child))
        return found

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), TIMEOUT)

    def open(self, method, path, body=None, key=0, headers=None):
        """Returns the response, unread. `key` is the number of one, a text, or None."""
        key = self.keys[key] if isinstance(key, int) else key
        connection = (http.client.HTTPSConnection("localhost", self.port, context=self.tls,
                                                  timeout=TIMEOUT) if self.tls
                      else http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT))
        fields = {"Connection": "close", **({"X-API-Key": key} if key else {}), **(headers or {})}
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body,
                           fields)
        return connection.getresponse()

    def __call__(self, *args, **options):
        with self.open(*args, **options) as response:
            return Answer(response)

    def create(self, template="base", key=0, **wishes):
        made = self("POST", "/v2/sandboxes", {"templateID": template, **wishes}, key)
        return Sandbox(self, made.expect(201).json, key)

    def ids(self, key=0):
        return {each["sandboxID"]
                for each in self("GET", "/v2/sandboxes", key=key).expect(200).json}

    def environment(self):
        return {**os.environ, "E2B_API_URL": self.url, "E2B_SANDBOX_URL": self.url,
                "E2B_API_KEY": self.keys[0]}

    def close(self):
        """Whatever a test has done, no secret is in the log, and all can be removed."""
        if self.process.poll() is not None:
            self.start()
        for key in range(len(self.keys)):
            own = {"key": key, "headers": {"Runcage-Forwarded": "request"}}
            for each in self("GET", "/v2/sandboxes?limit=5000", **own).json or []:
                self("DELETE", f"/sandboxes/{each['sandboxID']}", **own)
            for each in self("GET", "/snapshots", **own).json or []:
                self("DELETE", f"/templates/{each['snapshotID']}", **own).expect(204)
        assert self.stop() == 0, self.log.read_text()
        assert "e2b_" not in self.log.read_text() and "rct_" not in self.log.read_text()


class Sandbox:
    """Call it as the server, for a request to the sandbox itself with its access token."""

    def __init__(self, server, made, key=0):
        self.server, self.id, self.key = server, made["sandboxID"], key
        self.token, self.traffic_token = made["envdAccessToken"], made["trafficAccessToken"]

    def through(self, server):
        return Sandbox(server, {"sandboxID": self.id, "envdAccessToken": self.token,
                                "trafficAccessToken": self.traffic_token}, self.key)

    def open(self, method, path, body=None, port=49983, headers=None):
        return self.server.open(method, path, body, None, {
            "E2b-Sandbox-Id": self.id, "E2b-Sandbox-Port": port, "X-Access-Token": self.token,
            **(headers or {})})

    def __call__(self, *args, **options):
        with self.open(*args, **options) as response:
            return Answer(response)

    def control(self, method, path="", body=None):
        return self.server(method, f"/sandboxes/{self.id}{path}", body, self.key)

    def start(self, script, **more):
        """Returns the stream of events, and the pid."""
        stream = self.open("POST", "/process.Process/Start", envelope(
            {"process": {"cmd": "sh", "args": ["-c", script]}, "stdin": False, **more}))
        first = read_envelope(stream)
        assert "event" in first, first
        return stream, first["event"]["start"]["pid"]

    def sh(self, script):
        """Both streams of a script that has to succeed."""
        output = b""
        with self.start(script)[0] as stream:
            while "end" not in (event := read_envelope(stream)["event"]):
                output += b"".join(map(base64.b64decode, event.get("data", {}).values()))
        assert event["end"]["exitCode"] == 0, output
        return output.decode().rstrip("\n")

    def events(self, code, **more):
        answer = self("POST", "/execute", {"code": code, **more}, port=49999).expect(200)
        return [json.loads(line) for line in answer.body.splitlines()]

    def value(self, code, **more):
        events = self.events(code, **more)
        assert not [each for each in events if each["type"] in ("error", "stderr")], events
        return next((each["text"] for each in events if each.get("is_main_result")), None)

    def write(self, path, content):
        return self("POST", f"/files?path={quote(path)}", content)

    def read(self, path):
        return self("GET", f"/files?path={quote(path)}").expect(200).body

    @property
    def status(self):
        """As `runcage session list` has it."""
        listed = json.loads(self.server.runtime("session", "list", "--json").stdout)
        return next((each["status"] for each in listed if each["id"] == self.id), None)


@pytest.fixture
def serve(runtime):
    """Starts servers. Once their sandboxes are deleted through them, nothing may be left."""
    servers = []

    def serve(*options, using=runtime, **more):
        servers.append(Server(using, *options, **more))
        return servers[-1]

    yield serve
    for server in servers:
        server.close()
    runtime.assert_clean()
