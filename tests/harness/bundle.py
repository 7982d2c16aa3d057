"""An OCI bundle whose config is a dictionary to edit."""

import json
import os
import shutil
from pathlib import Path

from .process import execute

CAPABILITIES = ["CAP_AUDIT_WRITE", "CAP_KILL", "CAP_NET_BIND_SERVICE"]
MOUNTS = [
    ("/proc", "proc", "proc", ""),
    ("/dev", "tmpfs", "tmpfs", "nosuid strictatime mode=755 size=65536k"),
    ("/dev/pts", "devpts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
    ("/dev/shm", "tmpfs", "shm", "nosuid noexec nodev mode=1777 size=65536k"),
    ("/dev/mqueue", "mqueue", "mqueue", "nosuid noexec nodev"),
    ("/sys", "sysfs", "sysfs", "nosuid noexec nodev ro"),
    ("/sys/fs/cgroup", "cgroup", "cgroup", "nosuid noexec nodev relatime ro"),
]
MASKED = ("/proc/acpi /proc/asound /proc/kcore /proc/keys /proc/latency_stats /proc/timer_list "
          "/proc/timer_stats /proc/sched_debug /sys/firmware /proc/scsi")
READONLY = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger"


def default_config():
    """What `runc spec` writes, without the terminal. The root is read-only."""
    namespaces = ["pid", "network", "ipc", "uts", "mount"]
    if os.path.exists("/sys/fs/cgroup/cgroup.controllers"):
        namespaces.append("cgroup")
    return {
        "ociVersion": "1.2.0",
        "process": {
            "terminal": False,
            "user": {"uid": 0, "gid": 0},
            "args": ["true"],
            "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
                    "TERM=xterm"],
            "cwd": "/",
            "capabilities": {name: list(CAPABILITIES)
                             for name in ("bounding", "effective", "permitted")},
            "rlimits": [{"type": "RLIMIT_NOFILE", "hard": 1024, "soft": 1024}],
            "noNewPrivileges": True,
        },
        "root": {"path": "rootfs", "readonly": True},
        "hostname": "runcage",
        "mounts": [{"destination": destination, "type": kind, "source": source,
                    "options": options.split()} for destination, kind, source, options in MOUNTS],
        "linux": {
            "resources": {"devices": [{"allow": False, "access": "rwm"}]},
            "namespaces": [{"type": name} for name in namespaces],
            "maskedPaths": MASKED.split(),
            "readonlyPaths": READONLY.split(),
        },
    }


def copy_root(template, root):
    """Like cp -a, which takes twice as long for busybox's hundreds of hard links."""
    applets = os.listdir(template / "bin")
    applets.remove("busybox")
    shutil.copytree(template, root, copy_function=shutil.copy,
                    ignore=lambda folder, _: applets if folder.endswith("/bin") else [])
    folder = os.open(root / "bin", os.O_PATH)
    for applet in applets:
        os.link("busybox", applet, src_dir_fd=folder, dst_dir_fd=folder)
    os.close(folder)


class Bundle:
    """A private copy of a root file system, and `config`, which the runtime saves before use.

    Set `config` to None to write config.json yourself. The editing methods return the bundle.
    """

    def __init__(self, path, template):
        self.path = path
        self.rootfs = path / "rootfs"
        self.config = default_config()
        path.mkdir()
        copy_root(template, self.rootfs)

    @property
    def process(self):
        return self.config["process"]

    @property
    def linux(self):
        return self.config["linux"]

    @property
    def resources(self):
        return self.linux.setdefault("resources", {})

    def save(self):
        """Writes config.json, and returns the bundle's folder."""
        if self.config is not None:
            (self.path / "config.json").write_text(json.dumps(self.config, indent=1, default=str))
        return self.path

    def args(self, *argv):
        self.process["args"] = [str(arg) for arg in argv]
        return self

    def sh(self, script):
        return self.args("sh", "-c", script)

    def writable(self):
        self.config["root"]["readonly"] = False
        return self

    def grant(self, *capabilities):
        for names in self.process["capabilities"].values():
            names += [name for name in capabilities if name not in names]
        return self

    def mount(self, destination, kind, source, *options):
        self.config["mounts"].append({"destination": str(destination), "type": kind,
                                      "source": str(source), "options": list(options)})
        return self

    def bind(self, source, destination, *options):
        return self.mount(destination, "bind", source, "rbind", *options)

    def namespace(self, kind, path=None):
        """Asks for a new namespace of this kind, or to join the one at `path`."""
        self.without_namespace(kind)
        self.linux["namespaces"].append({"type": kind, **({"path": str(path)} if path else {})})
        return self

    def without_namespace(self, kind):
        self.linux["namespaces"] = [ns for ns in self.linux["namespaces"] if ns["type"] != kind]
        return self

    def user_namespace(self, uid=100000, gid=100000, size=65536):
        """Maps the container's root to these ids, and gives them the root file system."""
        self.linux["uidMappings"] = [{"containerID": 0, "hostID": uid, "size": size}]
        self.linux["gidMappings"] = [{"containerID": 0, "hostID": gid, "size": size}]
        execute("chown", "-hR", f"{uid}:{gid}", self.path)
        return self.namespace("user")

    def rootless(self, user):
        """Makes the changes of `runc spec --rootless`, for this user."""
        del self.linux["resources"]
        for mount in self.config["mounts"]:
            mount["options"] = [option for option in mount["options"] if option != "gid=5"]
            if mount["destination"] == "/sys":
                mount.update(type="none", source="/sys", options=["rbind", *mount["options"]])
        return self.without_namespace("network").user_namespace(user.uid, user.gid, 1)

    def install(self, program):
        """Copies a static program, such as probe("name"), to /bin."""
        shutil.copy(program, self.rootfs / "bin")
        return self

    def host_programs(self):
        """Replaces busybox with the host's /usr, read-only, for Python, Node and gcc."""
        shutil.rmtree(self.rootfs / "bin")
        for path in map(Path, ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives",
                               "/etc/ld.so.cache")):
            if path.is_symlink():
                (self.rootfs / path.relative_to("/")).symlink_to(os.readlink(path))
            elif path.exists():
                self.bind(path, path, "ro")
        self.process["env"][0] = "PATH=/usr/bin:/usr/sbin"
        return self
