"""Workloads whose state shows whether they went on where they stopped, and ways to look at them."""

import json
import os
from pathlib import Path

from .process import is_alive, wait_until

# Counts SIGUSR1 in a variable, and copies the count to a file in /dev/shm and to an open file.
COUNTER = """
count=0
trap 'count=$((count + 1)); echo $count >&7; echo $count >/dev/shm/last; echo "count $count"' USR1
trap 'echo terminated; exit 42' TERM
exec 7>/dev/shm/open
echo ready
while :; do sleep 1000 & wait $!; kill $! 2>/dev/null; done
"""


def start_counter(runtime, bundle, *args, **options):
    container = runtime.start(bundle.sh(COUNTER), *args, **options)
    container.wait_for_output("ready")
    return container


def count(container, expected):
    """Has the counter count once, and checks that it gets to `expected`."""
    container("kill", "USR1")
    container.wait_for_output(f"count {expected}\n")


def restore(runtime, bundle, image, *args, **options):
    return runtime.detach("restore", "--detach", "--bundle", bundle.save(), "--image-path", image,
                          *args, **options)


def paused_how(container):
    state = container.state()
    assert state["status"] == "paused"
    return state["annotations"]["org.runcage.paused"]


def hibernate(container):
    container("pause", "--hibernate")
    assert paused_how(container) == "hibernated"


def record(container):
    return json.loads((container.runtime.root / container.id / "state.json").read_text())


def image_of(container):
    return Path(record(container)["hibernation"]["image"])


def holder_of(container):
    return record(container)["hibernation"]["holder"]["pid"]


def kill_and_wait(pid):
    os.kill(pid, 9)
    wait_until(lambda: not is_alive(pid), f"process {pid} to end")


def criu_with_step(folder, criu, script):
    """Makes folder/criu, a CRIU that runs this script, outside tar's jail, before each tar."""
    (folder / "step").mkdir(parents=True)
    # The forks of a zygote would pass the step by.
    start = f'[ -z "$RUNCAGE_ZYGOTE" ] && PATH={folder}/step:$PATH exec {criu} "$@"'
    for path, text in (("criu", start),
                       ("step/tar", f'{script}\nPATH=${{PATH#*:}} exec tar "$@"')):
        (folder / path).write_text(f"#!/bin/sh -p\n{text}\n")
        (folder / path).chmod(0o755)
    return folder / "criu"


def stalling_criu(folder, criu):
    """The options for a CRIU that stops half-way, before `tar`, until folder/go exists.

    folder/stalled then holds the pid of tar's parent.
    """
    return "--criu", criu_with_step(folder / "stall", criu, f"""
        echo $PPID >{folder}/stalled.new && mv {folder}/stalled.new {folder}/stalled
        until [ -e {folder}/go ]; do sleep 0.02; done""")
