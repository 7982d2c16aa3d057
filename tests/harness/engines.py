"""Podman, containerd and Docker, each with a store of its own and the examples' configuration."""

import contextlib
import copy
import json
import os
import pty
import stat
import subprocess
import tomllib
from pathlib import Path

from .console import Terminal
from .host import BUILD, CACHE, SCRIPTS, TOP, is_cgroup2, program
from .process import TIMEOUT, execute, wait_until
from .runtime import cgroup_of, unique

IMAGE = "localhost/busybox:1"
# Addresses that exist only in the box.
SUBNET, GATEWAY = "10.88.0.0/24", "10.88.0.1"


def image_archive(rootfs, path, name=IMAGE, **config):
    """Packs a root file system for an engine's load(). `config` is the image's, as in Cmd=[...]."""
    config = {"Cmd": ["sh"], "Env": ["PATH=/usr/bin:/bin"], **config}
    with path.open("wb") as archive:
        execute(SCRIPTS / "image-archive", rootfs, name, json.dumps(config), stdout=archive)
    return path


def loaded(engine, image):
    """For a fixture to yield from: the engine with the image, closed afterwards."""
    with contextlib.closing(engine):
        engine.load(image)
        yield engine


def example(name):
    """The text of a file in examples/, with the programs of the build for the installed ones."""
    return (TOP / "examples" / name).read_text().replace("/usr/local/bin", str(BUILD))


def hide(*folders):
    """Keeps what an engine writes to these fixed paths inside the box."""
    for folder in folders:
        if not os.path.ismount(folder):
            os.makedirs(folder, exist_ok=True)
            execute("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", folder)


def offer_tun_to_users():
    """slirp4netns needs the mode that udev gives the device. Only the box sees this copy."""
    device = os.stat("/dev/net/tun")
    if not device.st_mode & stat.S_IWOTH:
        os.mknod("/run/tun", device.st_mode, device.st_rdev)
        os.chmod("/run/tun", 0o666)
        execute("mount", "--bind", "/run/tun", "/dev/net/tun")


class Engine:
    """Call it with a command line: podman("ps"). The options are execute()'s."""

    runtime = "runcage"

    def under(self, runtime):
        """The same engine and store, with "runcage-oci", "runc" or the like for new containers."""
        variant = copy.copy(self)
        variant.runtime = str(runtime)
        return variant

    def options(self):
        return {}

    def __call__(self, *args, **options):
        return execute(*self.argv(*args), **{**self.options(), **options})

    def output(self, *args, **options):
        return self(*args, **options).stdout.rstrip("\n")

    def fails(self, *args, **options):
        """Asserts that the command fails, and returns its standard error."""
        result = self(*args, check=False, **options)
        assert result.returncode > 0, f"{result.args} did not fail: {result}"
        return result.stderr

    def errors(self, result):
        """Standard error, without the warning that an ordinary user with no cgroup gets."""
        return "".join(line for line in result.stderr.splitlines(keepends=True)
                       if not ("user" in self.options() and "limits are not enforced" in line))

    def sh(self, script, *flags, **options):
        """Runs a script in a new container, and returns its output without the last line end."""
        return self.run(*flags, command=["sh", "-c", script], **options).stdout.rstrip("\n")

    def run(self, *flags, command, **options):
        return self(*self.run_args(unique("c"), ["--rm", *flags], command), **options)

    def start(self, *flags, command=("sleep", "infinity")):
        """Starts a container in the background, and returns its name."""
        name = unique("c")
        self(*self.run_args(name, ["--detach", *flags], command))
        return name

    def cgroup_value(self, name, controller, v1_file, v2_file):
        folder = cgroup_of(self.pid(name), controller)
        return (folder / (v2_file if is_cgroup2() else v1_file)).read_text()

    def limit(self, name, controller):
        """The kernel's own figure for a container's "memory" or "pids"."""
        v1_file = {"memory": "memory.limit_in_bytes", "pids": "pids.max"}[controller]
        return int(self.cgroup_value(name, controller, v1_file, f"{controller}.max"))

    def is_frozen(self, name):
        state = self.cgroup_value(name, "freezer", "freezer.state", "cgroup.freeze")
        return state.strip() in ("FROZEN", "1")

    @contextlib.contextmanager
    def on_terminal(self, *args):
        """Runs a command on a terminal of 40 by 100, and yields that and the Popen."""
        master, slave = pty.openpty()
        execute("stty", "rows", 40, "cols", 100, stdin=slave)
        client = subprocess.Popen(["setsid", "--ctty", *self.argv(*args)], stdin=slave,
                                  stdout=slave, stderr=slave, **self.options())
        os.close(slave)
        try:
            yield Terminal(master), client
        finally:
            client.kill()
            client.wait()
            os.close(master)


class Daemon:
    """A server whose output goes to `log`."""

    def __init__(self, argv, log, is_ready, env):
        self.log = log
        with log.open("ab") as output:
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=output,
                                            stderr=output, env={**os.environ, **env})
        wait_until(lambda: self.process.poll() is not None or is_ready(), f"{argv[0]} to start")
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait(TIMEOUT)


class DockerLike(Engine):
    """What the command lines of Podman and Docker share."""

    def run_args(self, name, flags, command):
        return ["run", "--name", name, *flags, IMAGE, *command]

    def load(self, archive):
        self("load", "--quiet", "--input", archive)

    def exec(self, name, script, *flags, **options):
        return self.output("exec", *flags, name, "sh", "-c", script, **options)

    def inspect(self, name, field):
        """inspect(name, "State.Status")"""
        return json.loads(self.output("inspect", "--format", "{{json .%s}}" % field, name))

    def pid(self, name):
        return self.inspect(name, "State.Pid")

    def wait_for_log(self, name, text):
        wait_until(lambda: text in self.output("logs", name), f"{text!r} from {name}")


class Podman(DockerLike):
    """Rootless if it is given a User. Its network is a bridge in the box, with no way out."""

    def __init__(self, folder, user=None):
        self.folder, self.user = folder, user
        self.binary = program("podman")
        hide("/var/lib/cni", "/var/lib/containers")
        (folder / "networks").mkdir(parents=True)
        (folder / "networks/podman.conflist").write_text(json.dumps({
            "cniVersion": "0.4.0", "name": "podman",
            "plugins": [{"type": "bridge", "bridge": "podman0", "isGateway": True, "ipam": {
                "type": "host-local", "ranges": [[{"subnet": SUBNET, "gateway": GATEWAY}]]}}]}))
        engine = ('[engine]\ncgroup_manager = "cgroupfs"\nevents_logger = "file"\n'
                  f'lock_type = "file"\nimage_copy_tmp_dir = "{folder}"\n')
        (folder / "containers.conf").write_text(
            example("podman/runcage.conf").replace("[engine]\n", engine)
            # Podman's own limits are higher than a root without CAP_SYS_RESOURCE can grant.
            + '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=4096:4096"]\n'
            + 'log_driver = "k8s-file"\n'
            + f'[network]\nnetwork_backend = "cni"\nnetwork_config_dir = "{folder}/networks"\n')
        if user:
            user.own(folder)
            offer_tun_to_users()

    def argv(self, *args):
        return [str(word) for word in (
            self.binary, "--root", self.folder / "store", "--runroot", self.folder / "run",
            "--tmpdir", self.folder / "tmp", "--storage-driver", "overlay",
            "--runtime", self.runtime, *args)]

    def options(self):
        base = self.user.options() if self.user else {"env": os.environ}
        return {**base, "env": {**base["env"], "CONTAINERS_CONF": f"{self.folder}/containers.conf"}}

    def clear(self):
        """Removes every pod and container."""
        self("rm", "--all", "--force", "--time", 0, "--depend")

    def close(self):
        self.clear()
        if self.user:
            self("system", "migrate")  # ends the process that holds the user's namespaces
        execute("umount", self.folder / "store/overlay", check=False)


class Docker(DockerLike):
    """A running dockerd from the folder `programs`. Its bridge is in the box, with no way out."""

    # dockerd would raise the whole machine's key quota, and its containerd would write to /opt.
    SHIELD = """for file in /proc/sys/kernel/keys/root_max*; do mount --bind "$0" "$file"; done
                mount -t tmpfs tmpfs /opt && exec "$@" """

    def __init__(self, folder, programs):
        self.folder, self.programs = folder, programs
        self.socket = folder / "docker.sock"
        folder.mkdir(parents=True)
        (folder / "quota").write_text("25000000\n")
        (folder / "daemon.json").write_text(json.dumps({
            **json.loads(example("docker/daemon.json")), "hosts": [f"unix://{self.socket}"],
            "data-root": f"{folder}/store", "init-path": str(program("catatonit")),
            "bip": "10.89.0.1/24", "iptables": False, "ip6tables": False}))
        self.daemon = Daemon(
            ["unshare", "--mount", "--propagation", "slave", "sh", "-ec", self.SHIELD,
             folder / "quota", programs / "dockerd", "--config-file", folder / "daemon.json"],
            folder / "dockerd.log", self.answers, {"PATH": f"{programs}:{os.environ['PATH']}"})

    def answers(self):
        return self.socket.exists() and self("version", check=False).returncode == 0

    def argv(self, *args):
        choice = ["--runtime", self.runtime] if args[0] == "run" else []
        return [str(word) for word in (
            self.programs / "docker", "--config", self.folder / "client", "--host",
            f"unix://{self.socket}", args[0], *choice, *args[1:])]

    def clear(self):
        if names := self.output("ps", "--all", "--quiet").split():
            self("rm", "--force", *names)

    def close(self):
        try:
            self.clear()
        finally:
            self.daemon.stop()


class Containerd(Engine):
    """A running containerd, called as `ctr`.

    `programs` is the folder with containerd, ctr and the stock shim; Debian's by default. A runtime
    is a handler of the example, the path of a program for the stock shim, or a shim's type.
    """

    def __init__(self, folder, programs=None, env=None):
        self.folder = folder
        self.programs = Path(programs or program("containerd").parent)
        self.address = folder / "containerd.sock"
        path = f"{BUILD}:{self.programs}:{CACHE}/tools/criu/bin:{os.environ['PATH']}"
        self.env = {"PATH": path, **(env or {})}
        folder.mkdir(parents=True, exist_ok=True)
        config = example("containerd/config.toml")
        cri = "io.containerd.grpc.v1.cri"
        self.handlers = tomllib.loads(config)["plugins"][cri]["containerd"]["runtimes"]
        (folder / "config.toml").write_text(
            config + f'[plugins."{cri}".cni]\nconf_dir = "{folder}/cni"\n'
            + f'[plugins."io.containerd.internal.v1.opt"]\npath = "{folder}/opt"\n')
        self.daemon = None
        self.start_daemon()

    def start_daemon(self):
        """After daemon.stop(), starts it again on the same state."""
        self.daemon = Daemon(
            [self.programs / "containerd", "--config", self.folder / "config.toml",
             "--root", self.folder / "root", "--state", self.folder / "state",
             "--address", self.address], self.folder / "containerd.log",
            self.answers, self.env)

    def answers(self):
        return self.address.exists() and self("version", check=False).returncode == 0

    def argv(self, *args):
        return [str(word) for word in (self.programs / "ctr", "--address", self.address, *args)]

    def options(self):
        return {"env": {**os.environ, "CONTAINERD_SUPPRESS_DEPRECATION_WARNINGS": "1"}}

    def run(self, *flags, command, **options):
        # At a task's end, ctr 1.6 closes its FIFOs, read or not (containerd's pull request 8643).
        # On one thread, its reader has had a turn by then.
        env = {**self.options()["env"], "GOMAXPROCS": "1"}
        return super().run(*flags, command=command, **{"env": env, **options})

    def run_args(self, name, flags, command):
        if self.runtime.startswith("io.containerd."):
            choice = ["--runtime", self.runtime]
        else:
            options = self.handlers.get(self.runtime, {}).get("options", {})
            choice = ["--runc-binary", options.get("BinaryName", self.runtime)]
        return ["run", *choice, *flags, IMAGE, name, *command]

    def load(self, archive):
        self("images", "import", archive)

    def exec(self, name, script, *flags, **options):
        return self.output("tasks", "exec", "--exec-id", unique("e"), *flags, name,
                           "sh", "-c", script, **options)

    def tasks(self):
        """Maps each task's name to its pid and status."""
        rows = map(str.split, self.output("tasks", "list").splitlines()[1:])
        return {name: (int(pid), status) for name, pid, status in rows}

    def pid(self, name):
        return self.tasks()[name][0]

    def wait_for(self, name, status):
        wait_until(lambda: self.tasks()[name][1] == status, f"{name} to be {status}")

    def clear(self):
        """Removes every task and container."""
        for name in self.output("containers", "list", "--quiet").split():
            self("tasks", "delete", "--force", name, check=False)
            self("containers", "delete", name)

    def close(self):
        try:
            self.clear()
        finally:
            self.daemon.stop()


def assert_copies_are_the_containers(engine, name, folder):
    """`cp` joins the mount namespace of the init, which may be a tier's and not the workload."""
    (folder / "on-host").write_text("in")
    engine.fails("cp", f"{name}:{folder}/on-host", folder / "stolen")
    engine("cp", folder / "on-host", f"{name}:/tmp/copied")
    assert engine.exec(name, "cat /tmp/copied; echo out >/tmp/made") == "in"
    engine("cp", f"{name}:/tmp/made", folder / "made")
    assert (folder / "made").read_text() == "out\n"
    # A microVM remembers the old file for a second.
    engine("cp", folder / "made", f"{name}:/tmp/copied")
    wait_until(lambda: engine.exec(name, "cat /tmp/copied") == "out", "the new file shows")
