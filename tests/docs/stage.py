"""Where an example runs: a folder, with whatever its commands take for granted."""

import contextlib
import os
import pty
import re
import shlex
import shutil
import subprocess

from harness import BUILD, TIMEOUT, TOP, Terminal, execute, tool
from harness.engines import IMAGE, hide
from harness.images import Registry, busybox_image
from harness.microvm import qemu
from harness.site import Site

# What a command asks on its terminal, and the answer.
DIALOGUES = {r"--approve(?!-)": ("[y/N", "y\n"), r"--tty.* bash$": ("$ ", "exit\n"),
             r"runcage spec &&.* run ": ("# ", "exit\n")}
PREPARATIONS = []


class Stage:
    def __init__(self, folder, fixture):
        self.folder, self.fixture = folder, fixture
        self.programs = folder / ".programs"
        self.programs.mkdir()
        path = (self.programs, BUILD, tool("criu").parent, tool("runsc").parent,
                qemu().parent, "/usr/bin:/usr/sbin")
        self.env = {"PATH": ":".join(map(str, path)), "HOME": str(folder), "TERM": "dumb"}
        self.replacements = {"/usr/local/bin/runcage": f"{BUILD}/runcage"}
        self.cleanup = contextlib.ExitStack()
        self.add_program("sudo", "env")
        hide("/var/lib/runcage")

    def add_program(self, name, *argv):
        (self.programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, argv))} "$@"\n')
        (self.programs / name).chmod(0o755)

    def prepare(self, text):
        for pattern, preparation in PREPARATIONS:
            for found in set(re.findall(pattern, text)):
                preparation(self, found)

    def replaced(self, text):
        for pattern, replacement in self.replacements.items():
            text = re.sub(pattern, replacement, text)
        return text

    def run(self, line):
        """Returns the status and all output. That goes to a file, which a container may keep."""
        argv = ["bash", "-e", "-o", "pipefail", "-c", self.replaced(line)]
        for pattern, dialogue in DIALOGUES.items():
            if re.search(pattern, line):
                return self.converse(argv, *dialogue)
        log = self.programs / os.urandom(4).hex()
        with log.open("a") as output:
            status = execute(*argv, cwd=self.folder, env=self.env, stdout=output, stderr=output,
                             check=False, timeout=3 * TIMEOUT).returncode
        return status, log.read_text()

    def must(self, line):
        status, output = self.run(line)
        assert status == 0, f"{line} exited with {status}: {output}"
        return output

    def converse(self, argv, question, answer):
        master, slave = pty.openpty()
        self.cleanup.callback(os.close, master)
        self.cleanup.callback(os.close, slave)
        command = subprocess.Popen(["setsid", "--ctty", *argv], cwd=self.folder, env=self.env,
                                   stdin=slave, stdout=slave, stderr=slave)
        self.cleanup.callback(command.kill)
        terminal = Terminal(master)
        terminal.read_until(question)
        terminal.write(answer)
        return command.wait(TIMEOUT), terminal.text

    def close(self):
        self.cleanup.close()  # first, so that an engine removes its own containers
        execute("sh", "-ec", "runcage pool list -q | xargs -rn 1 runcage pool delete; "
                "runcage list -q | xargs -rn 1 runcage delete --force", env=self.env)


def given(pattern):
    """Runs before an example, once for each different match of the pattern."""
    return lambda preparation: PREPARATIONS.append((pattern, preparation))


@given(r"[\w-]+\.(?:py|mjs|csv)\b")
def a_file(stage, name):
    for shipped in TOP.glob(f"examples/*/{name}"):
        return shutil.copy(shipped, stage.folder)
    (stage.folder / name).write_text("print(42)\n")


@given(r"resources\.json")
def limits(stage, name):
    (stage.folder / name).write_text('{"pids": {"limit": 50}}')


@given(r"\bdebian:13\b")
def an_image_on_docker_hub(stage, name):
    """skopeo is sent to a registry in the box for all of Docker Hub."""
    registry = stage.cleanup.enter_context(Registry(stage.folder / ".registry"))
    pushed = registry.push(busybox_image(stage.folder / ".layout"), f"library/{name}")
    settings = stage.folder / ".config/containers/registries.conf"
    settings.parent.mkdir(parents=True)
    settings.write_text('[[registry]]\nprefix = "docker.io"\ninsecure = true\n'
                        f'location = "{pushed.split("/")[0]}"\n')


@given(r"--mount ~/([^:]+)")
def a_folder_at_home(stage, name):
    (stage.folder / name).mkdir()


@given(r"(?m)^runcage run ID")
def a_bundle_here(stage, _):
    for path in stage.fixture("bundle").save().iterdir():
        path.rename(stage.folder / path.name)


@given(r"--bundle (\S+)(?: --ready (\S+))?")
def a_bundle(stage, found):
    name, ready = found
    bundle = stage.fixture("make_bundle")(name)
    if ready:
        (bundle.rootfs / "root/index.html").write_text("hello\n")
        bundle.sh(f"httpd -p 8080 -h /root && touch {ready} && exec sleep infinity")
    bundle.save()


@given(r"(?m)^runcage (?!run |create |session |pool ).* (ID)\b")
def a_running_container(stage, id):
    """A copy that is restored with another bundle's host name ends by itself."""
    bundle = stage.fixture("make_bundle")().sh(
        "while read name </proc/sys/kernel/hostname && [ $name = original ]; do sleep 0.2; done")
    bundle.config["hostname"] = "original"
    stage.must(f"runcage run --detach --bundle {bundle.save()} {id}")


@given(r"\bexample\.com\b")
def a_site(stage, name):
    """A server in the box stands in for it."""
    site = Site(stage.folder / "site")
    stage.cleanup.callback(site.close)
    stage.cleanup.enter_context(site.as_resolver())
    stage.replacements[re.escape(name)] = "allowed.test"
    stage.replacements["runcage sandbox"] = (
        f"runcage sandbox --allow-private {site.range} --mount {site.public}:/trusted "
        "--env CURL_CA_BUNDLE=/trusted/certificate.pem")
    stage.replacements["--inject-header"] = (
        f"--egress-ca {site.public}/certificate.pem --inject-header")


@given(r"\b(podman|docker|ctr) (?:--runtime|run|inspect)")
def an_engine(stage, name):
    engine = stage.fixture(name)
    stage.cleanup.callback(engine.clear)
    stage.env = {**engine.options().get("env", {}), **stage.env}
    stage.add_program(name, *engine.argv("COMMAND")[:-1])
    stage.replacements.update(IMAGE=IMAGE, COMMAND="true")


@given(r"(podman|docker) inspect .* NAME|/run/(containerd)/.* NAME")
def an_engines_container(stage, found):
    engine = stage.fixture(found[0] or "ctr")
    stage.cleanup.callback(engine.clear)
    stage.replacements["NAME"] = engine.start()
