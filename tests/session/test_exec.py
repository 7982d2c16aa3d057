"""Commands in a session, and its life as a container."""

import json

import pytest

from harness import BUILD, execute, time_limits, wait_until

pytestmark = pytest.mark.usefixtures("tier")
in_namespaces = pytest.mark.parametrize("tier", ["namespaces"])

ESCAPING = "setsid sleep 1000 & (sleep 1000 &); echo started; sleep 1000"


def test_files_stay_between_calls(open_session):
    session = open_session()
    verdict = session.verdict("exec", "--", "sh", "-c", "echo a >kept; echo b >/tmp/t; exit 3")
    assert (verdict["exit_status"], verdict["files"]) == (3, [{"path": "kept", "bytes": 2}])
    verdict = session.verdict("exec", "--", "cat", "kept", "/tmp/t", "-", input="c\n")
    assert (verdict["stdout"], verdict["files"], verdict["exit_code"]) == ("a\nb\nc\n", [], 0)
    assert session.sh("echo reopened >/dev/stdout") == "reopened"
    assert session.verdict("exec", "--", "no-such-program")["exit_status"] == 127
    assert session.verdict("exec", "--", "sh", "-c", "kill -SEGV $$")["signal"] == "SIGSEGV"
    assert "--python" in session.fails("eval", "1")


@in_namespaces
def test_denied_calls_are_those_of_one_command(open_session):
    session = open_session()
    session("pause", "--hibernate")
    assert session.verdict("exec", "--", "unshare", "-U", "true")["denied_syscalls"] == ["unshare"]
    assert session.verdict("exec", "--", "true")["denied_syscalls"] == []


@in_namespaces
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
    bomb = ("import os\nnews = b'refused'\nwhile True:\n try: os.fork(); os.setsid()\n"
            " except BlockingIOError: os.write(1, news); news = b''\n except OSError: pass")
    for seconds in time_limits(1):
        verdict = session.verdict("exec", "--timeout", f"{seconds}s", "--", "python3", "-c", bomb)
        if "refused" in verdict["stdout"]:
            break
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


def test_a_background_process_lives_on_and_its_output_reaches_no_call(session, tier):
    session.sh("(while :; do seq 30000; [ ! -e ask ] || mv ask answer; sleep 0.05; done) &")
    for rests in False, True:
        if rests:
            session.rest()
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
    assert session.verdict("exec", "--cpu-time", "0", "--", "tail", "/dev/zero")["status"] == "oom"
    assert session.verdict("exec", "--", "seq", "9999")["limits_hit"] == ["output"]
    assert session.verdict("exec", "--", "sh", "-c", "while :; do :; done")["status"] == "cpu_time"
    verdict = session.verdict("exec", "--", "echo", "fine")
    assert (verdict["stdout"], verdict["limits_hit"]) == ("fine\n", [])
    assert verdict["cpu_ms"] < 400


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
def test_a_failed_open_leaves_nothing(runtime, tier, options, words):
    assert words in runtime.fails("session", "open", "never", "--isolation", tier, *options)
    runtime.assert_clean()


def test_a_lifetime_ends_a_forgotten_session(open_session, runtime):
    open_session("--lifetime", "1s", "--idle-pause", "200ms")
    wait_until(lambda: not runtime.ids())


def test_a_call_that_the_lifetime_ends_says_so(open_session, tmp_path):
    for seconds in time_limits(2):
        session = open_session("--lifetime", f"{seconds}s", "--output", tmp_path / "out")
        result = session.call("exec", "--json", "--", "sh", "-c",
                              "echo half >file; echo half; sleep 1000", check=False)
        if "half" in result.stdout:
            break
    verdict = json.loads(result.stdout)
    session.validator.validate(verdict)
    assert (verdict["signal"], verdict["limits_hit"]) == ("SIGKILL", ["lifetime"])
    assert "lifetime" in verdict["message"] and verdict["stdout"] == "half\n"
    assert (tmp_path / "out/file").read_text() == "half\n"


def test_a_write_to_a_disk_that_is_full_already(open_session):
    session = open_session("--disk", "4M")
    session.sh("touch old; cp /dev/zero full || true")
    for script, hit in [("cat old; ls", []), ("echo a >new", ["disk"]), ("echo a >>old", ["disk"]),
                        ("echo a >/tmp/new", ["disk"]), ("rm full; echo a >new", [])]:
        assert session.verdict("exec", "--", "sh", "-c", script)["limits_hit"] == hit, script


def test_a_signal_to_the_caller_ends_the_command_alone(session):
    caller = session.spawn("exec", "--", "sh", "-c", ESCAPING)
    assert caller.stdout.readline() == "started\n"
    caller.terminate()
    assert caller.wait() == 143
    assert "sleep" not in session.programs() and session.value("1") == "1"


@pytest.mark.not_in_vm
def test_threads_of_one_program_call_at_once(session, runtime, tier):
    execute(BUILD / "calls-test", runtime.root, session.id, tier)
    assert session.value("len(seen)") == "32"


def test_max_files_is_the_sessions_or_the_calls(open_session):
    session = open_session("--max-files", 1)
    assert len(session.verdict("exec", "--", "touch", *"abc")["files"]) == 1
    verdict = session.verdict("exec", "--max-files", 2, "--", "touch", *"def")
    assert (len(verdict["files"]), verdict["files_truncated"]) == (2, True)
