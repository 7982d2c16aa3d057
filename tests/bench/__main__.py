"""Runs the chosen sections, each in a folder of its own."""

import argparse
import importlib
import os
import platform
import sys
import tempfile
import traceback
from pathlib import Path

import pytest

from harness import is_cgroup2

from .session import SANDBOXES, Bench

SECTIONS = Path(__file__).parent / "sections"


def run_section(name: str, rounds: int | None, sandboxes: int) -> list[bool]:
    """Returns, for each of its targets, whether it was met."""
    section = importlib.import_module(f"bench.sections.{name}")
    print(f"\n== {name}: {(section.__doc__ or '').splitlines()[0]}", flush=True)
    folder = Path(tempfile.mkdtemp(prefix="", dir=os.environ["RUNCAGE_TMP"]))
    folder.chmod(0o755)
    bench = Bench(folder, rounds, sandboxes)
    with bench.cleanup:
        section.run(bench)
    return bench.verdicts


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--sandboxes", type=int, default=SANDBOXES)
    parser.add_argument("sections", nargs="*")
    options = parser.parse_args()
    if options.sandboxes < 1 or (options.rounds is not None and options.rounds < 1):
        parser.error("--rounds and --sandboxes must be at least 1")
    everything = sorted((path.stem for path in SECTIONS.glob("*.py")),
                        key=lambda name: (name != "start", name))

    print(f"Linux {platform.release()} on {platform.machine()}, {os.cpu_count()} cores, "
          f"cgroup v{2 if is_cgroup2() else 1}, load {os.getloadavg()[0]:.1f}")
    verdicts: list[bool] = []
    broken: list[str] = []
    for name in options.sections or everything:
        try:
            verdicts += run_section(name, options.rounds, options.sandboxes)
        except (Exception, pytest.skip.Exception, pytest.fail.Exception):
            traceback.print_exc()
            broken.append(name)
    print(f"\n{sum(verdicts)} of {len(verdicts)} targets met")
    if broken:
        print(f"These sections did not run to their end: {' '.join(broken)}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())
