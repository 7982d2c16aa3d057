"""Helm runs this before it uninstalls the chart: see templates/removal.yaml."""

import time

import cluster

# Within Helm's own five minutes. A node that is down must not keep the chart installed.
SECONDS = 240

deadline = time.monotonic() + SECONDS
cluster.daemon_set("DELETE", {"propagationPolicy": "Foreground"})
while cluster.daemon_set():
    if time.monotonic() > deadline:
        print("some installers have not ended, and their nodes may keep runcage")
        break
    time.sleep(0.5)
