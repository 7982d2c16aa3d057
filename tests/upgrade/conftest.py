"""The last release, installed in the test's folder, and this build installed over it."""

import re
import shutil

import pytest

from harness import BUILD, TOP, execute, program, tool
from harness.sessions import criu, make_pool, open_session, tidy, validator  # noqa: F401

RELEASE = (TOP / "tests/upgrade/release").read_text().strip()


def install_this_build(prefix):
    """Runs `make install` for the programs as they are, without building anything."""
    folder = re.search(r"^abs_top_builddir = (.*)", (BUILD / "Makefile").read_text(), re.M)[1]
    built = [f"--old-file={path.name}" for path in BUILD.iterdir() if path.is_file()]
    execute("make", "-C", folder, *built, "install-exec", "BUILT_SOURCES=", f"DESTDIR={prefix}",
            "bindir=/bin", "libexecdir=/libexec")


@pytest.fixture
def install():
    return install_this_build


@pytest.fixture(scope="session")
def release():
    """The folder that the last release is installed in."""
    if execute(program("git"), "-c", f"safe.directory={TOP}", "-C", TOP, "cat-file", "-e", RELEASE,
               check=False).returncode != 0:
        # Not require(): CI may well run in a tarball or a shallow clone.
        pytest.skip(f"this checkout lacks the last release, commit {RELEASE[:7]}, and no stored "
                    "sample can stand for its processes or their memory")
    return tool("release", "runcage").parents[1]


@pytest.fixture
def prefix(release, tmp_path):
    return shutil.copytree(release, tmp_path / "usr", symlinks=True)


@pytest.fixture
def upgrade(prefix, runtime, tidy):  # noqa: F811
    """Until this is called, `runtime` is the last release. Nothing may be left at the end."""
    runtime.binary = prefix / "bin/runcage"

    def upgrade():
        install_this_build(prefix)
        assert runtime.binary.read_bytes() == (BUILD / "runcage").read_bytes()
    return upgrade


@pytest.fixture
def upgrade_by_dpkg(prefix, runtime, tidy, tmp_path):  # noqa: F811
    """Like `upgrade`, with a package that has the scripts of debian/. Returns a way to run dpkg."""
    def dpkg(*args):
        execute(program("dpkg"), f"--root={tmp_path}", "--force-script-chrootless",
                "--log=/dev/null", *args)

    def install(tree, version):
        (tree / "DEBIAN/control").write_text(
            f"Package: runcage\nVersion: {version}\nArchitecture: all\n"
            "Maintainer: none\nDescription: none\n")
        execute("dpkg-deb", "-Znone", "--build", tree, tmp_path / "runcage.deb")
        dpkg("--install", tmp_path / "runcage.deb")

    old, new = tmp_path / "old", tmp_path / "new"
    for folder in old / "DEBIAN", new / "DEBIAN", tmp_path / "var/lib/dpkg":
        folder.mkdir(parents=True)
    prefix.rename(old / "usr")
    install(old, 1)
    runtime.binary = prefix / "bin/runcage"
    install_this_build(new / "usr")
    for script in "preinst", "postinst", "postrm":
        shutil.copy(TOP / "debian" / script, new / "DEBIAN")
    return lambda: install(new, 2) or dpkg
