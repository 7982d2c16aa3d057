"""The release tarball builds a Debian package, and what that installs works without the source."""

import json
import os
import re
import shutil

import pytest

from harness import TOP, execute, program, tool


@pytest.fixture(scope="session")
def installed(session_path):
    """The package's /usr, unpacked."""
    folder = session_path / "package"
    folder.mkdir()
    execute(TOP / "configure", "-q", cwd=folder, timeout=600)
    execute("make", "distdir", cwd=folder, timeout=600)
    (source,) = folder.glob("runcage-[0-9]*")
    execute(program("dpkg-buildpackage"), "--build=binary", "--no-sign", cwd=source, timeout=1200,
            env={**os.environ, "DEB_BUILD_OPTIONS": "nocheck noautodbgsym"})
    (package,) = folder.glob("runcage_*.deb")
    execute("dpkg", "--extract", package, session_path / "root")
    shutil.rmtree(folder)
    return session_path / "root/usr"


def commands_of(runcage):
    listing = execute(runcage, "--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def test_it_runs_a_bundle_under_each_name(installed, runtime, bundle):
    script = "touch /file 2>/dev/null && echo written || echo refused"
    seen = [runtime.using(installed / "bin" / name).sh(bundle.writable(), script)
            for name in ("runcage", "runcage-networked", "runcage-oci")]
    assert seen == ["refused", "refused", "written"]


def test_it_runs_a_sandbox(installed, runtime):
    result = runtime.using(installed / "bin/runcage")("sandbox", "--json", "--", "echo", "42")
    assert json.loads(result.stdout)["stdout"] == "42\n"


def test_it_runs_a_pool(installed, runtime):
    runcage = runtime.using(installed / "bin/runcage").with_options("--criu", tool("criu"))
    runcage("pool", "create", "warm", "--size", "1", "--preload", "answer = 42")
    try:
        runcage("pool", "claim", "warm", "claimed")
        assert runcage("session", "eval", "claimed", "answer").stdout == "42\n"
    finally:
        runcage("pool", "delete", "warm")


def test_every_command_has_a_man_page(installed):
    pages = [f"runcage-{name}" for name in commands_of(installed / "bin/runcage")]
    for page in "runcage", "runcage-profile", "containerd-shim-runcage-v2", *pages:
        text = execute(program("man"), "-M", installed / "share/man", page).stdout
        assert page.removeprefix("runcage-") in text


def test_every_program_is_hardened(installed):
    programs = [*(installed / "bin").iterdir(), *(installed / "libexec/runcage").iterdir()]
    assert {"runcage", "containerd-shim-runcage-v2", "approve"} <= {path.name for path in programs}
    for path in programs:
        headers = execute(program("readelf"), "-W", "-l", "-d", path).stdout
        assert re.search(r"GNU_STACK.* RW ", headers) and "GNU_RELRO" in headers, path
        assert re.search(r"FLAGS_1.*NOW.*PIE", headers), path


@pytest.mark.parametrize("line, expected", [
    ("runcage del", "delete"), ("runcage run --bun", "--bundle"),
    ("runcage --profile ne", "networked"),
    ("runcage --root ROOT kill fi", "first")])
def test_completion(installed, runtime, bundle, line, expected):
    runtime.create(bundle, id="first")
    line = line.replace("ROOT", str(runtime.root))
    path = {"PATH": f"{installed}/bin:/usr/bin"}
    bash = (f". {installed}/share/bash-completion/completions/runcage; COMP_WORDS=({line}); "
            'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _runcage; echo "${COMPREPLY[@]}"')
    assert execute("bash", "-c", bash, env=path).stdout == expected + "\n"
    if line.count(" ") < 3 and "--profile" not in line:
        zsh = (f"words=({line}); CURRENT=$#words; PREFIX=$words[-1]; compadd() {{ echo $found }}; "
               f"() {{ . {installed}/share/zsh/vendor-completions/_runcage }}")
        assert expected in execute(program("zsh"), "-c", zsh, env=path).stdout.split()
