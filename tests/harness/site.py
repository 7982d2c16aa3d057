"""Somewhere for egress to go: DNS, web and echo servers in a network namespace inside the box."""

import contextlib
import http.server
import json
import subprocess
import sys
import threading
from pathlib import Path

from .host import program
from .process import TIMEOUT, execute
from .runtime import unique

CERTIFIED = "DNS:allowed.test,DNS:other.test,DNS:*.wild.test"


class Site:
    """At SUBNET.200, on a link to the box or on one of the box's bridges. See site_server.py.

    `box` is what to put before a command for it to run in another box than the tests'.
    """

    def __init__(self, folder, subnet="10.77.0", bridge=None, box=()):
        self.folder, self.name, self.box = folder, unique("site"), box
        self.address, self.range = f"{subnet}.200", f"{subnet}.0/24"
        self.namespace = Path("/run/netns") / self.name
        self.www, self.public = folder / "www", folder / "public"
        for path in self.www, self.public:
            path.mkdir(parents=True)
        (self.www / "hello").write_text("hello\n")
        (folder / "seen").touch()
        execute(program("openssl"), "req", "-x509", "-newkey", "ed25519", "-nodes", "-days", 2,
                "-subj", "/CN=site", "-addext", f"subjectAltName={CERTIFIED}",
                "-keyout", folder / "key.pem", "-out", self.public / "certificate.pem")
        execute(*self.box, "ip", "-batch", "-", input=f"""
            netns add {self.name}
            link add {self.name} type veth peer name eth0 netns {self.name}
            {f"link set {self.name} master {bridge}" if bridge
             else f"address add {subnet}.1/24 dev {self.name}"}
            link set {self.name} up\n""")
        execute(*self.box, "ip", "-netns", self.name, "-batch", "-", input=f"""
            address add {self.address}/24 dev eth0
            link set lo up
            link set eth0 up\n""")
        self.server = subprocess.Popen(
            [*self.enter(), sys.executable, "-I", Path(__file__).with_name("site_server.py"),
             self.address, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.server.stdout.readline() == b"ready\n"

    def enter(self):
        """What to put before a command, for it to reach the servers over loopback."""
        return [*self.box, "nsenter", f"--net={self.namespace}"]

    @contextlib.contextmanager
    def as_resolver(self):
        """Makes it the box's DNS server, with a search domain that egress must not use."""
        files = {"resolv.conf": f"nameserver {self.address}\nsearch corp.test\noptions ndots:5\n",
                 "hosts": f"127.0.0.1 localhost\n{self.address} listed.test\n"}
        with contextlib.ExitStack() as mounts:
            for name, text in files.items():
                (self.folder / name).write_text(text)
                execute("mount", "--bind", self.folder / name, f"/etc/{name}")
                mounts.callback(execute, "umount", "--lazy", f"/etc/{name}")
            yield self

    def seen(self, kind, field="what"):
        """The names asked for by "dns", "tls" or "http", each "head", or what "echo" got."""
        notes = map(json.loads, (self.folder / "seen").read_text().splitlines())
        return [note[field] for note in notes if note["kind"] == kind]

    def forget(self):
        (self.folder / "seen").write_text("")

    def close(self):
        self.server.stdin.close()
        self.server.wait(TIMEOUT)
        execute(*self.box, "ip", "link", "delete", self.name)
        execute(*self.box, "ip", "netns", "delete", self.name)


class Local(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"local")

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def local_server(address="127.0.0.1"):
    """Gives the port of a web server in the box, which answers "local"."""
    with http.server.ThreadingHTTPServer((address, 0), Local) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
