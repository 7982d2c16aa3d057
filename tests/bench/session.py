"""What a section works with: bundles, runtimes, a stopwatch, and taking turns."""

import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness import SCRIPTS, Bundle, Runtime, execute, probe, tool
from harness.podman_profile import podman_seccomp

from .figures import CPU, MEMORY, WALL, Results, Sample, Target, table

# Without a rest, one contender's deferred clean-up in the kernel slows the next one down.
REST_SECONDS = 0.04
# How many a server goes through, to show that it does not grow.
SANDBOXES = 10_000


class Bench:
    """`folder` is the section's own. Put on `cleanup` whatever has to be stopped at its end."""

    def __init__(self, folder: Path, rounds: int | None, sandboxes: int = SANDBOXES) -> None:
        self.folder, self.sandboxes = folder, sandboxes
        self.cleanup = contextlib.ExitStack()
        self.verdicts: list[bool] = []
        self.runcage = Runtime(folder)
        self.cleanup.callback(self.runcage.close)
        # Engines keep state in memory, and a disk's journal would drown the differences.
        self.runcage.root = Path(tempfile.mkdtemp(dir="/run")) / "state"
        self.runcage = self.runcage.with_options()
        self._rounds = rounds
        self._stopwatch = probe("stopwatch")
        self._numbers = itertools.count()

    def unique(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def rounds(self, full: int) -> int:
        """As many, unless --rounds asks for fewer."""
        return min(self._rounds or full, full)

    def runtimes(self, profile: str) -> dict[str, Runtime]:
        """runcage under this profile, and its peers."""
        return {"runcage": self.runcage.under(profile), "crun": self.runcage.using(tool("crun")),
                "runc": self.runcage.using(tool("runc"))}

    def bundle(self) -> Bundle:
        """busybox with what `runc spec` writes; it runs /bin/true."""
        template = self.folder / "busybox"
        if not template.exists():
            execute(SCRIPTS / "busybox-rootfs", template)
        return Bundle(self.folder / self.unique("bundle"), template).args("/bin/true")

    def engine_bundle(self) -> Bundle:
        """The same with Podman's seccomp profile, and limits on memory and tasks."""
        bundle = self.bundle()
        bundle.linux["seccomp"] = podman_seccomp(bundle.process["capabilities"]["bounding"])
        bundle.resources.update(memory={"limit": 512 << 20}, pids={"limit": 256})
        return bundle

    def timed(self, *argv: object, detaches: bool = False, **options: Any) -> Sample:
        """Runs a command, which must succeed; the options are execute()'s.

        CPU is that of its whole process tree, and memory the resident size of its largest process.
        A command that leaves a process running needs `detaches`, and streams that are not pipes.
        """
        with tempfile.NamedTemporaryFile("r", dir="/run") as figures:
            execute(self._stopwatch, figures.name, "first" if detaches else "all", *argv, **options)
            wall, cpu, memory = map(int, figures.read().split())
        return {WALL: wall / 1000, CPU: cpu / 1000, MEMORY: memory / 1024}

    def compare(self, title: str, contenders: Mapping[str, Callable[[], Sample]],
                targets: Sequence[Target] = (), rounds: int = 200,
                baseline: str | None = None) -> Results:
        """Calls the contenders by turns and reports. A first round, to fill caches, is dropped."""
        names = list(contenders)
        results: Results = {name: [] for name in names}
        for turn in range(1 + self.rounds(rounds)):
            first = turn % len(names)  # so that none always goes first
            for name in names[first:] + names[:first]:
                time.sleep(REST_SECONDS)
                sample = contenders[name]()
                if turn:
                    results[name].append(sample)
        self.report(title, results, targets, baseline)
        return results

    def report(self, title: str, results: Results, targets: Sequence[Target] = (),
               baseline: str | None = None) -> None:
        """The baseline is by default the first target's peer, or else the last contender."""
        baseline = baseline or (targets[0].peer if targets else None) or list(results)[-1]
        print(f"\n{title} ({len(results[baseline])} rounds; ratios to {baseline})")
        for line in *table(results, baseline), *(target.describe(results) for target in targets):
            print(f"  {line}", flush=True)
        self.verdicts += [target.is_met(results) for target in targets]
