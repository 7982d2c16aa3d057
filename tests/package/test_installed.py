"""What the Debian package, the tarball and a git clone install works without the source."""

import json
import re
import subprocess
from pathlib import Path

from harness import TOP, execute, program, tool


def test_it_runs_a_bundle_under_each_name(installed, runtime, bundle):
    script = "touch /file 2>/dev/null && echo written || echo refused"
    seen = [runtime.using(installed.prefix / "bin" / name).sh(bundle.writable(), script)
            for name in ("runcage", "runcage-networked", "runcage-service", "runcage-oci")]
    assert seen == ["refused", "refused", "written", "written"]


def test_it_reads_the_default_profile_in_etc(installed, runtime, bundle, tmp_path):
    (tmp_path / "etc/runcage/profiles").mkdir(parents=True)
    (tmp_path / "etc/runcage/profiles/default.json").write_text('{"limits": {"pids": 9}}')
    explain = runtime.using(installed.prefix / "bin/runcage").argv("explain", "-b", bundle.save())
    script = 'mount -t overlay -o "lowerdir=$0:/etc" none /etc; exec "$@"'
    assert "-> 9 " in execute("unshare", "-m", "sh", "-ec", script, tmp_path / "etc",
                              *explain).stdout


def test_it_runs_a_sandbox_with_its_helpers(installed, runtime):
    result = runtime.using(installed.prefix / "bin/runcage")(
        "sandbox", "--json", "--approve-with", "/bin/true", "--allow-host", "allowed.test",
        "--", "echo", "42")
    assert json.loads(result.stdout)["stdout"] == "42\n"


def test_it_runs_a_pool(installed, runtime):
    runcage = runtime.using(installed.prefix / "bin/runcage").with_options("--criu", tool("criu"))
    runcage("pool", "create", "warm", "--size", "1", "--preload", "answer = 42")
    try:
        runcage("pool", "claim", "warm", "claimed")
        assert runcage("session", "eval", "claimed", "answer").stdout == "42\n"
    finally:
        runcage("pool", "delete", "warm")


def test_it_finds_the_programs_of_the_server(installed, runtime):
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call",
            "params": {"name": "run_command", "arguments": {"command": "echo 42"}}}
    argv = runtime.using(installed.prefix / "bin/runcage").argv("mcp")
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as mcp:
        print(json.dumps(call), file=mcp.stdin, flush=True)
        assert json.loads(mcp.stdout.readline())["result"]["content"][0]["text"] == "42\n"
    assert mcp.returncode == 0


def test_systemd_finds_the_unit_and_it_is_not_enabled(installed):
    """tests/vm/test_service.py runs it."""
    name = "runcage-server.service"
    unit = (installed.prefix / "lib/systemd/system" / name).read_text()
    assert f"ExecStart={installed.prefix}/bin/runcage serve " in unit
    assert name not in execute(program("systemd-analyze"), "verify", "--man=no", name).stderr
    assert execute("systemctl", "--root=/", "is-enabled", name, check=False).stdout == "disabled\n"


def test_man_finds_each_page(installed):
    pages = {source.name.split(".")[0] for source in TOP.glob("man/*.md")}
    titles = {**{page: page for page in pages},
              "runcage-networked": "runcage", "runcage-service": "runcage",
              "runcage-oci": "runcage"}
    found = execute(program("man"), "--where", *titles,
                    env={"PATH": f"{installed.prefix}/bin:/bin"})
    for path, title in zip(found.stdout.split(), titles.values(), strict=True):
        assert path.startswith(f"{installed.prefix}/")
        assert re.search(rf"^\.TH \"?{title}\"? ", execute("zcat", "--force", path).stdout, re.M)


def test_the_shells_find_the_completions(installed):
    for name in "runcage", "runcage-networked", "runcage-service", "runcage-oci":
        execute("bash", "-ec", f". {installed.prefix}/share/bash-completion/completions/{name}; "
                f"complete -p {name}")
    execute(program("zsh"), "-fc", "autoload +X _runcage")


def test_the_documents_are_there_and_name_the_installed_programs(installed):
    folder = installed.prefix / "share/doc/runcage"
    for document in TOP / "README.md", *TOP.glob("docs/*.md"), *TOP.glob("docs/*.json"):
        assert (folder / document.relative_to(TOP)).is_file()
    runtimes = json.loads((folder / "examples/docker/daemon.json").read_text())["runtimes"]
    assert runtimes["runcage-oci"]["path"] == f"{installed.prefix}/bin/runcage-oci"
    hooks = json.loads((folder / "examples/approval/profile.json").read_text())["hooks"]
    assert hooks["createRuntime"][0]["path"] == f"{installed.prefix}/libexec/runcage/approve"
    assert f" {installed.prefix}/bin/runcage " in (folder / "examples/apparmor/runcage").read_text()
    execute("test", "-x", folder / "examples/approval/scanner.py")


def test_every_program_is_hardened(installed):
    names = "runcage", "containerd-shim-runcage-v2"
    for path in (*(installed.prefix / "bin" / name for name in names),
                 *filter(Path.is_file, (installed.prefix / "libexec/runcage").rglob("*"))):
        if path.name == "runcage-driver":  # Python, for the sandbox to read
            continue
        headers = execute(program("readelf"), "-W", "-l", "-d", path).stdout
        assert re.search(r"GNU_STACK.* RW ", headers) and "GNU_RELRO" in headers, path
        assert re.search(r"FLAGS_1.*NOW" + ("" if path.suffix == ".so" else ".*PIE"), headers), path


def test_uninstalling_leaves_nothing(installed):
    assert installed.left_by_uninstall == []
