"""What the command can see and touch."""

import os
import shutil
import socket
from pathlib import Path

import pytest

from harness import BUILD, execute, require

WRITABLE = ["/dev/shm", "/home/sandbox", "/run", "/tmp", "/var/tmp", "/workspace"]


@pytest.mark.in_vm
def test_who_and_where(anyones_sandbox):
    script = "id; pwd; ls -A; echo ~ $(hostname -i); grep -E 'Cap(Eff|Bnd)|Seccomp:' /proc/1/status"
    assert anyones_sandbox.sh(script).split() == (
        "uid=65532(sandbox) gid=65532(sandbox) groups=65532(sandbox) /workspace /home/sandbox "
        "127.0.0.1 CapEff: 0000000000000000 CapBnd: 0000000000000000 Seccomp: 2").split()


def test_root_in_disguise_is_refused(sandbox):
    result = execute("unshare", "-r", *sandbox.runtime.argv("sandbox", "true"), check=False)
    assert result.returncode == 125 and "the host's root" in result.stderr


def test_only_the_given_environment_and_descriptors(sandbox):
    with open("/etc/hostname") as inherited:
        output = sandbox.sh("env; ls /proc/$$/fd", "--env", "A=b=c", "-e", "LANG=C",
                            env={"TOKEN": "hunter2"}, pass_fds=[inherited.fileno()])
    assert "hunter2" not in output and {"A=b=c", "LANG=C"} <= set(output.split())
    assert output.split()[-3:] == ["0", "1", "2"] and "=" in output.split()[-4]


def test_the_host_is_not_there(anyones_sandbox):
    found = anyones_sandbox.sh("find / /var/ /home/ /etc/ /etc/ssl/ /run/ -maxdepth 1").split()
    assert {"/usr", "/etc/passwd"} <= set(found)
    assert not set(found) & {"/root", "/opt", "/var/lib", "/etc/shadow", "/etc/ssh",
                             "/etc/pip.conf", "/etc/ssl/private", "/etc/maven/settings.xml"}
    assert [path for path in found if path.startswith(("/home/", "/run/"))] == [
        "/home/", "/home/sandbox", "/run/"]


def test_only_the_writable_space_is_writable(anyones_sandbox):
    script = "find / -path /proc -prune -o -path /usr -prune -o -type d -writable -print || true"
    assert sorted(anyones_sandbox.sh(script).split()) == WRITABLE
    assert "Read-only" in anyones_sandbox("touch", "/usr/file").stderr


def test_the_hosts_loopback_is_out_of_reach(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        execute("python3", "-c", code)
        assert "Connection refused" in sandbox.python(code)["stderr"]


MEDDLE = """
import ctypes, os, signal, subprocess
child = subprocess.Popen(["sleep", "60"])
for pid in child.pid, 1:
    print(ctypes.CDLL(None).ptrace(0x4206, pid, 0, 0), os.access(f"/proc/{pid}/mem", os.W_OK),
          os.access(f"/proc/{pid}/fd", os.R_OK))
print(os.access("/.runcage-init", os.W_OK))
for number in range(1, 65):
    os.kill(1, number)
raise SystemExit(5)
"""


def test_the_init_is_out_of_reach(anyones_sandbox):
    verdict = anyones_sandbox.python(MEDDLE)
    assert verdict["stdout"].splitlines() == ["0 True True", "-1 False False", "False"]
    assert verdict["exit_code"] == 5


@pytest.mark.in_vm
@pytest.mark.parametrize("mode", [0o777, 0o700], ids=["open", "private"])
def test_mounts(anyones_sandbox, folder, mode):
    (folder / "file").write_text("old\n")
    folder.chmod(mode)
    owner = anyones_sandbox.runtime.user
    if owner:
        owner.own(folder)
    script = "cat /a/b/file /etc/one; echo new >/a/b/made"
    one = "--mount", f"{folder}/file:/etc/one"
    result = anyones_sandbox(*one, "--mount", f"{folder}:/a/b", "sh", "-c", script)
    assert result.stdout == "old\nold\n" and "Read-only" in result.stderr
    anyones_sandbox.sh(script, *one, "--mount", f"{folder}:/a/b:rw")
    assert (folder / "made").read_text() == "new\n"


def test_no_setid_file_of_roots_is_left_on_a_mount(sandbox, folder):
    sandbox.sh("cp /bin/true /m/plain; chmod 700 /m/plain", "--mount", f"{folder}:/m:rw")
    folder.chmod(0o755)
    sandbox("--mount", f"{folder}:/m:rw", "sh", "-c", "cp /bin/true /m/x; chmod 6755 /m/x")
    assert ((folder / "x").stat().st_uid, (folder / "x").stat().st_mode & 0o6000) == (0, 0)


def test_git_reads_another_users_repository(anyones_sandbox, folder):
    folder.chmod(0o755)
    execute("git", "init", folder)
    execute("git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@a.test", "commit",
            "--allow-empty", "-m", "first")
    (folder / "secret").touch(0o600)
    mount, log = ("--mount", f"{folder}:/repo"), "git -C /repo log --format=%s"
    assert anyones_sandbox.sh(log, *mount) == "first"
    assert "dubious" in anyones_sandbox(*mount, "-e", "GIT_CONFIG_NOSYSTEM=1", *log.split()).stderr
    assert "Permission denied" in anyones_sandbox(*mount, "cat", "/repo/secret").stderr


def test_a_roots_own_settings_for_git_still_hold(sandbox, tmp_path):
    root = tmp_path / "root"
    for name in "usr", "etc":
        (root / name).mkdir(parents=True)
    for name in "bin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    (root / "etc/gitconfig").write_text("[user]\nname = Image\n")
    assert sandbox.sh("git config user.name; git config safe.directory",
                      "--rootfs", root, "--mount", "/usr:/usr").split() == ["Image", "*"]


@pytest.mark.parametrize("path", ["/data", "/etc/app", "/var/lib/app", "/srv/app"])
def test_a_writable_path_starts_with_the_roots_files(anyones_sandbox, busybox_rootfs, folder, path):
    shutil.copytree(busybox_rootfs / "bin", folder / "bin", symlinks=True)
    place = folder / path[1:]
    (place / "inner").mkdir(parents=True)
    (place / "inner/old").write_text("old\n")
    (place / "secret").write_text("secret\n")
    (place / "secret").chmod(0o600)
    assert "Read-only" in anyones_sandbox("--rootfs", folder, "touch", f"{path}/new").stderr
    anyones_sandbox.runtime = anyones_sandbox.runtime.under({"writablePaths": [path]})
    assert anyones_sandbox.sh(f"cd {path}; cat inner/old; echo new >new; cat new; ! cat secret",
                              "--rootfs", folder) == "old\nnew"
    assert not (place / "new").exists()


def test_a_writable_path_shows_no_more_of_the_host(sandbox):
    sandbox.runtime = sandbox.runtime.under({"writablePaths": ["/var/lib", "/usr/lib/locale"]})
    assert sandbox.sh("ls /var/lib /usr/lib/locale/").split() == [
        "/usr/lib/locale/:", *sorted(os.listdir("/usr/lib/locale")), "/var/lib:"]


def test_the_processors_show_and_no_other_device(anyones_sandbox):
    topology = "lscpu --parse=CPU,CORE,SOCKET,CACHE"
    assert anyones_sandbox.sh(topology) == execute(*topology.split()).stdout.rstrip("\n")
    assert anyones_sandbox.sh("echo /sys/* /sys/devices/* /sys/devices/system/*").split() == [
        "/sys/devices", "/sys/fs", "/sys/devices/system", "/sys/devices/system/cpu"]


def test_chromium_has_its_settings_but_no_keys(sandbox):
    require(Path("/etc/chromium.d/apikeys").exists(), "install Debian's chromium")
    assert "Chromium" in sandbox.sh("chromium --version; ! test -e /etc/chromium.d/apikeys")


@pytest.mark.parametrize("limits, args, warns", [
    ({}, ["--disk", "2G"], True),
    ({"disk": "2G"}, [], True),
    ({}, ["--disk", "2G", "--memory", "3G"], False),
    ({}, ["--disk", "2G", "--memory", "0"], False),
    ({}, ["--memory", "64M"], False)])
def test_a_disk_above_the_memory_is_warned_of(sandbox, limits, args, warns):
    sandbox.runtime = sandbox.runtime.under({"limits": limits})
    verdict = sandbox.verdict(*args, "true")
    assert (verdict["exit_code"], "--disk is above --memory" in verdict["warnings"]) == (0, warns)


def test_a_mount_can_be_the_workspace(anyones_sandbox, folder):
    (folder / "old").touch()
    verdict = anyones_sandbox.verdict("--mount", f"{folder}:/workspace:rw", "touch", "new")
    assert (folder / "new").exists() and (verdict["exit_code"], verdict["files"]) == (0, [])


def test_a_program_elsewhere_gets_the_mount_that_works(sandbox, tmp_path):
    tool = tmp_path / "env/bin/greet"
    tool.parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho hello")
    tool.chmod(0o755)
    path = {"PATH": f"{tool.parent}:/usr/bin"}
    result = sandbox("greet", env=path)
    assert result.returncode == 127
    advice = result.stderr.split(", add ")[1].split()
    assert advice == ["--mount", f"{tmp_path}/env:{tmp_path}/env"]
    assert sandbox(*advice, "greet", env=path).stdout == "hello\n"
    assert "--input ./greet" in sandbox("./greet", cwd=tool.parent).stderr


def test_a_link_in_a_home_folder_gets_its_target_mounted_and_not_the_home(sandbox, tmp_path):
    tool, link = tmp_path / "tools/greet/bin/greet", tmp_path / ".local/bin/greet"
    for path in tool, link:
        path.parent.mkdir(parents=True)
    tool.write_text("#!/bin/sh\necho hello")
    tool.chmod(0o755)
    link.symlink_to(tool)
    env = {"PATH": f"{link.parent}:/usr/bin", "HOME": str(tmp_path)}
    advice = sandbox("greet", env=env).stderr.split(", add ")[1].split()
    assert advice[1::2] == [f"{path}:{path}" for path in (link.parent, tool.parent.parent)]
    assert sandbox(*advice, "greet", env=env).stdout == "hello\n"


def test_a_failure_mentions_the_callers_own_program_of_that_name(sandbox, tmp_path):
    (tmp_path / "env/bin").mkdir(parents=True)
    shutil.copy("/bin/false", tmp_path / "env/bin/sh")
    path = {"PATH": f"{tmp_path}/env/bin:/usr/bin"}
    mount = "--mount", f"{tmp_path}/env:{tmp_path}/env"
    assert " ".join(mount) in sandbox.verdict("sh", "-c", "exit 3", env=path)["warnings"]
    assert sandbox.verdict("sh", "-c", "exit 0", env=path)["warnings"] == ""
    verdict = sandbox.verdict(*mount, "sh", "-c", "exit 3", env=path)
    assert (verdict["exit_code"], verdict["warnings"]) == (1, "")


def test_another_root_is_used_and_not_changed(anyones_sandbox, busybox_rootfs, folder):
    before = sorted(busybox_rootfs.rglob("*"))
    output = anyones_sandbox.sh("whoami; touch ~/a b /tmp/c; ls /bin/busybox /bin/deep; "
                                "! test -e /usr/bin/python3",
                                "--rootfs", busybox_rootfs, "--mount", f"{folder}:/bin/deep/er")
    assert output.split() == ["sandbox", "/bin/busybox", "/bin/deep:", "er"]
    assert sorted(busybox_rootfs.rglob("*")) == before


def test_links_in_a_root_lead_nowhere_on_the_host(sandbox, busybox_rootfs, tmp_path, folder):
    root = tmp_path / "root"
    shutil.copytree(busybox_rootfs / "bin", root / "bin", symlinks=True)
    for name in "etc", "home", "var", "workspace", "proc", "peek":
        (root / name).symlink_to(folder)
    assert sandbox.sh("whoami; touch ~/a /var/tmp/b c; ! ls /peek/", "--rootfs", root) == "sandbox"
    assert not list(folder.iterdir())


def test_a_root_can_neither_fill_the_cache_nor_share_a_tree(sandbox, busybox_rootfs, tmp_path):
    cache = sandbox.runtime.root / ".sandbox-roots"
    for root in tmp_path / "one", tmp_path / "two":
        shutil.copytree(busybox_rootfs / "bin", root / "bin", symlinks=True)
        sandbox.sh("true", "--rootfs", root)
    assert len(os.listdir(cache)) == 2
    for number in range(40):
        (root / f"file{number}").write_bytes(bytes(500_000))
    assert sandbox.sh("cat /file* | wc -c", "--rootfs", root) == "20000000"
    assert sum(path.stat().st_size for path in cache.glob("*/file*")) < 10_000_000


def test_the_cache_of_roots_is_bounded_and_spares_those_in_use(sandbox, folder):
    child = sandbox.started("echo; read _; whoami")
    for number in range(40):
        sandbox.sh("true", "--mount", f"{folder}:/place{number}")
    assert len(os.listdir(sandbox.runtime.root / ".sandbox-roots")) <= 17
    assert child.communicate("\n")[0] == "sandbox\n"


def test_a_link_in_place_of_the_cache_is_refused(sandbox, folder):
    sandbox.runtime.root.mkdir()
    (sandbox.runtime.root / ".sandbox-roots").symlink_to(folder)
    assert ".sandbox-roots" in sandbox.refuses("true")
    assert not list(folder.iterdir())


def test_many_first_starts_at_once(sandbox):
    children = [sandbox.runtime.spawn("sandbox", "echo", number) for number in range(12)]
    assert [child.communicate() for child in children] == [(f"{n}\n", "") for n in range(12)]


def test_an_installation_finds_its_init(sandbox, tmp_path):
    for name, place in ("runcage", "bin"), ("runcage-init", "libexec/runcage"):
        (tmp_path / place).mkdir(parents=True)
        shutil.copy(BUILD / name, tmp_path / place)
    assert sandbox.runtime.using(tmp_path / "bin/runcage")("sandbox", "echo", "hi").stdout == "hi\n"


@pytest.mark.parametrize("args, words", [
    ([], "usage"),
    (["--memory", "lots", "true"], "--memory"),
    (["--memory", "100K", "true"], "at least 2M"),
    (["--cpus", "-1", "true"], "--cpus"),
    (["--pids", "1", "true"], "--pids"),
    (["--env", "NAME", "true"], "NAME=VALUE"),
    (["--mount", "/usr", "true"], "SRC:DST"),
    (["--mount", "/usr:/x:wr", "true"], "SRC:DST"),
    (["--mount", "/usr:/", "true"], "--rootfs"),
    (["--mount", "/missing:/x", "true"], "No such file"),
    (["--rootfs", "/missing", "true"], "No such file"),
    (["--rootfs", "/", "true"], "the whole host"),
    (["--mount", "/usr:/workspace", "--input", "/etc/passwd", "true"], "replaces /workspace"),
    (["--tty", "--json", "true"], "--tty"),
])
def test_bad_options(sandbox, args, words):
    assert words in sandbox.refuses(*args)


def test_a_profile_that_restricts_nothing_is_refused(sandbox):
    sandbox.runtime = sandbox.runtime.under("oci")
    assert "--profile untrusted" in sandbox.refuses("true")
