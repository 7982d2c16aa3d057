"""OCI images written from Python, and a registry on loopback to pull them from."""

import contextlib
import functools
import gzip
import hashlib
import io
import json
import socket
import subprocess
import tarfile
import tempfile
from pathlib import Path

from .host import SCRIPTS, program
from .process import execute, wait_until

MEDIA = "application/vnd.oci.image"
MTIME = 1_000_000_000


def entry(name, kind, mode, data=b"", owner=(0, 0), mtime=MTIME, xattrs=None, **fields):
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.size, info.mtime = kind, mode, len(data), mtime
    info.uid, info.gid = owner
    info.pax_headers = {f"SCHILY.xattr.{key}": value.decode(errors="surrogateescape")
                        for key, value in (xattrs or {}).items()}
    for field, value in fields.items():
        setattr(info, field, value)
    return info, data


def file(name, data="", mode=0o644, **more):
    content = data.encode() if isinstance(data, str) else data
    return entry(name, tarfile.REGTYPE, mode, content, **more)


def folder(name, mode=0o755, **more):
    return entry(name, tarfile.DIRTYPE, mode, **more)


def symlink(name, target, **more):
    return entry(name, tarfile.SYMTYPE, 0o777, linkname=str(target), **more)


def hard_link(name, target, mode=0o644, **more):
    return entry(name, tarfile.LNKTYPE, mode, linkname=str(target), **more)


def whiteout(name):
    parent, slash, last = name.rpartition("/")
    return file(f"{parent}{slash}.wh.{last}")


def opaque(name):
    return file(f"{name}/.wh..wh..opq")


def archive(layer):
    """The tar archive of a layer, which is a list of entries, a folder, or that archive."""
    if isinstance(layer, bytes):
        return layer
    if isinstance(layer, Path):
        return execute("tar", "--create", "--numeric-owner", "--sort=name", "--xattrs",
                       "--xattrs-include=*", "--directory", layer, ".", text=False).stdout
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as tar:
        for info, data in layer:
            tar.addfile(info, io.BytesIO(data))
    return packed.getvalue()


@functools.cache
def busybox_layer():
    """With the users root, agent (1000) and nobody."""
    with tempfile.TemporaryDirectory() as root:
        execute(SCRIPTS / "busybox-rootfs", root)
        return archive(Path(root))


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def compress(content, compression):
    if compression == "zstd":
        return execute(program("zstd"), input=content, text=False).stdout
    return gzip.compress(content, 1, mtime=0) if compression == "gzip" else content


def write_layout(path, blobs, diff_ids, config=None, compression="gzip", **document):
    """For layers that are compressed already. `document` replaces keys of the image's config."""
    (path / "blobs/sha256").mkdir(parents=True, exist_ok=True)

    def store(kind, content):
        (path / "blobs" / digest_of(content).replace(":", "/")).write_bytes(content)
        return {"mediaType": f"{MEDIA}.{kind}", "digest": digest_of(content), "size": len(content)}

    image = {"architecture": execute("dpkg", "--print-architecture").stdout.strip(), "os": "linux",
             "config": config or {}, "rootfs": {"type": "layers", "diff_ids": diff_ids}, **document}
    kind = f"layer.v1.tar+{compression}" if compression else "layer.v1.tar"
    manifest = {"schemaVersion": 2, "mediaType": f"{MEDIA}.manifest.v1+json",
                "config": store("config.v1+json", json.dumps(image).encode()),
                "layers": [store(kind, blob) for blob in blobs]}
    listed = {**store("manifest.v1+json", json.dumps(manifest).encode()),
              "annotations": {"org.opencontainers.image.ref.name": "latest"}}
    (path / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [listed]}))
    (path / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{path}:latest"


def write_image(path, *layers, compression="gzip", **config):
    """Writes an OCI layout, and returns its reference. `config` is Env, WorkingDir and so on."""
    archives = [archive(layer) for layer in layers]
    return write_layout(path, [compress(one, compression) for one in archives],
                        [digest_of(one) for one in archives], config, compression)


def busybox_image(path, *layers, **config):
    return write_image(path, busybox_layer(), *layers, **{"Env": ["PATH=/bin"], **config})


class Registry(contextlib.AbstractContextManager):
    """Debian's docker-registry with plain HTTP. `login` is "USER:PASSWORD", if it wants one."""

    def __init__(self, path, login=None):
        path.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.host, self.login, self.log = f"127.0.0.1:{self.port}", login, path / "log"
        config = {"version": "0.1", "http": {"addr": self.host},
                  "storage": {"filesystem": {"rootdirectory": str(path / "data")}}}
        if login:
            execute(program("htpasswd"), "-Bbc", path / "users", *login.split(":"))
            config["auth"] = {"htpasswd": {"realm": "test", "path": str(path / "users")}}
        (path / "config.yml").write_text(json.dumps(config))
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [program("docker-registry"), "serve", path / "config.yml"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        wait_until(self.is_listening, "the registry")

    def is_listening(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def push(self, reference, name, *options):
        """Returns the name by which to pull it."""
        login = [f"--dest-creds={self.login}"] if self.login else []
        execute(program("skopeo"), "copy", "--dest-tls-verify=false", *login, *options, reference,
                f"docker://{self.host}/{name}")
        return f"{self.host}/{name}"

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
