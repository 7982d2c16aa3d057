"""The servers of a Site: site_server.py ADDRESS FOLDER. Each notes what it gets in FOLDER/seen."""

import base64
import hashlib
import http.server
import json
import socket
import socketserver
import ssl
import struct
import sys
import threading
import time
from pathlib import Path

ADDRESS, FOLDER = sys.argv[1:]
BLOCK = bytes(range(256)) * 4096


def note(kind, what, peer):
    with open(f"{FOLDER}/seen", "a") as seen:
        seen.write(json.dumps({"kind": kind, "what": what, "peer": peer[0]}) + "\n")


class Names(socketserver.BaseRequestHandler):
    """Every name but missing.test has the site's address."""

    def handle(self):
        query, server = self.request
        labels, at = [], 12
        while size := query[at]:
            labels.append(query[at + 1:at + 1 + size].decode().lower())
            at += 1 + size
        name = ".".join(labels)
        note("dns", name, self.client_address)
        missing = name == "missing.test"
        answers = query[at + 1:at + 3] == b"\0\1" and not missing
        header = query[:2] + struct.pack(">5H", 0x8583 if missing else 0x8580, 1, answers, 0, 0)
        answer = struct.pack(">3HIH", 0xc00c, 1, 1, 0, 4) + socket.inet_aton(ADDRESS)
        server.sendto(header + query[12:at + 5] + answer * answers, self.client_address)


class Web(http.server.SimpleHTTPRequestHandler):
    """The files of FOLDER/www, /mebibytes/N, and the SHA-256 of what is posted.

    /moved/HOST leads there, /drip goes on once FOLDER/www/go exists, and a WebSocket echoes.
    With FOLDER/key, a request without that line in Authorization gets a 401.
    """

    protocol_version = "HTTP/1.1"

    def __init__(self, *args):
        super().__init__(*args, directory=f"{FOLDER}/www")

    def log_message(self, *args):
        pass

    def parse_request(self):
        if not super().parse_request():
            return False
        note("head", [self.path, *map(list, self.headers.items())], self.client_address)
        key = Path(FOLDER, "key")
        if key.exists() and self.headers.get_all("Authorization") != [key.read_text()]:
            self.send_error(401)
            return False
        return True

    def drip(self):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n6\r\nfirst\n\r\n")
        while not Path(FOLDER, "www/go").exists():
            time.sleep(0.02)
        self.wfile.write(b"5\r\nlast\n\r\n0\r\n\r\n")

    def echo_frames(self):
        """Short ones, of a WebSocket (RFC 6455)."""
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.wfile.write(b"HTTP/1.1 101 OK\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
                         b"Sec-WebSocket-Accept: %s\r\n\r\n"
                         % base64.b64encode(hashlib.sha1(key.encode()).digest()))
        while head := self.rfile.read(6):
            data = bytes(byte ^ head[2 + at % 4]
                         for at, byte in enumerate(self.rfile.read(head[1] & 0x7f)))
            self.wfile.write(bytes([head[0], len(data)]) + data)
            if head[0] == 0x88:
                break
        self.close_connection = True

    def reply(self, block, count=1):
        self.send_response(200)
        self.send_header("Content-Length", len(block) * count)
        self.end_headers()
        for _ in range(count):
            self.wfile.write(block)

    def do_GET(self):
        note("http", self.headers["Host"], self.client_address)
        if self.path.startswith("/mebibytes/"):
            self.reply(BLOCK, int(self.path.rpartition("/")[2]))
        elif self.path.startswith("/moved/"):
            self.send_response(302)
            self.send_header("Location", f"https://{self.path.rpartition('/')[2]}/hello")
            self.send_header("Content-Length", 0)
            self.end_headers()
        elif self.path == "/drip":
            self.drip()
        elif self.headers["Upgrade"]:
            self.echo_frames()
        else:
            super().do_GET()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        self.reply(hashlib.sha256(body).hexdigest().encode())


class Echo(socketserver.BaseRequestHandler):
    """Greets first on port 25. Says "bye" after the client's end of file; on port 8 hangs."""

    def handle(self):
        if self.server.server_address[1] == 25:
            self.request.sendall(b"220 ready\n")
        while data := self.request.recv(65536):
            note("echo", data[:32].decode("latin-1"), self.client_address)
            self.request.sendall(data)
        if self.server.server_address[1] == 8:
            self.request.sendall(b"hanging")
            threading.Event().wait()
        self.request.sendall(b"bye")


class DatagramEcho(socketserver.BaseRequestHandler):
    def handle(self):
        self.request[1].sendto(self.request[0], self.client_address)


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        pass


class TlsServer(Server):
    def finish_request(self, request, client_address):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(f"{FOLDER}/public/certificate.pem", f"{FOLDER}/key.pem")
        context.sni_callback = lambda _, name, __: note("tls", name, client_address)
        with context.wrap_socket(request, server_side=True) as secured:
            super().finish_request(secured, client_address)


for kind, port, handler in [
        (socketserver.UDPServer, 53, Names), (socketserver.UDPServer, 7, DatagramEcho),
        (Server, 80, Web), (Server, 8080, Web), (TlsServer, 443, Web), (Server, 7, Echo),
        (Server, 8, Echo), (Server, 25, Echo)]:
    threading.Thread(target=kind((ADDRESS, port), handler).serve_forever, daemon=True).start()
print("ready", flush=True)
sys.stdin.read()
