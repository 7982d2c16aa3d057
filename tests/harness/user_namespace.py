"""For the tests of the profile key userNamespace."""

import json
import os
from pathlib import Path

from .process import process_status

LEASED = range(0x705b0000, 0x7ffb0000, 65536)
SERVICE = {"extends": "service", "userNamespace": True}
# Prints the same with the key as without it, given a volume of make_volume() on /data.
SURVEY = """set -e; id -u; stat -c %u:%g /bin/busybox /data /data/secret /data/users
    cat /data/secret; echo new >/bin/added; chown 7:8 /bin/added; mkdir /made; rm /bin/yes
    echo more >>/etc/passwd; echo new >/data/added; chown 9:10 /data/added
    stat -c %u:%g /bin/added /made /etc/passwd /data/added; ls /sys/class/net; ls /dev/mqueue"""


def make_volume(path):
    path.mkdir(mode=0o700)
    (path / "secret").write_text("root's\n")
    (path / "secret").chmod(0o600)
    (path / "users").mkdir()
    os.chown(path / "users", 1000, 2000)
    return path


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


def profile_file(path, profile=SERVICE):
    path.write_text(json.dumps(profile))
    return path


def host_uid(pid):
    return int(process_status(pid)["Uid"].split()[0])


def leases_of(first):
    return list(Path("/run/runcage-ids").glob(f"*/{first}*"))
