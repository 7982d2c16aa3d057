"""Workloads that run into a limit, and what `explain` says of their end."""

import json

HOG = "exec dd if=/dev/zero of=/dev/null bs=600M count=1"
# The shell gives up, with the status 2, when it is refused a process.
SWARM = "while :; do sleep 600 & done"


def end_of(runcage, id):
    return json.loads(runcage("explain", "--ending", "--json", id).stdout)


def fate(report):
    return report["cause"], report["exit_status"], report["limits_hit"]
