"""Network namespaces on a bridge in the box, as a node has them for its pods, and a web server."""

import http.client
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cgroups import call_libc
from .process import TIMEOUT, execute
from .runtime import unique

CLONE_NEWNET = 0x40000000
# The flags of `ctr run` that add the host's Python to the busybox image.
HOST_PYTHON = [f"--mount=type=bind,src={os.path.realpath(path)},dst={path},options=rbind:ro"
               for path in ("/usr", "/lib", "/lib64", "/etc/alternatives") if os.path.exists(path)]
# Answers with the number of requests so far, a word that is in its memory alone, and what it sees.
WEB_SERVER = """
import http.server, json, os, socket, sys
word, count = os.urandom(8).hex(), 0
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        global count
        count += self.path == "/"
        body = json.dumps({"word": word, "count": count, "peer": self.client_address[0],
                           "host": socket.gethostname()}).encode()
        self.send_response(503 if self.path == "/failing" else 200)
        self.end_headers()
        self.wfile.write(body)
    def log_message(self, *args):
        pass
class Server(http.server.HTTPServer):
    address_family = socket.AF_INET6 if "both" in sys.argv else socket.AF_INET
    server_bind = http.server.socketserver.TCPServer.server_bind
server = Server(("", 80), Handler)
print("ready", flush=True)
server.serve_forever(None)
"""


def get(connection, path="/", **headers):
    """Asks WEB_SERVER over a socket. Returns its answer, or None if that is empty."""
    client = http.client.HTTPConnection("pod")
    client.sock = connection
    with connection:
        client.request("GET", path, headers={key.replace("_", "-"): value
                                             for key, value in headers.items()})
        return json.loads(client.getresponse().read() or "null")


class Node:
    """The box's own namespace."""

    address, address6 = "10.66.0.1", "fd66::1"

    def __init__(self):
        self.bridge, self.pods = unique("pods"), []
        execute("ip", "-batch", "-", input=f"""
            link add {self.bridge} address 02:00:00:00:66:01 type bridge
            address add {self.address}/24 dev {self.bridge}
            address add {self.address6}/64 dev {self.bridge} nodad
            link set {self.bridge} up\n""")

    def add_pod(self):
        self.pods.append(PodNetwork(self.bridge, len(self.pods) + 2))
        return self.pods[-1]

    def connect(self, address, port=80):
        return socket.create_connection((address, port), TIMEOUT)

    def close(self):
        execute("ip", "-batch", "-", input="".join(
            f"link delete {pod.name}\nnetns delete {pod.name}\n" for pod in self.pods)
            + f"link delete {self.bridge}\n")


class PodNetwork:
    def __init__(self, bridge, number):
        self.name = unique("pod")
        self.address, self.address6 = f"10.66.0.{number}", f"fd66::{number}"
        self.path = Path("/run/netns") / self.name
        self.flag = f"--with-ns=network:{self.path}"
        execute("ip", "-batch", "-", input=f"""
            netns add {self.name}
            link add {self.name} type veth peer name eth0 netns {self.name}
            link set {self.name} master {bridge} up\n""")
        execute("ip", "-netns", self.name, "-batch", "-", input=f"""
            address add {self.address}/24 dev eth0
            address add {self.address6}/64 dev eth0 nodad
            link set lo up
            link set eth0 up\n""")

    def connect(self, address, port=80):
        """From inside this namespace."""
        def in_thread():
            with self.path.open() as namespace:
                call_libc("setns", namespace.fileno(), CLONE_NEWNET)
            return socket.create_connection((address, port), TIMEOUT)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(in_thread).result()
