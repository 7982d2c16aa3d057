"""A Debian image of 700 MB beside Podman with crun: starting, files, a compile, hibernating"""

import contextlib
import io
import os
import random
import tarfile
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import WALL, Bench, Sample, Target
from harness import TOP, tool
from harness.debian import debian_image
from harness.engines import Podman

NAME = "localhost/debian"
WORK = "work ms"
UNPACK = "mkdir /work && tar -C /work -xf /given/files.tar"
COMPILE = """mkdir /work && cd /work && for file in /source/base/*.c; do
    gcc -O2 -D_GNU_SOURCE -DPKGLIBEXECDIR='""' -I/source -c $file; done && ar rc base.a *.o"""


def pack_small_files(path: Path) -> None:
    with tarfile.open(path, "w") as archive:
        for number in range(20000):
            entry = tarfile.TarInfo(f"{number // 100}/{number}")
            entry.size = 200 + number * 37 % 4000
            archive.addfile(entry, io.BytesIO(random.randbytes(entry.size)))


def compare_with_podman(bench: Bench, podman: Podman, image: str) -> None:
    def sandbox(*args: object) -> Callable[..., Sample]:
        return partial(bench.timed, *bench.runcage.argv("sandbox", "--image", NAME, *args))

    def container(*args: object) -> Callable[..., Sample]:
        # Podman leaves conmon to end by itself, which is not waited for.
        return partial(bench.timed, *podman.argv("run", "--rm", *args), detaches=True,
                       **podman.options())

    def work(start: Callable[..., Sample], script: str) -> Sample:
        """Timed inside too, or Podman's slow start would hide a slow disk."""
        with tempfile.TemporaryFile("w+", dir="/run") as output:
            sample = start("sh", "-ec", f"date +%s%N; {script}; date +%s%N", stdout=output)
            output.seek(0)
            began, ended = map(int, output)
        return {WORK: (ended - began) / 1e6, WALL: sample[WALL]}

    bench.compare("`true` in an image that has been pulled",
                  {"runcage": sandbox("--", "true"), "podman": container(image, "true"),
                   "podman, no network": container("--network", "none", image, "true")},
                  [Target(WALL, "podman", 0.15)], rounds=30)

    given = bench.folder / "given"
    given.mkdir()
    pack_small_files(given / "files.tar")
    starts = {
        "runcage": sandbox("--mount", f"{given}:/given", "--mount", f"{TOP}:/source", "--"),
        "podman": container("--cpus", 1, "--memory", "512m", "--volume", f"{given}:/given:ro",
                            "--volume", f"{TOP}:/source:ro", image)}
    for title, script in ("Unpacking 20,000 small files", UNPACK), ("Compiling base/", COMPILE):
        bench.compare(f"{title}, with one CPU and 512 MiB",
                      {name: partial(work, start, script) for name, start in starts.items()},
                      [Target(WORK, "podman", 1.15)], rounds=15)


def compare_hibernations(bench: Bench) -> None:
    runcage = bench.runcage.with_options("--criu", tool("criu"))

    def hibernate(session: str) -> Sample:
        sample = bench.timed(*runcage.argv("pause", "--hibernate", session), detaches=True)
        runcage("resume", session)
        return sample

    for session in "none", "full":
        runcage("session", "open", session, "--image", NAME, "--python", "--timeout", "5m")
    runcage("session", "exec", "full", "--", "sh", "-ec", """mkdir /work; for n in $(seq 2048); do
        head -c 1M /dev/urandom >/work/$n; done; sync -f /work""", timeout=300)
    os.sync()
    bench.compare("Hibernating Python with 2 GiB of files on its disk, and with none",
                  {"2 GiB": partial(hibernate, "full"), "none": partial(hibernate, "none")},
                  [Target(WALL, "none", 1.5, "2 GiB")], rounds=15)


def run(bench: Bench) -> None:
    reference = debian_image(tool("devbox"), bench.folder / "image")
    podman = bench.cleanup.enter_context(contextlib.closing(Podman(bench.folder / "podman")))
    bench.runcage("image", "pull", reference, NAME, timeout=300)
    # Podman makes a name of the path, which cannot have capitals.
    image = podman.output("pull", "--quiet", "oci:image:latest", cwd=bench.folder, timeout=300)
    os.sync()
    compare_with_podman(bench, podman.under(tool("crun")), image)
    compare_hibernations(bench)
