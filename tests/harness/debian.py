"""A real Debian image, with git, Python, pip, npm and gcc, and a mirror to install from.

Both take the tool devbox from their callers, so that only those suites fetch it.
"""

import contextlib
import functools
import gzip
import hashlib
import http.server
import shutil
import threading

from .images import archive, digest_of, write_layout
from .process import execute


def debian_image(devbox, folder, *layers, **config):
    """Like write_image(), with Debian beneath the layers."""
    cache, added = devbox.parents[1], [archive(layer) for layer in layers]
    return write_layout(
        folder, [(cache / "layer.tar.gz").read_bytes(), *map(gzip.compress, added)],
        [f"sha256:{(cache / 'diff-id').read_text().strip()}", *map(digest_of, added)],
        {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"], **config})


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


class Mirror(contextlib.AbstractContextManager):
    """Serves `folder` on loopback, with Debian's jq for apt. `options` lead a sandbox to it."""

    def __init__(self, devbox, folder):
        self.folder = folder
        shutil.copytree(devbox.parents[1] / "packages", folder / "debian")
        index = "".join(
            f"{execute('dpkg-deb', '--field', path).stdout}Filename: ./{path.name}\n"
            f"Size: {path.stat().st_size}\n"
            f"SHA256: {hashlib.sha256(path.read_bytes()).hexdigest()}\n\n"
            for path in (folder / "debian").iterdir())
        (folder / "debian/Packages").write_text(index)
        self.server = http.server.ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder))
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.host = f"localhost:{self.server.server_port}"
        self.options = "--allow-host", self.host, "--allow-private", "127.0.0.1"
        self.apt_source = f"deb [trusted=yes] http://{self.host}/debian ./\n"

    def __exit__(self, *error):
        self.server.shutdown()
        self.server.server_close()
