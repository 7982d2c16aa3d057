"""A running scripts/one-node-kubernetes, and pods for it."""

import json
import os
import subprocess

from .engines import IMAGE, Engine
from .host import SCRIPTS, TOP, program, tool
from .leftovers import pids
from .process import TIMEOUT, execute, wait_until

# A kubelet acts in steps of seconds, and waits ten before it restarts a container.
PATIENCE = 3 * TIMEOUT
DOZES = {"org.runcage.idle-pause": "2s"}
WAIT = "trap exit TERM; sleep infinity & wait"
SERVE = "echo hello >/tmp/index.html; httpd -p 80 -h /tmp; " + WAIT
CHART = TOP / "charts/runcage"
INSTALLED = "/opt/runcage/current"
APPROVER = {"path": f"{INSTALLED}/libexec/runcage/approve",
            "args": ["approve", "--", "/bin/sh", "-c", """
    if tee -a /var/log/asked.jsonl | grep forbidden >/dev/null; then echo not today; exit 1; fi
    """]}
# More profiles than the chart's own, by the names of their RuntimeClasses.
PROFILES = {"runcage-limited": {"limits": {"timeout": "3s"}},
            "runcage-bounded": {"hibernationLimit": "20M",
                                "hibernationDirectory": "/var/lib/bounded"},
            "runcage-mapped": {"extends": "service", "userNamespace": True},
            "runcage-dry": {"enforce": False, "audit": "/var/log/dry.jsonl"},
            # A test writes these anew, with what `profile suggest` gives.
            **{f"runcage-{name}": {"extends": "untrusted"}
               for name in ("nginx", "redis", "postgres")},
            "runcage-tcp": {"checkpointTcp": True},
            "runcage-warm-mapped": {"extends": "networked", "warmStart": True,
                                    "userNamespace": True},
            "runcage-warm": {"extends": "networked", "warmStart": True},
            "runcage-asking": {"hooks": {"createRuntime": [APPROVER]}},
            "runcage-inject": {"injectHeaders": {"allowed.test": "/run/headers"},
                               "egressCa": "/run/site.pem", "allowPrivate": ["10.88.0.200"]},
            "runcage-gvisor-egress": {"isolation": "gvisor", "allowPrivate": ["10.88.0.200"],
                                      "allowHosts": ["a.wild.test"], "egressCa": "/run/site.pem",
                                      "injectHeaders": {"allowed.test": "/run/headers"},
                                      "audit": "/var/log/gvisor.jsonl"},
            "runcage-egress": {"allowHosts": ["allowed.test"], "allowPrivate": ["10.88.0.200"],
                               "audit": "/var/log/audit.jsonl"}}


def container(script, name="main", **fields):
    return {"name": name, "image": IMAGE, "command": ["sh", "-c", script], **fields}


def pod(name, *containers, runtime="runcage", annotations=None, **spec):
    """A container may be given as its script alone."""
    return {"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": name, "annotations": annotations or {}},
            "spec": {"runtimeClassName": runtime, "restartPolicy": "Never", **spec,
                     "containers": [container(each) if isinstance(each, str) else each
                                    for each in containers]}}


def pid_namespace_of(pid):
    """None if the process has just ended."""
    try:
        return os.readlink(f"/proc/{pid}/ns/pid")
    except OSError:
        return None


class Cluster(Engine):
    """Call it with a command line of kubectl. on_node() runs any program in the node's box."""

    def __init__(self, folder):
        tools = [tool("kubernetes"), tool("containerd"), tool("helm")]
        # For the chart's image, and for the certificate.
        tool("criu"), tool("chartbase"), tool("runsc"), program("openssl")
        folder.mkdir()
        self.values = folder / "values.json"
        self.values.write_text(json.dumps({
            "profiles": {name.removeprefix("runcage-"): keys for name, keys in PROFILES.items()},
            "gvisor": {"enabled": True}, "metrics": {"intervalSeconds": 2}}))
        self.script = subprocess.Popen(
            [SCRIPTS / "one-node-kubernetes", "sh", "-c", "readlink /proc/self/ns/pid; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True,
            env={**os.environ, "RUNCAGE_CHART_VALUES": self.values})
        namespace = self.script.stdout.readline().strip()
        assert namespace, "the cluster did not start"
        self.box = min(pid for pid in pids() if pid_namespace_of(pid) == namespace)
        path = [f"{INSTALLED}/bin", *(each.parent for each in tools), os.environ["PATH"]]
        self.env = {"PATH": ":".join(map(str, path)), "HOME": "/run/home",
                    "KUBECONFIG": "/run/kubernetes/admin.conf"}
        self.apply({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc",
                    "metadata": {"name": "runc"}})

    def enter(self, *argv):
        return [str(word) for word in ("nsenter", "--target", self.box, "--all", *argv)]

    def argv(self, *args):
        return self.enter("kubectl", *args)

    def options(self):
        return {"env": self.env}

    def on_node(self, *argv, **options):
        return execute(*self.enter(*argv), env=self.env, **options).stdout

    def helm(self, *args, **options):
        return self.on_node("helm", "--namespace=runcage", *args, **options)

    def chart_pods(self, component):
        selector = f"labelSelector=app.kubernetes.io/component={component}"
        return self.get(f"/api/v1/namespaces/runcage/pods?{selector}")["items"]

    def apply(self, *manifests):
        if manifests:
            self("apply", "--filename=-",
                 input=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def wait(self, condition, what):
        return wait_until(condition, what, timeout=PATIENCE)

    def get(self, path):
        return json.loads(self.output("get", "--raw", path))

    def pod_status(self, name):
        return self.get(f"/api/v1/namespaces/default/pods/{name}")["status"]

    def status(self, name, container="main"):
        statuses = self.pod_status(name).get("containerStatuses", [])
        return next((each for each in statuses if each["name"] == container), {"state": {}})

    def wait_for(self, name, state, container="main"):
        """`state` is "running" or "terminated". Returns what the kubelet says of it."""
        try:
            return self.wait(lambda: self.status(name, container)["state"].get(state), state)
        except AssertionError as error:
            raise AssertionError(self.output("describe", "pod", name)) from error

    def container_id(self, name, container="main"):
        return self.status(name, container)["containerID"].removeprefix("containerd://")

    def logs(self, name, container="main"):
        return self.output("logs", name, "--container", container)

    def exec(self, name, script, container="main", **options):
        self.wait_for(name, "running", container)
        return self.output("exec", name, "--container", container, "--", "sh", "-c", script,
                           **options)

    def hibernates(self, name, container="main"):
        state = json.loads(self.on_node("runcage", "state", self.container_id(name, container)))
        return state["annotations"].get("org.runcage.paused") == "hibernated"

    def wait_to_doze(self, name, container="main"):
        self.wait_for(name, "running", container)
        self.wait(lambda: self.hibernates(name, container), f"{name} to hibernate")

    def assert_remembers(self, name):
        """For a pod that runs REMEMBER. Asks by `exec`, and finds the answer in the log."""
        word = self.logs(name).split()[1]
        count = int(self.logs(name).split()[-2])
        self.exec(name, "kill -USR1 1")
        self.wait(lambda: f"{count + 1} {word}" in self.logs(name), "the answer")
        assert self.status(name)["restartCount"] == 0

    def containerd_pid(self):
        return self.on_node("cat", "/run/kubernetes/containerd.pid").strip()

    def restart_containerd(self):
        old = self.containerd_pid()
        self.on_node("sh", "-c", f"kill -KILL {old}")
        self.wait(lambda: self.containerd_pid() != old and self.on_node(
            "ctr", "version", check=False).count("Version") == 2, "containerd to be back")

    def close(self):
        self.script.communicate(timeout=TIMEOUT)
