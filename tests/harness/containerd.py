"""A containerd of the test's own, Debian's 1.6 or a fetched 2.x, with a busybox image."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from .host import BUILD, CACHE, SCRIPTS, program, tool
from .process import execute, wait_until
from .runtime import unique

VERSIONS = ["1.6", "2"]
IMAGE = "localhost/busybox:1"
SHIM = "io.containerd.runcage.v2"
CONFIG = """
version = 2
root = "{folder}/root"
state = "{state}"
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt",
                    "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.zfs"]
[grpc]
  address = "{address}"
"""


class Containerd:
    """Call it with a command line of ctr: containerd("task", "kill", id).

    Use it as a context manager. It finds runcage, its shim and the fetched CRIU in its PATH.
    `runtime` holds the flags of `ctr run` that choose the runtime: by default runcage's shim.
    """

    def __init__(self, folder, version, rootfs):
        self.version = version
        self.folder = folder / unique("containerd")
        self.state = Path("/run") / self.folder.name
        self.address = self.state / "containerd.sock"
        self.log = self.folder / "log"
        self.rootfs = rootfs
        self.runtime = ["--runtime", SHIM]
        self.daemon = None
        self.programs = (program("containerd") if version == "1.6" else tool("containerd")).parent
        path = [BUILD, CACHE / "tools/criu/bin", self.programs, os.environ["PATH"]]
        self.env = {**os.environ, "PATH": ":".join(map(str, path)),
                    "CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS": "1"}

    def __enter__(self):
        self.folder.mkdir()
        (self.folder / "config.toml").write_text(CONFIG.format(**vars(self)))
        self.start()
        self.import_image(self.rootfs, IMAGE)
        return self

    def __exit__(self, *_):
        try:
            self.remove_containers()
        finally:
            self.stop()
            shutil.rmtree(self.state, ignore_errors=True)

    def start(self):
        with self.log.open("ab") as log:
            self.daemon = subprocess.Popen(
                [self.programs / "containerd", "--config", self.folder / "config.toml"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env)

        def answers():
            assert self.daemon.poll() is None, self.log.read_text()
            return self.address.exists() and self("version", check=False).returncode == 0
        wait_until(answers, "containerd to answer")

    def stop(self):
        """Ends containerd as a crash would. Shims and containers go on."""
        self.daemon.kill()
        self.daemon.wait()
        self.address.unlink(missing_ok=True)

    def import_image(self, rootfs, name, config=None, namespace="default"):
        config = json.dumps({"Cmd": ["sh"], "Env": ["PATH=/bin"], **(config or {})})
        archive = execute(SCRIPTS / "image-archive", rootfs, name, config, text=False).stdout
        self("-n", namespace, "images", "import", "-", input=archive, text=False)

    @staticmethod
    def stock_shim(binary):
        """A value for `runtime`: containerd's own shim, around this OCI runtime."""
        return ["--runtime", "io.containerd.runc.v2", "--runc-binary", str(binary)]

    def argv(self, *args):
        return [str(word) for word in (self.programs / "ctr", "--address", self.address, *args)]

    def __call__(self, *args, **options):
        """Asserts success unless check=False. The options are execute()'s."""
        return execute(*self.argv(*args), **{"env": self.env, **options})

    def run_args(self, id, *argv, flags=(), runtime=None, image=IMAGE):
        return ["run", *(runtime or self.runtime), *flags, image, id, *argv]

    def run(self, *argv, flags=(), runtime=None, image=IMAGE, **options):
        """`ctr run --rm` in the foreground."""
        return self(*self.run_args(unique("c"), *argv, flags=["--rm", *flags], runtime=runtime,
                                   image=image), **options)

    def sh(self, script, **options):
        """Runs a script, and returns its output without the last line end."""
        return self.run("sh", "-c", script, **options).stdout.rstrip("\n")

    def detach(self, *argv, flags=(), runtime=None, image=IMAGE, id=None):
        """Starts a task whose output goes to a file."""
        task = Task(self, id or unique("c"))
        flags = ["--detach", "--log-uri", f"file://{task.log}", *flags]
        self(*self.run_args(task.id, *argv, flags=flags, runtime=runtime, image=image))
        return task

    def tasks(self):
        """Maps each task's id to its pid and its status."""
        rows = map(str.split, self("task", "list").stdout.splitlines()[1:])
        return {id: (int(pid), status) for id, pid, status in rows}

    def remove_containers(self):
        if self.daemon.poll() is not None:
            self.start()
        for id in self("container", "list", "--quiet").stdout.split():
            Task(self, id).delete(check=False)


class Task:
    """Call it with a command of `ctr task` and its flags: task("kill", "--signal", "9")."""

    def __init__(self, containerd, id):
        self.containerd = containerd
        self.id = id
        self.log = containerd.folder / f"{id}.log"

    def __call__(self, command, *flags, **options):
        return self.containerd("task", command, *flags, self.id, **options)

    @property
    def pid(self):
        return self.containerd.tasks()[self.id][0]

    @property
    def status(self):
        """CREATED, RUNNING, PAUSED or STOPPED; None if there is no such task."""
        return self.containerd.tasks().get(self.id, (0, None))[1]

    def wait_for(self, status):
        wait_until(lambda: self.status == status, f"{self.id} to be {status}")

    def output(self):
        return self.log.read_text(errors="replace") if self.log.exists() else ""

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output(), f"{text!r} from {self.id}")
        return self.output()

    def exec(self, *argv, flags=(), **options):
        return self.containerd("task", "exec", "--exec-id", unique("e"), *flags, self.id, *argv,
                               **options)

    def sh(self, script, **options):
        """Runs a script by `exec`, and returns its output without the last line end."""
        return self.exec("sh", "-c", script, **options).stdout.rstrip("\n")

    def delete(self, check=True):
        """Removes the task, whatever it does, and its container."""
        self("delete", "--force", check=False)
        self.containerd("container", "delete", self.id, check=check)
