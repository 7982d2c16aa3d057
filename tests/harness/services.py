"""Images of Debian's nginx, redis and postgres that start as root and then drop their privileges,
as the stock images do. The callers name the tool services, so that only their suites fetch it.
"""

import io
import json
import sys
import tarfile
from pathlib import Path

from .images import archive, digest_of, file, folder, symlink
from .process import execute

USERS = {"nginx": 101, "redis": 998, "postgres": 999}
# What each says when it has to do without capabilities and a writable root.
COMPLAINTS = {"nginx": "Read-only file system", "redis": "Operation not permitted",
              "postgres": "Operation not permitted"}
# What each says once it listens.
READY = {"nginx": "start worker process", "redis": "Ready to accept connections",
         "postgres": "ready to accept connections"}
NEEDS = {
    "nginx": {"extends": "networked", "writablePaths": ["/var/cache/nginx"],
              "capabilities": ["CAP_CHOWN", "CAP_SETGID", "CAP_SETUID"]},
    "redis": {"extends": "networked", "writablePaths": ["/data"],
              "capabilities": ["CAP_CHOWN", "CAP_SETGID", "CAP_SETUID"]},
    "postgres": {"extends": "networked", "capabilities": [
        "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SETGID", "CAP_SETUID"]},
}

COMMON = [
    *map(folder, "etc root run var var/cache var/lib var/log".split()),
    folder("tmp", 0o1777), symlink("var/run", "/run"),
    file("etc/passwd", "root:x:0:0::/root:/bin/sh\n" + "".join(
        f"{name}:x:{id}:{id}::/:/bin/sh\n" for name, id in USERS.items())),
    file("etc/group", "root:x:0:\n" + "".join(f"{name}:x:{id}:\n" for name, id in USERS.items())),
]
NGINX_CONF = """user nginx;
error_log /var/log/nginx/error.log notice;
pid /var/run/nginx.pid;
events {}
http {
    access_log /var/log/nginx/access.log;
    %s
    server { listen 80; root /srv; }
}
""" % " ".join(f"{kind}_temp_path /var/cache/nginx/{kind};"
               for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
REDIS_START = """#!/bin/sh -e
find . ! -user redis -exec chown redis {} +
exec setpriv --reuid redis --regid redis --clear-groups "$@"
"""
POSTGRES_START = """#!/bin/bash -e
if [ "$(id -u)" = 0 ]; then
    mkdir -p "$PGDATA" /var/run/postgresql
    chmod 700 "$PGDATA" || true
    chmod 3775 /var/run/postgresql || true
    find "$PGDATA" /var/run/postgresql ! -user postgres -exec chown postgres {} +
    exec setpriv --reuid postgres --regid postgres --init-groups "$0" "$@"
fi
if [ ! -s "$PGDATA/PG_VERSION" ]; then
    initdb --no-sync --auth trust
    echo "host all all all trust" >>"$PGDATA/pg_hba.conf"
fi
exec "$@"
"""
IMAGES = {
    "nginx": ([file("etc/nginx/nginx.conf", NGINX_CONF), file("srv/index.html", "hello"),
               folder("var/cache/nginx"), folder("var/log/nginx"),
               symlink("var/log/nginx/access.log", "/dev/stdout"),
               symlink("var/log/nginx/error.log", "/dev/stderr")],
              {"Cmd": ["nginx", "-g", "daemon off;"], "StopSignal": "SIGQUIT"}),
    "redis": ([file("start", REDIS_START, 0o755), folder("data", owner=(998, 998))],
              {"Entrypoint": ["/start"], "Cmd": ["redis-server", "--protected-mode", "no"],
               "WorkingDir": "/data"}),
    "postgres": ([file("start", POSTGRES_START, 0o755), folder("var/lib/postgresql"),
                  folder("var/lib/postgresql/data", 0o1777, owner=(999, 999)),
                  folder("run/postgresql", 0o3777, owner=(999, 999))],
                 {"Entrypoint": ["/start"], "Cmd": ["postgres", "-c", "listen_addresses=*"],
                  "Volumes": {"/var/lib/postgresql/data": {}}, "StopSignal": "SIGINT"}),
}
ENV = ["PATH=/usr/sbin:/usr/bin:/usr/lib/postgresql/bin", "PGDATA=/var/lib/postgresql/data"]


def image_name(name):
    return f"localhost/{name}:1"


def services_archive(services, path):
    """All three images in one archive for an engine to load. They share Debian's layer."""
    cache = services.parents[1]
    shared = f"sha256:{(cache / 'diff-id').read_text().strip()}"
    architecture = execute("dpkg", "--print-architecture").stdout.strip()
    files, manifest = {}, []
    for name, (entries, config) in IMAGES.items():
        layer = files[f"{name}.tar"] = archive(COMMON + entries)
        files[f"{name}.json"] = json.dumps({
            "architecture": architecture, "os": "linux", "config": {"Env": ENV, **config},
            "rootfs": {"type": "layers", "diff_ids": [shared, digest_of(layer)]}}).encode()
        manifest.append({"Config": f"{name}.json", "RepoTags": [image_name(name)],
                         "Layers": ["layer.tar", f"{name}.tar"]})
    with tarfile.open(path, "w") as tar:
        tar.add(cache / "layer.tar", "layer.tar")
        for name, content in {**files, "manifest.json": json.dumps(manifest).encode()}.items():
            tar.addfile(file(name, content)[0], io.BytesIO(content))
    return path


def ask(name, address, *enter):
    """`enter` is a command that leads into the network of `address`."""
    client = Path(__file__).with_name("service_client.py")
    return execute(*enter, sys.executable, "-I", client, name, address).stdout.strip()
