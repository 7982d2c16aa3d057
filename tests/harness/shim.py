"""runcage's shim under a containerd, and a ttrpc client for what containerd would never send."""

import json
import os
import socket
import struct
import subprocess

from .engines import Containerd
from .host import BUILD, program, tool
from .process import TIMEOUT, wait_until
from .runtime import unique

SHIM = "io.containerd.runcage.v2"
# Keeps a random word in memory alone, and prints it at the start and on SIGUSR1.
REMEMBER = """word=$(head -c 8 /dev/urandom | xxd -p); n=0
    trap 'echo $((n += 1)) $word' USR1; trap 'echo bye; exit 7' TERM
    echo 0 $word; while :; do sleep 1000 & wait; kill $!; done"""


def shim_containerd(folder, version, image):
    """A containerd, "1.6" or "2", that runs runcage's shim and finds the fetched CRIU."""
    programs = (tool("containerd") if version == "2" else program("containerd")).parent
    path = [BUILD, programs, tool("criu").parent, os.environ["PATH"]]
    ctr = Containerd(folder, programs, {"PATH": ":".join(map(str, path))})
    ctr.runtime = SHIM
    ctr.load(image)
    return ctr


def annotated(**annotations):
    """The flags of `ctr run` for annotated(idle_pause="1s")."""
    return [f"--annotation=org.runcage.{key.replace('_', '-')}={value}"
            for key, value in annotations.items()]


class Task:
    """A task in the background, whose output goes to a file. Call it as `ctr tasks`."""

    def __init__(self, ctr, script, *flags, id=None):
        self.ctr = ctr
        self.id = id or unique("c")
        self.log = ctr.folder / f"{self.id}.log"
        self.bundle = ctr.folder / "state/io.containerd.runtime.v2.task/default" / self.id
        if script is not None:
            ctr(*ctr.run_args(self.id, ["--detach", f"--log-uri=file://{self.log}", *flags],
                              ["sh", "-c", script]))

    def __call__(self, command, *flags, **options):
        return self.ctr("tasks", command, *flags, self.id, **options)

    @property
    def pid(self):
        return self.ctr.pid(self.id)

    @property
    def status(self):
        return self.ctr.tasks().get(self.id, (0, None))[1]

    def wait_for(self, status):
        wait_until(lambda: self.status == status, f"{self.id} to be {status}")

    def wait_for_output(self, text):
        wait_until(lambda: text in self.log.read_text(), f"{text!r} from {self.id}")

    def sh(self, script, *flags, **options):
        return self.ctr.exec(self.id, script, *flags, **options)

    def assert_remembers(self):
        """For a task that runs REMEMBER."""
        self.wait_for_output("0 ")
        count, word = self.log.read_text().split()[-2:]
        self.sh("kill -USR1 1")
        self.wait_for_output(f"{int(count) + 1} {word}")

    def exit_status(self):
        """Waits for the end, and deletes the task."""
        with self.connect() as client:
            status = client.call("Wait", self.id).get(1, 0)
        self("delete")
        return status

    @property
    def root_mount(self):
        """For a Create by hand: shares this task's root."""
        return encode("bind", self.bundle / "rootfs", None, "rbind")

    def clone_bundle(self, folder, *argv, **annotations):
        """A bundle with this task's config and an empty root, for a Create by hand."""
        config = json.loads((self.bundle / "config.json").read_text())
        config["process"]["args"] = argv
        config["linux"]["cgroupsPath"] += f"-{folder.name}"
        config["annotations"] = annotations
        (folder / "rootfs").mkdir(parents=True)
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    def connect(self):
        return Client((self.bundle / "address").read_text().removeprefix("unix://"))

    @property
    def shim_pid(self):
        with self.connect() as client:
            return client.call("Connect", self.id)[1]


class Events:
    """What `ctr events` prints from now on."""

    def __init__(self, ctr, path):
        self.path = path
        with path.open("w") as output:
            self.process = subprocess.Popen(ctr.argv("events"), stdout=output, **ctr.options())
        wait_until(lambda: ctr("namespaces", "label", "default", f"mark={unique('m')}")
                   and path.read_text(), "the subscription")

    def of(self, id):
        """The task's events so far, each a topic without "/tasks/" and the JSON text."""
        rows = (line.partition(" /tasks/")[2].split(" ", 1)
                for line in self.path.read_text().splitlines() if f'"container_id":"{id}"' in line)
        return [(row[0], row[1]) for row in rows if len(row) == 2]

    def topics_until(self, id, last):
        wait_until(lambda: last in dict(self.of(id)), f"the event {last}")
        return [topic for topic, _ in self.of(id)]

    def close(self):
        self.process.kill()
        self.process.wait()


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def encode(*fields):
    """A protocol buffer whose fields are numbered from 1. None leaves one out; a list repeats."""
    message = b""
    for number, field in enumerate(fields, 1):
        for value in field if isinstance(field, list) else [field]:
            if isinstance(value, int):
                message += varint(number << 3) + varint(value)
            elif value is not None:
                value = value if isinstance(value, bytes) else os.fsencode(value)
                message += varint(number << 3 | 2) + varint(len(value)) + value
    return message


def decode(message):
    """Maps each field's number to its last value, an integer or bytes."""
    fields, rest = {}, iter(message)

    def number(first):
        return first if first < 128 else first & 127 | number(next(rest)) << 7

    for first in rest:
        key, value = number(first), number(next(rest))
        fields[key >> 3] = value if key & 7 == 0 else bytes(next(rest) for _ in range(value))
    return fields


def exec_request(id, name, *argv):
    """The fields of an Exec without streams."""
    process = json.dumps({"args": argv, "cwd": "/", "env": ["PATH=/bin"], "user": {}})
    return id, name, None, None, None, None, encode(None, process)


class CallFailed(Exception):
    def __init__(self, code, message):
        super().__init__(f"code {code}: {message}")
        self.code = code


class Client(socket.socket):
    """Connects to `path`, or takes over the descriptor of a connection."""

    def __init__(self, path=None, fileno=None):
        super().__init__(socket.AF_UNIX, fileno=fileno)
        self.settimeout(TIMEOUT)
        if path:
            self.connect(str(path))
        self.stream = -1

    def frame(self, payload, kind=1):
        self.stream += 2
        return struct.pack(">IIBB", len(payload), self.stream, kind, 0) + payload

    def request(self, method, *fields, service="containerd.task.v2.Task", timeout_ns=None):
        return self.frame(encode(service, method, encode(*fields), timeout_ns))

    def read(self, size):
        data = b""
        while len(data) < size:
            data += (more := self.recv(size - len(data)))
            assert more, "the shim closed the connection"
        return data

    def reply(self):
        """The next response's fields; its stream is left in `answered`."""
        size, self.answered, kind, _ = struct.unpack(">IIBB", self.read(10))
        assert kind == 2
        response = decode(self.read(size))
        status = decode(response[1])
        if status.get(1):
            raise CallFailed(status[1], status[2].decode())
        return decode(response.get(2, b""))

    def call(self, method, *fields, **options):
        self.sendall(self.request(method, *fields, **options))
        return self.reply()
