"""Installs runcage on this node, reports its figures, and removes it once the node is not chosen.

Whatever a pod still uses stays: its handler, its profile, its programs, and the node's label,
without which a restarted kubelet would end the pod.
"""

import json
import os
import select
import signal
from collections.abc import Callable
from pathlib import Path

import cluster
import config
import metrics
import node
import profiles
import programs
from containerd import Containerd

VALUES = json.loads(os.environ["VALUES"])
# The pod is ready once this file is empty. Until then, its events show the text.
PROBLEM = Path("/problem")
RETRY_SECONDS = 60
DIRECTORY = VALUES["installDirectory"]
CONTAINERD = Containerd(DIRECTORY, VALUES["containerd"]["config"], VALUES["containerd"]["socket"],
                        VALUES["containerd"]["restartCommand"],
                        VALUES["containerd"]["restartSeconds"])


def try_programs(runcage: str, wanted: profiles.Profiles) -> profiles.Profiles:
    """Returns those of the profiles under which a pod could run here."""
    findings = json.loads(node.run(runcage, "doctor", "--json"))
    if VALUES["requireCriu"] and not findings["CRIU"]["ok"]:
        raise node.Failure("CRIU does not work here, which only requireCriu=false accepts: "
                           + findings["CRIU"]["detail"])
    print("CRIU:", findings["CRIU"]["detail"])
    lacking = {name for name, keys in wanted.items()
               if keys.get("isolation") == "gvisor" and not findings["gVisor"]["ok"]}
    if lacking:
        print("left out:", *sorted(map(config.handler_of, lacking)),
              f"(gVisor: {findings['gVisor']['detail']})")
    return {name: keys for name, keys in wanted.items() if name not in lacking}


def settle(wanted: profiles.Profiles, usable: profiles.Profiles) -> set[str]:
    """Leaves the node with the handlers of the usable profiles and those in use. Returns them."""
    handlers = set(map(config.handler_of, usable))
    present = CONTAINERD.handlers()
    used = {name for name in profiles.in_use() if config.handler_of(name) in present - handlers}
    if used:
        print("kept for the pods that use them:", *sorted(map(config.handler_of, used)))
    handlers |= set(map(config.handler_of, used))
    cluster.label_handlers(cluster.labelled_handlers() & handlers & present)
    CONTAINERD.set_handlers(handlers)
    profiles.remove_all_but(DIRECTORY, used | {name for name in wanted if wanted[name]})
    cluster.label_handlers(handlers)
    return handlers


def install() -> None:
    wanted = {name: keys for name, keys in VALUES["profiles"].items() if keys is not None}
    runcage = programs.unpack(DIRECTORY) + "/bin/runcage"
    usable = try_programs(runcage, wanted)
    profiles.check(DIRECTORY, runcage, wanted)
    programs.make_current(DIRECTORY)
    profiles.install(DIRECTORY, wanted)
    print(f"{programs.this_build()} is ready, with the handlers:", *sorted(settle(wanted, usable)))


def look_after() -> None:
    programs.remove_unused(DIRECTORY)
    if VALUES["metrics"]["enabled"]:
        metrics.publish(f"{DIRECTORY}/current/bin/runcage")


def uninstall() -> None:
    node.path(metrics.FILE).unlink(missing_ok=True)
    if not settle({}, {}):
        (node.path(DIRECTORY) / "current").unlink(missing_ok=True)
    programs.remove_unused(DIRECTORY)
    node.remove_if_empty(node.path(DIRECTORY))


def attempt(step: Callable[[], None]) -> str:
    """Returns what went wrong, if anything did."""
    try:
        step()
    except (node.Failure, OSError) as failure:
        print("runcage:", failure)
        return f"runcage: {failure}"
    return ""


def main() -> None:
    # It is only noted, so that it never comes between a change to containerd and its rollback.
    terminated, note = os.pipe()
    signal.signal(signal.SIGTERM, lambda *_: os.write(note, b"."))
    problem = "runcage is being installed"
    node.write(PROBLEM, problem.encode())
    while not select.select([terminated], [], [], 0)[0]:
        if problem:
            problem = attempt(install)
            node.write(PROBLEM, problem.encode())
        if node.path(f"{DIRECTORY}/current").exists():
            attempt(look_after)
        select.select([terminated], [], [],
                      RETRY_SECONDS if problem else VALUES["metrics"]["intervalSeconds"])
    if not cluster.node_is_chosen():
        uninstall()


if __name__ == "__main__":
    main()
