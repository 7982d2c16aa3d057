"""The release tarball, and runcage installed in each way, on a /usr that only the box sees."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import TOP, execute, program
from package.old_glibc import assert_needs_glibc_2_34, old_glibc

# Only a hang should reach this.
BUILD_SECONDS = 1800


def build_in(folder, script, **variables):
    """Runs build commands with warnings as errors, and without the optimiser, which is slow."""
    site = folder.parent / "config.site"
    site.write_text("enable_werror=yes\nenable_dependency_tracking=no\n")
    env = {"PATH": "/usr/bin:/usr/sbin", "CFLAGS": "-O0", "CONFIG_SITE": site, "MAKEFLAGS": "-s"}
    execute("sh", "-ec", script, cwd=folder, env={**env, **variables}, timeout=BUILD_SECONDS)


@pytest.fixture
def build():
    return build_in


@pytest.fixture(scope="session")
def tarball(session_path):
    folder = session_path / "dist"
    folder.mkdir()
    build_in(folder, f"'{TOP}/configure'; make dist")
    (made,) = folder.glob("runcage-*.tar.gz")
    made = made.rename(session_path / made.name)
    shutil.rmtree(folder)
    return made


def unpack(tarball, folder):
    execute("tar", "-xf", tarball, "-C", folder)
    return folder / tarball.name.removesuffix(".tar.gz")


@pytest.fixture
def source(tarball, tmp_path):
    return unpack(tarball, tmp_path)


def clone(folder):
    """A clone of the checkout as it is now, whether or not that is committed."""
    origin = folder / "origin"
    env = {"PATH": "/usr/bin", "GIT_DIR": origin, "GIT_WORK_TREE": TOP}
    execute(program("git"), "init", "--bare", origin)
    execute("git", "add", "--all", cwd=TOP, env=env)
    execute("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test", env=env)
    execute("git", "clone", origin, folder / "clone")
    return folder / "clone"


@contextlib.contextmanager
def overlaid(folder):
    """Yields the folder in memory that takes all changes to this one."""
    with tempfile.TemporaryDirectory(dir="/run") as layers:
        upper, work = Path(layers, "upper"), Path(layers, "work")
        upper.mkdir()
        work.mkdir()
        execute("mount", "-t", "overlay", "-o",
                f"lowerdir={folder},upperdir={upper},workdir={work}", "overlay", folder)
        try:
            yield upper
        finally:
            execute("umount", "--lazy", folder)


class Installation:
    """Installs, uninstalls to see what that leaves, and installs again."""

    def __init__(self, prefix, changes, folder, install, uninstall):
        self.prefix = Path(prefix)
        build_in(folder, f"{install}; {uninstall}")
        self.left_by_uninstall = [
            path for path in changes.rglob("*")
            if path.is_symlink() or path.is_file() or (path.is_dir() and "runcage" in path.name)]
        build_in(folder, install)


def from_package(tarball, folder, changes):
    source = unpack(tarball, folder)
    program("dh")
    build_in(source, "unset CFLAGS; dpkg-buildpackage --build=binary --no-sign --jobs=2",
             DEB_BUILD_OPTIONS="nocheck noopt noautodbgsym", DEB_CFLAGS_STRIP="-g")
    dpkg = "dpkg --no-triggers --log=/dev/null --path-include='*'"
    return Installation("/usr", changes, source, f"{dpkg} --install ../runcage_*.deb",
                        f"{dpkg} --purge runcage")


def from_tarball(tarball, folder, changes):
    source = unpack(tarball, folder)
    build_in(source, "mkdir build; cd build; ../configure; make")
    return Installation("/usr/local", changes, source / "build", "make install", "make uninstall")


def from_clone(_, folder, changes):
    """With the oldest glibc, and clang, which finds its warnings without the optimiser too."""
    source = clone(folder)
    build_in(source, "./autogen.sh; ./configure; make -j2",
             **old_glibc(program("clang"), "--gcc-toolchain=/usr"))
    assert_needs_glibc_2_34(source)
    return Installation("/usr/local", changes, source, "make install", "make uninstall")


@pytest.fixture(scope="module", params=[from_package, from_tarball, from_clone])
def installed(request, tarball):
    """runcage on the box's system, after its source and its build have been removed."""
    with (overlaid("/usr") as changes, overlaid("/var/lib/dpkg"), overlaid("/var/lib/systemd"),
          overlaid("/etc/systemd")):
        with tempfile.TemporaryDirectory(dir=os.environ["RUNCAGE_TMP"]) as folder:
            installation = request.param(tarball, Path(folder), changes)
        yield installation
