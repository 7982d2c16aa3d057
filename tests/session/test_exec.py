"""Commands and files in a session, and its life as a container."""

import pytest

from harness import wait_until

ESCAPING = "setsid sleep 1000 & (sleep 1000 &); echo started; sleep 1000"


def test_files_stay_between_calls(open_session):
    session = open_session()
    verdict = session.verdict("exec", "--", "sh", "-c", "echo a >kept; echo b >/tmp/t; exit 3")
    assert (verdict["exit_status"], verdict["files"]) == (3, [{"path": "kept", "bytes": 2}])
    verdict = session.verdict("exec", "--", "cat", "kept", "/tmp/t", "-", input="c\n")
    assert (verdict["stdout"], verdict["files"]) == ("a\nb\nc\n", [])
    assert session.sh("echo reopened >/dev/stdout") == "reopened"
    assert session.verdict("exec", "--", "no-such-program")["exit_status"] == 127
    assert session.verdict("exec", "--", "sh", "-c", "kill -SEGV $$")["signal"] == "SIGSEGV"
    assert "--python" in session.fails("eval", "1")


def test_denied_calls_are_those_of_one_command(open_session):
    session = open_session()
    session("pause", "--hibernate")
    assert session.verdict("exec", "--", "unshare", "-U", "true")["denied_syscalls"] == ["unshare"]
    assert session.verdict("exec", "--", "true")["denied_syscalls"] == []


def test_an_ordinary_user_has_sessions_too(open_session, runtime, user):
    session = open_session("--preload", "x = 6", using=runtime.as_user(user))
    assert session.value("open('f', 'w').write('hi'); x * 7") == "42"
    assert session.sh("cat f") == "hi"
    assert "root" in session.fails("fork", "copy")
    assert "root" in session.runtime.fails("pool", "claim", "any", "id")
    session.call("close")


def test_a_timeout_ends_the_children_and_not_the_session(open_session):
    session = open_session("--timeout", "1s")
    verdict = session.verdict("exec", "--", "sh", "-c", ESCAPING)
    assert (verdict["status"], verdict["exit_status"]) == ("timeout", 124)
    assert "sleep" not in session.programs()
    session.call("exec", "--timeout", "0", "--", "sleep", "1.2")


def test_a_fork_bomb_ends_with_its_call(open_session):
    session = open_session("--preload", "x = 1", "--pids", "40")
    bomb = "import os\nwhile True:\n try: os.fork(); os.setsid()\n except OSError: pass"
    verdict = session.verdict("exec", "--timeout", "2s", "--", "python3", "-c", bomb)
    assert verdict["limits_hit"] == ["timeout", "pids"]
    assert session.programs().count("python3") == 1 and session.value("x") == "1"


def test_a_command_ends_with_its_caller(session):
    caller = session.spawn("exec", "--", "sh", "-c", ESCAPING)
    assert caller.stdout.readline() == "started\n"
    assert "sleep" in session.programs()
    caller.kill()
    wait_until(lambda: "sleep" not in session.programs())


def test_a_command_that_stops_its_parent_is_still_ended(session):
    verdict = session.verdict("exec", "--timeout", "500ms", "--", "sh", "-c",
                              "kill -STOP $PPID; sleep 1000")
    assert verdict["status"] == "timeout"
    wait_until(lambda: "sleep" not in session.programs())


def test_a_background_process_lives_on_and_its_output_reaches_no_call(session):
    session.sh("(while :; do seq 30000; [ ! -e ask ] || mv ask answer; sleep 0.05; done) &")
    for step in "", "hibernate":
        if step:
            session("pause", "--hibernate")
        assert session.sh("rm -f answer; touch ask; until [ -e answer ]; do sleep 0.02; done") == ""


def test_calls_at_the_same_time_keep_their_output_apart(session):
    meet = "touch $0; until [ -e a -a -e b ]; do sleep 0.01; done; yes $0 | head -3000"
    callers = {name: session.spawn("exec", "--", "sh", "-c", meet, name) for name in "ab"}
    callers.update({name: session.spawn("eval", f"for _ in range(3000): print('{name}')")
                    for name in "cdef"})
    for name, caller in callers.items():
        assert caller.communicate(timeout=60) == (f"{name}\n" * 3000, "")


def test_limits_count_for_each_call(open_session):
    session = open_session("--memory", "64M", "--max-output", "1K", "--cpu-time", "500ms",
                           "--disk", "8M")
    assert session.verdict("exec", "--", "cp", "/dev/zero", "full")["limits_hit"] == ["disk"]
    assert session.verdict("exec", "--", "rm", "full")["limits_hit"] == []
    assert session.verdict("exec", "--", "tail", "/dev/zero")["status"] == "oom"
    assert session.verdict("exec", "--", "seq", "9999")["limits_hit"] == ["output"]
    assert session.verdict("exec", "--", "sh", "-c", "while :; do :; done")["status"] == "cpu_time"
    verdict = session.verdict("exec", "--", "echo", "fine")
    assert (verdict["stdout"], verdict["limits_hit"]) == ("fine\n", [])
    assert verdict["cpu_ms"] < 400


def test_put_and_get(open_session, tmp_path):
    (tmp_path / "tree/deep").mkdir(parents=True)
    (tmp_path / "tree/deep/file").write_bytes(b"\0\xff")
    session = open_session("--input", tmp_path / "tree", "--output", tmp_path / "changed")
    session.call("put", tmp_path / "tree/deep/file")
    session.call("put", tmp_path / "tree/deep/file", "new/name")
    session.sh("cat file new/name tree/deep/file >tree/all; echo >>file")
    assert sorted(path.name for path in (tmp_path / "changed").rglob("*")) == [
        "all", "file", "tree"]
    session.call("get", "/workspace/tree/all", tmp_path / "one")
    assert (tmp_path / "one").read_bytes() == b"\0\xff" * 3
    session.call("get", "tree", tmp_path / "copy")
    assert (tmp_path / "copy/deep/file").read_bytes() == b"\0\xff"


def test_transfers_follow_no_link(open_session, tmp_path):
    secret, gift = tmp_path / "secret", tmp_path / "gift"
    secret.write_text("secret")
    gift.write_text("gift")
    session = open_session()
    session.sh(f"ln -s {secret} link; ln -s {tmp_path} folder; mkfifo fifo")
    for name in "link", "folder/secret", "fifo", "../etc/passwd", "missing":
        assert name in session.fails("get", name, tmp_path / "got")
    assert not (tmp_path / "got").exists()
    session.fails("put", gift, "folder/secret")
    session.fails("put", gift, "../tmp/gift")
    session.call("put", gift, "link")
    assert (secret.read_text(), session.sh("cat link")) == ("secret", "gift")


def test_it_is_an_ordinary_container(open_session, runtime, bundle):
    session = open_session()
    assert (runtime.ids(), session.status) == ([session.id], "running")
    assert "already exists" in session.fails("open")
    session("pause", "--freeze")
    assert session.sh("echo thawed") == "thawed"
    session("kill", "TERM")
    session.wait_for("stopped")
    assert "stopped" in session.fails("exec", "--", "true")
    session.call("close")
    assert "does not exist" in session.fails("close")
    other = session.named(runtime.start(bundle.args("sleep", "1000")).id)
    assert "not a session" in other.fails("exec", "--", "true")
    assert "not a session" in other.fails("close")


@pytest.mark.parametrize("options, words", [
    (["--preload", "import no_such_module"], "ModuleNotFoundError"),
    (["--preload", "import os; os._exit(3)"], "status 3"),
    (["--python", "--env", "PATH=/nowhere"], "python3"),
    (["--input", "/no/such/file"], "/no/such/file"),
    (["--tty"], "--tty"),
])
def test_a_failed_open_leaves_nothing(runtime, options, words):
    assert words in runtime.fails("session", "open", "never", *options)
    runtime.assert_clean()


def test_a_lifetime_ends_a_forgotten_session(open_session, runtime):
    open_session("--lifetime", "1s", "--idle-pause", "200ms")
    wait_until(lambda: not runtime.ids())
