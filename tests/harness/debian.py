"""A real Debian image, with git, Python, pip, npm and gcc, and a mirror to install from."""

import contextlib
import functools
import gzip
import hashlib
import http.server
import io
import json
import os
import shutil
import tarfile
import threading

from .host import tool
from .process import execute


def debian_image(folder, added=None, **config):
    """Writes an OCI layout, and returns its reference. The folder `added` is its second layer."""
    cache, blobs = tool("devbox").parents[1], folder / "blobs/sha256"
    blobs.mkdir(parents=True)

    def describe(kind, digest):
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": f"sha256:{digest}",
                "size": (blobs / digest).stat().st_size}

    def store(kind, content):
        digest = hashlib.sha256(content).hexdigest()
        (blobs / digest).write_bytes(content)
        return describe(kind, digest)

    with (cache / "layer.tar.gz").open("rb") as layer:
        digest = hashlib.file_digest(layer, "sha256").hexdigest()
    os.symlink(cache / "layer.tar.gz", blobs / digest)
    layers = [describe("layer.v1.tar+gzip", digest)]
    contents = [(cache / "diff-id").read_text().strip()]
    if added:
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            archive.add(added, ".")
        layers.append(store("layer.v1.tar+gzip", gzip.compress(packed.getvalue())))
        contents.append(hashlib.sha256(packed.getvalue()).hexdigest())
    image = {"architecture": execute("dpkg", "--print-architecture").stdout.strip(), "os": "linux",
             "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin"], **config},
             "rootfs": {"type": "layers", "diff_ids": [f"sha256:{one}" for one in contents]}}
    manifest = {"schemaVersion": 2, "layers": layers,
                "config": store("config.v1+json", json.dumps(image).encode())}
    manifests = [store("manifest.v1+json", json.dumps(manifest).encode())]
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": manifests}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{folder}"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *args):
        pass


class Mirror(contextlib.AbstractContextManager):
    """Serves `folder` on loopback, with Debian's jq for apt. `options` lead a sandbox to it."""

    def __init__(self, folder):
        self.folder = folder
        shutil.copytree(tool("devbox").parents[1] / "packages", folder / "debian")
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
