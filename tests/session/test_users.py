"""Who a command runs as and where: `exec --user`, `--cwd` and `--env`, and a root inside."""

import json

import pytest

from harness.images import busybox_image

pytestmark = pytest.mark.usefixtures("tier")
in_namespaces = pytest.mark.parametrize("tier", ["namespaces"])

WHO = 'echo $(id -u) $(id -G) $HOME $USER $LOGNAME'
CAPABILITIES = "grep -E '^Cap(Inh|Prm|Eff)' /proc/self/status | cut -f2 | sort -u | tail -1"


@pytest.fixture(scope="module")
def image(session_path):
    return busybox_image(session_path / "users-image")


def run(session, script, *options):
    return session.call("exec", *options, "--", "sh", "-ec", script).stdout.rstrip("\n")


def test_a_folder_and_variables_hold_for_one_command(open_session):
    session = open_session("--env", "KEPT=1", "--env", "SET=old")
    session.sh("mkdir -p sub/bin; printf '#!/bin/sh\\necho mine' >sub/bin/tool; chmod +x sub/bin/*")
    show = 'echo "$(pwd -P) $KEPT $SET ${EMPTY-unset}"'
    assert run(session, show, "--cwd", "sub", "--env", "SET=a", "--env", "SET=b=c d",
               "--env", "EMPTY=") == "/workspace/sub 1 b=c d "
    assert run(session, show, "--cwd", "/tmp") == "/tmp 1 old unset"
    assert run(session, show) == "/workspace 1 old unset"
    assert session.call("exec", "--env", "PATH=/workspace/sub/bin", "--", "tool").stdout == "mine\n"
    verdict = session.verdict("exec", "--cwd", "sub", "--", "sh", "-c", 'echo "[$0]" | tee f', "")
    assert (verdict["stdout"], verdict["files"]) == ("[]\n", [{"path": "sub/f", "bytes": 3}])
    for options, words in [
        (["--cwd", "nowhere"], "--cwd nowhere: No such"), (["--cwd", "sub/f"], "Not a directory"),
        (["--cwd", ""], "--cwd"), (["--env", "WORD"], "NAME=VALUE"),
        (["--env", "=x"], "NAME=VALUE"), (["--user", ""], "UID[:GID]"),
        (["--user", "1:"], "UID[:GID]"), (["--user", "root"], "only one user"),
    ]:
        assert words in session.fails("exec", *options, "--", "true")


@in_namespaces
def test_an_ordinary_users_session_has_one_user(open_session, runtime, user):
    for options, own, other in ([], "65532", "root"), (["--user", "root"], "0", "nobody"):
        session = open_session(*options, using=runtime.as_user(user))
        assert run(session, "id -u") == run(session, "id -u", "--user", own) == own
        said = session.fails("exec", "--user", other, "--", "true")
        assert "only one user" in said and "/etc/subuid" in said


def test_users_are_looked_up_as_they_are_then(open_session, image):
    session = open_session("--image", image, "--user", "agent")
    assert run(session, "id -u; echo ${RUNCAGE_USER-unset}") == "1000\nunset"
    assert "no such user" in session.fails("exec", "--user", "new", "--", "true")
    run(session, "echo new:x:7:8::/var/new:/bin/sh >>/etc/passwd; "
        "printf 'a:x:30:other,new\\nb:x:31:agent\\nfar:x:70000:new\\n' >>/etc/group", "--user", "0")
    for user, who in [("new", "7 8 30 /var/new new new"), ("7:b", "7 31 30 /var/new new new"),
                      ("4000", "4000 0 / 4000 4000"), ("4000:5", "4000 5 / 4000 4000")]:
        assert run(session, WHO, "--user", user) == who
    assert run(session, "id -G") == "1000 31"
    assert run(session, "echo $HOME", "--user", "new", "--env", "HOME=/tmp") == "/tmp"
    assert run(session, "echo reopened >/dev/stdout", "--user", "new") == "reopened"
    assert run(session, "stat -Lc %u $(tty)", "--user", "new", "--tty") == "7"
    for user in "70000", "new:nosuch":
        assert "no such user" in session.fails("exec", "--user", user, "--", "true")
    assert int(run(session, CAPABILITIES), 16) == 0 < int(
        run(session, CAPABILITIES, "--user", "root"), 16)


def test_the_interpreter_and_what_is_put_are_the_users(open_session, tmp_path):
    session = open_session("--user", "sandbox", "--python")
    assert session.value("import os; {*os.getresuid(), *os.getresgid()}") == "{65532}"
    assert session.value("'RUNCAGE_USER' in os.environ") == "False"
    for name, size in ("small", 1), ("large", 2 << 20):
        (tmp_path / name).write_bytes(bytes(size))
        session.call("put", tmp_path / name, f"in/{name}")
        session.call("put", tmp_path / name, f"/tmp/in/{name}")
    assert session.sh("stat -c %u:%g in in/* /tmp/in /tmp/in/* | uniq") == "65532:65532"
    assert session.eval("while True: pass", "--timeout", "200ms")["state_lost"] is False


def test_a_user_gains_nothing_through_the_init(open_session, image, tmp_path):
    session = open_session("--image", image, "--user", "agent", "--output", tmp_path / "out")
    run(session, "mkdir -m 700 /secret; echo hush >/secret/key; umask 077; echo hush >hidden",
        "--user", "root")
    assert not (tmp_path / "out/hidden").exists()
    session.sh("ln -s /etc /tmp/etc; ln -s /secret/key /tmp/key")
    for size in 1, 2 << 20:
        (tmp_path / "gift").write_bytes(bytes(size))
        assert "Permission denied" in session.fails("put", tmp_path / "gift", "/tmp/etc/gift")
    assert "Permission denied" in session.fails("get", "/tmp/key", "-")
    assert "unreadable" in session.fails("get", "hidden", "-")
    assert "Permission denied" in session.fails("exec", "--cwd", "/secret", "--", "true")
    assert run(session, "cat key", "--cwd", "/secret", "--user", "root") == "hush"
    assert session.sh("for pid in 1 $PPID; do kill -0 $pid || ls /proc/$pid/root/ || echo no; "
                      "done 2>/dev/null") == "no\nno"
    assert session.sh("ls /proc/self/fd") == "0\n1\n2\n3"


def test_limits_and_signals_reach_every_user(open_session):
    session = open_session("--user", "sandbox")
    for user in "root", "nobody":
        verdict = session.verdict("exec", "--user", user, "--timeout", "300ms", "--", "sh", "-c",
                                  "setsid sleep 1000 & sleep 1000")
        assert verdict["status"] == "timeout" and "sleep" not in session.programs()
        job = session.job("sleep 1000", "--user", user)
        session.call("kill", job)
        assert session.call("logs", job, "--follow", check=False).returncode == 143


def test_root_inside_does_not_end_or_trace_the_init(open_session):
    session = open_session("--user", "root", "--python")
    session.sh("for name in HUP INT QUIT TERM USR1 SEGV TSTP; do kill -$name 1; done")
    session.call("exec", "--", "sh", "-c", "kill -KILL -1; kill -KILL 1; kill -STOP 1", check=False)
    session.eval("")
    attach = "import ctypes, subprocess; ctypes.CDLL(None).ptrace(16, {}, 0, 0)"
    assert session.value(attach.format(1)) == "-1"
    assert session.value(attach.format("subprocess.Popen(['sleep', '9']).pid")) == "0"


def test_an_approver_is_shown_the_user_the_folder_and_the_variables(open_session, tmp_path):
    approver, asked = tmp_path / "approver", tmp_path / "asked"
    approver.write_text(f"#!/bin/sh\ncat >{asked}\n")
    approver.chmod(0o755)
    session = open_session("--user", "sandbox", "--approve-with", approver)
    session.sh("mkdir sub")
    for options in [], ["--user", "root", "--cwd", "sub", "--env", "LANG=C", "--env", "A=1"]:
        variables = session.call("exec", *options, "--", "env").stdout.splitlines()
        request = json.loads(asked.read_text())
        assert sorted(request["env"]) == sorted(variables)
        assert f"{request['uid']} {request['cwd']}" == run(session, "echo $(id -u; pwd)", *options)
    assert (request["uid"], request["cwd"]) == (0, "/workspace/sub")


@pytest.mark.parametrize("tier", ["namespaces"], indirect=True)
def test_a_program_that_changes_its_user_can_reopen_its_streams(open_session):
    """Not under gVisor, which does not let a pipe's mode be changed."""
    session = open_session("--user", "root", "--python")
    script = "setpriv --reuid 7 sh -ec 'cat /dev/stdin; echo o >/dev/stdout; echo e >/dev/stderr'"
    for result in (session.call("exec", "--", "sh", "-c", script),
                   session.call("logs", session.job(script), "--follow"),
                   session.call("eval", f"import os; _ = os.system({script!r})")):
        assert (result.stdout, result.stderr) == ("o\n", "e\n")


def test_an_unknown_uid_gets_the_group_that_open_would_give_it(open_session, image):
    for options, group in ([], "1234"), (["--image", image], "0"):
        session = open_session("--user", "1234", *options)
        assert run(session, "id -g") == run(session, "id -g", "--user", "1234") == group


def test_dockers_letters(open_session):
    session = open_session("--user", "root")
    assert run(session, "echo $(id -u; pwd) $A", "-u", "7", "-w", "/tmp", "-e", "A=1") == "7 /tmp 1"
    job = run(session, "sleep 1000", "-d", "-t")
    session.call("kill", job, "-9")
    assert session.call("logs", job, "-f", check=False).returncode == 137
