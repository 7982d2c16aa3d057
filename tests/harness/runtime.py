"""The runtime's command line, with a state folder of the test's own."""

import copy
import json
import os
import subprocess
from pathlib import Path

from .host import BUILD, is_cgroup2
from .leftovers import Snapshot
from .process import execute, wait_until


def unique(prefix):
    return f"{prefix}-{os.urandom(4).hex()}"


def cgroup_of(pid, controller):
    for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if is_cgroup2() and not controllers:
            return Path(f"/sys/fs/cgroup{path}")
        if controller in controllers.split(","):
            return Path(f"/sys/fs/cgroup/{controllers}{path}")
    raise AssertionError(f"process {pid} is in no cgroup for {controller}")


class Runtime:
    """Call it with a command line: runtime("kill", id, "TERM"). The options are execute()'s.

    under(), using(), as_user() and with_options() return variants, which are cleaned up with it.
    """

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "state"
        self.binary = Path(os.environ.get("RUNCAGE_RUNTIME") or BUILD / "runcage")
        self.profile = None
        self.user = None
        self.global_options = []
        self.env = {}
        self.snapshot = Snapshot()
        self._roots = {self.root: self}
        self._children = []

    def _variant(self, **changes):
        variant = copy.copy(self)
        vars(variant).update(changes, env=dict(self.env))
        self._roots.setdefault(variant.root, variant)
        return variant

    def under(self, profile):
        """`profile` is a name, a path, or the contents of a profile file as a dictionary."""
        if isinstance(profile, dict):
            path = self.folder / f"{unique('profile')}.json"
            path.write_text(json.dumps(profile, default=str))
            profile = path
        return self._variant(profile=profile)

    def using(self, binary):
        """Another program, such as tool("runc") or BUILD / "runcage-oci"."""
        shares_state = Path(binary).name.startswith("runcage")
        root = self.root if shares_state else Path(f"{self.root}-{Path(binary).name}")
        return self._variant(binary=Path(binary), profile=None, root=root)

    def as_user(self, user):
        return self._variant(user=user, root=user.home / self.root.name)

    def with_options(self, *options):
        return self._variant(global_options=[*self.global_options, *options])

    def argv(self, *args):
        has_profile = self.profile and self.binary.name.startswith("runcage")
        profile = ["--profile", self.profile] if has_profile else []
        words = [self.binary, "--root", self.root, *profile, *self.global_options, *args]
        return [str(word) for word in words]

    def _options(self, options):
        base = self.user.options() if self.user else {"env": os.environ}
        return {**base, **options, "env": {**base["env"], **self.env, **options.get("env", {})}}

    def __call__(self, *args, **options):
        """Asserts success unless check=False. `env` adds to the environment."""
        return execute(*self.argv(*args), **self._options(options))

    def fails(self, *args, **options):
        """Asserts that the command fails, and returns its standard error."""
        result = self(*args, check=False, **options)
        assert result.returncode > 0, f"{result.args} did not fail cleanly: {result}"
        return result.stderr

    def spawn(self, *args, **options):
        """Starts a command in the background, with text pipes, and returns its Popen."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        child = subprocess.Popen(self.argv(*args), **self._options({"text": True, **pipes,
                                                                    **options}))
        self._children.append(child)
        return child

    def run(self, bundle, *args, id=None, **options):
        """Runs the bundle in the foreground."""
        return self("run", "--bundle", bundle.save(), *args, id or unique("c"), **options)

    def sh(self, bundle, script, **options):
        """Runs a script in the bundle, and returns its output without the last line end."""
        return self.run(bundle.sh(script), **options).stdout.rstrip("\n")

    def refuses(self, bundle, *args, **options):
        """Asserts that `run` fails with one line and leaves nothing, and returns the line."""
        message = self.fails("run", "--bundle", bundle.save(), *args, unique("c"), **options)
        assert len(message.splitlines()) == 1, message
        self.assert_clean()
        return message

    def create(self, bundle, *args, id=None, **options):
        return self.detach("create", "--bundle", bundle.save(), *args, id=id, **options)

    def start(self, bundle, *args, id=None, **options):
        """Creates and starts a container."""
        container = self.create(bundle, *args, id=id, **options)
        container("start")
        return container

    def detach(self, *args, id=None, **options):
        """Runs a command, with the id appended, that leaves a container holding its streams."""
        container = Container(self, id or unique("c"))
        with container.log.open("ab") as log:
            streams = {"stdout": log, "stderr": log}
            result = self(*args, container.id, check=False, **{**streams, **options})
        assert result.returncode == 0, f"{result.args} failed: {container.output()}"
        return container

    def ids(self):
        return self("list", "--quiet").stdout.split() if self.root.exists() else []

    def assert_clean(self):
        """No process, cgroup, mount or state has been added since the test began."""
        self.snapshot.assert_nothing_added()
        # Names that start with a dot cannot be ids; the runtime keeps its caches under them.
        left = [path for root in self._roots for path in root.glob("[!.]*")]
        assert not left, f"state left behind: {left}"

    def close(self):
        for child in self._children:
            child.kill()
            child.wait()
        for runtime in self._roots.values():
            for entry in runtime.root.glob("[!.]*"):
                runtime._variant(profile=None)("delete", "--force", entry.name, check=False)


class Container:
    """Call it with a command and what follows the id: container("kill", "TERM")."""

    def __init__(self, runtime, id):
        self.runtime = runtime
        self.id = id
        self.log = runtime.folder / f"{id}.log"

    def __call__(self, command, *args, **options):
        return self.runtime(command, self.id, *args, **options)

    def state(self):
        return json.loads(self("state").stdout)

    @property
    def status(self):
        return self.state()["status"]

    @property
    def pid(self):
        return self.state()["pid"]

    def wait_for(self, status):
        wait_until(lambda: self.status == status, f"{self.id} to be {status}")

    def output(self):
        """What the container has written to standard output and error so far."""
        return self.log.read_text(errors="replace")

    def wait_for_output(self, text):
        wait_until(lambda: text in self.output(), f"{text!r} from {self.id}")
        return self.output()

    def sh(self, script, **options):
        """Runs a script by `exec`, and returns its output without the last line end."""
        return self("exec", "sh", "-c", script, **options).stdout.rstrip("\n")

    def delete(self):
        self.runtime("delete", "--force", self.id)

    def cgroup(self, controller=None):
        """The folder of the container's cgroup; on v1, the one for this controller."""
        return cgroup_of(self.pid, controller)
