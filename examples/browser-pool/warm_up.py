"""A pool's preload: starts headless Chromium, and returns once it has nothing left to do."""

import subprocess
import time
from pathlib import Path

# The session is the sandbox. Chromium's own needs namespaces, which a session cannot make.
OPTIONS = """--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking
    --disable-component-update --user-data-dir=/tmp/profile --remote-debugging-port=9222""".split()
LOG = Path("/tmp/chromium.log")


def is_busy() -> bool:
    threads = subprocess.check_output(["ps", "-eLo", "state=,comm="], text=True).splitlines()
    return any(line[0] in "RD" and line[2:] not in ("ps", "python3") for line in threads)


with LOG.open("w") as log:
    # In a session of its own, so that a cell which is interrupted does not take it along.
    browser = subprocess.Popen(["chromium", *OPTIONS, "about:blank"], stdin=subprocess.DEVNULL,
                               stdout=log, stderr=log, start_new_session=True)

# What it does before the dump, no member of the pool has to do again.
quiet = 0
while quiet < 5:
    time.sleep(0.1)
    if browser.poll() is not None:
        raise RuntimeError(f"Chromium has ended: {LOG.read_text()[-1000:]}")
    quiet = quiet + 1 if "DevTools listening" in LOG.read_text() and not is_busy() else 0
