"""Checkpoint, restore and hibernation of Python with numpy and pandas"""

import json
import os
import re
import shutil
import subprocess
from functools import partial
from pathlib import Path

from bench import WALL, Bench, Sample, Target
from harness import Bundle, Container, Runtime, tool

PROGRAM = """
import signal, sys, numpy, pandas
ballast = numpy.ones(int(sys.argv[1]) << 20, dtype="u1")
print("ready", flush=True)
signal.pause()
"""
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
HELD = "held KiB"
# What Python has with both libraries loaded, so that nine times this makes ten times the memory.
OWN_MIB = 40


def python_bundle(bench: Bench, ballast_mib: int) -> Bundle:
    bundle = bench.bundle().host_programs().mount("/tmp", "tmpfs", "tmpfs", "size=256m")
    # crun cannot restore a masked folder. runcage's profile adds them again.
    del bundle.linux["maskedPaths"]
    bundle.process["env"] += ["OPENBLAS_NUM_THREADS=1", "OMP_NUM_THREADS=1"]
    bundle.resources.update(memory={"limit": 1 << 30}, pids={"limit": 256})
    bundle.args("python3", "-c", PROGRAM, ballast_mib)
    return bundle


def start(runtime: Runtime, bundle: Bundle) -> Container:
    """On pipes, which both runtimes can replace at a restore."""
    container = Container(runtime, f"{runtime.binary.name}-{bundle.path.name}")
    command = runtime.spawn("run", "--detach", "--bundle", bundle.save(), container.id)
    assert command.stdout.readline() == "ready\n", command.stderr.read()
    return container


def environment(runtime: Runtime) -> dict[str, str]:
    return {**os.environ, **runtime.env}


def checkpoint(bench: Bench, container: Container, image: Path) -> Sample:
    shutil.rmtree(image, ignore_errors=True)
    os.sync()
    return bench.timed(*container.runtime.argv("checkpoint", "--leave-running", "--image-path",
                                               image, container.id),
                       env=environment(container.runtime))


def restore(bench: Bench, runtime: Runtime, bundle: Bundle, image: Path) -> Sample:
    name = bench.unique("restored")
    argv = runtime.argv("restore", "--detach", "--bundle", bundle.path, "--image-path", image, name)
    sample = bench.timed(*argv, detaches=True, env=environment(runtime), **QUIET)
    runtime("delete", "--force", name)
    return sample


def hibernate(bench: Bench, container: Container) -> Sample:
    runtime = container.runtime
    pause = bench.timed(*runtime.argv("pause", "--hibernate", container.id), detaches=True)
    record = json.loads((runtime.root / container.id / "state.json").read_text())
    maps = Path(f"/proc/{record['hibernation']['holder']['pid']}/smaps_rollup").read_text()
    resume = bench.timed(*runtime.argv("resume", container.id), detaches=True)
    return {"pause ms": pause[WALL], "resume ms": resume[WALL], WALL: pause[WALL] + resume[WALL],
            HELD: sum(map(int, re.findall(r"Private_\w+: +(\d+)", maps)))}


def crun_with_libcriu(bench: Bench) -> Runtime:
    """Only these two libraries: tar, which CRIU runs, would break on the rest of that suite's."""
    crun = bench.runcage.using(tool("crun"))
    folder = bench.folder / "libcriu"
    folder.mkdir()
    for name in "libcriu.so.2", "libprotobuf-c.so.1":
        (folder / name).symlink_to(next(tool("libcriu2").parents[1].glob(f"root/usr/lib/*/{name}")))
    crun.env["LD_LIBRARY_PATH"] = str(folder)
    return crun


def run(bench: Bench) -> None:
    os.environ["PATH"] = f"{tool('criu').parent}:{os.environ['PATH']}"
    runtimes = {"runcage": bench.runcage.under("untrusted"), "crun": crun_with_libcriu(bench)}
    bundles = {name: python_bundle(bench, 0) for name in runtimes}
    images = {name: bench.folder / f"image-{name}" for name in runtimes}
    containers = {name: start(runtime, bundles[name]) for name, runtime in runtimes.items()}

    bench.compare("Checkpoint, left running; only runcage waits until the image is on disk",
                  {name: partial(checkpoint, bench, containers[name], images[name])
                   for name in runtimes}, [Target(WALL, "crun", 0.8)], rounds=15)
    bench.compare("Restore", {name: partial(restore, bench, runtime, bundles[name], images[name])
                              for name, runtime in runtimes.items()},
                  [Target(WALL, "crun", 0.6)], rounds=15)

    large = start(runtimes["runcage"], python_bundle(bench, 9 * OWN_MIB))
    results = bench.compare("Pause and resume by hibernation",
                            {"1x memory": partial(hibernate, bench, containers["runcage"]),
                             "10x memory": partial(hibernate, bench, large)},
                            [Target(WALL, "1x memory", 10, subject="10x memory")], rounds=5)
    held = max(sample[HELD] for samples in results.values() for sample in samples)
    bench.verdicts.append(held < 1024)
    print(f"  {'met' if held < 1024 else 'MISSED'}: {held:.0f} KiB held; the target is under 1024")
