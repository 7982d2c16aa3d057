"""What outlasts a real reboot. tests/snapshot has the rest, with reboots that are imitated."""

import os
from pathlib import Path

from harness import Runtime, tool
from harness.images import busybox_image

BOOT = "open('/proc/sys/kernel/random/boot_id').read()"
NOTES = Path("/var/tmp/reboot-test")


def before(runcage):
    runcage("session", "open", "chat", "--python", "--lifetime", "1h")
    runcage("session", "eval", "chat", f"import time; boot = {BOOT}; then = time.monotonic()\n"
                                       "open('notes', 'w').write('in memory')")
    runcage("session", "snapshot", "chat", "warm")
    runcage("pause", "--hibernate", "chat")

    runcage("session", "open", "job", "--image", busybox_image(NOTES / "image"), "--disk", "64M")
    runcage("session", "exec", "job", "--", "sh", "-c",
            "echo on disk >/notes; sleep 10000 >/dev/null 2>&1 &")
    runcage("pause", "--hibernate", "job")


def after(runcage):
    assert not runcage.root.exists()
    runcage("session", "open", "copy", "--snapshot", "warm")
    for id in "chat", "copy":
        result = runcage("session", "eval", id,
                         f"boot != {BOOT}, time.monotonic() > then, open('notes').read()")
        assert (result.stdout, result.stderr) == ("(True, True, 'in memory')\n", "")
    result = runcage("session", "exec", "job", "--", "sh", "-c", "cat /notes; pidof sleep")
    assert (result.stdout.splitlines()[0], result.stderr) == ("on disk", "")

    for id in "chat", "copy", "job":
        runcage("session", "close", id)
    assert not list(Path("/var/lib/runcage/homes").iterdir())


def test_hibernated_sessions_and_a_snapshot_come_back(request):
    """scripts/lib/vm/job runs this twice. The first time, it leaves the sessions as they are."""
    NOTES.mkdir(exist_ok=True)
    runcage = Runtime(NOTES).with_options("--criu", tool("criu"))
    runcage.root = Path("/run/reboot-test")
    if os.environ.get("RUNCAGE_REBOOTED"):
        return after(runcage)
    before(runcage)
    with open(os.environ["RUNCAGE_AFTER_REBOOT"], "a") as tests:
        print(f"{__file__}::{request.node.name}", file=tests)
